"""What one scan's update found. Both kinds of filter give it, and learning reads it.

Its unit is the hypothesis: a track, or within the Gaussian filter one Gaussian of a track.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..models.geometry import TINY, Array, wrap_angle
from .innovations import Expected, Innovations
from .learned_sensor import Outliers
from .look import Look
from .random_sets.groups import first_of_each, sum_groups
from .random_sets.weights import Pairs


class Association(NamedTuple):
    """(P,) each, for the pairs of a hypothesis and a detection."""

    probabilities: Array
    """That the hypothesis is true and made the detection."""
    support: Array
    """The mean of pD g(z|x) over the hypothesis."""
    availability: Array
    """One over the density with which all else explains the detection."""

    def share_of(self, densities: Array) -> Array:
        """How much of the support these parts of it are."""
        return np.minimum(densities / np.maximum(self.support, TINY), 1.0)

    def chance_of(self, densities: Array) -> float:
        """For a tag's one reading: the probability that it is of this part of the support."""
        return float(self.probabilities @ self.share_of(densities))


class Lasting(NamedTuple):
    """Sums over a scan's detections, for the fading errors of range and of bearing."""

    detections: float
    squares: Array
    """(2,) Of their estimates, in units of their assumed size."""
    expected_squares: Array


@dataclass(frozen=True)
class Outcome:
    look: Look
    labels: Array
    """(K,) Of the track that each hypothesis belongs to."""
    existence: Array
    """(K,) Before the scan."""
    conditions: Array
    """(4, K) Before the scan."""
    expected: Expected
    pairs: Pairs
    innovations: Innovations
    outliers: Outliers
    association: Association
    unexplained: Array
    """(M,) The probability that each detection is clutter or a new target."""
    newborn: Array
    """(M,) The probability that it is a new target."""
    sizes: Array | None = None
    """The hypotheses of each track, if that may be more than one."""
    lasting: Lasting | None = None
    """None where the filter holds no errors that fade."""
    calibration: Array | None = None
    """(2,) The errors of scale and offset that a tag has shown of an uncalibrated sensor."""

    @classmethod
    def without_tracks(cls, look: Look, unexplained: Array, newborn: Array) -> Outcome:
        none, no_index = np.zeros(0), np.zeros(0, dtype=np.intp)
        of_prior = no_index, none, np.zeros((4, 0)), Expected(*[none] * 6)
        of_pairs = Innovations(*[none] * 3), Outliers(*[none] * 3), Association(*[none] * 3)
        return cls(
            look,
            *of_prior,
            Pairs(no_index, no_index, 0, len(newborn)),
            *of_pairs,
            unexplained,
            newborn,
        )

    @cached_property
    def detected(self) -> Array:
        """(K,) The expected number of detections that each hypothesis made."""
        return self.pairs.by_group(self.association.probabilities)

    @property
    def by_track(self) -> Outcome:
        """With each track as one hypothesis."""
        return self if self.sizes is None or len(self.sizes) == len(self.labels) else self._tracks

    @cached_property
    def _tracks(self) -> Outcome:
        assert self.sizes is not None
        return _summed(self, self.sizes)

    @property
    def sightings(self) -> list[tuple[int, int]]:
        """Each label, with the detection that its track probably made."""
        if self.look.scan.tags:
            # The look has one detection, and all hypotheses are of that tag's one track.
            return [(self.labels.item(0), 0)] if self.unexplained[0] < 0.5 else []
        own = self.by_track
        is_likely, pairs = own.association.probabilities > 0.5, own.pairs
        labels, detections = own.labels[pairs.group[is_likely]], pairs.detection[is_likely]
        return list(zip(labels.tolist(), detections.tolist(), strict=True))


def _summed(step: Outcome, sizes: Array) -> Outcome:
    found, firsts = step.expected, first_of_each(sizes)
    existence = sum_groups(step.existence, sizes)
    shares = step.existence / (existence + TINY).repeat(sizes)
    # Readings are taken from those of each track's first Gaussian, so that bearings do not wrap.
    further = found.range - found.range[firsts].repeat(sizes)
    table = [
        *step.conditions,
        *found[:3],
        further,
        found.range_noise,
        found.range_variance + further**2,
    ]
    if found.bearing is not None and found.bearing_variance is not None:
        turns = wrap_angle(found.bearing - found.bearing[firsts].repeat(sizes))
        table += [turns, found.bearing_variance + turns**2]
    means = sum_groups(np.array(table) * shares, sizes)
    conditions, moments = means[:4], means[4:]
    moments[5] -= moments[3] ** 2
    moments[3] += found.range[firsts]
    if found.bearing is not None:
        moments[7] -= moments[6] ** 2
        moments[6] += found.bearing[firsts]
    expected, (pairs, parts) = Expected(*moments), step.pairs.of_runs(sizes)

    shares, (made, support, available) = shares[step.pairs.group], step.association
    columns = [made, *(np.array([support, *step.outliers]) * shares)]
    made, support, *outliers = (np.bincount(parts, column, len(pairs.group)) for column in columns)
    availability = np.empty(len(made))
    availability[parts] = available
    return replace(
        step,
        labels=step.labels[firsts],
        existence=existence,
        conditions=conditions,
        expected=expected,
        pairs=pairs,
        innovations=Innovations.of(expected, step.look.scan, pairs),
        outliers=Outliers(*outliers),
        association=Association(made, support, availability),
        sizes=None,
    )
