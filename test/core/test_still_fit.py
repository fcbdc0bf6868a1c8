"""The fit of a still target, against a posterior worked out on a grid."""

import numpy as np
import pytest
from scipy.stats import t as student

from phd_sensor_control.filters.learning.still_fit import (
    Detections,
    Information,
    densities,
    fit_still,
)
from phd_sensor_control.filters.pose_jumps import PoseJumps
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import spaced_indices

NOISE, TARGET, FIXED = 0.1, np.array([3.0, 4.0]), (1e-6, 1e-6, 1e-6)
CALIBRATED = Information(1e12 * np.eye(3), np.zeros(3))


def detections(path, seed, scale=1.0):
    x, y = path
    distances = scale * np.hypot(x - TARGET[0], y - TARGET[1])
    distances += np.random.default_rng(seed).normal(0, NOISE, len(x))
    zero = np.zeros(len(x))
    fields = dict.fromkeys(Detections._fields, zero)
    given = {"x": x, "y": y, "distance": distances, "noise": zero + NOISE}
    return Detections(**fields | given | {"direction_noise": zero + np.inf})


def grid_moments(seen):
    axis = np.linspace(-7, 7, 701)
    x, y = np.reshape(np.meshgrid(axis, axis), (2, -1))
    rows = zip(seen.x, seen.y, seen.distance, strict=True)
    logs = sum(student.logpdf((d - np.hypot(x - a, y - b)) / NOISE, 4) for a, b, d in rows)
    weights = np.exp(logs - logs.max())
    return np.average([x, y], axis=1, weights=weights), np.cov([x, y], aweights=weights, ddof=0)


ALONG = np.linspace(-1.5, 1.5, 20)
PATHS = {
    "ring": (0 * ALONG, 0 * ALONG),
    "mirror": (ALONG, 0 * ALONG),
    "blob": (ALONG, ALONG**2 / 2),
}


@pytest.mark.parametrize("shape", PATHS)
def test_the_fit_has_the_moments_of_the_exact_posterior(shape):
    seen = detections(PATHS[shape], seed=0)
    fit = fit_still(seen, None, FIXED, CALIBRATED, np.ones(2))
    places = fit.places()
    points = places.draw(spaced_indices(places.weights, 20_000), np.random.default_rng(0))[:2]
    mean, covariance = grid_moments(seen)
    spread = np.sqrt(np.diag(covariance))
    assert (np.abs(points.mean(axis=1) - mean) < 0.3 * spread).all()
    np.testing.assert_allclose(points.std(axis=1), spread, rtol=0.25)


def test_a_well_placed_targets_detections_have_the_density_of_its_noise():
    turn = np.linspace(0, 2 * np.pi, 20_000)
    seen = detections(8 * np.array([np.cos(turn), np.sin(turn)]), seed=0)
    fit = fit_still(seen, None, FIXED, CALIBRATED, np.ones(2))
    others, spreads = detections(PATHS["blob"], seed=1), np.array([1.0, 3.0])
    errors = others.distance - np.hypot(others.x - TARGET[0], others.y - TARGET[1])
    exact = student.pdf(errors / NOISE, 4, scale=spreads[:, None]) / student.pdf(0, 4)
    # The place is known to a hundredth of the noise, and the density's slope is at most 1.25.
    np.testing.assert_allclose(densities([fit, fit], spreads, others), exact, rtol=4 * 0.0125)


@pytest.mark.parametrize("seed", range(3))
def test_the_scale_is_learned_only_where_the_path_shows_it(seed):
    prior = Information(np.diag([0.05**-2, 1e12, 1e12]), np.zeros(3))
    turn = np.linspace(0, 2 * np.pi, 100)

    def posterior(radius):
        seen = detections(radius * np.array([np.cos(turn), np.sin(turn)]), seed, scale=1.07)
        own = fit_still(seen, None, FIXED, prior, np.ones(2)).calibration
        covariance = np.linalg.inv(prior.matrix + own.matrix)
        return (covariance @ own.vector)[0], np.sqrt(covariance[0, 0])

    error, std = posterior(radius=8.0)
    assert std < 0.003
    assert error == pytest.approx(0.07, abs=5 * std)
    assert posterior(radius=0.0) == pytest.approx((0.0, 0.05), abs=1e-3)


def test_the_delay_of_the_stamps_is_learned_from_a_path_driven_both_ways():
    time = np.linspace(0, 4 * np.pi, 200)
    late = detections((3 * np.sin(time - 0.1), np.sin(2 * (time - 0.1))), seed=0)
    seen = late._replace(x=3 * np.sin(time), y=np.sin(2 * time))
    seen = seen._replace(vx=3 * np.cos(time), vy=2 * np.cos(2 * time))
    prior = Information(np.diag([1e12, 1e12, 1.0]), np.zeros(3))
    own = fit_still(seen, None, FIXED, prior, np.ones(2)).calibration
    covariance = np.linalg.inv(prior.matrix + own.matrix)
    assert (covariance @ own.vector)[2] == pytest.approx(0.1, abs=5 * np.sqrt(covariance[2, 2]))
    assert covariance[2, 2] < 0.01**2


def test_a_step_that_no_robot_drives_is_suspected_and_settled_by_evidence():
    jumps, shift = PoseJumps(speed=0.5, turn_rate=1.0), Pose(1.0, -2.0, 0.3)
    for step in range(10):
        jumps.follow(Scan(step / 10, Pose(step / 20, 0.0), np.zeros(0)))
    assert jumps.suspected is None
    jumps.follow(Scan(1.0, shift.compose(Pose(0.5, 0.0)), np.zeros(0)))
    assert jumps.weigh(1.0) is None
    assert jumps.weigh(5.0) == pytest.approx(shift)
