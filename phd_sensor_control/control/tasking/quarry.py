"""The one target that a robot follows. The filter keeps its track while it is hidden."""

from __future__ import annotations

import numpy as np

from ...filters.belief import Belief
from ...models.geometry import TAU, Array, wrap_angle
from ...randomness import spaced_indices
from ..forecast_model import ForecastModel
from .focus import is_group_of
from .tasks import Task

_PARTICLES = 64
_BEST_DISTANCE = 1.4  # standoffs: just beyond the nearest that a goal may be
_VIEWPOINTS = 12
_KEEPING_UP = 0.15
"""The cost of an arc that is twice the best distance away, in units of the divergence."""
_IN_VIEW = 0.5
"""What it is worth to have the target in view all along an arc, in the same units."""


class Quarry:
    def __init__(
        self, task: Task, model: ForecastModel, standoff: float, rng: np.random.Generator
    ) -> None:
        self._task, self._model, self._rng = task, model, rng
        self._distance = _BEST_DISTANCE * standoff or model.reach / 10
        self.id: int | None = None
        """None while the target has no track."""
        self._places = np.zeros((2, 0))

    def recognise(self, belief: Belief) -> None:
        task, ids = self._task, [estimate.id for estimate in belief.estimates]
        if task.tag:
            ids = [estimate.id for estimate in belief.estimates if estimate.tag == task.tag]
        elif task.track is not None:
            ids = [number for number in ids if number == task.track]
        if len(belief.group_sizes) < len(belief.estimates):
            ids = []
        # Nobody chose the first target found, and it may have been a false alarm.
        self.id = self.id if self.id in ids else next(iter(ids), None)

    def look_ahead(self, belief: Belief, lead: float) -> None:
        """Work out where the target may be in `lead` seconds, for the methods below."""
        own = is_group_of(belief, self.id).repeat(belief.group_sizes)
        now = belief.states[:, own][:, spaced_indices(belief.weights[own] + 1e-12, _PARTICLES)]
        self._places = self._model.moved(now, lead, self._rng)[:2]

    def viewpoints(self) -> Array:
        """(N, 3) Poses round the target, which face it."""
        places = self._places
        # The particle nearest to the middle, as the middle of a ring is no place to look.
        centre = places[:, np.hypot(*(places - np.median(places, axis=1)[:, None])).argmin()]
        angles = np.arange(_VIEWPOINTS) * (TAU / _VIEWPOINTS)
        offsets = self._distance * np.column_stack([np.cos(angles), np.sin(angles)])
        return np.column_stack([centre - offsets, wrap_angle(angles)])

    def closeness(self, poses: Array) -> Array:
        """(C,) From 0, with the target out of view, to 1 at the best distance."""
        distances = np.hypot(*(self._places[:, None] - poses.T[:2, :, None]))
        nearness = 1 / (1 + np.abs(distances / self._distance - 1))
        return np.asarray((nearness * (self._model.missed(poses, self._places) < 1)).mean(axis=1))

    def keeping_up(self, distances: Array, in_view: Array) -> Array:
        """(C,) For arcs at these distances (C, L) from the target, and this share in view of it."""
        astray = np.abs(distances / self._distance - 1).mean(axis=1)
        return np.asarray(_IN_VIEW * in_view - _KEEPING_UP * astray)
