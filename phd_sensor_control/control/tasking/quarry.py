"""The one target that a robot follows, and where it has probably gone when the filter loses it."""

from __future__ import annotations

import math

import numpy as np

from ...filters.belief import Belief, Estimate
from ...models.geometry import TAU, Array, Pose, wrap_angle
from ...randomness import spaced_indices
from ..forecast_model import ForecastModel
from .focus import only_groups
from .tasks import Task

_PARTICLES = 200
_PATIENCE = 60.0  # s for which a lost target is looked for where it went
_NEAR = 1.0  # m; a new track this near to a lost target's particles may be that target
_LIKELY = 0.05  # the least chance that the target is in a place, for it to be thought there
_BEST_DISTANCE = 1.4  # standoffs: just beyond the nearest that a goal may be
_VIEWPOINTS = 12


class Quarry:
    def __init__(
        self, task: Task, model: ForecastModel, standoff: float, rng: np.random.Generator
    ) -> None:
        self._task, self._model, self._rng = task, model, rng
        self.distance = _BEST_DISTANCE * standoff or model.reach / 10
        self.id = task.track
        self.confidence = 0.0
        """That the target is where its particles are."""
        self.is_tracked = False
        self._states = np.zeros((model.motion.dimension, 0))
        self._group, self._time, self._last_seen = -1, 0.0, -math.inf
        self._bystanders: set[int] = set()

    def update(self, belief: Belief, pose: Pose) -> None:
        dt, self._time = max(belief.time - self._time, 0.0), belief.time
        estimate = self._recognise(belief)
        self.is_tracked = estimate is not None and len(belief.group_sizes) >= len(belief.estimates)
        if estimate and self.is_tracked:
            self.id, self.confidence, self._last_seen = estimate.id, 1.0, belief.time
            # A track that has never been apart from the target may be a copy that outlives it.
            self._bystanders = {
                other.id
                for other in belief.estimates
                if other.id in self._bystanders
                or math.dist(other.position, estimate.position) > _NEAR
            }
            self._group = [other.id for other in belief.estimates].index(estimate.id)
            end, size = belief.group_sizes.cumsum()[self._group], belief.group_sizes[self._group]
            self._states = belief.states[
                :, end - size + self._draw(belief.weights[end - size : end])
            ]
        elif abs(belief.time - self._last_seen) < _PATIENCE:
            states = self._moved(dt)
            scans = dt / self._model.scan_period
            missed = self._model.missed(np.array([pose], dtype=float), states[:2], scans)[0]
            self._states = states[:, self._draw(missed)]
            self.confidence *= float(missed.mean())
        else:
            self.confidence, self._states = 0.0, self._states[:, :0]

    def alone(self, belief: Belief) -> Belief:
        """The belief without the other known targets."""
        is_quarry = np.arange(len(belief.group_sizes)) == self._group
        return only_groups(belief, is_quarry) if self.is_tracked else belief

    def viewpoints(self, lead: float) -> Array:
        """(N, 3) Poses round where the target will be in `lead` seconds, which face it."""
        if not self._states.size:
            return np.zeros((0, 3))
        places = self._moved(lead)[:2]
        # The particle nearest to the middle, as the middle of a ring is no place to look.
        centre = places[:, np.hypot(*(places - np.median(places, axis=1)[:, None])).argmin()]
        angles = np.arange(_VIEWPOINTS) * (TAU / _VIEWPOINTS)
        offsets = self.distance * np.column_stack([np.cos(angles), np.sin(angles)])
        return np.column_stack([centre - offsets, wrap_angle(angles)])

    def closeness(self, poses: Array, lead: float) -> Array:
        """(C,) From 0, with the target out of view in `lead` seconds, to 1 at the best distance."""
        places = self._moved(lead)[:2]
        distances = np.hypot(*(places[:, None] - poses.T[:2, :, None]))
        nearness = 1 / (1 + np.abs(distances / self.distance - 1))
        in_view = self._model.missed(poses, places) < 1
        return np.asarray((nearness * in_view).sum(axis=1) / _PARTICLES)

    def _recognise(self, belief: Belief) -> Estimate | None:
        estimates = belief.estimates
        if self._task.tag:
            return next((e for e in estimates if e.tag == self._task.tag), None)
        if same := [e for e in estimates if e.id == self.id]:
            return same[0]
        # Nobody chose the first target found, and it may have been a false alarm.
        if self._task.track is None and self.confidence < _LIKELY:
            return next(iter(estimates), None)
        if not self._states.size:
            return None
        # A filter gives a target that it finds again a new id.
        shares = {
            k: float((np.hypot(*(self._states[:2] - e.position[:, None])) < _NEAR).mean())
            for k, e in enumerate(estimates)
            if e.id not in self._bystanders
        }
        best = max(shares, key=shares.__getitem__, default=None)
        return estimates[best] if best is not None and shares[best] >= _LIKELY else None

    def _moved(self, dt: float) -> Array:
        states = self._model.motion.propagate(self._states, dt, self._rng)
        self._model.terrain.confine(self._states, states, self._model.motion)
        return states

    def _draw(self, weights: Array) -> Array:
        return spaced_indices(weights + 1e-12, _PARTICLES, self._rng.random())
