"""The followed target keeps its id while it is hidden."""

import numpy as np
import pytest
from core_support import configured
from planner_support import map_of

from phd_sensor_control.filters.belief import Estimate
from phd_sensor_control.filters.kept import KeptRow
from phd_sensor_control.filters.learned_sensor import LearnedSensor
from phd_sensor_control.filters.look import Look
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import build_sensors
from phd_sensor_control.models.terrain import Terrain
from phd_sensor_control.randomness import stream

EYE = Pose(0.0, 0.0)
PILLAR = [(2, -0.5, 2, 0.5)]
"""It hides the line x = 4 for two metres."""
every_filter = pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])


def watch(kind, paths, seconds, keeps=True):
    """Yields the time and the tracker after each scan. It keeps the track of the first path."""
    config = configured(
        filter__type=kind,
        filter__survival=0.3,
        filter__max_spread=0.7,
        filter__birth_rate=0.5,
        motion__noise=0.3,
        sensors__s__bearings=True,
        sensors__s__bearing_std=0.02,
        sensors__s__range_std=0.05,
    )
    tracker, is_named = Tracker(config, stream(0, "filter"), map_of(PILLAR)), False
    for time in np.arange(0, seconds, 0.1):
        places = [path(time) for path in paths]
        seen = np.array([p for p in places if p is not None and abs(p.imag) > p.real / 4 + 0.1])
        tracker.process(Scan(time, EYE, np.abs(seen), bearings=np.angle(seen)))
        if keeps and not is_named and time > 1:
            tracker.keep([id_at(tracker, places[0])])
            is_named = True
        yield time, tracker


def id_at(tracker, place):
    near = [e.id for e in tracker.estimates if abs(complex(*e.position) - place) < 0.4]
    return near[0] if near else None


def passing(time):
    return complex(4, 0.6 * time - 2.4)


@every_filter
@pytest.mark.parametrize("keeps", [True, False])
def test_a_walker_comes_out_under_the_same_id_only_if_the_row_is_kept(kind, keeps):
    ids = [id_at(tracker, passing(time)) for time, tracker in watch(kind, [passing], 8, keeps)]
    assert None not in (ids[15], ids[-1])
    assert (ids[15] == ids[-1]) == keeps


@every_filter
def test_while_hidden_it_is_one_row_of_the_belief_with_an_honest_ellipse(kind):
    *_, (time, tracker) = watch(kind, [passing], 5)
    belief, truth = tracker.belief(), np.array([4, passing(time).imag])
    (own,) = belief.estimates
    offset = own.position - truth
    assert offset @ np.linalg.solve(own.covariance[:2, :2], offset) < 5.99
    assert belief.weights[: belief.group_sizes[0]].sum() == pytest.approx(own.existence)
    assert tracker.expected_count == pytest.approx(own.existence, abs=0.05)
    if kind == "cphd":
        assert belief.count_distribution[1] == pytest.approx(own.existence, abs=0.05)


def test_a_radio_that_hears_only_tags_says_nothing_of_a_hidden_target_without_one():
    config, rng = configured(sensors__s__returns="one"), np.random.default_rng(0)
    radio = LearnedSensor(build_sensors(config.sensors)["s"])
    existence = {}
    for only_tags in (True, False):
        seen = Estimate(0, np.array([2.0, 0, 0, 0]), 0.01 * np.eye(4), np.zeros(2), 1.0)
        row = KeptRow(seen, build_motion(config.motion), rng)
        silence = Scan(0.0, EYE, np.zeros(0))
        row.predict(Look(silence, radio, Terrain(), 1.0, hears_only_tags=only_tags), 1.0)
        existence[only_tags] = row.estimate.existence
    assert existence[True] == pytest.approx(1.0)
    assert existence[False] < 0.7


@every_filter
def test_someone_who_was_in_view_beside_the_target_is_not_taken_for_it(kind):
    def bystander(_):
        return complex(4.3, 1.4)

    ids = [id_at(tracker, bystander(0)) for _, tracker in watch(kind, [passing, bystander], 5)]
    assert len(set(ids[15:])) == 1 and ids[-1] is not None


@pytest.mark.parametrize(("existence", "is_claimed"), [(0.7, True), (1.0, False)])
def test_a_track_that_drifts_undetected_makes_no_bystander_of_its_own_target(existence, is_claimed):
    def at(number, x, existence=1.0):
        return Estimate(number, np.array([x, 3.0, 0, 0]), 0.01 * np.eye(4), np.zeros(2), existence)

    config, copy = configured(), at(1, 0.0)
    (sensor,) = build_sensors(config.sensors).values()
    look = Look(Scan(0.0, EYE, np.zeros(0)), LearnedSensor(sensor), Terrain(), interval=0.1)
    row = KeptRow(at(0, 0.0), build_motion(config.motion), np.random.default_rng(0))
    row.note(at(0, 1.05, existence), [copy], look, 0.1)
    assert (row.claim([copy]) is copy) == is_claimed


def test_a_target_that_vanishes_in_plain_view_is_soon_given_up():
    def vanishing(time):
        return complex(0, 3) if time < 2 else None

    counts = {round(t, 1): len(tracker.estimates) for t, tracker in watch("lmb", [vanishing], 14)}
    assert counts[3.5] == 1 and counts[13.9] == 0


def test_a_hidden_target_moves_with_the_map_frame():
    tracker = next(tracker for time, tracker in watch("lmb", [passing], 5) if time > 4)
    (before,) = tracker.estimates
    tracker.table.move(Pose(0.0, 20.0))
    (after,) = tracker.process(Scan(4.2, Pose(0.0, 20.0), np.zeros(0), bearings=np.zeros(0)))
    assert after.id == before.id
    assert after.position == pytest.approx(before.position + [0, 20], abs=2.0)
