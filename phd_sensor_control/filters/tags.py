"""The tracks of targets that say who they are.

A tagged reading concerns one track. So each is kept apart, at its own time, and a reading costs the
same however many tags there are.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..models.motion import MotionModel
from ..models.terrain import Terrain
from .belief import Estimate
from .gaussians.filter import GaussianFilter
from .interface import LONGEST_STEP
from .look import Look

MOST_TAGS = 10_000
_STALE = 0.25
"""Seconds for which a tag that is not heard goes unpredicted, as radios send many messages."""
_MOST_STALE, _UNNOTICED = 1.0, 0.2
"""Up to this age in seconds, it is left while it moves by less than this share of its spread."""
_INSTANT = 1e-3  # s
_PREDICTIONS = 200
"""Of tags that are not heard, in a second. With many tags, each therefore waits longer."""
_PERIOD_MEMORY = 20
"""Answers."""
_ANYWHERE = Terrain()


@dataclass
class Tag:
    name: str
    filter: GaussianFilter
    time: float
    """That its filter has been predicted to."""
    heard_at: float
    checked_at: float
    """When its estimate was last made, or found to be fresh."""
    look: Look | None = None
    """The last that heard it."""
    period: float = 0.0
    answers: int = 0
    existence: float = 0.0


class Tags:
    def __init__(self, new_filter: Callable[[], GaussianFilter], motion: MotionModel) -> None:
        self._new_filter, self._motion = new_filter, motion
        self._tags: OrderedDict[str, Tag] = OrderedDict()
        """The one that was checked longest ago comes first."""
        self.estimates: dict[str, Estimate] = {}
        self._replaced: set[str] = set()
        self.expected_count = 0.0
        self.left_out = 0
        """Readings of tags for which there was no room."""

    def __iter__(self) -> Iterator[Tag]:
        return iter(self._tags.values())

    def __len__(self) -> int:
        return len(self._tags)

    def advance(self, name: str, now: float) -> Tag | None:
        """Predict the tag to now. A new name gets its row here, if there is room for it."""
        if name not in self._tags:
            if len(self._tags) >= MOST_TAGS:
                self.left_out += 1
                return None
            self._tags[name] = Tag(name, self._new_filter(), now, now, now)
        tag = self._tags[name]
        # Neither the area nor a wall says anything against a tag.
        tag.filter.predict(min(now - tag.time, LONGEST_STEP), _ANYWHERE)
        tag.time = tag.checked_at = now
        self._tags.move_to_end(name)
        return tag

    def answering(self, look: Look) -> Tag | None:
        """The tag of the look's one detection, predicted to now. Notes how often it answers."""
        assert look.scan.tags
        if tag := self.advance(look.scan.tags[0], look.now):
            if tag.look and (waited := look.scan.time - tag.heard_at) > 0:
                tag.answers = min(tag.answers + 1, _PERIOD_MEMORY)
                tag.period += (waited - tag.period) / tag.answers
            tag.heard_at, tag.look = max(tag.heard_at, look.scan.time), look
        return tag

    def predict_overdue(self, now: float) -> list[Tag]:
        """The tags that have gone unheard for a while, or were replaced, predicted to now."""
        due, found = now - max(_STALE, len(self._tags) / _PREDICTIONS), []
        for name in sorted(self._replaced & self._tags.keys()) if self._replaced else ():
            self.advance(name, now)
            found.append(self._tags[name])
        self._replaced.clear()
        while self._tags and (tag := next(iter(self))).checked_at < due:
            if self._is_fresh(self.estimates.get(tag.name), now - tag.time):
                tag.checked_at = now
                self._tags.move_to_end(tag.name)
            else:
                self.advance(tag.name, now)
                found.append(tag)
        return found

    def record(self, tag: Tag, estimates: list[Estimate]) -> None:
        """Keep what is now reported of a tag, which may be nothing. Give up one that is gone."""
        before, tag.existence = tag.existence, tag.filter.expected_count
        if estimates:
            self.estimates[tag.name] = estimates[0]
        else:
            self.estimates.pop(tag.name, None)
        if estimates or tag.filter.continuing_labels:
            # An earlier reading in the same scan may have given it up.
            self._tags[tag.name] = tag
        else:
            self._tags.pop(tag.name, None)
            tag.existence = 0.0
        self.expected_count = max(self.expected_count + tag.existence - before, 0.0)

    def renew_soon(self, tag: Tag) -> None:
        """Its track has changed without a reading, so `predict_overdue` is to give it next."""
        self._replaced.add(tag.name)

    def periods(self) -> dict[str, list[float]]:
        """For each sensor, the usual seconds between two answers of each of its tags."""
        periods: dict[str, list[float]] = {}
        for tag in self:
            if tag.period and tag.look:
                periods.setdefault(tag.look.scan.sensor, []).append(tag.period)
        return periods

    def _is_fresh(self, estimate: Estimate | None, age: float) -> bool:
        if estimate is None or age > _MOST_STALE:
            return False
        velocity, covariance = self._motion.velocity, estimate.covariance
        rate = estimate.velocity @ estimate.velocity + velocity(velocity(covariance).T).trace()
        # The noise of a very short step is that which acts on the place itself.
        wander = self._motion.discretise(_INSTANT)[1][:2, :2].trace() / _INSTANT
        return bool(rate * age**2 + wander * age < _UNNOTICED**2 * covariance[:2, :2].trace())
