"""Targets that say who they are: one small filter for each tag."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..models.motion import MotionModel
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings
from .birth import Births
from .cloud import Cloud
from .extraction import Peaks
from .filter_types import TagFilter
from .look import Look
from .particle_filter import LONGEST_STEP

_STALE = 0.25
"""Seconds for which a tag that is not heard goes unpredicted, as radios send many messages."""
_FORGOTTEN = 0.02
_PERIOD_MEMORY = 20
"""Answers."""


@dataclass
class _Tag:
    filter: TagFilter
    predicted_to: float
    heard_at: float
    sensor: str
    period: float = 0.0
    answers: int = 0
    peaks: tuple[Cloud, Peaks] | None = field(default=None, repr=False)


class Tags:
    def __init__(
        self, settings: FilterSettings, motion: MotionModel, rng: np.random.Generator
    ) -> None:
        self._settings, self._motion, self._rng = settings, motion, rng
        self._births = Births(settings, motion, None)
        self._tags: dict[str, _Tag] = {}
        self.limit = settings.max_particles // settings.particles_per_target
        """Further tags are ignored until one is forgotten."""

    def __iter__(self) -> Iterator[str]:
        return iter(self._tags)

    def __getitem__(self, tag: str) -> TagFilter:
        return self._tags[tag].filter

    @property
    def periods(self) -> dict[str, dict[str, float]]:
        """For each sensor, the usual seconds between two answers of each of its tags."""
        periods: dict[str, dict[str, float]] = {}
        for name, tag in self._tags.items():
            if tag.period:
                periods.setdefault(tag.sensor, {})[name] = tag.period
        return periods

    def meet(self, name: str, time: float, sensor: str) -> None:
        """Start a filter for a new tag, if there is room."""
        if name and name not in self._tags and len(self._tags) < self.limit:
            own = TagFilter(self._settings, self._motion, self._births, self._rng)
            self._tags[name] = _Tag(own, time, time, sensor)

    def sort(self, look: Look) -> tuple[Look, list[tuple[str, Look]]]:
        """The look with its unlabelled detections, and with each labelled one."""
        scan, tagged = look.scan, []
        if not scan.tags:
            return look, []
        for index, name in enumerate(scan.tags):
            self.meet(name, scan.time, scan.sensor)
            if tag := self._tags.get(name):
                if scan.time > tag.heard_at:
                    tag.answers = min(tag.answers + 1, _PERIOD_MEMORY)
                    tag.period += (scan.time - tag.heard_at - tag.period) / tag.answers
                    tag.heard_at = scan.time
                tagged.append((name, look.select(np.array([index]))))
        return look.select(np.array([not name for name in scan.tags])), tagged

    def predict(self, now: float, terrain: Terrain, heard: Sequence[str]) -> None:
        for name, tag in list(self._tags.items()):
            if name in heard or now > tag.predicted_to + _STALE:
                tag.filter.predict(min(now - tag.predicted_to, LONGEST_STEP), terrain)
                tag.predicted_to = now
                if name not in heard and tag.filter.cloud.weights.sum() < _FORGOTTEN:
                    del self._tags[name]

    def peaks(self) -> Iterator[tuple[str, Peaks]]:
        for name, tag in self._tags.items():
            if tag.peaks is None or tag.peaks[0] is not tag.filter.cloud:
                tag.peaks = tag.filter.cloud, tag.filter.peaks(None)
            yield name, tag.peaks[1]
