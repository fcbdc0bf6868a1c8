"""pD g(z|x) for every particle and detection, computed only where it can matter.

Particles are taken in tiles of up to 50, each with only the detections inside its gate. Tiles are
evaluated in float32, in blocks that fit the cache. Everything has a leading axis of C looks: one
for a real scan, and one for each candidate in a planner's what-if update.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...models.geometry import TAU, Array, wrap_angle
from ...models.sensor import View
from .gating import gate
from .groups import TILE, sum_groups, summing_matrix

_BLOCK_VALUES = 50_000
_KEPT_VALUES = 30_000_000
"""Beyond this many, blocks are computed twice rather than stored."""
_GATE_ERROR = 1e-7
"""The share of a detection's background density that gating may lose per expected target."""
_LEAST_BACKGROUND = 1e-30
"""Keeps 1 / L(z) within float32."""


class Likelihood:
    def __init__(
        self,
        view: View,
        sizes: Array,
        ranges: Array,
        bearings: Array | None,
        background: Array,
        widening: float = 1.0,
    ) -> None:
        """`ranges`, `bearings` and `background` are (C, M); a NaN range is no detection.

        `background` is the density of detections that no known target caused, kappa + b.
        `sizes` are those of the particles' groups. `pairs` allows for `widening` times the noise.
        """
        self.detection = view.detection
        self.background = np.maximum(background, _LEAST_BACKGROUND)
        tile = self._tile = math.gcd(TILE, int(np.gcd.reduce(sizes)))
        self._range = view.range.reshape(-1, tile)
        self._sharpness = math.sqrt(0.5) / view.range_std.reshape(-1, tile)
        self._peak = view.detection.reshape(-1, tile) * self._sharpness
        self._scale, self._bearing = 1 / math.sqrt(math.pi), None
        if view.bearing is not None and bearings is not None:
            self._bearing, self._bearing_std = view.bearing.reshape(-1, tile), view.bearing_std
            self._scale /= view.bearing_std * math.sqrt(TAU)

        strongest = float(self._peak.max(initial=0.0)) * self._scale
        weakest = float(self.background.min(initial=1.0))
        deviations = math.sqrt(2 * math.log(max(strongest / (weakest * _GATE_ERROR), math.e)))
        ranges = ranges.astype(np.float32)
        gates = gate(view, sizes, tile, ranges, bearings, deviations, widening)
        self.pairs, self._rows, self._pair_of_row = gates
        detections = self.pairs.detection[self._pair_of_row, None]
        self._measured_range = ranges.take(detections)
        if bearings is not None:
            self._measured_bearing = bearings.astype(np.float32).take(detections)
        self._sizes = sizes
        self._outliers: tuple[Array, Array] | None = None
        small = len(self._rows) * tile <= _KEPT_VALUES
        self._kept = list(self._compute_blocks()) if small else None

    def allow_outliers(self, usual_share: Array, density: Array) -> None:
        """For one look, make g(z|x) this share (P,) of itself, plus a density (P,) for all x."""
        self._outliers = usual_share, density

    def support(self, weights: Array) -> Array:
        """(P,) For each pair, the sum over its group's particles of pD g(z|x) w."""
        scaled = self._peak.reshape(self.detection.shape) * weights.astype(np.float32, copy=False)
        scaled = scaled.reshape(self._peak.shape)
        sums = np.empty(len(self._rows))
        for part, block in self._blocks():
            sums[part] = np.einsum("pt,pt->p", block, scaled.take(self._rows[part], axis=0))
        usual = np.bincount(self._pair_of_row, sums, len(self.pairs.group)) * self._scale
        if self._outliers is None:
            return usual
        share, density = self._outliers
        detected = sum_groups(self.detection[0] * weights[0], self._sizes)
        return share * usual + density * detected[self.pairs.group]

    def total_support(self, weights: Array) -> Array:
        """(C, M) The same sum over all particles."""
        return self.pairs.by_detection(self.support(weights)).reshape(self.background.shape)

    def gain(self, coefficients: Array) -> Array:
        """(C, N) The sum over a particle's pairs of pD g(z|x) c, for c of shape (P,)."""
        if self._outliers is None:
            return self._usual_gain(coefficients)
        share, density = self._outliers
        even = self.pairs.by_group(density * coefficients).astype(np.float32)
        return self._usual_gain(share * coefficients) + self.detection * even.repeat(self._sizes)

    def table(self, detections: Array) -> Array:
        """(detections, N) For one look, pD g(z|x) up to a constant factor, without outliers."""
        table = np.zeros((len(detections) + 1, *self._range.shape), dtype=np.float32)
        places = np.full(self.pairs.detections, -1)
        places[detections] = np.arange(len(detections))
        places = places[self.pairs.detection[self._pair_of_row]]
        for part, block in self._blocks():
            table[places[part], self._rows[part]] = block
        return (table[:-1] * self._peak).reshape(len(detections), self._range.size)

    def _usual_gain(self, coefficients: Array) -> Array:
        factors = np.minimum(coefficients * self._scale, 1e36).astype(np.float32)
        total = np.zeros(self._range.shape, dtype=np.float32)
        for part, block in self._blocks():
            rows = self._rows[part]
            first, end = int(rows.min()), int(rows.max()) + 1
            summing = summing_matrix(factors[self._pair_of_row[part]], rows - first, end - first)
            total[first:end] += summing @ block
        total *= self._peak
        return total.reshape(self.detection.shape)

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        return self._compute_blocks() if self._kept is None else iter(self._kept)

    def _compute_blocks(self) -> Iterator[tuple[slice, Array]]:
        """exp(-error^2 / 2) for the particles of each row, (rows, tile)."""
        step = _BLOCK_VALUES // self._tile
        for start in range(0, len(self._rows), step):
            part = slice(start, start + step)
            rows = self._rows[part]
            error = self._range.take(rows, axis=0)
            error -= self._measured_range[part]
            error *= self._sharpness.take(rows, axis=0)
            error *= error
            if self._bearing is not None:
                turn = wrap_angle(self._bearing.take(rows, axis=0) - self._measured_bearing[part])
                turn *= math.sqrt(0.5) / self._bearing_std
                error += turn * turn
            yield part, np.exp(np.negative(error, out=error), out=error)
