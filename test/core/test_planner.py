import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from core_support import configured, exact_scan

from phd_sensor_control.config import ConfigError, load_config
from phd_sensor_control.control.candidates import Moves
from phd_sensor_control.control.follower import steer
from phd_sensor_control.control.lookahead import Lookahead
from phd_sensor_control.control.planner import Planner
from phd_sensor_control.control.rewards import Renyi
from phd_sensor_control.filters.belief import Estimate
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.filters.undetected import cell_centres
from phd_sensor_control.models.geometry import Pose, distance_to_segments
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.randomness import stream
from phd_sensor_control.simulation.closed_loop import run_closed_loop

HERE = Pose(0, 0)
YARD = {"area__x": [-10, 10], "area__y": [-10, 10], "sensors__s__max_range": 3.0}


def belief_after(config, targets=(), pose=HERE):
    tracker = Tracker(config, stream(0, "filter"))
    for step in range(6):
        tracker.process(exact_scan(step / 10, pose, targets, bearings=True))
    return tracker.belief()


def unsearched_only_near(belief, x, y):
    grid = belief.undetected
    near = np.hypot(*(cell_centres(grid) - [[x], [y]])).reshape(grid.mass.shape) < 1.5
    return replace(belief, undetected=replace(grid, mass=near * grid.ceiling))


def planner_for(config, walls=None, **own):
    return Planner(config, stream(0, "planner"), walls, **own)


def test_the_papers_seventeen_candidates_and_none_outside_the_area():
    config, corner = load_config("paper"), Pose(10, 10)
    candidates = Moves(config, choose_headings=False).candidates(corner)
    assert len(np.unique(candidates[:, :2].round(6), axis=0)) == 17
    assert set(np.hypot(*(candidates[:, :2] - 10).T).round(6)) == {0, 50, 100}
    (decision,) = planner_for(config).plan(belief_after(config, pose=corner), [corner], 1.0)
    assert (np.isfinite(decision.rewards) == (candidates[:, :2] > 0).all(axis=1)).all()


def test_goes_where_nobody_has_looked_and_faces_it():
    config = configured(sensors__s__field_of_view=1.0, **YARD)
    belief = unsearched_only_near(belief_after(config), 0, -3)
    goal = planner_for(config).plan(belief, [HERE], 1.0)[0].goal
    assert np.cos(np.arctan2(-3 - goal.y, -goal.x) - goal.yaw) > 0.85


def test_lookahead_crosses_dull_ground_within_its_budget():
    config = configured(planner__horizon=4, planner__budget=240, **YARD)
    belief, evaluated = unsearched_only_near(belief_after(config), -7.5, 0), []

    def counted(what_if):
        evaluated.append(len(what_if.poses))
        return Renyi()(what_if)

    assert planner_for(config).plan(belief, [HERE], 1.0)[0].rewards.max() == 0
    planner = planner_for(config, policy=Lookahead(counted, config.planner))
    assert planner.plan(belief, [HERE], 1.0)[0].goal.x < -1
    assert 17 < sum(evaluated) <= 17 + 240


def test_a_second_robot_leaves_the_first_ones_ground_alone():
    config = configured(robot__count=2, robot__motion="jump", **YARD)
    first, second = planner_for(config).plan(belief_after(config), [HERE, HERE], 1.0)
    assert first.goal.distance_to(second.goal) > 2.5


def test_holds_a_goal_until_it_is_clearly_beaten_or_reached():
    config = configured(**YARD)
    planner, blank = planner_for(config), belief_after(config)
    east, west = unsearched_only_near(blank, 4, 0), unsearched_only_near(blank, -4, 0)
    first = planner.plan(east, [HERE], 1.0)[0]
    held = planner.plan(east, [Pose(0.3, 0)], 4.0)[0]
    assert (first.changed, held.changed, held.goal) == (True, False, first.goal)
    beaten = planner.plan(west, [Pose(0.5, 0)], 7.0)[0]
    assert beaten.changed and beaten.goal.x < 0
    assert planner.plan(east, [beaten.goal], 7.1)[0].changed


@pytest.mark.parametrize("driving", [True, False])
def test_a_goal_with_no_progress_is_dropped_for_another_direction(driving):
    config = configured(**YARD)
    planner, belief = planner_for(config), unsearched_only_near(belief_after(config), 4, 0)
    goals = [planner.plan(belief, [HERE], float(now), driving)[0].goal for now in range(1, 14)]
    assert len(set(goals[:10])) == 1
    assert (abs(goals[-1].yaw - goals[0].yaw) > 0.5) == driving


@pytest.mark.parametrize("value", [100, -1])
def test_keeps_its_radius_from_occupied_and_unknown_cells(value):
    config, cells = configured(**YARD), np.zeros((200, 200), dtype=np.int8)
    cells[:, 111] = value
    planner = planner_for(config, OccupancyMap(cells, 0.1, Pose(-10, -10)))
    (decision,) = planner.plan(belief_after(config), [HERE], 1.0)
    allowed = decision.candidates[np.isfinite(decision.rewards)]
    assert len(allowed) > 8
    assert allowed[:, 0].max() <= 1.1 - config.robot.radius


def test_keeps_its_distance_and_drops_a_goal_that_a_target_blocks():
    config = configured(sensors__s__bearings=True, motion__model="static", **YARD)
    planner = planner_for(config)
    goal = planner.plan(belief_after(config), [HERE], 1.0)[0].goal
    (decision,) = planner.plan(belief_after(config, [goal[:2]]), [HERE], 1.1)
    ends = decision.candidates[np.isfinite(decision.rewards), :2].T
    assert decision.changed
    assert distance_to_segments(np.array([goal[:2]]).T, np.zeros((2, 1)), ends).min() >= 1.0


@pytest.mark.parametrize(("pose", "why"), [(None, "unknown"), (Pose(10.5, 0), "outside the area")])
def test_stands_still_and_says_why(pose, why):
    config = configured(**YARD)
    (decision,) = planner_for(config).plan(belief_after(config), [pose], 1.0)
    assert decision.goal is None
    assert why in decision.status


def test_the_follower_turns_first_keeps_to_its_limits_and_stops():
    config = configured()
    assert steer(HERE, Pose(-2, 0.1), config, 0.1) == (0.0, config.robot.turn_rate)
    assert steer(HERE, Pose(2, 0), config, 0.1) == (config.robot.speed, 0.0)
    assert steer(HERE, Pose(0.05, 0), config, 0.1) == (0.0, 0.0)


def test_the_lawnmower_sweeps_the_whole_room():
    settings = {"planner.policy": "lawnmower", "world.wanderers": 0, "scan_period": 2.0}
    config = load_config("room", {**settings, "sensors.main.clutter": 0})
    least = np.inf
    for step in run_closed_loop(config, 0, 120):
        grid = step.belief.undetected
        least = np.minimum(least, grid.mass / grid.ceiling)
    assert (least < 0.5).mean() > 0.97


def test_the_documented_reward_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
    (tmp_path / "my_reward.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    monkeypatch.syspath_prepend(tmp_path)
    *_, last = run_closed_loop(load_config("default", {"planner.policy": "my_reward:sharpness"}), 0)
    assert np.hypot(*(last.truth.positions.mean(axis=1) - last.poses[0][:2])) < 300
    assert len(last.estimates) == 5


def test_a_reward_that_cannot_be_imported_is_refused():
    with pytest.raises(ConfigError, match="planner.policy: cannot import nowhere:reward"):
        planner_for(configured(planner__policy="nowhere:reward"))


def test_backs_away_from_a_near_target_in_steps_shorter_than_the_standoff():
    config = configured(
        sensors__s__bearings=True, motion__model="static", planner__step=0.2, **YARD
    )
    goal = planner_for(config).plan(belief_after(config, [(0.4, 0)]), [HERE], 1.0)[0].goal
    assert goal.x < 0


def test_no_goal_crosses_the_course_of_a_walker():
    config = configured(**YARD)
    walker = Estimate(0, np.array([1.5, -1.4, 0, 1.4]), np.eye(4), np.array([0, 1.4]), 1.0)
    (decision,) = planner_for(config).plan(
        replace(belief_after(config), estimates=(walker,)), [HERE], 1
    )
    assert decision.candidates[np.isfinite(decision.rewards), 0].max() <= 0.5


def test_a_robot_whose_pose_is_lost_is_still_avoided():
    config, other = configured(robot__count=2, **YARD), Pose(2, 0)
    planner, belief = planner_for(config), belief_after(config)
    planner.plan(belief, [None, other], 1.0)
    decision = planner.plan(belief, [HERE, None], 1.1)[0]
    allowed = decision.candidates[np.isfinite(decision.rewards)]
    assert min(other.distance_to(Pose(*row)) for row in allowed) > 2 * config.robot.radius
