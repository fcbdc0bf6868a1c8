"""What Nav2 is sent, and what is made of its answers or of its silence."""

import math
from dataclasses import replace

import numpy as np
import pytest

from phd_sensor_control.control.decision import Decision
from phd_sensor_control.control.driving.dispatch import Dispatcher, GoalOutcome
from phd_sensor_control.control.driving.leash import Leash
from phd_sensor_control.control.driving.supervisor import Limits
from phd_sensor_control.control.routing.paths import distance_from
from phd_sensor_control.models.area import Area
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.settings.planning import PlannerSettings

STEP, SPEED = 0.2, 0.5
FREE = Limits(None, np.zeros((2, 0)), 1.0)
START, GOAL = Pose(0.0, 0.0), Pose(1.5, 0.0, 1.0)


def ask(dispatcher, now, pose=START, goal=GOAL, limits=FREE):
    return dispatcher.next_goal(pose, np.array([pose[:2], goal[:2]]), goal, limits, now)


def towards(pose, goal):
    share = min(1.0, SPEED * STEP / pose.distance_to(goal))
    return Pose(pose.x + share * (goal.x - pose.x), pose.y + share * (goal.y - pose.y))


@pytest.fixture
def dispatcher():
    return Dispatcher(SPEED, PlannerSettings())


def test_a_near_goal_is_sent_as_it_is_and_once_while_the_robot_moves(dispatcher):
    sent = [ask(dispatcher, k * STEP, Pose(k * 0.04, 0.0)) for k in range(30)]
    assert sent == [GOAL] + [None] * 29
    assert not dispatcher.is_ignored(30 * STEP)


def test_straight_drives_between_waypoints_keep_the_standoff_that_the_route_keeps(dispatcher):
    arc = [(6 + 1.2 * math.cos(a), 1.2 * math.sin(a)) for a in np.linspace(math.pi, 0, 9)]
    route, goal = np.array([(0, 0), *arc, (14, 0)]), Pose(14.0, 0.0, 2.0)
    limits, pose, sent = Limits(None, np.array([[6.0], [0.0]]), 1.0), START, []
    for step in range(200):
        if waypoint := dispatcher.next_goal(pose, route, goal, limits, step * STEP):
            assert distance_from(route, waypoint) < 1e-9
            sent.append(waypoint)
        if pose.distance_to(sent[-1]) < 0.25:
            break
        pose = towards(pose, sent[-1])
        assert pose.distance_to(Pose(6.0, 0.0)) >= 0.95
    assert sent[-1] == goal, "it arrived at a waypoint, and so stood still"
    assert len(sent) < step / 3, "waypoints followed the robot's every step"


@pytest.mark.parametrize("speed", [0.2, 0.5, 1.5])
def test_the_goal_stays_within_3_s_of_travel_and_outlasts_nav2s_second_of_delay(speed):
    dispatcher, goal, ahead = Dispatcher(speed, PlannerSettings()), Pose(100.0, 0.0), []
    for step in range(100):
        pose = Pose(step * STEP * speed, 0.0)
        ask(dispatcher, step * STEP, pose, goal)
        ahead.append(pose.distance_to(dispatcher.waypoint) / speed)
    assert max(ahead) == pytest.approx(3.0)
    assert min(ahead) > 2.2


def test_the_planners_own_goal_is_no_exception_to_the_reach(dispatcher):
    assert ask(dispatcher, 0.0, goal=Pose(1.7, 0.0, 1.0)) == pytest.approx((1.5, 0.0, 0.0))


def test_a_very_slow_robot_still_gets_a_goal_that_it_has_not_reached():
    assert ask(Dispatcher(0.05, PlannerSettings()), 0.0).x == pytest.approx(0.6)


def test_a_goal_that_was_lost_on_arrival_is_soon_sent_again_even_with_no_answer(dispatcher):
    ask(dispatcher, 0.0, goal=Pose(0.2, 0.0))
    times = [now for now in np.arange(1, 30) * STEP if ask(dispatcher, now)]
    assert times == pytest.approx([0.2, 0.6, 2.8, 5.0], abs=0.21)
    assert dispatcher.is_ignored(6.0)


def test_a_goal_that_succeeded_at_the_old_place_is_sent_again_at_once(dispatcher):
    for attempt in range(3):
        assert not dispatcher.failure
        assert ask(dispatcher, attempt * STEP) == GOAL
        dispatcher.report(GoalOutcome.ACCEPTED)
        dispatcher.report(GoalOutcome.SUCCEEDED)
    assert "stops short" in dispatcher.failure


def test_a_goal_that_was_reached_is_not(dispatcher):
    ask(dispatcher, 0.0)
    dispatcher.report(GoalOutcome.SUCCEEDED)
    assert not any(ask(dispatcher, step * STEP, Pose(1.3, 0.0, 0.8)) for step in range(1, 20))


def test_it_tries_until_the_navigator_is_active(dispatcher):
    times = []
    for now in np.arange(20) * STEP:
        if ask(dispatcher, now):
            times.append(now)
            dispatcher.report(GoalOutcome.REJECTED if now < 1.5 else GoalOutcome.ACCEPTED)
            assert dispatcher.is_rejected == (now < 1.5)
    assert times[:4] == pytest.approx([0.0, 0.6, 1.2, 1.8])
    assert not dispatcher.failure


def test_an_abort_is_reported_with_its_reason(dispatcher):
    ask(dispatcher, 0.0)
    dispatcher.report(GoalOutcome.ABORTED, "no valid path")
    assert dispatcher.failure == "Nav2 aborted the goal: no valid path"


def test_a_robot_that_heads_for_the_fence_is_stopped_before_it(dispatcher):
    limits = Limits(Area(np.array([[-1, 3, 3, -1], [-1, -1, 1, 1]])), FREE.targets, 1.0)
    for step in range(10):
        ask(dispatcher, step * STEP, pose := Pose(0.0, step * STEP * SPEED), limits=limits)
        dispatcher.check_course(None, limits)
        if dispatcher.failure:
            break
    assert "out of the area" in dispatcher.failure
    assert 0.6 < pose.y < 0.9


@pytest.mark.parametrize(("end", "fails"), [((1.5, 0.0), True), ((1.5, 3.0), False)])
def test_the_plan_for_our_goal_is_refused_before_the_robot_enters_a_standoff(
    dispatcher, end, fails
):
    limits = Limits(None, np.array([[1.0], [1.2]]), 1.0)
    ask(dispatcher, 0.0, limits=limits)
    dispatcher.check_course(np.array([(0.0, 0.0), (1.0, 0.5), end]), limits)
    assert ("standoff" in dispatcher.failure) == fails


ARC = np.column_stack([2 * np.sin(np.linspace(0, 2, 19)), 2 - 2 * np.cos(np.linspace(0, 2, 19))])
ON_AN_ARC = Decision(Pose(*ARC[-1], 2.0), route=ARC, speed=1.0, is_exact=True)


@pytest.mark.parametrize(("speed", "length"), [(1.0, 3.0), (np.inf, 3.0), (0.5, 0.65)])
def test_a_controller_gets_a_dense_path_that_is_short_where_the_robot_must_be_slow(speed, length):
    leash, choice = Leash(1.0), replace(ON_AN_ARC, speed=speed)
    path, yaw = leash.next_path(Pose(0.0, 0.0), choice, 0.0)
    steps = np.hypot(*np.diff(path, axis=0).T)
    assert steps.max() <= 0.05 and steps.sum() == pytest.approx(length, abs=0.01)
    assert np.hypot(path[:, 0], path[:, 1] - 2) == pytest.approx(2, abs=0.01)
    assert yaw == pytest.approx(length / 2, abs=0.06)
    assert leash.next_path(Pose(0.1, 0.0), choice, 0.1) is None
    assert leash.next_path(Pose(0.5, 0.06), choice, 0.5) is not None


def test_paths_outlast_the_last_arc_and_give_way_to_goals_if_the_controller_refuses_them():
    leash, plain = Leash(1.0), replace(ON_AN_ARC, is_exact=False)
    assert not leash.is_needed(plain, 0.0)
    assert leash.is_needed(ON_AN_ARC, 1.0) and leash.is_needed(plain, 3.0)
    assert not leash.is_needed(plain, 7.0)
    for time in np.arange(10, 13, 0.5):
        assert leash.is_needed(ON_AN_ARC, time) and leash.next_path(Pose(0, 0), ON_AN_ARC, time)
        leash.report(GoalOutcome.ABORTED)
    assert not leash.is_needed(ON_AN_ARC, 13.0)
    assert leash.is_needed(ON_AN_ARC, 44.0)
