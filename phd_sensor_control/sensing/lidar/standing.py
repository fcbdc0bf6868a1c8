"""People who have not been seen to move, known by their shape alone: two legs, and room around.

Some furniture looks like that from some side, so the look must last, and it counts for less the
longer the thing is known to have stood there.
"""

from __future__ import annotations

from collections import deque

import numpy as np

from ...models.geometry import Array, Pose
from .plane import place
from .segments import Segments, breaks
from .sweep import Beams

_GAP = 0.06
"""Metres between returns that part two legs."""
_LEG, _STANCE = (0.08, 0.24), (0.14, 0.45)
"""Metres: a leg's width, and from one leg to the other."""
_LEAST_RETURNS = 3
_ROOM = 0.55
"""Metres around a person's centre that hold nothing else."""
_SWEEPS, _SAME_PLACE = 8, 0.2
_PRIOR, _EACH_LOOK = -6.5, 1.5
"""Log-odds of such a pair being a person, and what each of the last sweeps that showed it adds."""
_RESTLESSNESS = 1.0
"""Log-odds lost for each second that it has not moved."""


class Standing:
    def __init__(self) -> None:
        self._earlier: deque[Array] = deque(maxlen=_SWEEPS)

    def update(self, beams: Beams, still_for: Array, pose: Pose) -> tuple[Array, Array]:
        """Centres in the lidar's frame, and their log-odds. `still_for` is for each return."""
        runs = Segments(beams, breaks(beams, _GAP))
        legs = np.flatnonzero(
            (runs.counts >= _LEAST_RETURNS) & (runs.widths > _LEG[0]) & (runs.widths < _LEG[1])
        )
        stances = np.abs(runs.centres[legs, None] - runs.centres[legs])
        pairs = legs[np.argwhere(np.triu((stances > _STANCE[0]) & (stances < _STANCE[1])))]
        centres = runs.centres[pairs].mean(axis=1)
        around = np.count_nonzero(np.abs(centres[:, None] - beams.points) < _ROOM, axis=1)
        # One leg may hide an edge of the other, and one stray return may lie between them.
        alone = (around <= runs.counts[pairs].sum(axis=1) + 1) & (
            runs.hidden_edges[pairs].sum(axis=1) <= 1
        )
        pairs, centres = pairs[alone], centres[alone]

        placed = place(centres, pose)
        self._earlier.append(placed)
        looks = (np.abs(placed[:, None] - np.concatenate(self._earlier)) < _SAME_PLACE).sum(axis=1)
        stood = runs.mean(still_for)[pairs].max(axis=1, initial=0.0)
        return centres, _PRIOR + _EACH_LOOK * looks - _RESTLESSNESS * stood
