"""Names an anchor whose stated place the ranges contradict. It needs no truth.

A misplaced anchor pulls the tracks with it, so its error shows in its neighbours' ranges too. Each
suspect is therefore left out in turn. It is the wrong one if the others then agree on a place.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from ...models.geometry import Array
from ..belief import Estimate
from ..look import Look

_ROUND = 0.5  # s in which each anchor's first range to one tag is kept
_KEPT = 2000
_ENOUGH_ROUNDS = 20
_SUSPECTS = 5
_TOO_FAR = 3.0
"""Times the stated noise."""
_MENDED = 2.0
"""Leaving the anchor out must make the others fit this many times better."""
_RIDGE = 0.01
"""Keeps a round's shift finite along an axis that its ranges do not show."""


class AnchorCheck:
    def __init__(self, noise: float) -> None:
        self._noise, self._tag, self._start = noise, "", -math.inf
        self._heard: set[str] = set()
        self._names: deque[str] = deque(maxlen=_KEPT)
        self._rows: deque[tuple[float, ...]] = deque(maxlen=_KEPT)
        """The start of the round, the distance read, and where the tag was from the anchor."""

    def add(self, look: Look, estimate: Estimate) -> None:
        """The look has one detection, which is of this tag."""
        scan = look.scan
        if scan.time >= self._start + _ROUND:
            self._tag, self._start, self._heard = estimate.tag, scan.time, set()
        if estimate.tag == self._tag and scan.anchor not in self._heard:
            then = estimate.position - look.lag * estimate.velocity
            place = *(then - scan.pose[:2]), estimate.height - scan.height
            self._rows.append((self._start, *look.sensor.distance(scan.ranges), *place))
            self._names.append(scan.anchor)
            self._heard.add(scan.anchor)

    def findings(self) -> Iterator[str]:
        names, anchors = np.unique(self._names, return_inverse=True)
        table = np.reshape(self._rows, (-1, 5))
        starts, rounds = np.unique(table[:, 0], return_inverse=True)
        if len(names) < 4 or len(starts) < _ENOUGH_ROUNDS:
            return
        distances = np.linalg.norm(table[:, 2:], axis=1) + 1e-9
        errors, directions = table[:, 1] - distances, table[:, 2:] / distances[:, None]
        errors -= np.median(errors)
        sizes = np.bincount(anchors, np.abs(errors)) / np.bincount(anchors)
        if sizes.max() < self._noise:
            return
        left = {
            k: np.abs(_unexplained(errors, directions, rounds, anchors != k))
            for k in sizes.argsort()[-_SUSPECTS:].tolist()
        }
        worst = min(left, key=lambda k: left[k][anchors != k].mean())
        with_all = np.abs(_unexplained(errors, directions, rounds, anchors >= 0)).mean()
        size, of_rest = (
            np.median(left[worst][anchors == worst]),
            left[worst][anchors != worst].mean(),
        )
        if size > _TOO_FAR * self._noise and with_all > _MENDED * of_rest:
            yield (
                f"anchor {names[worst]}'s ranges are {size:.1f} m off from where the other anchors "
                "place the tags; check its x, y and z, its calibration, and what may block it"
            )


def _unexplained(errors: Array, directions: Array, rounds: Array, used: Array) -> Array:
    """The errors that are left when the tag of each round is shifted to fit the `used` ranges."""
    count, slopes = rounds.max() + 1, directions * used[:, None]
    normal, pulls = np.tile(_RIDGE * np.eye(3), (count, 1, 1)), np.zeros((count, 3))
    np.add.at(normal, rounds, slopes[:, :, None] * slopes[:, None])
    np.add.at(pulls, rounds, slopes * errors[:, None])
    shifts = np.linalg.solve(normal, pulls[:, :, None])[:, :, 0]
    return errors - (directions * shifts[rounds]).sum(axis=1)
