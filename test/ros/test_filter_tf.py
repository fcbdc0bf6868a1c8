"""The sensor's pose from tf topics, and our transform tree against tf2's."""

import math

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from phd_sensor_control.msg import Intensity
from rclpy.time import Time as RosTime
from rig import values
from sensor_msgs.msg import LaserScan
from test_filter_inputs import BEARINGS, INPUT, Filter, positions

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import transforms
from phd_sensor_control.ros.conversions import to_header, to_stamp
from phd_sensor_control.sensing.frames import PoseUnknown
from phd_sensor_control.sensing.messages import seconds
from phd_sensor_control.sensing.poses import PoseBuffer
from phd_sensor_control.settings.inputs import InputSettings

pytestmark = pytest.mark.skipif(
    not transforms.AVAILABLE, reason="needs tf2_msgs, from a ROS 2 install"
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
    tf2_ros = pytest.importorskip("tf2_ros")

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
    tf2_ros = pytest.importorskip("tf2_ros")

    sensor = Filter(
        rig, {"ros.pose_source": "tf", "sensors.main.input": "laser", "laser.detector": "objects"}
    )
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


def link(time, parent, child, shift=(0.0, 0.0, 0.0), turn=(0.0, 0.0, 0.0, 1.0)):
    made = TransformStamped(header=to_header(time, parent), child_frame_id=child)
    made.transform.translation = Vector3(**dict(zip("xyz", map(float, shift), strict=True)))
    made.transform.rotation = Quaternion(**dict(zip("xyzw", map(float, turn), strict=True)))
    return made


def tf(*links):
    return transforms.TFMessage(transforms=links)


@pytest.mark.parametrize("seed", range(5))
def test_our_tree_answers_and_refuses_as_tf2_does(seed):
    tf2_ros = pytest.importorskip("tf2_ros")
    rng, theirs, ours = (
        np.random.default_rng(seed),
        tf2_ros.Buffer(),
        PoseBuffer(InputSettings(), 1, float),
    )
    frames = ["map", "elsewhere"]
    for child in "abcdefgh":
        parent, is_static = frames[rng.choice([0, *range(len(frames))])], rng.random() < 0.3
        frames.append(child)
        for time in np.sort(100 + rng.random(1 if is_static else 15)):
            turn = rng.normal(size=4)
            made = link(time, parent, child, rng.normal(size=3), turn / np.linalg.norm(turn))
            (theirs.set_transform_static if is_static else theirs.set_transform)(made, "test")
            ours.add_transforms(tf(made), None, is_static)
    answered = 0
    for _ in range(200):
        parent, child = map(str, rng.choice(frames[2:], 2, replace=False))
        stamp = to_stamp(100 + rng.random()) if rng.random() < 0.8 else Time()
        try:
            wanted = theirs.lookup_transform(parent, child, RosTime.from_msg(stamp))
        except tf2_ros.TransformException:
            with pytest.raises(PoseUnknown):
                ours.tree(0).lookup(parent, child, seconds(stamp) or None)
            continue
        time, found = ours.tree(0).lookup(parent, child, seconds(stamp) or None)
        shift, q = wanted.transform.translation, wanted.transform.rotation
        assert time == pytest.approx(seconds(wanted.header.stamp))
        assert found[:3] == pytest.approx((shift.x, shift.y, shift.z), abs=1e-6)
        assert abs(np.dot(found[3:], (q.x, q.y, q.z, q.w))) == pytest.approx(1)
        answered += 1
    assert answered > 20


def test_one_transform_stamped_an_hour_ahead_is_named_and_stops_nothing(rig):
    sensor = Filter(rig, TF)
    for step in range(4):
        rig.set_clock(rig.time + 0.1)
        if step == 2:
            rig.publish("/tf", tf(link(rig.time + 3600, "map", "base_link", (50, 0, 0))))
        rig.publish("/tf", tf(link(rig.time, "map", "base_link", (step, 0, 0))))
        rig.publish("detections", rig.scan([2.0], [0.0]))
        sensor.result()
    assert [scan.pose[0] for scan in sensor.fused] == [0, 1, 2, 3]
    rig.status("phd_filter: filter", lambda status: "stamped 3600.0 s ahead" in status.message)


def test_each_robot_may_have_its_own_tf_topics_with_no_prefix_on_its_frames(rig):
    sensor = Filter(rig, {**TF, "robot.count": 2})
    rig.set_clock(rig.time)
    for robot in (1, 2):
        mount = tf(link(0.0, "base_link", "sensor", (0, robot, 0)))
        rig.publish(f"robot{robot}/tf_static", mount, transforms.STATIC)
        rig.publish(f"robot{robot}/tf", tf(link(rig.time, "map", "base_link", (robot, 0, 0))))
        rig.publish(
            f"robot{robot}/detections", rig.scan([2.0], [0.0], frame="sensor" * (robot - 1))
        )
    rig.wait(lambda: len(sensor.fused) == 2)
    assert sorted((scan.robot, *scan.pose[:2]) for scan in sensor.fused) == [(0, 1, 0), (1, 2, 2)]


def test_with_odometry_the_first_scan_waits_for_the_mount_in_tf_static(rig):
    sensor = Filter(rig, BEARINGS)
    writer, intensities = transforms.TransformWriter(rig.node), rig.record(Intensity, "intensity")
    rig.advance(Pose(1.0, 0.0))
    rig.publish("detections", rig.scan([2.0], [0.0], frame="sensor"))
    rig.linger(0.2)
    writer.send_static([("base_link", "sensor", MOUNT)])
    sensor.result()
    assert sensor.fused[0].pose == pytest.approx((1.5, 0.0, math.pi / 2))
    assert list(rig.wait(lambda: intensities)[0].mounts[0].poses) == pytest.approx(MOUNT)
