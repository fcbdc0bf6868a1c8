"""The robot drives only into space that a living sensor has lately seen to be clear.

Each run goes from a driver's messages, through the decoder, to the follower's commands.
"""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from phd_sensor_control.config import load_config
from phd_sensor_control.control.driving.follower import Follower, Halt
from phd_sensor_control.models.geometry import TAU, Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.sensing.decoders import Scene
from phd_sensor_control.sensing.frames import Placement
from phd_sensor_control.sensing.source import build_sources
from phd_sensor_control.simulation.shapes import Shapes

PERIOD, SPEED, RADIUS = 0.1, 0.5, 0.3
WALLS = np.array([(-2, -3, 9, -3), (9, -3, 9, 3), (9, 3, -2, 3), (-2, 3, -2, -3)], dtype=float)
ROOM = Shapes.of_walls(WALLS, 0.02)
ROUTE = np.array([[0.0, 0.0], [7.0, 0.0]])
NO_RETURN = [math.inf, math.nan, 0.0]


def post(x, y=0.0, radius=0.1):
    return Shapes(discs=np.array([(x, y, radius)]))


class Robot:
    """`spoil` changes each unit's ranges, and returns None to drop its message."""

    def __init__(self, example, settings, solids=ROOM, walls=None):
        config = load_config(example, {"robot.speed": SPEED, "scan_period": PERIOD, **settings})
        self.sources = build_sources(config, str)
        self.follower = Follower(config, PERIOD, config.drives_by_sight)
        self.solids, self.walls, self.rng = solids, walls, np.random.default_rng(0)
        self.pose, self.time, self.gap, self.halts = Pose(0.0, 0.0), 1.0, math.inf, []
        self.spoil = lambda ranges, bearings: ranges

    def run(self, seconds, joystick=None):
        """The metres that it went."""
        start = self.pose
        for _ in range(round(seconds / PERIOD)):
            self.time += PERIOD
            self.scan()
            linear, angular, halt = joystick or self.follower.steer(self.pose, ROUTE, 0, self.time)
            self.pose = self.pose.compose(Pose(linear * PERIOD, 0.0, angular * PERIOD))
            here = np.array(self.pose[:2])[:, None]
            self.gap = min(self.gap, float(self.solids.distance(here)[0]) - RADIUS)
            self.halts.append(halt)
        return start.distance_to(self.pose)

    def scan(self):
        for source in self.sources:
            eye = self.pose.compose(source.mount)
            if message := self.message(eye, source.mount):
                scene = Scene(Placement(self.time, eye), self.walls, source.mount)
                self.last_scan = source.decoder.read(message, scene)
                if source.decoder.coverage:
                    self.follower.see(source.decoder.coverage, self.pose)

    def cast(self, eye, bearings):
        ranges = self.solids.cast(np.array([[eye.x], [eye.y]]), eye.yaw + bearings)
        return ranges + self.rng.normal(0, 0.005, len(bearings))


class Nobody:
    """A detector of the user's own, which reports neither people nor obstacles."""

    def __init__(self, *_):
        pass

    def read(self, sweep, time, pose, *_):
        return Scan(time, pose, np.zeros(0), np.zeros(0))


class Lidar(Robot):
    def __init__(self, width=TAU, mount=(0, 0, 0), limits=(0.12, 12), settings=(), **world):
        own = {"laser.detector": f"{__name__}:Nobody", "sensors.lidar.mounts": list(mount)}
        super().__init__("lidar", own | dict(settings), **world)
        self.bearings, self.limits = width * (np.arange(180) / 180 - 0.5), limits
        self.too_near, self.no_return = -math.inf, math.inf

    def message(self, eye, mount):
        true, (nearest, furthest) = self.cast(eye, self.bearings), self.limits
        ranges = np.where(true > furthest, self.no_return, true)
        ranges = np.where(true < nearest, true if self.too_near is None else self.too_near, ranges)
        if (ranges := self.spoil(ranges, self.bearings)) is None:
            return None
        return SimpleNamespace(
            angle_min=self.bearings[0],
            angle_increment=self.bearings[1] - self.bearings[0],
            range_min=nearest,
            range_max=furthest,
            ranges=ranges,
            time_increment=0.0,
            scan_time=1e-6,
        )


class Sonars(Robot):
    def __init__(self, settings=(), **world):
        super().__init__("sonar", dict(settings), **world)

    def message(self, eye, mount):
        echo = self.cast(eye, np.linspace(-0.26, 0.26, 27)).min(keepdims=True)
        if (echo := self.spoil(np.where(echo > 4, np.inf, echo), np.array([mount.yaw]))) is None:
            return None
        return SimpleNamespace(range=echo[0], min_range=0.05, max_range=4.0, field_of_view=0.52)


def ahead(value, half_width=1.0):
    return lambda ranges, bearings: np.where(np.abs(bearings) < half_width, value, ranges)


def hung():
    kept = {}
    return lambda ranges, bearings: kept.setdefault(bearings[0], ranges)


def sonars_at(*mounts):
    topics = [f"sonar{unit}" for unit in range(len(mounts) // 3)]
    return {"sensors.sonar.topics": topics, "sensors.sonar.mounts": list(mounts)}


SIGHTED = {
    "all round": Lidar,
    "short-sighted": lambda **world: Lidar(limits=(0.12, 3.5), **world),
    "front half": lambda **world: Lidar(math.pi, (0.2, 0, 0), **world),
    "depth camera": lambda **world: Lidar(1.0, (0.2, 0.05, 0), (0.45, 5.0), **world),
    "ring": Sonars,
    "two sonars": lambda **world: Sonars(sonars_at(0.25, 0.15, 0, 0.25, -0.15, 0), **world),
    "one sonar": lambda **world: Sonars(sonars_at(0.3, 0, 0), **world),
}


@pytest.mark.parametrize("kind", SIGHTED)
def test_a_robot_that_can_see_its_way_arrives_with_at_most_a_look_round(kind):
    robot = SIGHTED[kind]()
    robot.run(23)
    assert robot.pose.x > 6.8
    assert set(robot.halts) <= {None, Halt.LOOKING}
    assert (Halt.LOOKING in robot.halts) == (kind != "all round")


@pytest.mark.parametrize("kind", SIGHTED)
@pytest.mark.parametrize("place", [(0.42, 0.25), (0.7, -0.29)])
def test_it_touches_no_post_that_stands_outside_its_first_view(kind, place):
    robot = SIGHTED[kind](solids=ROOM + post(*place, 0.04))
    robot.run(8)
    assert robot.gap > 0.1


@pytest.mark.parametrize("too_near", [-math.inf, None, *NO_RETURN])
@pytest.mark.parametrize("solids", [ROOM, Shapes()], ids=["room", "open"])
def test_a_bin_that_has_slipped_inside_the_minimum_range_still_stops_it(too_near, solids):
    robot = Lidar(math.pi, (0.2, 0, 0), (0.45, 12), solids=solids + post(1.5, radius=0.08))
    robot.too_near = too_near
    robot.run(4.6, joystick=(0.2, 0.0, None))
    robot.run(20, joystick=(0.0, 0.0, None))
    assert robot.run(12) == 0
    assert robot.halts[-1] in (Halt.OBSTACLE, Halt.TOO_NEAR)


@pytest.mark.parametrize("value", [-math.inf, 0.2, *NO_RETURN])
@pytest.mark.parametrize(("nearest", "half_width"), [(0.12, 0.4), (0.45, 1.0)])
def test_it_stops_at_once_when_the_beams_ahead_are_covered_and_drives_on_after(
    value, nearest, half_width
):
    robot = Lidar(limits=(nearest, 12))
    assert robot.run(2) > 0.9
    clean, robot.spoil = robot.spoil, ahead(value, half_width)
    assert robot.run(15) == 0
    assert robot.halts[-1] in (Halt.TOO_NEAR, Halt.BLIND, Halt.UNSEEN)
    robot.spoil = clean
    assert robot.run(6) > 1


@pytest.mark.parametrize("value", [0.15, -math.inf, 13.0, *NO_RETURN])
def test_a_front_that_is_masked_from_the_start_is_never_driven_by_and_is_named(value):
    robot = Lidar()
    robot.spoil = ahead(value, math.pi / 2)
    assert robot.run(15) == 0
    assert robot.halts[-1] in (Halt.BLIND, Halt.UNSEEN)
    facing = robot.pose.yaw
    robot.run(5)
    assert robot.pose.yaw == pytest.approx(facing, abs=0.05)


@pytest.mark.parametrize("width", [math.pi, 1.5 * math.pi])
def test_a_lidar_that_faces_backwards_does_not_drive_on_what_it_saw_while_turning(width):
    robot = Lidar(width, (0, 0, math.pi))
    robot.run(TAU, joystick=(0.0, 1.0, None))
    assert robot.run(5) == 0
    assert robot.halts[-1] is Halt.BLIND


def test_pillars_round_the_lidar_and_lost_beams_do_not_hold_it():
    robot = Lidar()

    def spoil(ranges, bearings):
        is_pillar = np.abs(bearings % (TAU / 4) - TAU / 8) < 0.12
        return np.where(is_pillar, 0.14, np.where(robot.rng.random(180) < 0.2, 0.0, ranges))

    robot.spoil = spoil
    assert robot.run(17) > 6.8


@pytest.mark.parametrize(("kind", "limit"), [("all round", 0.35), ("ring", 1.05)])
def test_a_hung_driver_is_noticed_and_named(kind, limit):
    robot = SIGHTED[kind](solids=ROOM + post(5.0, 1.0))
    robot.run(7 if kind == "ring" else 2)
    clean, robot.spoil = robot.spoil, hung()
    assert robot.run(4) < limit
    assert robot.halts[-1] in (Halt.BLIND, Halt.LOOKING)
    assert any("hung" in source.decoder.advice for source in robot.sources)
    robot.spoil = clean
    assert robot.run(5) > 0.3


def test_it_does_not_drive_by_the_hung_half_of_a_merged_sweep():
    robot, frozen = Lidar(), hung()
    robot.run(1)
    robot.spoil = lambda ranges, angles: np.where(abs(angles) < 1.5, frozen(ranges, angles), ranges)
    assert robot.run(4) < 0.35


def test_sonars_beside_a_wall_raise_no_alarm_and_leave_no_ghosts_in_the_way():
    wall = Shapes.of_walls(np.array([(-9, 0.7, 30, 0.7)]), 0.02)
    robot = Sonars(sonars_at(0.25, 0, 0, 0, 0.25, TAU / 4, 0, -0.25, -TAU / 4), solids=wall)
    robot.spoil = lambda echo, _: np.round(echo / 0.05) * 0.05
    assert robot.run(15) > 3
    assert set(robot.halts) == {None, Halt.LOOKING}
    assert not any(source.decoder.advice for source in robot.sources)


@pytest.mark.parametrize("mark", [math.nan, 0.0])
def test_it_does_not_start_into_a_blind_zone_of_which_the_driver_says_nothing(mark):
    robot = Lidar(1.0, (0.2, 0, 0), (0.45, 12), solids=ROOM + post(0.5, radius=0.05))
    robot.too_near = mark
    assert robot.run(15) == 0


def test_it_sees_someone_leave_who_stood_in_its_way_with_nothing_behind_them():
    robot = Lidar(1.0, (0.2, 0, 0), (0.45, 4.0), solids=ROOM + post(2.0))
    robot.run(15)
    assert robot.halts[-1] is Halt.OBSTACLE
    robot.solids = ROOM
    assert robot.run(8) > 1


@pytest.mark.parametrize("mark", [0.007, math.nan])
def test_a_drivers_own_code_for_no_return_does_not_hold_it(mark):
    robot = Lidar(limits=(0.02, 5.0))
    robot.no_return = mark
    robot.spoil = lambda ranges, bearings: np.where(bearings < -3.1, np.inf, ranges)
    assert robot.run(8) > 2


def test_a_lidar_without_noise_is_not_hung_for_standing_or_for_a_jump_of_localisation():
    robot = Lidar()
    robot.spoil = hung()
    robot.run(3, joystick=(0.0, 0.0, None))
    robot.pose = Pose(0.2, 0.1)
    robot.run(3, joystick=(0.0, 0.0, None))
    assert robot.last_scan
    assert not robot.sources[0].decoder.advice


def test_a_driver_that_sends_each_sweep_twice_does_not_hold_it():
    robot, sent = Lidar(settings={"robot.speed": 1.0}), []

    def twice(ranges, _):
        sent.append(sent[-1] if len(sent) % 2 else ranges)
        return sent[-1]

    robot.spoil = twice
    assert robot.run(4) == pytest.approx(4.0)


@pytest.mark.parametrize("value", [-math.inf, 0.03, math.nan, None])
def test_a_ring_stops_when_its_front_sonar_is_covered_or_dead(value):
    robot = Sonars()
    assert robot.run(8) > 1
    robot.spoil = ahead(value, 0.1) if value else lambda echo, yaw: echo if yaw[0] else None
    assert robot.run(4) <= (0 if value and value < 1 else SPEED * 1.05)
    assert robot.halts[-1] is Halt.BLIND


@pytest.mark.parametrize("value", [math.inf, 0.0])
def test_a_front_sonar_that_never_hears_anything_is_not_driven_by(value):
    robot = Sonars()
    robot.spoil = ahead(value, 0.1)
    assert robot.run(12) == 0
    assert robot.halts[-1] is Halt.UNSEEN


@pytest.mark.parametrize(("period", "stops"), [(0.8, False), (10.0, True)])
def test_a_slow_lidar_is_waited_for_but_a_trickle_of_scans_is_not_driven_on(period, stops):
    robot = Lidar(settings={"robot.speed": 0.1})
    robot.spoil = lambda ranges, _: ranges if round(robot.time * 10) % (period * 10) == 0 else None
    robot.run(50)
    assert (Halt.BLIND in robot.halts[-100:]) == stops


@pytest.mark.parametrize("no_return", NO_RETURN)
def test_on_open_ground_it_drives_once_someone_has_stepped_in_front(no_return):
    robot = Lidar(solids=Shapes())
    robot.no_return = no_return
    assert robot.run(2 * TAU) == 0
    assert "no return yet" in robot.sources[0].decoder.advice
    robot.pose = Pose(0.0, 0.0)
    for aside in np.arange(-1.5, 1.5, 0.1):
        robot.solids = post(1.5, aside)
        robot.run(PERIOD, joystick=(0.0, 0.0, None))
    robot.solids = Shapes()
    assert robot.run(35) > 1


def test_with_a_clear_area_it_needs_no_view_but_stops_for_what_is_too_near():
    clear = {"ros.area_is_clear": True}
    assert Lidar(math.pi, (0, 0, math.pi), settings=clear, solids=Shapes()).run(4) > 1.9
    robot = Lidar(limits=(0.45, 12), settings=clear)
    robot.spoil = ahead(-math.inf)
    assert robot.run(4) == 0
    assert robot.halts[-1] is Halt.TOO_NEAR


@pytest.mark.parametrize("blank", NO_RETURN)
@pytest.mark.parametrize("width", [0.3, 1.0, math.pi, TAU])
def test_a_lidar_that_goes_blank_before_a_wall_has_failed_and_in_the_open_has_not(blank, width):
    for solids, has_failed in ((ROOM, True), (post(4.0, radius=0.2), False)):
        robot = Lidar(width, solids=solids)
        robot.scan()
        robot.spoil = ahead(blank, 9)
        robot.run(0.2, joystick=(0.0, 0.0, None))
        assert (robot.last_scan is None) == has_failed
        assert ("blank" in robot.sources[0].decoder.advice) == has_failed


@pytest.mark.parametrize("width", [1.0, math.pi])
def test_a_narrow_view_may_turn_from_the_walls_to_open_ground(width):
    robot = Lidar(width)
    robot.pose = Pose(9.5, 0.0, math.pi)
    robot.scan()
    robot.pose = Pose(9.5, 0.0)
    robot.run(0.2, joystick=(0.0, 0.0, None))
    assert robot.last_scan


@pytest.mark.parametrize("blank", NO_RETURN)
@pytest.mark.parametrize(("x", "has_failed"), [(3.0, True), (9.5, False)])
def test_a_blank_sweep_is_no_evidence_where_the_map_has_walls_in_plain_view(blank, x, has_failed):
    robot = Lidar(walls=OccupancyMap.from_walls(WALLS, 0.1, (-5, -5, 30, 5), 0.05))
    robot.pose, robot.spoil = Pose(x, 0.0), ahead(blank, 9)
    robot.scan()
    assert (robot.last_scan is None) == has_failed
