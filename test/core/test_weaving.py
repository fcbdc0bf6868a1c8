"""Arcs, the divergence that is gathered along them, and how a robot drives among walkers."""

from dataclasses import replace

import numpy as np
import pytest
from core_support import configured
from planner_support import HERE, belief_of, blob, gap_to_walls, map_of, planner_for
from scipy.stats import multivariate_normal

from phd_sensor_control.config import load_config
from phd_sensor_control.control.forecast_model import ForecastModel
from phd_sensor_control.control.planner import Task
from phd_sensor_control.control.weaving.arcs import LOOKS, Arcs
from phd_sensor_control.control.weaving.futures import Futures
from phd_sensor_control.control.weaving.gathering import divergence, gathered
from phd_sensor_control.evaluation.safety import SafetyCheck
from phd_sensor_control.filters import kalman
from phd_sensor_control.models.geometry import Pose, wrap_angle
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.sensor import build_sensors
from phd_sensor_control.models.terrain import Terrain
from phd_sensor_control.settings.planning import RobotSettings
from phd_sensor_control.simulation.closed_loop import run_closed_loop

RANGES = {
    "robot__speed": 1.0,
    "robot__turn_rate": 1.5,
    "motion__noise": 0.03,
    "sensors__s__max_range": 30.0,
    "sensors__s__range_std": 0.1,
    "sensors__s__detection_probability": 0.8,
}


def model_of(config, walls=None):
    sensors, motion = build_sensors(config.sensors), build_motion(config.motion)
    return ForecastModel(sensors, motion, Terrain(None, walls), config.filter, config.scan_period)


def walker(state, stds, count=400):
    return np.random.default_rng(0).normal(state, stds, (count, 4)).T


@pytest.mark.parametrize("seed", range(5))
def test_every_arc_is_within_the_robots_speed_and_turn_rate(seed):
    rng = np.random.default_rng(seed)
    robot = RobotSettings(speed=rng.uniform(0.1, 3), turn_rate=rng.uniform(0.3, 3))
    arcs, start = Arcs(robot, 0.1), Pose(*rng.normal(0, 3, 3))
    poses, speeds = arcs.around(start)
    dt = arcs.duration / (poses.shape[1] - 1)
    steps = np.diff(poses[..., 0] + 1j * poses[..., 1])
    assert np.allclose(poses[:, 0, :2], start[:2])
    assert (np.abs(steps) <= speeds[:, None] * dt + 1e-9).all() and speeds.max() == robot.speed
    # Those that do not begin with a turn on the spot run along their heading from the start.
    yaws, steps = poses[: -arcs.pivots, :, 2], steps[: -arcs.pivots]
    turns = wrap_angle(np.diff(yaws))
    assert np.abs(turns).max() <= robot.turn_rate * dt + 1e-9
    assert np.allclose(wrap_angle(yaws[:, 0] - start.yaw), 0)
    assert np.allclose(wrap_angle(np.angle(steps) - yaws[:, :-1] - turns / 2), 0)


@pytest.mark.parametrize("alpha", [0.3, 0.5, 1.0])
def test_the_closed_form_is_the_mean_over_scans_of_the_integral(alpha):
    rng, before = np.random.default_rng(1), np.array([[1.0, 0.4], [0.4, 0.7]])
    slope, noise = np.array([[0.8, -0.6]]), np.array([[0.2]])
    grid = np.dstack(np.meshgrid(*[np.linspace(-7, 7, 141)] * 2))
    prior, found = multivariate_normal(cov=before).pdf(grid), []
    for reading in rng.normal(0, np.sqrt(slope @ before @ slope.T + noise).item(), 600):
        posterior = prior * np.exp(-((grid @ slope[0] - reading) ** 2) / (2 * noise.item()))
        posterior, shares = posterior / posterior.sum() + 1e-300, prior / prior.sum()
        if alpha == 1:
            found.append((posterior * np.log(posterior / shares)).sum())
        else:
            found.append(np.log((posterior**alpha * shares ** (1 - alpha)).sum()) / (alpha - 1))
    after = kalman.correct(kalman.Gaussian(np.zeros(2), before), slope, noise, np.zeros(1))[1]
    error = np.std(found) / np.sqrt(len(found))
    assert divergence(after, before, alpha) == pytest.approx(np.mean(found), abs=3 * error)


def test_what_an_arc_gathers_is_what_a_plain_kalman_filter_learns_on_it():
    config = configured(**RANGES)
    model, arcs = model_of(config), Arcs(config.robot, config.scan_period)
    belief = belief_of([walker([3, 1, 0, 0.5], 1e-4)])
    futures = Futures(belief, model, arcs.duration, np.random.default_rng(0))
    looks = arcs.around(HERE).looks[[0, 20, 37]]
    found, in_view = gathered(looks, futures, model, 1.0, 0.3)
    step, scans = model.motion.discretise(futures.step), 0.8 * futures.step / config.scan_period
    for poses, reward in zip(looks, found[:, 0], strict=True):
        seen = unseen = kalman.Gaussian(np.array([3, 1, 0, 0.5]), np.zeros((4, 4)))
        gains = []
        for pose in poses:
            seen, unseen = kalman.predict(seen, *step), kalman.predict(unseen, *step)
            way = np.append(seen.mean[:2] - pose[:2], [0, 0])[None]
            way /= np.linalg.norm(way)
            seen = kalman.correct(seen, way, np.array([[0.01 / scans]]), way @ seen.mean)
            sizes = [np.linalg.det(g.covariance[:2, :2] + 0.09 * np.eye(2)) for g in (unseen, seen)]
            gains.append(np.log(sizes[0] / sizes[1]) / 2)
        assert reward == pytest.approx(np.mean(gains), rel=0.02)
    assert (in_view == 1).all()


def test_nothing_is_gathered_through_a_wall():
    model = model_of(configured(**RANGES), map_of([(2, -10, 2, 10)]))
    futures = Futures(belief_of([walker([4, 0, 0, 0], 0.1)]), model, 3, np.random.default_rng(0))
    looks = np.array([[(0, 0, 0)] * LOOKS, [(6, 0, 0)] * LOOKS], dtype=float)
    found, in_view = gathered(looks, futures, model, 0.5, 0.3)
    assert found[0] == pytest.approx(0, abs=1e-9) and found[1] > 0.05
    assert in_view.ravel().tolist() == [0, 1]


@pytest.mark.parametrize("bearings", [False, True])
def test_it_weaves_after_a_walker_only_if_it_cannot_see_their_direction(bearings):
    planner = planner_for(configured(sensors__s__bearings=bearings, **RANGES))
    planner.set_task(Task("follow"))
    stds = [0.05, 0.05, 0.05, 0.05] if bearings else [0.05, 0.6, 0.05, 0.3]
    (decision,) = planner.plan(belief_of([walker([3, 0, 0.6, 0], stds)]), [HERE], 0.0)
    assert decision.is_exact and decision.route[-1, 0] > 0.5
    assert (np.abs(decision.route[:, 1]).max() > 0.8) == (not bearings)


@pytest.mark.parametrize("seed", range(6))
def test_an_arc_keeps_off_the_walls(seed):
    rng, walls = np.random.default_rng(seed), [(-10, 0.9, 10, 0.9), (1.5, -10, 1.5, -0.8)]
    planner = planner_for(configured(**RANGES), map_of(walls))
    belief = belief_of([walker([-3, -3, 0, 0], 0.4)])
    (decision,) = planner.plan(belief, [Pose(0, 0, rng.uniform(-3, 3))], 0.0)
    assert "arc" in decision.status
    assert gap_to_walls(decision.route, walls) > 0.3 + 0.05


@pytest.mark.parametrize("policy", ["renyi", "random"])
def test_it_slows_near_someone_whom_ranges_place_behind_it(policy):
    planner, speeds = planner_for(configured(planner__policy=policy, **RANGES)), []
    for distance in (0.62, 0.9, 3.0):
        planner.reset()
        (decision,) = planner.plan(belief_of([blob([-distance, 0, 0, 0])]), [HERE], 0.0)
        speeds.append(decision.speed)
    assert speeds[0] < 0.1 < speeds[1] < 0.55 and speeds[2] >= 0.55


def test_it_stays_slow_when_the_track_of_someone_near_fades_for_a_moment():
    planner, near = planner_for(configured(**RANGES)), belief_of([blob([-0.7, 0, 0, 0])])
    faded = replace(near, weights=near.weights / 10)
    steps = [(near, 0.0), (faded, 0.1), (faded, 2.0)]
    first, second, last = (planner.plan(b, [HERE], time)[0].speed for b, time in steps)
    assert first < second < 0.3 and last >= 1.0


@pytest.mark.parametrize("place", [(0.7, 0.0), (0.65, 0.2), (0.55, 0.4)])
def test_inside_a_standoff_no_arc_leads_nearer(place):
    person = np.array(place)
    belief = belief_of([walker([*person, 0, 0], 0.05), walker([6, 1, 0, 0], 0.5)])
    (decision,) = planner_for(configured(**RANGES)).plan(belief, [HERE], 0.0)
    assert decision.goal
    assert np.hypot(*(decision.route - person).T).min() > np.hypot(*person) - 0.03


def test_it_lets_someone_pass_who_may_be_touching_it_but_does_not_wait_for_ever():
    planner = planner_for(configured(**RANGES))
    belief = belief_of([walker([0.2, 0.05, 0, 0], 0.1), walker([6, 1, 0, 0], 0.5)])
    decisions = [planner.plan(belief, [HERE], time)[0] for time in np.arange(0, 32, 0.5)]
    assert not any(decision.goal for decision in decisions[:58])
    assert decisions[-1].goal and decisions[-1].speed < 0.1


def test_a_robot_far_away_does_not_prolong_the_wait_of_another():
    planner, poses = planner_for(configured(robot__count=2, **RANGES)), [HERE, Pose(-8.0, 0.0)]
    belief = belief_of([walker([0.2, 0.05, 0, 0], 0.1), walker([6, 1, 0, 0], 0.5)])
    decisions = [planner.plan(belief, poses, time)[0] for time in np.arange(0, 32, 0.5)]
    assert not any(decision.goal for decision in decisions[:58])
    assert decisions[-1].goal


def test_a_robot_that_stalls_on_its_arcs_tries_another_way():
    planner, belief = planner_for(configured(**RANGES)), belief_of([walker([5, 0, 0, 0], 0.3)])
    decisions = [planner.plan(belief, [HERE], time)[0] for time in np.arange(0, 14, 0.5)]
    assert "failed lately" not in decisions[10].refusals
    assert "failed lately" in decisions[-1].refusals


def test_in_the_hall_it_keeps_moving_touches_nobody_and_holds_all_three():
    config = load_config("hall")
    safety, errors = SafetyCheck(config, 0), []
    for step in run_closed_loop(config, 0, 450):
        safety.add(step.poses, [d.goal for d in step.decisions], step.people.positions)
        places = np.reshape([e.position for e in step.estimates], (-1, 2)).T
        gaps = np.hypot(*(step.truth.positions[:, :, None] - places[:, None]))
        errors.append(gaps.min(axis=1, initial=2.0))
    assert safety.unsafe_moves == 0 and safety.distance > 30
    assert np.median(errors[200:], axis=0).max() < 1.0
