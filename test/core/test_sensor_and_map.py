import numpy as np
import pytest
from core_support import configured

from phd_sensor_control.config import load_config
from phd_sensor_control.filters.learned_sensor import LearnedSensor
from phd_sensor_control.filters.look import Look
from phd_sensor_control.filters.particles.newborn import random_draws
from phd_sensor_control.models.area import Area
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.heights import Heights
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.models.scan import Horizon, Scan
from phd_sensor_control.models.sensor import RangeSensor
from phd_sensor_control.models.terrain import Terrain

ORIGIN = np.zeros((1, 3))


def sensor_for(**settings):
    return RangeSensor(
        configured(**{f"sensors__s__{k}": v for k, v in settings.items()}).sensors["s"]
    )


def test_the_papers_detection_noise_and_clutter():
    sensor = RangeSensor(load_config("paper").sensors["main"])
    view = sensor.view(ORIGIN, np.array([[100.0, 320, 1120], [0, 0, 0]]), None)
    np.testing.assert_allclose(view.detection[0], [1, 1, 0.8], rtol=1e-6)
    np.testing.assert_allclose(view.range_std[0], [1.5, 6.12, 63.72], rtol=1e-6)
    assert sensor.settings.clutter / sensor.volume(False) == pytest.approx(3.54e-4, rel=2e-3)


def test_calibration_and_precision_far_from_the_origin():
    sensor = sensor_for(range_scale=1.1, range_offset=0.2)
    view = sensor.view(np.array([[5e6, 4e5, 0]]), np.array([[5e6 + 3.003], [4e5 + 4.004]]), None)
    assert view.range.item() == pytest.approx(1.1 * 5.005 + 0.2, abs=1e-5)


def test_heights_rise_with_the_quantile_and_are_even_but_for_the_level_share():
    count = 1000
    heights = Heights(0.0, 13.0, 0.15).at(10.0, np.array(20.0), (np.arange(count) + 0.5) / count)
    assert (np.diff(heights) >= 0).all()
    assert np.sum(heights == 10) == pytest.approx(0.15 * count, abs=1)
    counts, _ = np.histogram(heights[heights != 10], 5, (0, 13))
    np.testing.assert_allclose(counts, 0.85 * count / 5, atol=1)


def test_limits_of_range_and_view():
    sensor = sensor_for(min_range=1, max_range=5, field_of_view=1.0)
    points = np.array([[0, 0, 0, 1.2, 2.0], [0.5, 3, 6, 3, 3]])
    seen = sensor.view(np.array([[0, 0, np.pi / 2]]), points, None).detection[0] > 0
    assert seen.tolist() == [False, True, False, True, False]


def test_a_horizon_hides_what_is_behind_it_and_beside_it():
    scan = Scan(0, Pose(0, 0), np.zeros(0), horizon=Horizon(-0.5, 0.5, np.array([2.0, 9.0])))
    points = np.array([[1, 3, 3, -3], [-0.1, -0.3, 0.3, 0]])
    seen = sensor_for(max_range=10).view(ORIGIN, points, None, scan).detection[0] > 0
    assert seen.tolist() == [True, False, True, False]


@pytest.mark.parametrize("through", [False, True])
def test_walls_hide_targets_unless_the_sensor_sees_through_them(through):
    walls = OccupancyMap.from_walls(np.array([[2.0, -1, 2, 1]]), 0.1, (-5, -5, 5, 5), 0.05)
    points = np.array([[1.5, 3, 3, -3], [0, 0, 3, 0]])
    view = sensor_for(sees_through_walls=through).view(np.array([[0, 0, 1.0]]), points, walls)
    assert (view.detection[0] > 0).tolist() == [True, through, True, True]


def test_a_turned_map_with_unknown_cells():
    cells = np.zeros((20, 40), dtype=np.int8)
    cells[:, 30], cells[:, :5] = 100, -1
    walls = OccupancyMap(cells, 0.1, Pose(1, 1, np.pi / 2))
    assert walls.cast(Pose(0, 2, np.pi / 2), np.array([0, np.pi]), 5) == pytest.approx(
        [2, np.inf], abs=0.1
    )
    assert walls.wall_distance(np.array([[0], [2.0]])) == pytest.approx(2, abs=0.1)
    assert walls.clearance(np.array([[0, 9], [2.0, 9]])) == pytest.approx([0.5, 0], abs=0.1)


@pytest.mark.parametrize("growth", [0.0, 0.004])
def test_birth_positions_integrate_the_likelihood(growth):
    sensor = sensor_for(max_range=30, range_std=0.5, range_std_growth=growth, range_scale=1.2)
    scan = Scan(0, Pose(0, 0), np.array([12.0]))
    look = Look(scan, LearnedSensor(sensor), Terrain(), interval=1.0)
    positions, weights = look.locate(random_draws(look, 200_000, np.random.default_rng(0)))
    distance = np.linspace(0, 30, 30_001)
    std = 0.5 + growth * distance**2
    likelihood = np.exp(-0.5 * ((12 - 1.2 * distance) / std) ** 2) / (std * np.sqrt(2 * np.pi))
    half_plane = 0.9 * np.sum(likelihood * np.pi * distance) * 0.001
    assert np.mean(weights * (positions[0] > 0)) == pytest.approx(half_plane, rel=0.01)


def test_a_concave_area():
    area = Area(np.array([[0, 4, 4, 2, 2, 0], [0, 0, 2, 2, 4, 4]]))
    assert area.depth(np.array([[1, 3, 3.5], [1, 3, 1]])) == pytest.approx([1, -1, 0.5])


def test_no_ray_slips_through_a_thin_diagonal_wall():
    for cells, side in ((np.eye(200), 1), (np.eye(200)[::-1], -1)):
        walls = OccupancyMap((100 * cells).astype(np.int8), 0.05, Pose(-5, -5))
        pose = Pose(side, -1, np.arctan2(1, -side))
        assert np.isfinite(walls.cast(pose, np.linspace(-1, 1, 500), 9)).all()


def test_a_fast_particle_bounces_off_a_thin_wall():
    walls = OccupancyMap.from_walls(np.array([[1.0, -4, 1, 4]]), 0.05, (-5, -5, 5, 5), 0.05)
    before = np.array([np.linspace(0.5, 0.9, 50), np.zeros(50), np.full(50, 1.2), np.zeros(50)])
    after = before + [[0.6], [0], [0], [0]]
    Terrain(walls=walls).confine(before, after, build_motion(configured().motion))
    assert (after[0] < 1).all() and (after[2] == -1.2).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_map_that_has_changed_in_places_has_the_distances_of_one_made_afresh(seed):
    rng, origin = np.random.default_rng(seed), Pose(0.0, 0.0)
    cells = rng.choice([0, 100, -1], (900, 700), p=[0.9998, 0.0001, 0.0001]).astype(np.int8)
    places = 0.1 * (np.mgrid[-1:701, -1:901].reshape(2, -1) + 0.5)
    walls = OccupancyMap(cells, 0.1, origin)
    for _ in range(3):
        cells, (row, column) = cells.copy(), rng.integers((900, 700))
        cells[row : row + 60, column : column + 60] = 0
        cells[tuple(rng.integers((900, 700)))] = 100
        walls = OccupancyMap(cells, 0.1, origin, walls)
    fresh = OccupancyMap(cells, 0.1, origin)
    for read in (OccupancyMap.wall_distance, OccupancyMap.clearance):
        assert (read(walls, places) <= read(fresh, places)).all()
        assert np.array_equal(*(np.minimum(read(each, places), 6.0) for each in (walls, fresh)))
