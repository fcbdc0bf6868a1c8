"""pD g(z|x) for every particle and detection, computed only where it can matter.

Particles are taken in tiles of up to 50 neighbours in the array. Those belong to one target, so
their ranges are close, and a tile is paired only with the detections inside its gate. The pairs
are evaluated in float32, in blocks that fit the cache. Everything has a leading axis of C looks:
one for a real scan, and one for each candidate in a planner's what-if update.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_matrix

from ..models.geometry import TAU, Array, wrap_angle
from ..models.sensor import View

TILE = 50
_BLOCK_VALUES = 50_000
_KEPT_VALUES = 30_000_000
"""Beyond this many, blocks are computed twice rather than stored."""
_GATE_ERROR = 1e-7
"""The share of a detection's background density that gating may lose per expected target."""
_LEAST_BACKGROUND = 1e-30
"""Keeps 1 / L(z) within float32."""


class Likelihood:
    def __init__(
        self, view: View, sizes: Array, ranges: Array, bearings: Array | None, background: Array
    ) -> None:
        """`ranges`, `bearings` and `background` are (C, M); a NaN range is no detection.

        `background` is the density of detections that no known target caused, kappa + b.
        `sizes` are those of the particles' groups.
        """
        self.detection = view.detection
        self.background = np.maximum(background, _LEAST_BACKGROUND)
        self._sizes = sizes
        self._tile = math.gcd(TILE, *sizes.tolist())
        looks, particles = view.range.shape
        self._tiles = particles // self._tile
        self._range = view.range.reshape(-1, self._tile)
        self._sharpness = (math.sqrt(0.5) / view.range_std).reshape(-1, self._tile)
        self._peak = view.detection.reshape(-1, self._tile) * self._sharpness
        self._peak *= 1 / math.sqrt(math.pi)
        self._bearing = None
        if view.bearing is not None and bearings is not None:
            self._bearing = view.bearing.reshape(-1, self._tile)
            self._bearing_sharpness = math.sqrt(0.5) / view.bearing_std
            self._peak *= 1 / (view.bearing_std * math.sqrt(TAU))

        low, high = self._gates()
        low, high = low.reshape(looks, -1, 1), high.reshape(looks, -1, 1)
        paired = (ranges[:, None, :] >= low) & (ranges[:, None, :] <= high)
        self._rows, self._columns = np.divmod(np.flatnonzero(paired), max(ranges.shape[1], 1))
        self._detections = self._rows // max(self._tiles, 1) * ranges.shape[1] + self._columns
        self._measured_range = ranges.astype(np.float32).take(self._detections)[:, None]
        if bearings is not None:
            self._measured_bearing = bearings.astype(np.float32).take(self._detections)[:, None]
        small = len(self._rows) * self._tile <= _KEPT_VALUES
        self._kept = list(self._compute_blocks()) if small else None

    def support(self, weights: Array) -> Array:
        """(C, M): sum over particles of pD g(z|x) w."""
        sums = np.bincount(self._detections, self._pair_sums(weights), self.background.size)
        return sums.reshape(self.background.shape)

    def support_by_group(self, weights: Array) -> Array:
        """(C, K, M): the same sum over each group of particles."""
        shape = (len(self.background), len(self._sizes), self.background.shape[1])
        sums = np.bincount(self._group_cells(), self._pair_sums(weights), math.prod(shape))
        return sums.reshape(shape)

    def gain(self, coefficients: Array) -> Array:
        """(C, N): sum over detections of pD g(z|x) c, for c of shape (C, M) or (C, K, M)."""
        cells = self._detections if coefficients.ndim == 2 else self._group_cells()
        factors = coefficients.take(cells).astype(np.float32)
        total = np.zeros(self._range.shape, dtype=np.float32)
        for pairs, block in self._blocks():
            rows = self._rows[pairs]
            first, count = rows[0], len(rows)
            bounds = rows.searchsorted(np.arange(first, rows[-1] + 2)).astype(np.int32)
            columns = np.arange(count, dtype=np.int32)
            summing = csr_matrix((factors[pairs], columns, bounds), (len(bounds) - 1, count))
            total[first : rows[-1] + 1] += summing @ block
        total *= self._peak
        return total.reshape(self.detection.shape)

    def _gates(self) -> tuple[Array, Array]:
        """For each tile, the least and greatest reading that its particles could explain."""
        strongest = float(self._peak.max(initial=0.0))
        weakest = float(self.background.min(initial=1.0))
        reach = math.sqrt(math.log(max(strongest / (weakest * _GATE_ERROR), math.e)))
        # Across the rows of transposed arrays, NumPy reduces whole vectors at a time.
        half_width = np.divide(reach, self._sharpness.T, order="C")
        ranges = self._range.T.copy()
        # NaN takes a particle that is out of view out of the bounds.
        if not self._peak.all():
            ranges[self._peak.T == 0] = np.nan
        return np.fmin.reduce(ranges - half_width), np.fmax.reduce(ranges + half_width)

    def _pair_sums(self, weights: Array) -> Array:
        scaled = self._peak.reshape(self.detection.shape) * weights.astype(np.float32)
        scaled = scaled.reshape(self._peak.shape)
        sums = np.empty(len(self._rows))
        for pairs, block in self._blocks():
            sums[pairs] = np.einsum("pt,pt->p", block, scaled.take(self._rows[pairs], axis=0))
        return sums

    def _group_cells(self) -> Array:
        groups = np.repeat(np.arange(len(self._sizes)), self._sizes // self._tile)
        look, tile = np.divmod(self._rows, max(self._tiles, 1))
        return (look * len(self._sizes) + groups[tile]) * self.background.shape[1] + self._columns

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        return self._compute_blocks() if self._kept is None else iter(self._kept)

    def _compute_blocks(self) -> Iterator[tuple[slice, Array]]:
        """exp(-error^2 / 2) for the particles of each pair, (pairs, tile)."""
        step = _BLOCK_VALUES // self._tile
        for start in range(0, len(self._rows), step):
            pairs = slice(start, start + step)
            rows = self._rows[pairs]
            error = self._range.take(rows, axis=0)
            error -= self._measured_range[pairs]
            error *= self._sharpness.take(rows, axis=0)
            error *= error
            if self._bearing is not None:
                turn = wrap_angle(self._bearing.take(rows, axis=0) - self._measured_bearing[pairs])
                turn *= self._bearing_sharpness
                error += turn * turn
            yield pairs, np.exp(np.negative(error, out=error), out=error)
