"""Floor plans, furniture, people and the lidar, against geometry worked out another way."""

import math

import numpy as np
import pytest
from core_support import configured
from scipy import ndimage

from phd_sensor_control.config import ConfigError, load_config
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.settings.world import LidarSettings
from phd_sensor_control.simulation.lidar import SimulatedLidar
from phd_sensor_control.simulation.people import BODY_RADIUS
from phd_sensor_control.simulation.scenery import build_scenery
from phd_sensor_control.simulation.shapes import Shapes
from phd_sensor_control.simulation.simulation import Simulation

CLEAN = {"beam_std": 0, "dropouts": 0, "stray_returns": 0}
STILL = (Pose(0, 0), Pose(0, 0))


def building(rooms, **world):
    height = math.sqrt(rooms * 36 / 1.7)
    world = {"rooms": rooms, "starts": [1.5, 1.5, 0], **world}
    settings = {f"world__{key}": value for key, value in world.items()}
    return configured(area__x=[0, 1.7 * height], area__y=[0, height], **settings)


def sweep(solids, poses=STILL, moving=lambda time: Shapes(), **settings):
    lidar = SimulatedLidar(LidarSettings(**{**CLEAN, **settings}), period=0.2)
    message = lidar.sweep(1.0, poses, solids, moving, np.random.default_rng(0))
    return message, np.linspace(message.angle_min, message.angle_max, len(message.ranges))


def test_a_ray_stops_where_marching_along_it_first_meets_a_surface():
    rng = np.random.default_rng(0)
    boxes = np.vstack([rng.uniform((-4, 2, 0.2, 0.2, 0), (4, 4, 2, 2, 6), (6, 5)), (3, 0, 1, 1, 0)])
    shapes = Shapes(boxes, rng.uniform((-4, -4, 0.1), (4, -1, 0.8), (6, 3)))
    angles, steps = np.radians(np.arange(0, 360, 3)), np.arange(0, 8, 0.002)
    points = np.array([np.outer(np.cos(angles), steps), np.outer(np.sin(angles), steps)])
    inside = shapes.distance(points) <= 0
    marched = np.where(inside.any(axis=1), steps[inside.argmax(axis=1)], np.inf)
    cast = shapes.cast(np.zeros((2, 1)), angles)
    np.testing.assert_allclose(cast, marched, atol=0.0021)
    assert cast[0] == 2.5
    assert 20 < np.isfinite(cast).sum() < 100


@pytest.mark.parametrize("rooms", [4, 6, 9, 13, 20])
@pytest.mark.parametrize("seed", range(2))
def test_a_plan_has_its_rooms_and_a_robot_can_reach_them_all(rooms, seed):
    config = building(rooms, furniture=rooms, groups=1)
    scenery = build_scenery(config, seed)
    grid = np.array(np.meshgrid(*(np.arange(*s, 0.1) for s in (config.area.x, config.area.y))))
    solids = scenery.solids + scenery.tops + Shapes.of_discs(scenery.bystanders.T[:2], BODY_RADIUS)
    pieces, _ = ndimage.label([solids.distance(row) > 0.4 for row in grid.swapaxes(0, 1)])
    assert (pieces == pieces[15, 15]).sum() > 0.995 * (pieces > 0).sum()
    # Something too wide for the doors is shut in each room, and in the corridor.
    assert ndimage.label(scenery.map.wall_distance(grid) > 0.8)[1] == rooms + 1


def test_each_seed_has_its_own_plan_unless_the_layout_is_fixed():
    def walls(seed, **world):
        return build_scenery(building(8, **world), seed).walls.tolist()

    assert walls(0) != walls(1) == walls(0, layout=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"world.rooms": 40, "area.x": [0, 10]}, "world.rooms: 40 rooms"),
        ({"world.people": 1, "area.x": [], "area.y": []}, "world.people: needs an area"),
        ({"world.boxes": [1, 1, 0, 1, 0]}, "world.boxes"),
    ],
)
def test_what_does_not_fit_is_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        Simulation(load_config("room", settings), 0)


def test_people_walk_far_and_stop_and_touch_nothing():
    config = building(6, furniture=8, groups=1, people=4, pause=3, layout=0)
    simulation, places, speeds = Simulation(config, 0), [], []
    scenery = simulation.scenery
    # A robot in the middle of the corridor is in everyone's way.
    doorless = scenery.walls[4:, 1][scenery.walls[4:, 1] == scenery.walls[4:, 3]]
    simulation.poses[0] = robot = Pose(config.area.x[1] / 2, np.unique(doorless).mean())
    for _ in range(600):
        simulation.advance(0.2)
        places.append(simulation.truth().positions)
        speeds.append(np.hypot(*simulation.truth().velocities))
    x, y = places = np.moveaxis(places, 1, 0)
    assert (scenery.solids + scenery.tops).distance(places).min() >= BODY_RADIUS
    assert np.hypot(x - robot.x, y - robot.y).min() > BODY_RADIUS + config.robot.radius
    apart = np.hypot(x[:, None] - x[..., None], y[:, None] - y[..., None]) + np.eye(x.shape[1])
    assert apart.min() > 2 * BODY_RADIUS
    standing, walking = np.split(np.array(speeds), [len(scenery.bystanders)], axis=1)
    assert standing.shape[1] >= 2
    assert not standing.any()
    assert 0.8 <= np.median(walking[walking > 0]) <= walking.max() <= 1.2
    assert (walking == 0).any(axis=0).all()
    assert (np.ptp(x[:, -4:], axis=0) > 5).all()


def test_a_walkers_legs_swing_and_a_bystanders_do_not():
    simulation, spans = Simulation(building(4, people=1, groups=1, pause=0), 0), []
    for _ in range(60):
        simulation.advance(0.1)
        legs = simulation.world.legs(simulation.time)
        spans.append(np.hypot(*(legs[:, ::2] - legs[:, 1::2])))
    np.testing.assert_allclose(np.array(spans)[:, :-1], 0.2)
    assert np.max(spans) > 0.4


@pytest.mark.parametrize(
    ("driver", "stamp", "nothing", "taken"),
    [
        ("standard", 0.8, math.inf, 0.75),
        ("sllidar", 0.8, math.inf, 0.25),
        ("ldlidar", 1.0, math.nan, 0.75),
        ("urg", 0.8, math.nan, 0.75),
        ("zeros", 0.8, 0.0, 0.75),
    ],
)
def test_each_beam_is_taken_in_its_turn_and_written_as_the_driver_does(
    driver, stamp, nothing, taken
):
    wall = Shapes(np.array([(0, 3.1, 4, 0.2, 0)]))
    message, _ = sweep(wall, (Pose(0, 0), Pose(0, 1)), lidar_driver=driver)
    assert message.ranges[270] == pytest.approx(3 - taken, abs=0.005)
    assert (message.stamp, message.time_increment) == pytest.approx((stamp, 0.2 / 360))
    np.testing.assert_equal(message.ranges[90], nothing)


def test_turning_during_a_sweep_shifts_a_post_by_the_turn_so_far():
    post = Shapes(discs=np.array([(3.0, 0, 0.1)]))
    message, bearings = sweep(post, (Pose(0, 0, 0), Pose(0, 0, 0.2)), beams=3600)
    # The beam at bearing b is taken when the lidar has turned 0.2 (b + pi) / 2 pi.
    expected = -0.1 / (1 + 0.1 / math.pi)
    assert bearings[message.ranges.argmin()] == pytest.approx(expected, abs=0.002)


def test_beams_are_noisy_lost_and_stray_as_often_as_is_set():
    ring = Shapes.of_walls(np.array([(2, -9, 2, 9.0)]), 0.2)
    clean, _ = sweep(ring, beams=10_000)
    flawed, _ = sweep(ring, beams=10_000, dropouts=0.2, beam_std=0.03)
    errors = flawed.ranges[clean.ranges < 7] - clean.ranges[clean.ranges < 7]
    kept = errors[np.isfinite(errors)]
    assert len(kept) / len(errors) == pytest.approx(0.8, abs=5 * math.sqrt(0.16 / len(errors)))
    assert kept.std() == pytest.approx(0.03, rel=5 / math.sqrt(2 * len(kept)))

    scene = ring + Shapes(discs=np.array([(1.0, 0, 0.1)]))
    strays = sweep(scene, stray_returns=1)[0].ranges[150:210] != sweep(scene)[0].ranges[150:210]
    assert strays.sum() == 2
