import numpy as np
import pytest
from core_support import NO_COUNTS, configured
from scipy.stats import norm, poisson

from phd_sensor_control.control import rewards
from phd_sensor_control.control.forecast import Forecast
from phd_sensor_control.filters import divergences
from phd_sensor_control.filters.belief import Belief, Estimate
from phd_sensor_control.filters.update import Weights
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.sensor import RangeSensor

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
    assert divergences.poisson(before[None], after[None], alpha)[0] == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("seed", range(3))
def test_equation_14_equals_25_for_poisson_counts(alpha, seed):
    pair = random_weights(seed)
    sets = [Weights(w, np.array([40]), poisson.pmf(np.arange(60), w.sum())[None]) for w in pair]
    assert divergences.iid_cluster(*sets, alpha) == pytest.approx(
        divergences.poisson(*pair, alpha), rel=1e-5
    )


@pytest.mark.parametrize("alpha", ALPHAS)
def test_multi_bernoulli_reward_is_the_divergence_of_the_joint_distribution(alpha):
    pair = random_weights(0)
    joints = [
        np.outer(*(np.append(track, 1 - track.sum()) for track in w.reshape(2, 20))) for w in pair
    ]
    sets = [Weights(w, np.array([20, 20]), NO_COUNTS) for w in pair]
    assert divergences.multi_bernoulli(*sets, alpha)[0] == pytest.approx(
        discrete_renyi(*joints, alpha)
    )


@pytest.mark.parametrize("seed", range(5))
def test_reward_is_zero_without_change_and_tends_to_its_limit(seed):
    before, after = random_weights(seed)
    after[0, :5] = before[0, :2] = 0.0
    for alpha in ALPHAS:
        assert divergences.poisson(before, before, alpha) == pytest.approx(0, abs=1e-12)
        assert divergences.poisson(before, after, alpha) > 0
    limit = divergences.poisson(before, after, 1.0)
    assert divergences.poisson(before, after, 1 - 1e-6) == pytest.approx(limit, rel=1e-4)


def forecast_of_one_target(**settings):
    """A Gaussian target on the x axis, 100 m out, with a spread of 2 m and a range noise of 1 m."""
    config = configured(
        motion__model="static",
        filter__survival=1.0,
        filter__birth_rate=1e-12,
        sensors__s__max_range=200,
        sensors__s__range_std=1.0,
        **settings,
    )
    states = np.array([norm.ppf((np.arange(2000) + 0.5) / 2000, 100, 2), np.zeros(2000)])
    estimate = Estimate(0, np.array([100.0, 0]), np.eye(2), np.zeros(2), 1.0)
    weights, sizes = np.full(2000, 1 / 2000), np.array([2000])
    belief = Belief(0.0, config.filter.type, states, weights, sizes, np.zeros(0), (estimate,), None)
    payload = [(RangeSensor(config.sensors["s"]), Pose(0, 0))]
    rng = np.random.default_rng(0)
    return Forecast(belief, config, build_motion(config.motion), payload, None, rng)


def reward_from_origin(forecast, reward):
    return forecast.evaluate(forecast.present, np.zeros((1, 3)), np.ones(1), reward)[0][0]


SURE = {"sensors__s__detection_probability": 1.0, "sensors__s__clutter": 0.0}


def test_ideal_scan_reward_is_the_hellinger_distance_of_the_gaussians():
    before, after = 4.0, 1 / (1 / 4 + 1)
    affinity = np.sqrt(2 * np.sqrt(before * after) / (before + after))
    reward = reward_from_origin(forecast_of_one_target(**SURE), rewards.Renyi(0.5))
    assert reward == pytest.approx(2 * (1 - affinity), rel=1e-3)


def test_expected_kl_over_sampled_scans_is_the_mutual_information():
    forecast = forecast_of_one_target(filter__type="lmb", planner__sampled_scans=600, **SURE)
    assert reward_from_origin(forecast, rewards.Renyi(1.0)) == pytest.approx(
        np.log(5) / 2, abs=0.07
    )


def test_pent_matches_its_formula():
    forecast = forecast_of_one_target(sensors__s__detection_probability=0.8, sensors__s__clutter=20)
    support = 0.8 * norm.pdf(0, 0, np.sqrt(5))
    expected = 0.2 + 0.8 * support / (0.1 + support)
    assert reward_from_origin(forecast, rewards.pent) == pytest.approx(expected, rel=1e-3)
