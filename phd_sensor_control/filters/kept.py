"""The row of a followed target, which is kept while the target is hidden.

A lidar's tracks end soon after their person has gone behind a door frame, as most never come back.
This one goes on as particles, which walk through doors and not through walls, and thin out where
the sensors look in vain. A new track that starts where they lie thick is the same target.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..models.geometry import TINY, Array, Pose
from ..models.motion import MotionModel
from ..randomness import spaced_indices
from .belief import Estimate
from .interface import Particles
from .kalman import Mixture
from .look import Look
from .random_sets.groups import TILE

_PARTICLES = 6 * TILE
_PATIENCE = 60.0  # s for which a hidden target is kept
_UNNOTICED = 2.0  # s for which a target may be in view before it has a track again
_LIKELY = 0.05  # the least chance that the target is in a place, for it to be thought there
_NEAR = 1.0  # m
_HURRY = 0.3  # m/s by which a hidden target may outdo the pace that it has shown
_PROBES = 15


class KeptRow:
    def __init__(self, estimate: Estimate, motion: MotionModel, rng: np.random.Generator) -> None:
        self.estimate, self._motion, self._rng = estimate, motion, rng
        self._states, self._hidden_for = self._drawn(estimate), 0.0
        self._bystanders: set[int] = set()
        self._pace = 0.0
        self.is_hidden = False

    @property
    def is_given_up(self) -> bool:
        return self.estimate.existence < _LIKELY or self._hidden_for > _PATIENCE

    @property
    def particles(self) -> Particles:
        weights = np.full(_PARTICLES, self.estimate.existence / _PARTICLES)
        sizes, labels = np.array([_PARTICLES]), np.array([self.estimate.label])
        return Particles(self._states, weights, sizes, labels)

    def note(self, own: Estimate, others: Sequence[Estimate], look: Look, dt: float) -> None:
        """After a scan at which the filter still reports the target."""
        # A track that goes undetected drifts on through walls, so it is not believed meanwhile.
        if self.is_hidden or own.existence >= min(self.estimate.existence, 1 - _LIKELY):
            self._states = self._drawn(own)
            self._pace = max(self._pace * math.exp(-dt / _PATIENCE), math.hypot(*own.velocity))
            # A track that has never been apart from the target may be a copy that outlives it.
            self._bystanders = {
                other.id
                for other in others
                if other.id in self._bystanders or math.dist(other.position, own.position) > _NEAR
            }
        else:
            self._walk(look, dt)
        self.estimate, self.is_hidden, self._hidden_for = own, False, 0.0

    def predict(self, look: Look, dt: float) -> None:
        """After a scan at which it does not."""
        self._walk(look, dt)
        detection = look.view(self._states[:2]).detection[0] * (not look.hears_only_tags)
        missed = np.exp(-detection * (dt / _UNNOTICED)) + TINY
        existence = (self.estimate.existence if self.is_hidden else 1.0) * float(missed.mean())
        states = self._states = self._states[
            :, spaced_indices(missed, _PARTICLES, self._rng.random())
        ]
        probes = states[:, :: _PARTICLES // _PROBES]
        state = probes[:, self._shares_near(probes[:2]).argmax()]
        offsets = states - state[:, None]
        self.estimate = replace(
            self.estimate,
            state=state,
            covariance=offsets @ offsets.T / _PARTICLES,
            velocity=self._motion.velocity(states).mean(axis=1),
            existence=existence,
        )
        self.is_hidden, self._hidden_for = True, self._hidden_for + dt

    def claim(self, estimates: Sequence[Estimate]) -> Estimate | None:
        """The track that is probably the hidden target, if there is one."""
        new = [estimate for estimate in estimates if estimate.id not in self._bystanders]
        if not new:
            return None
        shares = self._shares_near(np.transpose([estimate.position for estimate in new]))
        return new[int(shares.argmax())] if shares.max() >= _LIKELY else None

    def move(self, shift: Pose) -> None:
        """The map frame has moved."""
        self._states = np.vstack([shift.apply(self._states[:2]), self._states[2:]])

    def _shares_near(self, places: Array) -> Array:
        distances = np.hypot(*(places[:, :, None] - self._states[:2, None]))
        return np.asarray((distances < _NEAR).mean(axis=1))

    def _drawn(self, estimate: Estimate) -> Array:
        own = Mixture(np.ones(1), estimate.state[None], estimate.covariance[None])
        return own.draw(np.zeros(_PARTICLES, dtype=np.intp), self._rng)

    def _walk(self, look: Look, dt: float) -> None:
        before, self._states = self._states, self._motion.propagate(self._states, dt, self._rng)
        # Unchecked by any sensor, a motion model's noise would soon have a stroller run.
        steps = self._states[:2] - before[:2]
        longest = (self._pace + _HURRY) * dt
        self._states[:2] = before[:2] + steps * np.minimum(longest / (np.hypot(*steps) + TINY), 1.0)
        look.terrain.confine(before, self._states, self._motion)
