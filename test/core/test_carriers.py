"""A tag and its carrier, where the sensors miss, are biased or fall silent."""

from dataclasses import replace

import numpy as np
import pytest
from core_support import on_circle, tracker_for
from test_several_sensors import HERE, LIDAR, RADIO, answer, is_inside, sweep, walker

from phd_sensor_control.models.geometry import Pose


def run(seed, seconds, person, tag, robot=lambda time: HERE, depth=0.0, silent_from=np.inf):
    """Yields the time and the tracker. The lidar misses one scan in ten."""
    tracker, rng = tracker_for(seed, preset="lidar", **RADIO, **LIDAR), np.random.default_rng(seed)
    for step in range(10 * seconds):
        time, pose = step / 10, robot(step / 10)
        seen = sweep(time, pose, [person(time)] * (rng.random() < 0.9), rng)
        tracker.process(replace(seen, ranges=seen.ranges + depth))
        if step % 2 and time < silent_from:
            tracker.process(answer(time, pose, "a", tag(time), rng))
        yield time, tracker


def circling(time):
    return on_circle(time / 2, 1.0)


def test_a_silent_tag_stays_small_and_on_its_carrier_through_missed_scans():
    counts, sizes = [], []
    for time, tracker in run(0, 30, walker, walker, circling, silent_from=20):
        if time > 20:
            counts.append(len(tracker.estimates))
            sizes += [len(tag.filter.tracks.gaussians.weights) for tag in tracker.table.tags]
            assert sizes[-1] <= 2 * sizes[0] + 100
    assert set(counts) == {1}


@pytest.mark.parametrize("depth", [-0.4, 0.4])
def test_a_bias_in_depth_does_not_part_the_two(depth):
    united, inside = [], []
    for seed in range(3):
        for time, tracker in run(seed, 40, walker, walker, circling, depth):
            if time > 25:
                united.append(len(tracker.estimates) == 1)
                inside += [is_inside(e, walker(time)) for e in tracker.estimates if e.tag]
    # Errors last about a second, which leaves 45 independent samples and a standard error of 0.03.
    assert np.mean(united) > 0.95 - 3 * 0.03
    # A depth that is too short passes for a blocked radio path, so only a long one is doubted.
    assert depth < 0 or np.mean(inside) > 0.95 - 3 * 0.03


def test_someone_who_stops_at_a_shelf_tags_range_does_not_take_it_for_good():
    def person(time):
        return min(2 + 0.5 * time, 7.0), 0.0

    taken = []
    for seed in range(6):
        *_, (_, tracker) = run(seed, 25, person, lambda time: (0.0, 7.0))
        (tagged,) = (estimate for estimate in tracker.estimates if estimate.tag)
        taken.append(not is_inside(tagged, (0, 7)))
    # An honest ellipse misses in one run of twenty, and in three of six once in 450 tries.
    assert sum(taken) < 3


def test_the_map_may_jump_while_a_silent_tag_waits_for_its_next_carrier():
    *_, (_, tracker) = run(0, 20, walker, walker, circling)
    rng, pose = np.random.default_rng(0), circling(20)
    for step in range(200, 250):
        tracker.process(sweep(step / 10, pose, [walker(step / 10)] * (not 200 < step < 210), rng))
    assert len(tracker.estimates) == 1
    tracker.table.move(Pose(0.1, 0.0))
    tracker.table.drop(tracker.table.untagged_estimates[0].label)
    for step in range(250, 270):
        estimates = tracker.process(sweep(step / 10, pose, [(-3, -3)], rng))
    assert sorted(estimate.tag for estimate in estimates) == ["", "a"]
