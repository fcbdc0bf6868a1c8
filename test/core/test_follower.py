"""The follower keeps to its route, and stops for whatever a lidar or sonar has shown it."""

import math

import numpy as np
import pytest

from phd_sensor_control.config import Config
from phd_sensor_control.control.driving.follower import Follower, Halt
from phd_sensor_control.control.routing.paths import distance_from, point_along
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.sensing.coverage import Coverage
from phd_sensor_control.settings.planning import RobotSettings
from phd_sensor_control.settings.sensing import SensorSettings

PERIOD = 0.1
STRAIGHT = np.array([[0.0, 0.0], [6.0, 0.0]])
LIDAR = SensorSettings(input="laser", min_range=0.1), [Pose(0.0, 0.0)]
NARROW = SensorSettings(input="laser", field_of_view=0.5), [Pose(0.2, 0.0)]
FAR_SIGHTED = SensorSettings(input="laser", min_range=0.8), [Pose(0.0, 0.0)]
RING = (
    SensorSettings(input="range", returns="nearest", field_of_view=0.52),
    [Pose(0.15 * math.cos(a), 0.15 * math.sin(a), a) for a in np.arange(8) * math.tau / 8],
)


def drive(route, seconds, speed=0.5, things=lambda time: [], sensor=LIDAR, start=None, yaw=0.0):
    """The poses and commands of a run among point obstacles."""
    follower = Follower(Config(robot=RobotSettings(speed=speed)), PERIOD, must_see=True)
    pose, (settings, mounts), poses, commands = start or Pose(0.0, 0.0), sensor, [], []
    for time in np.arange(0, seconds, PERIOD):
        for unit, mount in enumerate(mounts):
            eye, width = pose.compose(mount), settings.field_of_view
            seen = [point for point in things(time) if is_visible(settings, eye, *point)]
            view = -width / 2, width / 2, settings.min_range, settings.max_range, True
            points = np.reshape(seen, (-1, 2)).T
            follower.see(
                Coverage(time, "main", unit, eye, mount, *view, np.full(2, np.inf), points), pose
            )
        commands.append(command := follower.steer(pose, route, yaw, time))
        poses.append(
            pose := pose.compose(Pose(command.linear * PERIOD, 0, command.angular * PERIOD))
        )
    return poses, commands


def is_visible(settings, eye, x, y):
    bearing = math.remainder(math.atan2(y - eye.y, x - eye.x) - eye.yaw, math.tau)
    is_far_enough = math.dist(eye[:2], (x, y)) >= settings.min_range
    return abs(bearing) <= settings.field_of_view / 2 and is_far_enough


def test_a_point_along_a_route_turns_its_corners_and_ends_with_it():
    route = np.array([[0.0, 0.0], [2.0, 0.0], [2.0, 0.0], [2.0, 3.0]])
    assert point_along(route, Pose(1.0, 0.2), 0.5) == pytest.approx((1.5, 0.0))
    assert point_along(route, Pose(1.0, 0.2), 2.0) == pytest.approx((2.0, 1.0))
    assert point_along(route, Pose(2.1, 2.0), 9.0) == pytest.approx((2.0, 3.0))


@pytest.mark.parametrize("speed", [0.2, 0.5, 1.0])
@pytest.mark.parametrize("seed", range(4))
def test_it_keeps_within_the_planners_margin_of_any_route_and_arrives(seed, speed):
    rng = np.random.default_rng(seed)
    headings = np.cumsum(rng.uniform(-math.pi / 2, math.pi / 2, 5))
    legs = rng.uniform(0.5, 2.0, 5) * np.array([np.cos(headings), np.sin(headings)])
    route = np.vstack([[0.0, 0.0], np.cumsum(legs.T, axis=0)])
    poses, commands = drive(route, 20 + 10 / speed, speed, start=Pose(0.0, 0.0, 3.0), yaw=1.0)
    assert max(distance_from(route, pose) for pose in poses) < 0.05
    assert math.dist(poses[-1][:2], route[-1]) <= 0.15
    assert poses[-1].yaw == pytest.approx(1.0, abs=0.15)
    assert commands[-1] == (0.0, 0.0, None)
    assert all(0 <= c.linear <= speed and abs(c.angular) <= 1.0 for c in commands)


@pytest.mark.parametrize("sensor", [LIDAR, NARROW, FAR_SIGHTED, RING])
@pytest.mark.parametrize("aside", [0.0, 0.17, -0.29])
def test_it_slows_and_stays_stopped_for_a_post_even_once_that_is_out_of_sight(sensor, aside):
    poses, commands = drive(STRAIGHT, 20, things=lambda _: [(3.0, aside)], sensor=sensor)
    least = max(0.45, sensor[0].min_range + 0.05)
    assert least < poses[-1].distance_to(Pose(3.0, aside)) < least + 0.2
    assert poses[-1].x < 3.0
    assert commands[-1] == (0.0, pytest.approx(0.0), Halt.OBSTACLE)
    braking = -np.diff([command.linear for command in commands]) / PERIOD
    assert braking.max() <= 0.51


@pytest.mark.parametrize("speed", [0.2, 0.5, 1.0])
def test_it_gets_round_the_corner_of_a_corridor_with_8_cm_to_spare(speed):
    line, gap = np.arange(0, 2.5, 0.02), 0.38
    outer = [(2 + gap - s, -gap) for s in line] + [(2 + gap, s - gap) for s in line]
    inner = [(2 - gap - s, gap) for s in line] + [(2 - gap, gap + s) for s in line]
    route = np.array([[0.0, 0.0], [2.0, 0.0], [2.0, 1.0]])
    poses, _ = drive(route, 20, speed, things=lambda _: outer + inner)
    assert math.dist(poses[-1][:2], route[-1]) <= 0.15


def test_it_drives_on_when_the_way_is_seen_to_be_free():
    poses, _ = drive(STRAIGHT, 25, things=lambda time: [(2.0, 0.0)] * int(time < 10))
    assert poses[99].x < 1.6
    assert poses[-1].x > 5.8


def test_a_missed_echo_does_not_start_it():
    poses, _ = drive(STRAIGHT, 15, things=lambda t: [(2.0, 0.0)] * (round(t / PERIOD) % 4 == 0))
    assert poses[-1].x < 1.6


@pytest.mark.parametrize(("aside", "speed"), [(0.33, 0.21), (0.4, 0.35), (0.5, 0.5)])
def test_it_passes_between_walls_the_slower_the_nearer_they_are(aside, speed):
    walls = [(x, side * aside) for x in np.arange(-1, 3, 0.02) for side in (1, -1)]
    _, commands = drive(STRAIGHT, 3, things=lambda _: walls)
    assert [command.linear for command in commands] == pytest.approx([speed] * 30, abs=0.01)


def test_it_stops_short_of_the_feet_that_reach_beyond_the_shins():
    poses, _ = drive(STRAIGHT, 15, things=lambda _: [(3.0, 0.1), (3.0, -0.1)])
    assert poses[-1].distance_to(Pose(3.0, 0.1)) > RobotSettings().radius + 0.18 + 0.05


@pytest.mark.parametrize("width", [0.9, 1.5])
@pytest.mark.parametrize("aside", [0.0, 0.08])
def test_it_drives_through_a_door_without_stopping(width, aside):
    wall = [
        (2.0, aside + side * (width / 2 + y)) for y in np.arange(0, 1, 0.02) for side in (1, -1)
    ]
    poses, commands = drive(STRAIGHT, 8, things=lambda _: wall)
    assert poses[-1].x > 3
    assert all(command.linear > 0 for command in commands)


@pytest.mark.parametrize("speed", [1.0, 0.4])
@pytest.mark.parametrize("turn_rate", [-1.5, 0.75])
def test_it_drives_an_arc_at_the_speed_that_was_planned_without_slowing(speed, turn_rate):
    follower = Follower(Config(robot=RobotSettings(speed=1.0, turn_rate=1.5)), PERIOD, False)
    places = speed / turn_rate * -1j * (np.exp(1j * turn_rate * np.linspace(0, 3, 19)) - 1)
    route, pose = np.column_stack([places.real, places.imag]), Pose(0.0, 0.0)
    for time in np.arange(0, 2, PERIOD):
        linear, angular, _ = follower.steer(pose, route, 0.0, time, speed)
        half_turn = Pose(0.0, 0.0, angular * PERIOD / 2)
        pose = pose.compose(half_turn).compose(half_turn._replace(x=linear * PERIOD))
        assert 0.9 * speed < linear <= speed
        assert distance_from(route, pose) < 0.04
