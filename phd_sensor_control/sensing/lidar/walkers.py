"""Which parts belong together, and to which candidate of the last sweeps."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...models.geometry import Array, Pose
from .candidate import Candidate, centre_of
from .classifier import Classifier
from .foreground import TORSO
from .parts import Part
from .plane import place
from .segments import pair_up
from .sweep import Beams

_BODY = 0.35
"""Metres. Two centres this near are one person."""
_UNSEEN = 1.2
"""Seconds without a return after which a candidate is forgotten."""
_LONG_STRIDE = 1.4
"""Times `merge_distance` that the legs of a known walker may be apart."""


class Walkers:
    def __init__(self, classifier: Classifier, merge_distance: float) -> None:
        self._classifier, self._merge_distance = classifier, merge_distance
        self.candidates: list[Candidate] = []

    def update(self, parts: list[Part], beams: Beams, pose: Pose, time: float) -> list[Candidate]:
        """The candidates that this sweep, taken from `pose`, shows."""
        known = self.candidates = [c for c in self.candidates if time - c.seen < _UNSEEN]
        for candidate in known:
            candidate.parts = []
        parts = self._give_to_walkers(parts, pose, time)
        bodies = self._bodies(parts)
        waiting = [candidate for candidate in known if not candidate.parts]
        centres = np.array([place(centre_of(body), pose) for body in bodies])
        owners = dict(_assign(centres, waiting, time))
        for index, body in enumerate(bodies):
            if index not in owners:
                owners[index] = Candidate(body, pose, time)
                known.append(owners[index])
            owners[index].parts = body
        self._mend_pairs()
        shown = [candidate for candidate in known if candidate.parts]
        if shown:
            cues = np.array([candidate.observe(beams, pose, time) for candidate in shown])
            for candidate, log_odds in zip(shown, self._classifier(cues).tolist(), strict=True):
                candidate.judge(log_odds)
        return self._without_doubles(shown)

    def _give_to_walkers(self, parts: list[Part], pose: Pose, time: float) -> list[Part]:
        """Each walker takes a torso or two legs, which keeps neighbours apart. Returns the rest."""
        walkers = [candidate for candidate in self.candidates if candidate.is_walker]
        centres = np.array([place(part.centre, pose) for part in parts])
        left = dict(enumerate(parts))
        for index, walker in _assign(centres, walkers, time):
            walker.parts.append(left.pop(index))
        legs = [index for index, part in left.items() if part.width < TORSO]
        lame = [w for w in walkers if w.parts and w.parts[0].width < TORSO]
        # The other leg is on the other side of the body.
        firsts = [place(walker.parts[0].centre, pose) for walker in lame]
        across = [(w.expected(time) - first) / 2 for w, first in zip(lame, firsts, strict=True)]
        for index, walker in _assign(centres[legs], lame, time, np.array(across)):
            stride = abs(parts[legs[index]].centre - walker.parts[0].centre)
            if stride <= _LONG_STRIDE * self._merge_distance:
                walker.parts.append(left.pop(legs[index]))
        return list(left.values())

    def _bodies(self, parts: list[Part]) -> list[list[Part]]:
        centres = np.array([part.centre for part in parts])
        legs = np.array([part.width < TORSO for part in parts], dtype=bool)
        near = np.abs(centres[:, None] - centres) <= self._merge_distance
        return [
            [parts[k] for k in group] for group in pair_up(centres, near & legs & legs[:, None])
        ]

    def _mend_pairs(self) -> None:
        """A pair of legs between two lone ones is the inner legs of two people abreast."""
        lame = [c for c in self.candidates if len(c.parts) == 1 and c.parts[0].width < TORSO]
        for middle in (c for c in self.candidates if len(c.parts) == 2 and len(lame) > 1):
            lone = np.array([candidate.parts[0].centre for candidate in lame])
            gaps = np.abs(lone[:, None] - [part.centre for part in middle.parts])
            rows, columns = linear_sum_assignment(gaps)
            if gaps[rows, columns].max() <= _LONG_STRIDE * self._merge_distance:
                for row, column in zip(rows[::-1], columns[::-1], strict=True):
                    lame.pop(row).parts.append(middle.parts[column])
                middle.parts = []

    def _without_doubles(self, shown: list[Candidate]) -> list[Candidate]:
        """A bag, a coat or a leg in a long stride joins the likelier candidate beside it."""
        kept: list[Candidate] = []
        for candidate in sorted(shown, key=lambda c: -c.log_odds):
            owner = next((c for c in kept if abs(c.position - candidate.position) < _BODY), None)
            if owner is None:
                kept.append(candidate)
            else:
                owner.parts += candidate.parts
                candidate.seen = -math.inf
        return kept


def _assign(
    centres: Array, candidates: list[Candidate], time: float, offsets: Array | float = 0.0
) -> list[tuple[int, Candidate]]:
    """At most one of the centres for each candidate, the nearest on the whole."""
    if not (len(centres) and candidates):
        return []
    gaps = np.abs(
        centres[:, None] - offsets - [candidate.expected(time) for candidate in candidates]
    )
    gates = np.array([candidate.gate(time) for candidate in candidates])
    rows, columns = linear_sum_assignment(np.where(gaps < gates, gaps**2, 2.0))
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return [(row, candidates[column]) for row, column in pairs if gaps[row, column] < gates[column]]
