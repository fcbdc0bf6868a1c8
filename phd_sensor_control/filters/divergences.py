"""How far an update moved a belief, from the weights before and after it.

The Rényi divergence of order alpha between two multi-target densities is
ln(integral f1^alpha f0^(1 - alpha)) / (alpha - 1). Each filter's kind of random set gives it a
closed form. Order 1 is the limit, the Kullback-Leibler divergence.
"""

from __future__ import annotations

import numpy as np

from ..models.geometry import TINY, Array
from .update import Weights


def poisson(before: Array, after: Array, alpha: float) -> Array:
    """Equation (25), for intensities given as weights on the same points."""
    if alpha == 0.5:
        change = np.sqrt(after, dtype=np.float32) - np.sqrt(before, dtype=np.float32)
        return np.einsum("cn,cn->c", change, change).astype(float)
    before, after = before.astype(float, copy=False), after.astype(float, copy=False)
    if alpha == 1:
        return (_information(before, after) - after + before).sum(axis=1)
    return (before + (alpha * after - _affinity(before, after, alpha)) / (1 - alpha)).sum(axis=1)


def iid_cluster(before: Weights, after: Weights, alpha: float) -> Array:
    """Equation (14): any distribution of the count, with each target drawn from one density."""
    density_before, density_after = _normalised(before.particles), _normalised(after.particles)
    n = np.arange(before.counts.shape[1])
    if alpha == 1:
        of_count = _information(before.counts, after.counts).sum(axis=1)
        return of_count + after.counts @ n * _information(density_before, density_after).sum(axis=1)
    overlap = _affinity(density_before, density_after, alpha).sum(axis=1, keepdims=True)
    total = (_affinity(before.counts, after.counts, alpha) * overlap**n).sum(axis=1)
    return np.log(np.maximum(total, TINY)) / (alpha - 1)


def multi_bernoulli(before: Weights, after: Weights, alpha: float) -> Array:
    """For labelled tracks that are independent, the sum of each track's divergence."""
    absent_before = np.maximum(1 - before.by_group(before.particles), 1e-12)
    absent_after = np.maximum(1 - after.by_group(after.particles), 0.0)
    if alpha == 1:
        present = _information(before.particles, after.particles).sum(axis=1)
        return present + _information(absent_before, absent_after).sum(axis=1)
    overlap = before.by_group(_affinity(before.particles, after.particles, alpha))
    overlap = overlap + _affinity(absent_before, absent_after, alpha)
    return np.log(np.maximum(overlap, TINY)).sum(axis=1) / (alpha - 1)


def _affinity(before: Array, after: Array, alpha: float) -> Array:
    return np.sqrt(after * before) if alpha == 0.5 else after**alpha * before ** (1 - alpha)


def _information(before: Array, after: Array) -> Array:
    """after ln(after / before), with 0 ln 0 = 0."""
    return after * np.log(np.maximum(after, TINY) / np.maximum(before, TINY))


def _normalised(weights: Array) -> Array:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), TINY)
