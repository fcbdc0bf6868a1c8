"""Ids that the whole team agrees on: of two names for one target, the older holds."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Hashable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..filters.kalman import invertible, squared_distance
from .packet import MAX_POINTS, Track, TrackName

_GATE = 25.0
"""Squared standard deviations. It is wide, as a pair that is missed becomes two targets."""


def pair_up(ours: Sequence[Track], theirs: Sequence[Track]) -> dict[int, int]:
    """For each of their tracks that is one of ours, the index of ours."""
    if not (ours and theirs):
        return {}
    rows, columns = np.indices((len(ours), len(theirs))).reshape(2, -1)

    def both(part: str) -> tuple[np.ndarray, np.ndarray]:
        first, second = (np.array([getattr(t, part) for t in side]) for side in (ours, theirs))
        return first[rows], second[columns]

    pooled = invertible(np.add(*both("covariance")))
    fits = np.maximum(_GATE - squared_distance(np.subtract(*both("position")), pooled), 0.0)
    # Two filters never agree exactly, so a pair is not parted for a slightly better one.
    fits += _GATE / 2 * np.equal(*both("name")).all(axis=1)
    own_tags, tags = both("tag")
    fits = np.where(own_tags == tags, fits + (tags != ""), 0.0).reshape(len(ours), -1)
    pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    return {int(column): int(row) for row, column in pairs if fits[row, column] > 0}


class Names:
    """The team's name for each of our tracks, which have keys of our own."""

    def __init__(self, giver: int) -> None:
        self._giver = giver
        self._names: dict[Hashable, TrackName] = {}
        self._next_id = 0
        self.ended: deque[tuple[int, int, float]] = deque(maxlen=MAX_POINTS // 4)
        """As in a `Picture`."""

    def of(self, key: Hashable, now: float) -> TrackName:
        if key not in self._names:
            self._names[key] = TrackName(round(now, 2), self._next_id, self._giver)
            self._next_id += 1
        return self._names[key]

    def give(self, key: Hashable, name: TrackName) -> None:
        """Another track that has this id gets a new one."""
        self._names = {k: n for k, n in self._names.items() if n.id != name.id} | {key: name}
        self._next_id = max(self._next_id, name.id + 1)

    def keep_only(self, keys: Collection[Hashable], now: float) -> None:
        for key in [key for key in self._names if key not in keys]:
            self.ended.append((*self._names.pop(key)[1:], now))

    def agree(self, theirs: Sequence[Track], keys: dict[int, Hashable]) -> None:
        """`keys` has our key for each of their tracks that is also ours."""
        for index, (name, *_) in enumerate(theirs):
            self._next_id = max(self._next_id, name.id + 1)
            own = self._names.get(keys.get(index))
            holder = next((key for key, n in self._names.items() if n.id == name.id), None)
            if own == name or (holder is not None and self._names[holder] < name):
                continue
            if index in keys and (own is None or name < own):
                self.give(keys[index], name)
            elif index not in keys and holder is not None and name < self._names[holder]:
                del self._names[holder]
