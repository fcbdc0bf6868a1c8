"""A reading that was sent again is no evidence, and one that was measured again is."""

import numpy as np
import pytest
from core_support import configured

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import build_sensors
from phd_sensor_control.sensing.repeats import Repeats


def believed(readings, speed=0.0, tags=None):
    """Which of them are fresh, at ten a second from a robot that drives at this speed."""
    repeats = Repeats(build_sensors(configured().sensors)["main"])
    scans = (
        Scan(k / 10, Pose(speed * k / 10, 0.0), np.array([value]), tags=tags and (tags[k],))
        for k, value in enumerate(readings)
    )
    return np.array([repeats.fresh(scan) is not None for scan in scans])


def noisy(count, resolution, noise=0.05, seed=0):
    return np.round(np.random.default_rng(seed).normal(3.0, noise, count) / resolution) * resolution


@pytest.mark.parametrize("speed", [0.0, 0.5])
@pytest.mark.parametrize("resolution", [1e-6, 0.01])
def test_a_held_reading_is_left_out_within_a_few_repeats_and_the_next_new_one_counts(
    speed, resolution
):
    live = noisy(100, resolution)
    fresh = believed([*live, *[live[-1]] * 50, 4.0], speed)
    assert fresh[:100].all() and fresh[-1]
    assert not fresh[104:-1].any()


@pytest.mark.parametrize("seed", range(5))
def test_a_still_coarse_sensor_is_believed_whatever_has_passed_it(seed):
    walker = np.round(np.linspace(1.0, 2.5, 60), 2)
    flicker = np.round(noisy(100, 1e-6, 0.002, seed) + 0.005, 2)
    assert believed([*[3.0] * 200, *walker, *[2.5] * 200, *flicker, *[3.0] * 200]).all()


def test_a_steady_post_is_believed_after_someone_has_swayed_in_front_of_it():
    assert believed([*(noisy(80, 0.01) - 2), *[2.0] * 100, *[2.01] * 100])[80:].all()


def test_chance_repeats_of_a_coarse_sensor_are_nearly_all_believed():
    # A run is held once its chance is below a thousandth.
    assert believed(noisy(5000, 0.02), speed=0.5).mean() > 0.997


def test_each_tag_is_judged_apart():
    readings = np.column_stack([noisy(60, 1e-6), [*noisy(30, 1e-6, seed=1), *[5.0] * 30]]).ravel()
    fresh = believed(readings, 0.5, tags="ab" * 60)
    assert fresh[::2].all() and not fresh[69::2].any()


def test_a_value_just_short_of_the_reach_that_comes_again_is_no_reading():
    assert believed([9.99, 3.0, 9.99, 9.99, 9.8]).tolist() == [True, True, False, False, True]
