"""Distances between a set of estimated positions and the set of true ones.

OSPA (Schuhmacher, Vo and Vo, 2008) is an error per target, so it never passes the cutoff c.
GOSPA (Rahmathullah, García-Fernández and Svensson, 2017; here with alpha = 2) is a total, which
grows with each missed or false target. In both, the parts' p-th powers sum to the total's.
CLEAR MOT (Bernardin and Stiefelhagen, 2008) counts misses, false reports and changes of id.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..models.geometry import Array

_TIE_BREAK = 1e-12


class Ospa(NamedTuple):
    total: float
    localisation: float
    cardinality: float


class Gospa(NamedTuple):
    total: float
    localisation: float
    missed: float
    false: float


class Assignment(NamedTuple):
    """As many pairs as the smaller set has members, however far apart."""

    estimates: Array
    truths: Array
    distances: Array


def assign(estimates: Array, truth: Array, cutoff: float, order: float = 2.0) -> Assignment:
    """The pairing of points (2, N) with points (2, K) that both metrics minimise over."""
    distances = np.hypot(*(estimates[:, :, None] - truth[:, None, :]))
    # Past the cutoff every pairing costs the same; the second term picks the nearest of those.
    excess = np.log(np.maximum(distances / cutoff, 1.0))
    rows, columns = linear_sum_assignment(
        np.minimum(distances / cutoff, 1.0) ** order + _TIE_BREAK * excess
    )
    return Assignment(rows, columns, distances[rows, columns])


def ospa(estimates: Array, truth: Array, cutoff: float, order: float = 2.0) -> Ospa:
    """OSPA between points (2, N) and (2, K); zero where both are empty."""
    distances = assign(estimates, truth, cutoff, order).distances
    larger = max(estimates.shape[1], truth.shape[1])
    localisation = np.sum(np.minimum(distances / cutoff, 1.0) ** order) / max(larger, 1)
    cardinality = (larger - len(distances)) / max(larger, 1)
    return Ospa(*_total_and_parts(cutoff, order, localisation, cardinality))


def gospa(estimates: Array, truth: Array, cutoff: float, order: float = 2.0) -> Gospa:
    """GOSPA between points (2, N) and (2, K). A pair past the cutoff is one missed, one false."""
    distances = assign(estimates, truth, cutoff, order).distances
    near = distances[distances < cutoff]
    localisation = np.sum((near / cutoff) ** order)
    missed, false = (truth.shape[1] - len(near)) / 2, (estimates.shape[1] - len(near)) / 2
    return Gospa(*_total_and_parts(cutoff, order, localisation, missed, false))


def _total_and_parts(cutoff: float, order: float, *costs: float) -> list[float]:
    return [float(cutoff * cost ** (1 / order)) for cost in (sum(costs), *costs)]


class ClearMot:
    """Matches tracks to targets scan by scan. A match is kept for as long as it is near enough."""

    def __init__(self, match_distance: float) -> None:
        self._limit = match_distance
        self._track_of: dict[Hashable, Hashable] = {}
        self._totals: Counter[str] = Counter()

    def add(
        self, ids: Sequence[Hashable], positions: Array, true_ids: Sequence[Hashable], truth: Array
    ) -> dict[str, float]:
        """Match the next scan's tracks (2, N) to its targets (2, K), and return its counts."""
        distances = np.hypot(*(truth[:, :, None] - positions[:, None, :]))
        free = distances < self._limit
        column_of = {track: column for column, track in enumerate(ids)}
        pairs = []
        for row, target in enumerate(true_ids):
            column = column_of.get(self._track_of.get(target))
            if column is not None and free[row, column]:
                pairs.append((row, column))
                free[row], free[:, column] = False, False
        # No saving in distance is worth a match fewer.
        costs = np.where(free, distances, self._limit * (len(ids) + 1))
        mismatches = 0
        for row, column in zip(*linear_sum_assignment(costs), strict=True):
            if free[row, column]:
                pairs.append((row, column))
                mismatches += true_ids[row] in self._track_of
                self._track_of[true_ids[row]] = ids[column]
        counts = {
            "count": len(ids),
            "true_count": len(true_ids),
            "matches": len(pairs),
            "mismatches": mismatches,
            "matched_distance": float(sum(distances[pair] for pair in pairs)),
        }
        self._totals.update(counts)
        return counts

    def figures(self) -> dict[str, float]:
        return clear_mot_figures(self._totals)


def clear_mot_ratios(totals: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each figure's numerator and denominator, from sums of the counts of `ClearMot.add`."""
    matches, false_reports = totals["matches"], totals["count"] - totals["matches"]
    return {
        "precision": (matches, totals["count"]),
        "recall": (matches, totals["true_count"]),
        "mota": (matches - false_reports - totals["mismatches"], totals["true_count"]),
        "motp": (totals["matched_distance"], matches),
    }


def clear_mot_figures(totals: Mapping[str, float]) -> dict[str, float]:
    """A ratio of nothing, such as the precision of no tracks, is NaN."""
    ratios = clear_mot_ratios(totals)
    return {
        **{name: part / (whole or math.nan) for name, (part, whole) in ratios.items()},
        "misses": int(totals["true_count"] - totals["matches"]),
        "false_reports": int(totals["count"] - totals["matches"]),
        "mismatches": int(totals["mismatches"]),
    }
