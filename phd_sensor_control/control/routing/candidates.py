"""The goals that a robot can choose between: the paper's moves (28), and viewpoints further off."""

from __future__ import annotations

import math

import numpy as np
from scipy.ndimage import uniform_filter

from ...filters.belief import Belief, UndetectedGrid
from ...models.geometry import TAU, Array, Pose, wrap_angle
from ...settings.declaration import ConfigError
from ...settings.planning import PlannerSettings, RobotSettings
from ..trajectories import nearest_knots
from .roadmap import Routes

_MOST_MOVES = 7500  # every ring and direction that the settings allow, with one heading
_NEAR_VIEWPOINTS = 40
_FAR_VIEWPOINTS = 40


class Moves:
    def __init__(
        self,
        planner: PlannerSettings,
        robot: RobotSettings,
        scan_period: float,
        choose_headings: bool,
    ) -> None:
        """Without `choose_headings`, the robot ends each move facing the way it went."""
        self._robot, self._period, self.choose_headings = robot, scan_period, choose_headings
        self._headings = planner.headings if choose_headings else 1
        if (count := planner.rings * planner.directions * self._headings) > _MOST_MOVES:
            raise ConfigError(
                f"planner.rings: with planner.directions and planner.headings it makes {count} "
                f"moves to score in every plan; at most {_MOST_MOVES} are allowed"
            )
        angles = np.tile(np.arange(planner.directions) * (TAU / planner.directions), planner.rings)
        radii = np.repeat(np.arange(1, planner.rings + 1) * planner.step, planner.directions)
        rings = np.column_stack(
            [radii * np.cos(angles), radii * np.sin(angles), wrap_angle(angles)]
        )
        self._offsets = np.vstack([np.zeros(3), rings])
        self.reach = planner.rings * planner.step

    def candidates(self, pose: Pose) -> Array:
        """(C, 3) poses. The first is `pose` itself."""
        poses = self._offsets + (pose.x, pose.y, 0.0)
        poses[0, 2] = pose.yaw
        if not self.choose_headings:
            return poses
        turns = np.tile(np.arange(self._headings) * (TAU / self._headings), len(poses))
        poses = poses.repeat(self._headings, axis=0)
        poses[:, 2] = wrap_angle(poses[:, 2] + turns)
        return poses

    def seconds(self, lengths: Array, turns: Array | float = math.pi / 2) -> Array:
        """To drive this far and turn through this angle."""
        if self._robot.motion == "jump":
            return np.full(len(lengths), self._period)
        return lengths / self._robot.speed + turns / self._robot.turn_rate

    def delays_for(self, lengths: Array) -> Array:
        """Seconds until the first scan from the end of each route, shared between similar ones."""
        return nearest_knots(self.seconds(lengths), self._period)

    def delays(self, pose: Pose, goals: Array) -> Array:
        """The same for straight moves."""
        return self.delays_for(np.hypot(goals[:, 0] - pose.x, goals[:, 1] - pose.y))


def viewpoints(routes: Routes, belief: Belief, reach: float, rng: np.random.Generator) -> Array:
    """Nodes to consider as goals: the nearest viewpoints, and a draw from the others.

    A far one is drawn in proportion to the targets, known or not, that are expected about it.
    """
    roadmap, lengths = routes.roadmap, routes.lengths
    nodes = roadmap.viewpoints[lengths[roadmap.viewpoints].argsort(kind="stable")]
    if len(nodes) <= _NEAR_VIEWPOINTS + _FAR_VIEWPOINTS:
        return nodes
    near, far = np.split(nodes, [_NEAR_VIEWPOINTS])
    promise = np.full(len(far), 1e-9)
    if grid := belief.undetected:
        mass = grid.mass.copy()
        np.add.at(mass, _cells_at(grid, belief.states[:2].T), belief.weights)
        width = min(math.ceil(reach / grid.resolution), max(mass.shape))
        promise += np.abs(uniform_filter(mass, width)[_cells_at(grid, roadmap.nodes[far])])
    # The first to arrive of Poisson processes with these rates are a draw without replacement.
    arrivals = rng.exponential(size=len(far)) * lengths[far] / promise
    return np.append(near, far[arrivals.argsort()[:_FAR_VIEWPOINTS]])


def looks_on_the_way(routes: Routes, nodes: Array, delays: Array, stations: Array) -> Array:
    """For each candidate, the last of the `stations` whose region its route passes earlier, or -1.

    `nodes` and `delays` have a value for each candidate, and `stations` are indices into them.
    """
    regions, robot = routes.roadmap.regions, len(routes.previous) - 1
    station_in = {regions.item(nodes[k]): k for k in stations.tolist()}
    previous, times = np.full(len(nodes), -1), delays.tolist()
    for candidate, node in enumerate(nodes.tolist()):
        while 0 <= node < robot:
            station = station_in.get(regions.item(node), candidate)
            if times[station] < times[candidate]:
                previous[candidate] = station
                break
            node = routes.previous.item(node)
    return previous


def _cells_at(grid: UndetectedGrid, places: Array) -> tuple[Array, Array]:
    """The row and the column of the cell that is nearest to each place (N, 2)."""
    cells = (places - grid.origin)[:, ::-1] / grid.resolution
    rows, columns = cells.clip(0, np.subtract(grid.mass.shape, 1)).astype(np.intp).T
    return rows, columns
