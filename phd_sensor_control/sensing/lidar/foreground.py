"""The parts of a sweep that the static scene does not explain: legs, torsos and stray returns."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import minimum_filter1d

from ...models.geometry import Array
from .memory import Looks
from .segments import Segments, changes
from .sweep import Beams

TORSO = 0.33
"""Metres. A wider part is a whole body, or both of its legs."""
_FRESH, _FAMILIAR = 2.0, -1.5
"""Log-ratios of a place's history above which a return is new even on a wall, and below which a
small thing is furniture."""
_FRONT = 0.3
"""The share of a small thing's returns that make all of it new."""
_NOTCH = 0.07
"""Metres by which the outline of people side by side falls back between them."""
_THINNEST = 0.05
"""Metres. A narrower piece of something larger is its range noise."""


def foreground(
    beams: Beams, things: Segments, looks: Looks, novelty: Array, max_width: float
) -> tuple[Segments, Array]:
    """The sweep cut into parts, and the indices of those that may be of a person.

    `things` are its segments, and `novelty` holds a log-ratio for each return.
    """
    fresh = (novelty > _FRESH) | (looks.walker > 2 * looks.fixed + 1)
    # A slow body overlaps its own past, and is new only along its front.
    is_new = (things.mean(novelty) >= _FAMILIAR) | (things.mean(fresh) > _FRONT)
    kept = fresh | (is_new & (things.widths <= max_width))[things.labels]
    crowded = kept & (things.widths > 1.5 * TORSO)[things.labels]
    starts = changes(things.labels) | changes(kept)
    starts[things.first] = True
    parts = Segments(beams, starts | _notches(beams, crowded, things.labels))

    whole = parts.counts == things.counts[things.labels[parts.first]]
    solid = (parts.counts > 1) & (parts.widths >= _THINNEST)
    # A beam that grazes an edge comes back from somewhere between it and what lies behind.
    stray = (parts.counts == 1) & (parts.hidden_edges > 0)
    usable = kept[parts.first] & (whole | solid) & ~stray & (parts.widths <= max_width)
    return parts, np.flatnonzero(usable)


def _notches(beams: Beams, crowded: Array, labels: Array) -> Array:
    """The returns, among the crowded ones, at which one rounded outline meets the next."""
    notches = np.zeros_like(crowded)
    for label in set(labels[crowded].tolist()):
        run = np.flatnonzero(crowded & (labels == label))
        if len(run) < 5:
            continue
        # A run across the seam starts after its gap in the indices.
        run = np.roll(run, -1 - np.diff(run, append=run[0] + len(labels)).argmax())
        points = beams.points[run]
        reach = min(1 + int(TORSO / 2 / (abs(points[0]) * beams.step)), len(run) // 2)
        index = np.arange(len(run))
        left = points[np.maximum(index - reach, 0)]
        chords = points[np.minimum(index + reach, len(run) - 1)] - left
        behind = ((left - points) * chords.conj()).imag / (np.abs(chords) + 1e-9)
        deepest = behind == -minimum_filter1d(-behind, 2 * reach + 1)
        notches[run] = deepest & (behind > _NOTCH)
    return notches
