"""How particles are born, counted and kept in one group for each target."""

import numpy as np
import pytest
from core_support import tracker_for, view_of
from scipy.stats import norm

from phd_sensor_control.filters.particles import clustering
from phd_sensor_control.filters.particles.cloud import Cloud
from phd_sensor_control.filters.particles.extraction import group_peaks
from phd_sensor_control.filters.particles.presence import associate_groups
from phd_sensor_control.filters.random_sets.likelihood import Likelihood
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan

SIZE = 200


def blobs(centres, masses):
    states = np.transpose(centres).repeat(SIZE, axis=1).astype(float)
    states += np.random.default_rng(0).normal(0, 0.1, states.shape)
    count, masses = len(masses), np.array(masses)
    return Cloud.of(states, np.full(count, SIZE), masses, np.zeros((3, count)), np.arange(count))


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


@pytest.mark.parametrize("in_the_mirror", [70, 100, 120, 150, 300])
def test_a_target_is_not_drawn_towards_its_fading_mirror_image(in_the_mirror):
    states = np.random.default_rng(0).normal(0.0, 0.1, (2, 1000))
    states[1, :in_the_mirror] += 10.0
    cloud = Cloud.of(states, np.array([1000]), np.ones(1), np.zeros((3, 1)), np.zeros(1, int))
    assert np.hypot(*group_peaks(cloud).gaussians.mean[0]) < 0.1


@pytest.mark.parametrize("readings", [[], [5.1]])
def test_the_presence_of_a_lone_group_is_the_bernoulli_filters(readings):
    existence, detection, background = 0.4, 0.8, 0.05
    cloud, view = blobs([(0, 0)], [existence]), view_of(detection, np.full(SIZE, 5.0), 0.2)
    ranges = np.array([readings])
    likelihood = Likelihood(view, cloud.sizes, ranges, None, np.full(ranges.shape, background))
    made, presence, _ = associate_groups(cloud, likelihood, ranges[:0], can_count=False)
    detected = existence * detection * norm.pdf(readings, 5.0, 0.2).sum() / background
    total = 1 - existence * detection + detected
    assert presence[0] == pytest.approx((existence * (1 - detection) + detected) / total, rel=1e-4)
    assert made.probabilities.sum() == pytest.approx(detected / total, rel=1e-4)


@pytest.mark.parametrize("kind", ["phd", "lmb"])
def test_births_are_the_undetected_intensity_on_the_part_of_the_ring_in_the_area(kind):
    area = {"area__x": [0, 10], "area__y": [-10, 10], "filter__expected_targets": 3}
    tracker = tracker_for(filter__type=kind, filter__learning=False, sensors__s__clutter=50, **area)
    tracker.process(Scan(0, Pose(0, 0), np.full(100, 4.0)))
    half_ring, belief = 0.9 * np.pi * 4.0 * 3 / 200, tracker.belief()
    # Gaussians place each end of the arc to within half of a piece.
    error = {"phd": 0.02, "lmb": 0.05}[kind]
    assert tracker.expected_count == pytest.approx(100 * half_ring / (half_ring + 5), rel=error)
    # A Gaussian at the end of the arc reaches a little way out of the area.
    assert np.mean(belief.states[0] >= 0) > {"phd": 0.999, "lmb": 0.9}[kind]
    assert np.hypot(*belief.states[:2]).mean() == pytest.approx(4.0, abs=0.03)
