"""Sensors and poses that disagree, and stamps from other clocks."""

import numpy as np
import pytest

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.sensing.clocks import Restamper
from phd_sensor_control.sensing.decoders.agreement import Agreement
from phd_sensor_control.sensing.frames import PoseUnknown, TransformTree
from phd_sensor_control.sensing.rigid import Transform

TIMES = np.arange(0, 30, 0.1)


def weaving(time):
    return Pose(0.4 * time, np.sin(time / 2), np.arctan2(np.cos(time / 2) / 2, 0.4))


def compared(reported, own=weaving, agreement=None, times=TIMES):
    agreement, rng = agreement or Agreement(), np.random.default_rng(0)
    for time in times:
        seen = Pose(3.0, 1.0, 2.0).compose(own(time)).compose(Pose(*rng.normal(0, 0.005, 3)))
        agreement.add(time, seen, reported(time + agreement.shift))
    return agreement


@pytest.mark.parametrize("lag", [-1.6, -0.5, 0.4, 1.0])
def test_a_steady_offset_of_the_clocks_is_found_named_and_allowed_for(lag):
    agreement = compared(lambda time: weaving(time - lag))
    assert agreement.shift == pytest.approx(lag, abs=0.06)
    assert "clocks" in agreement.finding and not agreement.fault


@pytest.mark.parametrize(
    "reported",
    [
        weaving,
        lambda time: Pose(*np.multiply(weaving(time), [1.1, 1.1, 0.9])),
        lambda time: Pose(time // 7, 0.0, 0.3 * (time // 11)).compose(weaving(time)),
    ],
    ids=["exact", "slipping wheels", "jumps of localisation"],
)
def test_poor_poses_alone_are_no_fault(reported):
    assert not compared(reported).finding


def test_a_mirrored_sweep_is_named_until_motion_shows_that_it_is_mended():
    agreement = compared(weaving, lambda time: Pose(*np.multiply(weaving(time), [1, -1, -1])))
    assert "mirrored" in agreement.fault
    parked = weaving(30.0)
    assert compared(lambda _: parked, lambda _: parked, agreement, TIMES + 35).fault
    assert not compared(weaving, weaving, agreement, TIMES + 70).fault


@pytest.mark.parametrize("is_measured", [True, False])
def test_poses_that_stand_under_a_moving_lidar_are_a_fault_unless_none_are_measured(is_measured):
    agreement = Agreement()
    for time in TIMES:
        agreement.add(time, weaving(time), Pose(0.0, 0.0), is_measured)
    assert ("stand still" in agreement.fault) == is_measured


def test_a_lidar_that_faces_another_way_than_stated_is_named_with_its_angle():
    agreement = compared(weaving, lambda time: weaving(time).compose(Pose(0.0, 0.0, np.pi / 2)))
    assert "turned by 90 degrees" in agreement.fault


def published(rows):
    tree = TransformTree()
    for time, parent, pose in sorted(rows):
        tree.add(parent, "base_link", time, Transform.of(pose))
    return tree


@pytest.mark.parametrize("rate", [7, 20, 50])
def test_two_publishers_of_a_link_give_no_pose_until_one_stops(rate):
    first = [(time, "map", weaving(time)) for time in np.arange(0, 10, 0.05)]
    apart = Pose(0.3, 0.1)
    second = [(t, "map", apart.compose(weaving(t))) for t in np.arange(0.013, 5, 1 / rate)]
    with pytest.raises(PoseUnknown, match="from map to base_link .* two nodes"):
        published(first[:100] + second).lookup("map", "base_link")
    assert published(first + second).lookup("map", "base_link")[1].x == pytest.approx(3.98)


def test_two_parents_of_a_frame_are_named():
    rows = [(k / 20, ("map", "odom")[k % 2], Pose(0.0, 0.0)) for k in range(41)]
    with pytest.raises(PoseUnknown, match="base_link from map and odom"):
        published(rows).lookup("map", "base_link")


@pytest.mark.parametrize("noise", [(0.2, 0.2, 0.05), (0.0, 0.0, 0.1)])
def test_a_noisy_localisation_is_not_taken_for_two(noise):
    tree, rng = TransformTree(), np.random.default_rng(0)
    for step in range(5000):
        tree.add("map", "base_link", step / 50, Transform.of(Pose(*rng.normal(0, noise))))
        assert tree.lookup("map", "base_link")[0] == step / 50


def test_stamps_since_boot_lose_the_jitter_of_their_arrival():
    clock, true = Restamper(), 1000 + np.arange(300) / 10
    arrivals = true + np.random.default_rng(0).uniform(0, 0.08, 300)
    stamps = np.where(true < 1015, true - 900, true - 1010)  # The sensor restarts.
    times = np.array([clock.time(*pair) for pair in zip(stamps, arrivals, strict=True)])
    assert (np.diff(times) > 0).all()
    # The least of 50 such delays is over 0.01 s once in 800.
    assert np.abs(times - true)[[*range(50, 150), *range(200, 300)]].max() < 0.01


def test_stamps_that_stand_still_give_the_time_of_arrival():
    clock = Restamper()
    assert [clock.time(5.0, arrival) for arrival in (10.0, 10.5, 11.0)] == [10.0, 10.5, 11.0]
