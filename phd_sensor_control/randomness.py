"""Separate random streams from one seed, so that every policy meets the same targets."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Purpose = Literal["targets", "measurements", "filter", "planner"]
_PURPOSES = ("targets", "measurements", "filter", "planner")


def stream(seed: int, purpose: Purpose) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed, _PURPOSES.index(purpose)]))


def mirrored_normals(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float32]:
    """Standard normal draws in which every other column negates the one before.

    Particle noise is the largest cost of a filter step. Antithetic pairs halve it, and as
    neighbours they leave each target's mean where it was. Box-Muller in float32 runs on vector
    units, which NumPy's own ziggurat cannot.
    """
    quarter = -(-columns // 4)
    radius, angle = rng.random((2, rows, quarter), dtype=np.float32)
    radius = np.sqrt(np.float32(-2) * np.log(np.float32(1) - radius))
    angle *= np.float32(2 * np.pi)
    draws = np.empty((rows, quarter, 4), dtype=np.float32)
    np.multiply(radius, np.cos(angle), out=draws[:, :, 0])
    np.multiply(radius, np.sin(angle), out=draws[:, :, 2])
    np.negative(draws[:, :, 0], out=draws[:, :, 1])
    np.negative(draws[:, :, 2], out=draws[:, :, 3])
    return draws.reshape(rows, 4 * quarter)[:, :columns]


def spaced_indices(weights: NDArray[Any], count: int, offset: float = 0.5) -> NDArray[np.intp]:
    """`count` indices, each as often as its weight says, within one: systematic sampling."""
    totals = weights.cumsum(dtype=float)
    marks = (np.arange(count) + offset) * (totals[-1] / count) if count else np.zeros(0)
    return np.minimum(totals.searchsorted(marks), len(weights) - 1)
