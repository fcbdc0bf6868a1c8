"""People who have not been seen to move, known by their shape alone: two legs, and room around.

Some furniture looks like that from some side, so the look must last. With no map to show the
furniture, it also counts for less the longer the thing stays where it is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...models.geometry import Array, Pose
from .plane import place, seen_from
from .segments import Segments, pair_up
from .sweep import Beams

_GAP = 0.06
"""Metres between returns that part two legs."""
_LEG, _STANCE = (0.06, 0.2), (0.14, 0.35)
"""Metres: a leg's width, and from one leg to the other."""
_BOTH_LEGS = 0.19
"""Metres of width that they have together. A chair's have less."""
_LEAST_RETURNS = 3
_ROOM = 0.55
"""Metres around a person's centre that hold nothing but legs."""
_SAME_PLACE = 0.25
_PRIOR, _MOST_LOOKS = -1.8, 6.0
"""Log-odds of such a pair being a person. Each look at it adds one, up to so many."""
_LOOK_TIME = 0.12
"""Seconds. Sweeps that follow each other faster add up to one look."""
_ONE_LEG, _NO_LEG = -0.1, -0.7
"""What a look adds that shows less than the pair."""
_RESTLESSNESS = 0.3
"""Log-odds lost for each second that it stays."""
_REMEMBERED = 60.0
"""Seconds."""


@dataclass
class _Spot:
    position: complex
    first_seen: float
    last_seen: float
    looks: float = 0.0


class Standing:
    def __init__(self) -> None:
        self._spots: list[_Spot] = []
        self._time = -np.inf

    def update(
        self, beams: Beams, mapped: Array | None, walking: Array, pose: Pose, time: float
    ) -> list[tuple[complex, float]]:
        """Centres in the lidar's frame, each with its log-odds.

        `walking` marks the returns on known walkers, whose legs are no sign of anyone else.
        """
        taken = walking if mapped is None else walking | mapped
        legs, pairs = (place(centres, pose) for centres in _legs_and_pairs(beams, taken))
        share, self._time = min((time - self._time) / _LOOK_TIME, 1.0), time
        spots = self._spots = [s for s in self._spots if time - s.last_seen < _REMEMBERED]
        for centre in pairs.tolist():
            spot = next((s for s in spots if abs(s.position - centre) < _SAME_PLACE), None)
            if spot is None:
                spots.append(spot := _Spot(centre, time, time))
            spot.position, spot.last_seen = centre, time
            spot.looks = min(spot.looks + share, _MOST_LOOKS)

        found = []
        for spot in (spot for spot in spots if spot.looks):
            is_shown = bool((np.abs(legs - spot.position) < _SAME_PLACE).any())
            if spot.last_seen < time:
                spot.looks = max(spot.looks + share * (_ONE_LEG if is_shown else _NO_LEG), 0.0)
            if is_shown:
                doubt = _RESTLESSNESS * (time - spot.first_seen) if mapped is None else 0.0
                found.append((seen_from(spot.position, pose), _PRIOR + spot.looks - doubt))
        return found


def _legs_and_pairs(beams: Beams, taken: Array) -> tuple[Array, Array]:
    runs = Segments(beams, beams.jumps > _GAP)
    is_leg = (runs.counts >= _LEAST_RETURNS) & (runs.widths > _LEG[0]) & (runs.widths < _LEG[1])
    legs = np.flatnonzero(is_leg & ~taken[runs.first])
    stances = np.abs(runs.centres[legs, None] - runs.centres[legs])
    groups = pair_up(runs.centres[legs], (stances > _STANCE[0]) & (stances < _STANCE[1]))
    if len(groups) == len(legs):
        return runs.centres[legs], np.empty(0, dtype=complex)
    pairs = legs[np.array([group for group in groups if len(group) == 2])]
    centres = runs.centres[pairs].mean(axis=1)
    # Others may stand beside them, and a stray return may lie between the legs.
    others = beams.points[(runs.labels != pairs.reshape(-1, 1)).all(axis=0)]
    alone = np.count_nonzero(np.abs(centres[:, None] - others) < _ROOM, axis=1) <= 1
    alone &= runs.hidden_edges[pairs].sum(axis=1) <= 1
    alone &= runs.widths[pairs].sum(axis=1) > _BOTH_LEGS
    return runs.centres[legs], centres[alone]
