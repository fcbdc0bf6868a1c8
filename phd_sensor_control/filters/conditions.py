"""How each target differs from the usual one: in how often it is detected, and in how it reads.

Each group carries the probability that it is faint (behind something, or a tag that saves power)
and that its radio path is blocked, with the excess that it last read. Both are Markov chains.
"""

from __future__ import annotations

import math

import numpy as np

from ..models.geometry import TINY, Array
from ..models.sensor import Sensor
from .cloud import Cloud, Conditions
from .correction import Correction

_FAINT_DETECTION = 0.1
"""The share of its usual pD that a faint target has."""
_FAINT_ONSET = 0.03
"""Spells a second, times the stated chance of a miss: a sensor that never misses has none."""
_RADIO_MISSES = 0.1
"""At least, as any tag may go to sleep."""
_FAINT_SPELL = 100.0  # s
_ROUGHLY_PLACED = 15.0
"""Times the range noise. Misses of a group that is spread wider say that it is wrong."""
_BLOCKED_SPELL = 10.0  # s
_SURE = 1 - 1e-9


def faint_onset(sensor: Sensor) -> float:
    """Spells a second."""
    return _FAINT_ONSET * max(1 - sensor.best_detection, _RADIO_MISSES * sensor.is_radio)


def predict(cloud: Cloud, onset: float, dt: float) -> Array:
    """The cloud's conditions this much later."""
    now = Conditions(*cloud.conditions)
    onsets = onset * now.established()
    rate = onsets + 1 / _FAINT_SPELL
    faint = now.faint + (now.faint - onsets / rate) * np.expm1(-rate * dt)
    return np.array(now._replace(faint=faint, blocked=now.blocked * math.exp(-dt / _BLOCKED_SPELL)))


def visibility(cloud: Cloud) -> Array:
    """(K,) The factor on each group's pD for being faint."""
    return 1 - (1 - _FAINT_DETECTION) * Conditions(*cloud.conditions).faint


def updated(step: Correction) -> Array:
    """The prior's conditions after a scan, given that each target exists."""
    cloud, found, made, pairs = step.prior, step.expected, step.association, step.pairs
    now, factor = Conditions(*cloud.conditions), visibility(cloud)
    usual = found.detection
    detection, existence = np.minimum(usual * factor, _SURE), np.minimum(cloud.presence, 1.0)
    detected = np.minimum(step.detected, 1.0)
    missed = (1 - detected) * existence * (1 - detection) / (1 - existence * detection)
    present = np.maximum(detected + missed, TINY)
    detected = detected / present

    if_missed = (1 - _FAINT_DETECTION * usual) / (1 - detection)
    faint = now.faint * (detected * _FAINT_DETECTION / factor + (1 - detected) * if_missed)
    faint *= found.spread < _ROUGHLY_PLACED * np.maximum(found.range_noise, step.look.least_noise)
    blocked, excess = (1 - detected) * now.blocked, now.excess
    if np.count_nonzero(step.outliers.long):
        long = made.probabilities * made.share_of(step.outliers.long * detection[pairs.group])
        long /= present[pairs.group]
        excess = blocked * excess + pairs.by_group(long * step.innovations.range)
        blocked = blocked + pairs.by_group(long)
        excess /= blocked + 1e-9
    detections = now.detections + detected
    return np.array([np.minimum(faint, 1.0), np.minimum(blocked, 0.98), excess, detections])
