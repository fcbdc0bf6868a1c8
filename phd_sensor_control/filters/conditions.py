"""How each target differs from the usual one: in how often it is detected, and in how it reads.

Each group carries the probability that it is faint (behind something, or a tag that saves power)
and that its radio path is blocked, with the excess that it last read. Both are Markov chains.

An outlier explains a detection, so that no target is born of it, but moves no particle.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..models.geometry import TINY, Array
from ..models.sensor import Sensor
from .cloud import Cloud, Conditions
from .innovations import Innovations, normal
from .likelihood import Likelihood
from .look import Look
from .update import Association, sum_groups

_FAINT_DETECTION = 0.1
"""The share of its usual pD that a faint target has."""
_FAINT_ONSET = 0.03
"""Spells a second, times the stated chance of a miss: a sensor that never misses has none."""
_RADIO_MISSES = 0.1
"""At least, as any tag may go to sleep."""
_FAINT_SPELL = 100.0  # s
_ESTABLISHED = 30.0
"""Detections. A younger track that misses or reads long is more likely wrong than unlucky."""
_LOCATED = 15.0
"""Times the range noise. Misses of a group that is spread wider say that it is wrong."""
_BLOCKED_SPELL = 10.0  # s
_BLOCKED_SHARE = 0.02
"""Of a radio's readings, those with which a blocked spell begins."""
_MEAN_EXCESS = 1.0  # m, beyond five times the noise
_WIDE_SHARE = 0.02
"""Of all readings, those with `_WIDE` times the usual noise."""
_WIDE = 4.0
_SURE = 1 - 1e-9


def faint_onset(sensor: Sensor) -> float:
    """Spells a second."""
    return _FAINT_ONSET * max(1 - sensor.best_detection, _RADIO_MISSES * sensor.is_radio)


def predict(cloud: Cloud, onset: float, dt: float) -> Array:
    """The cloud's conditions this much later."""
    now = Conditions(*cloud.conditions)
    onsets = onset * _established(now.detections)
    rate = onsets + 1 / _FAINT_SPELL
    faint = now.faint + (now.faint - onsets / rate) * np.expm1(-rate * dt)
    return np.array(now._replace(faint=faint, blocked=now.blocked * math.exp(-dt / _BLOCKED_SPELL)))


def visibility(cloud: Cloud) -> Array:
    """(K,) The factor on each group's pD for being faint."""
    return 1 - (1 - _FAINT_DETECTION) * Conditions(*cloud.conditions).faint


def _established(detections: Array) -> Array:
    return np.minimum(detections / _ESTABLISHED, 1.0) ** 3


@dataclass(frozen=True)
class Outliers:
    """Densities (K, M) of each group's readings, apart from the usual Gaussian."""

    usual_share: Array
    """(K,)"""
    long: Array
    wide: Array

    @classmethod
    def of(
        cls, cloud: Cloud, found: Innovations, look: Look, bearing_noise: float, wild_share: float
    ) -> Outliers:
        now = Conditions(*cloud.conditions[:, :, None])
        errors, spread = found.range_errors, found.range_variance[:, None]
        noise = found.range_noise[:, None]
        wide = _WIDE_SHARE * normal(errors, spread + (_WIDE * noise) ** 2)
        long, onset = np.zeros_like(wide), np.zeros_like(noise)
        if found.bearing_errors is not None and found.bearing_variance is not None:
            variance = found.bearing_variance[:, None] + (_WIDE * bearing_noise) ** 2
            wide *= normal(found.bearing_errors, variance)
        elif look.sensor.is_radio or look.scan.tags:
            onset, mean = (
                _BLOCKED_SHARE * _established(3 * now.detections),
                _MEAN_EXCESS + 5 * noise,
            )
            long = onset * np.exp(-np.abs(errors) / mean) / mean
            # The last excess was itself measured with noise, and it changes as things move.
            variance = spread + 2 * noise**2 + (now.excess / 10) ** 2
            long = (long + now.blocked * normal(errors - now.excess, variance)) * (errors > 0)
        return cls(
            ((1 - _WIDE_SHARE - onset) * (1 - now.blocked))[:, 0],
            long,
            wide + wild_share / look.volume,
        )


class LikelihoodWithOutliers(Likelihood):
    """For one look: pD (usual share x g(z|x) + the outliers' density for x's group)."""

    def __init__(self, usual: Likelihood, sizes: Array, outliers: Outliers) -> None:
        self.detection, self.background = usual.detection, usual.background
        self._usual, self._sizes, self._share = usual, sizes, outliers.usual_share[:, None]
        self._outliers = outliers.long + outliers.wide

    def support(self, weights: Array) -> Array:
        return self.support_by_group(weights).sum(axis=1)

    def support_by_group(self, weights: Array) -> Array:
        detected = sum_groups(self.detection * weights, self._sizes)[:, :, None]
        return self._share * self._usual.support_by_group(weights) + detected * self._outliers

    def gain(self, coefficients: Array) -> Array:
        by_group = (self._outliers * coefficients[0]).sum(axis=1).astype(np.float32)
        usual = self._usual.gain((self._share * coefficients[0])[None])
        return usual + self.detection * by_group.repeat(self._sizes)


def updated(
    cloud: Cloud, found: Innovations, look: Look, outliers: Outliers, made: Association
) -> Array:
    """The cloud's conditions after a scan, given that each target exists."""
    now, factor = Conditions(*cloud.conditions), visibility(cloud)
    usual = found.detection
    detection, existence = np.minimum(usual * factor, _SURE), np.minimum(cloud.presence, 1.0)
    detected = np.minimum(made.probabilities.sum(axis=1), 1.0)
    missed = (1 - detected) * existence * (1 - detection) / (1 - existence * detection)
    present = np.maximum(detected + missed, TINY)
    detected = detected / present

    if_missed = (1 - _FAINT_DETECTION * usual) / (1 - detection)
    faint = now.faint * (detected * _FAINT_DETECTION / factor + (1 - detected) * if_missed)
    faint *= found.spread < _LOCATED * np.maximum(found.range_noise, look.least_noise)
    blocked, excess = (1 - detected) * now.blocked, now.excess
    if outliers.long.any():
        long = made.probabilities * made.share_of(outliers.long * detection[:, None])
        long /= present[:, None]
        excess = blocked * excess + (long * found.range_errors).sum(axis=1)
        blocked = blocked + long.sum(axis=1)
        excess /= blocked + 1e-9
    detections = now.detections + detected
    return np.array([np.minimum(faint, 1.0), np.minimum(blocked, 0.98), excess, detections])
