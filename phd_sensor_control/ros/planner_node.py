"""Chooses each robot's goal from the intensity, and lets it go there while that is safe."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from std_srvs.srv import SetBool

from phd_sensor_control.msg import Coverage, Intensity

from ..config import Config, ConfigError
from ..control.driving.supervisor import Freshness
from ..control.planner import Planner
from ..filters.belief import Belief
from ..models.geometry import Pose
from ..models.motion import build_motion
from ..models.occupancy import OccupancyMap
from ..models.sensor import configured_mounts
from ..randomness import stream
from ..sensing.drops import Drops
from ..sensing.frames import PoseUnknown
from ..sensing.ordering import Instant
from ..sensing.rigid import MAX_COORDINATE
from ..sensing.units import NO_ROBOT, has_robot
from ..settings.declaration import Setting
from . import conversions, topics
from .commander import NO_AREA, Commander
from .companions import CompanionInput
from .diagnostics import OK, WARN, Diagnostics, Status, dropped, explain_silence
from .map_input import MapInput
from .node import ConfiguredNode
from .poses import Poses
from .task_action import TaskActions
from .task_input import Scene, TaskInput
from .team import PlannerTeam
from .tuning import TUNABLE

_DRIVE = Setting(False, "", "Whether to drive from the start.", bool)
_HEARTBEAT = 0.2  # s


@dataclass(frozen=True)
class _Pending:
    message: Intensity
    belief: Belief
    mounts: dict[str, list[Pose]]
    arrived: Instant


class PlannerNode(ConfiguredNode):
    tunable = (*TUNABLE, "drive")

    def __init__(self) -> None:
        super().__init__("phd_planner", {"drive": _DRIVE})
        config = self.config
        if not has_robot(config):
            raise ConfigError(f"sensors: {NO_ROBOT}")
        self._is_asked_to_drive, self._drives_for_a_goal = (
            self.options["drive"] and self._has_area,
            False,
        )
        if self.options["drive"] and not self._has_area:
            self.get_logger().error(f"The planner {NO_AREA}.")

        dimension = build_motion(config.motion).dimension
        self._expected = (config.robot.count, config.filter.type, dimension)
        self._pending: _Pending | None = None
        self._planned: _Pending | None = None
        self._has_planned_with_map = False
        self._planner = Planner(config, stream(config.seed, "planner"))
        self._mounts = {name: configured_mounts(sensor) for name, sensor in config.sensors.items()}
        self._poses = Poses(self, self._plan_when_ready)
        self._companions = CompanionInput(self, self._plan_when_ready)
        self._map = MapInput(self, self._set_map)
        self._team = PlannerTeam(self)
        self.drops = Drops("malformed")
        self._cycle = 0.0

        epoch = secrets.randbits(63)
        self._commanders = [
            Commander(self, self._poses, self._planner, robot, epoch, on_alarm=self._send)
            for robot in range(config.robot.count)
        ]
        self.create_subscription(Intensity, topics.INTENSITY, self._receive, topics.LATCHED)
        for robot in range(config.robot.count):
            coverage = topics.robot_name(config, robot, topics.COVERAGE)
            self.subscribe_to_all(Coverage, coverage, self._see, topics.RECENT)
        self.create_service(SetBool, topics.DRIVE, self._on_drive)
        tasks = TaskInput(self, self._planner, self._scene, self._send)
        self._actions = TaskActions(self, self._planner, tasks, self._lend_driving)
        self._heartbeat = self.create_wall_timer(_HEARTBEAT, self._beat)
        Diagnostics(self, self._statuses)
        self._tuning = self.allow_tuning(leads=True)
        self._tuning.show({"drive": self._is_asked_to_drive})

    def retune(self, config: Config) -> None:
        super().retune(config)
        self._planner.retune(config)
        for commander in self._commanders:
            commander.retune()
        if not self._has_area:
            self._is_asked_to_drive = False
            self._tuning.show({"drive": False})
        self._send()

    def set_option(self, key: str, value: object) -> None:
        if refusal := self._drive(bool(value)):
            raise ConfigError(f"drive: {refusal}")

    def close(self) -> None:
        self._is_asked_to_drive = False
        self._send()
        for commander in self._commanders:
            commander.close()

    def _set_map(self, walls: OccupancyMap) -> None:
        self._planner.set_map(walls)
        if not self._has_planned_with_map:
            # A goal that was chosen with no map may lie behind a wall.
            for commander in self._commanders:
                commander.drop_goal()
        self._plan_when_ready()

    def _see(self, message: Coverage) -> None:
        try:
            self._planner.see(conversions.from_coverage(message, self.config))
        except ValueError as error:
            self.drops.add("malformed", f"dropped a scan's coverage: {error}")

    @property
    def _has_area(self) -> bool:
        return bool(self.config.area.corners)

    def _drive(self, is_wanted: bool) -> str:
        """Returns why some robot does not do as it is asked, if one does not."""
        self._is_asked_to_drive, self._drives_for_a_goal = is_wanted and self._has_area, False
        self._tuning.show({"drive": self._is_asked_to_drive})
        for commander in self._commanders:
            commander.hand_back()
        self._send()
        busy = (commander.decision.status for commander in self._commanders if commander.takeover)
        return next(busy, "") if self._is_asked_to_drive == is_wanted else NO_AREA

    def _lend_driving(self, is_wanted: bool) -> str:
        """Driving that only an action's goal has asked for ends with that goal."""
        if not is_wanted:
            return self._drive(False) if self._drives_for_a_goal else ""
        is_lent = self._drives_for_a_goal or not self._is_asked_to_drive
        if (refusal := self._drive(True)) and is_lent:
            self._drive(False)
        self._drives_for_a_goal = is_lent and not refusal
        return refusal

    def _on_drive(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        refusal = self._drive(request.data)
        response.success = not refusal
        response.message = refusal or self._commanders[0].decision.status
        return response

    def _receive(self, message: Intensity) -> None:
        try:
            belief, mounts = conversions.from_intensity(message), _read_mounts(message)
            if message.header.frame_id != self.config.ros.map_frame:
                raise ValueError(f"it is in frame {message.header.frame_id}, not ros.map_frame")
            made_with = (len(message.last_scans), message.filter, message.dimension)
            if made_with != self._expected:
                raise ValueError("the filter has another robot.count, filter.type or motion.model")
        except ValueError as error:
            self.drops.add("malformed", f"dropped an intensity: {error}")
            return
        # The wait is not begun anew, or one robot without a pose would hold up all the others.
        arrived = self.arrival(belief.time)
        if self._pending:
            arrived = min(arrived, self._pending.arrived)
        self._pending = _Pending(message, belief, mounts, arrived)
        self._plan_when_ready()

    def _plan_when_ready(self) -> None:
        pending = self._pending
        if pending is None or self._map.is_awaited:
            return
        is_patient = self.instant().since(pending.arrived) < self.config.ros.pose_wait
        if is_patient and self._companions.is_awaited(pending.message.header):
            return
        poses: list[Pose | None] = []
        for robot, commander in enumerate(self._commanders):
            try:
                poses.append(self._poses.robot(robot, pending.belief.time).pose)
            except PoseUnknown:
                if is_patient:
                    return
                poses.append(commander.fresh_pose())
        self._pending = None
        start = time.perf_counter()
        try:
            self._plan(pending, poses)
        except ValueError as error:
            self.drops.add("malformed", f"could not plan on an intensity: {error}")
            return
        self._cycle = time.perf_counter() - start
        self._send()

    def _plan(self, pending: _Pending, poses: list[Pose | None]) -> None:
        message, last = pending.message, self._planned
        belief = self._companions.completed(pending.belief, message.header)
        if last and (message.epoch != last.message.epoch or belief.time < last.belief.time):
            self._planner.reset()
        for sensor, mounts in pending.mounts.items():
            if sensor in self._mounts and mounts != self._mounts[sensor]:
                self._planner.set_mounts(sensor, mounts)
                self._mounts[sensor] = mounts
        # A goal has not stalled while the robot waits for a map or for Nav2.
        is_waiting = self._map.problem or all(
            commander.is_waiting for commander in self._commanders
        )
        driving = self._is_asked_to_drive and not is_waiting
        choices = self._planner.plan(belief, poses, belief.time, driving, self._team.teammates)

        self._actions.report(belief, choices, driving)
        self._planned, self._has_planned_with_map = pending, self._map.walls is not None
        targets = np.reshape([estimate.position for estimate in belief.estimates], (-1, 2)).T
        for commander, choice, pose in zip(self._commanders, choices, poses, strict=True):
            commander.take(choice, pose, targets, message.header)

    def _beat(self) -> None:
        self._plan_when_ready()
        self._send()

    def _send(self) -> None:
        self._heartbeat.reset()
        for robot, commander in enumerate(self._commanders):
            commander.act(self._is_asked_to_drive, self._knowledge(robot))
        self._actions.settle([commander.decision.status for commander in self._commanders])

    def _knowledge(self, robot: int) -> Freshness:
        world = (self._map.walls is not None, self._map.problem)
        if self._planned is None:
            silence = self.drops.recent or explain_silence(self, topics.INTENSITY, Intensity)
            return Freshness(None, silence, 0.0, *world)
        last_scan = conversions.from_stamp(self._planned.message.last_scans[robot])
        return Freshness(self._planned.belief.time, "", last_scan, *world)

    def _scene(self) -> Scene:
        estimates = self._planned.belief.estimates if self._planned else ()
        tracks = {estimate.id: (estimate.state[0], estimate.state[1]) for estimate in estimates}
        return [commander.fresh_pose() for commander in self._commanders], tracks

    def _statuses(self) -> Iterator[Status]:
        for commander in self._commanders:
            status = commander.status(self._is_asked_to_drive)
            yield status if self._has_area else Status(status.name, WARN, NO_AREA)
        values = {"cycle time (ms)": f"{1000 * self._cycle:.2f}", **dropped(self.drops)}
        problem = self.drops.recent
        yield Status("planner", WARN if problem else OK, problem or "running", values)


def _read_mounts(message: Intensity) -> dict[str, list[Pose]]:
    found = {entry.sensor: np.reshape(entry.poses, (-1, 3)) for entry in message.mounts}
    if not all((abs(rows) < MAX_COORDINATE).all() for rows in found.values()):
        raise ValueError("a sensor's mounts are not finite")
    return {sensor: [Pose(*row) for row in rows.tolist()] for sensor, rows in found.items()}
