"""Where a robot may go: inside the fence, on mapped floor, and away from whatever else is about."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ...models.area import Area
from ...models.geometry import Array, Pose, distance_to_segments
from ...models.occupancy import OccupancyMap
from ..decision import Refusal, no_refusals, refuse

MARGIN = 0.08  # m beyond the robot's radius, for the follower's error along a route
COMFORT = 0.3  # m more, which a route keeps where there is room
_LEAVING = 0.3  # m of clearance to gain for each metre, from a start that is too near something
_MAX_SAMPLES = 2000
_BATCH_VALUES = 1_000_000


@dataclass(frozen=True, eq=False)
class FreeSpace:
    fence: Area | None
    walls: OccupancyMap | None
    radius: float

    @property
    def slack(self) -> float:
        """How far the map's distances can be off."""
        return self.walls.resolution / 2 if self.walls else 0.0

    def required(self, choosing: bool = True) -> float:
        """Clearance for a new route; a little less keeps one, so that it does not flicker."""
        return self.radius + (MARGIN * bool(self.radius) + self.slack) * choosing

    def clearance(self, points: Array) -> Array:
        """From points (2, N) to the nearest edge or obstacle; at most 0 outside free space."""
        clearance = self.fence.depth(points) if self.fence else np.full(points.shape[1], np.inf)
        return np.minimum(clearance, self.walls.clearance(points)) if self.walls else clearance

    def least_clearance(self, starts: Array, ends: Array) -> Array:
        """Along each segment, whose ends are (2, S)."""
        points, _ = self._samples(starts, ends)
        return self.clearance(points.reshape(2, -1)).reshape(points.shape[1:]).min(axis=1)

    def unfit(self, places: Array) -> Array:
        """Why the robot cannot stand at each place (2, N); "" where it can."""
        refusals = no_refusals(places.shape[1])
        for why, clearance in self._clearances(places):
            refuse(refusals, (clearance < self.required()) | (clearance <= 0), why)
        return refusals

    def obstructions(self, start: Pose, goals: Array, choosing: bool = True) -> Array:
        """What is in the straight way to each goal (C, 2 or 3); "" where nothing is."""
        if not (self.fence or self.walls):
            return no_refusals(len(goals))
        points, travelled = self._samples(np.array(start[:2])[:, None], goals[:, :2].T)
        return self._obstructions(points, travelled, self.required(choosing))

    def obstructions_along(self, paths: Array) -> Array:
        """The same for paths (C, T, 2) whose points lie closer together than the robot is wide."""
        steps = np.hypot(*np.diff(paths, axis=1, prepend=paths[:, :1]).transpose(2, 0, 1))
        # Between two points, a path can pass nearer to a corner than either does.
        required = math.hypot(self.required(), steps.max(initial=0.0) / 2)
        return self._obstructions(paths.transpose(2, 0, 1), steps.cumsum(axis=1), required)

    def reachable(self, start: Pose, goals: Array, choosing: bool = True) -> Array:
        """Whether the straight line to each goal is clear."""
        return np.asarray(self.obstructions(start, goals, choosing) == "")

    def _obstructions(self, points: Array, travelled: Array, required: float) -> Array:
        refusals = no_refusals(len(travelled))
        for why, found in self._clearances(points.reshape(2, -1)):
            clearance = found.reshape(travelled.shape)
            at_start, lengths = clearance[:, :1], travelled[:, -1]
            # As mapping begins, no sensor has seen the floor under the robot.
            unseen = 2 * required * (at_start < self.radius) if why == Refusal.UNKNOWN else -1.0
            # A robot that already stands too near something may only move away from it.
            gained = _LEAVING * (travelled - np.maximum(unseen, 0))
            needed = np.minimum(required, at_start - 2 * self.slack + gained)
            clear = (((clearance >= needed) & (clearance > 0)) | (travelled <= unseen)).all(axis=1)
            leaving = clearance[:, -1] > at_start[:, 0] + _LEAVING * lengths
            refuse(
                refusals,
                ~(clear & ((clearance[:, -1] >= required) | leaving | (lengths == 0))),
                why,
            )
        return refusals

    def _clearances(self, points: Array) -> list[tuple[str, Array]]:
        found = [(Refusal.FENCE, self.fence.depth(points))] if self.fence else []
        if self.walls:
            found.append((Refusal.WALL, self.walls.wall_distance(points)))
            found.append((Refusal.UNKNOWN, self.walls.clearance(points)))
        return found

    def _samples(self, starts: Array, ends: Array) -> tuple[Array, Array]:
        """Points (2, S, n) along segments, and how far along (S, n) each is."""
        moves = ends - starts
        lengths = np.hypot(*moves)
        longest = float(lengths.max(initial=0.0))
        spacing = max(2 * self.slack, self.radius / 4) or longest / 8 or 1.0
        shares = np.linspace(0, 1, min(math.ceil(longest / spacing) + 2, _MAX_SAMPLES))
        return starts[:, :, None] + moves[:, :, None] * shares, lengths[:, None] * shares


@dataclass(frozen=True, eq=False)
class Hazard:
    """Points to keep away from, which the map does not show: obstacles, targets or robots."""

    refusal: str
    points: Array
    """(2, N)"""
    least: float
    """Metres that every route keeps."""
    usual: float
    """Metres that a route keeps if there is any way to."""
    comfortable: float
    """Metres beyond which the points are of no concern."""
    count: int = 1
    """How many of the points it takes to be in the way: more than one for particles."""

    @property
    def goal_distance(self) -> float:
        """A little more than the usual one, so that noise does not void a new goal."""
        return self.usual + (self.comfortable - self.usual) / 2

    def gaps(self, places: Array, beyond: float = 0.0) -> Array:
        """From each place (N, 2); infinite at more than `beyond` past the comfortable distance."""
        bound = self.comfortable + beyond
        return np.asarray(
            self._tree.query(places, [self.count], distance_upper_bound=bound)[0][:, 0]
        )

    def gaps_along(self, starts: Array, ends: Array) -> Array:
        """The same for segments, whose ends are (2, S) or (2, 1)."""
        corners = np.hstack([starts, ends])
        low, high = corners.min(axis=1) - self.comfortable, corners.max(axis=1) + self.comfortable
        near = self.points[:, ((low <= self.points.T) & (high >= self.points.T)).all(axis=1)]
        if near.shape[1] < self.count:
            return np.full(ends.shape[1], np.inf)
        segments, rank = np.vstack(np.broadcast_arrays(starts, ends)), self.count - 1
        batches = np.array_split(segments, 1 + near.size * ends.size // _BATCH_VALUES, axis=1)
        distances = (distance_to_segments(near, batch[:2], batch[2:]) for batch in batches)
        return np.concatenate(
            [np.partition(rows, rank, axis=1)[:, rank].copy() for rows in distances]
        )

    def allows(self, starts: Array, ends: Array, distance: float) -> Array:
        """Whether each segment keeps its distance, or comes no nearer than the first starts."""
        now = float(self.gaps(starts.T[:1])[0])
        return self.gaps_along(starts, ends) >= min(distance, now - 1e-6)

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.points.T)
