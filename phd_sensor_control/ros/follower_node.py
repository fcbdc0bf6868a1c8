"""Drives to the planner's goals through cmd_vel; with Nav2, stops the robot if the planner dies."""

from __future__ import annotations

import time

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration

from phd_sensor_control.msg import Decision

from ..control.follower import steer
from ..models.geometry import Pose, distance_to_segments
from . import topics
from .conversions import from_stamp, to_header
from .diagnostics import ERROR, OK, WARN, Diagnostics, Drops, Status, explain_silence
from .navigator import Navigator, cancel_client
from .node import ConfiguredNode
from .poses import Poses, describe_age
from .transforms import PoseUnknown

_STOP_COMMANDS = 5  # A stop is repeated this often. Then cmd_vel is left free for a joystick.


class FollowerNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("phd_follower")
        poses = Poses(self)
        uses_nav2 = self.config.ros.driver == "nav2"
        kind = _Watchdog if uses_nav2 else _Driver
        self._robots = [kind(self, poses, robot) for robot in range(self.config.robot.count)]
        if not uses_nav2:
            self.create_timer(1 / self.config.ros.control_rate, self._step)
        if uses_nav2 or self.uses_sim_time:
            # A dead planner is noticed even if simulated time stands still.
            self.create_wall_timer(0.1, self._watch)
        Diagnostics(self, lambda: [robot.status() for robot in self._robots])

    def _step(self) -> None:
        for robot in self._robots:
            robot.step()

    def _watch(self) -> None:
        for robot in self._robots:
            if not robot.planner_is_alive:
                robot.step()

    def close(self) -> None:
        for robot in self._robots:
            robot.close()


class _Listener:
    """The planner's latest decision for one robot."""

    def __init__(self, node: ConfiguredNode, robot: int) -> None:
        self._node, self._robot = node, robot
        self._topic = topics.robot_name(node.config, robot, topics.DECISION)
        self._decision, self._heard = Decision(), -np.inf
        self._drops = Drops("malformed")
        node.create_subscription(Decision, self._topic, self._receive, topics.LATEST)

    @property
    def planner_is_alive(self) -> bool:
        return time.monotonic() - self._heard <= self._node.config.ros.timeout

    def _receive(self, decision: Decision) -> None:
        if decision.header.frame_id != self._node.config.ros.map_frame:
            self._drops.add("malformed", "dropped a decision that is not in ros.map_frame")
        elif not np.isfinite([decision.goal, decision.start]).all():
            self._drops.add("malformed", "dropped a decision whose goal is not finite")
        else:
            previous, self._decision, self._heard = self._decision, decision, time.monotonic()
            self._on_decision(previous)

    def _on_decision(self, previous: Decision) -> None:
        raise NotImplementedError

    def _status(self, problem: str, doing: str) -> Status:
        if not self.planner_is_alive:
            silence = explain_silence(self._node, self._topic, Decision)
            problem = self._drops.recent or f"the planner is not running; {silence}"
        level = ERROR if problem else WARN if self._drops.recent else OK
        name = topics.robot_name(self._node.config, self._robot, "driver")
        return Status(name, level, problem or self._drops.recent or doing, self._drops.counts)


def _says_go(decision: Decision) -> bool:
    return bool(decision.state == Decision.DRIVING and decision.has_goal)


class _Watchdog(_Listener):
    """A living planner takes its own goals back from Nav2. This does so for a dead one."""

    def __init__(self, node: ConfiguredNode, poses: Poses, robot: int) -> None:
        super().__init__(node, robot)
        self._navigator = Navigator(node, poses, robot)

    def _on_decision(self, previous: Decision) -> None:
        if self._decision.epoch != previous.epoch and not _says_go(self._decision):
            self._navigator.halt()
        self._navigator.mark_under_way(_says_go(self._decision))

    def step(self) -> None:
        if not self.planner_is_alive:
            self._navigator.halt()

    def close(self) -> None:
        self._navigator.close()

    def status(self) -> Status:
        problem = ""
        if _says_go(self._decision) and not self._navigator.has_listener:
            problem = (
                f"nothing reads {self._navigator.topic}: start Nav2, or set ros.driver: follower"
            )
        return self._status(problem, "watching the planner for Nav2")


class _Driver(_Listener):
    def __init__(self, node: ConfiguredNode, poses: Poses, robot: int) -> None:
        super().__init__(node, robot)
        self._poses, self._settings = poses, node.config.ros
        self._nav2 = cancel_client(node, robot)
        self._commands = node.create_publisher(
            TwistStamped if self._settings.stamped_cmd_vel else Twist,
            topics.robot_name(node.config, robot, self._settings.cmd_vel_topic),
            topics.RELIABLE,
        )
        self._stops_left = 0
        self._problem = ""

    def _on_decision(self, previous: Decision) -> None:
        is_taking_over = (
            previous.state == Decision.PAUSED and self._decision.state != previous.state
        )
        if is_taking_over and not self._nav2.service_is_ready():
            # The base may still be running on the last command of a follower that was killed.
            self._stops_left = _STOP_COMMANDS
        if _says_go(previous) and not _says_go(self._decision):
            self.step()

    def step(self) -> None:
        self._problem, linear, angular = "", 0.0, 0.0
        if self.planner_is_alive and _says_go(self._decision):
            try:
                pose = self._poses.current(self._robot)
            except PoseUnknown as error:
                self._problem = str(error)
            else:
                self._problem = self._hazard(pose)
                if not self._problem:
                    goal, period = (
                        Pose(*self._decision.goal.tolist()),
                        1 / self._settings.control_rate,
                    )
                    linear, angular = steer(pose, goal, self._node.config, period)
        if linear or angular:
            self._stops_left = _STOP_COMMANDS
            self._send(linear, angular)
        elif self._stops_left:
            self._stops_left -= 1
            self._send(0.0, 0.0)

    def _hazard(self, pose: Pose) -> str:
        decision = self._decision
        if self._nav2.service_is_ready():
            return "Nav2 is running and would fight for cmd_vel; set ros.driver: nav2"
        age = self._node.now() - from_stamp(decision.header.stamp)
        if abs(age) > self._node.scan_timeout:
            return f"the goal is {describe_age(age)}"
        position = np.array([[pose.x], [pose.y]])
        off = distance_to_segments(position, decision.start[:2, None], decision.goal[:2, None])
        if off.item() > self._node.config.planner.goal_tolerance:
            return f"the robot is {off.item():.1f} m off the line that the planner cleared"
        return ""

    def _send(self, linear: float, angular: float) -> None:
        command = Twist()
        command.linear.x, command.angular.z = float(linear), float(angular)
        if self._settings.stamped_cmd_vel:
            frame = topics.robot_name(self._node.config, self._robot, self._settings.base_frame)
            command = TwistStamped(header=to_header(self._node.now(), frame), twist=command)
        self._commands.publish(command)

    def close(self) -> None:
        if self._stops_left:
            for _ in range(_STOP_COMMANDS):
                self._send(0.0, 0.0)
                time.sleep(0.02)
            self._commands.wait_for_all_acked(Duration(seconds=1))

    def status(self) -> Status:
        return self._status(self._problem, "driving" if _says_go(self._decision) else "standing")
