"""Scores one run against the truth, step by step. `replay`, `experiment` and `sim` all use it."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..filters.belief import Estimate
from ..models.geometry import Array
from ..settings.scoring import ScoreSettings
from .metrics import assign, gospa, ospa

ELLIPSE_95 = -2 * math.log(0.05)
"""The squared Mahalanobis distance that holds 95% of a Gaussian in the plane."""

SCORES = (
    "ospa",
    "localisation",
    "cardinality",
    "gospa",
    "count",
    "true_count",
    "expected_count",
    "id_switches",
    "new_ids",
    "paired",
    "covered",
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

    @classmethod
    def of(cls, estimates: Sequence[Estimate], expected_count: float) -> Tracks:
        return cls(
            [int(estimate.id) for estimate in estimates],
            np.array([estimate.position for estimate in estimates], float).reshape(-1, 2).T,
            np.array([estimate.velocity for estimate in estimates], float).reshape(-1, 2).T,
            np.array([e.covariance[:2, :2] for e in estimates], float).reshape(-1, 2, 2),
            float(expected_count),
        )


class Scorer:
    def __init__(self, settings: ScoreSettings) -> None:
        self._cutoff, self._order = settings.cutoff, settings.order
        self._last_id: dict[Hashable, int] = {}
        self._ids_seen: set[int] = set()
        self._rows: list[tuple[float, ...]] = []

    def add(self, tracks: Tracks, true_ids: Iterable[Hashable], truth: Array) -> None:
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
        new_ids = set(tracks.ids) - self._ids_seen
        self._ids_seen |= new_ids
        # Pairs past the cutoff count too: they are the ones that an ellipse is likeliest to miss.
        errors = truth[:, pairs.truths] - tracks.positions[:, pairs.estimates]
        covered = _inside_ellipses(errors, tracks.covariances[pairs.estimates])
        self._rows.append(
            (
                *ospa(*sets),
                gospa(*sets).total,
                len(tracks.ids),
                len(true_ids),
                tracks.expected_count,
                switches,
                len(new_ids),
                len(covered),
                covered.sum(),
            )
        )

    @property
    def scores(self) -> Scores:
        columns = np.array(self._rows, dtype=float).reshape(-1, len(SCORES)).T
        return dict(zip(SCORES, columns, strict=True))


def _inside_ellipses(errors: Array, covariances: Array) -> Array:
    (x, y), (xx, xy, _, yy) = errors, covariances.reshape(-1, 4).T
    determinant = xx * yy - xy * xy
    # Multiplied through by the determinant, so that a flat ellipse needs no division by zero.
    within = yy * x * x - 2 * xy * x * y + xx * y * y <= ELLIPSE_95 * determinant
    return np.asarray(within & (determinant > 0))


def score_run(
    settings: ScoreSettings, tracks: Iterable[Tracks], truths: Iterable[tuple[list[str], Array]]
) -> Scores:
    scorer = Scorer(settings)
    for estimates, truth in zip(tracks, truths, strict=True):
        scorer.add(estimates, *truth)
    return scorer.scores


def summarise(scores: Scores, tracks: Sequence[Tracks], first: int = 0) -> dict[str, float]:
    """Figures over the steps from index `first` on, of which there must be one at least."""
    part = {name: values[first:] for name, values in scores.items()}
    means = ("ospa", "localisation", "cardinality", "gospa", "count", "true_count")
    covered = float(part["covered"].sum())
    return {
        "steps": len(part["ospa"]),
        **{name: float(part[name].mean()) for name in (*means, "expected_count")},
        "expected_count_variance": float(part["expected_count"].var()),
        "id_switches": int(part["id_switches"].sum()),
        "ids_used": len({track for step in tracks[first:] for track in step.ids}),
        "coverage": covered / (float(part["paired"].sum()) or math.nan),
        "coverage_of_all_targets": covered / (float(part["true_count"].sum()) or math.nan),
    }
