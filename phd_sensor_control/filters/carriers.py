"""Who carries each tag: a person whom a lidar sees and the tag in their pocket are one target.

A tag's own density never uses the untagged tracks, so a wrong guess can always be taken back. By
Bayes' rule, a reading of the tag multiplies the odds that a track carries it by the factor by which
it raises that density at the track.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..models.geometry import TINY, Array
from .belief import Estimate
from .gaussians.filter import GaussianFilter
from .kalman import Gaussian

_BODY = 0.15  # m between a tag and the place at which its carrier is seen
_GROUND = 100.0
"""Square metres. At first a track is as likely to carry a tag as this much ground is to hold it."""
_LEAST_PAST, _MOST_PAST = -3.0, 3.5
"""Tags change hands, so the past counts for no more than this in the log-odds, either way."""
_SURE, _KEPT = 0.9, 0.5
"""The probability at which a track gets a tag, and that at which it keeps it."""


class Carriers:
    def __init__(self) -> None:
        self._log_odds: dict[str, dict[int, float]] = {}
        self.ids: dict[str, int] = {}
        """By tag, the id of the untagged track that carries it."""

    def nearness(self, tag: GaussianFilter, untagged: Sequence[Estimate]) -> Array:
        """(K,) The log-odds that each track carries the tag, from where they are now alone."""
        if not untagged:
            return np.zeros(0)
        places = np.array([estimate.position for estimate in untagged])
        spreads = np.array([estimate.covariance[:2, :2] for estimate in untagged])
        densities = tag.tracks.gaussians.density_at(
            Gaussian(places, spreads + _BODY**2 * np.eye(2))
        )
        return np.log(_GROUND * densities + TINY)

    def weigh(self, name: str, untagged: Sequence[Estimate], before: Array, after: Array) -> None:
        """Take in one reading of a tag, from the nearness before and after it."""
        known, carrier = self._log_odds.pop(name, {}), self.ids.pop(name, None)
        if not untagged:
            return
        ids = [estimate.id for estimate in untagged]
        past = [known.get(number, near) - near for number, near in zip(ids, before, strict=True)]
        log_odds = after + np.clip(past, _LEAST_PAST, _MOST_PAST)
        self._log_odds[name] = dict(zip(ids, log_odds.tolist(), strict=True))
        best = int(log_odds.argmax())
        chance = math.exp(log_odds[best]) / (1 + np.exp(log_odds).sum())
        if chance > (_KEPT if ids[best] == carrier else _SURE):
            self.ids[name] = ids[best]

    def keep_only(self, names: Collection[str]) -> None:
        self._log_odds = {name: odds for name, odds in self._log_odds.items() if name in names}

    def united(
        self, untagged: Sequence[Estimate], tagged: Mapping[str, Estimate]
    ) -> list[Estimate]:
        """All estimates, with a tag and its carrier as one, at the better of their two places.

        A tag loses its carrier here if either is no longer reported.
        """
        if not self.ids:
            return [*untagged, *tagged.values()]
        by_id, tagged = {estimate.id: estimate for estimate in untagged}, dict(tagged)
        self.ids = {name: k for name, k in self.ids.items() if k in by_id and name in tagged}
        for name, number in self.ids.items():
            own, seen = tagged[name], by_id[number]
            if seen.covariance[:2, :2].trace() < own.covariance[:2, :2].trace():
                tagged[name] = replace(
                    own, state=seen.state, covariance=seen.covariance, velocity=seen.velocity
                )
        carriers = set(self.ids.values())
        return [*(e for e in untagged if e.id not in carriers), *tagged.values()]
