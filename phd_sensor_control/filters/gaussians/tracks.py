"""A table of tracks, each a Gaussian sum (Alspach and Sorenson, 1972).

A track is a run of pieces: many round a ring, two for a target and its mirror image, and one once
it is located. A piece is a run of Gaussians, one for each mode of motion.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...models.geometry import TAU, TINY, Array
from ..interface import LEAST_TO_MERGE, SAME_TARGET, Lifespans
from ..kalman import Gaussian, bhattacharyya
from ..random_sets.groups import owners_of, sum_groups, summing_matrix

COMMON, OFFSET_STD, FIRST_PATH = slice(4), 4, 5
"""Columns of conditions: those of `Conditions`, one for `unit_offsets`, and from there on a
`blocked` and an `excess` for the path to each anchor or antenna."""
LATEST_PATH = slice(1, 3)
"""The `blocked` and `excess` among the common columns, which are a copy of the last path's."""
_SURE = 0.9
_SHADOW = 0.25
"""Of a doubtful track's density, how much the sure ones must have to hide it."""
_ONE_TARGET = 1.1
"""The most that the existences of two tracks of one target sum to."""


class Gaussians(NamedTuple):
    """N weighted Gaussians over the motion model's states, the height, and lasting errors."""

    weights: Array
    """(N,) The probability that the track exists and that this Gaussian holds it."""
    means: Array
    """(N, S)"""
    covariances: Array
    conditions: Array
    """(N, C) See `COMMON`."""

    def take(self, indices: Array) -> Gaussians:
        return Gaussians(*(part.take(indices, axis=0) for part in self))

    def density_at(self, places: Gaussian) -> Array:
        """(H,) Per square metre, averaged over each of these places in the plane."""
        (xx, xy), (_, yy) = (
            places.covariance[:, None, :2, :2] + self.covariances[:, :2, :2]
        ).transpose(2, 3, 0, 1)
        x, y = (places.mean[:, None, :2] - self.means[:, :2]).transpose(2, 0, 1)
        sizes = np.maximum(xx * yy - xy * xy, TINY)
        squared = np.maximum(yy * x * x - 2 * xy * x * y + xx * y * y, 0.0) / sizes
        return (np.exp(-squared / 2) / np.sqrt(sizes)) @ self.weights / TAU

    def joined(self, other: Gaussians) -> Gaussians:
        return Gaussians(*map(np.concatenate, zip(self, other, strict=True)))

    def pooled(self, owners: Array) -> Gaussians:
        """For each owner from 0 on, one Gaussian with the weight and moments of all its own."""
        weights = self.weights + TINY
        totals = np.bincount(owners, weights)
        averaging = summing_matrix(weights / totals[owners], owners, len(totals))
        means = averaging @ self.means
        offsets = self.means - means.take(owners, axis=0)
        spreads = np.einsum("ni,nj->nij", offsets, offsets)
        spreads += self.covariances
        size = offsets.shape[1]
        spreads = (averaging @ spreads.reshape(-1, size * size)).reshape(-1, size, size)
        return Gaussians(totals, means, spreads, averaging @ self.conditions)


class Tracks(NamedTuple):
    gaussians: Gaussians
    sizes: Array
    """(K,) The Gaussians of each track."""
    labels: Array
    lifespans: Array
    """(3, K) The rows of `Lifespans`."""

    @classmethod
    def empty(cls, size: int) -> Tracks:
        shapes, no_index = ((), (size,), (size, size), (FIRST_PATH,)), np.zeros(0, dtype=np.intp)
        gaussians = Gaussians(*(np.zeros((0, *shape)) for shape in shapes))
        return cls(gaussians, no_index, no_index, np.zeros((3, 0)))

    @property
    def existence(self) -> Array:
        return sum_groups(self.gaussians.weights, self.sizes)

    @property
    def owners(self) -> Array:
        """(N,) The track of each Gaussian."""
        return owners_of(self.sizes)

    def select(self, kept: Array) -> Tracks:
        """The tracks that a mask (K,) marks."""
        if kept.all():
            return self
        gaussians = self.gaussians.take(kept.repeat(self.sizes).nonzero()[0])
        return Tracks(gaussians, self.sizes[kept], self.labels[kept], self.lifespans[:, kept])

    def alive(self) -> Tracks:
        return self.select(self.existence > Lifespans(*self.lifespans).floor + TINY**0.5)

    def joined(self, other: Tracks) -> Tracks:
        columns = (np.concatenate(pair, axis=-1) for pair in zip(self[1:], other[1:], strict=True))
        return Tracks(self.gaussians.joined(other.gaussians), *columns)

    def reweighed(self, factors: Array) -> Tracks:
        """With each Gaussian's weight times its factor (N,), and each track's existence kept."""
        weights = self.gaussians.weights * factors + TINY
        weights *= (self.existence / sum_groups(weights, self.sizes)).repeat(self.sizes)
        return self._replace(gaussians=self.gaussians._replace(weights=weights))

    def without_rivals(self) -> Tracks:
        """Two doubtful tracks that stand for one target become one.

        They compete for its detections, so their existences sum to one, and neither is reported.
        """
        existence = self.existence
        is_doubtful = (existence > LEAST_TO_MERGE) & (existence < _ONE_TARGET - LEAST_TO_MERGE)
        if np.count_nonzero(is_doubtful) < 2:
            return self
        rows, doubtful = is_doubtful.nonzero()[0], self.select(is_doubtful)
        places = Gaussian(*doubtful.gaussians.pooled(doubtful.owners)[1:3])
        first, second = np.triu(existence[rows, None] + existence[rows] < _ONE_TARGET, 1).nonzero()
        distances = bhattacharyya(places, first, second)
        if not (distances < SAME_TARGET).any():
            return self
        pair = rows[[first[distances.argmin()], second[distances.argmin()]]]
        weaker, stronger = pair[existence[pair].argsort()]
        is_weaker = np.arange(len(self.sizes)) == weaker
        tracks = self.with_pieces(stronger, self.select(is_weaker).gaussians).select(~is_weaker)
        weights = tracks.gaussians.weights / np.maximum(tracks.existence, 1.0).repeat(tracks.sizes)
        return tracks._replace(gaussians=tracks.gaussians._replace(weights=weights))

    def without_shadows(self) -> Tracks:
        """A doubtful track loses its Gaussians wherever sure tracks are about as dense as it is.

        A sensor that gives one reading at a time cannot tell two targets there from one.
        """
        existence, gaussians = self.existence, self.gaussians
        rows = np.flatnonzero((existence > LEAST_TO_MERGE) & (existence < _SURE))
        if not (len(rows) and (existence > _SURE).any()):
            return self
        sure, weights, owners = (
            self.select(existence > _SURE).gaussians,
            gaussians.weights.copy(),
            self.owners,
        )
        for row in rows.tolist():
            own = gaussians.take(indices := np.flatnonzero(owners == row))
            places = Gaussian(own.means, own.covariances)
            weights[indices] *= (
                sure.density_at(places) < _SHADOW * own.density_at(places) / existence[row]
            )
        return self._replace(gaussians=gaussians._replace(weights=weights + TINY))

    def with_pieces(self, row: int, pieces: Gaussians) -> Tracks:
        """With more pieces in one track."""
        end, total, sizes = self.sizes[: row + 1].sum(), self.sizes.sum(), self.sizes.copy()
        sizes[row] += len(pieces.weights)
        order = np.r_[:end, total : sizes.sum(), end:total]
        return self._replace(gaussians=self.gaussians.joined(pieces).take(order), sizes=sizes)
