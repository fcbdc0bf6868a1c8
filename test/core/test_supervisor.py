"""Each rule on when a robot may drive: it stops in time, names the cause, and recovers."""

import math
from dataclasses import replace

import numpy as np
import pytest

from phd_sensor_control.config import load_config
from phd_sensor_control.control.driving.supervisor import Freshness, Limits, Orders, Supervisor
from phd_sensor_control.models.area import Area
from phd_sensor_control.models.geometry import Pose

STEP = 0.05
ROUTE = np.array([[0.0, 0.0], [100.0, 0.0]])


class Run:
    """A robot on a straight route, which obeys its supervisor."""

    def __init__(self, name="lidar", speed=0.5, **settings):
        self.config = load_config(name, {"ros.driver": "follower", **settings})
        self.supervisor = Supervisor(self.config, 0.0)
        self.speed, self.x, self.steady, self.now = speed, 0.0, 0.0, 1000.0
        self.hazard = ""
        self.go(2.0)

    def go(self, seconds, rate=1.0, fix=lambda run: (run.now, Pose(run.x, 0.0)), problem=""):
        """The steady time at which it stopped, from now."""
        began, stopped = self.steady, math.inf
        for _ in range(round(seconds / STEP)):
            self.steady, self.now = self.steady + STEP, self.now + rate * STEP
            self.supervisor.observe(self.now, self.steady, fix(self), problem)
            self.hazard = self.following()
            speed = 0.0 if self.hazard else self.speed
            self.supervisor.note_command(speed, 0.0)
            self.x += speed * STEP
            stopped = min(stopped, self.steady - began) if self.hazard else math.inf
        return stopped

    def following(self, **changes):
        orders = Orders(self.now, ROUTE, nav2_is_running=False)
        return self.supervisor.following_hazard(replace(orders, **changes))

    def planning(self, **changes):
        known = Freshness(self.now, "", self.now, False, "")
        return self.supervisor.planning_hazard(replace(known, **changes))


@pytest.mark.parametrize("speed", [0.1, 0.5, 2.0])
@pytest.mark.parametrize("gyro", [0.0, 0.3])
def test_a_frozen_pose_with_fresh_stamps_is_left_within_half_a_metre(speed, gyro):
    run = Run(speed=speed)
    frozen = run.x
    run.go(25, fix=lambda run: (run.now, Pose(frozen, 0.0, gyro * run.steady)))
    assert run.x - frozen < 0.5
    assert "the pose is frozen" in run.hazard
    assert run.go(1) == math.inf


def set_off(top_speed, gain, obeys_limit, seconds=6.0, is_frozen=False):
    """From rest. The metres driven, and whether the pose was ever taken for frozen."""
    supervisor, x, speed, was_frozen = Supervisor(load_config("lidar"), 0.0), 0.0, 0.0, False
    for now in np.arange(1.0, 1.0 + seconds, STEP):
        supervisor.observe(now, now, (now, Pose(0.0 if is_frozen else x, 0.0)))
        was_frozen |= supervisor.pose_is_frozen
        limit = supervisor.trusted_speed if obeys_limit else math.inf
        supervisor.note_command(asked := 0.0 if was_frozen else min(top_speed, limit), 0.0)
        speed = min(asked, speed + gain * STEP)
        x += speed * STEP
    return x, was_frozen


@pytest.mark.parametrize("driver", ["follower", "nav2"])
@pytest.mark.parametrize("gain", [0.1, 0.3, 3.0])
@pytest.mark.parametrize("top_speed", [0.2, 1.2, 2.5])
def test_a_heavy_base_is_not_taken_for_frozen_and_is_hardly_held_back(top_speed, gain, driver):
    distance, was_frozen = set_off(top_speed, gain, driver == "follower")
    rising = min(top_speed / gain, 6.0)
    assert not was_frozen
    assert distance > 0.97 * (gain * rising**2 / 2 + top_speed * (6.0 - rising))


@pytest.mark.parametrize("top_speed", [0.2, 2.5])
def test_an_agile_base_whose_pose_is_frozen_from_the_start_gets_nowhere(top_speed):
    distance, was_frozen = set_off(top_speed, 99.0, obeys_limit=True, is_frozen=True)
    assert was_frozen
    assert distance < 0.3


def test_a_robot_whose_motors_were_off_drives_again_after_a_pause():
    run = Run()
    assert run.go(3, fix=lambda run: (run.now, Pose(0.0, 0.0))) < 1
    run.supervisor.note_pause()
    assert run.following() == ""


def test_turning_that_does_not_show_is_stopped_too():
    supervisor = Supervisor(load_config("lidar"), 0.0)
    for now in np.arange(1, 30) * 0.11:
        supervisor.observe(now, now, (now, Pose(0.0, 0.0)))
        supervisor.note_command(0.0, 1.0)
        assert supervisor.pose_is_frozen == (now > 2.25)


def test_poses_that_come_late_are_not_taken_for_frozen():
    run = Run(speed=0.0)
    run.speed, start = 1.0, run.now

    def late(run):
        return run.now - 0.8, Pose(max(run.now - 0.8 - start, 0.0), 0.0)

    for _ in range(40):
        assert run.go(STEP, fix=late) == math.inf


def test_a_fast_robot_with_slow_localisation_is_not_taken_for_frozen():
    run = Run(speed=2.0)

    def twice_a_second(run):
        age = run.now % 0.5
        return run.now - age, Pose(round(run.x - 2.0 * age, 6), 0.0)

    for _ in range(100):
        assert run.go(STEP, fix=twice_a_second) == math.inf


def test_a_clock_that_stops_stops_the_robot_within_the_timeout():
    run = Run()
    assert run.go(3, rate=0.0) <= 1.0
    assert "the clock has stopped" in run.hazard
    assert run.go(STEP) == math.inf


def test_a_slow_simulation_is_no_stopped_clock():
    assert Run().go(5, rate=0.05) == math.inf


def test_a_clock_that_steps_back_stops_the_robot_at_once_and_for_a_moment():
    run = Run()
    run.now -= 3600
    assert run.go(0.5) == pytest.approx(STEP)
    assert "stepped back" in run.hazard
    assert run.go(1) == math.inf


def test_refused_poses_stop_the_robot_within_the_timeout_and_are_named():
    run = Run()
    last = (run.now, Pose(run.x, 0.0))
    assert run.go(2, fix=lambda _: last, problem="its quaternion is zero") <= 1.0
    assert "its quaternion is zero" in run.hazard
    assert run.go(STEP) == math.inf


def test_a_pose_from_the_future_is_not_driven_on():
    run = Run()
    assert run.go(1, fix=lambda run: (run.now + 3600, Pose(run.x, 0.0))) == pytest.approx(STEP)
    assert "stamped +3600.0 s" in run.hazard


@pytest.mark.parametrize(
    ("name", "settings", "has_map", "drives"),
    [
        ("radio", {}, False, False),
        ("radio", {}, True, True),
        ("radio", {"ros.area_is_clear": True}, False, True),
        ("radio", {"ros.driver": "nav2"}, False, True),
        ("lidar", {}, False, True),
        ("sonar", {}, False, True),
    ],
)
def test_a_robot_that_sees_no_obstacles_needs_a_map_or_a_clear_area(
    name, settings, has_map, drives
):
    hazard = Run(name, **settings).planning(has_map=has_map)
    assert hazard == "" if drives else "ros.area_is_clear" in hazard


def test_a_new_planner_first_listens_for_a_map():
    run = Run()
    run.supervisor = Supervisor(run.config, run.steady)
    run.go(0.5)
    assert "listening for a map" in run.planning()
    assert run.planning(has_map=True) == ""
    assert run.planning(has_map=True, map_problem="dropped the map") == "dropped the map"


@pytest.mark.parametrize(
    ("path", "breach"),
    [
        ([(1, 1), (9, 1)], ""),
        ([(1, 1), (11, 1)], "out of the area"),
        ([(-1, 1), (1, 1)], ""),
        ([(-1, 1), (-2, 1)], "out of the area"),
        ([(3, 4.2), (7, 4.2)], "inside a target's standoff"),
        ([(3, 3.9), (7, 3.9)], ""),
        ([(4.5, 5), (3, 5)], ""),
        ([(4.5, 5), (4.7, 5)], "inside a target's standoff"),
    ],
)
def test_a_path_keeps_the_limits_or_leads_back_within_them(path, breach):
    fence = Area(np.array([[0, 10, 10, 0], [0, 0, 10, 10]]))
    assert Limits(fence, np.array([[5.0], [5.0]]), 1.0).breach(np.array(path, float)) == breach
