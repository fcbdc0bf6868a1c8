"""Tags that move among fixed anchors, under the untouched `radio` example."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.linalg import expm

from phd_sensor_control.config import config_from_flat, load_config, own_settings
from phd_sensor_control.filters.kalman import squared_distance
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import switch_chances
from phd_sensor_control.models.scan import Scan

ANCHORS = np.array([[0, 0, 2.5], [10, 0, 2.2], [10, 8, 2.5], [0, 8, 0.5], [5, -1, 1.0]])
PERIOD, NOISE = 0.04, 0.08


def stroll(time):
    return 5 + 3.5 * np.cos(time / 3) + 1j * (4 + 2.5 * np.sin(time / 2.3))


@dataclass
class Run:
    times: np.ndarray
    errors: np.ndarray
    is_inside: np.ndarray
    speeds: np.ndarray
    ids: set
    tracker: Tracker

    def error(self, start, end=np.inf):
        return np.sqrt(np.mean(self.errors[(self.times >= start) & (self.times < end)] ** 2))


def follow(path=stroll, seconds=30, flaw=lambda scan, place: 0.0, size=1, tag="t", seed=0, **told):
    """`flaw` gives what a reading is off by, beyond white noise."""
    rng, rows, ids = np.random.default_rng(seed), [], set()
    tracker = Tracker(load_config("radio", {"sensors.radio.max_range": 30 * size, **told}), rng)
    for step, time in enumerate(np.arange(0, seconds, PERIOD)):
        unit, place = step % len(ANCHORS), np.array([path(time).real, path(time).imag, 1.1])
        x, y, z = anchor = ANCHORS[unit] * [size, size, 1]
        scan = Scan(time, Pose(x, y), np.zeros(1), height=z, unit=unit, anchor=f"A{unit}")
        reading = np.linalg.norm(place - anchor) + flaw(scan, place) + rng.normal(0, NOISE, 1)
        estimates = tracker.process(replace(scan, ranges=reading, tags=(tag,)))
        ids.update(estimate.id for estimate in estimates)
        for estimate in estimates[:1]:
            miss = estimate.position - place[:2]
            is_inside = squared_distance(miss, estimate.covariance[:2, :2]) < 5.99
            rows.append((time, np.hypot(*miss), is_inside, np.hypot(*estimate.velocity)))
    return Run(*np.transpose(rows), ids, tracker)


@pytest.mark.parametrize("gaits", [1, 3])
def test_the_chances_of_a_switch_are_those_of_a_markov_chain(gaits):
    rates = (switch_chances(gaits, 0.3, 1e-7) - np.eye(gaits + 1)) / 1e-7
    assert rates[0, 0] == pytest.approx(-0.3)
    np.testing.assert_allclose(switch_chances(gaits, 0.3, 2.0).sum(axis=0), 1.0)
    # Within a short step a target does not both stop and set off again.
    np.testing.assert_allclose(switch_chances(gaits, 0.3, 0.1), expm(rates * 0.1), atol=1e-3)


def shelf_walk_drive_shelf(time):
    """Round a circle of 12 m: still, at 1 m/s from 10 s, at 4 m/s from 22 s, still from 36 s."""
    travelled = np.interp(time, [10, 20, 21, 22, 34, 35, 36], [0, 10, 11.7, 15, 63, 66, 67])
    return 25 + 20j + 12 * np.exp(1j * travelled / 12)


def test_one_tag_lies_on_a_shelf_walks_drives_and_is_put_down():
    learned = follow(shelf_walk_drive_shelf, 50, size=5)
    assert max(learned.error(3, 10), learned.error(42)) < 0.07
    assert max(learned.error(10, 20), learned.error(20, 36)) < 0.2
    assert learned.speeds[learned.times > 42].mean() < 0.05
    assert learned.is_inside.mean() > 0.9
    assert not learned.tracker.misfits()
    for noise, (start, end) in ((0.01, (20, 36)), (4.0, (42, 50))):
        told = {"motion.model": "constant_velocity", "motion.noise": noise}
        fixed = follow(shelf_walk_drive_shelf, 50, size=5, **told)
        assert fixed.error(start, end) > 1.5 * learned.error(start, end)


@pytest.mark.parametrize(
    ("name", "model"),
    [("radio", "stop_and_go"), ("lidar", "constant_velocity"), ("sonar", "constant_velocity")],
)
def test_a_user_who_names_a_noise_or_a_model_gets_it(name, model):
    assert load_config(name).motion.model == "learned"
    assert load_config(name, {"motion.model": "static"}).motion.model == "static"
    named = {"motion.noise": 0.3}
    for config in (load_config(name, named), config_from_flat({"preset": name, **named})):
        assert (config.motion.model, config.motion.noise) == (model, 0.3)
        assert config_from_flat(own_settings(config)) == config


@pytest.mark.parametrize("seed", range(2))
def test_each_anchors_own_offset_is_learned_from_a_moving_tag(seed):
    offsets = [0.3, -0.2, -0.3, 0.35, -0.25]
    run = follow(seconds=40, flaw=lambda scan, _: offsets[scan.unit], seed=seed)
    assert run.error(20) < 0.15
    assert run.is_inside.mean() > 0.85


def test_scale_and_offset_are_learned_from_a_moving_tag():
    def flaw(scan, place):
        return 0.2 + 0.04 * np.hypot(*(place[:2] - scan.pose[:2]))

    assert follow(flaw=flaw).error(15) < 0.16


@pytest.mark.parametrize("tag", ["t", ""])
def test_a_reading_that_jumps_long_and_decays_makes_no_second_track(tag):
    def flaw(scan, _):
        return 2.0 * np.exp(-(scan.time % 5) / 0.6) * (scan.unit == scan.time // 5 > 0)

    run = follow(seconds=25, flaw=flaw, tag=tag)
    assert (len(run.ids), run.error(3) < 0.15) == (1, True)


@pytest.mark.parametrize("tag", ["t", ""])
def test_one_round_of_ranges_from_elsewhere_moves_no_track(tag):
    run = follow(lambda time: 9 + 7j if 10 <= time < 10.19 else stroll(time), 15, tag=tag)
    assert (len(run.ids), run.error(10.2) < 0.15) == (1, True)
    assert run.errors[(run.times >= 10) & (run.times < 10.19)].min() > 1


@pytest.mark.parametrize("noise", [0.2, 0.3])
def test_a_quick_radio_with_no_ids_and_more_noise_than_stated_makes_no_ghosts(noise):
    rng = np.random.default_rng(1)
    run = follow(seconds=20, flaw=lambda *_: rng.normal(0, noise), tag="")
    assert len(run.tracker.estimates) == 1 and len(run.ids) <= 2
    assert run.error(10) < 2 * noise


def test_an_unheard_tag_is_reported_anew_if_it_moves_or_the_map_frame_does():
    def shift_after(path, seconds, jump=None):
        tracker = follow(path, 10).tracker
        (before,), now = tracker.estimates, tracker.time
        if jump:
            tracker.table.move(jump)
        (after,) = tracker.process(Scan(now + seconds, Pose(0, 0), np.zeros(0), anchor="A0"))
        return after is not before and np.hypot(*(after.position - before.position))

    assert shift_after(stroll, 0.3) > 0.1
    assert shift_after(lambda _: 4 + 3j, 0.3) is False
    assert shift_after(lambda _: 4 + 3j, 1.1) is not False
    assert shift_after(lambda _: 4 + 3j, 0.05, Pose(2.0, 0.0)) == pytest.approx(2, abs=0.01)


def test_a_tag_that_is_really_elsewhere_is_found_again():
    assert follow(lambda time: stroll(time + 9 * (time > 10)), 16).error(13) < 0.2


@pytest.mark.parametrize("short", [2.0, 3.0, 4.0])
def test_a_first_range_that_is_far_too_short_is_soon_put_right(short):
    """The track that it starts is nearer to every anchor, so all their paths seem blocked."""
    run = follow(lambda time: 20 + 12j + 0.2 * time, 8, lambda scan, _: -short * (not scan.time))
    assert run.error(4) < 0.4


def test_a_site_where_many_paths_are_blocked_is_learned_to_be_one():
    rng = np.random.default_rng(0)
    excesses = (0.3 + rng.exponential(1.0, (20, len(ANCHORS)))) * (rng.random((20, 5)) < 0.3)
    run = follow(seconds=40, flaw=lambda scan, _: excesses[int(scan.time / 2), scan.unit])
    (tag,) = run.tracker.table.tags
    assert 0.15 < tag.look.learned.blocked_share <= 0.3
    assert run.error(10) < 0.4 and run.is_inside.mean() > 0.8
    assert next(iter(follow(seconds=10).tracker.table.tags)).look.learned.blocked_share < 0.05


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("hidden", [(0, 1), (0, 2)])
def test_a_tag_is_found_although_a_wall_hides_two_anchors_from_the_start(hidden, seed):
    run = follow(seconds=10, flaw=lambda scan, _: 3.0 * (scan.unit in hidden), seed=seed)
    assert run.error(3) < 0.5


def test_the_ellipse_widens_while_many_paths_seem_blocked():
    def spread(hidden):
        run = follow(seconds=6, flaw=lambda scan, _: 2.0 * (scan.unit in hidden) * (scan.time > 4))
        return run.tracker.estimates[0].covariance[:2, :2].trace() ** 0.5

    # On each axis, the variance is half the square of the five paths' mean excess.
    assert spread(()) < 0.2
    assert spread((0, 2)) == pytest.approx(2 * 2.0 / 5, rel=0.25)


@pytest.mark.parametrize("shift", [(1.0, 0.0), (-6.0, 3.0)])
def test_an_anchor_whose_ranges_contradict_its_place_is_named(shift):
    def flaw(scan, place):
        offset = place - ANCHORS[1]
        return (np.linalg.norm(offset - [*shift, 0]) - np.linalg.norm(offset)) * (scan.unit == 1)

    run = follow(flaw=flaw)
    assert [text for text in run.tracker.misfits() if "anchor" in text and "A1" in text]
    assert sum("anchor" in text for text in run.tracker.misfits()) == 1
    assert run.error(10) < 0.3
