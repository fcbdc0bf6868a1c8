"""The lidar's own motion, within a sweep and between sweeps, against the simulator's truth."""

import math

import numpy as np
import pytest
from lidar_support import FURNITURE, ORIGIN, ROOM, WALLS, Run, Walker, discs

from phd_sensor_control.models.geometry import TAU, Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.sensing.lidar import Sweep
from phd_sensor_control.sensing.lidar.matching import Outline, Reference
from phd_sensor_control.sensing.lidar.memory import SceneMemory
from phd_sensor_control.sensing.lidar.sweep import Beams
from phd_sensor_control.sensing.lidar.timing import SweepTiming, Taken

DRIVERS = ["standard", "sllidar", "ldlidar", "instant"]


def beams_from(pose, solids=ROOM + FURNITURE, is_timed=True):
    bearings = TAU / 720 * np.arange(720)
    ranges = solids.cast(np.array([[pose.x], [pose.y]]), bearings + pose.yaw)
    beams = Beams.read(Sweep(0.0, TAU / 720, 0.1, 12.0, ranges), ORIGIN, 0.3)
    return beams.timed(0, 0) if is_timed else beams


def wall_errors(run, since):
    return np.concatenate([np.abs(ROOM.distance(scan.obstacles)) for scan, _ in run.after(since)])


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_map_shows_the_driver_s_timing_in_a_steady_turn(driver):
    run = Run(
        5,
        [Walker(3, 1.0, stops_at=0)],
        path=lambda time: Pose(0.0, 0.0, time),
        walls=OccupancyMap.from_walls(WALLS, 0.1, (-6, -5, 6, 5), 0.05),
        lidar_driver=driver,
    )
    assert run.share_right(since=1.5, tolerance=0.2) == 1


@pytest.mark.parametrize("driver", DRIVERS)
def test_with_no_map_changes_of_the_turn_show_it(driver):
    def path(time):
        return Pose(0.1 * time, 0.0, math.sin(time))

    run = Run(12, path=path, lidar_driver=driver, stray_returns=0)
    # Uncorrected, the worst are 0.6 m off.
    assert np.quantile(wall_errors(run, since=8), 0.99) < 0.08


@pytest.mark.parametrize(("solids", "is_learned"), [(ROOM, True), (discs([1j], 0.2), False)])
def test_timing_is_not_learned_from_returns_that_may_all_be_of_one_walker(solids, is_learned):
    def pose_at(time):
        return Pose(0.0, 0.0, math.sin(1.5 * time))

    timing = SweepTiming(claims_a_duration=True)
    for time in np.arange(0, 30, 0.2):
        taken = Taken(beams_from(pose_at(time), solids, False), 0.2, time, pose_at(time))
        timing.learn(taken, pose_at, None)
    assert (timing.span(0.2) == (0, 0)) == is_learned


def test_the_sweep_in_which_a_turn_begins_is_straightened_by_its_own_shape():
    run = Run(3, path=lambda time: Pose(0.0, 0.0, max(time - 1.5, 0.0)), stray_returns=0)
    assert np.quantile(wall_errors(run, since=1.4), 0.99) < 0.1


@pytest.mark.parametrize(
    "yaws",
    [(0, 0, 0.9, 0.9), (0, 0, 0.9, -0.9), (0, 1.2, 1.2, 1.2)],
    ids=["starts and stops", "reverses", "starts with the first sweep"],
)
def test_a_fast_turn_that_no_pose_has_shown_yet_leaves_no_false_wall(yaws):
    def path(time):
        return Pose(0.0, 0.0, float(np.interp(time, (0, 0.6, 1.05, 1.95), yaws)))

    run = Run(2.7, path=path, stray_returns=0)
    assert wall_errors(run, since=0.1).max() < 0.15


@pytest.mark.parametrize("seed", range(5))
def test_matching_finds_a_small_move(seed):
    move = Pose(*np.random.default_rng(seed).uniform(-1, 1, 3) * (0.1, 0.1, 0.04))
    reference = Reference([Outline.through(beams_from(ORIGIN).points)])
    fit = reference.match(beams_from(move), ORIGIN, (0.1, 0.1, 0.1))
    np.testing.assert_allclose(fit.pose, move, atol=0.01)


def test_the_memory_keeps_old_and_new_sweeps_in_a_fixed_number():
    memory, beams = SceneMemory(), beams_from(ORIGIN)
    nobody = np.zeros(len(beams.points), dtype=bool)
    for time in np.arange(0, 90, 0.2):
        memory.remember(beams, nobody, ORIGIN, time)
    looks = memory.recall(np.array([5.0, 2.0, 7.0], dtype=complex), np.zeros(3), ORIGIN, 90.0)
    assert looks.fixed[0] <= 24
    assert 20 < looks.filled_for[0] <= 60
    wall, floor, hidden = looks.novelty(looks.fixed)
    assert wall < -3 < 3 < floor
    assert hidden == 0
