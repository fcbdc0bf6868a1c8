"""How each target differs from the usual one: in how often it is detected, and in how it reads.

Each hypothesis carries the probability that its target is faint (behind something, or a tag that
saves power) and that its radio path is blocked, with the excess that it last read. Both are Markov
chains. A reading may also be an outlier, which explains a detection, so that no target is born of
it, but hardly moves its track.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..models.geometry import TINY, Array
from ..models.sensor import Sensor
from .look import Look
from .outcome import Innovations, Outcome, Outliers, normal
from .random_sets.weights import Pairs

_ESTABLISHED = 30.0
"""Detections. A younger track that misses or reads long is more likely wrong than unlucky."""
_FAINT_DETECTION = 0.1
"""The share of its usual pD that a faint target has."""
_FAINT_ONSET = 0.03
"""Spells a second, times the stated chance of a miss: a sensor that never misses has none."""
_FAINT_SPELL = 100.0  # s
_ROUGHLY_PLACED = 15.0
"""Times the range noise. Misses of a hypothesis that is spread wider say that it is wrong."""
_BLOCKED_SHARE = 0.04
"""Of a radio's readings, those with which a blocked spell begins."""
_BLOCKED_SPELL = 20.0  # s
_SHORT_SHARE = 0.01
"""Of an anchor's spells, those in which it reads short."""
_MOST_WRONG_PATHS = 1.5
_STILL_BLOCKED = 0.9
"""The chance that one more reading over a blocked path is long too."""
_MEAN_EXCESS = 1.0  # m, beyond five times the noise
_WIDE_SHARE = 0.02
"""Of all readings, those with `WIDE` times the usual noise."""
WIDE = 4.0
_SURE = 1 - 1e-9


class Conditions(NamedTuple):
    """(K,) each."""

    faint: Array
    blocked: Array
    excess: Array
    """Metres by which a blocked path reads long."""
    detections: Array

    def established(self, haste: float = 1.0) -> Array:
        """From 0 for a new track to 1 for one that has been detected often."""
        return np.minimum(self.detections * (haste / _ESTABLISHED), 1.0) ** 3


def faint_onset(sensor: Sensor) -> float:
    """Spells a second."""
    return _FAINT_ONSET * max(1 - sensor.best_detection, sensor.kind.least_misses)


def still_blocked(dt: float) -> float:
    """The chance that a blocked spell lasts this long."""
    return math.exp(-dt / _BLOCKED_SPELL)


def predict(conditions: Array, onset: float, dt: float) -> Array:
    """The conditions (4, K) this much later."""
    later = conditions.copy()
    now = Conditions(*later)
    now.blocked[:] *= still_blocked(dt)
    if onset:
        onsets = onset * now.established()
        rate = onsets + 1 / _FAINT_SPELL
        now.faint[:] += (now.faint - onsets / rate) * np.expm1(-rate * dt)
    return later


def visibility(conditions: Array) -> Array:
    """(K,) The factor on pD for being faint."""
    return 1 - (1 - _FAINT_DETECTION) * conditions[0]


def widening(look: Look) -> float:
    """Times the usual noise, how far off an outlier can be."""
    return math.inf if look.hears_tags else WIDE


def no_outliers(pairs: Pairs) -> Outliers:
    none = np.zeros(len(pairs.group))
    return Outliers(1 + none, none, none)


def outliers(
    conditions: Array,
    pairs: Pairs,
    found: Innovations,
    look: Look,
    other_paths: Array | None = None,
) -> Outliers:
    """For an anchor's range to a tag, `other_paths` (K,) is how many other anchors read wrong."""
    errors, spread, noise = found.range, found.range_variance, found.range_noise
    wide = _WIDE_SHARE * normal(errors, spread + (WIDE * noise) ** 2)
    if found.bearing is not None and found.bearing_variance is not None:
        wide *= normal(
            found.bearing, found.bearing_variance + (WIDE * look.learned.bearing_noise) ** 2
        )
    if found.bearing is not None or not (look.hears_tags and look.sensor.reads_distance):
        return Outliers(np.full(len(wide), 1 - _WIDE_SHARE), 0 * wide, wide)
    now = Conditions(*conditions.take(pairs.group, axis=1))
    # Where anchors check each other on a known tag, any may be off from the first reading on.
    trust, short = now.established(haste=3), 0 * errors
    if other_paths is not None:
        # One that is not where it is said to be reads short too. If several do, the track is wrong.
        trust, short = 1 + short, _SHORT_SHARE * (other_paths[pairs.group] < _MOST_WRONG_PATHS)
    onset, mean = _BLOCKED_SHARE * trust, _MEAN_EXCESS + 5 * np.maximum(noise, look.least_noise)
    sides = np.where(errors > 0, 1.0, short)
    long = onset * sides * np.exp(-np.abs(errors) / mean) / mean
    # The last excess was itself measured with noise, and it changes as things move.
    variance = spread + 2 * noise**2 + (now.excess / 5) ** 2
    blocked = _STILL_BLOCKED * now.blocked
    long += blocked * normal(errors - now.excess, variance)
    # A path that could be blocked by less than the stated noise would excuse any slow drift.
    long *= (np.abs(errors) > look.least_noise) & (sides > 0)
    return Outliers((1 - _WIDE_SHARE - onset) * (1 - blocked), long, wide)


def updated(step: Outcome, existence: Array) -> Array:
    """The conditions after a scan, given that each hypothesis, with this new existence, is true."""
    found, made, pairs = step.expected, step.association, step.pairs
    now, factor = Conditions(*step.conditions), visibility(step.conditions)
    usual, detected = found.detection, np.minimum(step.detected, 1.0)
    detection = np.minimum(usual * factor, _SURE)
    present = np.maximum(np.minimum(existence, 1.0), detected + TINY)
    detected = detected / present

    faint = now.faint
    if np.count_nonzero(faint):
        if_missed = (1 - _FAINT_DETECTION * usual) / (1 - detection)
        faint = faint * (detected * _FAINT_DETECTION / factor + (1 - detected) * if_missed)
        noise = np.maximum(found.range_noise, step.look.least_noise)
        faint = np.minimum(faint, 1.0) * (found.spread < _ROUGHLY_PLACED * noise)
    blocked, excess = (1 - detected) * now.blocked, now.excess
    if np.count_nonzero(step.outliers.long):
        long = made.probabilities * made.share_of(step.outliers.long * detection[pairs.group])
        long /= present[pairs.group]
        excess = blocked * excess + pairs.by_group(long * step.innovations.range)
        blocked = blocked + pairs.by_group(long)
        excess /= blocked + 1e-9
    detections = now.detections + detected
    return np.array([faint, np.minimum(blocked, 0.98), excess, detections])
