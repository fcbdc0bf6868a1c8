"""A radio with no ids, whose tags answer in turn or do not."""

from types import SimpleNamespace

import numpy as np
import pytest
from radio_scenes import SCENES, Scene, track

from phd_sensor_control.filters.learning.turns import Turns
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan

NOISE = 0.15


def factors_of_true_tracks(polls, seed=0):
    """For each poll, the factors on the tag that answered and on the others."""
    turns, rng, found = Turns(), np.random.default_rng(seed), []
    labels = np.unique([tag for _, tag in polls])
    rows = SimpleNamespace(labels=labels, existence=np.ones(len(labels)))
    for time, tag in polls:
        scan = Scan(time, Pose(0, 0), rng.normal([8 + 2 * tag + np.sin(time / 5 + tag)], NOISE))
        factors = turns.hear(scan, NOISE)
        found.append((factors.pop(tag, 1.0), list(factors.values())))
        tracks = SimpleNamespace(labels=labels, detected=1.0 * (labels == tag))
        turns.note(SimpleNamespace(by_track=tracks, look=SimpleNamespace(scan=scan)), rows)
    return found


@pytest.mark.parametrize("period", [0.05, 1.0])
@pytest.mark.parametrize("tags", [2, 3, 4])
def test_in_a_round_the_tag_whose_turn_it_is_takes_the_chances_of_all(tags, period):
    polls = [(poll * period / tags, poll % tags) for poll in range(200)]
    for own, others in factors_of_true_tracks(polls)[100:]:
        # One turn in `tags` is its own, and each other turn counts as a twentieth.
        assert own == pytest.approx(tags / (1 + 0.05 * (tags - 1)), rel=0.15)
        assert np.mean(others) < own / 8


@pytest.mark.parametrize("tags", [2, 3, 6])
def test_a_path_that_repeats_every_few_rounds_does_not_hide_the_turns(tags):
    polls = [(poll * 10 / tags, poll % tags) for poll in range(200)]
    for own, others in factors_of_true_tracks(polls)[100:]:
        assert own > np.mean(others)


def test_a_tag_does_not_answer_twice_in_one_burst():
    rng = np.random.default_rng(0)
    bursts = [enumerate(rng.permutation(4)) for _ in range(60)]
    polls = [(k / 10 + slot / 1000, tag) for k, burst in enumerate(bursts) for slot, tag in burst]
    # By the end of a burst, all of the other tags have answered in it.
    own, others = zip(*factors_of_true_tracks(polls)[123::4], strict=True)
    assert np.median(own) > 1 and np.median(others) < 0.2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scene", [Scene(tags=1), Scene(order="at random")], ids=["one", "random"])
def test_without_a_rhythm_an_answer_is_seldom_taken_to_be_out_of_turn(scene, seed):
    found = factors_of_true_tracks(scene.polls(np.random.default_rng(seed)), seed)
    assert np.mean([own < 0.5 for own, _ in found]) < 0.05


@pytest.mark.parametrize("gap", [0.2, 1 / 3, 0.77])
def test_the_last_tag_that_is_left_may_answer_every_poll(gap):
    polls = [(poll / 3, poll % 3) for poll in range(300)]
    polls += [(100 + poll * gap, 0) for poll in range(200)]
    assert min(own for own, _ in factors_of_true_tracks(polls)[-100:]) > 0.5


def test_from_a_drone_tags_that_answer_in_turn_are_told_apart():
    runs = [track(SCENES["drone at 10 m"], seed) for seed in range(9)]
    # In one run of fifty, a misplaced track passes for a blocked one. The others are 0.23 m off,
    # with a deviation of 0.07 m, and a median's standard error is 1.25 times a mean's.
    assert np.median([run.ospa for run in runs]) < 0.23 + 3 * 1.25 * 0.07 / np.sqrt(9)


def test_tags_are_not_doubled_when_the_round_gets_shorter():
    runs = [track(SCENES["polling speeds up"], seed) for seed in range(4)]
    # The count is right 97% of the time, with a deviation of 6%.
    assert np.mean([run.right_count for run in runs]) > 0.97 - 3 * 0.06 / np.sqrt(4)


def test_the_time_between_one_tags_answers_is_still_learned():
    learned = track(Scene(revisit_time=0.5, wild=0)).tracker.learned()["radio"]
    assert learned["revisit_time"] == pytest.approx(0.5 / 0.9, rel=0.3)


def test_a_blocked_path_is_still_known_for_one_while_tags_take_turns():
    runs = [track(SCENES["blocked path"], seed) for seed in range(4)]
    # Runs are 0.2 m off, with a deviation of 0.15 m. A track that follows the long ranges is 0.7.
    assert np.mean([run.ospa for run in runs]) < 0.2 + 3 * 0.15 / np.sqrt(4)
