import itertools
import math
from datetime import datetime

import numpy as np
import pytest

from phd_sensor_control.evaluation.metrics import ClearMot, assign, gospa, ospa


def points(*pairs):
    return np.array(pairs, dtype=float).reshape(-1, 2).T


def test_empty_sets():
    assert ospa(points(), points(), 10) == (0, 0, 0)
    assert gospa(points(), points(), 10) == (0, 0, 0, 0)
    assert ospa(points(), points((1, 2), (3, 4)), 10) == (10, 0, 10)
    assert gospa(points((1, 2), (3, 4)), points(), 10) == (10, 0, 0, 10)


def test_one_found_and_one_missed():
    estimates, truth = points((3, 4)), points((0, 0), (50, 50))
    assert ospa(estimates, truth, 10) == pytest.approx(np.sqrt([62.5, 12.5, 50]))
    assert ospa(estimates, truth, 10, order=1) == pytest.approx((7.5, 2.5, 5))
    assert gospa(estimates, truth, 10) == pytest.approx(np.sqrt([75, 25, 50, 0]))


def test_a_far_pair_is_cut_off():
    estimates, truth = points((500, 0)), points((0, 0))
    assert ospa(estimates, truth, 10) == (10, 10, 0)
    assert gospa(estimates, truth, 10) == pytest.approx((10, 0, math.sqrt(50), math.sqrt(50)))


def test_far_pairs_are_the_nearest_ones_and_break_no_near_pair():
    truth = points((0, 0), (100, 0), (200, 0))
    pairs = assign(points((220, 0), (0.1, 0), (80, 0)), truth, cutoff=1)
    assert pairs.truths.tolist() == [2, 0, 1]


@pytest.mark.parametrize("order", [1, 2, 3.5])
def test_ospa_is_the_minimum_over_all_pairings(order):
    rng = np.random.default_rng(0)
    for _ in range(20):
        estimates, truth = rng.uniform(0, 10, (2, 3)), rng.uniform(0, 10, (2, 5))
        best = min(
            np.sum(np.minimum(np.hypot(*(estimates - truth[:, chosen])), 4) ** order)
            for chosen in itertools.permutations(range(5), 3)
        )
        expected = ((best + 2 * 4**order) / 5) ** (1 / order)
        assert ospa(estimates, truth, 4, order).total == pytest.approx(expected)
        assert ospa(truth, estimates, 4, order).total == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, 2])
def test_both_match_stone_soup(order):
    peer = pytest.importorskip("stonesoup.metricgenerator.ospametric")
    from stonesoup.types.state import State

    def states(array):
        return [State(column, timestamp=datetime(2020, 1, 1)) for column in array.T]

    rng = np.random.default_rng(1)
    for sizes in itertools.product([1, 3, 6], repeat=2):
        estimates, truth = (rng.uniform(0, 10, (2, size)) for size in sizes)
        sets = states(estimates), states(truth)
        theirs = peer.OSPAMetric(c=4, p=order).compute_OSPA_distance(*sets).value
        assert ospa(estimates, truth, 4, order).total == pytest.approx(theirs)
        theirs = peer.GOSPAMetric(c=4, p=order).compute_gospa_metric(*sets)[0].value
        ours = gospa(estimates, truth, 4, order)
        assert ours.total == pytest.approx(theirs["distance"])
        for part in ("localisation", "missed", "false"):
            assert getattr(ours, part) ** order == pytest.approx(theirs[part])


def test_clear_mot_keeps_a_match_while_it_holds_and_counts_each_kind_of_error():
    score = ClearMot(1.0)
    assert math.isnan(score.figures()["precision"])
    score.add([1], points((0.5, 0)), "a", points((0, 0)))
    score.add([2, 1], points((0, 0), (0.9, 0)), "a", points((0, 0)))  # 2 is nearer, but false.
    score.add([], points(), "a", points((0, 0)))
    score.add([2, 1], points((0.1, 0), (1.0, 0)), "a", points((0, 0)))
    assert score.figures() == pytest.approx(
        {"precision": 3 / 5, "recall": 3 / 4, "mota": 0, "motp": 0.5}
        | {"misses": 1, "false_reports": 2, "mismatches": 1}
    )


@pytest.mark.parametrize("seed", range(3))
def test_clear_mot_matches_py_motmetrics_in_a_crowd(seed):
    motmetrics = pytest.importorskip("motmetrics")
    rng = np.random.default_rng(seed)
    ours, theirs = ClearMot(0.75), motmetrics.MOTAccumulator(auto_id=True)
    people, labels = rng.uniform(0, 3, (2, 8)), np.arange(8)
    for _ in range(100):
        people += rng.normal(0, 0.1, people.shape)
        labels = np.where(rng.random(8) < 0.05, labels + 8, labels)
        present, seen = (np.flatnonzero(rng.random(8) < 0.8) for _ in range(2))
        truth, found = people[:, present], rng.normal(people[:, seen], 0.3)
        ours.add(labels[seen].tolist(), found, present.tolist(), truth)
        distances = np.linalg.norm(truth[:, :, None] - found[:, None], axis=0)
        theirs.update(present, labels[seen], np.where(distances < 0.75, distances, np.nan))
    names = ["precision", "recall", "mota", "motp", "num_misses", "num_false_positives"]
    expected = motmetrics.metrics.create().compute(theirs, metrics=[*names, "num_switches"])
    assert list(ours.figures().values()) == pytest.approx(expected.iloc[0].tolist())
    assert ours.figures()["mismatches"] > 20
