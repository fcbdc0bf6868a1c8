"""A sweep's returns, cut into runs that each lie on one thing."""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from .sweep import Beams, before

_BETWEEN_LEGS = 0.03
"""Metres, at least."""
_TWO_LEGS = (0.2, 0.6)
"""Metres across both."""


def changes(values: Array) -> Array:
    return np.asarray(values != before(values))


class Segments:
    """Arrays with one entry for each run. A run may span the seam of a full turn."""

    def __init__(self, beams: Beams, starts: Array) -> None:
        """`starts` marks the first return of each run."""
        points, count = beams.points, len(starts)
        self.first = first = np.flatnonzero(starts) if starts.any() else np.arange(min(count, 1))
        self.labels = (np.cumsum(starts) - 1) % max(len(first), 1)
        """The run of each return."""
        self.counts = np.bincount(self.labels)
        self.last = last = (first + self.counts - 1) % max(count, 1)

        means = self.mean(points.real) + 1j * self.mean(points.imag)
        self.distances = np.abs(means)
        spread = np.sqrt(12 * self.mean(np.abs(points - means[self.labels]) ** 2))
        self.spacings = self.distances * beams.step
        self.widths = np.maximum(np.abs(points[last] - points[first]) + self.spacings, spread)
        # On average the visible side of a disc is pi/4 of its radius nearer than its centre.
        self.centres = means * (1 + np.pi / 8 * self.widths / np.maximum(self.distances, 1e-6))

        after = beams.steps_back[(last + 1) % max(count, 1)]
        self.hidden_edges = 1 * (beams.steps_back[first] > 0) + (after < 0)
        """How many of its two ends go behind something nearer."""

    def owners(self, bodies: Array) -> Array:
        """For each return, which of these pairs of segments (B, 2) it lies on, or -1."""
        of_segments = np.full(len(self.first), -1)
        of_segments[bodies] = np.arange(len(bodies))[:, None]
        return np.asarray(of_segments[self.labels])

    def mean(self, values: Array) -> Array:
        """Of values for each return."""
        return np.asarray(np.bincount(self.labels, values, len(self.first)) / self.counts)


def find_things(beams: Beams, gap: float) -> Segments:
    """Returns within `gap` of each other lie on one thing, unless they may be two legs.

    Legs may stand closer than that. A wall that shows between them parts them. On open ground,
    the beams that pass between them and do not come back must do so.
    """
    starts = beams.jumps > gap
    things = Segments(beams, starts)
    is_slit = ~starts & (beams.unanswered > _BETWEEN_LEGS)
    are_legs = (things.widths > _TWO_LEGS[0]) & (things.widths < _TWO_LEGS[1])
    # Something dark has slits all over.
    are_legs &= np.bincount(things.labels, is_slit) == 1
    return Segments(beams, starts | is_slit & are_legs[things.labels]) if are_legs.any() else things


def pair_up(centres: Array, allowed: Array) -> Array:
    """(K, 2) Pairs among those `allowed` (N, N), and then each that is left alone, twice.

    Those with the fewest choices choose first, so a row of four legs is two people, not three.
    """
    choices: dict[int, dict[int, float]] = {}
    ones, others = np.nonzero(allowed & ~np.eye(len(centres), dtype=bool))
    gaps = np.abs(centres[ones] - centres[others])
    for one, other, gap in zip(ones.tolist(), others.tolist(), gaps.tolist(), strict=True):
        choices.setdefault(one, {})[other] = gap
    pairs, alone = [], set(range(len(centres)))
    while choices := {one: own for one, own in choices.items() if own and one in alone}:
        one = min(choices, key=lambda k: (len(choices[k]), min(choices[k].values())))
        pairs.append(pair := (one, min(choices[one], key=choices[one].__getitem__)))
        alone.difference_update(pair)
        for taken in pair:
            for other in choices[taken]:
                choices[other].pop(taken, None)
    return np.array(pairs + [(one, one) for one in sorted(alone)], dtype=int).reshape(-1, 2)
