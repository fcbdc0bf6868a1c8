"""How particles are born, counted and kept in one group for each target."""

from dataclasses import replace

import numpy as np
import pytest
from core_support import configured, view_of
from scipy.stats import norm

from phd_sensor_control.filters import clustering
from phd_sensor_control.filters.birth import Births
from phd_sensor_control.filters.cloud import Cloud
from phd_sensor_control.filters.extraction import group_peaks
from phd_sensor_control.filters.likelihood import Likelihood
from phd_sensor_control.filters.look import Look
from phd_sensor_control.filters.presence import associate_groups
from phd_sensor_control.filters.undetected import UndetectedTargets
from phd_sensor_control.models.area import Area
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import RangeSensor
from phd_sensor_control.models.terrain import Terrain

SIZE = 200


def blobs(centres, masses):
    states = np.transpose(centres).repeat(SIZE, axis=1).astype(float)
    states += np.random.default_rng(0).normal(0, 0.1, states.shape)
    count, masses = len(masses), np.array(masses)
    return Cloud.of(states, np.full(count, SIZE), masses, 0 * masses, np.arange(count))


def regrouped(cloud):
    return clustering.regroup(cloud, lambda count: 100 + np.arange(count))


def test_halves_of_one_target_merge_under_the_older_label():
    cloud = regrouped(blobs([(0, 0), (0, 0), (5, 5)], [0.45, 0.45, 1.0]))
    assert cloud.labels.tolist() == [0, 2]
    np.testing.assert_allclose(cloud.masses, [0.9, 1.0])


def test_a_group_of_two_targets_splits_and_one_part_gets_a_new_label():
    cloud = regrouped(blobs([(0, 0), (3, 0)], [1.0, 1.0]).as_one_group())
    assert cloud.labels.tolist() == [0, 100]
    assert sorted(cloud.gaussians().mean[:, 0]) == pytest.approx([0, 3], abs=0.05)


def test_doubtful_tracks_of_one_target_are_pooled_and_sure_neighbours_are_not():
    cloud = clustering.pooled(blobs([(0, 0), (0, 0), (5, 5), (5.1, 5)], [0.4, 0.4, 1.0, 1.0]))
    np.testing.assert_allclose(cloud.presence, [0.8, 1.0, 1.0])


@pytest.mark.parametrize("in_the_mirror", [70, 100, 120, 150, 300])
def test_a_target_is_not_drawn_towards_its_fading_mirror_image(in_the_mirror):
    states = np.random.default_rng(0).normal(0.0, 0.1, (2, 1000))
    states[1, :in_the_mirror] += 10.0
    cloud = Cloud.of(states, np.array([1000]), np.ones(1), np.zeros(1), np.zeros(1, int))
    assert np.hypot(*group_peaks(cloud).gaussians.mean[0]) < 0.1


def test_the_younger_of_twins_goes():
    cloud = blobs([(0, 0), (0.05, 0), (2, 0)], [1.0, 1.0, 1.0])
    cloud.conditions[3] = [5, 50, 1]
    assert clustering.without_twins(cloud, noise=0.1).labels.tolist() == [1, 2]


@pytest.mark.parametrize("readings", [[], [5.1]])
def test_the_presence_of_a_lone_group_is_the_bernoulli_filters(readings):
    existence, detection, background = 0.4, 0.8, 0.05
    cloud, view = blobs([(0, 0)], [existence]), view_of(detection, np.full(SIZE, 5.0), 0.2)
    ranges = np.array([readings])
    likelihood = Likelihood(view, cloud.sizes, ranges, None, np.full(ranges.shape, background))
    made, presence = associate_groups(cloud, likelihood, can_count=False)
    detected = existence * detection * norm.pdf(readings, 5.0, 0.2).sum() / background
    total = 1 - existence * detection + detected
    assert presence[0] == pytest.approx((existence * (1 - detection) + detected) / total, rel=1e-4)
    assert made.probabilities.sum() == pytest.approx(detected / total, rel=1e-4)


def test_births_are_the_undetected_intensity_on_the_part_of_the_ring_in_the_area():
    config, rng = configured(area__x=[0, 10], area__y=[-10, 10]), np.random.default_rng(0)
    area, motion = Area.from_settings(config.area), build_motion(config.motion)
    births = Births(config.filter, motion, UndetectedTargets(area, 10, config.filter, motion))
    scan = Scan(0, Pose(0, 0), np.full(100, 4.0))
    look = Look(scan, RangeSensor(config.sensors["main"]), Terrain(area), interval=0.1)
    half_ring = 0.9 * np.pi * 4.0 * config.filter.expected_targets / 200
    assert births.density(look, rng).mean() == pytest.approx(half_ring, rel=0.02)
    look = replace(look, scan=scan.select(np.array([0, 1])))
    born = births.spawn(look, np.array([1.0, 0.001]), np.array([0.3, 0.001]), 10_000, rng)
    assert born.masses == pytest.approx([0.3])
    assert born.states[0].min() >= 0
    assert np.hypot(*born.states[:2]).mean() == pytest.approx(4.0, abs=0.03)
