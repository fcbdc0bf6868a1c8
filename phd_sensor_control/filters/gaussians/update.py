"""The Poisson multi-Bernoulli update (Williams, 2015), for tracks that are Gaussian sums.

Belief propagation says how likely each track is to have made each detection. Each Gaussian is then
moved by all of its detections at once, as in probabilistic data association, so that the number of
Gaussians does not grow. The Poisson part is the intensity of undetected targets, which comes in
through b(z).
"""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import TINY, Array, identity
from .. import conditions, teammates
from ..outcome import Association, Innovations, Outcome
from ..random_sets import lmb
from ..random_sets.groups import sum_groups
from ..random_sets.weights import Pairs
from .errors import LookErrors
from .readings import PredictedReadings
from .tracks import COMMON, FIRST_PATH, LATEST_PATH, Gaussians, Tracks

_WILD_SHARE = 0.01
"""Of a tag's readings, those that say nothing of where it is."""
_LOST_SHARE = 1e-4
"""The chance, at each reading, that a tag is nowhere near its track."""


def weigh(
    tracks: Tracks,
    readings: PredictedReadings,
    errors: LookErrors,
    background: tuple[Array, Array] | None,
    is_held: Array | None,
    learns: bool,
) -> tuple[Outcome, Gaussians]:
    """What a look says of each Gaussian, and the Gaussians after it.

    `background` is as `Births` gives it, or None for the one reading of a tag.
    """
    prior, expected, look = tracks.gaussians, readings.expected, errors.look
    before = prior.conditions.T[COMMON].copy()
    before[LATEST_PATH] = prior.conditions.T[errors.path]
    pairs = readings.pairs(look, conditions.widening(look) if learns else 1.0)
    found = Innovations.of(expected, look.scan, pairs)
    residuals, usual = readings.residuals(pairs, found)
    if not learns:
        outliers = conditions.no_outliers(pairs)
    elif look.scan.anchor and look.scan.tags:
        blocked = prior.conditions[:, FIRST_PATH::2].sum(axis=1)
        other_paths = blocked - conditions.Conditions(*before).blocked
        outliers = conditions.outliers(before, pairs, found, look, other_paths)
    else:
        outliers = conditions.outliers(before, pairs, found, look)
    kinds = np.array([usual * outliers.usual_share, outliers.wide])
    if background is None and learns:
        outliers = outliers._replace(wide=outliers.wide + _WILD_SHARE / look.volume)
    densities = kinds[0] + outliers.long + outliers.wide + TINY

    if background is None:
        # The tag did answer, from one of its Gaussians or from where none is.
        lost, claims = _LOST_SHARE / look.volume, prior.weights[pairs.group] * densities
        total = claims.sum(keepdims=True) + lost
        made = Association(claims / total, densities, availability=np.full(len(claims), 1 / lost))
        missed = np.zeros(len(prior.weights))
        unexplained = newborn = lost / total
    else:
        births, births_and_clutter = background[0], background[1] + math.sqrt(TINY)
        visibility = conditions.visibility(before)
        # A bearing shows that the target is in the part of its Gaussian that is in view.
        chance = expected.detection if found.bearing is None else readings.detection.max(axis=0)
        support = densities * (chance * visibility)[pairs.group]
        detection, mates = expected.detection * visibility, teammates.support(look)
        made, missed, of_mates = _associate(
            tracks, pairs, support, detection, births_and_clutter, mates
        )
        unexplained = np.maximum(1 - pairs.by_detection(made.probabilities) - of_mates, 0.0)
        newborn = unexplained * births / births_and_clutter
    of_prior = tracks.labels.repeat(tracks.sizes), prior.weights, before
    step = Outcome(
        look, *of_prior, expected, pairs, found, outliers, made, unexplained, newborn, tracks.sizes
    )

    weights = missed + step.detected + TINY
    shares = kinds * (made.probabilities / densities / weights[pairs.group])
    trust, noise = np.ones(shares.shape), found.range_noise**2
    trust[1] = (found.range_variance + noise) / (found.range_variance + conditions.WIDE**2 * noise)
    moments = _corrected(prior, readings.gains, pairs, residuals, shares, trust, is_held)
    after = prior.conditions.copy()
    if learns:
        after[:, COMMON] = conditions.updated(step, weights).T
        after[:, errors.path] = after[:, LATEST_PATH]
    return step, Gaussians(weights, *moments, after)


def cut_at_edges(
    posterior: Gaussians, edge: Array, readings: PredictedReadings, detected: Array
) -> None:
    """In place, for the Gaussians at these indices, whose `readings` are given.

    Whether a target was detected says on which side of the view's edge it is.
    """
    moments = readings.edge_moments(np.minimum(detected[edge] / posterior.weights[edge], 1.0))
    own = posterior.take(edge)
    posterior.means[edge], posterior.covariances[edge] = _shifted(
        own.means, own.covariances, readings.axes[:2], *moments
    )


def _associate(
    tracks: Tracks, pairs: Pairs, support: Array, detection: Array, background: Array, mates: Array
) -> tuple[Association, Array, Array]:
    """From each pair's pD g(z|x) (P,) and each Gaussian's pD (N,).

    Also returns the probability that each Gaussian holds its track and made no detection (N,),
    and that a team-mate made each detection (M,).
    """
    weights, owners = tracks.gaussians.weights, tracks.owners
    undetected = weights * (1 - detection)
    silence = np.maximum(1 - tracks.existence, lmb.LEAST_SILENCE)
    silence += sum_groups(undetected, tracks.sizes)
    rows, backgrounds = owners[pairs.group], background[pairs.detection]
    odds = weights[pairs.group] * support / (silence[rows] * backgrounds)
    if len(weights) == len(tracks.sizes):
        free, by_mates = teammates.associate(odds, pairs, mates, background)
    else:
        of_tracks, parts = pairs.of_runs(tracks.sizes)
        summed = np.bincount(parts, odds)
        free, by_mates = teammates.associate(summed, of_tracks, mates, background)
        free = free[parts]
    odds *= free
    totals = 1 + np.bincount(rows, odds, len(silence))
    made = Association(odds / totals[rows], support, free / backgrounds)
    return made, undetected / (silence * totals)[owners], by_mates.chance


def _corrected(
    prior: Gaussians,
    gains: Array,
    pairs: Pairs,
    residuals: Array,
    shares: Array,
    trust: Array,
    is_held: Array | None,
) -> tuple[Array, Array]:
    """The means and covariances, when each Gaussian has these residuals (Z, P).

    Each pair's reading is of several kinds, with these `shares` (kinds, P) of its Gaussian, and
    moves it by `trust` times the usual gain. The rest of the Gaussian stays where it was. So do the
    states that `is_held` (S, N) marks, whose doubt still counts, as in Schmidt's filter (1966).
    """
    moved = shares * trust
    once, twice = moved.sum(axis=0), (moved * trust).sum(axis=0) * residuals
    taken, first = pairs.by_group(once), np.array([pairs.by_group(once * r) for r in residuals])
    second = np.array([[pairs.by_group(own * r) for r in residuals] for own in twice])
    second -= taken * identity(len(first))[:, :, None]
    covariances = prior.covariances
    if is_held is not None:
        held, gains = gains * is_held, gains * ~is_held
        learned = _outer(taken * gains, held)
        covariances = covariances - learned - learned.transpose(0, 2, 1)
    return _shifted(prior.means, covariances, gains, first, second)


def _shifted(
    means: Array, covariances: Array, axes: Array, first: Array, second: Array
) -> tuple[Array, Array]:
    """When the first (Z, N) and second moments along axes (Z, S, N) have changed by this much."""
    widened = _outer(np.einsum("zyn,ysn->zsn", second - first * first[:, None], axes), axes)
    widened += covariances
    return means + np.einsum("zsn,zn->ns", axes, first), widened


def _outer(first: Array, second: Array) -> Array:
    """(N, S, S) The sum over Z of the outer products of vectors (Z, S, N)."""
    left, right = first.T.copy(), second.transpose(2, 0, 1).copy()
    # A matrix product over a single term is slow.
    return np.einsum("ns,nt->nst", left[:, :, 0], right[:, 0]) if len(first) == 1 else left @ right
