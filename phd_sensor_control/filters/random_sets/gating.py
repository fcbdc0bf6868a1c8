"""Finds the detections that are near enough to each group, and to each of its tiles, to matter.

Pairing a group only with those makes the cost grow with the number of targets, and not with its
square. A tile is a few particles that are neighbours in the array, and so along a ring. Gating
them too spares most of a ring, which a range meets in few places.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...models.geometry import Array, wrap_angle
from ...models.sensor import View
from .groups import first_of_each, places_within
from .weights import Pairs

_WIDEST = 1e9  # standard deviations; keeps an unbounded gate within float32


class Gates(NamedTuple):
    pairs: Pairs
    tile: Array
    """(R,) A row for each tile that is within the gate of one of its group's pairs."""
    pair: Array
    """(R,)"""


def gate(
    view: View,
    sizes: Array,
    tile_size: int,
    ranges: Array,
    bearings: Array | None,
    deviations: float,
    widening: float,
) -> Gates:
    """Tiles within `deviations` of the noise, and groups within `widening` times that."""
    looks, count = ranges.shape
    tiles = np.tile(sizes // tile_size, looks)
    firsts, starts = first_of_each(tiles), np.arange(0, view.range.size, tile_size)
    low, high = (bound.reduceat(view.range.ravel(), starts) for bound in (np.minimum, np.maximum))
    noise = np.maximum.reduceat(view.range_std.ravel(), starts)
    # A tile that is out of view gets bounds that no range lies between.
    noise[np.maximum.reduceat(view.detection.ravel(), starts) == 0] = np.nan

    wide = min(deviations * widening, _WIDEST)
    lowest = np.fmin.reduceat(low - wide * noise, firsts).reshape(looks, -1, 1)
    highest = np.fmax.reduceat(high + wide * noise, firsts).reshape(looks, -1, 1)
    is_near = (ranges[:, None] >= lowest) & (ranges[:, None] <= highest)
    group, detection = np.divmod(np.flatnonzero(is_near), max(count, 1))
    detection += group // max(len(sizes), 1) * count
    if view.bearing is not None and bearings is not None:
        centres, widths = _sectors(view.bearing.ravel(), tiles * tile_size)
        turns = np.abs(wrap_angle(bearings.take(detection) - centres[group]))
        is_near = turns <= widths[group] + wide * view.bearing_std
        group, detection = group[is_near], detection[is_near]

    pair = np.arange(len(group)).repeat(tiles[group])
    tile = firsts[group[pair]] + places_within(tiles[group])
    measured, margin = ranges.take(detection[pair]), deviations * noise
    is_near = (measured >= (low - margin)[tile]) & (measured <= (high + margin)[tile])
    return Gates(Pairs(group, detection, len(tiles), ranges.size), tile[is_near], pair[is_near])


def _sectors(bearings: Array, sizes: Array) -> tuple[Array, Array]:
    """For each group, one of its bearings, and the furthest that another is from it."""
    starts = first_of_each(sizes)
    turns = np.abs(wrap_angle(bearings - bearings[starts].repeat(sizes)))
    return bearings[starts], np.maximum.reduceat(turns, starts)
