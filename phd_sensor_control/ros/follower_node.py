"""Drives the planner's routes through cmd_vel; with Nav2, stops the robot if the planner dies."""

from __future__ import annotations

import math
import time

import numpy as np
from nav_msgs.msg import Path

from phd_sensor_control.msg import Coverage, Decision

from ..config import Config
from ..control.driving.follower import Command, Follower, Halt
from ..control.driving.supervisor import Orders
from ..models.geometry import Array, Pose
from ..sensing.drops import Drops
from ..sensing.rigid import MAX_COORDINATE
from . import topics
from .conversions import from_coverage, from_stamp
from .diagnostics import ERROR, OK, WARN, Diagnostics, Status, dropped, explain_silence
from .nav2 import Nav2
from .nav2_action import cancel_client
from .node import ConfiguredNode, Gate
from .poses import Poses
from .routes import from_path, speed_of
from .supervision import Supervision
from .velocity import VelocityOutput

_WATCH_PERIOD = 0.05  # s


class FollowerNode(ConfiguredNode):
    tunable = ("robot.speed",)

    def __init__(self) -> None:
        super().__init__("phd_follower")
        poses, robots = Poses(self), range(self.config.robot.count)
        self._robots: list[_Watchdog] | list[_Driver]
        if self.config.ros.driver == "nav2":
            self._robots = [_Watchdog(self, poses, robot) for robot in robots]
        else:
            self._robots = [_Driver(self, poses, robot) for robot in robots]
        Diagnostics(self, lambda: [robot.status() for robot in self._robots])
        self.allow_tuning()

    def retune(self, config: Config) -> None:
        has_new_speed = config.robot != self.config.robot
        super().retune(config)
        for robot in self._robots:
            if has_new_speed and isinstance(robot, _Driver):
                robot.retune()

    def close(self) -> None:
        for robot in self._robots:
            robot.close()


class _Listener:
    """The planner's latest decision for one robot."""

    def __init__(self, node: ConfiguredNode, poses: Poses, robot: int) -> None:
        self._node, self._robot = node, robot
        self._supervisor = Supervision(node, poses, robot)
        self._decision = Decision()
        self._drops = Drops("malformed")
        node.create_subscription(
            Decision, self._name(topics.DECISION), self._receive, topics.LATEST
        )

    def _name(self, name: str) -> str:
        return topics.robot_name(self._node.config, self._robot, name)

    def _receive(self, decision: Decision) -> None:
        if decision.header.frame_id != self._node.config.ros.map_frame:
            self._drops.add("malformed", "dropped a decision that is not in ros.map_frame")
        elif not (np.abs([decision.goal, decision.start]) < MAX_COORDINATE).all():
            self._drops.add("malformed", "dropped a decision whose goal is not finite")
        else:
            previous, self._decision = self._decision, decision
            self._supervisor.note_planner(time.monotonic())
            self._on_decision(previous)

    def _on_decision(self, previous: Decision) -> None:
        raise NotImplementedError

    def _status(self, problem: str, warning: str, doing: str) -> Status:
        self._supervisor.update()
        if not self._supervisor.planner_is_alive:
            silence = explain_silence(self._node, self._name(topics.DECISION), Decision)
            problem = self._drops.recent or f"the planner is not running; {silence}"
        warning = warning or self._drops.recent
        level = ERROR if problem else WARN if warning else OK
        return Status(
            self._name("driver"), level, problem or warning or doing, dropped(self._drops)
        )


def _says_go(decision: Decision) -> bool:
    return bool(decision.state == Decision.DRIVING and decision.has_goal)


class _Watchdog(_Listener):
    """A living planner takes its own goals back from Nav2. This does so for a dead one."""

    def __init__(self, node: ConfiguredNode, poses: Poses, robot: int) -> None:
        super().__init__(node, poses, robot)
        self._nav2 = Nav2(node, robot)
        self._supervisor.note_planner(time.monotonic())  # It has not had time to be heard.
        node.create_wall_timer(2 * _WATCH_PERIOD, self._watch)

    def _on_decision(self, previous: Decision) -> None:
        is_restarted = self._decision.epoch != previous.epoch
        if is_restarted and _says_go(previous) and not _says_go(self._decision):
            self._supervisor.update()
            self._nav2.stop(self._supervisor.fresh_pose)

    def _watch(self) -> None:
        self._supervisor.update()
        if not self._supervisor.planner_is_alive:
            self._take_back()

    def _take_back(self) -> None:
        if _says_go(self._decision):
            self._decision = Decision()
            self._nav2.stop(self._supervisor.fresh_pose)
        else:
            self._nav2.keep_stopped(self._supervisor.fresh_pose)

    def close(self) -> None:
        """The planner may be dying with this node. If it lives, it sends its goal again."""
        self._take_back()
        self._nav2.close()

    def status(self) -> Status:
        absence = self._nav2.absence if _says_go(self._decision) else ""
        return self._status(absence, "", "watching the planner for Nav2")


class _Driver(_Listener):
    def __init__(self, node: ConfiguredNode, poses: Poses, robot: int) -> None:
        super().__init__(node, poses, robot)
        config, period = node.config, 1 / node.config.ros.control_rate
        self.retune()
        self._base = VelocityOutput(node, robot)
        self._nav2 = cancel_client(node, self._name(config.ros.nav2_action))
        self._route: Array | None = None
        self._hazard, self._command, self._speed = "", Command(), math.inf

        # Only the latest route counts, in the next step, so none need wake the node.
        routes = self._name(topics.ROUTE)
        self._catch_up_on_routes = node.subscribe_to_all(
            Path, routes, self._take_route, topics.LATCHED, gate=Gate(lambda: False)
        )
        self._route_topic = node.resolve_topic_name(routes)
        node.subscribe_to_all(Coverage, self._name(topics.COVERAGE), self._see, topics.RECENT)
        node.on_clock_rewind(lambda: self._follower.forget())
        if node.uses_sim_time:
            node.create_timer(period, self._step)
            node.create_wall_timer(_WATCH_PERIOD, self._watch)
        else:
            node.create_wall_timer(period, self._step)

    def retune(self) -> None:
        """How far it must see depends on its speed, so it forgets what it has seen."""
        config = self._node.config
        self._follower = Follower(config, 1 / config.ros.control_rate, config.drives_by_sight)

    def _on_decision(self, previous: Decision) -> None:
        if self._decision.state == Decision.PAUSED:
            self._supervisor.note_pause()
        if _says_go(previous) and not _says_go(self._decision):
            self._step()

    def _take_route(self, path: Path) -> None:
        self._route = None
        try:
            self._route = from_path(path, self._node.config.ros.map_frame)
            self._speed = speed_of(path, self._route)
        except ValueError as error:
            self._drops.add("malformed", f"dropped a route: {error}")

    def _see(self, message: Coverage) -> None:
        try:
            coverage = from_coverage(message, self._node.config)
        except ValueError as error:
            self._drops.add("malformed", f"dropped a scan's coverage: {error}")
            return
        self._supervisor.update()
        if pose := self._supervisor.pose:
            self._follower.see(coverage, pose)

    def _watch(self) -> None:
        """Simulated time may stand still, and the control timer with it."""
        if self._clearance() is None:
            self._send(Command())

    def _step(self) -> None:
        command = Command()
        if cleared := self._clearance():
            command = self._follower.steer(
                *cleared, self._decision.goal[2], self._node.now(), self._speed
            )
        self._send(command._replace(linear=min(command.linear, self._supervisor.trusted_speed)))

    def _clearance(self) -> tuple[Pose, Array] | None:
        """The robot's pose and its route, if it may drive now."""
        self._catch_up_on_routes()
        supervisor, self._hazard = self._supervisor, ""
        supervisor.update()
        if not (supervisor.planner_is_alive and _says_go(self._decision)):
            return None
        route, made = self._route_to_goal(), from_stamp(self._decision.header.stamp)
        orders = Orders(made, route, self._nav2.service_is_ready())
        self._hazard = supervisor.following_hazard(orders)
        if self._hazard or supervisor.pose is None or route is None:
            return None
        return supervisor.pose, route

    def _route_to_goal(self) -> Array | None:
        start, goal = self._decision.start[:2], self._decision.goal[:2]
        if self._route is not None and np.array_equal(self._route[-1], goal):
            return self._route
        # A planner of the user's own that publishes no routes vouches for the straight line.
        has_routes = self._node.count_publishers(self._route_topic)
        return None if has_routes else np.array([start, goal])

    def _send(self, command: Command) -> None:
        self._command = command
        self._base.send(command.linear, command.angular)
        if self._base.is_read:
            self._supervisor.note_command(command.linear, command.angular)

    def close(self) -> None:
        self._base.close()

    def status(self) -> Status:
        if not _says_go(self._decision):
            return self._status("", "", "standing")
        halt = self._command.halt
        words = halt.value if halt else "driving"
        fault = words if halt in (Halt.BLIND, Halt.UNSEEN) else ""
        warning = words if halt in (Halt.OBSTACLE, Halt.TOO_NEAR) else ""
        return self._status(self._hazard or self._base.problem or fault, warning, words)
