"""A crowd is tracked with few particles where few will do, and as well as a Kalman filter can."""

import numpy as np
import pytest
from core_support import distances_to, tracker_for

from phd_sensor_control.filters import kalman
from phd_sensor_control.filters.kalman import Gaussian
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan

FAR, COUNT, SCANS = 1e4, 30, 30


def track_crowd(kind, noise, process_noise, bearings=True, count=COUNT, seed=0):
    """The particles for each target, and the error over that of Kalman filters told who is who."""
    rng = np.random.default_rng(seed)
    tracker = tracker_for(
        scan_period=1.0,
        sensors__s__bearings=bearings,
        sensors__s__max_range=2 * FAR,
        sensors__s__range_std=noise,
        sensors__s__bearing_std=noise / FAR,
        sensors__s__detection_probability=0.99,
        motion__noise=process_noise,
        filter__type=kind,
        planner__max_particles=100_000,
        filter__expected_targets=count,
    )
    transition, spread = tracker.motion.discretise(1.0)
    grid = np.array(np.divmod(np.arange(count), 6)).T * 150.0 + [FAR - 300, -375]
    states = np.hstack([grid, rng.normal(0, 1, (count, 2))])
    exact, ours, theirs = [Gaussian(np.zeros(4), np.diag([1e12, 1e12, 1, 1]))] * count, [], []
    for second in range(SCANS):
        states = states @ transition.T + rng.multivariate_normal([0] * 4, spread, count)
        x, y = seen = rng.normal(states[:, :2], noise).T
        scan = Scan(second, Pose(0, 0), np.hypot(x, y), np.arctan2(y, x) if bearings else None)
        estimates = tracker.process(scan)
        exact = [kalman.predict(one, transition, spread) for one in exact]
        exact = [
            kalman.correct(one, np.eye(2, 4), noise**2 * np.eye(2), point)
            for one, point in zip(exact, seen.T, strict=True)
        ]
        if second >= 10:
            ours.append(distances_to(estimates, states[:, :2]))
            theirs.append(np.hypot(*([one.mean[:2] for one in exact] - states[:, :2]).T))
    return tracker.belief().group_sizes[:count].mean(), np.mean(ours) / np.mean(theirs)


@pytest.mark.parametrize("kind", ["phd", "cphd"])
def test_a_few_hundred_particles_come_close_to_the_kalman_filter(kind):
    particles, error = track_crowd(kind, noise=2.0, process_noise=0.05)
    assert particles < 350
    assert 0.95 < error < 1.2


def test_a_sensor_that_is_sharp_for_the_motion_gets_more():
    # A run has 950 ± 50 with a long lower tail, and rounding decides where it falls.
    runs = [track_crowd("phd", noise=0.2, process_noise=0.3, seed=seed) for seed in range(5)]
    particles, error = np.median(runs, axis=0)
    assert particles > 800
    assert error < 1.2


@pytest.mark.parametrize(("noise", "process_noise"), [(2.0, 0.05), (0.2, 0.3)])
def test_gaussians_lose_almost_nothing_by_not_being_told_who_is_who(noise, process_noise):
    assert 0.95 < track_crowd("lmb", noise, process_noise)[1] < 1.03


def test_a_few_targets_and_rings_are_spared_nothing():
    assert track_crowd("phd", 2.0, 0.05, count=2)[0] == 1000
    assert track_crowd("phd", 2.0, 0.05, bearings=False, count=6)[0] == 1000
