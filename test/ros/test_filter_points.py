"""Radars, detectors, signal strength and stray clocks, over real topics."""

import numpy as np
import pytest
from driven_robot import Robot
from geometry_msgs.msg import PoseArray
from phd_sensor_control.msg import Tracks
from rig import AREA, SMALL, values
from sensor_msgs.msg import Range
from std_msgs.msg import Float32
from test_filter_inputs import INPUT, Filter, positions

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros.conversions import to_header, to_points, to_pose

RADAR = {"preset": "radar", "sensors.radar.topics": ["detections"]}
RNG = np.random.default_rng(0)


def cloud(header, count=20):
    return to_points(RNG.normal((3.0, 1.0), 0.1, (count, 2)).T, header)


def poses(header, count=1):
    return PoseArray(header=header, poses=[to_pose(Pose(3.0, 1.0))] * count)


def detections(header):
    messages = pytest.importorskip("vision_msgs.msg", reason="needs vision_msgs")
    box = messages.BoundingBox3D(center=to_pose(Pose(3.0, 1.0)))
    return messages.Detection3DArray(header=header, detections=[messages.Detection3D(bbox=box)])


@pytest.mark.parametrize("make", [cloud, poses, detections])
def test_each_type_of_points_gives_one_track_with_the_same_settings(rig, make):
    make(to_header(0.0, ""))
    # One process cannot have two types on a topic, so the node gets its own.
    rig.configure({**SMALL, **RADAR})
    rig.spawn("filter")
    tracks = rig.record(Tracks, "tracks")

    def send():
        rig.advance()
        rig.publish("detections", make(to_header(rig.time, "radar")))

    rig.wait(lambda: tracks and tracks[-1].tracks, send)
    assert positions(tracks[-1]) == pytest.approx(np.array([[3.0, 1.0]]), abs=0.15)


@pytest.mark.parametrize("count", [4_000, 40_000])
def test_a_dense_cloud_is_refused_and_the_next_is_used(rig, count):
    node = Filter(rig, RADAR)
    dense = cloud(to_header(rig.time, ""), count)
    status = rig.status(
        INPUT,
        lambda s: "pointcloud_to_laserscan" in s.message,
        lambda: rig.publish("detections", dense),
    )
    assert values(status)["dropped: malformed"] == values(status)["received"]
    node.feed(lambda: cloud(to_header(rig.time, "")))


def test_a_bare_number_in_dbm_is_a_reading(rig):
    own = {"topics": ["detections"], "message_type": "std_msgs/msg/Float32", "range_field": "data"}
    node = Filter(rig, {"preset": "rssi", **{f"sensors.radio.{k}": v for k, v in own.items()}})
    node.feed(lambda: Float32(data=-71.0))
    assert list(node.fused[-1].ranges) == [-71.0]


@pytest.mark.parametrize("stamp", [lambda time: 0.0, lambda time: time - 90], ids=["zero", "boot"])
@pytest.mark.parametrize("stamps", ["header", "arrival"])
def test_stamps_of_another_clock_are_named_with_the_setting_that_mends_them(rig, stamp, stamps):
    radio = {"sensors.main.input": "range", "sensors.main.returns": "one"}
    node = Filter(rig, radio | {"sensors.main.stamps": stamps})

    def send():
        rig.advance()
        rig.publish("detections", Range(header=to_header(stamp(rig.time), ""), range=2.0))

    if stamps == "header":
        rig.status(INPUT, lambda s: "set sensors.main.stamps: arrival" in s.message, send)
    else:
        rig.wait(lambda: len(node.fused) > 3, send)
        assert node.stamps()[-1] == pytest.approx(rig.time, abs=0.5)


def test_the_robot_stops_while_two_nodes_publish_its_pose(rig):
    robot = Robot(rig, "cmd_vel", AREA)
    robot.set_off()
    robot.rocking = 0.2
    robot.reports("phd_planner: goal", "two nodes probably publish it")
    robot.assert_stops()
    robot.rocking = 0.015
    robot.until(robot.is_moving)
