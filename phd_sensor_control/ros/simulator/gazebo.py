"""The one module that talks to Gazebo, through its Python transport bindings."""

from __future__ import annotations

import importlib
import importlib.util
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...config import Config, ConfigError
from ...models.geometry import Pose
from ...sensing.messages import read_transform
from ...simulation.lidar import LaserMessage
from ...simulation.simulation import Reading, Source
from .. import processes
from . import sdf

# The version in each module's name: none from Jetty on, then Ionic's and Harmonic's.
_BINDINGS = (("", ""), ("14", "11"), ("13", "10"))
_MISSING = (
    "gazebo: install Gazebo Harmonic or newer, with `gz` on PATH and its Python bindings "
    "(apt: gz-harmonic python3-gz-transport13; conda-forge: gz-sim9 gz-transport14-python)"
)


class Snapshot(NamedTuple):
    time: float
    robots: list[Pose]


def find_bindings() -> tuple[str, str]:
    """The transport and message modules' names, or a ConfigError that says what to install."""
    if shutil.which("gz") and importlib.util.find_spec("gz"):
        for transport, messages in _BINDINGS:
            names = f"gz.transport{transport}", f"gz.msgs{messages}"
            if all(map(importlib.util.find_spec, names)):
                return names
    raise ConfigError(_MISSING)


class Gazebo:
    """A running Gazebo with the configured world. Only the thread that made it may call it."""

    def __init__(self, config: Config, gui: bool) -> None:
        transport, self._messages = find_bindings()
        # Another Gazebo, on this machine or on the network, neither sees this one nor is seen.
        self.partition = os.environ.setdefault("GZ_PARTITION", f"phd_{os.getpid()}")
        os.environ.setdefault("GZ_IP", "127.0.0.1")
        try:
            self._node = importlib.import_module(transport).Node()
        except ImportError as error:
            raise ConfigError(f"gazebo: this Python cannot load its bindings: {error}") from None
        self._period = config.scan_period
        self._robots = [sdf.robot_model(robot) for robot in range(config.robot.count)]

        self._folder = tempfile.TemporaryDirectory(prefix="phd_gazebo_")
        world = Path(self._folder.name, "world.sdf")
        world.write_text(sdf.world_sdf(config), encoding="utf-8")
        rendering = [] if processes.has_display() else ["--headless-rendering"]
        commands = [["-s", "-r", "--seed", str(config.seed % 2**32), *rendering, str(world)]]
        commands += [["-g"]] * gui
        self._processes = [processes.start(["gz", "sim", *command]) for command in commands]

        # The bindings call back on a thread of their own, which only ever appends.
        self._poses: deque[Any] = deque(maxlen=1)
        self._sweeps: deque[Reading] = deque(maxlen=100)
        self._topics: list[str] = []
        self._subscribe(
            "pose_v.Pose_V", f"/world/{sdf.WORLD}/dynamic_pose/info", self._poses.append
        )
        for topic, source in sdf.lidars(config).items():
            self._subscribe("laserscan.LaserScan", topic, partial(self._on_sweep, source))
        self._wheels = [
            self._node.advertise(f"/model/{name}/cmd_vel", self._type("twist.Twist"))
            for name in self._robots
        ]

    @property
    def is_running(self) -> bool:
        return self._processes[0].poll() is None

    def snapshot(self) -> Snapshot | None:
        """The newest poses, or None if none have come since the last call."""
        if not self._poses:
            return None
        message = self._poses.pop()
        models = {model.name: model for model in message.pose}
        if not all(name in models for name in self._robots):
            return None
        robots = (models[name] for name in self._robots)
        poses = [read_transform(robot.position, robot.orientation).pose for robot in robots]
        return Snapshot(_seconds(message), poses)

    def sweeps(self) -> list[Reading]:
        """Those that have come since the last call."""
        return [self._sweeps.popleft() for _ in range(len(self._sweeps))]

    def drive(self, robot: int, linear: float, angular: float) -> None:
        twist = self._type("twist.Twist")()
        twist.linear.x, twist.angular.z = linear, angular
        self._wheels[robot].publish(twist)

    def place(self, models: Iterable[tuple[str, float, float, float]]) -> None:
        """Put each named model at its x, y, z."""
        request = self._type("pose_v.Pose_V")()
        for name, x, y, z in models:
            pose = request.pose.add(name=name)
            pose.position.x, pose.position.y, pose.position.z, pose.orientation.w = x, y, z, 1.0
        # The request may hold Python's lock while the thread that would bring the reply waits for
        # it in a callback. So the reply is not awaited; the next call repeats every position.
        service = f"/world/{sdf.WORLD}/set_pose_vector"
        self._node.request(service, request, type(request), self._type("boolean.Boolean"), 1)

    def close(self) -> None:
        processes.stop(self._processes, patience=3.0)
        for topic in self._topics:
            self._node.unsubscribe(topic)
        self._folder.cleanup()

    def _type(self, name: str) -> Any:
        module, _, kind = name.partition(".")
        return getattr(importlib.import_module(f"{self._messages}.{module}_pb2"), kind)

    def _subscribe(self, kind: str, topic: str, callback: Callable[[Any], None]) -> None:
        self._node.subscribe(self._type(kind), topic, callback)
        self._topics.append(topic)

    def _on_sweep(self, source: Source, scan: Any) -> None:
        # Gazebo takes all beams at once.
        angles = scan.angle_min, scan.angle_max, scan.angle_step
        time, limits = _seconds(scan), (scan.range_min, scan.range_max)
        message = LaserMessage(time, *angles, 0.0, self._period, *limits, np.array(scan.ranges))
        self._sweeps.append(Reading(source, time, message))


def _seconds(message: Any) -> float:
    return float((message.header.stamp.sec * 10**9 + message.header.stamp.nsec) / 10**9)
