import itertools
import math
from datetime import datetime

import numpy as np
import pytest

from phd_sensor_control.evaluation.metrics import assign, gospa, ospa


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
