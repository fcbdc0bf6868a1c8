"""robot.launch.py under the real `ros2 launch`, used as docs/robot.md says."""

import math
import os
import signal
import subprocess
import time

import pytest
from geometry_msgs.msg import Twist
from phd_sensor_control.msg import Decision, Tracks
from rig import PATIENCE
from sensor_msgs.msg import LaserScan, Range
from std_srvs.srv import SetBool

from phd_sensor_control.config import load_config, shipped_configs
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import processes, transforms
from phd_sensor_control.ros.conversions import to_header
from phd_sensor_control.settings.anchors import parse_anchors

pytest.importorskip("launch_ros", reason="needs an installed ROS 2; the wheels have no launch")


@pytest.fixture
def launch(tmp_path):
    started = []

    def start(*arguments):
        command = ["ros2", "launch", "phd_sensor_control", "robot.launch.py", *arguments]
        with (tmp_path / "launch.log").open("w") as log:
            started.append(processes.start(command, stdout=log, stderr=subprocess.STDOUT))
        return started[-1], tmp_path / "launch.log"

    yield start
    processes.stop(started, patience=15.0)


def test_from_an_edited_example_to_tracks_a_moving_robot_and_a_clean_ctrl_c(rig, launch, tmp_path):
    text = shipped_configs()["lidar"].read_text().replace("driver: nav2", "driver: follower")
    for commented in ("# area:", "#   x: [", "#   y: ["):
        text = text.replace(commented, commented[2:])
    (tmp_path / "my robot.yaml").write_text(text)
    rig.configure({})
    # Unlike the default policy, a sweep never finds it best to stay put.
    options = ("policy:=lawnmower", "namespace:=rover", "rviz:=false")
    process, log = launch(f"config:={tmp_path}/my robot.yaml", *options)
    tracks, commands = rig.record(Tracks, "rover/tracks"), rig.record(Twist, "rover/cmd_vel")
    decisions = rig.record(Decision, "rover/decision")
    frames = transforms.TransformWriter(rig.node)
    frames.send_static([("base_link", "laser", Pose(0.1, 0.0))])
    legs = [2.0 if 4 <= abs(beam) <= 8 else math.inf for beam in range(-314, 314)]
    limits = {"angle_min": -3.14, "angle_increment": 0.01, "range_max": 10.0}

    def robot():
        now = time.time()
        frames.send(now, [("map", "base_link", Pose(3.0, 4.0))])
        rig.publish("rover/scan", LaserScan(header=to_header(now, "laser"), ranges=legs, **limits))

    rig.wait(lambda: tracks and tracks[-1].tracks, robot, period=0.15)
    (person,) = tracks[-1].tracks
    assert (person.position.x, person.position.y) == pytest.approx((5.1, 4.0), abs=0.2)
    rig.wait(lambda: decisions and decisions[-1].has_goal, robot, period=0.15)
    rig.status("rover/phd_follower: driver", lambda status: status.message == "standing", robot)
    assert all(command == Twist() for command in commands)

    assert rig.call(SetBool, "rover/phd_planner/drive", data=True).success
    rig.wait(lambda: commands and commands[-1] != Twist(), robot, period=0.15)
    # A terminal signals the whole group, and launch then signals each node again.
    os.killpg(process.pid, signal.SIGINT)
    rig.wait(lambda: process.poll() is not None and commands[-1] == Twist())
    assert process.returncode == 0
    assert log.read_text().count("finished cleanly") == 4
    assert "Traceback" not in log.read_text()


def test_anchors_are_tracked_with_no_node_that_drives(rig, launch):
    rig.configure({})
    process, log = launch("config:=anchors", "rviz:=false", "set:=sensors.radio.tags=[badge]")
    tracks = rig.record(Tracks, "tracks")
    anchors = parse_anchors(load_config("anchors").sensors["radio"].anchors).values()

    def send():
        for name, _, place in anchors:
            distance = math.dist(place, (3.0, 2.0, 1.0))
            rig.publish("range", Range(header=to_header(time.time(), name), range=distance))

    rig.wait(lambda: len(tracks) > 40, send)
    rig.linger(6.0, send)  # Warnings are logged only after the start-up.
    (tag,) = tracks[-1].tracks
    assert (tag.position.x, tag.position.y) == pytest.approx((3, 2), abs=0.2)
    assert log.read_text().count("process started") == 2
    assert "WARN" not in log.read_text()
    assert process.poll() is None


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("config:=anchors", "no robot to drive"),
        ("set:=robot.sped=1", "the nearest is robot.speed"),
        ("namespce:=rover", "the nearest is namespace"),
        ("namespace:=my-rover", "Invalid namespace"),
    ],
)
def test_a_mistake_starts_nothing(launch, argument, words):
    process, log = launch("config:=sonar", "drive:=true", argument)
    assert process.wait(PATIENCE) != 0
    assert words in log.read_text()
    assert "process started" not in log.read_text()


def test_a_node_that_cannot_start_ends_the_launch(launch):
    process, log = launch("config:=lidar", "rviz:=false", "set:=sensors.lidar.topics=[my-scan]")
    assert process.wait(PATIENCE) != 0
    assert "failed with exit code 1" in log.read_text()


def test_a_dump_of_changed_parameters_launches_the_same_robot(rig, launch, tmp_path):
    def ros2(*words):
        done = subprocess.run(
            ["ros2", "param", *words, "--no-daemon", "--spin-time", "3"],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        return done.stdout

    rig.configure({})
    first, _ = launch("config:=radio", "rviz:=false", "set:=area.x=[0,5] area.y=[0,4]")
    rig.status("phd_follower: driver")
    assert "successful" in ros2("set", "/phd_planner", "robot.speed", "1")
    assert "successful" in ros2("set", "/phd_planner", "drive", "true")
    (dump := tmp_path / "dump.yaml").write_text(ros2("dump", "/phd_planner"))
    processes.stop([first], patience=15.0)
    changes = {"area.x": [0, 5], "area.y": [0, 4], "robot.speed": 1}
    assert load_config(dump) == load_config("radio", changes)

    _, log = launch(f"params_file:={dump}", "rviz:=false", "log_level:=error")
    decisions = rig.record(Decision, "decision")
    rig.wait(lambda: decisions)
    assert "1.0" in ros2("get", "/phd_follower", "robot.speed")
    assert decisions[-1].state == Decision.PAUSED
    assert "_node-" not in "".join(
        line for line in log.read_text().splitlines() if "[WARN]" in line
    )
    node = rig.spawn("planner", "--params-file", str(dump), "-r", "__ns:=/")
    rig.linger(3)
    assert node.poll() is None
