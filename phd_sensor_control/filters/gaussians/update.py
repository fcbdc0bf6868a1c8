"""The Poisson multi-Bernoulli update (Williams, 2015), for tracks that are Gaussian sums.

Belief propagation says how likely each track is to have made each detection. Each Gaussian is then
moved by all of its detections at once, as in probabilistic data association, so that the number of
Gaussians does not grow. The Poisson part is the intensity of undetected targets, which comes in
through b(z).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...models.geometry import TINY, Array, identity
from .. import conditions, teammates
from ..innovations import Innovations
from ..learned_sensor import WIDE
from ..look import Look
from ..outcome import Association, Outcome
from ..random_sets import lmb
from ..random_sets.groups import sum_groups
from ..random_sets.weights import Pairs
from .errors import LookErrors
from .readings import PredictedReadings
from .tracks import COMMON, FIRST_PATH, LATEST_PATH, Gaussians, Tracks

_IN_TURN = 0.9
"""The most that pD is raised to when it is a tag's turn."""


class Causes(NamedTuple):
    made: Association
    missed: Array
    """(N,) The probability that each Gaussian holds its track, and made no detection."""
    unexplained: Array
    newborn: Array


Associate = Callable[[Tracks, PredictedReadings, Pairs, Array], Causes]
"""From each pair's g(z|x): `of_a_scan` or `of_an_answer`, with their first arguments given."""


def weigh(
    tracks: Tracks,
    readings: PredictedReadings,
    errors: LookErrors,
    associate: Associate,
    is_held: Array | None,
) -> tuple[Outcome, Gaussians]:
    """What a look says of each Gaussian, and the Gaussians after it."""
    prior, expected, look = tracks.gaussians, readings.expected, errors.look
    scan, sensor, before = look.scan, look.learned, prior.conditions.T[COMMON].copy()
    before[LATEST_PATH] = prior.conditions.T[errors.path]
    pairs = readings.pairs(look, sensor.widening(scan))
    found = Innovations.of(expected, scan, pairs)
    residuals, usual = readings.residuals(pairs, found)
    is_checked = scan.anchor and scan.tags
    wrong_paths = prior.conditions[:, FIRST_PATH::2].sum(axis=1) if is_checked else None
    outliers = sensor.outliers(scan, found, conditions.paths(before, pairs, wrong_paths))
    kinds = np.array([usual * outliers.usual_share, outliers.wide])
    if scan.tags:
        outliers = outliers._replace(wide=outliers.wide + sensor.wild_share / look.volume)
    densities = kinds[0] + outliers.long + outliers.wide + TINY

    made, missed, unexplained, newborn = associate(tracks, readings, pairs, densities)
    of_prior = tracks.labels.repeat(tracks.sizes), prior.weights, before, expected
    of_pairs = pairs, found, outliers, made
    step = Outcome(look, *of_prior, *of_pairs, unexplained, newborn, tracks.sizes)

    weights = missed + step.detected + TINY
    shares = kinds * (made.probabilities / densities / weights[pairs.group])
    trust, noise = np.ones(shares.shape), found.range_noise**2
    trust[1] = (found.range_variance + noise) / (found.range_variance + WIDE**2 * noise)
    moments = _corrected(prior, readings.gains, pairs, residuals, shares, trust, is_held)
    after = prior.conditions.copy()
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


def of_an_answer(
    look: Look,
    lost_share: float,
    tracks: Tracks,
    readings: PredictedReadings,
    pairs: Pairs,
    densities: Array,
) -> Causes:
    """The tag did answer, from one of its Gaussians or from where none is."""
    lost, claims = lost_share / look.volume, tracks.gaussians.weights * densities
    total = claims.sum(keepdims=True) + lost
    made = Association(claims / total, densities, availability=np.full(len(claims), 1 / lost))
    return Causes(made, 0 * claims, lost / total, lost / total)


def of_a_scan(
    look: Look,
    births: Array,
    background: Array,
    tracks: Tracks,
    readings: PredictedReadings,
    pairs: Pairs,
    densities: Array,
) -> Causes:
    """Tracks and team-mates compete with the background, which is as `Births` gives it."""
    weights, owners, background = tracks.gaussians.weights, tracks.owners, background + TINY**0.5
    visibility = conditions.visibility(tracks.gaussians.conditions.T)
    detection, has_bearings = readings.expected.detection, readings.lean is not None
    # A bearing shows that the target is in the part of its Gaussian that is in view.
    chance = readings.detection.max(axis=0) if has_bearings else detection
    support, mates = densities * (chance * visibility)[pairs.group], teammates.support(look)
    rows, backgrounds = owners[pairs.group], background[pairs.detection]
    if look.turns:
        turns = np.repeat([look.turns.get(k, 1.0) for k in tracks.labels.tolist()], tracks.sizes)
        turns = np.minimum(turns, np.maximum(_IN_TURN / (detection + TINY), 1.0))
        # The support keeps the usual pD, as the shares of outliers are worked out from that.
        detection, backgrounds = detection * turns, backgrounds / turns[pairs.group]
    undetected = weights * (1 - detection * visibility)
    silence = np.maximum(1 - tracks.existence, lmb.LEAST_SILENCE)
    silence += sum_groups(undetected, tracks.sizes)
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
    unexplained = np.maximum(1 - pairs.by_detection(made.probabilities) - by_mates.chance, 0.0)
    missed = undetected / (silence * totals)[owners]
    return Causes(made, missed, unexplained, unexplained * births / background)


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
