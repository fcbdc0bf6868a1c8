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
    coverage_of,
    gap_to_points,
    gap_to_walls,
    glide,
    map_of,
    planner_for,
    unsearched_only_near,
)

from phd_sensor_control.control.planner import Refusal
from phd_sensor_control.control.policies import Greedy
from phd_sensor_control.control.rewards import Renyi
from phd_sensor_control.control.routing.free_space import FreeSpace
from phd_sensor_control.control.routing.paths import milestones
from phd_sensor_control.control.routing.roadmap import Roadmap, Routes
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose, distance_to_segments
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import stream

QUIET = {"filter__birth_rate": 1e-4, **YARD}
SEARCH = Greedy(Renyi().search)


def route_between(walls, start, goal, bounds=(-10, -10, 10, 10)):
    roadmap = Roadmap(FreeSpace(None, map_of(walls, bounds), 0.3), bounds, 2.5)
    routes = Routes(roadmap, Pose(*start), [])
    (node,), (length,) = routes.nearest_nodes(np.array([goal]))
    return routes.route(node, np.array(goal)) if np.isfinite(length) else None


def far_east(config, clouds=()):
    return belief_of(clouds, undetected=unsearched_only_near(belief_after(config), 9, 0).undetected)


def test_a_route_round_a_wall_is_nearly_the_taut_string():
    wall = [(0, -10, 0, 5)]
    route = route_between(wall, (-5.0, 0.0), (5.0, 0.0))
    assert 2 * np.hypot(5, 5) < milestones(route)[-1] < 1.03 * 2 * np.hypot(5, 5.9)
    assert len(route) < 8
    assert gap_to_walls(route, wall) > 0.43


@pytest.mark.parametrize(("side", "seed"), [(6, 0), (6, 1), (6, 2), (6, 3), (35, 0)])
def test_finds_a_door_that_the_robot_just_fits_and_no_narrower_one(side, seed):
    middle, bounds = np.random.default_rng(seed).uniform(-3, 3), (-side, -side, side, side)
    for width, fits in ((1.05, True), (0.7, False)):
        walls = [(0, -50, 0, middle - width / 2), (0, middle + width / 2, 0, 50)]
        route = route_between(walls, (-4.0, 4.0), (4.0, 4.0), bounds)
        assert (route is not None) == fits
        assert route is None or gap_to_walls(route, walls) > 0.38


@pytest.mark.parametrize("seed", range(8))
def test_routes_among_random_walls_keep_clear_of_them(seed):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(-9, 9, (25, 2))
    walls = np.hstack([starts, starts + rng.uniform(-4, 4, (25, 2))])
    roadmap = Roadmap(FreeSpace(None, map_of(walls), 0.3), (-10, -10, 10, 10), 2.5)
    start = roadmap.nodes[roadmap.clearance.argmax()]
    routes = Routes(roadmap, Pose(*start), [])
    for node in rng.choice(np.flatnonzero(np.isfinite(routes.lengths[:-1])), 4):
        route = routes.route(node, roadmap.nodes[node])
        assert gap_to_walls(route, walls) > 0.35
        assert (
            np.hypot(*(route[-1] - start)) - 1e-9
            <= milestones(route)[-1]
            <= routes.lengths[node] + 1e-9
        )


def test_no_route_cuts_the_corner_of_a_concave_fence():
    config = configured(
        planner__fence=[-1, -9, 9, -9, 9, 9, 7, 9, 7, -7, 1, -7, 1, 1, -1, 1], **QUIET
    )
    route = planner_for(config).plan(far_east(config), [HERE], 1.0)[0].route
    assert route[-1, 0] > 7
    assert gap_to_walls(route, [(7, 9, 7, -7), (7, -7, 1, -7), (1, -7, 1, 1)]) > 0.3


@pytest.mark.parametrize("value", [100, -1])
def test_keeps_its_radius_from_occupied_and_unknown_cells(value):
    config, cells = configured(**YARD), np.zeros((200, 200), dtype=np.int8)
    cells[:, 111] = value
    planner = planner_for(config, OccupancyMap(cells, 0.1, Pose(-10, -10)))
    (decision,) = planner.plan(belief_after(config), [HERE], 1.0)
    allowed = decision.candidates[np.isfinite(decision.rewards)]
    assert len(allowed) > 8
    assert allowed[:, 0].max() <= 1.1 - config.robot.radius


@pytest.mark.parametrize(
    ("width", "aside", "squeeze", "gap"),
    [(4.0, 0.0, 0.7, 1.0), (2.5, 0.6, 0.7, 1.0), (2.6, 0.0, 0.7, 0.7), (2.6, 0.0, None, None)],
)
def test_passes_a_person_in_a_corridor_as_widely_as_it_can(width, aside, squeeze, gap):
    config = configured(**({"planner__squeeze": squeeze} if squeeze else {}), **QUIET)
    walls = map_of([(-10, y, 10, y) for y in (-width / 2, width / 2)])
    belief = far_east(config, [blob([3, aside, 0, 0], 0.01)])
    (decision,) = planner_for(config, walls, policy=SEARCH).plan(belief, [HERE], 1.0)
    assert (decision.goal.x > 4) == bool(gap)
    assert gap_to_points(decision.route, (3, aside)) >= decision.standoff >= (gap or 1.0)


def test_takes_a_longer_way_rather_than_squeeze_past():
    config = configured(planner__squeeze=0.7, **QUIET)
    walls = map_of([(3, -10, 3, -1.3), (3, 1.3, 3, 6), (3, 7.5, 3, 10)])
    belief = far_east(config, [blob([3, 0, 0, 0], 0.01)])
    route = planner_for(config, walls, policy=SEARCH).plan(belief, [HERE], 1.0)[0].route
    assert route[-1, 0] > 4 and route[:, 1].max() > 6


def test_goes_round_an_obstacle_that_is_out_of_view_and_forgets_it_once_it_is_seen_to_have_gone():
    config = configured(sensors__s__field_of_view=2.0, **QUIET)
    planner, belief, nothing = planner_for(config), far_east(config), np.zeros((2, 0))
    panel = np.array([np.full(41, 1.5), np.linspace(-1, 1, 41)])

    def gap_after(points, time, yaw):
        planner.see(coverage_of(points, time, yaw))
        return gap_to_points(planner.plan(belief, [Pose(0, 0, yaw)], time, False)[0].route, panel.T)

    assert gap_after(nothing, 0.0, 0.0) < 0.1
    assert gap_after(panel, 0.1, 0.0) > 0.55
    assert gap_after(panel, 2.0, 0.0) > 0.55
    assert gap_after(nothing, 30.0, np.pi) > 0.55
    assert gap_after(nothing, 40.0, 0.0) < 0.1


@pytest.mark.parametrize(
    ("beams", "times", "blocks"),
    [
        (180, [0, 0.4], False),
        (180, [0, 2], True),
        (180, [0, 20], True),
        (1, [0], True),
    ],
    ids=["a walker", "a box", "a box glimpsed twice", "a sonar's echo"],
)
def test_out_of_sight_a_lidar_s_return_blocks_only_if_it_was_seen_to_stay(beams, times, blocks):
    config = configured(sensors__s__field_of_view=2.0, **QUIET)
    planner, point = planner_for(config), np.array([[1.5], [0.0]])
    for time in times:
        planner.see(coverage_of(point, time, beams=beams))
    planner.see(coverage_of(np.zeros((2, 0)), 30.0, np.pi, beams))
    (decision,) = planner.plan(far_east(config), [Pose(0, 0, np.pi)], 30.0, False)
    assert (gap_to_points(decision.route, point.T) > 0.4) == blocks


@pytest.mark.parametrize(
    ("depth", "time", "blocks"),
    [(np.inf, 10.0, False), (np.nan, 10.0, True), (0.0, 10.0, True), (np.nan, 700.0, False)],
    ids=["a working beam", "a beam that may be dead", "a masked beam", "after ten minutes"],
)
def test_only_a_working_beam_or_a_long_time_clears_an_obstacle(depth, time, blocks):
    config = configured(**QUIET)
    planner, point = planner_for(config), np.array([[1.5], [0.0]])
    for seen in (0.0, 2.0):
        planner.see(coverage_of(point, seen))
    planner.see(replace(coverage_of(np.zeros((2, 0)), time), depths=np.full(180, depth)))
    (decision,) = planner.plan(far_east(config), [HERE], time, False)
    assert (gap_to_points(decision.route, point.T) > 0.4) == blocks


def test_an_obstacle_that_a_nearer_one_hides_is_not_forgotten():
    config = configured(**QUIET)
    planner, belief = planner_for(config), far_east(config)
    for time in (0.0, 2.0):
        planner.see(coverage_of(np.array([[2.0], [0.0]]), time))
    planner.see(coverage_of(np.array([np.full(41, 0.5), np.linspace(-0.1, 0.1, 41)]), 5.0))
    (decision,) = planner.plan(belief, [HERE], 5.0)
    behind = np.hypot(*(decision.candidates[:, :2] - (2, 0)).T).argmin()
    assert decision.refusals[behind] == Refusal.OBSTACLE


def test_gets_off_an_unknown_cell_and_maps_a_whole_floor():
    settings = {"scan_period": 1.0, "robot__speed": 0.8, "sensors__s__field_of_view": np.pi}
    config = configured(**{**YARD, "area__y": [-4, 4], "sensors__s__max_range": 4.0}, **settings)
    walls = [(-10, -4, 10, -4), (-10, 4, 10, 4), (-10, -4, -10, 4), (10, -4, 10, 4)]
    walls += [(-4, -4, -4, 2), (4, -2, 4, 4)]
    truth = map_of(walls, (-10.2, -4.2, 10.2, 4.2), 0.1)
    cells, pose = np.full(truth.cells.shape, -1, dtype=np.int8), HERE
    tracker, planner = Tracker(config, stream(0, "filter")), planner_for(config)
    bearings, steps = np.linspace(-np.pi / 2, np.pi / 2, 300), np.arange(0, 4, 0.05)
    for time in range(110):
        lidar = pose.compose(Pose(0.2, 0))
        beams = np.exp(1j * (lidar.yaw + bearings))[:, None]
        ends = (
            beams * np.minimum(steps, truth.cast(lidar, bearings, 4)[:, None])
            + lidar.x
            + 1j * lidar.y
        )
        seen = ((ends.imag + 4.2) / 0.1).astype(int), ((ends.real + 10.2) / 0.1).astype(int)
        cells[seen] = truth.cells[seen]
        if time % 3 == 0:
            known = OccupancyMap(cells.copy(), 0.1, truth.origin)
            tracker.set_map(known)
            planner.set_map(known)
        tracker.process(Scan(time, pose, np.zeros(0)))
        pose = glide(pose, planner.plan(tracker.belief(), [pose], time)[0], 0.8)
        assert truth.wall_distance(np.array(pose[:2])) > 0.3
    assert (cells[truth.cells == 0] == 0).mean() > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_rays_stop_at_the_first_wall(seed):
    rng = np.random.default_rng(seed)
    walls, ends = rng.uniform(-9, 9, (6, 4)), rng.uniform(-30, 30, (2, 2, 100))
    occupancy = map_of(walls)
    hits, lengths = occupancy.first_hits(*ends), np.hypot(*(ends[1] - ends[0]))
    for k, hit in enumerate(hits):
        travelled = np.arange(0, lengths[k], 0.02)
        points = ends[0, :, k, None] + (ends[1] - ends[0])[:, k, None] * travelled / lengths[k]
        gaps = distance_to_segments(points, walls.T[:2], walls.T[2:]).min(axis=0)
        assert gaps[travelled < hit - 0.05].min(initial=1) > 0.01
        assert np.isinf(hit) or gaps[np.abs(travelled - hit).argmin()] < 0.13
    assert 10 < np.isfinite(hits).sum() < 90


@pytest.mark.parametrize("resolution", [1e-6, 1e9, np.nan])
def test_a_map_with_an_absurd_resolution_is_refused(resolution):
    with pytest.raises(ValueError, match="its resolution is"):
        OccupancyMap(np.zeros((4, 4), dtype=np.int8), resolution, HERE)


@pytest.mark.parametrize("resolution", [1e-3, 1e3])
def test_the_finest_and_the_coarsest_map_leave_no_room_to_move(resolution):
    config = configured(**{**YARD, "sensors__s__max_range": 1e4})
    walls = OccupancyMap(
        np.zeros((40, 40), dtype=np.int8), resolution, Pose(*[-20 * resolution] * 2)
    )
    (decision,) = planner_for(config, walls).plan(belief_after(config), [HERE], 1.0)
    assert decision.goal is None and any(decision.refusals)
