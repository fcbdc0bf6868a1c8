"""How targets move. States are (D, N) arrays whose first two rows are x and y.

Every shipped model is a linear system dx/dt = A x + white noise, turned into the exact step
x' = F x + N(0, Q) for any time step, so that ten short steps equal one long one.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Protocol

import numpy as np

from ..randomness import mirrored_normals
from ..settings.declaration import build_named
from ..settings.tracking import MotionSettings
from .geometry import Array

_TERMS = 25  # of a power series whose argument is at most 2; the next is below 1e-17


class MotionModel(Protocol):
    dimension: int
    prior_std: Array
    """(D - 2,) Spread of a new target's states after x and y."""

    def new_states(self, positions: Array, rng: np.random.Generator) -> Array:
        """States of new targets at these positions."""

    def propagate(self, states: Array, dt: float, rng: np.random.Generator) -> Array:
        """A new array with one random successor of each state."""

    def discretise(self, dt: float) -> tuple[Array, Array]:
        """F and Q, with which estimates are predicted."""

    def velocity(self, states: Array) -> Array:
        """(2, N)"""

    def rebound(self, states: Array, axis: Array) -> Array:
        """The states after each met a wall across its x (0) or y (1) axis."""


class LinearMotion:
    def __init__(self, matrix: Array, noise_density: Array, prior_std: Array) -> None:
        """`matrix` is A; `noise_density` has one value for each state."""
        self.matrix = np.asarray(matrix, dtype=float)
        self.noise_density = np.asarray(noise_density, dtype=float)
        self.prior_std = np.asarray(prior_std, dtype=float)
        self.dimension = len(self.matrix)
        self.may_stand_still = not (self.matrix.any() or self.noise_density.any())
        self._rate = float(np.abs(self.matrix).sum(axis=1).max())
        self._series = _power_series(self.matrix, self.noise_density)
        self._step = lru_cache(maxsize=64)(self._exact_step)
        self._noise_root = lru_cache(maxsize=64)(self._root_of_noise)

    def new_states(self, positions: Array, rng: np.random.Generator) -> Array:
        draws = mirrored_normals(rng, len(self.prior_std), positions.shape[1])
        return np.concatenate([positions, self.prior_std[:, None] * draws])

    def propagate(self, states: Array, dt: float, rng: np.random.Generator) -> Array:
        transition, noise_root = self._step(dt)[0], self._noise_root(dt)
        moved = transition @ states
        if noise_root.size:
            moved += noise_root @ mirrored_normals(rng, noise_root.shape[1], states.shape[1])
        return moved

    def discretise(self, dt: float) -> tuple[Array, Array]:
        return self._step(dt)

    def velocity(self, states: Array) -> Array:
        return self.matrix[:2] @ states

    def rebound(self, states: Array, axis: Array) -> Array:
        # Reverse whichever later states drive the blocked coordinate.
        drives = self.matrix[axis].T != 0
        drives[:2] = False
        return np.where(drives, -states, states)

    def still_share(self, states: Array) -> Array:
        """(N,) 1 for a particle that stands still, else 0; for a mean state, the share that do."""
        return np.full(states.shape[1], float(self.may_stand_still))

    def _exact_step(self, dt: float) -> tuple[Array, Array]:
        """F and Q, from their power series in a short enough step, which is then doubled."""
        doublings = math.ceil(math.log2(max(self._rate * dt, 1.0)))
        powers = (dt / 2**doublings) ** np.arange(self._series.shape[-1])
        transition, noise = self._series @ powers
        for _ in range(doublings):
            noise = transition @ noise @ transition.T + noise
            transition = transition @ transition
        return transition, noise

    def _root_of_noise(self, dt: float) -> Array:
        variances, directions = np.linalg.eigh(self._step(dt)[1])
        noisy = variances > 1e-15 * variances.max()
        return (directions[:, noisy] * np.sqrt(variances[noisy])).astype(np.float32)


def _power_series(matrix: Array, noise_density: Array) -> Array:
    """(2, D, D, terms) The coefficients of F and Q, from F' = A F and Q' = A Q + Q A' + density."""
    terms = [(np.eye(len(matrix)), 0 * matrix), (matrix, np.diag(noise_density))]
    for order in range(2, _TERMS):
        transition, noise = (matrix @ term / order for term in terms[-1])
        if not (transition.any() or noise.any()):
            break
        terms.append((transition, noise + noise.T))
    return np.moveaxis(np.array(terms), 0, -1)


class StopAndGoMotion(LinearMotion):
    """Each target either stands still or moves at nearly constant velocity, and rarely switches.

    The state is x, y, vx, vy, moving (0 or 1). The evidence decides which kind a target is, so
    a post stays sharply located out of view while a walker's ellipse grows.
    """

    def __init__(self, noise: float, speed_std: float, switch_rate: float) -> None:
        matrix = np.zeros((5, 5))
        matrix[0, 2] = matrix[1, 3] = 1.0
        super().__init__(matrix, np.array([0, 0, noise, noise, 0]), np.array([speed_std] * 2 + [0]))
        self.switch_rate, self.may_stand_still = switch_rate, True

    def still_share(self, states: Array) -> Array:
        return 1 - states[4]

    def new_states(self, positions: Array, rng: np.random.Generator) -> Array:
        states = super().new_states(positions, rng)
        states[4] = rng.random(states.shape[1]) < 0.5
        states[2:4] *= states[4]
        return states

    def propagate(self, states: Array, dt: float, rng: np.random.Generator) -> Array:
        switching = rng.random(states.shape[1]) < -math.expm1(-2 * self.switch_rate * dt) / 2
        moving = (states[4] > 0.5) != switching
        moved = super().propagate(states, dt, rng)
        starting = np.flatnonzero(moving & switching)
        moved[2:4, starting] = self.prior_std[0] * rng.standard_normal((2, len(starting)))
        moved[:2] = np.where(moving, moved[:2], states[:2])
        moved[2:4] *= moving
        moved[4] = moving
        return moved


def build_motion(settings: MotionSettings) -> MotionModel:
    if ":" in settings.model:
        return build_named("motion.model", settings.model, settings)
    if settings.model == "stop_and_go":
        return StopAndGoMotion(settings.noise, settings.speed_std, settings.switch_rate)
    if settings.model == "linear":
        size = len(settings.state_noise)
        matrix = np.reshape(settings.matrix, (size, size))
        return LinearMotion(matrix, np.array(settings.state_noise), np.array(settings.state_std))
    # The rest are chains of integrators, with the noise on the last link.
    links = ("static", "constant_velocity", "constant_acceleration").index(settings.model)
    density = [0.0] * links + [settings.noise if links else 0.0]
    prior_std = [settings.speed_std, settings.acceleration_std][:links]
    return LinearMotion(np.eye(2 * links + 2, k=2), np.repeat(density, 2), np.repeat(prior_std, 2))
