from dataclasses import replace

import numpy as np
import pytest
from core_support import configured
from planner_support import YARD, belief_after, belief_of, blob, map_of
from scipy.stats import norm

from phd_sensor_control.control.forecast import Forecast, Imagination
from phd_sensor_control.control.forecast_model import ForecastModel
from phd_sensor_control.control.rewards import Renyi, pent
from phd_sensor_control.control.tasking.focus import coarsened
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.area import Area
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.sensor import build_sensors
from phd_sensor_control.models.terrain import Terrain

STILL = {
    "motion__model": "static",
    "filter__survival": 1.0,
    "filter__birth_rate": 1e-12,
    "sensors__s__max_range": 200,
    "sensors__s__range_std": 1.0,
    "sensors__s__clutter": 0.0,
    "sensors__s__detection_probability": 1.0,
}
WANDERING = {"motion__matrix": [0, 0, 0, 0], "motion__state_noise": [1, 1]}


def forecast_of(belief, settings, walls=None, **imagination):
    config = configured(**settings)
    sensors, motion = build_sensors(config.sensors), build_motion(config.motion)
    terrain = Terrain(Area.from_settings(config.area), walls)
    model = ForecastModel(sensors, motion, terrain, config.filter, config.scan_period)
    return Forecast(belief, model, Imagination(**imagination), np.random.default_rng(0))


def gaussian_at(x):
    """On the x axis, with a spread of 2 m; its first particle is its mean."""
    return np.roll([norm.ppf((np.arange(2000) + 0.5) / 2000, x, 2), np.zeros(2000)], 1000, axis=1)


def reward_from_origin(forecast, reward, delay=1.0):
    return forecast.evaluate(forecast.present, np.zeros((1, 3)), np.array([delay]), reward)[0][0]


def what_if_after(forecast, delay):
    seen = []
    reward_from_origin(forecast, lambda what_if: seen.append(what_if) or np.zeros(1), delay)
    return seen[0]


def hellinger(looks=1):
    """Between the Gaussian target and its posterior after ranges with a noise of 1 m."""
    before, after = 4.0, 1 / (1 / 4 + looks)
    return 2 * (1 - np.sqrt(2 * np.sqrt(before * after) / (before + after)))


def test_ideal_scan_reward_is_the_hellinger_distance_of_the_gaussians():
    forecast = forecast_of(belief_of([gaussian_at(100)]), STILL)
    assert reward_from_origin(forecast, Renyi(0.5)) == pytest.approx(hellinger(), rel=1e-3)


def test_a_blob_is_judged_as_well_by_few_particles_and_a_ring_keeps_all():
    angles = np.linspace(0, 2 * np.pi, 2000)
    belief = belief_of([gaussian_at(100), 30 * np.array([np.cos(angles), np.sin(angles)])])
    forecast = forecast_of(belief, STILL)
    coarse = coarsened(belief, forecast.model, horizon=1.0)
    assert coarse.group_sizes.tolist() == [250, 2000]
    assert coarse.weights.sum() == pytest.approx(2)
    reward = reward_from_origin(forecast_of(coarse, STILL), Renyi(0.5))
    assert reward == pytest.approx(hellinger(), rel=0.02)

    wandering = forecast_of(belief, {**STILL, "motion__model": "linear", **WANDERING}).model
    assert coarsened(belief, wandering, horizon=1000.0).group_sizes.tolist() == [2000, 2000]


def test_looks_along_a_route_add_up_as_in_a_kalman_filter():
    forecast = forecast_of(belief_of([gaussian_at(100)]), STILL)
    delays, previous = np.array([9.0, 1.0, 3.0, 9.0]), np.array([2, -1, 1, -1])
    rewards, _ = forecast.evaluate(
        forecast.present, np.zeros((4, 3)), delays, Renyi(), False, previous
    )
    assert rewards == pytest.approx([hellinger(looks) for looks in (3, 1, 2, 1)], rel=1e-3)


def test_expected_kl_over_sampled_scans_is_the_mutual_information():
    forecast = forecast_of(belief_of([gaussian_at(100)], "lmb"), STILL, samples=600)
    # One scan's divergence has a standard deviation of 0.8 / sqrt(2).
    margin = 4 * 0.8 / np.sqrt(2 * 600)
    assert reward_from_origin(forecast, Renyi(1.0)) == pytest.approx(np.log(5) / 2, abs=margin)


def test_pent_as_published_matches_its_formula():
    changes = {"sensors__s__detection_probability": 0.8, "sensors__s__clutter": 20}
    forecast = forecast_of(
        belief_of([gaussian_at(100)]), {**STILL, **changes, "filter__extraction": "paper"}
    )
    support = 0.8 * norm.pdf(0, 0, np.sqrt(5))
    expected = 0.2 + 0.8 * support / (0.1 + support)
    assert reward_from_origin(forecast, pent) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "scans", "chance"),
    [
        ({"sensors__s__detection_probability": 0.05}, 1, 0.05),
        ({"sensors__s__detection_probability": 0.05}, 10, 1 - 0.95**10),
        ({"sensors__s__returns": "one", "sensors__s__revisit_time": 2.0}, 1, 1 - np.exp(-0.05)),
        ({"sensors__s__detection_probability": 0.05, "filter__extraction": "paper"}, 1, 1.0),
    ],
)
def test_a_weak_sensor_earns_only_as_often_as_it_detects(settings, scans, chance):
    belief = belief_of([gaussian_at(100), gaussian_at(150)], "lmb")
    forecast = forecast_of(belief, {**STILL, **settings}, scans=scans)
    # A miss says nothing about a sure track, and a hit narrows it as for any sensor.
    of_a_hit = -2 * np.log(1 - hellinger() / 2)
    assert reward_from_origin(forecast, Renyi()) == pytest.approx(2 * chance * of_a_hit, rel=1e-2)


@pytest.mark.parametrize("samples", [0, 3])
def test_a_sonar_ranges_only_the_nearest_target_and_sees_nothing_behind_it(samples):
    belief = belief_of([gaussian_at(100), gaussian_at(150)])
    forecast = forecast_of(belief, {**STILL, "sensors__s__returns": "nearest"}, samples=samples)
    what_if = what_if_after(forecast, 1.0)
    assert what_if.after.known.particles[0, 2000:] == pytest.approx(1 / 2000)
    # Only the near target's far tail is hidden by its own echo.
    assert samples or 0.7 < Renyi()(what_if) / hellinger() < 1


def test_each_particle_keeps_one_trajectory_whose_spread_is_the_motion_models():
    forecast = forecast_of(belief_of([blob([0, 0, 0, 0], 0.0, 4000)]), {"motion__noise": 0.5})
    later, earlier, just_after = (what_if_after(forecast, t).states[0] for t in (13.2, 6.6, 6.601))
    assert np.abs(just_after - earlier).max() < 0.02
    # Of integrated white noise. The margin is five standard errors.
    variance, covariance = 0.5 * 6.6**3 / 3, 0.5 * 6.6**2 * (3 * 13.2 - 6.6) / 6
    assert np.cov(earlier, later)[0] == pytest.approx(
        [variance, covariance], rel=5 * np.sqrt(2.3 / 2000)
    )


def test_particles_and_estimates_stay_on_their_side_of_a_wall():
    belief, walls = belief_of([blob([1, 0, 1, 0])]), map_of([(3, -10, 3, 10)])
    settings = {"motion__noise": 1e-4, "sensors__s__detection_probability": 1.0}
    what_if = what_if_after(forecast_of(belief, settings, walls), 6.0)
    assert what_if.states[0].max() < 3
    assert what_if.after.known.particles.sum() > 0.5


@pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
def test_survival_compounds_over_the_delay(kind):
    forecast = forecast_of(belief_of([gaussian_at(100)], kind), {**STILL, "filter__survival": 0.9})
    assert what_if_after(forecast, 7.0).before.known.particles.sum() == pytest.approx(0.9**7)


def test_undetected_targets_regrow_as_they_do_in_the_filter():
    settings = {"motion__model": "static", **YARD}
    config = configured(**settings)
    exact = Tracker(config, np.random.default_rng(0)).undetected
    exact.wear(exact.centres[0] < 0)
    forecast = forecast_of(replace(belief_after(config), undetected=exact.grid()), settings)
    exact.regrow(20.0)
    assert what_if_after(forecast, 20.0).before.undetected[0] == pytest.approx(
        exact.grid().mass.ravel(), rel=1e-5
    )
