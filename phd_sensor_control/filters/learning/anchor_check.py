"""Names an anchor whose stated place its ranges contradict. It needs no truth."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from ...models.geometry import Array
from ..belief import Estimate
from ..look import Look

_PERIOD = 0.2  # s between two readings that are kept of one anchor
_ENOUGH, _KEPT = 30, 1000
_TOO_FAR = 3.0
"""Times the stated noise, and times the other anchors' errors."""


class AnchorCheck:
    def __init__(self, noise: float) -> None:
        self._noise = noise
        self._readings: dict[str, deque[tuple[float, ...]]] = defaultdict(lambda: deque([], _KEPT))
        """By anchor: the time, the distance read, and where the target was from the anchor."""

    def add(self, look: Look, estimate: Estimate) -> None:
        """The look has one detection, which is of this target."""
        scan, kept = look.scan, self._readings[look.scan.anchor]
        if not kept or scan.time >= kept[-1][0] + _PERIOD:
            place = *(estimate.position - scan.pose[:2]), estimate.height - scan.height
            kept.append((scan.time, *look.sensor.distance(scan.ranges), *place))

    def findings(self) -> Iterator[str]:
        tables = {
            name: np.array(rows) for name, rows in self._readings.items() if len(rows) > _ENOUGH
        }
        errors = {name: t[:, 1] - np.linalg.norm(t[:, 2:], axis=1) for name, t in tables.items()}
        if len(errors) < 3:
            return
        common = np.median([np.median(own) for own in errors.values()])
        sizes = {name: float(np.median(np.abs(own - common))) for name, own in errors.items()}
        limit = _TOO_FAR * max(self._noise, float(np.median(list(sizes.values()))))
        for name, size in sizes.items():
            if size > limit and _left_if_moved(tables[name], common) < self._noise:
                yield (
                    f"anchor {name}'s ranges are {size:.1f} m off from where the other anchors "
                    "place the targets; check its x, y and z"
                )


def _left_if_moved(table: Array, common: float) -> float:
    """The median error with the anchor where its ranges put it. A blocked path fits no place."""
    read, places = table[:, 1] - common, table[:, 2:]
    distances = np.linalg.norm(places, axis=1)
    # read² - distance² is linear in the anchor's shift and in that shift's square.
    slopes = np.column_stack([places, np.ones(len(read))]) / np.abs(read + distances)[:, None]
    shift = np.linalg.lstsq(slopes, read - distances, rcond=None)[0]
    return float(np.median(np.abs(read - distances - slopes @ shift)))
