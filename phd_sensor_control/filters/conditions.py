"""How each target differs from the usual one: in how often it is detected, and in how it reads.

Each hypothesis carries the probability that its target is faint (behind something, or a tag that
saves power) and that its radio path is blocked, with the excess that it last read. Both are Markov
chains.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..models.geometry import TINY, Array
from .learned_sensor import Paths
from .outcome import Outcome
from .random_sets.weights import Pairs

_ESTABLISHED = 30.0
"""Detections. A younger track that misses or reads long is more likely wrong than unlucky."""
_FAINT_DETECTION = 0.1
"""The share of its usual pD that a faint target has."""
_FAINT_SPELL = 100.0  # s
_ROUGHLY_PLACED = 15.0
"""Times the range noise. Misses of a hypothesis that is spread wider say that it is wrong."""
_BLOCKED_SPELL = 20.0  # s
_SHORT_SHARE = 4e-4
"""Of an anchor's readings, those with which a spell of short ones begins."""
_MOST_WRONG_PATHS = 1.5
_IN_COMPANY = 3.0
"""Times the usual chance of a blocked path, what each of the first two adds for the others."""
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


def paths(conditions: Array, pairs: Pairs, wrong_paths: Array | None = None) -> Paths:
    """For an anchor's range to a tag, `wrong_paths` (K,) is how many anchors read wrong."""
    now = Conditions(*conditions.take(pairs.group, axis=1))
    if wrong_paths is None:
        return Paths(now.established(haste=3), now.blocked, now.excess)
    # Where anchors check each other on a known tag, any may be off from the first reading on.
    # One that is not where it is said to be reads short too. If several do, the track is wrong.
    others = wrong_paths[pairs.group] - now.blocked
    # One wall blocks several paths. Were they independent, a tag behind it would lose to its
    # mirror image, which needs fewer.
    proneness = 1 + _IN_COMPANY * np.minimum(others, 2)
    return Paths(proneness, now.blocked, now.excess, _SHORT_SHARE * (others < _MOST_WRONG_PATHS))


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
