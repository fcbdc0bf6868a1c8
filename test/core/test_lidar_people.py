"""People are tracked and the rest is not, in ray-traced sweeps with real lidars' flaws."""

import cmath
import math

import numpy as np
import pytest
from lidar_support import FURNITURE, ORIGIN, ROOM, WALLS, Run, Walker, discs

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.sensing.lidar.segments import find_things
from phd_sensor_control.sensing.lidar.sweep import Beams, Sweep
from phd_sensor_control.simulation.shapes import Shapes

FURNISHED = ROOM + FURNITURE


def drive(time):
    return Pose(-2 + 0.4 * time, 0.3 * math.sin(time / 2), 0.4 * math.cos(time / 2))


def test_a_walker_is_tracked_among_furniture_and_kept_while_standing():
    walker = Walker(-3 + 1.5j, 1.0, stops_at=4)
    run = Run(15, [walker], solids=FURNISHED, path=drive)
    assert run.share_right(since=1) > 0.95
    assert len(run.ids) == 1


def test_someone_who_stands_side_on_stays_in_their_ellipse():
    """The near leg hides the far one, so every sweep errs in the same way."""
    walker = Walker(-3 + 2j, 1.0, stops_at=3)
    (estimate,) = Run(20, [walker], settings={"motion.model": "stop_and_go"}).estimates
    error = estimate.position - [0, 2]
    assert np.hypot(*error) > 0.05
    assert error @ np.linalg.solve(estimate.covariance[:2, :2], error) < 5.99


def test_objects_are_everything_of_a_target_s_size():
    post = Walker(2 + 1j, 0j, radius=0.15)
    assert Run(3, [post], settings={"laser.detector": "objects"}).share_right(since=1) > 0.9
    assert not Run(3, [post]).after(2)[-1][1]


@pytest.mark.parametrize("radius", [0.0, 0.18], ids=["legs", "torso"])
def test_someone_who_pauses_beside_furniture_outlasts_the_memory_of_their_arrival(radius):
    walker = Walker(-2.2 - 2.5j, 0.8, stops_at=3.8, radius=radius)
    run = Run(90, [walker], solids=FURNISHED, period=0.5, beams=360)
    assert run.share_right(since=3) > 0.98
    assert len(run.ids) == 1


def test_a_walker_who_vanishes_at_a_post_does_not_turn_it_into_a_person():
    def visitor(time):
        return Walker(-3.4 + 3.0j, 0.8).shapes(time) if time < 2.8 else Shapes()

    run = Run(6, solids=FURNISHED, others=visitor)
    assert run.after(2.5)[0][1]
    assert not any(tracks for _, tracks in run.after(4))


@pytest.mark.parametrize("rate", [1, 3, 40])
def test_any_rate_of_sweeps_keeps_one_track_and_gives_the_filter_as_much_evidence(rate):
    walker = Walker(-3 + 1.5j, 0.8, stops_at=6)
    run = Run(9, [walker], solids=FURNISHED, period=1 / rate, beams=360, lidar_driver="instant")
    assert run.share_right(since=4, tolerance=0.5) > 0.95
    assert len(run.ids) == 1
    # Were the odds passed on whole in each scan, they would sum to about 5 for each.
    told = sum(np.log(scan.evidence).sum() for scan in run.scans)
    assert 10 < told < 40


def test_only_the_beams_on_a_person_are_taken_for_theirs():
    walker = Walker(-3 + 1.5j, 1.0)
    run = Run(2, [walker], solids=FURNISHED, stray_returns=0, lidar_driver="instant")
    ends = run.sweep.ranges * np.exp(
        1j * (run.sweep.angle_min + run.sweep.angle_increment * np.arange(720))
    )
    on_walker = np.abs(ends - walker.at(run.scans[-1].time)) < 0.5
    assert on_walker.sum() > 5
    np.testing.assert_array_equal(run.detector.beams_on_targets(), on_walker)


def slipping(time):
    x, y, yaw = drive(time)
    return Pose(x + 0.06 * time, y, yaw + 0.04 * time)


def jumping(time):
    return Pose(1.0, -0.6, 0.5).compose(drive(time)) if time > 4 else drive(time)


@pytest.mark.parametrize("reported", [slipping, jumping, lambda time: ORIGIN])
def test_furniture_stays_furniture_when_the_pose_is_wrong(reported):
    assert not Run(8, solids=FURNISHED, path=drive, reported=reported).ids


def test_a_followed_walker_is_kept_in_the_frame_of_a_lidar_with_no_pose():
    corridor = Shapes.of_walls(np.array([(-20, y, 40, y) for y in (-1.0, 1.2)]), 0.1)
    run = Run(
        12,
        [Walker(1.5, 0.9)],
        solids=corridor,
        path=lambda time: Pose(0.9 * max(time - 1, 0), 0.0),
        reported=lambda time: ORIGIN,
    )
    run.walkers = [Walker(2.4, 0j)]
    # In one run of ten, legs at full stride are two people for a few scans.
    assert run.share_right(since=1.5) > 0.8
    assert all(tracks for _, tracks in run.after(1.5))
    assert len(run.ids) <= 3


def test_a_wall_that_shows_between_merged_returns_does_not_cut_up_a_leg():
    ranges = np.full(720, np.inf)
    ranges[100:112], ranges[[103, 106, 107]] = 2.0, 5.0
    # Far from the leg, a return between two nearer ones is another thing.
    ranges[[300, 301, 340, 380, 381]] = 1.0, 1.0, 5.0, 1.0, 1.0
    beams = Beams.read(Sweep(0.0, math.tau / 720, 0.1, 12.0, ranges), ORIGIN, 0.3)
    ranges[100:112] = 2.0
    np.testing.assert_array_equal(beams.closed().depths, ranges)


def test_a_door_that_opens_is_no_person():
    def door(time):
        leaf = 0.85 * cmath.exp(-1j * np.clip(time - 3, 0, math.pi / 2))
        return Shapes.of_walls(np.array([(0, 2, leaf.real, 2 + leaf.imag)]), 0.04)

    wall = Shapes.of_walls(np.array([(-5, 2, 0, 2), (0.85, 2, 5, 2)]), 0.1)
    run = Run(8, solids=ROOM + wall, others=door, path=lambda time: Pose(1.5, -0.5))
    assert not run.ids


@pytest.mark.parametrize("reach", [0.2, 0.45], ids=["within its radius", "beyond it"])
def test_the_robot_s_own_posts_are_no_targets(reach):
    def path(time):
        return Pose(-3 + 0.5 * time, 0.0)

    def posts(time):
        return discs(path(time).x + reach * np.exp(1j * np.array([0.8, 2.4, -0.8, -2.4])), 0.02)

    run = Run(8, path=path, others=posts, lidar_driver="instant", stray_returns=0)
    assert not run.ids
    nearest = np.hypot(*(run.scans[-1].obstacles.T - run.scans[-1].pose[:2]).T).min()
    assert nearest > 3 if reach < 0.3 else nearest < reach


@pytest.mark.parametrize("gap", [0.4, 0.22])
def test_a_walker_beside_an_unmapped_wall_is_one_track(gap):
    run = Run(7, [Walker(-3 + (4 - gap) * 1j, 0.8)])
    assert run.share_right(since=1.2) > 0.9


def test_stray_returns_at_every_edge_make_no_tracks():
    run = Run(6, [Walker(-3 + 1.5j, 1.0)], solids=FURNISHED, path=drive, stray_returns=1.0)
    assert run.share_right(since=1) > 0.9


@pytest.mark.parametrize("radius", [0.0, 0.24], ids=["legs", "torsos"])
@pytest.mark.parametrize("count", [2, 3])
def test_people_who_walk_shoulder_to_shoulder_are_each_tracked(radius, count):
    row = [Walker(4.2 + 0.5j * (k - 0.7), -0.6, stops_at=4, radius=radius) for k in range(count)]
    # They are slow, and already there when the memory is still empty.
    assert Run(7, row).share_right(since=3.3, tolerance=0.25) > 0.85


def test_people_who_stand_side_by_side_are_known_by_their_legs():
    row = [Walker(2.5 + 0.55j * k, 1.0, stops_at=0) for k in range(3)]
    walls = OccupancyMap.from_walls(WALLS, 0.1, (-6, -5, 6, 5), 0.05)
    assert Run(25, row, walls=walls).share_right(since=1) > 0.95
    assert Run(20, row).share_right(since=1) > 0.95


@pytest.mark.parametrize("facing", [1, 1 + 0.4j])
def test_people_who_stand_with_their_feet_together_are_found_on_open_ground(facing):
    row = [Walker(2.5 + 0.6j * k * facing, facing, stops_at=0) for k in (-1, 0, 1)]
    assert Run(10, row, solids=Shapes()).share_right(since=2) > 0.95


@pytest.mark.parametrize(
    ("returns", "things"),
    [
        ([*range(100, 107), *range(111, 118)], 2),
        ([*range(100, 118)], 1),
        ([*range(100, 104), *range(107, 111), *range(114, 118)], 1),
        ([*range(100, 130), *range(134, 160)], 1),
    ],
    ids=["two legs", "a bin", "a dark bin", "a wall with a dark patch"],
)
def test_only_what_may_be_two_legs_is_parted_by_beams_with_no_return(returns, things):
    ranges = np.full(720, np.inf)
    ranges[returns] = 2.0
    beams = Beams.read(Sweep(0.0, math.tau / 720, 0.1, 12.0, ranges), ORIGIN, 0.3)
    assert len(find_things(beams, 0.13).first) == things


def test_a_walker_at_seven_metres_is_tracked_under_one_degree_beams():
    run = Run(8, [Walker(3 - 3j, 0.8j)], path=lambda time: Pose(-4.0, 0.0), beams=360)
    assert run.share_right(since=2.5) > 0.85


@pytest.mark.parametrize("driver", ["standard", "urg", "zeros"])
def test_open_ground_counts_as_searched_however_no_return_is_written(driver):
    def visitor(time):
        return Walker(3 - 1j, 0.8j).shapes(time) if time < 3 else Shapes()

    run = Run(4.5, solids=Shapes(), others=visitor, lidar_driver=driver)
    assert run.after(2.5)[0][1]
    assert not run.tracks[-1]
    assert run.scans[-1].horizon.reaches(np.array([0.0, 3.0]), np.array([11.0, 11.0])).all()


@pytest.mark.parametrize("error", ["drift", "jump"])
def test_the_background_lies_on_the_map_after_scan_matching_or_localisation_was_wrong(error):
    walls = OccupancyMap.from_walls(WALLS, 0.1, (-6, -5, 6, 5), 0.05)

    def reported(time):
        return Pose(0.8, 0.5, 0.4) if error == "jump" and time < 3 else Pose(0.0, 0.0)

    def turning_mirage(time):
        """Scan matching follows it, and so comes to believe in a turn."""
        ring = 2.0 * np.exp(1j * (np.arange(40) * math.tau / 40 + 0.02 * time))
        return discs(ring, 0.12) if error == "drift" else Shapes()

    run = Run(6, reported=reported, others=turning_mirage, walls=walls, stray_returns=0)
    points = run.detector.background()
    beyond_the_ring = points[:, np.hypot(*points) > 2.5]
    assert beyond_the_ring.shape[1] > 100
    assert np.abs(ROOM.distance(beyond_the_ring)).max() < 0.1


def test_the_background_holds_the_walls_and_not_the_path_of_a_walker():
    run = Run(6, [Walker(-3 + 1.5j, 1.0)], path=drive, reported=jumping, stray_returns=0)
    x, y = run.detector.background() - [[1.0], [-0.6]]
    points = (x + 1j * y) * cmath.exp(-0.5j)
    on_a_wall = np.abs(ROOM.distance(np.array([points.real, points.imag]))) < 0.15
    assert on_a_wall.sum() > 36 / 0.1
    # Only its first steps came before it was known to be a walker.
    assert points[~on_a_wall].real.max(initial=-3) < -1
    run.detector.reset()
    assert run.detector.background().shape == (2, 0)
