"""A radar's many points of each person become one track, and its echoes none."""

import numpy as np
import pytest

from phd_sensor_control.config import load_config
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import stream
from phd_sensor_control.sensing.bodies import Bodies
from phd_sensor_control.simulation.closed_loop import run_closed_loop

CONFIG = load_config("radar")


def cloud(time, bodies, rng):
    """Of bodies as pairs of a place, x + iy, and a mean number of points."""
    places = np.concatenate([np.full(rng.poisson(count), place) for place, count in bodies])
    points = places + rng.normal(0, 0.13, (len(places), 2)) @ [1, 1j]
    return Scan(time, Pose(0.0, 0.0), np.abs(points), np.angle(points))


def tracked(bodies_at, seconds=6):
    tracker, rng = Tracker(CONFIG, stream(0, "filter")), np.random.default_rng(0)
    finder = Bodies(CONFIG.sensors["radar"].target_size)
    scans = (finder.find(cloud(k / 10, bodies_at(k / 10), rng)) for k in range(10 * seconds))
    return [tracker.process(scan) for scan in scans][10:]


def test_each_body_is_one_detection_at_the_mean_of_its_points():
    points = np.array([3, 3.2, 3.1 + 0.3j, 2 + 2j])
    found = Bodies(0.8).find(Scan(0.0, Pose(0.0, 0.0), np.abs(points), np.angle(points)))
    centres = (found.ranges * np.exp(1j * found.bearings))[np.argsort(found.evidence)]
    assert centres == pytest.approx([2 + 2j, 3.1 + 0.1j])
    assert found.evidence.min() < 1 < found.evidence.max()
    assert Bodies(0.8).find(found) is found


@pytest.mark.parametrize("count", [6, 30])
@pytest.mark.parametrize("apart", [1.2j, 3.0 + 1j], ids=["side by side", "one behind"])
def test_two_walkers_are_two_tracks(count, apart):
    frames = tracked(lambda t: [(2 + 0.5 * t, count), (2 + 0.5 * t + apart, 0.7 * count)])
    assert np.mean([len(frame) == 2 for frame in frames]) > 0.9
    assert len({estimate.id for frame in frames for estimate in frame}) == 2


def test_a_weak_echo_that_keeps_pace_behind_a_walker_is_no_track():
    frames = tracked(lambda t: [(2 + 0.5 * t, 30), (5 + 0.5 * t + 3j, 3)])
    assert [len(frame) for frame in frames] == [1] * len(frames)


def test_the_simulator_sends_a_cloud_that_gives_one_track_of_each_target():
    targets = [4, 2, 0.3, 0, 5, -2, 0, 0.2]
    config = load_config("radar", {"world.targets": targets, "robot.speed": 0.001})
    *_, last = run_closed_loop(config, 0, 40)
    found = sorted(estimate.position.tolist() for estimate in last.estimates)
    assert np.array(found) == pytest.approx(
        np.array(sorted(last.truth.positions.T.tolist())), abs=0.4
    )
