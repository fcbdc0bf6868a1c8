"""All tracks, with and without tags, and what is reported and handed on of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter

import numpy as np

from ..models.geometry import Array, Pose
from ..models.motion import MotionModel
from ..models.sensor import Sensor
from .belief import Estimate
from .carriers import Carriers
from .conditions import Conditions
from .gaussians.filter import GaussianFilter
from .interface import Filter
from .kept import KeptRow
from .learning.doubt import doubt
from .learning.refit import Refit
from .look import Look
from .random_sets import cphd
from .random_sets.groups import first_of_each, places_within
from .reporting import Reporter
from .tags import Tag, Tags


class Table:
    def __init__(
        self,
        untagged: Filter,
        new_tag: Callable[[], GaussianFilter],
        motion: MotionModel,
        refit: Refit,
        threshold: float,
    ) -> None:
        self.threshold = threshold
        self.untagged, self._size, self._refit = untagged, motion.dimension, refit
        self._reporter, self.carriers = Reporter(motion), Carriers()
        self.tags = Tags(new_tag, motion)
        self._motion, self._kept = motion, dict[int, KeptRow]()
        self.untagged_estimates: list[Estimate] = []
        """Of the untagged tracks, whether they carry a tag or not."""

    @property
    def filters(self) -> list[Filter]:
        return [self.untagged, *(tag.filter for tag in self.tags)]

    @property
    def expected_count(self) -> float:
        twice = sum({e.id: e.existence for e in self.carriers.by_tag.values()}.values())
        hidden = sum(row.estimate.existence for row in self._hidden)
        return self.untagged.expected_count + self.tags.expected_count + hidden - twice

    def finish_scan(self, look: Look) -> tuple[Estimate, ...]:
        """Predict the tags that have not been heard lately, and return all estimates."""
        self.carriers.after_scan(self.untagged_estimates, self.tags, look)
        for tag in self.tags.predict_overdue(look.now):
            self.report_tag(tag, tag.look or look)
        united = self.carriers.united(self.untagged_estimates, self.tags.estimates)
        return tuple(sorted(united + [row.estimate for row in self._hidden], key=attrgetter("id")))

    def carry_followed(
        self, ids: Collection[int], look: Look, dt: float, rng: np.random.Generator
    ) -> None:
        """After a scan: go on with these untagged tracks where the filter has lost them."""
        if not (ids or self._kept):
            return
        reported = {estimate.id: estimate for estimate in self.untagged_estimates}
        for number in (reported.keys() & ids) - self._kept.keys():
            self._kept[number] = KeptRow(reported[number], self._motion, rng)
        for number, row in self._kept.items():
            if number not in reported:
                if not row.is_hidden:
                    self.untagged.drop(np.array([row.estimate.label]))
                row.predict(look, dt)
                if found := row.claim([e for e in reported.values() if e.id not in self._kept]):
                    self.untagged.relabel(found.label, row.estimate.label)
                    del reported[found.id]
                    reported[number] = self._reporter.hand_over(found, row.estimate)
            if number in reported:
                row.note(reported[number], list(reported.values()), look, dt)
        self._kept = {k: row for k, row in self._kept.items() if k in ids and not row.is_given_up}
        self.untagged_estimates = list(reported.values())

    def move(self, shift: Pose) -> None:
        """The map frame has moved."""
        for own in self.filters:
            own.move(shift)
        for tag in self.tags:
            self.tags.renew_soon(tag)
        for row in self._kept.values():
            row.move(shift)
        self.carriers.forget_places()

    @property
    def _hidden(self) -> list[KeptRow]:
        return [row for row in self._kept.values() if row.is_hidden]

    def report_untagged(self, look: Look) -> None:
        own = self.untagged
        continuing = own.continuing_labels if len(own.labels) or self.untagged_estimates else set()
        if continuing or self.untagged_estimates:
            peaks = own.peaks(self.threshold)
            doubts = doubt(own, peaks, look, self._refit.own_offsets)
            self.untagged_estimates = self._reporter.untagged(peaks, doubts, continuing, look)

    def report_tag(self, tag: Tag, look: Look) -> None:
        peaks = tag.filter.peaks(self.threshold)
        doubts = doubt(tag.filter, peaks, look, self._refit.own_offsets)
        self.tags.record(tag, self._reporter.tagged(peaks, doubts, tag.name, look))

    def particles(
        self, estimates: Sequence[Estimate], limit: int, rng: np.random.Generator
    ) -> tuple[Array, Array, Array, Array]:
        """The states, weights, group sizes and count distribution of a `Belief`.

        The groups of the `estimates` come first.
        """
        # A tag and its carrier are one target, with the carrier's particles. Any further tag on it
        # keeps its own.
        first_tags = {carrier.label: name for name, carrier in self.carriers.by_tag.items()}
        carriers = {name: label for label, name in first_tags.items()}
        tags = [tag for tag in self.tags if tag.name not in carriers]
        own_share = max(len(self.untagged_estimates), not tags)
        share = limit // (len(tags) + own_share)
        parts = [self.untagged.particles(share * own_share, rng)]
        parts += [tag.filter.particles(share, rng) for tag in tags]
        parts += [row.particles for row in self._hidden]
        counts = self.untagged.counts
        if len(counts) and len(parts) > 1:
            counts = cphd.add_births(counts, np.minimum([p.weights.sum() for p in parts[1:]], 1))

        states = np.hstack([part.states[: self._size] for part in parts])
        weights, sizes, labels = map(np.concatenate, zip(*(p[1:] for p in parts), strict=True))
        rank_by_label = {carriers.get(e.tag, e.label): k for k, e in enumerate(estimates)}
        order = np.argsort(
            [rank_by_label.get(k, len(estimates)) for k in labels.tolist()], kind="stable"
        )
        if (order[1:] > order[:-1]).all():
            return states, weights, sizes, counts
        picks = first_of_each(sizes)[order].repeat(sizes[order]) + places_within(sizes[order])
        return states.take(picks, axis=1), weights[picks], sizes[order], counts

    def detections(self) -> dict[int, float]:
        """By the label of each track that goes on, how often it has been detected."""
        found: dict[int, float] = {}
        for own in self.filters:
            counts = Conditions(*own.rows.conditions).detections.tolist()
            by_label = dict(zip(own.labels.tolist(), counts, strict=True))
            found |= {label: by_label.get(label, 0.0) for label in own.continuing_labels}
        return found

    def samples(self, count: int, limit: int, rng: np.random.Generator) -> dict[int, Array]:
        """By label, this many states (S, count) of each track, with heights if it has any."""
        found: dict[int, Array] = {}
        marks = (np.arange(count) + 0.5) / count
        for own in self.filters:
            states, _, sizes, labels = own.particles(limit, rng)
            picks = first_of_each(sizes)[:, None] + (sizes[:, None] * marks).astype(np.intp)
            found |= dict(zip(labels.tolist(), (states[:, row] for row in picks), strict=True))
        return found

    def add(
        self, states: Array, existence: float, detections: float, tag: Tag | None, sensor: Sensor
    ) -> int | None:
        """As `Filter.add`. A tag's track replaces the one that it had."""
        if tag is None:
            return self.untagged.add(states, existence, detections, sensor)
        tag.filter.drop(tag.filter.labels)
        label = tag.filter.add(states, existence, detections, sensor)
        self.tags.renew_soon(tag)
        return label

    def drop(self, label: int) -> None:
        """End a track. It is no longer reported after the next scan."""
        self.untagged.drop(np.array([label]))
        self._kept = {k: row for k, row in self._kept.items() if row.estimate.label != label}
        for tag in [tag for tag in self.tags if label in tag.filter.labels]:
            tag.filter.drop(tag.filter.labels)
            self.tags.record(tag, [])
