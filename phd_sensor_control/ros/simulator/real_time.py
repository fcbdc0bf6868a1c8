"""Runs the world by a clock that waits for no node, with robots that obey cmd_vel."""

from __future__ import annotations

import math
import sys
import time
from functools import partial

from geometry_msgs.msg import Twist, TwistStamped

from ...config import ConfigError
from .. import topics
from ..node import ConfiguredNode
from . import sdf
from .gazebo import Gazebo
from .stage import Stage

_COMMAND_LIFE = 0.5  # s of simulated time, as in a real base's driver
_LONGEST_STEP = 0.05  # s of simulated time
_WIND_DOWN = 5.0  # s that the last scan's tracks are waited for


class _RealTime:
    def __init__(self, node: ConfiguredNode, stage: Stage) -> None:
        self._node, self._stage, self._config = node, stage, node.config
        self._time = 0.0
        self._deadline = math.inf
        has_lidar = any(sensor.input == "laser" for sensor in self._config.sensors.values())
        self._stamp_lag = stage.simulation.tick / 2 + has_lidar * self._config.scan_period
        self._robots = range(self._config.robot.count)
        self._commands: dict[int, tuple[float, float, float]] = {}
        kind = TwistStamped if self._config.ros.stamped_cmd_vel else Twist
        for robot in self._robots:
            topic = topics.robot_name(self._config, robot, self._config.ros.cmd_vel_topic)
            node.create_subscription(kind, topic, partial(self._receive, robot), topics.LATEST)

    def _receive(self, robot: int, message: Twist | TwistStamped) -> None:
        twist = message.twist if isinstance(message, TwistStamped) else message
        if math.isfinite(twist.linear.x) and math.isfinite(twist.angular.z):
            self._commands[robot] = (self._time, twist.linear.x, twist.angular.z)

    def _velocity(self, robot: int) -> tuple[float, float]:
        given, linear, angular = self._commands.get(robot, (-math.inf, 0.0, 0.0))
        if self._time - given > _COMMAND_LIFE or self._stage.is_over:
            return 0.0, 0.0
        speed, turn_rate = self._config.robot.speed, self._config.robot.turn_rate
        return min(max(linear, -speed), speed), min(max(angular, -turn_rate), turn_rate)

    def _reach(self, now: float) -> None:
        """The robots' poses are those of `now`; scan if it is time to."""
        stage, simulation = self._stage, self._stage.simulation
        self._time = now
        if stage.is_over or now < (stage.ticks + 1) * simulation.tick - 1e-6:
            stage.outlet.poses(now, simulation.believed_poses)
        else:
            simulation.advance(now - simulation.time)
            stage.sense()
        if stage.is_over:
            self._deadline = min(self._deadline, time.monotonic() + _WIND_DOWN)
            is_scored = stage.referee.scored_until > simulation.time - self._stamp_lag
            self._node.finished = is_scored or time.monotonic() > self._deadline


class BuiltIn(_RealTime):
    def start(self) -> None:
        tick = self._stage.simulation.tick
        self._step_length = tick / math.ceil(tick / _LONGEST_STEP - 1e-9)
        self._steps = 0
        # On a busy machine the timer is late and the world slows down; it never leaps.
        self._node.create_wall_timer(self._step_length / self._config.simulator.speed, self._step)

    def close(self) -> None:
        """It holds nothing outside the node."""

    def _step(self) -> None:
        for robot in self._robots:
            self._stage.simulation.drive(robot, *self._velocity(robot), self._step_length)
        self._steps += 1
        self._reach(round(self._steps * self._step_length, 9))


class InGazebo(_RealTime):
    """Gazebo owns the clock and moves the robots. The targets are moved from here."""

    def __init__(self, node: ConfiguredNode, stage: Stage, gui: bool) -> None:
        super().__init__(node, stage)
        self._gui = gui
        self._gazebo: Gazebo | None = None
        self._slots: dict[int, int] = {}
        self._placed = -math.inf
        stage.droppable = sdf.DROPPED_TARGETS

    def start(self) -> None:
        try:
            gazebo = self._gazebo = Gazebo(self._config, self._gui)
        except ConfigError as error:
            sys.exit(f"simulator: {error}")
        self._node.get_logger().info(f"Starting Gazebo with GZ_PARTITION={gazebo.partition}.")
        self._node.create_wall_timer(0.02, partial(self._exchange, gazebo))

    def close(self) -> None:
        if self._gazebo:
            self._gazebo.close()

    def _exchange(self, gazebo: Gazebo) -> None:
        if not gazebo.is_running:
            sys.exit("simulator: Gazebo has stopped; if a reset did that, pause before you reset")
        snapshot = gazebo.snapshot()
        if snapshot is None or snapshot.time == self._time:
            return
        if snapshot.time < self._time:
            self._restart()
        self._stage.simulation.poses[:] = snapshot.robots
        self._reach(snapshot.time)
        # Time zero is announced in mid-reset. Gazebo then destroys the systems that take our
        # commands, and crashes if one of them is handling a command just then.
        if snapshot.time == 0:
            return
        for robot in self._robots:
            gazebo.drive(robot, *self._velocity(robot))
        if time.monotonic() > self._placed + 0.05:
            self._place_targets(gazebo)
        # A sweep from before a reset would put the filter's time far ahead.
        end = self._stage.simulation.time + (
            0 if self._stage.is_over else 2 * self._config.scan_period
        )
        for sweep in gazebo.sweeps():
            if 0 < sweep.time <= end:
                self._stage.outlet.reading(sweep)

    def _restart(self) -> None:
        self._node.get_logger().info("Gazebo was reset, so the run starts again.")
        self._stage.restart()
        self._stage.droppable = sdf.DROPPED_TARGETS
        self._commands.clear()
        self._slots.clear()

    def _place_targets(self, gazebo: Gazebo) -> None:
        simulation, slots = self._stage.simulation, range(sdf.target_slots(self._config))
        truth, self._placed = (
            simulation.truth().after(self._time - simulation.time),
            time.monotonic(),
        )
        people, others = truth.select(truth.is_person), truth.select(~truth.is_person)
        ids = others.ids.tolist()
        self._slots = {name: slot for name, slot in self._slots.items() if name in ids}
        free = (slot for slot in slots if slot not in self._slots.values())
        places = {sdf.target_model(slot): (0.0, 0.0, sdf.PARKED) for slot in slots}
        for name, (x, y) in zip(ids, others.positions.T.tolist(), strict=True):
            if name not in self._slots:
                self._slots[name] = next(free)
            places[sdf.target_model(self._slots[name])] = (x, y, 0.0)
        legs = simulation.world.legs(self._time).T.tolist()
        for person, body in enumerate(people.positions.T.tolist()):
            parts = zip(sdf.person_models(person), [body, *legs[2 * person :][:2]], strict=True)
            places |= {model: (x, y, 0.0) for model, (x, y) in parts}
        gazebo.place((model, *place) for model, place in places.items())
