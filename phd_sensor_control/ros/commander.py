"""The planner's side of one robot: publishes each choice, and acts on it while that is safe."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from nav_msgs.msg import Path
from std_msgs.msg import Header

from phd_sensor_control.msg import Decision, Reasons

from ..control import planner as planning
from ..control.driving.supervisor import Freshness
from ..models.geometry import Array, Pose
from . import topics
from .conversions import to_floats, to_header
from .diagnostics import ERROR, OK, WARN, Status
from .navigator import Navigator
from .node import ConfiguredNode
from .poses import Poses
from .routes import to_path
from .supervision import Supervision
from .velocity import VelocityInput

NO_AREA = "will not drive without an area: set area.x and area.y, or area.polygon"
_OVERHEARD_LIFE = 0.2  # s; Nav2 sends more often, so after a longer gap we may have missed its stop


class Commander:
    def __init__(
        self,
        node: ConfiguredNode,
        poses: Poses,
        planner: planning.Planner,
        robot: int,
        epoch: int,
        on_alarm: Callable[[], None],
    ) -> None:
        """`on_alarm` asks for `act` at once, as the robot must stop before the next heartbeat."""
        self._node, self._planner, self._robot, self._on_alarm = node, planner, robot, on_alarm
        self._supervisor = Supervision(node, poses, robot)
        self._choice, self._targets, self._hazard = planning.Decision(), np.zeros((2, 0)), ""
        self.takeover = ""
        """Why the robot is paused although driving was asked for."""
        self.decision = Decision(header=to_header(0.0, node.config.ros.map_frame), epoch=epoch)

        self._routes = node.create_publisher(Path, self._name(topics.ROUTE), topics.LATCHED)
        self._reasons = node.create_publisher(Reasons, self._name(topics.REASONS), topics.LATEST)
        self._decisions = node.create_publisher(
            Decision, self._name(topics.DECISION), topics.LATEST
        )
        self._navigator: Navigator | None = None
        if node.config.ros.driver == "nav2":
            self._navigator = Navigator(node, robot, self._give_up)
            VelocityInput(node, robot, self._overhear)

    @property
    def is_waiting(self) -> bool:
        return bool(self._navigator and (self._navigator.awaited or self.takeover))

    @property
    def _outlook(self) -> str:
        """The plan of a robot that does not drive."""
        if not self._node.config.area.corners:
            return NO_AREA
        return "the route shows where it would go" if self._choice.goal else self._choice.status

    def fresh_pose(self) -> Pose | None:
        self._supervisor.update()
        return self._supervisor.fresh_pose

    def take(
        self, choice: planning.Decision, pose: Pose | None, targets: Array, header: Header
    ) -> None:
        """A new plan, made from this pose among these targets (2, N). `act` publishes it."""
        self._choice, self._targets = choice, targets
        self.decision = Decision(
            header=header,
            epoch=self.decision.epoch,
            has_start=pose is not None,
            start=np.array(pose or Pose(0.0, 0.0), dtype=np.float64),
            has_goal=choice.goal is not None,
            goal=np.array(choice.goal or Pose(0.0, 0.0), dtype=np.float64),
            candidates=to_floats(choice.candidates),
            rewards=to_floats(choice.rewards),
        )
        self._routes.publish(to_path(choice.route, self.decision.goal[2], header, choice.speed))
        self._reasons.publish(
            Reasons(
                header=header,
                task=str(self._planner.tasks[self._robot]),
                refusals=list(choice.refusals),
                part_names=list(choice.parts),
                parts=to_floats(list(choice.parts.values())),
                is_following=choice.followed is not None,
                followed=int(choice.followed or 0),
            )
        )

    def drop_goal(self) -> None:
        self._choice, self.decision.has_goal = replace(self._choice, goal=None), False

    def retune(self) -> None:
        """The goal was chosen under other settings, so the robot stops until the next plan."""
        self.drop_goal()
        if self._navigator:
            self._navigator.halt(self.fresh_pose())
            self._navigator.retune()

    def hand_back(self) -> None:
        if self._navigator:
            self._navigator.hand_back()

    def act(self, is_asked_to_drive: bool, known: Freshness) -> None:
        supervisor, navigator, choice = self._supervisor, self._navigator, self._choice
        takeover = navigator.takeover() if navigator and is_asked_to_drive else ""
        if takeover and not self.takeover:
            self._node.get_logger().warning(f"{self._name('goal')}: paused: {takeover}")
        self.takeover = takeover
        is_resting = self._planner.tasks[self._robot].kind == "pause"
        is_paused = not is_asked_to_drive or is_resting or bool(takeover)
        if is_paused:
            supervisor.note_pause()
        supervisor.update()
        self._hazard = supervisor.planning_hazard(known)
        if is_paused:
            state, status = Decision.PAUSED, f"paused: {takeover or self._hazard or self._outlook}"
        elif self._hazard:
            state, status = Decision.HELD, f"stopped: {self._hazard}"
        else:
            state, status = Decision.DRIVING, choice.status
        if navigator and state == Decision.DRIVING and choice.goal and supervisor.pose:
            navigator.go(supervisor.pose, choice, self._targets)
        elif navigator:
            navigator.halt(supervisor.fresh_pose)
        if state == Decision.DRIVING and navigator and navigator.problem:
            status = navigator.problem
        self.decision.state, self.decision.status = state, status
        self._decisions.publish(self.decision)

    def close(self) -> None:
        if self._navigator:
            self._navigator.close()

    def status(self, is_asked_to_drive: bool) -> Status:
        navigator, state, text = self._navigator, self.decision.state, self.decision.status
        level, advice = OK, f"call {self._node.resolve_service_name(topics.DRIVE)} to drive"
        if self.takeover:
            level, text = WARN, f"{text}; {advice}"
        elif self._hazard:
            level = WARN if state == Decision.PAUSED else ERROR
        elif not is_asked_to_drive:
            text = f"{text}; {advice}"
        elif navigator and navigator.problem and state == Decision.DRIVING:
            level = ERROR
        elif navigator and navigator.failures.recent:
            level, text = WARN, navigator.failures.recent
        elif self._choice.refusals and all(self._choice.refusals):
            level = WARN
        return Status(self._name("goal"), level, text, navigator.counts if navigator else {})

    def _name(self, name: str) -> str:
        return topics.robot_name(self._node.config, self._robot, name)

    def _give_up(self) -> None:
        self._planner.give_up(self._robot)
        self.drop_goal()

    def _overhear(self, linear: float, angular: float) -> None:
        if self.decision.state == Decision.DRIVING and math.isfinite(linear + angular):
            self._supervisor.update()
            self._supervisor.note_command(linear, angular, _OVERHEARD_LIFE)
            if self._supervisor.pose_is_frozen:
                self._on_alarm()
