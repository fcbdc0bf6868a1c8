from datetime import datetime

import numpy as np
import pytest
from core_support import NO_COUNTS, dense_likelihood, run_update, view_of

from phd_sensor_control.filters.random_sets import likelihood, phd
from phd_sensor_control.filters.random_sets.weights import Weights


def dense_update(view, look, weights, ranges, background, bearings=None):
    table = dense_likelihood(view, look, ranges, bearings) * weights
    claimed = table / (background + table.sum(axis=1, keepdims=True))
    return (1 - view.detection[look].astype(float)) * weights + claimed.sum(axis=0)


def test_one_particle_matches_the_closed_form():
    result = run_update(phd.update, view_of(0.75, [10.0], 2.0), [0.4], [12.0], 0.01)
    support = 0.75 * 0.4 * np.exp(-0.5) / (2 * np.sqrt(2 * np.pi))
    assert result.posterior.particles[0, 0] == pytest.approx(0.1 + support / (0.01 + support))
    assert result.unexplained[0, 0] == pytest.approx(0.01 / (0.01 + support))


def test_an_empty_scan_leaves_only_the_missed_mass():
    result = run_update(phd.update, view_of([0, 0.5, 1], [1, 2, 3], 1), [1, 1, 1], [], 0.1)
    assert result.posterior.particles.tolist() == [[1, 0.5, 0]]


def test_without_clutter_or_misses_each_detection_is_one_target():
    view = view_of(1, np.linspace(0, 50, 500), 1)
    result = run_update(phd.update, view, np.full(500, 1e-3), [5, 20, 20.5], 0.0)
    assert result.posterior.particles.sum() == pytest.approx(3, abs=1e-5)


@pytest.mark.parametrize("seed", range(24))
def test_gated_float32_matches_the_dense_oracle(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    if seed % 3 == 0:
        monkeypatch.setattr(likelihood, "_KEPT_VALUES", 0)
        monkeypatch.setattr(likelihood, "_BLOCK_VALUES", 350)
    looks, sizes = 3, rng.integers(1, 5, 8) * (50 if seed % 4 else 7)
    shape = (looks, sizes.sum())
    centres = rng.uniform(0, 500, (looks, 8))
    detection = rng.choice([0, 0.3, 0.9, 1], shape)
    view = view_of(
        detection,
        centres.repeat(sizes, axis=1) + rng.normal(0, 3, shape),
        rng.uniform(0.5, 3, shape),
        rng.normal(np.pi, 0.1, shape) if seed % 2 else None,
        0.1,
    )
    weights = 10 ** rng.uniform(-25 if seed % 5 == 0 else -4, -2, shape[1])
    weights[::17] = 1e-200
    # On the targets, in their far tails, far from everything, and absent.
    ranges = np.hstack(
        [centres[:, :5] + 1, centres[:, 5:] + 22, np.tile([1e6, np.nan], (looks, 1))]
    )
    ranges = ranges.astype(np.float32).astype(float)
    bearings = rng.normal(-np.pi, 0.1, ranges.shape) if seed % 2 else None
    background = 10.0 ** rng.integers(-14, -1)

    result = run_update(phd.update, view, weights, ranges, background, sizes, bearings=bearings)
    for look in range(looks):
        angles = None if bearings is None else bearings[look, :-1]
        expected = dense_update(view, look, weights, ranges[look, :-1], background, angles)
        error = np.abs(result.posterior.particles[look] - expected)
        assert (error <= 2e-4 * expected + 1e-6 * weights).all()


@pytest.mark.parametrize("seed", range(6))
def test_gating_by_bearing_loses_nothing_and_keeps_few_pairs(seed):
    rng, count = np.random.default_rng(seed), 60
    # All at one range and all round the sensor, with a group across the seam and a whole ring.
    centres = np.append(np.pi, rng.uniform(-np.pi, np.pi, count - 1))
    spreads = np.append(np.full(count - 1, 0.005), 10.0).repeat(50)
    angles = np.angle(np.exp(1j * rng.normal(centres.repeat(50), spreads)))
    view = view_of(0.9, rng.normal(20, 0.2, len(angles)), 0.2, angles, 0.005)
    ranges, bearings = np.full((1, count), 20.0), rng.normal(centres, 0.005)[None]
    sizes, weights = np.full(count, 50), np.full(len(angles), 0.02)
    result = run_update(phd.update, view, weights, ranges, 0.01, sizes, bearings=bearings)
    expected = dense_update(view, 0, weights, ranges[0], 0.01, bearings[0])
    np.testing.assert_allclose(result.posterior.particles[0], expected, rtol=2e-3)
    gated = likelihood.Likelihood(view, sizes, ranges, bearings, np.full(ranges.shape, 0.01))
    assert len(gated.pairs.group) < count**2 / 10


def test_outliers_mix_with_the_usual_noise_as_in_the_dense_oracle():
    rng, sizes, ranges = np.random.default_rng(0), np.full(3, 50), np.array([[5.0, 5.4, 30.0]])
    view = view_of(rng.uniform(0, 1, 150), rng.normal(np.repeat([5, 6, 12], 50), 0.3), 0.2)
    weights, background = rng.uniform(0, 0.02, 150), np.full(ranges.shape, 0.01)
    shares, densities = rng.uniform(0.5, 1, (3, 3)), rng.uniform(0, 0.1, (3, 3))
    mixed = likelihood.Likelihood(view, sizes, ranges, None, background, widening=np.inf)
    pairs = mixed.pairs.detection, mixed.pairs.group
    mixed.allow_outliers(shares[pairs], densities[pairs])
    result = phd.update(Weights(weights[None], sizes, NO_COUNTS), mixed)

    table = shares.repeat(50, axis=1) * dense_likelihood(view, 0, ranges[0])
    table = (table + densities.repeat(50, axis=1) * view.detection) * weights
    claimed = (table / (0.01 + table.sum(axis=1, keepdims=True))).sum(axis=0)
    expected = (1 - view.detection[0]) * weights + claimed
    np.testing.assert_allclose(result.posterior.particles[0], expected, rtol=1e-4)


def test_matches_stone_soup():
    pytest.importorskip("stonesoup", reason="Stone Soup is not installed")
    from stonesoup.models.measurement.linear import LinearGaussian
    from stonesoup.types.array import StateVectors
    from stonesoup.types.detection import Detection, MissedDetection
    from stonesoup.types.hypothesis import SingleHypothesis
    from stonesoup.types.multihypothesis import MultipleHypothesis
    from stonesoup.types.prediction import ParticleStatePrediction
    from stonesoup.updater.particle import SMCPHDUpdater

    class Ranging(LinearGaussian):
        # The updater asks for noise on each particle's reading, which equation (24) does not have.
        def function(self, state, **_):
            return super().function(state, noise=False)

    rng, now = np.random.default_rng(1), datetime(2011, 1, 1)
    distances, weights = rng.uniform(0, 100, 600), rng.uniform(0, 0.01, 600)
    ranges = [10.0, 11.0, 55.0, 140.0]
    model = Ranging(1, (0,), np.array([[4.0]]))
    prediction = ParticleStatePrediction(
        StateVectors([distances]), log_weight=np.log(weights), timestamp=now
    )
    detections = [MissedDetection(timestamp=now), *(Detection([z], now) for z in ranges)]
    hypotheses = MultipleHypothesis([SingleHypothesis(prediction, z) for z in detections])
    updater = SMCPHDUpdater(measurement_model=model, prob_detect=0.8, clutter_intensity=0.003)
    theirs = np.exp(updater.get_log_weights_per_hypothesis(hypotheses)).sum(axis=1)

    ours = run_update(phd.update, view_of(0.8, distances, 2.0), weights, ranges, 0.003)
    np.testing.assert_allclose(ours.posterior.particles[0], theirs, rtol=1e-4)
