"""Says when the data contradict the model by more than learning can mend. It needs no truth."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..learned_sensor import LearnedSensor
from ..outcome import Outcome

_MEMORY = 200
_ENOUGH = 30
_LASTING = 0.9
"""The existence of a track whose readings count."""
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

    def count_readings(self, step: Outcome) -> None:
        look, found = step.look, step.innovations
        if not (count := len(look.scan.ranges)):
            return
        made = step.association.probabilities * (step.existence > _LASTING)[step.pairs.group]
        noise, total = found.range_noise / min(look.learned.noise_factor, 1.0), float(made.sum())
        is_outlier = found.range**2 > 9 * (found.range_variance + noise**2)
        self.count("outlier", float(made @ is_outlier), total)
        if look.sensor.kind.needs_transponder:
            # Other sensors may see any amount of clutter, but a radio hears only tags.
            self.count("unexplained", count - total, count)

    def findings(self, found: LearnedSensor) -> Iterator[str]:
        for sign, (bad, total) in self._counts.items():
            limit, text = _SIGNS[sign]
            if total >= _ENOUGH and bad > limit * total:
                yield text.format(bad / total)
        if (noise := max(found.noise_factor, found.bearing_factor)) > _MOST_NOISE:
            yield (
                f"it is {noise:.0f} times as noisy as its settings say; the poses may be wrong or "
                "late, or the targets may move more than the motion settings allow"
            )
        if abs(found.scale - 1) > _MOST_SCALE_ERROR:
            yield f"its ranges read {found.scale:.2f} times the distance; check their unit"
