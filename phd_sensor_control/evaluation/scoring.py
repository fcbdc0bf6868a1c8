"""Scores one run against the truth, step by step. `replay`, `experiment` and `sim` all use it."""

from __future__ import annotations

import math
from array import array
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..filters.belief import Estimate
from ..models.geometry import Array
from ..settings.scoring import ScoreSettings
from .metrics import ClearMot, assign, clear_mot_figures, gospa, ospa

ELLIPSE_95 = -2 * math.log(0.05)
"""The squared Mahalanobis distance that holds 95% of a Gaussian in the plane."""

MEANS = ("ospa", "localisation", "cardinality", "gospa", "count", "true_count", "expected_count")
SCORES = (
    *MEANS,
    "id_switches",
    "new_ids",
    "paired",
    "covered",
    "matches",
    "mismatches",
    "matched_distance",
)
Scores = dict[str, Array]
"""One value per step under each of the names in `SCORES`."""


@dataclass(frozen=True)
class Tracks:
    """The estimates at one time, in the plane."""

    ids: list[int]
    positions: Array
    """(2, N)"""
    velocities: Array
    """(2, N)"""
    covariances: Array
    """(N, 2, 2)"""
    expected_count: float
    heights: list[float]
    tags: list[str]

    @classmethod
    def of(cls, estimates: Sequence[Estimate], expected_count: float) -> Tracks:
        return cls(
            [int(estimate.id) for estimate in estimates],
            np.array([estimate.position for estimate in estimates], float).reshape(-1, 2).T,
            np.array([estimate.velocity for estimate in estimates], float).reshape(-1, 2).T,
            np.array([e.covariance[:2, :2] for e in estimates], float).reshape(-1, 2, 2),
            float(expected_count),
            [estimate.height for estimate in estimates],
            [estimate.tag for estimate in estimates],
        )


class Scorer:
    def __init__(self, settings: ScoreSettings) -> None:
        self._cutoff, self._order = settings.cutoff, settings.order
        self._last_id: dict[Hashable, int] = {}
        self._clear_mot = ClearMot(settings.cutoff)
        self._last_seen: dict[int, int] = {}
        self._columns = {name: array("d") for name in SCORES}

    def add(self, tracks: Tracks, true_ids: Iterable[Hashable], truth: Array) -> dict[str, float]:
        """Score the next step against true positions (2, K)."""
        true_ids = list(true_ids)
        sets = (tracks.positions, truth, self._cutoff, self._order)
        pairs = assign(*sets)
        switches = 0
        for estimate, target, distance in zip(*pairs, strict=True):
            if distance < self._cutoff:
                name, track = true_ids[target], tracks.ids[estimate]
                switches += self._last_id.get(name, track) != track
                self._last_id[name] = track
        new_ids = sum(track not in self._last_seen for track in tracks.ids)
        self._last_seen.update(dict.fromkeys(tracks.ids, len(self._columns["ospa"])))
        # Pairs past the cutoff count too: they are the ones that an ellipse is likeliest to miss.
        errors = truth[:, pairs.truths] - tracks.positions[:, pairs.estimates]
        covered = _inside_ellipses(errors, tracks.covariances[pairs.estimates])
        error = ospa(*sets)
        step = {
            "ospa": error.total,
            "localisation": error.localisation,
            "cardinality": error.cardinality,
            "gospa": gospa(*sets).total,
            "expected_count": tracks.expected_count,
            "id_switches": switches,
            "new_ids": new_ids,
            "paired": len(covered),
            "covered": covered.sum(),
            **self._clear_mot.add(tracks.ids, tracks.positions, true_ids, truth),
        }
        for name, column in self._columns.items():
            column.append(step[name])
        return step

    @property
    def scores(self) -> Scores:
        return {name: np.array(column) for name, column in self._columns.items()}

    def summary(self, first: int = 0) -> dict[str, float]:
        """Figures over the steps from index `first` on, of which there must be one at least."""
        part = {name: values[first:] for name, values in self.scores.items()}
        totals = {name: float(values.sum()) for name, values in part.items()}
        return {
            "steps": len(part["ospa"]),
            **{name: float(part[name].mean()) for name in MEANS},
            "expected_count_variance": float(part["expected_count"].var()),
            "id_switches": int(totals["id_switches"]),
            "ids_used": sum(step >= first for step in self._last_seen.values()),
            "coverage": totals["covered"] / (totals["paired"] or math.nan),
            "coverage_of_all_targets": totals["covered"] / (totals["true_count"] or math.nan),
            **clear_mot_figures(totals),
        }


def _inside_ellipses(errors: Array, covariances: Array) -> Array:
    (x, y), (xx, xy, _, yy) = errors, covariances.reshape(-1, 4).T
    determinant = xx * yy - xy * xy
    # Multiplied through by the determinant, so that a flat ellipse needs no division by zero.
    within = yy * x * x - 2 * xy * x * y + xx * y * y <= ELLIPSE_95 * determinant
    return np.asarray(within & (determinant > 0))
