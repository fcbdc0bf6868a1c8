"""How many particles a target needs, when a sensor with bearings has made it a compact blob.

Two things use particles up. An update keeps only those that lie within the sensor's noise, so a
target that spreads far between scans needs many. A target that hardly spreads is averaged over
many scans, through which the errors of sampling add up, so it needs many too. In between, where a
Kalman filter's gain would be about a half, a few hundred do.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from ...models.motion import MotionModel
from ..look import Look
from .cloud import Sample

_SURVIVORS = 70
"""Particles that an update should leave. The error is then about 3% above that with 1,000 each."""
_NEWBORN_SURVIVORS = 30
"""Most new groups are clutter, and the others get more particles at their next detection."""


def for_tracks(sample: Sample, look: Look) -> Array:
    """(K,) For each group, if its next update is like this one."""
    towards = sample.means[0] - look.scan.pose.x + 1j * (sample.means[1] - look.scan.pose.y)
    distances = np.abs(towards) + 1e-9
    turns = (towards.conj() / distances).repeat(sample.counts)
    turned = (sample.offsets[0] + 1j * sample.offsets[1]) * turns
    along, across = sample.variances(np.array([turned.real, turned.imag]))
    range_noise, cross_noise = _noise(look, distances)
    kept = _kept_share(along / range_noise, across / cross_noise)
    return _SURVIVORS / (kept * np.sqrt(1 - kept))


def for_births(look: Look, motion: MotionModel) -> float:
    """For a new target at a typical one of the look's detections."""
    transition, noise = motion.discretise(look.interval)
    spread = transition[0, 2:] ** 2 @ motion.prior_std**2 + noise[0, 0]
    range_noise, cross_noise = _noise(look, look.sensor.distance(look.scan.ranges))
    kept = _kept_share(1 + spread / range_noise, 1 + spread / cross_noise)
    return _NEWBORN_SURVIVORS * len(kept) / float(kept.sum())


def _noise(look: Look, distances: Array) -> tuple[Array, Array]:
    """The variance of a detection's place, along the line of sight and across it."""
    across = distances * look.learned.bearing_noise
    return look.noise(distances) ** 2, across**2 + 1e-12


def _kept_share(along: Array, across: Array) -> Array:
    """Of a blob's particles, roughly, given its variances in units of the noise's."""
    return ((1 + 1e-6 + along) * (1 + across)) ** -0.5
