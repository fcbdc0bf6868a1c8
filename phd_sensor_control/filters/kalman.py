"""The Kalman filter: prediction and correction of a Gaussian under a linear model.

`predict`, `correct` and `squared_distance` also take stacks of Gaussians, along leading axes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..models.geometry import Array, identity
from ..randomness import mirrored_normals


class Gaussian(NamedTuple):
    mean: Array
    covariance: Array


class Mixture(NamedTuple):
    """A weighted sum of Gaussians."""

    weights: Array
    means: Array
    covariances: Array

    def draw(self, chosen: Array, rng: np.random.Generator) -> Array:
        """(D, N) One draw from each of these Gaussians."""
        roots = np.linalg.cholesky(invertible(self.covariances)).take(chosen, axis=0)
        draws = mirrored_normals(rng, self.means.shape[1], len(chosen))
        return self.means.T.take(chosen, axis=1) + np.einsum("nij,jn->in", roots, draws)


def predict(gaussian: Gaussian, transition: Array, noise: Array) -> Gaussian:
    """x' = F x + N(0, Q)."""
    return Gaussian(
        gaussian.mean @ transition.T, transition @ gaussian.covariance @ transition.T + noise
    )


def correct(
    gaussian: Gaussian, observation_matrix: Array, noise: Array, measurement: Array
) -> Gaussian:
    """Condition on z = H x + N(0, R). Either covariance may be zero."""
    (mean, covariance), matrix = gaussian, observation_matrix
    cross = covariance @ matrix.swapaxes(-1, -2)
    gain = cross @ np.linalg.pinv(matrix @ cross + noise, hermitian=True)
    kept = np.eye(mean.shape[-1]) - gain @ matrix
    # Joseph's form stays symmetric and positive under rounding.
    return Gaussian(
        mean + (gain @ (measurement[..., None] - matrix @ mean[..., None]))[..., 0],
        kept @ covariance @ kept.swapaxes(-1, -2) + gain @ noise @ gain.swapaxes(-1, -2),
    )


def squared_distance(offset: Array, covariance: Array) -> Array:
    """Mahalanobis: offset' covariance^-1 offset."""
    return (offset * np.linalg.solve(covariance, offset[..., None])[..., 0]).sum(axis=-1)


def invertible(covariance: Array) -> Array:
    """The covariance with a trace of spread added, for a state that all particles agree on."""
    return covariance + (1e-6 * covariance + 1e-10) * identity(covariance.shape[-1])


def bhattacharyya(places: Gaussian, first: Array, second: Array) -> Array:
    """The distance in the plane between each pair of a stack of Gaussians."""
    covariances = invertible(places.covariance[:, :2, :2])
    pooled = (covariances[first] + covariances[second]) / 2
    offsets = places.mean[first, :2] - places.mean[second, :2]
    log_sizes = np.linalg.slogdet(covariances)[1]
    return (
        squared_distance(offsets, pooled) / 8
        + np.linalg.slogdet(pooled)[1] / 2
        - (log_sizes[first] + log_sizes[second]) / 4
    )
