"""The rules on when a robot may drive. A hazard is a sentence for the user; "" means none.

Where it may drive is the follower's concern; see `clear_space`.

The planner and the follower each keep a supervisor, so that either stops the robot when the other
has failed. Data is aged by the ROS clock, which may be a simulator's. That clock, and the planner,
are watched by the steady clock, which neither stops nor steps.
"""

from __future__ import annotations

import math
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from ...config import Config
from ...models.area import Area
from ...models.geometry import Array, Pose, distance_to_segments
from ...sensing.ordering import Rhythm
from ..routing.paths import distance_from

_EARLY = 0.8  # share of the timeout at which a watchdog fires, so that the stop falls within it
_MISSED_SCANS = 3  # A slow sensor gets this many periods, if that is longer than the timeout.
_DISCOVERY = 1.5  # s that a new node may need to learn of a map's publisher
_BLIND_TRAVEL = 0.25  # m of commanded travel, and
_BLIND_TURN = 2.0  # rad of commanded turning, that must show in the pose
_JITTER = 0.02  # m and rad; a smaller change of pose is no sign of motion
_TRIAL_SPEED = 0.25  # m/s beyond twice the speed that the pose shows; a heavy base needs time
_COMMAND_LIFE = 0.5  # s for which a base obeys one velocity
_COMMANDS_KEPT = 1000  # while they wait for a pose; five seconds at the highest control rate
_SLACK = 0.05  # m by which a robot that is too near already may come nearer, for noise


@dataclass(frozen=True)
class Freshness:
    """What the planner has to go on."""

    belief_time: float | None
    """None before the first intensity; `silence` then says why."""
    silence: str
    last_scan: float
    """Of this robot's quietest sensor."""
    has_map: bool
    map_problem: str


@dataclass(frozen=True)
class Orders:
    """What the follower has to go on."""

    belief_time: float
    route: Array | None
    nav2_is_running: bool


class Supervisor:
    """For one robot. Call `observe` before asking for a hazard."""

    def __init__(self, config: Config, steady: float) -> None:
        self._settings, self._has_eyes = config.ros, config.sees_obstacles
        self._scan_period, self._leeway = config.scan_period, config.planner.goal_tolerance
        self._rhythms: dict[str, Rhythm] = defaultdict(lambda: Rhythm(config.scan_period))
        self._started = self._steady = self._ticked = steady
        self._now = self._tick = 0.0
        self._stepped_back = self._planner_heard = -math.inf
        self._motion = _MotionCheck()
        self._pose_time, self._pose_problem = -math.inf, ""
        self.pose: Pose | None = None
        """The latest, fresh or not."""

    def observe(
        self, now: float, steady: float, fix: tuple[float, Pose] | None, pose_problem: str = ""
    ) -> None:
        """Both clocks, the latest pose with its time, and why there is no newer one, if known."""
        if now < self._now:
            self._stepped_back = steady
        if now != self._now:
            self._ticked, self._tick = steady, min(abs(now - self._now), self._scan_period)
        self._now, self._steady, self._pose_problem = now, steady, pose_problem
        self._pose_time, self.pose = fix or (-math.inf, None)
        if fix:
            self._motion.observe(*fix)

    def note_command(self, linear: float, angular: float, life: float = _COMMAND_LIFE) -> None:
        """The base has been sent this velocity, which counts for at most `life` seconds."""
        self._motion.command(linear, angular, self._now, life)

    def note_pause(self) -> None:
        """Whoever asks for driving again has seen to a robot that did not move."""
        self._motion = _MotionCheck()

    def note_planner(self, steady: float) -> None:
        self._planner_heard = steady

    @property
    def planner_is_alive(self) -> bool:
        return self._steady - self._planner_heard <= _EARLY * self._settings.timeout

    @property
    def pose_is_frozen(self) -> bool:
        return self._motion.is_frozen

    @property
    def trusted_speed(self) -> float:
        """A base that is asked for more could go far before a frozen pose was noticed."""
        return self._motion.trusted_speed

    @property
    def has_fresh_pose(self) -> bool:
        # A pose that is late for a known reason gets less patience.
        allowed = self._settings.timeout / (2 if self._pose_problem else 1)
        # Simulated time may move in steps of a whole scan period, and reach us after the pose.
        lead = patience(self._scan_period, self._settings.timeout)
        return -lead <= self._now - self._pose_time <= allowed

    @property
    def fresh_pose(self) -> Pose | None:
        return self.pose if self.has_fresh_pose else None

    def planning_hazard(self, known: Freshness) -> str:
        if hazard := known.map_problem or self._own_hazard():
            return hazard
        if known.belief_time is None:
            return known.silence
        if age := self._staleness("intensity", known.belief_time):
            return f"the filter or its scans have stopped: the intensity is {age}"
        if self._staleness("scans", known.last_scan):
            return (
                "a sensor's scans are stale or blank, or contradict the poses; "
                "the filter's diagnostics say which"
            )
        if known.has_map or self._settings.area_is_clear:
            return ""
        if self._steady - self._started < _DISCOVERY:
            return "just started, and still listening for a map"
        if self._settings.driver == "follower" and not self._has_eyes:
            return (
                "there is no map, and no lidar or sonar; "
                "if nothing stands in the area, set ros.area_is_clear: true"
            )
        return ""

    def following_hazard(self, orders: Orders) -> str:
        if orders.nav2_is_running:
            return "Nav2 is running and would fight for cmd_vel; set ros.driver: nav2"
        if (hazard := self._own_hazard()) or self.pose is None:
            return hazard
        if age := self._staleness("intensity", orders.belief_time):
            return f"the goal is {age}"
        if orders.route is None:
            return "the route to the goal has not arrived"
        if (off := distance_from(orders.route, self.pose)) > self._leeway:
            return f"the robot is {off:.1f} m off the line that the planner cleared"
        return ""

    def _own_hazard(self) -> str:
        """Of the clock and the pose, which both nodes read for themselves."""
        if self._steady - self._ticked > _EARLY * self._settings.timeout + self._tick:
            return "the clock has stopped: use_sim_time is set, and /clock is paused or silent"
        if self._steady - self._stepped_back < self._settings.timeout:
            return "the clock has stepped back"
        if self.pose is None:
            return self._pose_problem or "the robot's pose is unknown"
        if not self.has_fresh_pose:
            stale = f"the pose is stale: {_describe_age(self._now - self._pose_time)}"
            return f"{stale}; {self._pose_problem}" if self._pose_problem else stale
        if self.pose_is_frozen:
            return (
                "the pose is frozen: the robot was told to move, and its pose has not changed; "
                "check localisation and the motors, then pause and drive again"
            )
        return ""

    def _staleness(self, stream: str, time: float) -> str:
        """The age in words of a stream's latest stamp, if it is overdue."""
        rhythm, age = self._rhythms[stream], self._now - time
        rhythm.tick(time)
        is_overdue = abs(age) > patience(rhythm.period, self._settings.timeout)
        return _describe_age(age) if is_overdue else ""


class _MotionCheck:
    """Adds up what the base was told since the pose last showed that it obeys."""

    def __init__(self) -> None:
        self._command = (math.inf, 0.0, 0.0)
        self._unseen: deque[tuple[float, float, float, float]] = deque(maxlen=_COMMANDS_KEPT)
        self._place = self._heading = Pose(math.inf, math.inf)
        self._travel = self._turn = self._driven = self._shown_speed = 0.0

    @property
    def trusted_speed(self) -> float:
        return _TRIAL_SPEED + 2 * self._shown_speed

    @property
    def is_frozen(self) -> bool:
        return abs(self._travel) > _BLIND_TRAVEL or abs(self._turn) > _BLIND_TURN

    def command(self, linear: float, angular: float, now: float, life: float) -> None:
        (given, speed, turn_rate), self._command = self._command, (now, linear, angular)
        if now < given:
            self._unseen.clear()
        elif (obeyed := min(now - given, life)) > 0:
            # No base has a new speed at once, so more than this need not show yet.
            speed = math.copysign(min(abs(speed), self.trusted_speed), speed)
            self._unseen.append((given + obeyed, obeyed, speed, turn_rate))
        self._shown_speed = min(self._shown_speed, abs(linear))

    def observe(self, time: float, pose: Pose) -> None:
        # Only up to the pose's own stamp, so that a slow or late source is not taken for frozen.
        while self._unseen and self._unseen[0][0] <= time:
            _, duration, speed, turn_rate = self._unseen.popleft()
            self._travel += speed * duration
            self._turn += turn_rate * duration
            self._driven += duration * bool(speed)
        # A gyro may go on while the wheels' odometry has stopped, so turning vouches for no travel.
        if (distance := pose.distance_to(self._place)) > _JITTER:
            if self._driven:
                self._shown_speed = distance / self._driven
            self._place, self._travel, self._driven = pose, 0.0, 0.0
        if has_moved(self._heading, pose):
            self._heading, self._turn = pose, 0.0


@dataclass(frozen=True)
class Limits:
    """The fence and the standoff, for a driver such as Nav2 that knows of neither."""

    fence: Area | None
    targets: Array
    """(2, N)"""
    standoff: float

    def breach(self, path: Array) -> str:
        """How a path (K, 2) from the robot breaks them. One that is outside may only go back."""
        if self.fence:
            shares = np.linspace(0.0, 1.0, 10)[:, None, None]
            depths = self.fence.depth((path[:-1] + shares * np.diff(path, axis=0)).reshape(-1, 2).T)
            if depths.min() < min(0.0, depths[0] - _SLACK):
                return "out of the area"
        now = np.hypot(*(self.targets - path[0, :, None]))
        nearest = distance_to_segments(self.targets, path[:-1].T, path[1:].T).min(axis=0)
        is_too_near = nearest < np.minimum(self.standoff, now - _SLACK)
        return "inside a target's standoff" if is_too_near.any() else ""


def patience(period: float, timeout: float) -> float:
    """Seconds after which a stream with this period has stopped."""
    return max(timeout, _MISSED_SCANS * period)


def has_moved(before: Pose, after: Pose) -> bool:
    turn = abs(math.remainder(after.yaw - before.yaw, math.tau))
    return max(before.distance_to(after), turn) > _JITTER


def _describe_age(age: float) -> str:
    if 0 <= age < 3600:
        return f"{age:.1f} s old"
    return f"stamped {-age:+.1f} s from this node's clock; check use_sim_time and the clocks"
