"""Who carries each tag: a person whom a lidar sees and the tag in their pocket are one target.

By Bayes' rule, a reading of the tag multiplies the odds that a track carries it by the factor by
which it raises the tag's density at the track. That density takes in the carrier's place only once
the carrier's own track has ended, so a wrong guess can be taken back until then.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..models.geometry import TINY, Array
from .belief import Estimate
from .interface import LONGEST_STEP
from .kalman import Gaussian
from .tags import Tag, Tags

_BODY = 0.15  # m between a tag and the place at which its carrier is seen
_SLACK = 0.5
"""Metres, and metres a second, by which an ended track may be off: its target may have turned."""
_GROUND = 100.0
"""Square metres. At first a track is as likely to carry a tag as this much ground is to hold it."""
_LEAST_PAST, _MOST_PAST = -3.0, 3.5
"""Tags change hands, so the past counts for no more than this in the log-odds, either way."""
_SURE, _KEPT = 0.9, 0.5
"""The probability at which a track gets a tag, and that at which it keeps or hands it on."""


class Carriers:
    def __init__(self) -> None:
        self._log_odds: dict[str, dict[int, float]] = {}
        self.by_tag: dict[str, Estimate] = {}
        """The untagged track that carries each, as it was last reported."""
        self._seen: dict[int, Estimate] = {}
        """By id, the untagged tracks of the last scan, as any of them may be a carrier."""
        self._reported_at = -math.inf

    @contextmanager
    def weighing(self, tag: Tag, untagged: Sequence[Estimate]) -> Iterator[None]:
        """Compares the tag's density at each track before and after the update in the block."""
        name = tag.name
        known, carrier = self._log_odds.pop(name, {}), self.by_tag.pop(name, None)
        if not untagged:
            yield
            return
        before = _nearness(tag, untagged)
        yield
        ids = [estimate.id for estimate in untagged]
        past = [known.get(number, near) - near for number, near in zip(ids, before, strict=True)]
        log_odds = _nearness(tag, untagged) + np.clip(past, _LEAST_PAST, _MOST_PAST)
        self._log_odds[name] = dict(zip(ids, log_odds.tolist(), strict=True))
        best = int(log_odds.argmax())
        chance = _chance(self._log_odds[name], ids[best])
        if chance > (_KEPT if carrier and carrier.id == ids[best] else _SURE):
            self.by_tag[name] = untagged[best]

    def after_scan(self, untagged: Sequence[Estimate], tags: Tags, now: float) -> None:
        """A tag whose likely carrier's track has ended goes on from its place."""
        last, self._seen = self._seen, {seen.id: seen for seen in untagged if self._log_odds}
        age, self._reported_at = min(now - self._reported_at, LONGEST_STEP), now
        known = self.by_tag.items()
        self.by_tag = {name: self._seen[e.id] for name, e in known if e.id in self._seen}
        for ended in last.keys() - self._seen.keys():
            for name, log_odds in self._log_odds.items():
                chance = _chance(log_odds, ended) if ended in log_odds else 0.0
                if chance > _KEPT and name in tags.estimates and (tag := tags.advance(name, now)):
                    tag.filter.go_on_from(last[ended], age, _SLACK, chance)
                    tags.renew_soon(tag)

    def forget_places(self) -> None:
        """Each track gets its tag again at the next reading."""
        self.by_tag, self._seen = {}, {}

    def keep_only(self, names: Collection[str]) -> None:
        self._log_odds = {name: odds for name, odds in self._log_odds.items() if name in names}

    def united(
        self, untagged: Sequence[Estimate], tagged: Mapping[str, Estimate]
    ) -> list[Estimate]:
        """All estimates, with a tag and its carrier as one, at the better of their two places.

        A tag that is no longer reported loses its carrier here.
        """
        if not self.by_tag:
            return [*untagged, *tagged.values()]
        self.by_tag = {name: seen for name, seen in self.by_tag.items() if name in tagged}
        tagged, carriers = dict(tagged), {seen.id for seen in self.by_tag.values()}
        for name, seen in self.by_tag.items():
            own = tagged[name]
            if seen.covariance[:2, :2].trace() < own.covariance[:2, :2].trace():
                tagged[name] = replace(
                    own, state=seen.state, covariance=seen.covariance, velocity=seen.velocity
                )
        return [*(e for e in untagged if e.id not in carriers), *tagged.values()]


def _nearness(tag: Tag, untagged: Sequence[Estimate]) -> Array:
    """(K,) The log-odds that each track carries the tag, from where they are now alone."""
    places = np.array([estimate.position for estimate in untagged])
    spreads = np.array([estimate.covariance[:2, :2] for estimate in untagged])
    pockets = Gaussian(places, spreads + _BODY**2 * np.eye(2))
    return np.log(_GROUND * tag.filter.tracks.gaussians.density_at(pockets) + TINY)


def _chance(log_odds: Mapping[int, float], track: int) -> float:
    """That this one of the tracks carries the tag."""
    return math.exp(log_odds[track]) / (1 + sum(map(math.exp, log_odds.values())))
