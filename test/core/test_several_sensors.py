"""Tags and untagged targets, and sensors of different kinds, in one filter."""

from dataclasses import replace

import numpy as np
import pytest
from core_support import exact_scan, on_circle, tracker_for

from phd_sensor_control.filters import tags
from phd_sensor_control.filters.kalman import squared_distance
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.models.scan import Scan

HERE = Pose(0, 0)
RADIO = {
    "sensors__radio__input": "range",
    "sensors__radio__returns": "one",
    "sensors__radio__max_range": 30,
    "sensors__radio__range_std": 0.15,
    "sensors__radio__clutter": 0.02,
}
LIDAR = {"sensors__lidar__input": "laser", "sensors__lidar__topics": ["scan"]}


def is_inside(estimate, place):
    return squared_distance(estimate.position - place, estimate.covariance[:2, :2]) < 5.99


def answer(time, pose, tag, place, rng, scale=1.0):
    reading = scale * np.hypot(*np.subtract(place, pose[:2])) + rng.normal(0, 0.1, 1)
    return Scan(time, pose, reading, sensor="radio", tags=(tag,))


def sweep(time, pose, people, rng):
    places = rng.normal(np.reshape(people, (-1, 2)), 0.05)
    return replace(exact_scan(time, pose, places, True), sensor="lidar")


def poll(tracker, places, seconds, scale=1.0, sweeps=False):
    """From a robot that drives a wide circle."""
    rng, names = np.random.default_rng(0), list(places)
    for step in range(5 * seconds):
        pose, name = on_circle(step / 10, 3.0), names[step % len(names)]
        if sweeps:
            tracker.process(sweep(step / 5, pose, [], rng))
        tracker.process(answer(step / 5, pose, name, places[name], rng, scale))
    return {estimate.tag: estimate for estimate in tracker.estimates}


@pytest.mark.parametrize("preset", ["radio", "lidar"])
def test_a_lidar_on_the_robot_changes_nothing_about_its_tags(preset):
    places = {"a": (6, 1), "b": (-4, 5)}
    found = poll(tracker_for(preset=preset, **RADIO, **LIDAR), places, 60, scale=1.07, sweeps=True)
    for name, place in places.items():
        assert found[name].position == pytest.approx(place, abs=0.25)
        assert is_inside(found[name], place)


def test_rounded_ranges_leave_an_honest_ellipse_while_the_robot_is_parked():
    inside = []
    for seed in range(6):
        tracker, rng = tracker_for(seed, preset="radio", **RADIO), np.random.default_rng(seed)
        place = np.add(on_circle(10, 3.0)[:2], (0, 8.0))
        for step in range(400):
            scan = answer(step / 2, on_circle(min(step / 8, 10), 3.0), "a", place, rng)
            estimates = tracker.process(replace(scan, ranges=np.round(scan.ranges * 4) / 4))
        inside.append(is_inside(estimates[0], place))
    # An honest ellipse misses in one run of twenty, and in three of six once in 450 tries.
    assert sum(inside) > 3


def test_each_track_lasts_as_long_as_the_sensor_that_found_it_expects():
    tracker, rng = tracker_for(preset="lidar", **RADIO, **LIDAR), np.random.default_rng(0)
    for step in range(20):
        tracker.process(sweep(step / 10, HERE, [(3, 0)], rng))
        tracker.process(answer(step / 10, HERE, "a", (0, 9), rng))
    assert sorted(estimate.tag for estimate in tracker.estimates) == ["", "a"]
    (left,) = tracker.process(sweep(12.0, Pose(99, 0), [], rng))
    assert (left.tag, left.existence) == ("a", pytest.approx(0.999**10, abs=0.01))


@pytest.mark.parametrize("place", [(9.0, 1.0), (4.5, 0.0)], ids=["next door", "on a shelf"])
def test_neither_the_area_nor_the_map_overrules_a_tag(place):
    walls = OccupancyMap.from_walls(np.array([[4.5, -2, 4.5, 2]]), 1.0, (-5, -5, 5, 5), 0.1)
    area = {"area__x": [-5, 5], "area__y": [-4, 4]}
    found = poll(tracker_for(walls=walls, preset="radio", **RADIO, **area), {"a": place}, 60)
    assert found["a"].position == pytest.approx(place, abs=0.3)


def test_hundreds_of_tags_are_all_reported_and_those_past_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(tags, "MOST_TAGS", 300)
    tracker = tracker_for(preset="radio", **RADIO)
    for step in range(310):
        tracker.process(Scan(step / 100, HERE, np.array([3.0]), tags=(str(step),)))
    assert len(tracker.estimates) == len(tracker.belief().group_sizes) == 300
    assert tracker.expected_count == pytest.approx(300, rel=0.01)
    assert any("10 readings were left out" in text for text in tracker.misfits())


def test_a_tag_that_was_given_up_comes_back_under_its_id():
    tracker, rng = tracker_for(filter__survival=0.5, **RADIO), np.random.default_rng(0)
    tracker.process(answer(0, HERE, "a", (3, 0), rng))
    assert [e.tag for e in tracker.process(answer(60, HERE, "b", (4, 0), rng))] == ["b"]
    estimates = tracker.process(answer(60.1, HERE, "a", (3, 0), rng))
    assert [(e.id, e.tag) for e in estimates] == [(0, "a"), (1, "b")]


def walker(time, phase=0.0):
    return 4 + 2.5 * np.cos(time / 4 + phase), 2.5 * np.sin(time / 4 + phase)


def seconds_until_a_tag_that_is_put_down_is_apart(kind, seed):
    tracker = tracker_for(seed, preset="lidar", filter__type=kind, **RADIO, **LIDAR)
    rng, carried, last_united = np.random.default_rng(seed), [], 0.0
    for step in range(500):
        time, people = step / 10, [walker(step / 10), walker(step / 10, 2.0)]
        estimates = tracker.process(sweep(time, HERE, people, rng))
        if step % 2:
            estimates = tracker.process(answer(time, HERE, "a", walker(min(time, 35)), rng))
        if 20 <= time < 35:
            (tagged,) = (estimate for estimate in estimates if estimate.tag)
            carried.append(len(estimates) == 2 and np.hypot(*(tagged.position - people[0])) < 0.3)
        if time == 30:
            assert tracker.expected_count == pytest.approx(2, abs=0.2)
            assert tracker.belief().weights.sum() == pytest.approx(2, abs=0.2)
        if len(estimates) != 3:
            last_united = time
    assert np.mean(carried) > 0.95
    return last_united - 35


@pytest.mark.parametrize("kind", ["phd", "lmb"])
def test_a_person_and_their_tag_are_one_track_until_they_put_it_down(kind):
    seconds = [seconds_until_a_tag_that_is_put_down_is_apart(kind, seed) for seed in range(3)]
    # The person walks through the tag's range again, so a run takes 7 s, with a deviation of 0.2 s.
    assert np.mean(seconds) < 7 + 3 * 0.2 / np.sqrt(3)


def error_two_seconds_after_the_lidar_lost_the_carrier(kind, seed):
    tracker = tracker_for(preset="lidar", filter__type=kind, **RADIO, **LIDAR)
    rng = np.random.default_rng(seed)
    for step in range(120):
        time, person = step / 10, (2 + 0.04 * step, 0.05 * (step - 110))
        tracker.process(sweep(time, HERE, [person] * (time < 10), rng))
        estimates = tracker.process(answer(time, HERE, "a", person, rng))
    (estimate,) = estimates
    assert is_inside(estimate, person)
    return np.hypot(*(estimate.position - person))


@pytest.mark.parametrize("kind", ["phd", "lmb"])
def test_a_tag_goes_on_from_where_the_lidar_last_saw_its_carrier(kind):
    """The parked radio alone knows only a ring, which is 7 m in radius.

    In one run of four, the person is likely but not yet sure to carry the tag.
    """
    errors = [error_two_seconds_after_the_lidar_lost_the_carrier(kind, seed) for seed in range(6)]
    # A run is 0.67 m off, with a deviation of 0.27 m.
    assert np.mean(errors) < 0.67 + 3 * 0.27 / np.sqrt(6)


def test_a_silence_does_not_pin_a_tag_to_where_its_carrier_was():
    tracker, rng = tracker_for(preset="lidar", **RADIO, **LIDAR), np.random.default_rng(0)
    for step in range(100):
        person = 2 + 0.04 * step, 0.05 * (step - 110)
        tracker.process(sweep(step / 10, HERE, [person], rng))
        tracker.process(answer(step / 10, HERE, "a", person, rng))
    assert len(tracker.estimates) == 1
    tracker.process(sweep(15.0, HERE, [], rng))
    belief = tracker.belief()
    assert belief.weights @ (np.hypot(*(belief.states[:2].T - person).T) < 0.7) < 0.1


def test_tracks_whose_ranges_have_crossed_may_all_end_at_once():
    tracker = tracker_for(preset="lidar", filter__type="lmb", **RADIO, **LIDAR)
    rng = np.random.default_rng(0)
    for step in range(20):
        tracker.process(sweep(step / 10, HERE, [(3, 0), (0, 3)], rng))
        tracker.process(Scan(step / 10, HERE, np.array([3.0]), sensor="radio"))
    assert len(tracker.estimates) == 2
    for step in range(20, 90):
        tracker.process(sweep(step / 10, HERE, [], rng))
    assert tracker.estimates == ()


@pytest.mark.parametrize("seed", range(3))
def test_a_passer_by_gets_no_tag_from_a_shelf(seed):
    tracker, rng = tracker_for(seed, preset="lidar", **RADIO, **LIDAR), np.random.default_rng(seed)
    counts = []
    for step in range(600):
        time, pose = step / 10, on_circle(step / 20, 1.0)
        tracker.process(sweep(time, pose, [walker(time)], rng))
        if step % 2:
            counts.append(len(tracker.process(answer(time, pose, "a", (4.0, 2.9), rng))))
    assert np.mean(np.equal(counts[5:], 2)) > 0.97


def test_a_coarse_camera_beside_a_precise_radio_leaves_honest_ellipses():
    sensors = {
        "sensors__camera__bearings": True,
        "sensors__camera__max_range": 15,
        "sensors__camera__range_std": 1.0,
        "sensors__camera__bearing_std": 0.15,
        "sensors__ranger__topics": ["ranges"],
        "sensors__ranger__max_range": 15,
        "sensors__ranger__range_std": 0.03,
    }
    inside = []
    for seed in range(8):
        tracker, rng = (
            tracker_for(seed, filter__type="lmb", motion__noise=0.1, **sensors),
            np.random.default_rng(seed),
        )
        for step in range(300):
            time, pose = step / 10, on_circle(step / 20, 1.0)
            truth = np.array([np.add(walker(time, 2 * k), [-3 * k, k]) for k in range(3)])
            camera, ranger = exact_scan(time, pose, truth, True), exact_scan(time, pose, truth)
            ranges, bearings = rng.normal(camera.ranges, 1.0), rng.normal(camera.bearings, 0.15)
            tracker.process(replace(camera, ranges=ranges, bearings=bearings, sensor="camera"))
            estimates = tracker.process(
                replace(ranger, ranges=rng.normal(ranger.ranges, 0.03), sensor="ranger")
            )
            if step >= 50:
                inside += [any(is_inside(e, place) for e in estimates) for place in truth]
    # An error lasts about 3 s, which leaves 200 independent samples and a standard error of 0.015.
    assert np.mean(inside) > 0.95 - 5 * 0.015


def test_two_tags_on_one_person_leave_the_belief_a_group_for_each_estimate():
    tracker, rng = tracker_for(preset="lidar", **RADIO, **LIDAR), np.random.default_rng(0)
    for step in range(200):
        time = step / 10
        tracker.process(sweep(time, HERE, [walker(time), (-3, -4)], rng))
        tracker.process(answer(time, HERE, "pq"[step % 2], walker(time), rng))
    belief = tracker.belief()
    assert sorted(estimate.tag for estimate in belief.estimates) == ["", "p", "q"]
    groups = np.split(np.hypot(*belief.states[:2]), belief.group_sizes.cumsum())
    for estimate, distances in zip(belief.estimates, groups[:3], strict=True):
        assert distances.mean() == pytest.approx(np.hypot(*estimate.position), abs=0.4)
    assert belief.weights.sum() == pytest.approx(tracker.expected_count, abs=0.01)


def test_a_new_tag_may_answer_twice_in_one_scan_and_first_with_nonsense():
    tracker = tracker_for(**RADIO)
    tracker.process(Scan(1.0, HERE, np.array([-0.1, 3.0]), tags=("p", "p")))
    assert [estimate.tag for estimate in tracker.belief().estimates] == ["p"]


def test_a_ring_that_is_larger_than_the_limit_on_particles_is_still_born():
    tracker = tracker_for(preset="radio", filter__max_particles=1000, **RADIO)
    for step in range(10):
        tracker.process(Scan(step, HERE, np.array([9.5])))
    assert len(tracker.estimates) == 1


def test_an_adopted_tag_is_reported_at_once_and_at_the_stated_height():
    tracker = tracker_for(preset="radio", filter__max_particles=1000, filter__heights=2.0, **RADIO)
    tracker.process(Scan(0.0, HERE, np.zeros(0)))
    states = np.zeros((5, 32))
    states[:2] = np.random.default_rng(0).normal([[4], [1]], 0.1, (2, 32))
    tracker.adopt(states, 1.0, 50, "a")
    (estimate,) = tracker.process(Scan(0.01, HERE, np.zeros(0)))
    assert (*estimate.position, estimate.height) == pytest.approx((4, 1, 2), abs=0.1)


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_radio_that_names_its_tags_says_nothing_of_people_without_one(is_answered):
    def after(hears_radio):
        area = {
            "area__x": [-20, 20],
            "area__y": [-20, 20],
            "filter__survival": 0.99,
            "filter__max_spread": 99,
        }
        tracker, rng = (
            tracker_for(preset="lidar", **RADIO, **LIDAR, **area),
            np.random.default_rng(0),
        )
        for step in range(10):
            tracker.process(sweep(step / 10, HERE, [(3, 0)], rng))
        if hears_radio:
            if is_answered:
                tracker.process(answer(1.0, HERE, "a", (0, 9), rng))
            for step in range(50):
                tracker.process(Scan(1 + step / 10, HERE, np.zeros(0), sensor="radio"))
        (person,) = (e for e in tracker.process(sweep(6.0, Pose(99, 0), [], rng)) if not e.tag)
        return person.existence, tracker.belief().undetected.mass.sum()

    assert after(True) == pytest.approx(after(False), rel=0.01)
