"""Transforms against SciPy's rotations, and poses that are missing, late or malformed."""

import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.sensing.frames import KEPT, History, PoseUnknown, TransformTree
from phd_sensor_control.sensing.messages import read_pose_error
from phd_sensor_control.sensing.poses import PoseBuffer
from phd_sensor_control.sensing.rigid import Transform
from phd_sensor_control.settings.inputs import InputSettings


def random_transform(rng):
    return Transform(*rng.normal(size=3), *Rotation.from_quat(rng.normal(size=4)).as_quat())


def matrix(transform):
    result = np.eye(4)
    result[:3, :3], result[:3, 3] = Rotation.from_quat(transform[3:]).as_matrix(), transform[:3]
    return result


@pytest.mark.parametrize("seed", range(20))
def test_a_lookup_across_the_tree_is_the_product_of_interpolated_matrices(seed):
    rng = np.random.default_rng(seed)
    tree, expected, share = TransformTree(), {"root": np.eye(4)}, rng.random()
    for child in map(str, range(8)):
        parent, first, last = (
            str(rng.choice(list(expected))),
            *(random_transform(rng) for _ in "12"),
        )
        if rng.random() < 0.3:
            tree.add(parent, child, None, first)
            link = first
        else:
            tree.add(parent, child, 10.0, first)
            tree.add(parent, child, 11.0, last)
            turn = Slerp([0, 1], Rotation.from_quat([first[3:], last[3:]]))(share).as_quat()
            link = Transform(*(first + share * np.subtract(last, first))[:3], *turn)
        expected[child] = expected[parent] @ matrix(link)
    one, other = map(str, rng.choice(list(expected), 2))
    wanted = np.linalg.inv(expected[one]) @ expected[other]
    _, found = tree.lookup(one, other, 10 + share)
    np.testing.assert_allclose(matrix(found), wanted, atol=1e-9)
    assert found.pose.yaw == pytest.approx(math.atan2(wanted[1, 0], wanted[0, 0]))
    assert found.is_upside_down == (wanted[2, 2] < 0)


def test_the_latest_time_is_the_one_that_every_link_knows():
    tree = TransformTree()
    for time in (1.0, 2.0):
        tree.add("map", "odom", 2 * time - 1, Transform(x=time))
        tree.add("odom", "base", time, Transform(y=time))
    assert tree.lookup("map", "base") == (2.0, Transform(1.5, 2.0))
    with pytest.raises(PoseUnknown, match=r"from odom to base spans 1\.000 to 2\.000 s"):
        tree.lookup("map", "base", 2.5)


def test_a_loop_of_frames_ends_a_lookup():
    tree = TransformTree()
    for parent, child in ("ab", "bc", "ca"):
        tree.add(parent, child, None, Transform())
    with pytest.raises(PoseUnknown, match="no transform from map to a"):
        tree.lookup("map", "a")


def driving(until):
    history = History("odom")
    for step in range(round(10 * until) + 1):
        history.add(step / 10, Transform.of(Pose(step / 10, 0.0)))
    return history


def test_a_stamp_an_hour_ahead_is_never_used_and_is_named_when_the_next_one_comes():
    history = driving(5)
    history.add(3605.0, Transform(x=5.0))
    with pytest.raises(PoseUnknown, match=r"leaps 3600\.0 s ahead"):
        history.at(5.05)
    with pytest.raises(ValueError, match=r"stamped 3599\.9 s ahead"):
        history.add(5.1, Transform(x=5.1))
    assert history.at(5.05).x == pytest.approx(5.05)
    assert (history.times[0], history.times[-1]) == (0.0, 5.1)


def test_a_history_is_bounded():
    assert KEPT <= len(driving(KEPT / 2).times) <= 2 * KEPT


@pytest.mark.parametrize(
    "values", [(0, 0, 0, 0, 0, 0, 0), (0, 0, 0, 0, 0, 90, 1), (math.nan, 0, 0, 0, 0, 0, 1)]
)
def test_what_is_no_rigid_motion_is_refused(values):
    with pytest.raises(ValueError, match=r"quaternion has length|not finite"):
        Transform.checked(*values)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ((0.01, 0.07, 0.09), (0.2, 0.3)),
        ((0.04, 0.04, 1e6), (0.2, 0.0)),
        ((-1.0, 0.0, math.nan), (0.0, 0.0)),
    ],
)
def test_placeholders_in_a_covariance_state_no_error(stated, expected):
    covariance = np.diag([*stated[:2], 1e6, 1e6, 1e6, stated[2]]).ravel()
    assert read_pose_error(covariance) == pytest.approx(expected)


def on_odometry(child, *links):
    """A robot at (1, 2) that faces along y, at 10 s, and these static links."""
    poses = PoseBuffer(InputSettings(pose_source="odometry"), 1, float)
    turn = Fields(x=0.0, y=0.0, z=math.sqrt(0.5), w=math.sqrt(0.5))
    pose = Fields(position=Fields(x=1.0, y=2.0, z=0.0), orientation=turn)
    header = Fields(frame_id="map", stamp=Fields(sec=10, nanosec=0))
    stated = Fields(pose=pose, covariance=np.zeros(36))
    poses.add_odometry(Fields(header=header, child_frame_id=child, pose=stated), 0)
    for parent, frame, value in links:
        poses.tree(0).add(parent, frame, None, value)
    return poses


@pytest.mark.parametrize(
    ("child", "base"), [("", "base_link"), ("chassis", "chassis"), ("unknown", "base_link")]
)
def test_with_odometry_tf_still_says_how_the_sensor_is_mounted(child, base):
    backwards = Pose(-0.3, 0.0, math.pi)
    poses = on_odometry(child, (base, "laser", Transform.of(backwards)))
    assert poses.sensor(0, "laser", None, 10.0).pose == pytest.approx((1.0, 1.7, -math.pi / 2))
    assert np.abs(poses.mount(0, "laser")) == pytest.approx(np.abs(backwards))
    assert poses.sensor(0, "laser", Pose(0.5, 0.0), 10.0).pose[:2] == pytest.approx((1.0, 2.5))
    assert poses.sensor(0, "not_in_tf", None, 10.0).pose[:2] == pytest.approx((1.0, 2.0))


def test_with_odometry_a_sensor_may_hang_upside_down_and_high():
    poses = on_odometry("", ("base_link", "laser", Transform(0, 0, 0.8, 1, 0, 0, 0)))
    placement = poses.sensor(0, "laser", None, 10.0)
    assert (placement.upside_down, placement.height) == (True, pytest.approx(0.8))


def test_with_odometry_a_sensor_that_tf_does_not_join_to_the_robot_is_named():
    with pytest.raises(PoseUnknown, match="from base_link to laser: laser hangs from mast"):
        on_odometry("", ("mast", "laser", Transform())).sensor(0, "laser", None, 10.0)
