"""The loop with a real, headless Gazebo."""

import importlib
import math
import os
import signal

import numpy as np
import pytest
import rig as rig_module
from nav_msgs.msg import Odometry
from phd_sensor_control.msg import Tracks
from sensor_msgs.msg import LaserScan
from sim_support import configure, descendants, is_alive, positions, spawn, time_of

from phd_sensor_control.config import ConfigError
from phd_sensor_control.models.geometry import distance_to_segments
from phd_sensor_control.ros.conversions import from_pose
from phd_sensor_control.ros.simulator import sdf
from phd_sensor_control.ros.simulator.gazebo import find_bindings
from phd_sensor_control.simulation.simulation import Simulation

try:
    TRANSPORT, MESSAGES = find_bindings()
except ConfigError as error:
    pytest.skip(str(error), allow_module_level=True)

# A wall hides both targets from the start, so the robot has to drive round it.
TWO_ROOMS = {
    "area.x": [0, 8],
    "area.y": [0, 6],
    "world.walls": [[0, 0, 8, 0], [8, 0, 8, 6], [8, 6, 0, 6], [0, 6, 0, 0], [3, 0, 3, 3.5]],
    "world.starts": [1.5, 1.5, 0],
    "world.wanderers": 0,
    "world.targets": [[6.5, 1.0, 0, 0.01], [4.5, 2.0, 0.01, 0]],
    "planner.step": 1.0,
    "simulator.speed": 4,
}
LIMIT = 180.0  # s of simulated time in which the targets must be found


class Loop:
    def __init__(self, rig, lidar):
        self.rig = rig
        self.config = configure(rig, "room", TWO_ROOMS, gazebo=True, lidar=lidar)
        self.odometry = rig.record(Odometry, "odom")
        self.tracks, self.truth = rig.record(Tracks, "tracks"), rig.record(Tracks, "truth")
        self.simulator = spawn(rig, "simulator", gazebo="headless")
        for name in ("filter", "planner", "follower"):
            spawn(rig, name)
        rig.wait(lambda: self.tracks and self.truth or self.simulator.poll() is not None)
        assert self.simulator.poll() is None, self.simulator.log.read_text()

    def path(self):
        return np.array([from_pose(message.pose.pose)[:2] for message in self.odometry])

    def find_the_targets(self, tolerance):
        def are_found():
            assert time_of(self.truth[-1]) < LIMIT
            found, true = positions(self.tracks[-1]), positions(self.truth[-1])
            distances = np.linalg.norm(found[:, None] - true, axis=2)
            return len(found) == len(true) and distances.min(axis=0).max() < tolerance

        self.rig.wait(are_found)

    def assert_no_wall_was_touched(self):
        walls = np.reshape(self.config.world.walls, (-1, 4)).T
        gap = distance_to_segments(self.path().T, walls[:2], walls[2:]).min()
        assert gap > self.config.robot.radius + self.config.world.wall_thickness / 2

    def control(self, **fields):
        """What the buttons in Gazebo's window send."""
        request = message_type("world_control", "WorldControl")(**fields)
        node, reply = importlib.import_module(TRANSPORT).Node(), message_type("boolean", "Boolean")
        service = f"/world/{sdf.WORLD}/control"
        self.rig.wait(lambda: node.request(service, request, type(request), reply, 5000)[0])

    def assert_ctrl_c_ends_everything(self):
        family = descendants(self.simulator.pid)
        assert family
        self.simulator.send_signal(signal.SIGINT)
        assert self.simulator.wait(30) == 0
        assert not any(map(is_alive, family))
        assert "Traceback" not in self.simulator.log.read_text()


def message_type(module, name):
    return getattr(importlib.import_module(f"{MESSAGES}.{module}_pb2"), name)


@pytest.fixture(autouse=True)
def private_gazebo(monkeypatch):
    monkeypatch.setenv("GZ_PARTITION", f"phd_test_{os.getpid()}")
    monkeypatch.setenv("GZ_IP", "127.0.0.1")
    monkeypatch.setattr(rig_module, "PATIENCE", 240.0)


def test_the_robot_finds_the_targets_from_ranges_and_survives_pause_and_reset(rig):
    loop = Loop(rig, lidar=False)
    loop.find_the_targets(tolerance=0.4)
    loop.assert_no_wall_was_touched()
    assert loop.path()[:, 1].max() > 3.5

    def is_still():
        seen = len(loop.odometry)
        rig.linger(1.0)
        return len(loop.odometry) == seen

    loop.control(pause=True)
    rig.wait(is_still)
    paused, before = time_of(loop.odometry[-1]), {track.id for track in loop.tracks[-1].tracks}
    loop.control(pause=False)
    rig.wait(lambda: time_of(loop.tracks[-1]) > paused)
    assert before & {track.id for track in loop.tracks[-1].tracks}

    # Gazebo can crash if a reset meets a command of ours, so a paused one must be sent none.
    loop.control(pause=True)
    rig.wait(is_still)
    commands, listener = [], importlib.import_module(TRANSPORT).Node()
    wheels = f"/model/{sdf.robot_model(0)}/cmd_vel"
    listener.subscribe(message_type("twist", "Twist"), wheels, commands.append)
    loop.control(reset={"all": True}, pause=True)
    rig.wait(lambda: time_of(loop.odometry[-1]) < paused or loop.simulator.poll() is not None)
    assert loop.simulator.poll() is None, loop.simulator.log.read_text()
    rig.wait(is_still)
    assert not commands
    listener.unsubscribe(wheels)
    loop.control(pause=False)
    start = loop.config.world.starts[:2]
    assert math.dist(loop.path()[-1], start) < 0.5
    rig.wait(lambda: 0 < time_of(loop.tracks[-1]) < paused)
    assert not loop.tracks[-1].tracks
    rig.wait(lambda: math.dist(from_pose(loop.odometry[-1].pose.pose)[:2], start) > 1)
    loop.assert_ctrl_c_ends_everything()


def test_the_robot_finds_the_targets_with_gazebos_lidar(rig):
    loop = Loop(rig, lidar=True)
    loop.find_the_targets(tolerance=0.3)
    loop.assert_no_wall_was_touched()
    loop.assert_ctrl_c_ends_everything()


def test_gazebos_lidar_sees_the_furniture_and_legs_of_the_built_in_world(rig):
    settings = {"world.rooms": 0, "world.people": 0, "world.groups": 2, "world.starts": [12, 6, 0]}
    config = configure(rig, "building", {**settings, "world.furniture": 30}, gazebo=True)
    sweeps = rig.record(LaserScan, "scan")
    spawn(rig, "simulator", gazebo="headless")
    simulation = Simulation(config, config.seed)

    def agrees_on(shapes, others):
        sweep, origin = sweeps[-1], np.array([[12.0], [6.0]])
        bearings = np.linspace(sweep.angle_min, sweep.angle_max, len(sweep.ranges))
        expected = shapes.cast(origin, bearings)
        seen = expected < np.minimum(others.cast(origin, bearings), sweep.range_max)
        assert seen.sum() >= 8
        # A beam that grazes an edge may go either way.
        return np.mean(np.abs(np.array(sweep.ranges)[seen] - expected[seen]) < 0.06) > 0.7

    legs, solids = simulation.world.outlines(0.0), simulation.scenery.solids
    rig.wait(lambda: sweeps and agrees_on(legs, solids) and agrees_on(solids, legs))
