"""Says when the data contradict the model by more than learning can mend. It needs no truth."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..look import Adjustment

_MEMORY = 200
_ENOUGH = 30
_SIGNS = {
    "outside": (
        0.3,
        "{:.0%} of its ranges are beyond its reach; check their unit and max_range",
    ),
    "unexplained": (
        0.3,
        "{:.0%} of its ranges fit no lasting track; the targets may move more than the motion "
        "settings allow, or the poses or the ranges' unit may be wrong",
    ),
    "outlier": (
        0.3,
        "{:.0%} of the ranges to its tracks are outliers; the poses may be wrong or late, the "
        "path may be blocked, or the targets may move more than the motion settings allow",
    ),
    "moving": (
        0.3,
        "targets that motion.model holds still move in {:.0%} of the fits; choose another "
        "motion.model, or look for drift in the poses",
    ),
}
_MOST_NOISE = 8.0
_MOST_SCALE_ERROR = 0.15


class Misfit:
    """The recent share of each bad sign, for one sensor."""

    def __init__(self) -> None:
        self._counts: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])

    def count(self, sign: str, bad: float, total: float) -> None:
        kept = (1 - 1 / _MEMORY) ** total
        counts = self._counts[sign]
        counts[:] = kept * counts[0] + bad, kept * counts[1] + total

    def findings(self, found: Adjustment) -> Iterator[str]:
        for sign, (bad, total) in self._counts.items():
            limit, text = _SIGNS[sign]
            if total >= _ENOUGH and bad > limit * total:
                yield text.format(bad / total)
        if (noise := max(found.noise, found.bearing_noise)) > _MOST_NOISE:
            yield (
                f"it is {noise:.0f} times as noisy as its settings say; the poses may be wrong or "
                "late, or the targets may move more than the motion settings allow"
            )
        if abs(found.scale - 1) > _MOST_SCALE_ERROR:
            yield f"its ranges read {found.scale:.2f} times the distance; check their unit"
