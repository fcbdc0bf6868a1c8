"""Who carries each tag: a person whom a lidar sees and the tag in their pocket are one target.

By Bayes' rule, a reading of the tag multiplies the odds that a track carries it by the factor by
which it raises the tag's density at the track. Ranges alone soon lose a walker's place, so now and
then a share of that density is moved to the likely carrier. The rest stays, and the readings weigh
the two, so a wrong guess can be taken back.

A camera's depth is biased, and a radio's path may be blocked. Either error lasts, so the odds are
kept for each of a few depths at which the tag may seem to be behind its carrier.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..models.geometry import TINY, Array
from .belief import Estimate
from .interface import LONGEST_STEP
from .kalman import Gaussian
from .look import Look
from .tags import Tag, Tags

_BODY = 0.15  # m between a tag and the place at which its carrier is seen
_DEPTHS = np.array([-0.6, -0.3, 0.0, 0.3, 0.6, 0.9])  # m
_DEPTH_PRIOR = np.array([0.03, 0.12, 0.66, 0.12, 0.05, 0.02])
_BLINK = 0.5
"""Seconds for which a track may go unreported before it has ended. If each miss moved the whole of
a tag's density to the track, a guess would soon confirm itself."""
_SLACK = 0.4
"""Metres, and metres a second, by which a track may be off for its tag, or may have turned."""
_GUIDING = 1.0  # s between two moves of a tag's density
_TO_THE_CARRIER, _TO_A_PASSER_BY = 0.5, 0.03
"""The shares that are moved. The second is of a moving tag that has no carrier."""
_NEGLIGIBLE = 1e-4
_AGREES = 5.0  # standard deviations between a passer-by's reading and the tag's
_GROUND = 100.0
"""Square metres. At first a track is as likely to carry a tag as this much ground is to hold it."""
_LEAST_PAST, _MOST_PAST = -3.0, 5.0
"""Tags change hands, so the past counts for no more than this in the log-odds, either way."""
_SURE, _KEPT = 0.9, 0.5
"""The probability at which a track gets a tag, and that at which it keeps or hands it on."""


class _Seen(NamedTuple):
    estimate: Estimate
    time: float

    def place(self, now: float) -> Array:
        return self.estimate.position + (now - self.time) * self.estimate.velocity


class Carriers:
    def __init__(self) -> None:
        self._odds: dict[str, dict[int, Array]] = defaultdict(dict)
        """By tag and by id, the odds at each depth."""
        self._carrier_ids: dict[str, int] = {}
        self.by_tag: dict[str, Estimate] = {}
        """The untagged track that carries each, while it is reported."""
        self._orphans: set[str] = set()
        """The tags that have not been heard since their carrier's track ended."""
        self._seen: dict[int, _Seen] = {}
        """By id, each untagged track as it was last reported, as any may be a carrier."""
        self._viewpoint, self._now = 0j, -math.inf
        self._guided_at: dict[str, float] = {}

    @contextmanager
    def weighing(self, tag: Tag, look: Look) -> Iterator[None]:
        """Compares the tag's density at each track before and after the update in the block."""
        self._orphans.discard(tag.name)
        if not self._seen:
            yield
            return
        before, known = self._nearness(tag), self._odds[tag.name]
        yield
        past = np.array([known.get(k, near) for k, near in zip(self._seen, before, strict=True)])
        odds = self._nearness(tag) * np.exp(np.log(past / before).clip(_LEAST_PAST, _MOST_PAST))
        self._odds[tag.name] = dict(zip(self._seen, odds, strict=True))
        self._choose(tag.name)
        if (
            len(tag.filter.labels)
            and look.now > self._guided_at.get(tag.name, -math.inf) + _GUIDING
        ):
            self._guide(tag, look)

    def after_scan(self, untagged: Sequence[Estimate], tags: Tags, look: Look) -> None:
        """A tag whose likely carrier's track has ended goes on from its place, to the next one."""
        self._now = look.now
        if not (len(tags) and (untagged or self._seen)):
            self.forget_places()
            return
        if look.scan.bearings is not None:
            self._viewpoint = complex(*look.scan.pose[:2])
        reported = {estimate.id: _Seen(estimate, look.now) for estimate in untagged}
        ended = [
            self._seen.pop(number)
            for number in sorted(self._seen.keys() - reported.keys())
            if look.now > self._seen[number].time + _BLINK
        ]
        has_changed = ended or reported.keys() - self._seen.keys()
        self._seen |= reported
        for last in ended:
            self._hand_on(last, tags, look)
        for name in sorted(self._orphans & tags.estimates.keys()) if has_changed else ():
            if tag := tags.advance(name, look.now):
                near = dict(zip(self._seen, self._nearness(tag), strict=True))
                self._odds[name] = {k: self._odds[name].get(k, own) for k, own in near.items()}
                self._choose(name)
                tags.renew_soon(tag)
        carriers = self._carrier_ids.items()
        self.by_tag = {name: reported[k].estimate for name, k in carriers if k in reported}

    def forget_places(self) -> None:
        """Each track gets its tag again at the next reading."""
        self.by_tag, self._seen, self._carrier_ids = {}, {}, {}

    def keep_only(self, names: Collection[str]) -> None:
        for name in self._odds.keys() - names:
            del self._odds[name]
            self._carrier_ids.pop(name, None)
            self._guided_at.pop(name, None)
            self._orphans.discard(name)

    def united(
        self, untagged: Sequence[Estimate], tagged: Mapping[str, Estimate]
    ) -> list[Estimate]:
        """All estimates, with a tag and its carrier as one, at the better of their two places.

        A tag that is no longer reported loses its carrier here.
        """
        if not self._carrier_ids:
            return [*untagged, *tagged.values()]
        self.by_tag = {name: seen for name, seen in self.by_tag.items() if name in tagged}
        tagged, carriers = dict(tagged), {seen.id for seen in self.by_tag.values()}
        for name in self._carrier_ids.keys() & tagged.keys():
            seen, own = self._seen[self._carrier_ids[name]], tagged[name]
            odds, age = self._odds[name][seen.estimate.id], self._now - seen.time
            state, covariance = seen.estimate.state.copy(), seen.estimate.covariance.copy()
            state[:2], away = seen.place(self._now), self._away(state[None, :2])
            covariance[:2, :2] += odds @ _DEPTHS**2 / odds.sum() * away.T @ away
            covariance[:2, :2] += (_SLACK * age) ** 2 * np.eye(2)
            if covariance[:2, :2].trace() < own.covariance[:2, :2].trace():
                tagged[name] = replace(
                    own, state=state, covariance=covariance, velocity=seen.estimate.velocity
                )
        return [*(e for e in untagged if e.id not in carriers), *tagged.values()]

    def _choose(self, name: str) -> None:
        chances, before = _chances(self._odds[name]), self._carrier_ids.pop(name, None)
        best = max(chances, key=chances.__getitem__, default=None)
        if best is not None and chances[best] > (_KEPT if best == before else _SURE):
            self._carrier_ids[name] = best

    def _guide(self, tag: Tag, look: Look) -> None:
        """Move a share of its density to its carrier, or else to the track that reads like it."""
        if (number := self._carrier_ids.get(tag.name)) is not None:
            share = _TO_THE_CARRIER * _chances(self._odds[tag.name])[number]
        else:
            view = look.view(np.transpose([s.place(look.scan.time) for s in self._seen.values()]))
            misses = np.abs(view.range[0] - look.scan.ranges) / view.range_std[0]
            if misses.min() > _AGREES:
                return
            number = list(self._seen)[misses.argmin()]
            share = _TO_A_PASSER_BY * (1 - tag.filter.rows.stillness[0])
        self._guided_at[tag.name] = look.now
        if share > _NEGLIGIBLE:
            _move(tag, self._seen[number], share, look)

    def _hand_on(self, last: _Seen, tags: Tags, look: Look) -> None:
        number = last.estimate.id
        for name, odds in self._odds.items():
            chance = _chances(odds)[number] if number in odds else 0.0
            odds.pop(number, None)
            if chance > _KEPT and name in tags.estimates and (tag := tags.advance(name, look.now)):
                _move(tag, last, chance, look)
                self._orphans.add(name)
        self._carrier_ids = {name: k for name, k in self._carrier_ids.items() if k != number}

    def _nearness(self, tag: Tag) -> Array:
        """(K, depths) The odds that each track carries the tag, from where they are now alone."""
        tracks = self._seen.values()
        places = np.reshape([seen.place(tag.time) for seen in tracks], (-1, 2))
        spreads = np.reshape([seen.estimate.covariance[:2, :2] for seen in tracks], (-1, 2, 2))
        behind = places[:, None] + self._away(places)[:, None] * _DEPTHS[:, None]
        spreads = (spreads + _BODY**2 * np.eye(2)).repeat(len(_DEPTHS), axis=0)
        densities = tag.filter.tracks.gaussians.density_at(Gaussian(behind.reshape(-1, 2), spreads))
        return _GROUND * _DEPTH_PRIOR * densities.reshape(-1, len(_DEPTHS)) + TINY

    def _away(self, places: Array) -> Array:
        """(K, 2) The directions of places from the sensor that sees the carriers."""
        angles = np.angle(places @ [1, 1j] - self._viewpoint)
        return np.column_stack([np.cos(angles), np.sin(angles)])


def _move(tag: Tag, seen: _Seen, share: float, look: Look) -> None:
    age = min(look.now - seen.time, LONGEST_STEP)
    tag.filter.go_on_from(seen.estimate, age, _SLACK, share, look)


def _chances(odds: Mapping[int, Array]) -> dict[int, float]:
    """That each of the tracks carries the tag."""
    sums = {number: float(own.sum()) for number, own in odds.items()}
    total = 1 + sum(sums.values())
    return {number: own / total for number, own in sums.items()}
