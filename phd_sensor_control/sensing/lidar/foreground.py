"""The parts of a sweep that may be of a person: what is new, and what is of a person's size."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import minimum_filter1d

from ...models.geometry import Array
from .memory import Looks
from .segments import Segments, changes
from .sweep import Beams

TORSO = 0.33
"""Metres. A wider part is a whole body, or both of its legs."""
FRESH, FAMILIAR = 2.0, -1.5
"""Log-ratios of a place's history above which a return is new even on a wall, and below which it
has been there for a while."""
_ON_THE_MAP = -4.0
"""Log-ratio for a return on a mapped wall."""
_STOOD = 5
"""Remembered sweeps with a person at a place, for whatever is there to be that person."""
_FRONT = 0.3
"""The share of a small thing's returns that make all of it new."""
_NOTCH = 0.07
"""Metres by which the outline of people side by side falls back between them."""
_THINNEST = 0.05
"""Metres. A narrower piece of something larger is its range noise."""
_LEAST_FOR_A_SHAPE = 3
"""Returns."""


class Parts:
    """The sweep is cut into `runs`. Most arrays have one entry for each of the `chosen` ones."""

    def __init__(
        self,
        beams: Beams,
        things: Segments,
        looks: Looks,
        mapped: Array,
        carried: Array,
        max_width: float,
    ) -> None:
        """`things` are the sweep's segments. The masks mark returns on walls and on the robot."""
        novelty = looks.novelty(looks.fixed) + _ON_THE_MAP * mapped
        stood = looks.walker - 2 * looks.fixed
        fresh = (novelty > FRESH) | (stood > 1)
        # A slow body overlaps its own past, and is new only along its front.
        is_new = (things.mean(novelty) >= FAMILIAR) | (things.mean(fresh) > _FRONT)
        # Someone who has stood for long is known by their shape alone.
        has_shape = (things.counts >= _LEAST_FOR_A_SHAPE) & (things.widths >= _THINNEST)
        has_shape &= (things.hidden_edges < 2) & (things.mean(mapped) < 0.5)
        kept = fresh | ((is_new | has_shape) & (things.widths <= max_width))[things.labels]
        crowded = kept & (things.widths > 1.5 * TORSO)[things.labels]
        starts = changes(things.labels) | changes(kept)
        starts[things.first] = True
        self.runs = runs = Segments(beams, starts | _notches(beams, crowded, things.labels))

        wholes = things.labels[runs.first]
        solid = (runs.counts > 1) & (runs.widths >= _THINNEST)
        # A beam that grazes an edge comes back from somewhere between it and what lies behind.
        stray = (runs.counts == 1) & (runs.hidden_edges > 0)
        usable = kept[runs.first] & ((runs.counts == things.counts[wholes]) | solid) & ~stray
        usable &= (runs.widths <= max_width) & (runs.mean(carried) < 0.5)
        self.mapped = mapped
        self.chosen = chosen = np.flatnonzero(usable)
        self.centres, self.widths = runs.centres[chosen], runs.widths[chosen]
        self.novelty, self.whole_widths = runs.mean(novelty)[chosen], things.widths[wholes[chosen]]
        self.change_of_returns = looks.novelty(looks.fixed + looks.walker) + _ON_THE_MAP * mapped
        self.change = runs.mean(self.change_of_returns)[chosen]
        """Novelty with people remembered too. It is what the classifier gets, so that a wrong
        verdict cannot confirm itself."""
        self.is_on_a_person = runs.mean(stood)[chosen] > _STOOD
        """Whether someone known has been standing just there."""
        self.surfaces = beams.points.take((runs.first + runs.counts // 2)[chosen], mode="wrap")
        """The middle return of each."""

    def owners(self, bodies: Array) -> Array:
        """For each return, which of the bodies (B, 2) it lies on, or -1."""
        return self.runs.owners(self.chosen[bodies])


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
