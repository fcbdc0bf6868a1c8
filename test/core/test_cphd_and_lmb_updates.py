from itertools import product

import numpy as np
import pytest
from core_support import dense_likelihood, run_update, view_of
from scipy.stats import binom, poisson

from phd_sensor_control.filters.random_sets import cphd, lmb, phd


def associations(targets, detections):
    """Each way for targets to make distinct detections; -1 is a miss."""
    for choice in product(range(-1, detections), repeat=targets):
        made = [z for z in choice if z >= 0]
        if len(made) == len(set(made)):
            yield choice


@pytest.mark.parametrize("seed", range(8))
def test_cphd_matches_enumeration_of_every_state_and_association(seed):
    rng = np.random.default_rng(seed)
    view = view_of(rng.uniform(0.3, 1, 3) if seed % 2 else 1.0, rng.uniform(4, 8, 3), 1.5)
    density, counts = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(5))
    ranges, clutter = rng.uniform(3, 9, seed % 4), 0.05
    ratios = np.vstack([dense_likelihood(view, 0, ranges) / clutter, 1 - view.detection[0]])
    posterior, intensity = np.zeros(5), np.zeros(3)
    for n in range(5):
        for states in product(range(3), repeat=n):
            ways = sum(ratios[list(a), list(states)].prod() for a in associations(n, len(ranges)))
            chance = counts[n] * density[list(states)].prod() * ways
            posterior[n] += chance
            np.add.at(intensity, list(states), chance)

    result = run_update(cphd.update, view, 2 * density, ranges, clutter, counts=counts).posterior
    np.testing.assert_allclose(result.counts[0], posterior / posterior.sum(), atol=1e-6)
    np.testing.assert_allclose(result.particles[0], intensity / posterior.sum(), atol=1e-5)


def test_cphd_with_a_poisson_count_is_the_phd():
    rng = np.random.default_rng(0)
    view, weights = view_of(0.7, rng.uniform(0, 30, 200), 1), rng.uniform(0, 0.03, 200)
    counts = poisson.pmf(np.arange(60), weights.sum())
    ours = run_update(cphd.update, view, weights, [3, 9, 9.5], 0.02, counts=counts)
    plain = run_update(phd.update, view, weights, [3, 9, 9.5], 0.02)
    np.testing.assert_allclose(ours.posterior.particles, plain.posterior.particles, rtol=1e-5)
    np.testing.assert_allclose(ours.unexplained, plain.unexplained, rtol=1e-5)


@pytest.mark.parametrize("clutter", [0.0, 1e-3])
def test_cphd_is_stable_with_sure_detection_and_a_hundred_detections(clutter):
    ranges = 10.0 * np.arange(1, 101)
    view, counts = view_of(1.0, ranges.repeat(50), 0.1), binom.pmf(np.arange(121), 120, 0.8)
    result = run_update(cphd.update, view, np.full(5000, 0.02), ranges, clutter, counts=counts)
    assert result.posterior.counts[0].argmax() in (99, 100)
    mean = result.posterior.counts[0] @ np.arange(121)
    assert result.posterior.particles.sum() == pytest.approx(mean, rel=1e-4)


def test_counts_thin_and_grow_as_binomials():
    np.testing.assert_allclose(cphd.thin(np.eye(6)[5], 0.8), binom.pmf(range(6), 5, 0.8))
    np.testing.assert_allclose(cphd.thin(np.eye(3)[2], 1.0), [0, 0, 1])
    grown = cphd.add_births(np.ones(1), np.full(4, 0.3))
    np.testing.assert_allclose(grown, binom.pmf(range(5), 4, 0.3))


@pytest.mark.parametrize(
    ("centres", "ranges", "tolerance"),
    [
        ([5], [4.5, 6, 7], 1e-4),
        ([4, 5, 6], [5.2], 1e-4),
        ([4, 8], [], 1e-6),
        # With loops in the graph, belief propagation is an approximation.
        ([4, 7, 10], [4.5, 6.5, 10.5], 0.03),
    ],
)
def test_lmb_matches_enumeration_of_associations(centres, ranges, tolerance):
    rng, tracks = np.random.default_rng(3), len(centres)
    view = view_of(0.8, np.repeat(centres, 4) + rng.normal(0, 0.3, 4 * tracks), 1.0)
    weights = rng.uniform(0.1, 0.24, (tracks, 4))
    ratios = np.vstack([dense_likelihood(view, 0, ranges) / 0.05, 1 - view.detection[0]])
    present = ratios.reshape(-1, tracks, 4) * weights
    evidence = present.sum(axis=2)
    evidence[-1] += 1 - weights.sum(axis=1)
    expected, total = np.zeros_like(weights), 0.0
    for choice in associations(tracks, len(ranges)):
        picked = (list(choice), range(tracks))
        total += evidence[picked].prod()
        expected += evidence[picked].prod() * present[picked] / evidence[picked][:, None]

    result = run_update(lmb.update, view, weights.ravel(), ranges, 0.05, [4] * tracks)
    np.testing.assert_allclose(
        result.posterior.particles[0], expected.ravel() / total, atol=tolerance
    )


def test_lmb_existence_never_passes_one_without_clutter_or_misses():
    view = view_of(1.0, np.repeat([5.0, 5.1, 30.0], 50), 0.1)
    result = run_update(lmb.update, view, np.full(150, 0.02), [5.0, 5.1, 9.0], 0.0, [50] * 3)
    existence = result.posterior.by_group(result.posterior.particles)[0]
    np.testing.assert_allclose(existence, [1, 1, 0], atol=1e-5)
