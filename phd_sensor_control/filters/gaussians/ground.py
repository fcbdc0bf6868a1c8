"""Keeps a target on the ground where it is expected, for a sensor that cannot tell far from faint.

With an unknown power, a tag that is far beyond all receivers reads much like one among them, and
there is far more room out there. So a Gaussian whose mean has left the ground is cut at its edge,
and keeps the weight and the moments of the part that is inside (Simon and Simon, 2010).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import erfcx, ndtr

from ...models.geometry import TINY
from ..look import Look
from .tracks import Gaussians, Tracks

_MARGIN = 0.05
"""Of the ground's diagonal, by which a target may be outside it."""


def confined(tracks: Tracks, look: Look) -> Tracks:
    """Each track keeps its existence."""
    assert look.ground
    low, high = np.reshape(look.ground, (2, 2))
    margin = _MARGIN * math.dist(low, high)
    weights, means, covariances, conditions = tracks.gaussians
    beyond = means[:, :2] - means[:, :2].clip(low - margin, high + margin)
    if not beyond.any():
        return tracks
    distances = np.hypot(*beyond.T)
    outwards = beyond / (distances + TINY)[:, None]
    cross = (covariances[:, :, :2] @ outwards[:, :, None])[:, :, 0]
    stds = np.sqrt((cross[:, :2] * outwards).sum(axis=1) + margin**2)
    axes, edges = cross / stds[:, None], distances / stds
    shifts = math.sqrt(2 / math.pi) / erfcx(edges / math.sqrt(2))
    narrowing = (shifts * (shifts - edges)).clip(0, 1)
    after = Gaussians(
        weights,
        means - axes * shifts[:, None],
        covariances - narrowing[:, None, None] * axes[:, :, None] * axes[:, None],
        conditions,
    )
    return tracks._replace(gaussians=after).reweighed(np.where(distances > 0, ndtr(-edges), 1.0))
