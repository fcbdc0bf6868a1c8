"""Chooses each robot's goal from the intensity, and decides whether it is safe to go there."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from std_srvs.srv import SetBool

from phd_sensor_control.msg import Decision, Intensity

from ..control.planner import Planner
from ..filters.belief import Belief
from ..models.geometry import Pose
from ..models.motion import build_motion
from ..models.occupancy import OccupancyMap
from ..randomness import stream
from ..sensing.ordering import Instant
from ..settings.declaration import Setting
from . import conversions, topics
from .diagnostics import ERROR, OK, WARN, Diagnostics, Drops, Status, explain_silence
from .map_input import MapInput
from .navigator import Navigator
from .node import ConfiguredNode
from .poses import Poses, describe_age
from .transforms import PoseUnknown

_DRIVE = Setting(False, "", "Whether to drive from the start.", bool)
_HEARTBEAT = 0.2  # s
_NO_AREA = "will not drive without an area: set area.x and area.y, or area.polygon"


@dataclass(frozen=True)
class _Pending:
    message: Intensity
    belief: Belief
    arrived: Instant


class PlannerNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("phd_planner", {"drive": _DRIVE})
        self._robots = range(self.config.robot.count)
        self._has_area = bool(self.config.area.corners)
        self._is_asked_to_drive = self.options["drive"] and self._has_area
        if self.options["drive"] and not self._has_area:
            self.get_logger().error(f"The planner {_NO_AREA}.")

        dimension = build_motion(self.config.motion).dimension
        self._expected = (self.config.robot.count, self.config.filter.type, dimension)
        self._pending: _Pending | None = None
        self._poses = Poses(self, self._plan_when_ready)
        self._map = MapInput(self, self._set_map)
        self._planner = self._new_planner()
        self._epoch, self._filter_epoch = secrets.randbits(63), -1
        self._mounts: dict[str, list[Pose]] = {}
        self._time, self._has_planned_with_map = 0.0, False
        self._last_scans: list[float] = []
        self._decisions = [self._new_decision() for _ in self._robots]
        self._intentions = ["" for _ in self._robots]
        self._drops = Drops("malformed")
        self._cycle = 0.0
        self._last_sent = time.monotonic()

        self._publishers_by_robot = [
            self.create_publisher(
                Decision, topics.robot_name(self.config, robot, topics.DECISION), topics.LATEST
            )
            for robot in self._robots
        ]
        uses_nav2 = self.config.ros.driver == "nav2"
        self._navigators = [Navigator(self, self._poses, r) for r in self._robots if uses_nav2]
        self.create_subscription(Intensity, topics.INTENSITY, self._receive, topics.LATCHED)
        self.create_service(SetBool, "~/drive", self._on_drive)
        self._heartbeat = self.create_wall_timer(_HEARTBEAT, self._beat)
        Diagnostics(self, self._statuses)

    def close(self) -> None:
        self._is_asked_to_drive = False
        self._send()
        for navigator in self._navigators:
            navigator.close()

    def _new_planner(self) -> Planner:
        return Planner(self.config, stream(self.config.seed, "planner"), self._map.walls)

    def _new_decision(self) -> Decision:
        header = conversions.to_header(self._time, self.config.ros.map_frame)
        return Decision(header=header, epoch=self._epoch)

    def _set_map(self, walls: OccupancyMap) -> None:
        self._planner.set_map(walls)
        if not self._has_planned_with_map:
            # A goal that was chosen with no map may lie behind a wall.
            for decision in self._decisions:
                decision.has_goal = False
        self._plan_when_ready()

    def _on_drive(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        self._is_asked_to_drive = request.data and self._has_area
        self._send()
        response.success = self._is_asked_to_drive == request.data
        response.message = self._decisions[0].status if response.success else _NO_AREA
        return response

    def _receive(self, message: Intensity) -> None:
        try:
            belief = conversions.from_intensity(message)
            if message.header.frame_id != self.config.ros.map_frame:
                raise ValueError(f"it is in frame {message.header.frame_id}, not ros.map_frame")
            made_with = (len(message.last_scans), message.filter, message.dimension)
            if made_with != self._expected:
                raise ValueError("the filter has another robot.count, filter.type or motion.model")
        except ValueError as error:
            self._drops.add("malformed", f"dropped an intensity: {error}")
            return
        if belief.time < self._time:
            self._poses.clear()
            self._time = 0.0
        # The wait is not begun anew, or one robot without a pose would hold up all the others.
        arrived = self.arrival(belief.time)
        if self._pending:
            arrived = min(arrived, self._pending.arrived)
        self._pending = _Pending(message, belief, arrived)
        self._plan_when_ready()

    def _plan_when_ready(self) -> None:
        pending = self._pending
        if pending is None or self._map.is_awaited:
            return
        is_patient = self.instant().since(pending.arrived) < self.config.ros.pose_wait
        poses: list[Pose | None] = []
        for robot in self._robots:
            try:
                poses.append(self._poses.robot(robot, pending.message.header.stamp).pose)
            except PoseUnknown:
                if is_patient:
                    return
                poses.append(self._current_pose(robot))
        self._pending = None
        start = time.perf_counter()
        try:
            self._plan(pending.message, pending.belief, poses)
        except ValueError as error:
            self._drops.add("malformed", f"could not plan on an intensity: {error}")
            return
        self._cycle = time.perf_counter() - start
        self._send()

    def _current_pose(self, robot: int) -> Pose | None:
        try:
            return self._poses.current(robot)
        except PoseUnknown:
            return None

    def _plan(self, message: Intensity, belief: Belief, poses: list[Pose | None]) -> None:
        if message.epoch != self._filter_epoch:
            self._planner, self._filter_epoch, self._mounts = self._new_planner(), message.epoch, {}
        for found in message.mounts:
            mounts = [Pose(*row) for row in np.reshape(found.poses, (-1, 3)).tolist()]
            if found.sensor in self.config.sensors and mounts != self._mounts.get(found.sensor):
                self._planner.set_mounts(found.sensor, mounts)
                self._mounts[found.sensor] = mounts
        choices = self._planner.plan(belief, poses, belief.time, self._is_asked_to_drive)

        self._time, self._has_planned_with_map = belief.time, self._map.walls is not None
        self._last_scans = [conversions.from_stamp(stamp) for stamp in message.last_scans]
        for robot, (choice, pose) in enumerate(zip(choices, poses, strict=True)):
            decision = self._decisions[robot] = self._new_decision()
            decision.header = message.header
            decision.candidates = conversions.to_floats(choice.candidates)
            decision.rewards = conversions.to_floats(choice.rewards)
            self._intentions[robot] = choice.status
            if pose is not None:
                decision.has_start, decision.start = True, np.array(pose, dtype=np.float64)
            if pose is not None and choice.goal is not None:
                decision.has_goal, decision.goal = True, np.array(choice.goal, dtype=np.float64)

    def _hazard(self, robot: int) -> str:
        """Why this robot must not move now; empty if it may."""
        if problem := self._map.problem:
            return problem
        try:
            self._poses.current(robot)
        except PoseUnknown as error:
            return str(error)
        if not self._last_scans:
            return self._drops.recent or explain_silence(self, topics.INTENSITY, Intensity)
        if abs(age := self.now() - self._time) > self.scan_timeout:
            return f"the filter or its scans have stopped: the intensity is {describe_age(age)}"
        if self.now() - self._last_scans[robot] > self.scan_timeout:
            return "a sensor's scans are stale; the filter's diagnostics say which"
        return ""

    def _beat(self) -> None:
        self._plan_when_ready()
        self._send()

    def _send(self) -> None:
        # If this node was silent for long, the follower has taken its goals back.
        was_silent = time.monotonic() - self._last_sent > 0.8 * self.config.ros.timeout
        self._last_sent = time.monotonic()
        self._heartbeat.reset()
        for robot, decision in enumerate(self._decisions):
            hazard = self._hazard(robot)
            if not self._is_asked_to_drive:
                decision.state = Decision.PAUSED
                decision.status = f"paused: {hazard or self._intentions[robot]}"
            elif hazard:
                decision.state, decision.status = Decision.HELD, f"stopped: {hazard}"
            else:
                decision.state, decision.status = Decision.DRIVING, self._intentions[robot]
            self._publishers_by_robot[robot].publish(decision)
        for navigator, decision in zip(self._navigators, self._decisions, strict=False):
            if was_silent:
                navigator.send_again()
            if decision.state == Decision.DRIVING and decision.has_goal:
                navigator.go(Pose(*decision.goal.tolist()))
            else:
                navigator.halt()

    def _statuses(self) -> Iterator[Status]:
        for robot, decision in enumerate(self._decisions):
            level, text = OK, decision.status
            if not self._has_area:
                level, text = WARN, _NO_AREA
            elif self._hazard(robot):
                level = ERROR if self._is_asked_to_drive else WARN
            elif not self._is_asked_to_drive:
                text += f"; call {self.resolve_service_name('~/drive')} to drive"
            yield Status(topics.robot_name(self.config, robot, "goal"), level, text)
        values = {"cycle time (ms)": f"{1000 * self._cycle:.2f}", **self._drops.counts}
        problem = self._drops.recent
        yield Status("planner", WARN if problem else OK, problem or "running", values)
