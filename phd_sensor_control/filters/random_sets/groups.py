"""Arrays whose entries come in consecutive groups, one for each track."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csc_matrix

from ...models.geometry import Array

TILE = 50
"""Groups of particles come in multiples of this, as the likelihood takes them a tile at a time."""
_DENSE_ENTRIES = 4000
"""Up to here, a dense matrix costs less to make and to use than a sparse one."""


def first_of_each(sizes: Array) -> Array:
    """Where each of consecutive runs with these sizes starts."""
    return np.add.accumulate(sizes) - sizes


def places_within(sizes: Array) -> Array:
    """0, 1, ... through each of consecutive runs with these sizes."""
    firsts = first_of_each(sizes).repeat(sizes)
    return np.arange(len(firsts)) - firsts


def owners_of(sizes: Array) -> Array:
    """The run that each entry is in."""
    return np.arange(len(sizes)).repeat(sizes)


def sum_groups(values: Array, sizes: Array) -> Array:
    return np.add.reduceat(values, first_of_each(sizes), axis=-1)


def summing_matrix(factors: Array, owners: Array, count: int) -> Any:
    """(count, N) Sums N rows, each times its factor, into the rows of their owners."""
    if count * len(owners) > _DENSE_ENTRIES:
        columns = np.arange(len(owners) + 1, dtype=np.int32)
        return csc_matrix((factors, owners.astype(np.int32), columns), (count, len(owners)))
    matrix = np.zeros((count, len(owners)), factors.dtype)
    matrix[owners, np.arange(len(owners))] = factors
    return matrix


def whole_tiles(wanted: Array, limit: int) -> Array:
    """Group sizes near `wanted`, in whole tiles, shrunk together to fit `limit`."""
    tiles = np.ceil(wanted / TILE)
    if tiles.sum() * TILE > limit:
        spare = max(limit // TILE - len(tiles), 0)
        tiles = 1 + np.floor(tiles * (spare / tiles.sum()))
    return tiles.astype(np.intp) * TILE


def systematic_indices(
    shares: Array, sizes: Array, wanted: Array, rng: np.random.Generator
) -> Array:
    """`wanted[k]` draws from each group k, whose `shares` sum to one."""
    reach = (shares * wanted.repeat(sizes)).cumsum()
    # The offset stays off 0 and 1 so that rounding cannot move a draw to the next group.
    reach += rng.uniform(1e-4, 1 - 1e-4)
    # Output j descends from the entry after all those whose reach ends at or before j.
    return np.bincount(reach.astype(np.intp))[:-1].cumsum()


def evenly_spaced(
    states: Array, weights: Array, sizes: Array, wanted: Array
) -> tuple[Array, Array, Array]:
    """At most `wanted` particles of each group: a fair sample, as a group's weights are equal."""
    wanted = np.minimum(wanted, sizes)
    strides = (sizes / wanted).repeat(wanted)
    kept = (strides.cumsum() - strides / 2).astype(np.intp)
    return states.take(kept, axis=1), weights[kept] * strides, wanted
