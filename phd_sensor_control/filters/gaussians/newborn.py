"""New Gaussians: round a detection, from the fit of a still target, or from a peer's sample."""

from __future__ import annotations

import math
from functools import cache
from itertools import product

import numpy as np

from ...models.geometry import TINY, Array
from ..births import Births
from ..conditions import Conditions
from ..interface import StillFit, sample_gap
from ..kalman import Mixture
from ..look import Look
from ..random_sets.groups import first_of_each
from .errors import ErrorStates, LookErrors
from .modes import Modes
from .pieces import widths
from .tracks import COMMON, OFFSET_STD, Gaussians

_OVERLAP = 0.6
"""Gaussians this wide, in their own spacing, sum to an even density."""
_MOST_ROUND_A_RING = 100
_LAYERS = np.linspace(-2.0, 2.0, 5)
"""Standard deviations of a vague reading, or of the height, at which there are pieces."""
_STEEP = 3.0
"""Widths. A ring whose radius changes by more with the target's height gets layers."""
_SIGNS = np.array(list(product([-1.0, 1.0], repeat=3)))


class Newborn:
    def __init__(self, modes: Modes, errors: ErrorStates) -> None:
        self._modes, self._errors = modes, errors

    def rings(
        self, errors: LookErrors, masses: Array, room: float, births: Births
    ) -> tuple[Gaussians, Array]:
        """Of these masses round the look's detections, the likeliest first, while there is `room`.

        Also returns how many Gaussians each detection got, which may be none.
        """
        look, modes = errors.look, self._modes
        places, moves = around_detections(look, births)
        # A ring that lies wholly outside the area was clutter.
        totals = places.weights.sum(axis=1)
        kept = (places.weights > 0) & (masses * totals > math.sqrt(TINY))[:, None]
        if modes.count * np.count_nonzero(kept) > room:
            order = np.argsort(-masses)
            # The last ring may overstep, or one that is larger than the limit would never be born.
            kept[order[modes.count * first_of_each(kept[order].sum(axis=1)) >= room]] = False
        weights = places.weights * (masses / (totals + TINY))[:, None]
        places = Mixture(weights[kept], places.means[kept], places.covariances[kept])
        born = self._at(places, still_share=0.5 * (modes.stands or look.hears_tags))
        if len(errors.states) and look.sensor.is_calibrated:
            # Where a new target is depends on the errors of the reading that found it.
            slopes = errors.slopes(look.scan.ranges).transpose(2, 0, 1)
            slopes[:, 0] /= look.noise(look.sensor.distance(look.scan.ranges))[:, None]
            slopes[:, 1:] /= look.learned.bearing_noise
            shifts = (moves[..., : slopes.shape[1]] @ slopes[:, None])[kept]
            matrices = np.tile(np.eye(born.means.shape[1]), (len(born.weights), 1, 1))
            matrices[:, modes.place[:, None], errors.states] = -shifts.repeat(modes.count, axis=0)
            born.covariances[:] = matrices @ born.covariances @ matrices.transpose(0, 2, 1)
        return born, modes.count * kept.sum(axis=1)

    def fitted(self, fit: StillFit, mass: float, track: Gaussians) -> Gaussians:
        """That stand still, with what the fit does not tell taken over from their track."""
        weights, means, covariances = fit.places
        born = self._at(
            Mixture(weights * mass, means[:, :3], covariances[:, :3, :3]), still_share=1.0
        )
        self._errors.calibrate(born, self._modes.place, fit)
        born.conditions[:] = track.weights @ track.conditions / track.weights.sum()
        born.conditions[:, OFFSET_STD] = 0.0
        if self._modes.stills(track)[last := track.weights.argmax()]:
            fading = self._errors.fading_states
            born.means[:, fading] = track.means[last, fading]
            born.covariances[:, fading[:, None], fading] = track.covariances[last][
                np.ix_(fading, fading)
            ]
        return born

    def sampled(self, states: Array, existence: float, detections: float) -> Gaussians:
        """A piece for each of a few states (S, N), which may end with a height."""
        modes, count, own = self._modes, states.shape[1], slice(2, self._modes.size - 1)
        places = np.vstack([states[:2], states[own.stop :].sum(axis=0)]).T
        spread = np.diag([*[sample_gap(states) ** 2 + 1e-6] * 2, places[:, 2].var() / 4])
        weights = np.full(count, existence / count)
        born = self._at(Mixture(weights, places, np.tile(spread, (count, 1, 1))), still_share=0.0)
        is_still = np.abs(states[own]).max(axis=0, initial=0.0) < 1e-3
        born.weights[:] = (weights[:, None] * modes.shares(is_still)).ravel()
        moving = np.flatnonzero(~modes.stills(born))
        born.means[moving, own] = states[own].T[moving // modes.count]
        born.covariances[moving, own, own] = np.diag(states[own].var(axis=1) / 4)
        Conditions(*born.conditions.T[COMMON]).detections[:] = detections
        return born

    def _at(self, places: Mixture, still_share: float) -> Gaussians:
        return self._errors.appended(self._modes.newborn(places, still_share))


def around_detections(look: Look, births: Births) -> tuple[Mixture, Array]:
    """(M, pieces, ...) Where each detection may come from, in space.

    The weights of a detection's pieces sum to the integral of pD g(z|x) over new targets. Also
    returns how far (..., 3, 2) each moves with a standard deviation of its range and its bearing.
    """
    sensor, sectors, is_steep = look.sensor, 0, False
    distances = sensor.distance(look.scan.ranges)
    sides = widths(look, distances)
    if look.scan.bearings is None:
        arcs = sensor.field_of_view * distances * _OVERLAP / sides
        sectors = min(max(math.ceil(1.1 * arcs.max()), 3), _MOST_ROUND_A_RING)
    if look.heights:
        rises = np.abs(np.array(look.heights.span(look.scan.height, distances)) - look.scan.height)
        radii = np.sqrt(np.maximum(distances**2 - rises**2, 0.0))
        is_steep = bool((distances - radii > _STEEP * sides).any())
    draws, shares = _lattice(sectors, not sensor.reads_distance, is_steep)
    places, weights = births.locate(look, draws)
    shape = len(look.scan.ranges), len(shares), -1
    corners = places.reshape(3, *shape).transpose(1, 2, 0, 3)
    means = corners.sum(axis=3) / len(_SIGNS)
    corners = corners - means[..., None]
    if sectors:
        # The mean of an arc lies inside it, but a piece stands for the arc that it touches.
        inner = means[..., :2] - look.scan.pose[:2]
        radii = np.linalg.norm(inner[..., None] + corners[:, :, :2], axis=2).mean(axis=2)
        means[..., :2] += inner * (radii / (np.linalg.norm(inner, axis=2) + TINY) - 1)[..., None]
    covariances = corners @ corners.transpose(0, 1, 3, 2) / len(_SIGNS)
    weights = weights.reshape(shape).sum(axis=2) * (shares / len(_SIGNS))
    return Mixture(weights, means, covariances), corners @ (_SIGNS[:, :2] / len(_SIGNS))


@cache
def _lattice(sectors: int, is_vague: bool, is_steep: bool) -> tuple[Array, Array]:
    """Draws for `Look.locate` at the eight corners of each piece, and the pieces' shares."""
    whole, layered = (np.zeros(1), 1.0), (_LAYERS, _OVERLAP)
    around = ((np.arange(sectors) + 0.5) / sectors - 0.5, _OVERLAP / sectors) if sectors else whole
    axes = layered if is_vague else whole, around, layered if is_steep else whole
    centres, sides = (
        np.array(list(product(*(axis[0] for axis in axes)))),
        [axis[1] for axis in axes],
    )
    shares = np.exp(-(centres[:, 0] ** 2 + centres[:, 2] ** 2) / 2)
    draws = (centres[:, None] + _SIGNS * sides).reshape(1, -1, 3).transpose(2, 0, 1)
    return draws, shares / shares.sum()
