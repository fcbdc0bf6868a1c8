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
    config = configured(planner__task="follow", sensors__s__bearings=True, **WALKERS)
    planner = planner_for(config)
    if task:
        planner.set_task(task)
    pose, belief, distances = HERE, two_targets(config), []
    for time in np.arange(0, 20, 0.5):
        (decision,) = planner.plan(replace(belief, time=time), [pose], time)
        assert decision.followed == followed and f"following track {followed}" in decision.status
        pose = glide(pose, decision, 0.5 * min(decision.speed, 1.0))
        distances.append(pose.distance_to(Pose(x, 0)))
    assert min(distances) > 1.0 and np.median(distances[10:]) < 2.1


def test_searches_until_its_tag_turns_up():
    config = configured(**WALKERS)
    planner = planner_for(config)
    planner.set_task(Task("follow", tag="c"))
    (decision,) = planner.plan(two_targets(config), [HERE], 0.0)
    assert decision.followed is None and decision.parts["search"] > 0
    assert "follow tag c" in decision.status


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
def test_only_a_target_that_nobody_named_is_exchanged_once_its_track_has_ended(task, followed):
    planner = planner_for(configured(**WALKERS))
    planner.set_task(task)
    planner.plan(belief_of([blob([2, 0, 0, 0])], ids=[1]), [HERE], 0.0)
    for time in (0.5, 1.0, 1.5):
        other = belief_of([blob([-6, 0, 0, 0])], ids=[5], time=time)
        (decision,) = planner.plan(other, [HERE], time)
    assert decision.followed == followed
