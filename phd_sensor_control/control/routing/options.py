"""The candidates of one plan: which of them are allowed, and how the robot would get to each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...models.geometry import TAU, Array, Pose, wrap_angle
from ..decision import Refusal, no_refusals, refuse
from .candidates import Moves, looks_on_the_way
from .free_space import FreeSpace, Hazard
from .roadmap import Routes

_PROBES = 16  # directions tried by a robot that has nowhere to go


class Options:
    def __init__(
        self,
        pose: Pose,
        goals: Array,
        viewpoints: Array,
        held: Pose | None,
        moves: Moves,
        free_space: FreeSpace,
        hazards: Sequence[Hazard],
        routes: Routes | None,
    ) -> None:
        """The candidates are the `goals`, then the `viewpoints`, which are nodes, then `held`.

        Without routes, a robot moves only in straight lines.
        """
        self.pose, self._held, self._routes, self._moves = pose, held, routes, moves
        here = np.array(pose[:2])[:, None]
        self._stations = len(goals) + np.arange(len(viewpoints))
        further = [_facing_onwards(routes, viewpoints)] if routes else []
        self.poses = np.vstack([goals, *further, *([held] if held else [])])
        places = self.poses[:, :2].T
        self.lengths = np.hypot(*(places - here))

        self.refusals = no_refusals(len(self.poses))
        near = self.lengths <= moves.reach * (1 + 1e-9)
        in_the_way = free_space.obstructions(pose, self.poses[near])
        for hazard in hazards:
            refuse(in_the_way, ~hazard.allows(here, places[:, near], hazard.usual), hazard.refusal)
        self.refusals[near] = in_the_way
        self._is_straight = near & (self.refusals == "")
        self._nodes = np.full(len(self.poses), -1)
        if routes:
            self._nodes, lengths = routes.nearest_nodes(places.T)
            self._nodes[np.isinf(lengths)] = -1
            self.lengths = np.where(self._is_straight, self.lengths, lengths)
            self.refusals = np.where(self._is_straight, "", free_space.unfit(places))
        for hazard in hazards:
            # A robot that jumps may draw away in steps; one that drives can go all the way.
            now = float(hazard.gaps(here.T)[0]) + 1e-6
            needed = hazard.goal_distance if routes else min(hazard.goal_distance, now)
            refuse(self.refusals, hazard.gaps(places.T) < needed, hazard.refusal)
        refuse(self.refusals, np.isinf(self.lengths), Refusal.NO_ROUTE)

    @property
    def is_holding(self) -> bool:
        """Whether the robot is on its way to a goal that is still allowed."""
        return self._held is not None and self.refusals[-1] == ""

    def route(self, candidate: int) -> Array:
        goal = self.poses[candidate, :2]
        if self._routes and not self._is_straight[candidate]:
            return self._routes.route(self._nodes[candidate], goal)
        return np.array([self.pose[:2], goal])

    def seconds(self, allowed: Array) -> Array:
        """To turn towards each allowed candidate, drive there, and face its way."""
        pose, poses, lengths = self.pose, self.poses[allowed], self.lengths[allowed]
        towards = np.where(
            lengths > 0, np.arctan2(poses[:, 1] - pose.y, poses[:, 0] - pose.x), pose.yaw
        )
        turns = np.abs(wrap_angle(towards - pose.yaw)) + np.abs(wrap_angle(poses[:, 2] - towards))
        return self._moves.seconds(lengths, turns)

    def previous(self, allowed: Array, delays: Array) -> Array | None:
        """Among the allowed candidates, the one that is looked from on the way to each."""
        if not self._routes:
            return None
        stations = np.flatnonzero(np.isin(np.flatnonzero(allowed), self._stations))
        return looks_on_the_way(self._routes, self._nodes[allowed], delays, stations)


def way_out(
    pose: Pose, free_space: FreeSpace, hazards: Sequence[Hazard], length: float
) -> Pose | None:
    """The short move that draws furthest away on average from what hems the robot in, if any does.

    No move draws away from every point of a ring, but any short one shows where its target is.
    """
    angles = pose.yaw + np.arange(_PROBES) * (TAU / _PROBES)
    here = np.array(pose[:2])[:, None]
    ends = here + length * np.array([np.cos(angles), np.sin(angles)])
    allowed, gains = free_space.reachable(pose, ends.T), np.zeros(_PROBES)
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


def _facing_onwards(routes: Routes, nodes: Array) -> Array:
    """(N, 3) The poses in which the robot arrives at these nodes."""
    before = nodes
    for _ in range(4):
        before = routes.previous[before]
    x, y = (routes.places[nodes] - routes.places[before]).T
    return np.column_stack([routes.places[nodes], np.arctan2(y, x)])
