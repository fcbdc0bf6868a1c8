import numpy as np
import pytest
from core_support import configured, distances_to

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.simulation.closed_loop import run_closed_loop
from phd_sensor_control.simulation.simulation import Simulation


def settled_ospa(name, seeds, **overrides):
    config, scores = load_config(name, overrides), []
    for seed in seeds:
        for step in list(run_closed_loop(config, seed))[25:]:
            positions = np.reshape([e.position for e in step.estimates], (-1, 2)).T
            scores.append(ospa(positions, step.truth.positions, 100, 2).total)
    return np.mean(scores)


def test_the_papers_ranking_of_policies():
    renyi, pent, random = (
        settled_ospa("paper", range(4), **{"planner.policy": policy})
        for policy in ("renyi", "pent", "random")
    )
    assert renyi < 25
    assert min(pent, random) > 2.5 * renyi


@pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
def test_every_filter_beats_the_papers_method(kind):
    assert settled_ospa("default", range(3), **{"filter.type": kind}) < 6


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
