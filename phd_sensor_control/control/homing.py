"""What the strength of its signal will tell of each tag, along the way to each candidate.

A tag's power is unknown, so the filter has fitted it to what was heard so far, wherever the tag is.
Only a change from that level says more, and it takes many readings to show. The expected divergence
is their mutual information with the tag's place. It follows from how well they tell each two of its
particles apart (Kolchinsky and Tracey, 2017).
"""

from __future__ import annotations

import numpy as np

from ..filters.belief import Belief
from ..filters.random_sets.groups import first_of_each, sum_groups
from ..models.geometry import Array, Pose
from .forecast_model import ForecastModel

_LOOKS = 8
_PARTICLES = 64


def information(
    belief: Belief, model: ForecastModel, pose: Pose, goals: Array, seconds: Array
) -> Array:
    """(C,) For straight ways from the pose to goals (C, 3) that take so long."""
    (sensor, _), *_ = model.payload
    sizes, total = belief.group_sizes, np.zeros(len(goals))
    shares = (np.arange(_LOOKS)[:, None] + 1) / _LOOKS
    looks = (pose + shares * (goals[:, None] - pose)).reshape(-1, 3)
    readings = seconds / _LOOKS / max(sensor.settings.revisit_time, model.scan_period)
    marks = (sizes[:, None] * (np.arange(_PARTICLES) + 0.5) / _PARTICLES).astype(np.intp)
    groups = belief.states[:2, first_of_each(sizes)[:, None] + marks].swapaxes(0, 1)
    # A divergence has no scale, and a signal looks the same at every one, so the robot would circle
    # one tag for ever. Each therefore counts by how poorly it is placed.
    spreads = np.sqrt(groups.var(axis=2).sum(axis=1)) + 1e-9
    weights = sum_groups(belief.weights, sizes) * spreads * (len(sizes) / max(spreads.sum(), 1e-9))
    for places, weight in zip(groups, weights, strict=True):
        past, coming = (sensor.view(own, places, None) for own in (model.trail, looks))
        level = np.average(past.range, 0, past.detection + np.float32(1e-3))
        # A tag that is not heard tells the filter nothing.
        heard = coming.detection.mean(axis=1, keepdims=True) * readings.repeat(_LOOKS)[:, None]
        changes = (coming.range - level) * np.sqrt(heard) / sensor.least_noise
        changes = changes.reshape(len(goals), _LOOKS, -1).astype(np.float32)
        squares = (changes**2).sum(axis=1)
        apart = squares[:, :, None] + squares[:, None] - 2 * changes.transpose(0, 2, 1) @ changes
        total -= weight * np.log(np.exp(-apart / 4).mean(axis=2)).mean(axis=1)
    return np.maximum(total, 0.0)
