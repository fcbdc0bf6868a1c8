"""A robot that drives: by the best route to each of the paper's moves, or to a viewpoint."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...filters.belief import Belief
from ...models.geometry import TAU, Array, Pose, wrap_angle
from ...settings.planning import PlannerSettings, RobotSettings
from ..decision import Refusal, refuse
from ..forecast import Imagination
from ..routing.free_space import Hazard
from ..routing.ground import Ground
from ..routing.progress import Progress
from ..routing.roadmap import Routes
from ..trajectories import nearest_knots
from . import viewpoints
from .backlog import Backlog
from .moves import Moves, in_the_way
from .source import Candidates

_SHORTEST_MOVE = 1.2  # goal tolerances; a nearer goal would be reached at once
_PROBES = 16  # directions tried by a robot that has nowhere to go


class Drives:
    holds_goals = True

    def __init__(
        self,
        settings: PlannerSettings,
        robot: RobotSettings,
        ground: Ground,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._robot, self._ground, self._rng = settings, robot, ground, rng
        self._model, self._backlog = ground.model, Backlog(ground.model)
        self.moves = Moves(settings, ground.model.has_limited_view)

    @property
    def imagination(self) -> Imagination:
        """Looks lie a tile apart along a route, and the robot scans all the way between them."""
        return Imagination(
            scans=max(self._crossing / self._model.scan_period, 1.0),
            spacing=self._ground.tile,
            precision=self._settings.precision or self._model.fair_precision,
            samples=self._settings.sampled_scans,
            undetected_stay=True,
            beyond_standing=True,
        )

    def observe(self, belief: Belief, poses: Sequence[Pose]) -> None:
        self._backlog.observe(belief, poses)

    def to_search(self, belief: Belief) -> Belief:
        return self._backlog.added_to(belief)

    def seconds(self, lengths: Array, turns: Array | float = math.pi / 2) -> Array:
        return lengths / self._robot.speed + turns / self._robot.turn_rate

    def candidates(
        self,
        pose: Pose,
        belief: Belief,
        hazards: Sequence[Hazard],
        progress: Progress,
        wanted: Array,
    ) -> Candidates:
        """The paper's moves, those that are wanted, viewpoints, and last the goal that is held."""
        tolerance, held = self._settings.goal_tolerance, [progress.goal] if progress.goal else []
        routes = Routes(self._ground.roadmap(pose), pose, hazards)
        # A signal says most from close by, and the viewpoints may all be far from its tag.
        tags = [(*e.position, pose.yaw) for e in belief.estimates if self._model.homes]
        nearby = np.vstack([self.moves.goals(pose), wanted, *tags])
        further = viewpoints.chosen(routes, belief, self._model.reach, self._rng)
        # The robot would count as there already, and never get the view that it was promised.
        further = further[np.hypot(*(further[:, :2] - pose[:2]).T) > tolerance]
        poses = np.vstack([nearby, further, *held])

        nodes, lengths, is_straight, refusals = self._ways(pose, poses, routes, hazards)
        refuse(refusals, progress.failed_near(poses) & (lengths > 0), Refusal.FAILED)
        allowed = refusals == ""
        delays = nearest_knots(self.seconds(lengths), self._model.scan_period)
        stations = len(nearby) + np.flatnonzero(allowed[len(nearby) :][: len(further)])
        previous = viewpoints.on_the_way(routes, np.where(allowed, nodes, -1), delays, stations)
        # Every goal costs a little time of its own, or the shortest moves would always win.
        costs = self.seconds(lengths, _turns(pose, poses, lengths)) + self._crossing

        def route(candidate: int) -> Array:
            if candidate == 0:
                return np.zeros((0, 2))
            if is_straight[candidate]:
                return poses[[0, candidate], :2]
            return routes.route(nodes[candidate], poses[candidate, :2])

        is_holding = bool(held and allowed[-1])
        is_hemmed_in = not (allowed & (lengths > tolerance)).any()
        way_out = self._way_out(pose, hazards) if is_hemmed_in else None
        return Candidates(poses, refusals, delays, costs, previous, route, is_holding, way_out)

    @property
    def _crossing(self) -> float:
        """Seconds to cross one tile."""
        return self._ground.tile / self._robot.speed

    def _ways(
        self, pose: Pose, goals: Array, routes: Routes, hazards: Sequence[Hazard]
    ) -> tuple[Array, Array, Array, Array]:
        """For each goal: its node, the metres to it, whether they are straight, and any refusal."""
        free_space, places = self._ground.free_space, goals[:, :2]
        distances = np.hypot(*(places - pose[:2]).T)
        is_straight = distances <= self.moves.reach * (1 + 1e-9)
        is_straight[is_straight] = in_the_way(pose, goals[is_straight], free_space, hazards) == ""
        nodes, by_roadmap = routes.nearest_nodes(places)
        nodes[np.isinf(by_roadmap)] = -1
        lengths = np.where(is_straight, distances, by_roadmap)

        refusals = np.where(is_straight, "", free_space.unfit(places.T))
        for hazard in hazards:
            refuse(refusals, hazard.gaps(places) < hazard.goal_distance, hazard.refusal)
        refuse(refusals, np.isinf(lengths), Refusal.NO_ROUTE)
        return nodes, lengths, is_straight, refusals

    def _way_out(self, pose: Pose, hazards: Sequence[Hazard]) -> Pose | None:
        """The short move that draws furthest away on average from the hazards, if any does.

        No move draws away from every point of a ring, but any short one shows where its target is.
        """
        length = _SHORTEST_MOVE * self._settings.goal_tolerance
        angles = pose.yaw + np.arange(_PROBES) * (TAU / _PROBES)
        here = np.array(pose[:2])[:, None]
        ends = here + length * np.array([np.cos(angles), np.sin(angles)])
        allowed, gains = self._ground.free_space.reachable(pose, ends.T), np.zeros(_PROBES)
        for hazard in hazards:
            now = np.hypot(*(hazard.points - here))
            near = now < hazard.comfortable + length
            if hazard.count == 1:
                allowed &= hazard.allows(here, ends, hazard.least)
            if near.sum() >= hazard.count:
                then = np.hypot(*(hazard.points[:, None, near] - ends[:, :, None]))
                gains += (then - now[near]).mean(axis=1)
        best = int((gains * allowed).argmax())
        if not allowed[best] or gains[best] <= 0:
            return None
        return Pose(ends.item(0, best), ends.item(1, best), float(wrap_angle(angles[best])))


def _turns(pose: Pose, goals: Array, lengths: Array) -> Array:
    """Radians to turn towards each goal, and there to face its way."""
    x, y = (goals[:, :2] - pose[:2]).T
    towards = np.where(lengths > 0, np.arctan2(y, x), pose.yaw)
    return np.abs(wrap_angle(towards - pose.yaw)) + np.abs(wrap_angle(goals[:, 2] - towards))
