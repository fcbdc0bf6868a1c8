"""Prediction with interacting multiple models (Blom and Bar-Shalom, 1988).

A target stands still, or follows the motion model in one of its gaits. While it stands, its other
states are those of a new target, so that it sets off as one does.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import softmax

from ...models.geometry import TINY, Array, Pose
from ...models.heights import HEIGHT_WANDER
from ...models.motion import LinearMotion, MotionModel, SwitchingMotion, switch_chances
from ...settings.tracking import MotionSettings
from ..kalman import Gaussian, Mixture, correct, squared_distance
from .tracks import FIRST_PATH, Gaussians

SWERVE_TIME = 0.5
"""Seconds. A swerve is the sum of the changes of velocity, each fading over this time. It explains
over 80% of the variance of a straight line's error, from half a second to two seconds back."""
_CARRIED_WANDER = 0.15  # m/√s by which the height of a target that moves changes
_HEIGHT_SPREAD = 0.3  # m; no wandering makes a height less sure than this
_TAGS_STOP = 1e-6
"""Times the stated rate, under learned motion. Ranges hardly show a tag that moves across them, so
it must seem to stand for a good while before it is believed to."""
_ASTRAY, _ANYWHERE = 0.1, np.square([10.0, 10.0, 1.0, 1.0])
"""The chance that a tag is not where its Gaussians are, and how far off in m and m/s, squared."""
_SAMPLES = 400
"""For the moments of a motion model that is not linear."""
_QUARTER_TURN = np.array([[0.0, -1.0], [1.0, 0.0]])


class Modes:
    def __init__(
        self, motion: MotionModel, settings: MotionSettings, of_tags: bool, height_is_known: bool
    ) -> None:
        """A tag may stand under any model. If the model never stops, only a refit stops the tag."""
        self.motion, self.size = motion, motion.dimension + 1
        self.stands = isinstance(motion, LinearMotion) and motion.may_stand_still
        """Whether the motion model itself lets a target stand."""
        switches = isinstance(motion, SwitchingMotion)
        self._gaits = getattr(motion, "gaits", [] if self.stands else [motion])
        self.is_still = np.array([True] * (self.stands or of_tags) + [False] * len(self._gaits))
        self.count, self.learns = len(self.is_still), len(self._gaits) > 1
        self._switch_rate = getattr(motion, "switch_rate", settings.switch_rate)
        self._stops = _TAGS_STOP if of_tags and self.learns else float(self.stands)
        self._climbing = np.where(self.is_still, HEIGHT_WANDER, _CARRIED_WANDER) ** 2
        self._climbing *= not height_is_known
        linear = (LinearMotion.propagate, SwitchingMotion.propagate)
        self._is_linear = type(motion).propagate in linear

        newborn = motion.new_states(np.zeros((2, 5 * _SAMPLES)), np.random.default_rng(0))[2:]
        moving = newborn[:, newborn.any(axis=0)]
        self._new_mean = np.r_[0, 0, moving.sum(axis=1) / max(moving.shape[1], 1), 0]
        # The sample's own error would give every new target a course.
        self._new_mean[2:-1] *= np.abs(self._new_mean[2:-1]) > motion.prior_std / 10
        self._new_spread = np.diag(np.r_[0, 0, motion.prior_std**2, 0])
        self.place = np.array([0, 1, self.size - 1])
        """Where x, y and z are in a state."""
        own = np.eye(motion.dimension)
        self.to_plane = np.vstack([own[:2], motion.velocity(own)])
        """(4, D) Gives x, y, vx and vy from the motion model's states."""
        self.from_plane = np.linalg.pinv(self.to_plane)
        self._anywhere = self.from_plane @ np.diag(_ANYWHERE) @ self.from_plane.T
        self._quarter_turn = (self.from_plane @ np.kron(np.eye(2), _QUARTER_TURN) @ self.to_plane).T
        self._to_state = np.eye(self.size)[self.place]
        self._shown = np.where(self.is_still[:, None], self._to_state.sum(axis=0), 1.0)
        self._numbers = np.zeros((self.count, self.size))
        if switches:
            self._shown[:, -2], self._numbers[:, -2] = 0.0, range(self.count)

    def newborn(self, places: Mixture, still_share: float) -> Gaussians:
        """A piece at each of these places in space."""
        shares = self.shares(np.array([still_share]))
        means = places.means @ self._to_state + self._new_mean
        covariances = self._to_state.T @ places.covariances @ self._to_state + self._new_spread
        return Gaussians(
            np.outer(places.weights, shares).ravel(),
            means.repeat(self.count, axis=0),
            covariances.repeat(self.count, axis=0),
            np.zeros((len(means) * self.count, FIRST_PATH)),
        )

    def shares(self, still_shares: Array) -> Array:
        """(N, modes) Of new targets that stand still with these probabilities."""
        if self.count == 1:
            return np.ones((len(still_shares), 1))
        standing = still_shares[:, None]
        return np.where(self.is_still, standing, (1 - standing) / len(self._gaits))

    def stills(self, gaussians: Gaussians) -> Array:
        """(N,) Which of them stand still."""
        return self.is_still[np.arange(len(gaussians.weights)) % self.count]

    def shown(self, gaussians: Gaussians) -> Gaussians:
        """Without lasting errors, and with no velocity in those that stand still."""
        weights, means, covariances, conditions = gaussians
        means, covariances = means[:, : self.size], covariances[:, : self.size, : self.size]
        if self.is_still[0]:
            modes = np.arange(len(weights)) % self.count
            mask = self._shown.take(modes, axis=0)
            means = means * mask + self._numbers.take(modes, axis=0)
            covariances = covariances * (mask[:, :, None] * mask[:, None])
        return Gaussians(weights, means, covariances, conditions)

    def conditioned(self, gaussians: Gaussians, seen: Gaussian) -> Gaussians:
        """Given another estimate of their target's x, y, vx and vy, with the same total weight.

        They may have lost their target, so one more piece stands for all the ground about them.
        """
        total, heaviest = gaussians.weights.sum(), gaussians.weights.argmax() // self.count
        astray = gaussians.take(heaviest * self.count + np.arange(self.count))
        astray.weights[:] = _ASTRAY * total / self.count
        astray.covariances[:, : self.size - 1, : self.size - 1] += self._anywhere
        gaussians = gaussians.joined(astray)
        matrices = np.zeros((len(gaussians.weights), 4, gaussians.means.shape[1]))
        matrices[:, :, : self.size - 1] = self.to_plane
        matrices[self.stills(gaussians), 2:] = 0.0
        offsets = (matrices @ gaussians.means[:, :, None])[:, :, 0] - seen.mean
        spreads = matrices @ gaussians.covariances @ matrices.transpose(0, 2, 1) + seen.covariance
        misfits = squared_distance(offsets, spreads) + np.linalg.slogdet(spreads)[1]
        weights = softmax(np.log(gaussians.weights + TINY) - misfits / 2) * total
        after = correct(Gaussian(*gaussians[1:3]), matrices, seen.covariance, seen.mean)
        return Gaussians(weights, *after, gaussians.conditions)

    def rewound(self, gaussians: Gaussians, lag: float, swerve: list[int]) -> Gaussians:
        """At their places `lag` seconds ago. The opposite lag undoes it.

        The way back is a straight line, bent by the states of the `swerve`. Without them, a late
        reading would deny each turn that a fresh one has shown.
        """
        matrices, own = np.tile(np.eye(gaussians.means.shape[1]), (self.count, 1, 1)), self.size - 1
        matrices[~self.is_still, :2, :own] -= abs(lag) * self.motion.velocity(np.eye(own))
        if swerve and self._gaits:
            bend = 2 * (abs(lag) + SWERVE_TIME * math.expm1(-abs(lag) / SWERVE_TIME))
            matrices[:, [0, 1], swerve] = bend
        return self.transformed(gaussians, matrices if lag > 0 else np.linalg.inv(matrices))

    def transformed(self, gaussians: Gaussians, matrices: Array) -> Gaussians:
        """Each mode by its own matrix (modes, S, S)."""
        weights, means, covariances, conditions = gaussians
        shape = -1, self.count, means.shape[1]
        moved = (matrices @ means.reshape(*shape, 1)).reshape(means.shape)
        spread = matrices @ covariances.reshape(*shape, shape[2]) @ matrices.transpose(0, 2, 1)
        return Gaussians(weights, moved, spread.reshape(covariances.shape), conditions)

    def keep_round(self, posterior: Gaussians, before: Array, sensor: Pose, spread: Array) -> None:
        """In place, after ranges have moved Gaussians of this spread (N,) from the means `before`.

        A range cannot show a turn of the target's whole path about the sensor. A Gaussian that
        moved straight and kept its tilt would seem to learn of one. So it moves along the arc, and
        lies round the sensor as it did (Huang, Mourikis and Roumeliotis, 2010).
        """
        own, covariances = self.size - 1, posterior.covariances
        offsets = before[:, :2] - sensor[:2]
        angles = offsets @ _QUARTER_TURN.T / ((offsets**2).sum(axis=1) + spread**2 + TINY)[:, None]
        shifts = (posterior.means - before)[:, :own]
        shears = (shifts @ self._quarter_turn)[..., None] * angles[:, None]
        posterior.means[:, :own] += (shears @ shifts[:, :2, None])[:, :, 0] / 2
        # As a sum of two transposes, or rounding errors that are not symmetric would grow.
        rows = shears @ covariances[:, :2]
        rows[:, :, :own] += rows[:, :, :2] @ shears.transpose(0, 2, 1) / 2
        covariances[:, :own] += rows
        covariances[:, :, :own] += rows.transpose(0, 2, 1)

    def predict(
        self,
        gaussians: Gaussians,
        dt: float,
        fading: Array,
        swerve: list[int],
        rng: np.random.Generator,
    ) -> Gaussians:
        """`fading` is the share of each error that is left. The rest is drawn anew."""
        if self.count > 1:
            gaussians = self._mixed(gaussians, dt)
        size, own = gaussians.means.shape[1], self.size - 1
        transitions, noises = steps = np.zeros((2, self.count, size, size))
        diagonals = steps.reshape(2, self.count, -1)[:, :, :: size + 1]
        diagonals[0, :, own] = 1.0
        diagonals[0, :, self.size :], diagonals[1, :, self.size :] = fading, 1 - fading**2
        if self.is_still[0]:
            diagonals[0, 0, :2], diagonals[1, 0, :own] = 1.0, self._new_spread.diagonal()[:own]
        if not (self._is_linear or self.is_still[-1]):
            gaussians, diagonals[0, -1, :own] = self._sampled(gaussians, dt, rng), 1.0
        else:
            for mode, gait in enumerate(self._gaits, self.count - len(self._gaits)):
                transitions[mode, :own, :own], noises[mode, :own, :own] = gait.discretise(dt)
        if swerve:
            self._add_swerve(transitions, noises, swerve, dt)
        moved = self.transformed(gaussians, transitions)
        covariances = moved.covariances.reshape(-1, *noises.shape)
        covariances += noises
        heights = covariances[:, :, own, own]
        heights += np.minimum(np.maximum(_HEIGHT_SPREAD**2 - heights, 0.0), self._climbing * dt)
        if self.is_still[0]:
            moved.means[:: self.count, : self.size] += self._new_mean
        return moved

    def _add_swerve(self, transitions: Array, noises: Array, swerve: list[int], dt: float) -> None:
        """In place: these states take in what each mode's step does to the velocity."""
        own, rate = self.size - 1, dt / SWERVE_TIME
        kept, kept_squared = (-math.expm1(-k * rate) / (k * rate) for k in (1, 2))
        velocity = self.to_plane[2:] * ~self.is_still[:, None, None]
        transitions[:, swerve, :own] = kept * velocity @ (transitions[:, :own, :own] - np.eye(own))
        shared = velocity @ noises[:, :own, :own]
        noises[:, swerve, :own] = kept * shared
        noises[:, :own, swerve] = kept * shared.transpose(0, 2, 1)
        noises[:, np.c_[swerve], swerve] = kept_squared * shared @ self.to_plane[2:].T

    def _mixed(self, gaussians: Gaussians, dt: float) -> Gaussians:
        """Each mode takes in the share of the others that has switched to it."""
        count, size = self.count, gaussians.means.shape[1]
        chances = switch_chances(count - 1, self._switch_rate, dt, self._stops)
        flows = (gaussians.weights.reshape(-1, 1, count) + TINY) * chances
        weights = flows.sum(axis=2)
        flows /= weights[:, :, None]
        before = gaussians.means.reshape(-1, count, size)
        means = flows @ before
        offsets = before[:, None] - means[:, :, None]
        spreads = (offsets * flows[..., None]).transpose(0, 1, 3, 2) @ offsets
        spreads += (flows @ gaussians.covariances.reshape(-1, count, size**2)).reshape(
            spreads.shape
        )
        conditions = flows @ gaussians.conditions.reshape(len(flows), count, -1)
        return Gaussians(
            weights.ravel(),
            means.reshape(-1, size),
            spreads.reshape(-1, size, size),
            conditions.reshape(weights.size, -1),
        )

    def _sampled(self, gaussians: Gaussians, dt: float, rng: np.random.Generator) -> Gaussians:
        """With the moving ones after a step of a model that only `propagate` describes."""
        moving, own = np.arange(self.count - 1, len(gaussians.weights), self.count), self.size - 1
        states = Mixture(*gaussians[:3]).draw(moving.repeat(_SAMPLES), rng)
        states[:own] = self.motion.propagate(states[:own], dt, rng)
        states = states.reshape(len(states), len(moving), _SAMPLES).transpose(1, 0, 2)
        means, covariances = gaussians.means.copy(), gaussians.covariances.copy()
        means[moving] = states.mean(axis=2)
        offsets = states - means[moving, :, None]
        covariances[moving] = offsets @ offsets.transpose(0, 2, 1) / _SAMPLES
        return gaussians._replace(means=means, covariances=covariances)
