"""Steering for a robot without Nav2: along the planner's route, into space seen to be clear.

The robot is a circle that drives forwards or turns on the spot, so only what lies ahead can be hit.
"""

from __future__ import annotations

import math
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from ...config import Config
from ...models.geometry import TAU, Array, Pose, distance_to_segments
from ...sensing.coverage import Coverage
from ..obstacles import STRIDE, Obstacles
from ..routing.paths import curve_at, stretch_ahead
from .clear_space import CELL, ClearSpace

_AIMED = 0.5  # rad; with a larger error the robot turns on the spot, so that it stays on the route
_REJOIN = 0.4  # m in which it gets back onto a curve
_GAIN = 3.0  # 1/s
_LOOKAHEADS = (0.4, 0.2, 0.1)  # m along the route to the point that it aims at
_CORNER_CUT = 0.03  # m; routes through a narrow door leave little more
_ARRIVED = 0.5  # share of the planner's tolerances: the follower must get nearer than it asks
_GAP = 0.25  # m left to an obstacle ahead; feet reach 0.18 m beyond the shins that a lidar sees
_SIDE_GAP = 0.05  # m left to an obstacle that it passes
_HEADWAY = 1.0  # s of free travel kept in hand, for late scans and people who step in
_BRUSHING = 0.15  # m/s, at which it passes something that it almost touches
_REACTION = 0.5  # s in which it may cover the gap to something beside it
_BRAKING = 0.5  # m/s^2, which even a heavy indoor base manages
_CREEP = 0.04  # m/s; many bases ignore a lower speed
_BLIND_APPROACH = 2.5  # m; a 15 degree cone loses the edge of the robot's path this far off
_LATELY = 5.0  # s, beyond the time of one turn on the spot, for which a look counts
_LONGEST_LOOK = 1.5 * TAU  # rad; beams may first have to turn to a wall to show that they work
_REST = 30.0  # s for which it stands after a look in vain
_TURNING = 0.02  # rad between two scans
_OBSTACLE_CELL = 0.02  # m
_SHADOW = 2 * CELL  # m; space that is unseen this near an obstacle is only hidden by it


class Halt(Enum):
    """Why the follower does not drive on, in words for the user."""

    OBSTACLE = "waiting: an obstacle is in the way"
    TOO_NEAR = "waiting: something ahead is too near for the sensor to measure"
    LOOKING = "turning to see the way ahead"
    UNSEEN = (
        "turning round has not shown the way ahead to be clear, so a sensor may be masked; "
        "on open ground, step in front of it or set ros.area_is_clear: true"
    )
    BLIND = (
        "no working lidar or sonar looks ahead from within robot.radius; see the filter's "
        "diagnostics, or set ros.area_is_clear: true if nothing stands in the area"
    )


class Command(NamedTuple):
    linear: float = 0.0
    angular: float = 0.0
    halt: Halt | None = None


class Follower:
    """Steers one robot. Let it `see` each scan, and call `steer` every `period`."""

    def __init__(self, config: Config, period: float, must_see: bool) -> None:
        """Unless it `must_see` its way, it stops only for what its sensors report."""
        self._robot, self._planner = robot, _ = config.robot, config.planner
        self._period, self._must_see = period, must_see
        # A gain above one over the period would overshoot.
        self._gain = min(_GAIN, 1 / period)
        self._lookaheads = [max(length, 1.5 * robot.speed * period) for length in _LOOKAHEADS]
        length = max(robot.speed * _HEADWAY, robot.speed**2 / (2 * _BRAKING)) + _GAP
        reach, memory = robot.radius + length + _BLIND_APPROACH, TAU / robot.turn_rate + _LATELY
        self._obstacles = Obstacles(robot.radius, _OBSTACLE_CELL, reach)
        rhythm = config.scan_period, config.ros.timeout
        self._space = ClearSpace(robot.radius, length, reach, memory, rhythm)
        self._is_looking, self._turned_to_look, self._gave_up = False, 0.0, -math.inf
        self._yaws: dict[tuple[str, int], float] = {}

    def see(self, coverage: Coverage, robot: Pose) -> None:
        self._obstacles.see(self._narrowed(coverage), robot)
        self._space.see(coverage, robot)

    def forget(self) -> None:
        self._obstacles.clear()
        self._space.clear()

    def steer(
        self, pose: Pose, route: Array, yaw: float, now: float, speed: float = math.inf
    ) -> Command:
        """Along a route (K, 2) at this speed at most, there to face `yaw`; zeros on arrival."""
        if self._must_see and not self._space.is_alive(now):
            return Command(halt=Halt.BLIND)
        distance = math.dist(pose[:2], route[-1])
        if distance <= _ARRIVED * self._planner.goal_tolerance:
            error = math.remainder(yaw - pose.yaw, math.tau)
            is_facing = abs(error) <= _ARRIVED * self._planner.yaw_tolerance
            return Command() if is_facing else Command(0.0, self._turning(error))
        x, y = self._aim(pose, route)
        reach = math.dist(pose[:2], (x, y))
        error = math.remainder(math.atan2(y - pose.y, x - pose.x) - pose.yaw, math.tau)
        curvature = 0.0
        if curve := curve_at(route, pose):
            # On a curve the point that it aims at lies to one side, and that is no error.
            (heading, curvature), beside = curve, stretch_ahead(route, pose, 0.0)[0]
            aside = Pose(*beside).relative_to(pose._replace(yaw=heading)).y
            error = math.remainder(heading + math.atan(aside / _REJOIN) - pose.yaw, math.tau)
        if self._is_looking and (look := self._look(pose._replace(yaw=pose.yaw + error), now)):
            return look
        self._is_looking, is_resting = False, abs(now - self._gave_up) <= _REST
        if abs(error) >= _AIMED:
            return Command(0.0, self._turning(error), Halt.UNSEEN if is_resting else None)
        # Slow enough to turn onto the route before it has passed the point that it aims at.
        agile = self._robot.turn_rate / max(abs(curvature or 2 * math.sin(error) / reach), 1e-9)
        wanted = min(self._robot.speed, speed, self._gain * distance, agile)
        (room, halt), seen = self._room(pose, now), min(self._seen(pose, now))
        safe, once_seen = (
            self._safe_speed(pose, ahead, reach, now) for ahead in (min(room, seen), room)
        )
        if seen < room - _SHADOW and safe < min(wanted, once_seen) / 2:
            self._is_looking = not is_resting
            halt = Halt.UNSEEN if is_resting else Halt.LOOKING
        if not safe:
            return Command(0.0, self._turning(error), halt)
        self._turned_to_look, self._gave_up = 0.0, -math.inf
        linear = min(wanted * (1 - (error / _AIMED) ** 2), safe)
        return Command(linear, self._turning(error, linear * curvature))

    def _narrowed(self, coverage: Coverage) -> Coverage:
        """A sonar that turns past a wall would strew its arcs over the way.

        So it gives only the part of an arc that was not just found empty, if there is one.
        """
        unit, yaw = (coverage.sensor, coverage.unit), coverage.pose.yaw
        turn, self._yaws[unit] = math.remainder(yaw - self._yaws.get(unit, yaw), TAU), yaw
        if not coverage.is_cone or abs(turn) < _TURNING:
            return coverage
        possible = ~self._space.is_empty(coverage.obstacles, coverage.time)
        return replace(coverage, obstacles=coverage.obstacles[:, possible | ~possible.any()])

    def _room(self, pose: Pose, now: float) -> tuple[float, Halt]:
        """Metres ahead to the first thing that no turn on the spot would clear up."""
        rooms = {
            Halt.OBSTACLE: self._obstacles.room_ahead(pose, _SIDE_GAP),
            Halt.TOO_NEAR: self._space.unblocked(pose, now),
            Halt.BLIND: self._space.faced(now) if self._must_see else math.inf,
        }
        halt = min(rooms, key=rooms.__getitem__)
        return rooms[halt], halt

    def _seen(self, pose: Pose, now: float) -> tuple[float, float]:
        return self._space.seen(pose, now) if self._must_see else (math.inf, math.inf)

    def _look(self, aimed: Pose, now: float) -> Command | None:
        """Turn left until the left half of the way has been seen, and then right for the rest."""
        needed, (left, right) = self._room(aimed, now)[0] - _SHADOW, self._seen(aimed, now)
        if min(left, right) >= needed:
            return None
        self._turned_to_look += self._robot.turn_rate * self._period
        if self._turned_to_look > _LONGEST_LOOK:
            self._turned_to_look, self._gave_up = 0.0, now
            return None
        return Command(0.0, self._robot.turn_rate * (1 if left < needed else -1), Halt.LOOKING)

    def _turning(self, error: float, steady: float = 0.0) -> float:
        return max(-self._robot.turn_rate, min(self._robot.turn_rate, steady + self._gain * error))

    def _aim(self, pose: Pose, route: Array) -> Array:
        """The furthest point ahead that it can head for without cutting a corner."""
        for length in self._lookaheads:
            stretch = stretch_ahead(route, pose, length)
            cuts = distance_to_segments(stretch.T, stretch[:1].T, stretch[-1:].T)
            if cuts.max() <= _CORNER_CUT:
                break
        return stretch[-1]

    def _safe_speed(self, pose: Pose, room: float, reach: float, now: float) -> float:
        # Where the route turns or ends short of an obstacle, it was planned to come that near.
        turns_away = reach < min(room, 0.75 * self._lookaheads[0])
        # What has stopped the robot must stay measurable, or nobody would see it leave.
        gap = max(_GAP, self._space.blind_zone(now) + STRIDE + _SIDE_GAP)
        room = max(room - (_SIDE_GAP if turns_away else gap), 0.0)
        passing = _BRUSHING + max(self._obstacles.clearance(pose), 0.0) / _REACTION
        speed = min(room / _HEADWAY, math.sqrt(2 * _BRAKING * room), passing)
        return speed if speed >= _CREEP else 0.0
