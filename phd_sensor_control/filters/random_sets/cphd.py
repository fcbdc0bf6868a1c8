"""The cardinalised PHD filter (Mahler, 2007): the intensity, and the distribution of the count.

With s the normalised intensity, q = <1 - pD, s> and xi_z = <pD g(z|.), s> / background(z), a scan
has likelihood proportional to sum_j n!/(n-j)! q^(n-j) e_j(xi) under n targets, where e_j is the
elementary symmetric function of degree j. The terms span hundreds of orders of magnitude, and
q is 0 at pD = 1, so all of it is done in logarithms with 0^0 = 1.
"""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln, xlogy

from ...models.geometry import TINY, Array
from .likelihood import Likelihood
from .weights import Update, Weights, affinity, information

_NEGLIGIBLE = 1e-20


def update(prior: Weights, likelihood: Likelihood) -> Update:
    mass = np.maximum(prior.particles.sum(axis=1, keepdims=True), TINY)
    density = prior.particles / mass
    undetected = (1 - likelihood.detection) * density
    # A miss is never quite impossible, or a sure count could make every scan impossible.
    miss = np.maximum(undetected.sum(axis=1), TINY)
    with np.errstate(divide="ignore"):
        log_ratios = np.log(likelihood.total_support(density) / likelihood.background)
        log_prior = np.log(prior.counts)
    detections = log_ratios.shape[1]

    # terms[c, n, j] = ln( p(n) n!/(n-j)! q^(n-j) )
    n, j = np.ogrid[: log_prior.shape[1], : detections + 2]
    left = np.maximum(n - j, 0)
    orderings = np.where(j <= n, gammaln(n + 1) - gammaln(left + 1), -np.inf)
    terms = log_prior[:, :, None] + orderings + left * np.log(miss)[:, None, None]
    by_degree = log_sum_exp(terms, axis=1)

    prefixes = _symmetric_functions(log_ratios)
    joint = log_sum_exp(terms[:, :, :-1] + prefixes[-1][:, None, :], axis=2)
    evidence = log_sum_exp(joint, axis=1)[:, None]
    miss_factor = np.exp(log_sum_exp(by_degree[:, 1:] + prefixes[-1], axis=1)[:, None] - evidence)
    leave_one_out = _without_each(log_ratios, prefixes, by_degree[:, 1:]) - evidence

    missed = undetected * miss_factor
    explained = np.minimum(np.exp(leave_one_out + log_ratios), 1.0)
    # A detection with no support has an unbounded coefficient that multiplies nothing.
    coefficients = np.exp(np.minimum(leave_one_out - np.log(likelihood.background), 70.0))
    posterior = missed + likelihood.gain(coefficients.take(likelihood.pairs.detection)) * density
    return Update(Weights(posterior, prior.sizes, np.exp(joint - evidence)), 1 - explained)


def divergence(before: Weights, after: Weights, alpha: float) -> Array:
    """Equation (14) of Ristic, Vo and Clark: any count, with all targets drawn from one density."""
    density_before, density_after = (
        w.particles / np.maximum(w.particles.sum(axis=1, keepdims=True), TINY)
        for w in (before, after)
    )
    n = np.arange(before.counts.shape[1])
    if alpha == 1:
        of_count = information(before.counts, after.counts).sum(axis=1)
        return of_count + after.counts @ n * information(density_before, density_after).sum(axis=1)
    overlap = affinity(density_before, density_after, alpha).sum(axis=1, keepdims=True)
    total = (affinity(before.counts, after.counts, alpha) * overlap**n).sum(axis=1)
    return np.log(np.maximum(total, TINY)) / (alpha - 1)


class IidCluster:
    update = staticmethod(update)
    divergence = staticmethod(divergence)

    def survive(self, known: Weights, survival: float) -> Weights:
        return Weights(known.particles * survival, known.sizes, thin(known.counts, survival))

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        count = int(known.counts[0].cumsum().searchsorted(rng.random()))
        return known.independent_targets(count, rng)


def thin(counts: Array, survival: float) -> Array:
    """The distribution of the count when each target stays with this probability."""
    before, after = np.ogrid[: counts.shape[-1], : counts.shape[-1]]
    gone = np.maximum(before - after, 0)
    log_binomial = gammaln(before + 1) - gammaln(after + 1) - gammaln(gone + 1)
    chances = np.exp(log_binomial + xlogy(after, survival) + xlogy(gone, 1 - survival))
    return counts @ np.where(after <= before, chances, 0.0)


def add_births(counts: Array, existences: Array) -> Array:
    """The distribution of the count with these independent possible targets added."""
    for existence in existences.tolist():
        counts = np.convolve(counts, [1 - existence, existence])
    counts = counts[: np.flatnonzero(counts > _NEGLIGIBLE)[-1] + 1]
    return counts / counts.sum()


def log_sum_exp(values: Array, axis: int) -> Array:
    """As SciPy's, without its overhead on the small arrays here."""
    top = np.maximum(values.max(axis=axis, keepdims=True), -1e300)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def _symmetric_functions(log_ratios: Array) -> Array:
    """[m, c, j] = ln e_j of the first m ratios."""
    looks, detections = log_ratios.shape
    table = np.full((detections + 1, looks, detections + 1), -np.inf)
    table[:, :, 0] = 0.0
    for m in range(detections):
        before = table[m, :, : m + 2]
        table[m + 1, :, 1 : m + 2] = np.logaddexp(
            before[:, 1:], before[:, :-1] + log_ratios[:, m, None]
        )
    return table


def _without_each(log_ratios: Array, prefixes: Array, log_factors: Array) -> Array:
    """[c, z] = ln sum_j factor_j e_j(all ratios but z's).

    One backward pass folds the later ratios into the factors, so all M sums cost O(M^2).
    """
    sums = np.empty_like(log_ratios)
    for m in reversed(range(log_ratios.shape[1])):
        sums[:, m] = log_sum_exp(prefixes[m, :, : m + 1] + log_factors[:, : m + 1], axis=1)
        log_factors = np.logaddexp(
            log_factors[:, :m], log_factors[:, 1 : m + 1] + log_ratios[:, m, None]
        )
    return sums
