"""Reading single sweeps, ray-traced from discs and walls, with `laser.detector: objects`."""

import math
from contextlib import suppress

import numpy as np
import pytest

from phd_sensor_control.models.geometry import TAU, Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.models.scan import ScanError
from phd_sensor_control.sensing.lidar import MAX_BEAMS, LidarDetector, Sweep
from phd_sensor_control.settings.declaration import ConfigError
from phd_sensor_control.settings.lidar import LaserSettings
from phd_sensor_control.settings.sensing import SensorSettings

ANGLES = np.linspace(-math.pi, math.pi, 720, endpoint=False)
ROOM = [(-4, -3, 4, -3), (4, -3, 4, 3), (4, 3, -4, 3), (-4, 3, -4, -3)]
CORRIDOR = [(-30, -0.8, 30, -0.8), (-30, 0.8, 30, 0.8)]


def trace(discs=(), walls=(), angles=ANGLES):
    rays = np.array([np.cos(angles), np.sin(angles)])
    ranges = np.full(len(angles), np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        for x, y, radius in discs:
            along = x * rays[0] + y * rays[1]
            hit = along - np.sqrt(radius**2 - (x * x + y * y - along**2))
            ranges = np.where((hit > 0) & (hit < ranges), hit, ranges)
        for x1, y1, x2, y2 in walls:
            cross = rays[0] * (y2 - y1) - rays[1] * (x2 - x1)
            hit = (x1 * (y2 - y1) - y1 * (x2 - x1)) / cross
            share = (x1 * rays[1] - y1 * rays[0]) / cross
            ranges = np.where((hit > 0) & (hit < ranges) & (share >= 0) & (share <= 1), hit, ranges)
    return ranges + np.random.default_rng(0).normal(0, 0.01, len(angles))


def read(ranges, walls=None, angles=ANGLES, pose=Pose(0.0, 0.0)):  # noqa: B008
    sweep = Sweep(angles[0], angles[1] - angles[0], 0.05, 12.0, ranges)
    return read_sweep(sweep, pose, walls)


def read_sweep(sweep, pose=Pose(0.0, 0.0), walls=None, ignore=()):  # noqa: B008
    sensor = SensorSettings(input="laser", max_range=12.0)
    detector = LidarDetector(LaserSettings("objects", ignore=ignore), "lidar", sensor, 0.3)
    return detector.read(sweep, 1.0, pose, Pose(0.0, 0.0), lambda time: None, walls)


def assert_finds(scan, expected):
    found = scan.ranges * np.array([np.cos(scan.bearings), np.sin(scan.bearings)])
    found = np.reshape(sorted(found.T.tolist()), (-1, 2))
    np.testing.assert_allclose(found, np.reshape(sorted(expected), (-1, 2)), atol=0.05)


@pytest.mark.parametrize("walls", [[], ROOM, CORRIDOR], ids=["open", "room", "corridor"])
def test_walls_are_removed_by_their_shape(walls):
    assert_finds(read(trace(walls=walls)), [])
    assert_finds(read(trace([(2, 0.1, 0.2)], walls)), [(2, 0.1)])


def test_two_legs_are_one_target_and_two_people_are_two():
    legs = [(2, y, 0.06) for y in (-0.12, 0.12)] + [(2.1, y, 0.06) for y in (0.6, 0.84)]
    assert_finds(read(trace(legs, ROOM)), [(2, 0), (2.1, 0.72)])


def test_nobody_is_detected_in_ignored_polygons_and_their_returns_stay_obstacles():
    ranges = trace([(2, 0, 0.2), (0, 2, 0.2), (-2, 0, 0.2)])
    sweep = Sweep(ANGLES[0], ANGLES[1] - ANGLES[0], 0.05, 12.0, ranges)
    square, triangle = (11, -1, 13, -1, 13, 1, 11, 1, 11, -1), (9, 1, 11, 1, 10, 4)
    scan = read_sweep(sweep, Pose(10.0, 0.0), ignore=square + triangle)
    assert_finds(scan, [(-2, 0)])
    assert scan.obstacles.shape[1] == np.isfinite(ranges).sum()
    with pytest.raises(ConfigError, match="ignore: needs three or more corners"):
        LaserSettings(ignore=(*square, 5, 5))


def test_wall_seen_between_two_shadows_is_no_target():
    assert_finds(read(trace([(2, -0.4, 0.3), (2.1, 0.4, 0.3)], ROOM)), [(2, -0.4), (2.1, 0.4)])


def test_a_target_on_the_seam_of_a_full_turn_is_one():
    assert_finds(read(trace([(-2, 0, 0.3)], ROOM)), [(-2, 0)])
    closed = np.linspace(-math.pi, math.pi, 361)
    assert_finds(read(trace([(-2, 0, 0.3)], ROOM, closed), angles=closed), [(-2, 0)])


def test_a_clockwise_sweep_gives_the_same_scan():
    ranges = trace([(1, 2, 0.2)], ROOM)
    assert_finds(read(ranges[::-1], angles=ANGLES[::-1]), [(1, 2)])


def test_the_map_removes_a_pillar_that_shape_alone_would_keep():
    ranges = trace([(2, 0, 0.15), (0, 2, 0.2)])
    # The robot stands at (1, 1) and faces +y, so the pillar is at (1, 3) on the map.
    pillar = OccupancyMap.from_walls(np.array([[1.0, 3, 1, 3]]), 0.3, (-5, -5, 5, 5), 0.05)
    assert_finds(read(ranges), [(2, 0), (0, 2)])
    assert_finds(read(ranges, pillar, pose=Pose(1.0, 1.0, math.pi / 2)), [(0, 2)])


def test_the_horizon_holds_a_target_and_hides_what_is_behind_it_or_unmeasured():
    ranges = trace([(2, 0, 0.2)], ROOM[2:3])
    ranges[np.abs(ANGLES + 2) < 0.1] = np.nan
    ranges[np.abs(ANGLES + 1) < 0.1] = 0.0
    looks = {
        (0.0, 2.0): True,
        (0.0, 3.0): False,
        (TAU / 4, 2.5): True,
        (TAU / 4, 3.5): False,
        (-2.0, 1.0): False,
        (-1.0, 11.0): True,
    }
    assert read(ranges).horizon.reaches(*np.transpose(list(looks))).tolist() == [*looks.values()]


def test_a_sweep_with_no_valid_beam_is_no_evidence():
    assert read(np.full(720, -np.inf)) is None
    assert_finds(read(np.zeros(720)), [])


@pytest.mark.parametrize(
    ("sweep", "cause"),
    [
        (Sweep(0.0, 0.01, 0.0, 5.0, np.empty(0)), "0 beams"),
        (Sweep(0.0, 1e-4, 0.0, 5.0, np.ones(MAX_BEAMS + 1)), "beams"),
        (Sweep(0.0, 0.0, 0.0, 5.0, np.ones(9)), "angle_increment"),
        (Sweep(0.0, 1e-40, 0.0, 5.0, np.ones(9)), "angle_increment"),
        (Sweep(0.0, 1.0, 0.0, 5.0, np.ones(360)), "degrees"),
        (Sweep(math.nan, 0.01, 0.0, 5.0, np.ones(9)), "angle_min"),
        (Sweep(0.0, 0.01, 0.0, 0.0, np.ones(9)), "range_max"),
    ],
)
def test_a_malformed_sweep_is_refused(sweep, cause):
    with pytest.raises(ScanError, match=cause):
        read_sweep(sweep)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["people", "objects"])
def test_any_sequence_of_odd_sweeps_is_refused_or_gives_finite_scans(kind):
    rng, time, read = np.random.default_rng(0), 0.0, 0
    odd = [0.0, -1.0, 1e-30, 1e38, 0.1, math.nan, math.inf, -math.inf]
    detector = LidarDetector(LaserSettings(detector=kind), "lidar", SensorSettings(), 0.3)
    for _ in range(400):
        count = rng.choice([1, 2, 5, 90])
        ranges = np.where(rng.random(count) < rng.random(), rng.choice(odd, count), 2.0)
        values = np.array([-1.0, rng.choice([-0.07, 0.01]), 0.1, 10.0, 1e-3, 0.1])
        values = np.where(rng.random(6) < 0.15, rng.choice(odd, 6), values).tolist()
        time += rng.choice([0.0, 0.1, 0.1, 0.1, 1e-9, -0.2, 9.0])
        pose, sweep = Pose(*rng.normal(0, 0.3, 3)), Sweep(*values[:4], ranges, *values[4:])
        with suppress(ScanError):
            scan = detector.read(sweep, time, pose, pose, lambda _: Pose(0.0, 0.0), None)
            if scan:
                read += 1
                outputs = (scan.ranges, scan.evidence, scan.obstacles, scan.horizon.distances)
                assert all(
                    np.isfinite(output).all() for output in (*outputs, detector.background())
                )
    assert read > 200


def test_the_largest_float_is_no_return_even_where_range_max_is_infinite():
    detector = LidarDetector(LaserSettings(), "lidar", SensorSettings(), 0.3)
    sweep, here = Sweep(0.0, 0.01, 0.1, math.inf, np.array([2.0, 3.4e38])), Pose(0.0, 0.0)
    scan = detector.read(sweep, 0.0, here, here, lambda _: here, None)
    np.testing.assert_allclose(scan.obstacles, [[2.0], [0.0]], atol=1e-9)
