import numpy as np
import pytest
from core_support import NO_COUNTS
from scipy.stats import poisson

from phd_sensor_control.filters.random_sets import cphd, lmb, phd
from phd_sensor_control.filters.random_sets.weights import Weights

ALPHAS = [0.1, 0.5, 0.9, 1.0]


def discrete_renyi(before, after, alpha):
    if alpha == 1:
        return np.sum(after * np.log(after / before))
    return np.log(np.sum(after**alpha * before ** (1 - alpha))) / (alpha - 1)


def random_weights(seed):
    return np.random.default_rng(seed).uniform(0.001, 0.04, (2, 1, 40))


@pytest.mark.parametrize("alpha", ALPHAS)
def test_poisson_reward_is_the_divergence_of_independent_poisson_counts(alpha):
    before, after, n = np.array([0.3, 2.0]), np.array([1.1, 0.5]), np.arange(50)
    parts = zip(before, after, strict=True)
    expected = sum(discrete_renyi(poisson.pmf(n, a), poisson.pmf(n, b), alpha) for a, b in parts)
    assert phd.divergence(before[None], after[None], alpha)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("seed", range(3))
def test_equation_14_equals_25_for_poisson_counts(alpha, seed):
    pair = random_weights(seed)
    sets = [Weights(w, np.array([40]), poisson.pmf(np.arange(60), w.sum())[None]) for w in pair]
    assert cphd.divergence(*sets, alpha) == pytest.approx(phd.divergence(*pair, alpha), rel=1e-5)


@pytest.mark.parametrize("alpha", ALPHAS)
def test_multi_bernoulli_reward_is_the_divergence_of_the_joint_distribution(alpha):
    pair = random_weights(0)
    joints = [
        np.outer(*(np.append(track, 1 - track.sum()) for track in w.reshape(2, 20))) for w in pair
    ]
    sets = [Weights(w, np.array([20, 20]), NO_COUNTS) for w in pair]
    assert lmb.divergence(*sets, alpha)[0] == pytest.approx(discrete_renyi(*joints, alpha))


@pytest.mark.parametrize("seed", range(5))
def test_reward_is_zero_without_change_and_tends_to_its_limit(seed):
    before, after = random_weights(seed)
    after[0, :5] = before[0, :2] = 0.0
    for alpha in ALPHAS:
        assert phd.divergence(before, before, alpha) == pytest.approx(0, abs=1e-12)
        assert phd.divergence(before, after, alpha) > 0
    limit = phd.divergence(before, after, 1.0)
    assert phd.divergence(before, after, 1 - 1e-6) == pytest.approx(limit, rel=1e-4)
