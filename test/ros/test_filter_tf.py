"""The sensor's pose from real tf2."""

import math

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Quaternion, TransformStamped
from phd_sensor_control.msg import Intensity
from rig import values
from sensor_msgs.msg import LaserScan
from test_filter_inputs import BEARINGS, INPUT, Filter, positions

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import transforms
from phd_sensor_control.ros.conversions import to_header

pytestmark = pytest.mark.skipif(
    not transforms.AVAILABLE, reason="needs tf2_ros and tf_transformations, from a ROS 2 install"
)

TF = {"ros.pose_source": "tf", **BEARINGS}
MOUNT = Pose(0.5, 0.0, math.pi / 2)


def broadcaster(rig):
    writer = transforms.TransformWriter(rig.node)
    writer.send_static([("base_link", "sensor", MOUNT)])
    rig.wait(lambda: rig.node.count_subscribers("/tf"))
    return writer


def test_a_scan_waits_for_tf_and_is_placed_at_its_own_stamp(rig):
    sensor = Filter(rig, TF)
    writer, intensities = broadcaster(rig), rig.record(Intensity, "intensity")
    writer.send(100.0, [("map", "base_link", Pose(0.0, 0.0))])
    rig.set_clock(100.05)
    rig.publish("detections", rig.scan([2.0], [0.0], frame="/sensor"))
    rig.linger(0.2)
    assert not sensor.fused
    rig.set_clock(100.1)
    writer.send(100.1, [("map", "base_link", Pose(2.0, 0.0))])
    sensor.result(100.05)
    assert sensor.fused[0].pose == pytest.approx((1.5, 0.0, math.pi / 2))
    assert list(rig.wait(lambda: intensities)[0].mounts[0].poses) == pytest.approx(MOUNT)


def test_a_stamp_of_today_is_looked_up_and_passed_on_to_the_nanosecond(rig):
    import tf2_ros

    sensor = Filter(rig, {**TF, "use_sim_time": False})
    scan, link = rig.scan([2.0], [0.0], frame="sensor"), TransformStamped(child_frame_id="sensor")
    link.header.frame_id = "map"
    link.header.stamp = scan.header.stamp = Time(sec=1_700_000_000, nanosec=123_456_789)
    tf2_ros.TransformBroadcaster(rig.node).sendTransform(link)
    rig.publish("detections", scan)
    assert rig.wait(lambda: sensor.tracks)[0].header.stamp == scan.header.stamp


def test_a_missing_transform_is_named(rig):
    Filter(rig, {**TF, "use_sim_time": False})
    rig.publish("detections", rig.scan([2.0], [0.0], frame="sonar_link"))
    status = rig.status(INPUT, lambda status: values(status)["dropped: no pose"] == "1")
    assert "no transform from map to sonar_link" in status.message


def test_a_rewind_clears_the_buffer_but_for_static_frames(rig):
    sensor = Filter(rig, TF)
    writer = broadcaster(rig)
    for start, x in ((100.0, 0.0), (20.0, 4.0)):
        for step in range(6):
            rig.set_clock(start + step / 10)
            writer.send(rig.time, [("map", "base_link", Pose(x, 0.0))])
            rig.publish("detections", rig.scan([2.0], [0.0], frame="sensor"))
            tracks = sensor.result()
        np.testing.assert_allclose(positions(tracks), [(x + 0.5, 2)], atol=0.2)


def test_a_lidar_that_hangs_upside_down_sweeps_clockwise(rig):
    import tf2_ros

    sensor = Filter(rig, {"ros.pose_source": "tf", "sensors.main.input": "laser"})
    flipped = TransformStamped(header=to_header(0.0, "map"), child_frame_id="laser")
    flipped.transform.rotation = Quaternion(x=1.0, w=0.0)
    tf2_ros.StaticTransformBroadcaster(rig.node).sendTransform(flipped)
    ranges = [2.0 if 145 <= beam <= 155 else math.inf for beam in range(201)]
    rig.set_clock(rig.time)
    limits = {"angle_min": -1.0, "angle_increment": 0.01, "range_max": 10.0}
    rig.publish(
        "detections", LaserScan(header=to_header(rig.time, "laser"), ranges=ranges, **limits)
    )
    sensor.result()
    assert list(sensor.fused[0].bearings) == pytest.approx([-0.5], abs=1e-3)
