"""How targets move. States are (D, N) arrays whose first two rows are x and y.

Every shipped model is a linear system dx/dt = A x + white noise, turned into the exact step
x' = F x + N(0, Q) for any time step, so that ten short steps equal one long one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np

from ..randomness import mirrored_normals
from ..settings.declaration import build_named
from ..settings.tracking import MotionSettings
from .geometry import Array

_TERMS = 25  # of a power series whose argument is at most 2; the next is below 1e-17
_GAITS = (0.01, 0.25, 4.0)
"""m²/s³. The noises of `learned`: holding a course, a walker's turn, and a swerve or a start."""
_GAIT_TIME = 6.0  # s after which a target draws its gait anew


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
        """(N,) 1 for a particle that stands still, else 0."""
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


class SwitchingMotion(LinearMotion):
    """Each target stands still or moves in one of several gaits, and switches now and then.

    The state is x, y, vx, vy and the mode: 0 while it stands, and else its gait, from 1. The
    evidence decides each target's mode, so a post stays sharply located out of view while a
    walker's ellipse grows. Estimates are predicted with the middle gait.
    """

    def __init__(self, noises: Sequence[float], settings: MotionSettings, top_speed: float) -> None:
        """A velocity that no sensor corrects settles at a spread of `top_speed` on each axis."""
        prior_std, self.gaits = np.array([settings.speed_std] * 2 + [0]), []
        for noise in noises:
            matrix = np.zeros((5, 5))
            matrix[[0, 1], [2, 3]], matrix[[2, 3], [2, 3]] = 1.0, -noise / (2 * top_speed**2)
            self.gaits.append(LinearMotion(matrix, np.array([0, 0, noise, noise, 0]), prior_std))
        usual = self.gaits[len(noises) // 2]
        super().__init__(np.triu(usual.matrix, 1), usual.noise_density, prior_std)
        self.switch_rate, self.may_stand_still = settings.switch_rate, True

    def still_share(self, states: Array) -> Array:
        return (states[4] < 0.5).astype(float)

    def modes(self, states: Array) -> Array:
        return np.asarray(np.rint(states[4]).clip(0, len(self.gaits)), dtype=np.intp)

    def new_states(self, positions: Array, rng: np.random.Generator) -> Array:
        states = super().new_states(positions, rng)
        states[4] = np.maximum(np.ceil((1 - 2 * rng.random(states.shape[1])) * len(self.gaits)), 0)
        states[2:4] *= states[4] > 0
        return states

    def propagate(self, states: Array, dt: float, rng: np.random.Generator) -> Array:
        before = self.modes(states)
        limits = switch_chances(len(self.gaits), self.switch_rate, dt).cumsum(axis=0)[:-1]
        modes = (rng.random(len(before)) > limits.take(before, axis=1)).sum(axis=0)
        moved = np.array([*states[:2], *np.zeros((2, len(modes))), modes])
        for mode, gait in enumerate(self.gaits, 1):
            own = np.flatnonzero(modes == mode)
            moved[:4, own] = gait.propagate(states.take(own, axis=1), dt, rng)[:4]
        starting = np.flatnonzero((before == 0) & (modes > 0))
        moved[2:4, starting] = self.prior_std[0] * rng.standard_normal((2, len(starting)))
        return moved


def switch_chances(gaits: int, switch_rate: float, dt: float, stopping: float = 1.0) -> Array:
    """[j, i] The chance of being in mode j this long after mode i. Mode 0 stands still.

    A target stops `stopping` times as readily as it sets off.
    """
    switched, redrawn = -math.expm1(-2 * switch_rate * dt) / 2, -math.expm1(-dt / _GAIT_TIME)
    stopped = stopping * switched
    chances = np.full((gaits + 1, gaits + 1), (1 - stopped) * redrawn / gaits)
    chances.flat[:: gaits + 2] += (1 - stopped) * (1 - redrawn)
    chances[0], chances[:, 0] = stopped, switched / gaits
    chances[0, 0] = 1 - switched
    return chances


def build_motion(settings: MotionSettings) -> MotionModel:
    if ":" in settings.model:
        return build_named("motion.model", settings.model, settings)
    if settings.model == "stop_and_go":
        return SwitchingMotion([settings.noise], settings, math.inf)
    if settings.model == "learned":
        return SwitchingMotion(_GAITS, settings, settings.top_speed)
    if settings.model == "linear":
        size = len(settings.state_noise)
        matrix = np.reshape(settings.matrix, (size, size))
        return LinearMotion(matrix, np.array(settings.state_noise), np.array(settings.state_std))
    # The rest are chains of integrators, with the noise on the last link.
    links = ("static", "constant_velocity", "constant_acceleration").index(settings.model)
    density = [0.0] * links + [settings.noise if links else 0.0]
    prior_std = [settings.speed_std, settings.acceleration_std][:links]
    return LinearMotion(np.eye(2 * links + 2, k=2), np.repeat(density, 2), np.repeat(prior_std, 2))
