"""A team-mate at its known pose is no target."""

import numpy as np
import pytest

from phd_sensor_control.config import config_from_flat
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan

ORIGIN = Pose(0.0, 0.0)


def tracker_with(bearings):
    values = {"sensors.main.bearings": bearings, "filter.particles_per_target": 200}
    return Tracker(config_from_flat(values), np.random.default_rng(0))


def scan_of(time, places, pose=ORIGIN):
    x, y = (np.array(places) - pose[:2]).T
    return Scan(time, pose, np.hypot(x, y), np.arctan2(y, x))


@pytest.mark.parametrize(("known", "tracks"), [([], 2), ([Pose(3.1, 0.0)], 1)])
def test_only_the_target_beside_a_known_team_mate_is_tracked(known, tracks):
    tracker = tracker_with(bearings=True)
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
