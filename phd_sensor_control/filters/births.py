"""Births driven by measurements.

b(z) is the density of detections made by new targets. It stands beside the clutter density in
the update, and a detection that known targets do not explain gives birth to a ring, arc or blob
with its share of b(z).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..models.geometry import Array
from ..settings.tracking import FilterSettings
from .look import Look
from .outcome import Outcome
from .undetected import UndetectedTargets

_WORTH_A_BIRTH = 0.02
"""A detection that known targets explain better than this gives no birth."""
_MEETING_TIME = 5.0  # s
_LEAST_SHARE_OF_UNIFORM = 1e-3
"""A few places can miss a ring's short arc inside the area; b(z) must not be 0 there."""


class Births:
    def __init__(self, settings: FilterSettings, undetected: UndetectedTargets | None) -> None:
        """Without `undetected`, new targets are equally likely at every measurement."""
        self._settings, self.undetected = settings, undetected
        self._labels_given = 0
        self._unmet = settings.expected_targets * (settings.birth == "search")
        """Without `undetected`, the targets that were there from the start and are not yet met."""

    def background(self, look: Look, integral: Callable[[Look], Array]) -> tuple[Array, Array]:
        """(M,) b(z), and with clutter added.

        `integral` adds up the weights of `locate` for each detection, in the filter's own way.
        """
        settings, evidence = self._settings, look.scan.evidence
        count = min(settings.birth_rate * look.interval, settings.expected_targets)
        if self.undetected is None:
            # More slowly than pD says, as a target can hide behind another's range for a while.
            met = self._unmet * min(look.answer_chance, look.interval / _MEETING_TIME, 1.0)
            count, self._unmet = count + met, self._unmet - met
        births = np.full(len(look.scan.ranges), count / look.volume)
        if self.undetected and len(births):
            births = np.maximum(integral(look), _LEAST_SHARE_OF_UNIFORM * births)
        # A detection that looks like a target is that much less likely to be clutter.
        ratios = 1.0 if evidence is None else np.maximum(evidence, 1e-9)
        return births, births + look.clutter_intensity / ratios

    def locate(self, look: Look, draws: Array) -> tuple[Array, Array]:
        """As `Look.locate`, with each weight times the intensity of new targets there."""
        places, weights = look.locate(draws)
        if look.scan.tags:
            return places, weights * look.terrain.tag_prior(places[:2])
        if look.terrain.area or look.terrain.walls:
            weights *= look.terrain.admits_births(places[:2])
        if self.undetected:
            weights *= self.undetected.density(places, look.interval)
        return places, weights

    def new_labels(self, count: int) -> Array:
        self._labels_given += count
        return np.arange(self._labels_given - count, self._labels_given)


def parents(step: Outcome, most: int) -> Array:
    """The detections that are worth a new track; the likeliest, if there are too many."""
    chosen = (step.unexplained > _WORTH_A_BIRTH).nonzero()[0]
    if len(chosen) > most:
        chosen = np.sort(chosen[np.argsort(-step.newborn[chosen])[: max(most, 0)]])
    return chosen
