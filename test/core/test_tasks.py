from dataclasses import replace

import numpy as np
import pytest
from core_support import configured
from planner_support import (
    HERE,
    YARD,
    belief_after,
    belief_of,
    blob,
    glide,
    map_of,
    planner_for,
    search_empty_ground,
)

from phd_sensor_control.control.planner import Task
from phd_sensor_control.models.geometry import Pose

WALKERS = {"scan_period": 0.5, "robot__speed": 1.0, "motion__noise": 0.02, **YARD}


def two_targets(config):
    clouds = [blob([4, 0, 0, 0]), blob([-4, 0, 0, 0])]
    return belief_of(
        clouds, undetected=belief_after(config).undetected, ids=[3, 7], tags=["a", "b"]
    )


def test_drives_into_a_polygon_and_stays_about_it():
    config = configured(scan_period=1.0, robot__speed=1.0, **YARD)
    planner = planner_for(config)
    planner.set_task(Task(polygon=(2, 2, 10, 2, 10, 10, 2, 10)))
    run = list(search_empty_ground(config, planner, [Pose(-8, -8)], 50))
    assert min(min(poses[0][:2]) for poses, _ in run[22:]) > 0
    assert max(min(poses[0][:2]) for poses, _ in run) > 6


def test_a_robot_inside_its_fence_drives_into_the_area():
    config = configured(planner__fence=[-30, -10, 10, -10, 10, 10, -30, 10], **YARD)
    assert planner_for(config).plan(belief_after(config), [Pose(-25, 0)], 1.0)[0].goal.x > -11


def test_one_robot_pauses_while_the_other_goes_on():
    config, poses = configured(robot__count=2, **YARD), [HERE, Pose(3, 0)]
    planner, belief = planner_for(config), belief_after(config)
    planner.plan(belief, poses, 1.0)
    planner.set_task(Task("pause"), robot=1)
    first, second = planner.plan(belief, poses, 1.1)
    assert first.goal and second.goal is None and "paused" in second.status
    planner.reset()
    assert planner.tasks == [Task(), Task("pause")]
    planner.set_task(Task())
    assert planner.plan(belief, poses, 1.2)[1].goal


@pytest.mark.parametrize(
    ("task", "followed", "x"),
    [(None, 3, 4), (Task("follow", track=7), 7, -4), (Task("follow", tag="b"), 7, -4)],
)
def test_goes_to_the_standoff_from_the_target_that_it_is_told_to_follow(task, followed, x):
    config = configured(planner__task="follow", **WALKERS)
    planner = planner_for(config)
    if task:
        planner.set_task(task)
    (decision,) = planner.plan(two_targets(config), [HERE], 0.0)
    assert decision.followed == followed
    assert 1.0 < decision.goal.distance_to(Pose(x, 0)) < 2.1
    assert max(decision.parts, key=decision.parts.get) == "follow"


def test_searches_until_its_tag_turns_up():
    config = configured(**WALKERS)
    planner = planner_for(config)
    planner.set_task(Task("follow", tag="c"))
    (decision,) = planner.plan(two_targets(config), [HERE], 0.0)
    assert decision.followed is None and decision.parts["search"] > 0
    assert "follow tag c" in decision.status


def test_looks_for_a_lost_walker_round_the_corner_and_knows_it_under_a_new_id():
    config = configured(planner__task="follow", **WALKERS)
    planner, pose = planner_for(config, map_of([(-10, 1, 2, 1), (2, 1, 2, 10)])), Pose(-1, 0)
    grid, bystander = belief_after(config).undetected, blob([-3, 0, 0, 0])
    belief = belief_of([blob([3, 0.5, 0, 0.6]), bystander], undetected=grid, ids=[1, 2])
    for step in range(14):
        (decision,) = planner.plan(belief, [pose], step / 2)
        assert decision.followed == (None if step else 1)
        pose = glide(pose, decision, 0.5)
        belief = belief_of([bystander], undetected=grid, ids=[2], time=(step + 1) / 2)
        if pose.x > 2:
            break
    assert pose.x > 2
    found = belief_of([bystander, blob([3, 0.5 + 0.6 * belief.time, 0, 0.6])], ids=[2, 9])
    assert planner.plan(replace(found, time=belief.time), [pose], belief.time)[0].followed == 9


@pytest.mark.parametrize(
    ("arguments", "robot", "message"),
    [
        ({"kind": "dance"}, None, "one of search, follow or pause"),
        ({"track": 1}, None, "only a task to follow"),
        ({"kind": "follow", "track": 1, "tag": "a"}, None, "either a track or a tag"),
        ({"polygon": (0, 0, 1, 1)}, None, "three or more corners"),
        ({"polygon": (0, 0, 1, 0, 1, np.nan)}, None, "finite"),
        ({"polygon": (20, 0, 30, 0, 30, 5)}, None, "must overlap"),
        ({}, 1, "no robot 1"),
    ],
)
def test_a_bad_task_is_refused_and_changes_nothing(arguments, robot, message):
    planner = planner_for(configured(planner__task="follow", **YARD))
    with pytest.raises(ValueError, match=message):
        planner.set_task(Task(**arguments), robot)
    assert planner.tasks == [Task("follow")]


@pytest.mark.parametrize(
    ("task", "followed"), [(Task("follow"), 5), (Task("follow", track=1), None)]
)
def test_only_a_target_that_nobody_named_is_exchanged_once_its_place_is_found_empty(task, followed):
    planner = planner_for(configured(**WALKERS))
    planner.set_task(task)
    planner.plan(belief_of([blob([2, 0, 0, 0])], ids=[1]), [HERE], 0.0)
    for time in (0.5, 1.0, 1.5):
        other = belief_of([blob([-6, 0, 0, 0])], ids=[5], time=time)
        (decision,) = planner.plan(other, [HERE], time)
    assert decision.followed == followed


def test_a_copy_of_the_followed_track_takes_its_place():
    planner = planner_for(configured(**WALKERS))
    planner.set_task(Task("follow", track=1))
    planner.plan(belief_of([blob([2, 0, 0, 0]), blob([2.2, 0, 0, 0])], ids=[1, 4]), [HERE], 0.0)
    copy = belief_of([blob([2.2, 0, 0, 0])], ids=[4], time=0.5)
    assert planner.plan(copy, [HERE], 0.5)[0].followed == 4
