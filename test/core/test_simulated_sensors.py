"""What simulated sensors read, also where the world differs from what the filter assumes.

Each margin is five standard errors.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from core_support import configured

from phd_sensor_control.config import ConfigError
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.sensor import RangeSensor
from phd_sensor_control.settings.world import LocalisationSettings
from phd_sensor_control.simulation.localisation import Localisation
from phd_sensor_control.simulation.simulation import Simulation

EXACT = {"range_std": 1e-4, "detection_probability": 1, "clutter": 0}
SONAR = {"input": "range", "returns": "nearest", "field_of_view": 0.5, **EXACT}


def simulate(sensor, count=1, targets=(3, 4, 0, 0), **world):
    settings = {f"sensors__s__{key}": value for key, value in sensor.items()}
    settings |= {f"world__{key}": value for key, value in world.items()}
    simulation, scans = Simulation(configured(world__targets=targets, **settings), 0), []
    for _ in range(count):
        simulation.advance(0.1)
        scans += simulation.sense()
    return scans


def true_ranges(scans):
    return np.concatenate([scan.scan.ranges[~scan.is_clutter] for scan in scans])


@pytest.mark.parametrize("side", ["assumed", "true"])
def test_scans_have_the_true_statistics_which_by_default_are_the_assumed_ones(side):
    values = {"clutter": 2, "range_scale": 1.1, "range_offset": 0.3, "range_std": 0.2}
    values["detection_probability"], count = 0.7, 1500
    scans = simulate(values, count) if side == "assumed" else simulate(EXACT, count, **values)
    ranges, false = true_ranges(scans), [scan.is_clutter.sum() for scan in scans]
    assert len(ranges) / count == pytest.approx(0.7, abs=5 * math.sqrt(0.21 / count))
    assert ranges.mean() == pytest.approx(5.8, abs=5 * 0.2 / math.sqrt(len(ranges)))
    assert ranges.std() == pytest.approx(0.2, rel=5 / math.sqrt(2 * len(ranges)))
    assert np.mean(false) == pytest.approx(2, abs=5 * math.sqrt(2 / count))


def test_each_sensor_can_have_its_own_truth():
    both = {f"sensors__{name}__{key}": value for name in "ab" for key, value in EXACT.items()}
    config = configured(world__targets=[3, 4, 0, 0], world__range_offset=[1, 2], **both)
    assert true_ranges(Simulation(config, 0).sense()) == pytest.approx([6, 7], abs=1e-3)
    with pytest.raises(ConfigError, match="world.range_offset: needs one value, or one for each"):
        simulate(EXACT, range_offset=[1, 2])


def test_a_blocked_path_reads_long_for_spells_of_the_set_share_and_length():
    errors = true_ranges(simulate(EXACT, 4000, blocked_share=0.3, blocked_time=1.0)) - 5
    is_long = errors > 1e-3
    spells = (np.diff(is_long.astype(int)) == 1).sum()
    assert errors.min() > -1e-3
    # The state is forgotten in 0.7 s, so 400 s hold 400 / 1.4 independent looks at it.
    assert is_long.mean() == pytest.approx(0.3, abs=5 * math.sqrt(0.21 * 1.4 / 400))
    # Looking every 0.1 s makes a spell seem half a look longer.
    assert 0.1 * is_long.sum() / spells == pytest.approx(1.07, rel=5 / math.sqrt(spells))


def test_wild_ranges_come_as_often_as_is_set():
    is_wild = np.abs(true_ranges(simulate(EXACT, 1000, wild_ranges=0.2)) - 5) > 1e-3
    assert is_wild.mean() == pytest.approx(0.2, abs=5 * math.sqrt(0.16 / 1000))


def test_ranges_are_slant_ranges_and_carry_their_targets_tags():
    targets = [3, 0, 0, 0, 0, 2, 0, 0]
    [sensed] = simulate(EXACT, 1, targets, tags=True, sensor_height=1, target_heights=[5, 1])
    assert sensed.scan.ranges == pytest.approx([2, 5], abs=1e-3)
    assert (sensed.scan.tags, sensed.scan.height) == (("1", "0"), 1)

    scans = simulate({**EXACT, "topics": ["x", "y"], "tags": ["keys", "cart"]}, 1, targets)
    assert [sensed.scan.tags for sensed in scans] == [("keys",), ("cart",)]
    assert true_ranges(scans) == pytest.approx([3, 2], abs=1e-3)


def test_a_sonar_hears_the_nearest_surface_and_a_mapped_wall_is_only_an_obstacle():
    [box] = simulate(SONAR, 1, [4, 0, 0, 0], boxes=[2.5, 0, 1, 1, 0])
    assert box.scan.ranges == pytest.approx([2], abs=1e-3)
    assert box.is_clutter.all()
    [wall] = simulate(SONAR, 1, [], walls=[2.1, -3, 2.1, 3, -1, -3, -1, 3])
    assert not wall.scan.ranges.size
    assert np.hypot(*wall.scan.obstacles).mean() == pytest.approx(2, abs=1e-3)


def test_a_lidar_goes_through_the_detector_only_in_a_world_with_beams():
    lidar = {"input": "laser", **EXACT}
    [modelled] = simulate(lidar)
    assert modelled.scan.obstacles is None
    assert modelled.scan.ranges == pytest.approx([5], abs=1e-3)
    traced = simulate(lidar, 3, beams=720, stray_returns=0)[-1].scan
    assert np.hypot(*(traced.obstacles - [[3], [4]])).mean() == pytest.approx(0.15, abs=0.02)


class Doubled(RangeSensor):
    def view(self, *arguments):
        view = super().view(*arguments)
        return replace(view, range=2 * view.range)


def test_a_users_own_sensor_is_simulated_and_can_differ_too():
    scans = simulate({**EXACT, "model": Doubled}, range_offset=-1)
    assert true_ranges(scans) == pytest.approx([8], abs=1e-3)


@pytest.mark.parametrize(
    ("sensor", "world", "key"),
    [
        ({"clutter": 4000}, {}, "sensors.s.clutter"),
        ({"clutter": 4000, "returns": "one"}, {}, "sensors.s.clutter"),
        (EXACT, {"clutter": 4000}, "world.clutter"),
    ],
)
def test_more_clutter_than_the_filter_takes_is_refused(sensor, world, key):
    with pytest.raises(ConfigError, match=f"{key}: .* filter.max_detections"):
        simulate(sensor, **world)


def test_a_jump_moves_the_reported_pose_about_the_robot_and_no_reading():
    before, after = simulate(EXACT, 2, starts=[6, 8, 1], jumps=[0.15, 1, -2, 0.5])
    assert before.scan.pose == (6, 8, 1)
    assert after.scan.pose == pytest.approx((7, 6, 1.5))
    assert after.scan.ranges == pytest.approx([5], abs=1e-3)


def test_drift_grows_as_a_random_walk_does_and_a_stated_error_does_not():
    settings, runs, errors = LocalisationSettings(0.05, 0.01, pose_std=0.2), 600, []
    for seed in range(runs):
        localisation = Localisation(settings, Pose(0, 0), np.random.default_rng(seed))
        for x in range(1, 21):
            localisation.advance(x, Pose(x, 0))
        believed = localisation.believed(Pose(20, 0))
        assert localisation.actual(believed) == pytest.approx((20, 0, 0))
        errors.append(np.subtract(believed, (20, 0, 0)))
    along = 0.05**2 * 20 + 0.2**2
    # An error of heading made at x swings the rest of the way aside.
    variances = along, along + 0.01**2 * np.sum(np.arange(20) ** 2), 0.01**2 * 20
    assert np.var(errors, axis=0) == pytest.approx(variances, rel=5 * math.sqrt(2 / runs))
