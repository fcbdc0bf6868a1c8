"""What an update found of each track, from what it found of the track's Gaussians."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...models.geometry import TINY, Array, wrap_angle
from ..outcome import Association, Expected, Innovations, Outcome, Outliers
from ..random_sets.groups import first_of_each, owners_of, sum_groups
from ..random_sets.weights import Pairs


def pairs_of_tracks(pairs: Pairs, sizes: Array) -> tuple[Pairs, Array]:
    """The pairs of a track and a detection, and which of them each Gaussian's pair is part of."""
    count, owners = max(pairs.detections, 1), owners_of(sizes)
    keys = owners[pairs.group] * count + pairs.detection
    if count == 1:
        is_paired = np.bincount(keys, minlength=len(sizes)) > 0
        keys, parts = is_paired.nonzero()[0], (is_paired.cumsum() - 1)[keys]
    else:
        keys, parts = np.unique(keys, return_inverse=True)
    return Pairs(keys // count, keys % count, len(sizes), pairs.detections), parts


def by_track(step: Outcome, sizes: Array) -> Outcome:
    if len(sizes) == len(step.existence):
        return step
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
    expected, (pairs, parts) = Expected(*moments), pairs_of_tracks(step.pairs, sizes)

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
    )
