import numpy as np
import pytest
from core_support import configured, distances_to

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.evaluation.safety import SafetyCheck
from phd_sensor_control.filters.kalman import squared_distance
from phd_sensor_control.simulation.closed_loop import run_closed_loop
from phd_sensor_control.simulation.simulation import Simulation


def settled_ospa(name, runs, **overrides):
    """The mean after step 25, of each run."""
    config, scores = load_config(name, overrides), []
    for seed in range(runs):
        for step in list(run_closed_loop(config, seed))[25:]:
            positions = np.reshape([e.position for e in step.estimates], (-1, 2)).T
            scores.append(ospa(positions, step.truth.positions, 100, 2).total)
    return np.reshape(scores, (runs, -1)).mean(axis=1)


@pytest.mark.parametrize(
    ("policy", "mean", "deviation"), [("renyi", 17, 6), ("random", 69, 13), ("pent", 86, 6)]
)
def test_the_papers_ranking_of_policies(policy, mean, deviation):
    """Means and deviations are those of 200 runs. The margin is five standard errors."""
    scores = settled_ospa("paper", 4, **{"planner.policy": policy})
    assert scores.mean() == pytest.approx(mean, abs=5 * deviation / np.sqrt(len(scores)))


@pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
def test_every_filter_beats_the_papers_method(kind):
    # Half of all runs score under 1.9 m, and one in eight over 3 m. Four of seven do so once in
    # 160 times.
    assert np.median(settled_ospa("default", 7, **{"filter.type": kind})) < 3.0


@pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
@pytest.mark.parametrize(
    "planning",
    [
        {"planner.policy": "lookahead", "planner.budget": 16},
        {"planner.sampled_scans": 2},
        {"robot.count": 2},
    ],
)
def test_every_filter_works_with_each_way_of_planning(kind, planning):
    *_, last = run_closed_loop(load_config("default", {"filter.type": kind, **planning}), 0, 24)
    assert np.median(distances_to(last.estimates, last.truth.positions.T)) < 10


def test_every_policy_meets_the_same_targets():
    renyi, random = (
        list(run_closed_loop(load_config("room", {"planner.policy": policy}), 3, 30))[-1]
        for policy in ("renyi", "random")
    )
    assert renyi.poses != random.poses
    np.testing.assert_array_equal(renyi.truth.positions, random.truth.positions)


def test_the_robot_gets_past_a_panel_that_is_on_no_map_without_touching_it():
    world = {"rooms": 0, "furniture": 0, "people": 0, "starts": [1, 2, 0], "steps": 200}
    settings = {f"world.{key}": value for key, value in world.items()}
    settings |= {"area.x": [0, 14], "area.y": [0, 4], "world.boxes": [3, 2, 0.1, 1, 0]}
    config = load_config("building", settings)
    safety = SafetyCheck(config)
    for step in run_closed_loop(config, 0):
        safety.add(step.poses, [None])
        if step.poses[0].x > 4:
            break
    assert step.poses[0].x > 4
    assert 0 < safety.obstacle_clearance < 1.5


def test_targets_appear_and_leave_on_time():
    config = configured(world__targets=[0, 0, 1, 0], world__target_times=[2, 4])
    simulation, seen = Simulation(config, 0), []
    for _ in range(5):
        simulation.advance(1.0)
        seen.append(simulation.truth().positions[0].tolist())
    assert seen == [[], [0], [1], [2], []]


def test_wanderers_come_and_go_and_never_enter_a_wall():
    simulation, ids = Simulation(load_config("room", {"world.speed": 0.3}), 0), set()
    for _ in range(1200):
        simulation.advance(0.5)
        truth = simulation.truth()
        ids.update(truth.ids.tolist())
        assert len(truth.ids) <= 6
        assert not simulation.walls.occupied(truth.positions).any()
    assert len(ids) > 6


def test_the_sonar_examples_ellipses_hold_people_who_walk():
    room = {"area.x": [0, 8], "area.y": [0, 6], "world.starts": [3, 3, 0], "scan_period": 0.25}
    room["world.walls"] = [0, 0, 8, 0, 8, 0, 8, 6, 8, 6, 0, 6, 0, 6, 0, 0]
    config = load_config("sonar", {**room, "world.people": 2, "world.steps": 80})
    holds_someone = [
        squared_distance(step.truth.positions.T - e.position, e.covariance[:2, :2]).min() < 5.99
        for step in run_closed_loop(config, 3)
        for e in step.estimates
    ]
    assert len(holds_someone) > 50
    assert np.mean(holds_someone) > 0.8


def test_a_radio_that_reaches_everywhere_does_not_end_the_search_for_targets_without_a_tag():
    sensors = {
        "eye": {"bearings": True, "max_range": 4, "clutter": 0.01},
        "radio": {"returns": "one", "max_range": 40, "topics": ["tag"], "tags": ["0"]},
    }
    settings = {f"sensors__{n}__{k}": v for n, own in sensors.items() for k, v in own.items()}
    found = []
    for seed in range(4):
        places = np.random.default_rng(seed).uniform(2, 22, (6, 2))
        config = configured(
            scan_period=0.5,
            area__x=[0, 24],
            area__y=[0, 24],
            filter__type="lmb",
            filter__survival=0.9999,
            filter__birth_rate=0.002,
            motion__model="static",
            robot__speed=1.0,
            world__starts=[2, 2, 0],
            world__targets=np.hstack([places, 0 * places]).ravel(),
            **settings,
        )
        *_, last = run_closed_loop(config, seed, 500)
        tracks = np.array([estimate.position for estimate in last.estimates])
        found += list(np.hypot(*(places[:, None] - tracks).T).min(axis=0) < 1)
    # One target in a hundred is missed, so three of these 24 are in one trial of 500.
    assert found.count(False) < 3
