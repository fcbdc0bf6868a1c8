"""A team-mate at its known pose is no target."""

from dataclasses import replace

import numpy as np
import pytest

from phd_sensor_control.config import config_from_flat
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan

ORIGIN = Pose(0.0, 0.0)
every_filter = pytest.mark.parametrize(
    "changes",
    [{"filter.type": kind} for kind in ("phd", "cphd", "lmb")] + [{"filter.extraction": "paper"}],
    ids=str,
)


def tracker_with(bearings, changes=()):
    values = {"sensors.main.bearings": bearings, "filter.particles_per_target": 200}
    return Tracker(config_from_flat(values | dict(changes)), np.random.default_rng(0))


def scan_of(time, places, pose=ORIGIN):
    x, y = (np.array(places) - pose[:2]).T
    return Scan(time, pose, np.hypot(x, y), np.arctan2(y, x))


@every_filter
@pytest.mark.parametrize(("known", "tracks"), [([], 2), ([Pose(3.1, 0.0)], 1)])
def test_only_the_target_beside_a_known_team_mate_is_tracked(known, tracks, changes):
    tracker = tracker_with(True, changes)
    for step in range(15):
        tracker.process(scan_of(step / 10, [(3.0, 0.0), (3.0, 0.7)]).among(known, 0.3))
    assert len(tracker.estimates) == tracks
    assert min(np.hypot(*(e.position - (3.0, 0.7))) for e in tracker.estimates) < 0.15


def test_a_team_mate_at_a_known_targets_range_does_not_take_its_detections():
    tracker = tracker_with(bearings=False)
    corners = [Pose(0.0, 0.0), Pose(4.0, 0.0), Pose(0.0, 5.0)]
    for step in range(45):
        tracker.process(scan_of(step / 10, [(2.0, 2.0)], corners[step % 3]))
    (before,) = tracker.estimates
    for step in range(45, 52):
        tracker.process(scan_of(step / 10, [(2.0, 2.0)]).among([Pose(-2.1, -2.1)], 0.4))
    assert [estimate.id for estimate in tracker.estimates] == [before.id]


@every_filter
def test_a_steady_echo_from_a_team_mates_rim_makes_no_track(changes):
    def tracks(known):
        tracker = tracker_with(True, {"sensors.main.range_std": 0.03, **changes})
        scans = (scan_of(step / 10, [(3.0, 0.0)]).among(known, 0.3) for step in range(60))
        return max(len(tracker.process(scan)) for scan in scans)

    assert (tracks([]), tracks([Pose(3.3, 0.0)])) == (1, 0)


def test_two_robots_that_take_turns_are_not_one_whose_localisation_jumps():
    """The second sees another target just where the first saw its own."""
    tracker = tracker_with(True, {"filter.type": "lmb", "sensors.main.max_range": 5})
    for step in range(30):
        robot = int(step >= 15)
        pose = Pose(20.0 * robot, 0.0)
        tracker.process(replace(scan_of(step / 10, [(pose.x + 3, 0.0)], pose), robot=robot))
    assert [e.position[0] for e in tracker.estimates] == pytest.approx([3, 23], abs=0.3)


@every_filter
def test_the_track_of_a_robot_ends_once_it_is_known_as_a_team_mate(changes):
    tracker = tracker_with(True, {"sensors.main.range_std": 0.03, **changes})
    scans = (
        scan_of(step / 10, [(3.0, 0.0)]).among([Pose(3.2, 0.0)] * (step >= 20), 0.3)
        for step in range(40)
    )
    counts = [len(tracker.process(scan)) for scan in scans]
    assert (counts[19], max(counts[30:])) == (1, 0)


@every_filter
def test_an_unseen_team_mate_with_a_doubtful_pose_does_not_end_a_track_beside_it(changes):
    tracker = tracker_with(True, changes)
    for step in range(40):
        scan = scan_of(step / 10, [(3.0, 0.7)]).among([Pose(3.0, 0.0)] * (step >= 20), 0.3)
        tracker.process(replace(scan, position_std=0.3))
    assert len(tracker.estimates) == 1
