import numpy as np
import pytest
from core_support import configured
from scipy.stats import kstest

from phd_sensor_control.filters import kalman
from phd_sensor_control.filters.births import Births
from phd_sensor_control.filters.gaussians.tracks import Gaussians, Tracks
from phd_sensor_control.filters.kalman import Gaussian
from phd_sensor_control.filters.particles.cloud import Cloud
from phd_sensor_control.filters.particles.labelling import Labeller
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import LinearMotion, build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import RangeSensor, View
from phd_sensor_control.randomness import mirrored_normals, stream

PENDULUM = {
    "motion__model": "linear",
    "motion__matrix": [0, 0, 1, 0, 0, 0, 0, 1, -1, 0, 0, 0, 0, -1, 0, 0],
    "motion__state_noise": [0, 0, 0.05, 0.05],
    "motion__state_std": [1, 1],
}
MODELS = [
    {"motion__model": "static"},
    {"motion__model": "constant_velocity"},
    {"motion__model": "constant_acceleration"},
    PENDULUM,
]


def motion_for(**settings):
    return build_motion(configured(**settings).motion)


@pytest.mark.parametrize("dt", [0.0, 0.01, 1.0, 300.0])
def test_constant_velocity_is_the_papers(dt):
    transition, noise = motion_for(motion__noise=0.05).discretise(dt)
    np.testing.assert_allclose(transition, np.kron([[1, dt], [0, 1]], np.eye(2)), atol=1e-12)
    expected = 0.05 * np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(2))
    np.testing.assert_allclose(noise, expected, rtol=1e-9, atol=1e-15)


def test_a_pendulum_swings_exactly():
    cos, sin = np.cos(2.5), np.sin(2.5)
    transition = motion_for(**PENDULUM).discretise(2.5)[0]
    np.testing.assert_allclose(
        transition, np.kron([[cos, sin], [-sin, cos]], np.eye(2)), atol=1e-12
    )


def test_a_damped_system_settles_over_a_long_silence():
    transition, noise = LinearMotion(-2 * np.eye(2), np.ones(2), np.zeros(0)).discretise(1e4)
    np.testing.assert_allclose(transition, 0, atol=1e-12)
    np.testing.assert_allclose(noise, np.eye(2) / 4, atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
def test_two_short_steps_equal_one_long_one(model):
    motion = motion_for(**model)
    start = Gaussian(np.ones(motion.dimension), np.eye(motion.dimension))
    twice = kalman.predict(kalman.predict(start, *motion.discretise(0.7)), *motion.discretise(2.6))
    for ours, once in zip(twice, kalman.predict(start, *motion.discretise(3.3)), strict=True):
        np.testing.assert_allclose(ours, once, atol=1e-9)


def test_stop_and_go_leaves_still_targets_where_they_are():
    motion, rng = (
        motion_for(motion__model="stop_and_go", motion__switch_rate=0),
        stream(0, "filter"),
    )
    states = motion.new_states(np.zeros((2, 2000)), rng)
    moved = np.hypot(*motion.propagate(states, 5.0, rng)[:2]) > 0
    assert (moved == states[4]).all()
    assert moved.mean() == pytest.approx(0.5, abs=5 * 0.5 / np.sqrt(2000))


def test_particle_noise_is_standard_normal():
    draws = mirrored_normals(stream(0, "filter"), 3, 40_001)
    assert draws.shape == (3, 40_001)
    assert kstest(draws[0, :20_000], "norm").pvalue > 1e-6
    np.testing.assert_allclose(np.cov(draws), np.eye(3), atol=5 * np.sqrt(2 / 20_000))


def test_with_no_prediction_uncertainty_the_measurement_is_ignored():
    mean, covariance = kalman.correct(
        Gaussian(np.array([3.0]), np.zeros((1, 1))), np.array([[2.0]]), np.eye(1), np.array([10.0])
    )
    assert (mean.item(), covariance.item()) == (3.0, 0.0)


def test_with_no_measurement_uncertainty_the_prediction_is_ignored():
    mean, covariance = kalman.correct(
        Gaussian(np.array([3.0]), np.eye(1)), np.array([[2.0]]), np.zeros((1, 1)), np.array([10.0])
    )
    assert (mean.item(), covariance.item()) == pytest.approx((5.0, 0.0))


class Ruler(RangeSensor):
    """Reads a target's coordinate along the sensor's heading, so the problem is linear."""

    def view(self, poses, positions, walls, scan=None):
        heading = np.column_stack([np.cos(poses[:, 2]), np.sin(poses[:, 2])])
        reading = (100 + heading @ positions).astype(np.float32)
        return View(np.ones_like(reading), reading, np.ones_like(reading))


def error_against_kalman(model, filter_type, particles, seed):
    config = configured(
        sensors__s__max_range=200,
        sensors__s__clutter=0,
        filter__type=filter_type,
        filter__survival=1,
        filter__learning=False,
        filter__birth_rate=1e-12,
        filter__particles_per_target=particles,
        **model,
    )
    rng = stream(seed, "filter")
    tracker = Tracker(config, rng, sensors={"s": Ruler(config.sensors["s"])})
    size, own = tracker.motion.dimension, tracker.table.untagged
    exact = Gaussian(np.zeros(size), np.eye(size))
    lifespans, label = np.array([[0.0], [1.0], [np.inf]]), np.array([-1])
    if filter_type == "lmb":
        start = Gaussians(
            np.ones(1), np.zeros((1, size + 1)), np.eye(size + 1)[None], np.zeros((1, 4))
        )
        own.tracks = Tracks(start, np.ones(1, int), label, lifespans)
    else:
        states = rng.standard_normal((size, particles))
        own.cloud = Cloud.of(states, np.array([particles]), np.ones(1), lifespans, label)
    if filter_type == "cphd":
        own.counts = np.array([0.0, 1.0])
    for step, reading in enumerate([0.5, -0.3, 0.9, -0.8, 1.2, -1.0]):
        yaw = step % 2 * np.pi / 2
        (estimate,) = tracker.process(Scan(0.5 * step, Pose(0, 0, yaw), np.array([100 + reading])))
        exact = kalman.predict(exact, *tracker.motion.discretise(0.5 if step else 0.0))
        exact = kalman.correct(exact, np.eye(1, size, step % 2), np.eye(1), np.array([reading]))
    scale = np.sqrt(np.diag(exact.covariance))
    return max(
        np.abs((estimate.state - exact.mean) / scale).max(),
        np.abs((estimate.covariance - exact.covariance) / np.outer(scale, scale)).max(),
    )


@pytest.mark.parametrize("filter_type", ["phd", "cphd"])
@pytest.mark.parametrize("model", MODELS)
def test_particles_converge_to_the_kalman_filter(model, filter_type):
    # Six updates with resampling leave a standard error of up to 3 / sqrt(particles) on a moment,
    # and this is the worst of up to 42 moments.
    particles = 100_000
    assert error_against_kalman(model, filter_type, particles, seed=1) < 5 * 3 / np.sqrt(particles)


@pytest.mark.parametrize("model", MODELS)
def test_gaussians_are_the_kalman_filter_where_all_is_linear(model):
    # The readings near 100 are in single precision.
    assert error_against_kalman(model, "lmb", 50, seed=1) < 1e-4


def test_ids_last_through_a_crossing_and_a_gap():
    new_labels = Births(configured().filter, None).new_labels
    labeller, seen = Labeller(motion_for(motion__noise=1e-3), new_labels), []
    for time in range(-6, 7):
        means = np.array([[time, 0.0, 1, 0], [-time, 0.0, -1, 0]])[:: 1 if time % 2 else -1]
        means = means[means[:, 2] > 0] if time in (1, 2, 3) else means
        ids = labeller.label(Gaussian(means, np.tile(0.05 * np.eye(4), (len(means), 1, 1))), time)
        seen += zip(means[:, 2].tolist(), ids.tolist(), strict=True)
    assert len(set(seen)) == len({number for _, number in seen}) == 2
