"""The filters on radios and scenes that break their stated model."""

from dataclasses import replace

import numpy as np
import pytest
from core_support import distances_to, exact_scan, on_circle, tracker_for
from radio_scenes import Scene, track

from phd_sensor_control.config import config_from_flat, flatten, load_config
from phd_sensor_control.filters.interface import Lifespans, aged, lifespans_of
from phd_sensor_control.filters.kalman import squared_distance
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import build_sensors
from phd_sensor_control.randomness import stream

every_filter = pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
STILL = {"motion__model": "static", "filter__particles_per_target": 300}
TAGGED = Scene(seconds=80, labelled=True)
HERE = Pose(0, 0)
WALKERS = {"sensors__s__bearings": True, "motion__noise": 0.5, "filter__particles_per_target": 300}


def radio(kind, **settings):
    overrides = {key.replace("__", "."): value for key, value in {**STILL, **settings}.items()}
    return Tracker(load_config("radio", {**overrides, "filter.type": kind}), stream(0, "filter"))


def test_noise_scale_and_rate_are_learned_and_load_as_settings():
    outcome = track(replace(TAGGED, seconds=120, scale=1.07, noise=0.04, revisit_time=0.5), **STILL)
    learned = outcome.tracker.learned()["radio"]
    assert outcome.ospa < 0.25
    assert learned["range_scale"] == pytest.approx(1.07, abs=0.025)
    assert learned["range_std"] == pytest.approx(0.04, rel=0.5)
    assert learned["revisit_time"] == pytest.approx(0.5 / 0.9, rel=0.2)
    values = {f"sensors.radio.{key}": value for key, value in learned.items()}
    loaded = config_from_flat(flatten(load_config("radio")) | values)
    assert loaded.sensors["radio"].range_scale == learned["range_scale"]


@every_filter
def test_clutter_detection_and_noise_are_learned_from_settings_that_are_far_off(kind):
    stated = {"clutter": 0.3, "detection_probability": 0.3, "range_std": 0.4, "bearings": True}
    settings = {f"sensors__s__{key}": value for key, value in stated.items()}
    tracker = tracker_for(filter__type=kind, **STILL, **settings)
    rng, targets = np.random.default_rng(0), np.array([[5.0, 1], [-4, 3], [0, -6]])
    for step in range(200):
        scan = exact_scan(step / 10, on_circle(step / 10), targets[rng.random(3) < 0.8], True)
        false = rng.uniform([0, -np.pi], [10, np.pi], (rng.poisson(3), 2)).T
        noise = rng.normal(0, [[0.1], [0.05]], (2, len(scan.ranges)))
        ranges, bearings = np.hstack([[scan.ranges, scan.bearings] + noise, false])
        estimates = tracker.process(replace(scan, ranges=ranges, bearings=bearings))
    learned = tracker.learned()["s"]
    assert len(estimates) == 3
    # Five standard errors, for about 150 scans and 400 detections within the memory.
    assert learned["clutter"] == pytest.approx(3, abs=5 * np.sqrt(3 / 150))
    assert learned["range_std"] == pytest.approx(0.1, rel=5 / np.sqrt(800) + 0.13)
    detection = learned["detection_probability"] - 5.5 * learned["falloff"]
    assert detection == pytest.approx(0.8, abs=5 * np.sqrt(0.16 / 400))


@pytest.mark.parametrize(
    "fault",
    [
        {"blocked": 1.0},
        {"wild": 0.2},
        {"sleeps_from": 30},
        {"tag_height": 2.2},
        {"robot_height": 10.0},
        {"jump": (2.0, -1.0, 0.1)},
        {"drift": 0.01, "seconds": 200},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_one_tag_is_one_track_in_its_place_whatever_the_fault(fault):
    runs = [track(replace(TAGGED, **fault), seed, **STILL) for seed in range(3)]
    assert {(run.ids, run.right_count) for run in runs} == {(3, 1)}
    # Runs are 0.17 m off, with a deviation of 0.06 m, and 96% in the ellipse, with one of 7%.
    assert np.mean([run.ospa for run in runs]) < 0.17 + 3 * 0.06 / np.sqrt(3)
    assert np.mean([run.coverage for run in runs]) > 0.96 - 3 * 0.07 / np.sqrt(3)
    assert {estimate.tag for estimate in runs[0].tracker.estimates} == {"tag0", "tag1", "tag2"}


@every_filter
@pytest.mark.parametrize("fault", [{"revisit_time": 0.5}, {"sleeps_from": 50}], ids=str)
def test_unlabelled_tags_are_neither_doubled_nor_lost(kind, fault):
    outcome = track(Scene(seconds=80, tags=2, wild=0, **fault), filter__type=kind, **STILL)
    assert outcome.right_count > 0.9
    assert outcome.ospa < 0.17 + 3 * 0.06


@pytest.mark.parametrize("seed", range(3))
def test_the_longer_ranges_of_a_noisy_radio_are_not_left_out_of_the_fit_as_blocked(seed):
    tracker = track(Scene(noise=0.6, labelled=True, wild=0, seconds=60), seed).tracker
    shares = [np.mean(survey._seen.spoilt > 0.5) for survey in tracker._refit._surveys.values()]
    assert len(shares) == 3 and max(shares) < 0.1


@pytest.mark.parametrize(("preset", "is_kept"), [("radio", True), ("sonar", False)])
def test_a_faint_track_waits_for_its_next_reading_where_targets_stay_long(preset, is_kept):
    config = load_config(preset)
    (sensor,) = build_sensors(config.sensors).values()
    lifespans = lifespans_of(sensor, config.filter, np.array([0.05]))
    for _ in range(10):
        lifespans = aged(lifespans, 1.0)
    assert (Lifespans(*lifespans).floor[0] < 0.005) == is_kept


def test_a_stated_height_is_used():
    outcome = track(replace(TAGGED, tag_height=2.2), filter__heights=2.2, **STILL)
    assert [e.height for e in outcome.tracker.estimates] == pytest.approx([2.2] * 3, abs=0.01)
    assert outcome.ospa < 0.4


def test_a_stated_pose_error_is_not_averaged_away():
    outcome = track(replace(TAGGED, pose_error=0.5), **STILL)
    for estimate in outcome.tracker.estimates:
        assert np.linalg.eigvalsh(estimate.covariance[:2, :2]).min() > 0.5**2


@pytest.mark.parametrize("labelled", [False, True])
def test_a_walker_keeps_one_id_and_an_honest_ellipse(labelled):
    scene = Scene(tags=1, walking_speed=0.5, seconds=80, wild=0, labelled=labelled)
    outcomes = [track(scene, seed) for seed in range(5)]
    # Without its tag, a walker passes for two still tags for a while in one run of twenty.
    assert sum(outcome.ids > 1 for outcome in outcomes) <= (not labelled)
    assert min(outcome.coverage for outcome in outcomes) > 0.7


@every_filter
def test_a_ring_stays_a_ring_while_the_robot_is_parked(kind):
    tracker, rng = radio(kind), np.random.default_rng(0)
    for step in range(300):
        estimates = tracker.process(Scan(step, HERE, rng.normal([6.0], 0.15)))
    (estimate,) = estimates
    angles = np.linspace(0, 2 * np.pi, 100)
    offsets = 6 * np.column_stack([np.cos(angles), np.sin(angles)]) - estimate.position
    assert (squared_distance(offsets, estimate.covariance[None, :2, :2]) < 5.99).mean() >= 0.9


def test_a_misfit_is_named_and_a_good_fit_is_not():
    assert track(TAGGED, **STILL).warned == 0
    walking = track(replace(TAGGED, walking_speed=0.5), **STILL).tracker
    assert any("motion" in text for text in walking.misfits())
    in_feet = track(replace(TAGGED, scale=6.0), **STILL).tracker
    assert any("unit" in text for text in in_feet.misfits())


@every_filter
@pytest.mark.parametrize("gone_from_view", [False, True])
def test_a_departed_targets_id_goes_to_no_other(kind, gone_from_view):
    tracker = tracker_for(filter__type=kind, filter__max_spread=0.7, **WALKERS)
    for step in range(20):
        before = tracker.process(exact_scan(step / 10, HERE, [(4.0, 0.0)], True))
    for step in range(20, 60):
        tracker.process(exact_scan(step / 10, Pose(50.0 * gone_from_view, 0), [], True))
    for step in range(60, 70):
        after = tracker.process(exact_scan(step / 10, HERE, [(-4.0, 0.0)], True))
    assert len(before) == len(after) == 1
    assert before[0].id != after[0].id


@every_filter
def test_a_target_that_vanishes_from_a_narrow_cone_is_given_up(kind):
    tracker = tracker_for(filter__type=kind, sensors__s__field_of_view=0.5)
    for step in range(50):
        assert len(tracker.process(Scan(step / 10, HERE, np.array([2.0])))) or step < 10
    for step in range(50, 80):
        estimates = tracker.process(Scan(step / 10, HERE, np.zeros(0)))
    # It may well have walked out of the cone, which Gaussians remember and particles do not.
    assert all(kind == "lmb" and abs(e.position[1]) > 0.25 * e.position[0] for e in estimates)


@every_filter
def test_late_scans_of_a_moving_target_are_used_where_it_was(kind):
    tracker = tracker_for(filter__type=kind, sensors__s__bearings=True, motion__noise=1e-3)
    for step in range(60):
        time = step / 10 - 0.95 * (step % 2 and step > 20)
        estimates = tracker.process(
            replace(exact_scan(time, HERE, [(time - 3, 3.0)], True), robot=step % 2)
        )
    assert len(estimates) == 1
    assert distances_to(estimates, [(tracker.time - 3, 3.0)]) < 0.2


def test_rounding_does_not_step_a_late_tag_back_in_time():
    tracker, (late, newest) = radio("lmb"), (0.2, 0.9)
    assert late + (newest - late) < newest
    for time in (newest, late):
        tracker.process(Scan(time, HERE, np.array([4.0]), tags=("a",)))
    assert [estimate.tag for estimate in tracker.estimates] == ["a"]


def test_evidence_is_a_likelihood_ratio_against_clutter():
    masses = []
    for evidence in (0.1, 1.0, 10.0):
        tracker = tracker_for(filter__birth="uniform", filter__learning=False)
        tracker.process(Scan(0, HERE, np.array([4.0]), evidence=np.array([evidence])))
        masses.append(tracker.expected_count)
    odds = np.array(masses) / (1 - np.array(masses))
    np.testing.assert_allclose(odds / odds[1], [0.1, 1, 10], rtol=1e-6)


@every_filter
@pytest.mark.parametrize("seed", range(3))
def test_no_copy_of_a_still_target_hides_beside_a_narrow_cone(kind, seed):
    tracker = tracker_for(seed, filter__type=kind, sensors__s__field_of_view=0.5, **STILL)
    for step in range(35):
        estimates = tracker.process(Scan(step / 10, HERE, np.array([2.0] * (step < 10))))
    assert estimates == ()


def moved_after_a_minute(start, shift, seconds, seed):
    """Each time, with the miss and the covariance of a tag that one antenna circles beside."""
    rng = np.random.default_rng(seed)
    tracker = Tracker(load_config("radio"), rng)
    for time in np.arange(0, seconds, 0.5):
        pose = Pose(3 * np.cos(time / 7.5), 2.2 * np.sin(time / 7.5))
        place = start + np.multiply(shift, time > 60)
        reading = rng.normal(np.hypot(*(place - pose[:2])), 0.1, 1)
        for estimate in tracker.process(Scan(time, pose, reading, tags=("a",))):
            yield time, estimate.position - place, estimate.covariance[:2, :2]


@pytest.mark.parametrize("seed", range(3))
def test_the_ellipse_of_a_tag_that_reads_long_allows_that_it_was_put_down_further_off(seed):
    run = moved_after_a_minute((6, 0), (1, 0), 75, seed)
    assert np.mean([squared_distance(*own) < 5.99 for time, *own in run if time > 62]) > 0.9


def test_a_tag_that_was_put_down_elsewhere_is_not_drawn_back_by_its_old_readings():
    runs = (moved_after_a_minute((-3, 5), (1.3, -0.5), 120, seed) for seed in range(4))
    misses = [np.hypot(*miss) for run in runs for time, miss, _ in run if time > 105]
    # A run is 0.07 m off, with a deviation of 0.03 m.
    assert np.mean(misses) < 0.07 + 3 * 0.03 / np.sqrt(4)


def test_another_sensors_errors_do_not_thin_the_doubt_of_a_blocked_path():
    def spread_while_blocked(has_camera):
        camera = {"bearings": True, "max_range": 2.0, "range_std": 0.3, "clutter": 0.01}
        settings = {f"sensors.camera.{key}": value for key, value in camera.items()}
        config = config_from_flat(
            flatten(load_config("radio", {"motion.model": "static"})) | settings
        )
        tracker, rng = Tracker(config, stream(0, "filter")), np.random.default_rng(0)
        for step in range(130):
            scan = exact_scan(step, on_circle(step), [6.0, 0.0])
            ranges = rng.normal(scan.ranges + 2.0 * (step > 124), 0.1)
            estimates = tracker.process(replace(scan, ranges=ranges, sensor="radio"))
            if has_camera:
                near = exact_scan(step, Pose(40, 0), [41.0, 0.0], bearings=True)
                tracker.process(replace(near, sensor="camera"))
        return min(estimates, key=lambda e: abs(e.position[0] - 6)).covariance[0, 0] ** 0.5

    # One path that reads 2 m long leaves a variance of half its square.
    assert spread_while_blocked(False) == pytest.approx(np.sqrt(2), rel=0.15)
    assert spread_while_blocked(True) == pytest.approx(np.sqrt(2), rel=0.15)
