"""Scan matching: the pose from which a sweep fits earlier ones best (point-to-line ICP)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ...models.geometry import Array, Pose
from .plane import as_rows, place
from .sweep import Beams

_SPACING = 0.12
"""Metres between the points of an outline: enough for their direction to outweigh range noise."""
_MOST_POINTS = 120
_STRAIGHT = 0.4
"""Radians that an outline may bend at a point which still lies on a line."""
_NOISE = 0.05
"""Metres between two sweeps' views of one surface."""
_KERNELS = (0.3, 0.14, 0.08)
"""Metres beyond which a pair is probably a mismatch, for each round."""
_FURTHEST_PAIR = 0.6
_BENDS = np.linspace(-0.8, 0.8, 33)
"""Radians in one sweep, up to a slow lidar's when a turn reverses, in steps that `match` closes."""


class Outline(NamedTuple):
    points: Array
    normals: Array
    """Of length 1 on a line, and 0 on a corner or a small thing."""

    @classmethod
    def through(cls, points: Array) -> Outline:
        """From returns in the order of their beams."""
        points = _thinned(points, points)
        if len(points) < 3:
            return cls(points, np.zeros_like(points))
        chords = np.diff(points)
        bends = np.abs(np.angle(chords[1:] * chords[:-1].conj()))
        normals = np.zeros(len(points) + 2, dtype=complex)
        normals[2:-2] = 1j * np.exp(1j * np.angle(points[2:] - points[:-2])) * (bends < _STRAIGHT)
        # A line's last point is where the view of it ends, which says nothing along it.
        beside = np.where(normals[2:] != 0, normals[2:], normals[:-2])
        return cls(points, np.where(normals[1:-1] != 0, normals[1:-1], beside))


def _thinned(points: Array, values: Array) -> Array:
    """The mean of `values` over each run of returns that is about `_SPACING` long."""
    if not len(points):
        return values
    earlier = np.concatenate([points[:1], points[:-1]])
    steps = np.abs(points - earlier)
    # Range noise would lengthen a path from return to return, so a run is measured across beams.
    across = np.abs((points * earlier.conj()).imag / points)
    runs = np.cumsum(np.where(steps > _SPACING / 2, steps, across)) // _SPACING
    edges = np.flatnonzero(np.concatenate([[True], runs[1:] != runs[:-1], [True]]))
    return np.asarray(np.add.reduceat(values, edges[:-1], axis=-1) / (edges[1:] - edges[:-1]))


def _sample(beams: Beams, most: int) -> tuple[Array, Array]:
    """Evenly spread returns, and when each was measured."""
    sample = _thinned(beams.points, np.array([beams.points, beams.delays[beams.hits]]))
    points, delays = sample[:, :: 1 + sample.shape[1] // most]
    return points, delays.real


class Fit(NamedTuple):
    cost: float
    """The negative logarithm of its probability, but for a constant."""
    pose: Pose
    turn_rate: float
    """What the sweep was straightened with too little of, in rad/s."""
    unmatched: float = 0.0
    """The share of the sweep that lies on no earlier surface."""


class Reference:
    def __init__(self, outlines: Iterable[Outline] = ()) -> None:
        nothing = np.empty(0, dtype=complex)
        points, normals = zip(Outline(nothing, nothing), *outlines, strict=True)
        self._points, self._normals = np.concatenate(points), np.concatenate(normals)
        self._tree = cKDTree(as_rows(self._points).T, balanced_tree=False)

    def missed_turn_rate(self, beams: Beams, pose: Pose) -> float:
        """Roughly what a sweep was straightened with too little of, beyond the reach of `match`."""
        points, delays = _sample(beams, _MOST_POINTS // 3)
        rates, reach = _BENDS / np.ptp(beams.delays), _KERNELS[0]
        placed = place(points * np.exp(1j * rates[:, None] * delays), pose)
        gaps = self._tree.query(placed[..., None].view(float), distance_upper_bound=reach)[0]
        return float(rates[np.sum(np.minimum(gaps, reach) ** 2, axis=1).argmin()])

    def match(self, beams: Beams, guess: Pose, stds: tuple[float, float, float]) -> Fit:
        """What the sweep leaves open stays as guessed.

        `stds` are the guess's errors in position, yaw and turn rate.
        """
        if not (len(beams.points) and len(self._points)):
            return Fit(0.0, guess, 0.0)
        points, delays = _sample(beams, _MOST_POINTS)
        prior = np.array([stds[0], *stds]) ** -2.0
        change = np.zeros(4)
        for kernel in _KERNELS:
            arms = points * np.exp(1j * (guess.yaw + change[2] + change[3] * delays))
            placed = arms + complex(guess.x + change[0], guess.y + change[1])
            gaps, nearest = self._tree.query(placed.view(float).reshape(-1, 2))
            offsets, normals = placed - self._points[nearest], self._normals[nearest]
            normals = np.where(normals == 0, offsets / (gaps + 1e-9), normals)
            errors = np.where(gaps < _FURTHEST_PAIR, (offsets * normals.conj()).real, 1e3)
            # Geman and McClure's weights let go of what has moved.
            weights = (_NOISE * (1 + (errors / kernel) ** 2)) ** -2
            levers = (normals * arms.conj()).imag
            slopes = np.array([normals.real, normals.imag, levers, levers * delays])
            weighted = slopes * weights
            step = np.linalg.solve(
                weighted @ slopes.T + np.diag(prior), weighted @ errors + prior * change
            )
            change -= step
        errors -= step @ slopes
        misfit = np.sum(errors**2 / (1 + (errors / kernel) ** 2)) / _NOISE**2
        pose = Pose(*(change[:3] + guess).tolist())
        unmatched = float(np.mean(np.abs(errors) > kernel))
        return Fit(float(misfit + prior @ change**2) / 2, pose, float(change[3]), unmatched)
