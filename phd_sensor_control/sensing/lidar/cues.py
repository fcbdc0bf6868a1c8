"""What one sweep and the memory say about each body: its shape, its room, and its place's past.

A body is one part of the sweep, or two that may be legs.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...models.geometry import TAU, Array
from .foreground import FAMILIAR, Parts
from .memory import Looks
from .sweep import Beams

Cues = dict[str, Array]

_RING = 0.3 * np.exp(1j * TAU * np.arange(6) / 6)
"""Metres from a body's centre to places that a person would need for themselves."""
_LEG = (0.07, 0.22)
"""Metres of width."""
_BESIDE, _NEAR, _FAR = 0.6, 1.0, 1.5
"""Metres from a body to other things. Beyond the last they say nothing."""


def describe(
    beams: Beams, parts: Parts, bodies: Array, looks: Looks, filled: Callable[[Array], Array]
) -> Cues:
    """Of each of the `bodies` (B, 2), which are indices into `parts`.

    `filled` tells how often there was a return at given places.
    """
    centres, widths = parts.centres[bodies].T, parts.widths[bodies].T
    middles, stances = (centres[0] + centres[1]) / 2, centres[0] - centres[1]
    gaps = np.abs(middles.astype(np.complex64)[:, None] - beams.points.astype(np.complex64))
    owners = parts.owners(bodies)
    gaps[owners[owners >= 0], np.flatnonzero(owners >= 0)] = _FAR
    spacings, is_fixed = np.abs(middles) * beams.step, parts.change_of_returns < FAMILIAR
    # Neither a mapped wall nor a companion's legs say that something is furniture.
    are_legs = (stances != 0) & ((widths > _LEG[0]) & (widths < _LEG[1])).all(axis=0)
    is_clutter = ~(np.append(are_legs, False)[owners] | parts.mapped)
    around = filled((middles[:, None] + _RING).ravel()).reshape(-1, len(_RING))
    of_parts = _of_parts(beams, parts, looks)
    both = np.array(list(of_parts.values()))[:, bodies].mean(axis=2)
    return {
        "change": parts.change[bodies].max(axis=1).clip(-4, 6),
        "two legs": bodies[:, 0] != bodies[:, 1],
        "stance": np.abs(stances),
        "stance in depth": np.abs((stances * np.exp(-1j * np.angle(middles))).real),
        "unlikeness": np.abs(np.log(widths[0] / widths[1])),
        "log room": np.log(0.05 + gaps.min(axis=1)),
        "log room to the scene": np.log(0.05 + gaps.min(axis=1, where=is_fixed, initial=_FAR)),
        "log room to clutter": np.log(0.05 + gaps.min(axis=1, where=is_clutter, initial=_FAR)),
        "log outline beside it": np.log(0.05 + (gaps < _BESIDE).sum(axis=1) * spacings),
        "log outline near it": np.log(0.05 + (gaps < _NEAR).sum(axis=1) * spacings),
        "ring filled": np.sqrt(around.mean(axis=1)),
        "ring filled most": np.sqrt(around.max(axis=1)),
        **dict(zip(of_parts, both, strict=True)),
    }


def _of_parts(beams: Beams, parts: Parts, looks: Looks) -> Cues:
    points, runs, chosen, widths = beams.points, parts.runs, parts.chosen, parts.widths + 0.02
    first, counts, spacings = runs.first[chosen], runs.counts[chosen], runs.spacings[chosen]
    # Five returns along each part show whether it is round, flat, a corner or two legs.
    along = points.take(first + (np.arange(5)[:, None] * (counts - 1) + 2) // 4, mode="wrap")
    chords, edges = along[-1] - along[0], np.abs(along[[0, -1]])
    bulges = ((along[1:-1] - along[0]) * chords.conj()).imag / (np.abs(chords) + 0.02)
    # A glimpse of a wall lies in line with the returns to one side of it.
    sides = points.take([first - 1, first + counts, first - 4, first + counts + 3], mode="wrap")
    ends = beams.hits[first] - 1, beams.hits[runs.last[chosen]] + 1
    beside = beams.depths.take(ends, mode="wrap")
    behind = (np.where(beside > 0, beside, np.inf) - edges).clip(-0.3, 0.6)
    return {
        "change of both": parts.change.clip(-4, 6),
        "log filled": np.log1p(runs.mean(looks.fixed + looks.walker)[chosen]),
        "log free": np.log1p(runs.mean(looks.free)[chosen]),
        "log silent": np.log1p(runs.mean(looks.silent)[chosen]),
        "log filled for": np.log1p(runs.mean(np.minimum(looks.filled_for, 10))[chosen]),
        "log returns": np.log1p(counts),
        "log width": np.log(widths),
        "log width across": np.log(counts * spacings + 0.02),
        "log spacing": np.log(spacings + 0.005),
        "log whole": np.log((parts.whole_widths + 0.02) / widths).clip(0, 3),
        "log distance": np.log(runs.distances[chosen].clip(0.5, 10)),
        "slant": np.abs(edges[1] - edges[0]) / widths,
        "bulge": bulges[1].clip(-0.1, 0.1),
        "shoulders": (bulges[0] + bulges[2]).clip(-0.2, 0.2),
        "hidden edges": runs.hidden_edges[chosen],
        "least step back": behind.min(axis=0),
        "most step back": behind.max(axis=0),
        "log off line": np.log(0.05 + _off_line(parts.surfaces, sides[:2], sides[2:]).min(axis=0)),
    }


def _off_line(points: Array, near: Array, far: Array) -> Array:
    """Distances to lines through `near` and `far`, each good to a twentieth of a radian."""
    across = np.abs(((points - near) * np.exp(-1j * np.angle(far - near))).imag)
    return np.asarray(np.minimum(across + np.abs(points - near) / 20, _FAR))
