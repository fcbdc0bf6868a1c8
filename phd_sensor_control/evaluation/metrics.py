"""Distances between a set of estimated positions and the set of true ones.

OSPA (Schuhmacher, Vo and Vo, 2008) is an error per target, so it never passes the cutoff c.
GOSPA (Rahmathullah, García-Fernández and Svensson, 2017; here with alpha = 2) is a total, which
grows with each missed or false target. In both, the parts' p-th powers sum to the total's.
"""

from __future__ import annotations

from typing import NamedTuple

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
