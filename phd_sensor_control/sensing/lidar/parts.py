"""What one sweep and the memory say about each part: its shape, its room, and its place's past."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...models.geometry import TAU, Array
from .memory import Looks
from .segments import Segments
from .sweep import Beams

_RING = 0.3 * np.exp(1j * TAU * np.arange(8) / 8)
"""Metres from a part to places that a person would need for themselves."""
_FAR = 1.5
"""Metres beyond which a neighbour says nothing."""


class Part(NamedTuple):
    centre: complex
    surface: complex
    """Its middle return."""
    width: float
    returns: Array
    """Indices into the sweep's returns."""
    walker_before: bool
    """Whether a walker has been standing just here."""
    cues: Array
    """For the classifier; the first is the novelty of its place."""


def describe(
    beams: Beams,
    things: Segments,
    pieces: Segments,
    chosen: Array,
    looks: Looks,
    novelty: Array,
    filled: Callable[[Array], Array],
) -> list[Part]:
    """The chosen pieces of `things`. `filled` tells how often the scene was at given places."""
    if not len(chosen):
        return []
    points, total = beams.points, len(beams.points)
    first, counts, centres = pieces.first[chosen], pieces.counts[chosen], pieces.centres[chosen]
    start, middle, end = (points[(first + k) % total] for k in (0, counts // 2, counts - 1))
    spacings, widths = pieces.spacings[chosen], pieces.widths[chosen]
    chords = end - start
    bulges = ((middle - start) * chords.conj()).imag / (np.abs(chords) + 0.02)

    in_scene = np.ones(len(pieces.first), dtype=bool)
    in_scene[chosen] = False
    in_scene = in_scene[pieces.labels]
    gaps = np.abs(middle[:, None] - points)
    to_scene = gaps[:, in_scene].min(axis=1, initial=_FAR)
    others = (gaps < _FAR / 2) & (pieces.labels != chosen[:, None])
    # A glimpse of a wall lies in line with the returns to one side of it.
    sides = [points.take(first + k, mode="wrap") for k in (-1, -4, counts, counts + 3)]
    off_line = np.minimum(_off_line(middle, *sides[:2]), _off_line(middle, *sides[2:]))
    beside = beams.depths.take(
        [beams.hits[first] - 1, beams.hits[pieces.last[chosen]] + 1], mode="wrap"
    )
    around = filled((centres[:, None] + _RING).ravel()).reshape(-1, len(_RING))

    history = [novelty, looks.fixed, looks.free, looks.silent, looks.walker, looks.fixed_for]
    novelties, fixed, free, silent, walker, stood = (
        pieces.mean(values)[chosen] for values in history
    )
    cues = np.array(
        [
            novelties.clip(-4, 6),
            *np.log1p([fixed, free, silent, stood.clip(0, 10), counts]),
            *np.log([widths + 0.02, counts * spacings + 0.02, spacings + 0.005]),
            np.log((things.widths[things.labels[first]] + 0.02) / (widths + 0.02)).clip(0, 3),
            np.log(pieces.distances[chosen].clip(0.5, 10)),
            np.abs(np.abs(end) - np.abs(start)) / (widths + 0.02),
            bulges.clip(-0.1, 0.1),
            pieces.hidden_edges[chosen],
            np.isinf(beside).sum(axis=0),
            (beside == 0).sum(axis=0),
            *np.log(0.05 + np.array([to_scene, off_line, others.sum(axis=1) * spacings])),
            np.sqrt(around.mean(axis=1)),
            np.sqrt(around.max(axis=1)),
        ]
    ).T
    return [
        Part(
            complex(centres[k]),
            complex(middle[k]),
            float(widths[k]),
            np.arange(first[k], first[k] + counts[k]) % total,
            bool(walker[k] > 2 * fixed[k] + 2.5),
            cues[k],
        )
        for k in range(len(chosen))
    ]


def _off_line(points: Array, near: Array, far: Array) -> Array:
    """Distances to lines through `near` and `far`, each good to a twentieth of a radian."""
    across = np.abs(((points - near) * np.exp(-1j * np.angle(far - near))).imag)
    return np.asarray(np.minimum(across + np.abs(points - near) / 20, _FAR))
