"""Chooses, twice a second, between the beginning of the robot's route and the arcs beside it.

A route is chosen for where it ends, but ranges teach through the curve that is driven. An arc earns
the divergence that it gathers about moving targets, and as much of the route's reward as it gets
the robot along the route.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...filters.belief import Belief
from ...models.geometry import Array, Pose
from ...settings.planning import PlannerSettings, RobotSettings
from ..decision import Decision, Refusal, no_refusals, refuse
from ..routing.free_space import MARGIN, Hazard
from ..routing.ground import Ground
from ..routing.hazards import BODY, LIKELY_ENOUGH
from ..routing.paths import lengths_left, turn_to
from ..tasking import focus
from ..tasking.mission import Mission
from .arcs import LOOKS, Arcs, Paths
from .futures import Futures
from .gathering import gathered

_WORTH_A_DETOUR = 0.02
"""Of the reward, over one arc. For less, the robot keeps to its route or stands."""
_TURNING = 0.6  # rad from its route, at which a robot does not drive yet
_PATIENCE = 30.0  # s after which a target that stays so near is taken for a thing, and left
_BINDING = 2
"""The first looks, at which the standoff must hold. The rest will be planned again."""
_WIDE = 2.2
"""Standoffs within which a target is a cost, as it may turn and shut the robot in."""
_ROOM = 6.0
"""That cost for a target on the robot itself, in units of the divergence."""


class Weaver:
    def __init__(
        self,
        settings: PlannerSettings,
        robot: RobotSettings,
        ground: Ground,
        alpha: float | None,
        rng: np.random.Generator,
    ) -> None:
        """With no `alpha`, the policy is not a divergence, and only the route's speed is chosen."""
        self._settings, self._robot, self._ground = settings, robot, ground
        self._arcs, self._alpha, self._rng = Arcs(robot, ground.model.scan_period), alpha, rng
        self.weaves, self._waited = alpha is not None, 0.0

    def is_due(self, held: Decision, pose: Pose, age: float) -> bool:
        """A turn on the spot is finished first, or the robot would only dither."""
        is_at_start = held.goal and math.dist(held.route[0], pose[:2]) < MARGIN
        is_turning = is_at_start and abs(turn_to(held.route, pose)) > _TURNING
        return not 0 <= age < self._arcs.duration / (1 if is_turning else LOOKS) - 1e-6

    def steer(
        self,
        routed: Decision,
        belief: Belief,
        pose: Pose,
        hazards: Sequence[Hazard],
        mission: Mission,
        is_way_out: bool,
    ) -> Decision:
        """What to drive in place of `routed`. `hazards` are those that stay where they are."""
        arcs, goal = self._arcs, routed.goal
        # Row 0 stands, and is never refused. Then come the route at each speed, the fastest first,
        # and from `first_arc` on the arcs, with the turns on the spot last.
        paths = arcs.standing(pose)
        if goal:
            paths = paths.joined(arcs.along(routed.route, pose, goal.yaw))
        first_arc = len(paths.speeds)
        if self.weaves:
            paths = paths.joined(arcs.around(pose))
        near = focus.nearest(belief, pose, mission.followed)
        futures = Futures(near, self._ground.model, arcs.duration, self._rng)
        distances = futures.distances(paths.first_step_and_looks)
        refusals = self._refusals(paths, first_arc, hazards, distances, futures.masses)
        if self._waits(distances[0, 0], futures.masses):
            refusals[1:] = Refusal.TARGET
        elif goal and is_way_out:
            # No move draws away from every point of a ring, so the slowest is risked.
            refusals[first_arc - 1] = ""

        (allowed,) = (refusals == "").nonzero()
        parts = {}
        if self.weaves:
            paths_allowed, distances = paths.select(allowed), distances[allowed, 1:]
            parts = self._gains(paths_allowed, distances, routed, near, futures, mission)
        scores = sum(parts.values(), np.zeros(len(allowed)))
        # The fastest way along the route that is allowed, or else to stand.
        best = int(len(allowed) > 1 and allowed[1] < first_arc)
        if scores.max() > scores[best] + _WORTH_A_DETOUR / arcs.duration:
            best = int(scores.argmax())
        choice, speed = allowed[best], float(paths.speeds[allowed[best]])
        if 0 < choice < first_arc:
            return routed if choice == 1 else replace(routed, speed=speed)
        if not choice:
            status = (
                mission.in_words("standing among moving targets", {}) if goal else routed.status
            )
            return replace(routed, goal=None, route=np.zeros((0, 2)), status=status, standoff=0.0)

        rewards = np.full(len(refusals), -np.inf)
        rewards[allowed] = scores
        reasons = {name: float(part[best]) for name, part in parts.items()}
        places = paths.poses[choice, :, :2]
        return Decision(
            Pose(*paths.poses[choice, -1].tolist()),
            mission.in_words("driving an arc", reasons),
            np.vstack([routed.candidates, paths.poses[first_arc:, -1]]),
            np.append(routed.rewards, rewards[first_arc:]),
            (*routed.refusals, *refusals[first_arc:]),
            reasons,
            places[np.append(True, np.diff(places, axis=0).any(axis=1))],
            self._settings.standoff,
            speed=speed,
        )

    def _waits(self, distances: Array, masses: Array) -> bool:
        """Ranges cannot say on which side someone is who may be touching the robot already."""
        touching = (distances < self._robot.radius + BODY).mean(axis=1) * masses
        is_unsure = self._settings.standoff and self._ground.model.is_blind_to_direction
        if not (is_unsure and (touching > LIKELY_ENOUGH).any()):
            self._waited = 0.0
            return False
        self._waited += self._arcs.duration / LOOKS
        return self._waited < _PATIENCE

    def _refusals(
        self,
        paths: Paths,
        first_arc: int,
        hazards: Sequence[Hazard],
        distances: Array,
        masses: Array,
    ) -> Array:
        """The route has been cleared of all but the targets' courses, and standing is allowed."""
        refusals, places = no_refusals(len(paths.speeds)), paths.poses[first_arc:, :, :2]
        of_arcs = refusals[first_arc:]
        if self.weaves:
            of_arcs[:] = self._ground.free_space.obstructions_along(places)
            for hazard in hazards:
                (left,) = (of_arcs == "").nonzero()
                gaps = hazard.gaps(places[left].reshape(-1, 2)).reshape(-1, places.shape[1])
                is_blocked = gaps.min(axis=1) < np.minimum(hazard.usual, gaps[:, 0])
                of_arcs[left[is_blocked]] = hazard.refusal
        # Inside a standoff already, the robot may only draw away, from its first step on.
        depths = np.maximum(self._settings.standoff - distances[:, : 1 + _BINDING], 0.0)
        inside, depth = (depths > 0).mean(axis=3) * masses, (depths**2).mean(axis=3)
        is_too_near = (inside > LIKELY_ENOUGH) & ((inside > inside[0]) | (depth > depth[0]))
        refuse(refusals, is_too_near.any(axis=(1, 2)), Refusal.TARGET)
        if (of_arcs[: -self._arcs.pivots] == "").any():
            pivots = of_arcs[-self._arcs.pivots :]
            pivots[pivots == ""] = Refusal.NEEDLESS_STOP
        return refusals

    def _gains(
        self,
        paths: Paths,
        distances: Array,
        routed: Decision,
        belief: Belief,
        futures: Futures,
        mission: Mission,
    ) -> dict[str, Array]:
        """By term, what each path earns in a second beyond the first, which stands."""
        assert self._alpha is not None
        model, settings, looks = self._ground.model, self._settings, paths.looks
        is_following, gains = mission.followed is not None, {}
        is_restless = self._ground.is_restless(belief, self._robot.speed)
        if (wanted := mission.concerns(belief) & (is_restless | is_following)).any():
            own, precision = futures.select(wanted), settings.precision or model.fair_precision
            divergences, in_view = gathered(looks, own, model, self._alpha, precision)
            gains["tracking"] = divergences @ own.masses
            if mission.quarry and is_following:
                ways = distances[:, :, wanted.argmax()].mean(axis=2) + _detours(looks, routed)
                gains["follow"] = mission.quarry.keeping_up(ways, in_view[:, 0])
        # A robot that can see who is where has no time to go out of its way while it follows.
        if settings.standoff and (model.is_blind_to_direction or not is_following):
            crowding = np.maximum(1 - distances / (_WIDE * settings.standoff), 0.0) ** 2
            gains["room"] = -_ROOM * crowding.mean(axis=(1, 3)) @ futures.masses
        gains = {name: (part - part[0]) / self._arcs.duration for name, part in gains.items()}
        if routed.goal and not is_following:
            left = lengths_left(routed.route, paths.poses[:, -1, :2])
            share = (left[0] - left) / (self._robot.speed * self._arcs.duration)
            gains |= {k: gains.get(k, 0.0) + part * share for k, part in routed.parts.items()}
        return gains


def _detours(looks: Array, routed: Decision) -> Array | float:
    """(C, L) Metres that the walls add to the way from each look to the end of the route."""
    if not routed.goal:
        return 0.0
    places = looks[..., :2].reshape(-1, 2)
    direct = np.hypot(*(places - routed.route[-1]).T)
    return (lengths_left(routed.route, places) - direct).reshape(looks.shape[:2])
