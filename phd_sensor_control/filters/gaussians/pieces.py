"""Keeps each piece of a track narrow enough to be straight, and the pieces few.

A ring of radius d bends away from a straight piece of width w by about w² / d. That must stay
within the noise, so a piece is less than sqrt(noise x d) wide. Wider ones are split, and those that
have come within one width of each other are merged.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import TINY, Array
from ..look import Look
from ..random_sets.groups import owners_of, sum_groups
from . import unit_offsets
from .readings import PredictedReadings
from .tracks import Gaussians, Tracks

_BEND = 0.5
"""Of the noise, by how much a piece may bend."""
_LIGHT, _LIGHT_BEND = 0.1, 1.0
"""A tag's piece with less weight may bend this much. Without a tag, it takes fine pieces to tell
whose a reading is."""
_WIDEST = 0.5
"""Of the distance."""
_VAGUE = 0.05
"""Of the distance, what many readings that are not distances come to show of it."""
_WORTH_A_SPLIT = 0.01
"""The least weight; so no track is split into more than a few hundred pieces."""
_THIRDS = np.array([[0.25, 0.5, 0.25], [-1.1, 0.0, 1.1]])
"""The weights of the parts of a split Gaussian, and their means in standard deviations."""
_NEGLIGIBLE = 1e-5
"""Of the weight of a track's heaviest piece."""


def _most_bend(look: Look, weights: Array | float) -> Array | float:
    return np.where(weights < _LIGHT, _LIGHT_BEND, _BEND) if look.scan.tags else _BEND


def widths(look: Look, distances: Array, weights: Array | float = 0.0) -> Array:
    """Metres, for pieces of these weights at these distances from the sensor."""
    sensor, bend = look.sensor, _most_bend(look, weights)
    share = (
        _WIDEST if look.scan.bearings is None else min(_WIDEST, 2 * look.learned.bearing_noise**0.5)
    )
    noise = (
        look.learned.coarseness * look.noise(distances)
        if sensor.reads_distance
        else distances * _VAGUE
    )
    return (
        np.maximum(np.minimum(np.sqrt(bend * noise * distances), share * distances), noise / 2)
        + 1e-6
    )


def split(tracks: Tracks, readings: PredictedReadings, look: Look, modes: int, room: int) -> Tracks:
    """Each piece near a detection that bends too much becomes three, if there is room."""
    if not (readings.bends > _BEND).any():
        return tracks
    gaussians = tracks.gaussians
    weights = gaussians.weights.reshape(-1, modes)
    totals = weights.sum(axis=1)
    bends = np.einsum("pm,apm->ap", weights, readings.bends.reshape(2, -1, modes))
    is_bent = (bends.max(axis=0) > _most_bend(look, totals) * totals) & (totals > _WORTH_A_SPLIT)
    if is_bent.any():
        is_bent &= np.bincount(readings.pairs(look, 1.0).group // modes, minlength=len(totals)) > 0
    if not 0 < 2 * modes * np.count_nonzero(is_bent) <= room:
        return tracks
    counts = 1 + 2 * is_bent
    parents = owners_of(counts)
    indices = (parents[:, None] * modes + np.arange(modes)).ravel()
    parts, new = gaussians.take(indices), is_bent[parents].repeat(modes).nonzero()[0]
    along = readings.axes[bends.argmax(axis=0)[indices[new] // modes], :, indices[new]]
    shares, offsets = _THIRDS[:, np.arange(len(new)) // modes % 3]
    parts.weights[new] *= shares
    parts.means[new] += offsets[:, None] * along
    parts.covariances[new] -= np.einsum("ni,nj->nij", along, _THIRDS[0] @ _THIRDS[1] ** 2 * along)
    return tracks._replace(gaussians=parts, sizes=modes * sum_groups(counts, tracks.sizes // modes))


def merged(tracks: Tracks, look: Look, modes: int) -> Tracks:
    """Without the negligible pieces, and with one piece in each square of a grid."""
    gaussians, counts = tracks.gaussians, tracks.sizes // modes
    if len(gaussians.weights) == modes * len(counts):
        return tracks
    # Pieces that believe in different offsets are different families of one track.
    families = 2 * owners_of(counts) + unit_offsets.are_free(gaussians)[::modes]
    if (members := np.bincount(families)).max() == 1:
        return tracks
    weights = gaussians.weights.reshape(-1, modes) + TINY
    totals = weights.sum(axis=1)
    places = (gaussians.means[:, :2] @ [1, 1j]).reshape(-1, modes)
    places, order = (places * weights).sum(axis=1) / totals, np.lexsort([totals, families])
    # Each family's grid is centred on its heaviest piece.
    leaders = order[members.cumsum() - 1][families]
    sides = widths(look, np.abs(places[leaders] - complex(*look.scan.pose[:2])), totals[leaders])
    cells = np.round((places - places[leaders]) / sides)
    order = np.lexsort([cells, families])
    order = order[(totals > _NEGLIGIBLE * totals[leaders])[order]]
    families, cells = families[order], cells[order]
    is_first = np.append(True, (families[1:] != families[:-1]) | (cells[1:] != cells[:-1]))
    if (count := np.count_nonzero(is_first)) == len(totals):
        return tracks
    # Each cell's modes are pooled apart. The negligible pieces go to one more cell, which is cut.
    cell_of = np.full((len(totals), 1), count)
    cell_of[order, 0] = is_first.cumsum() - 1
    pooled = gaussians.pooled((cell_of * modes + np.arange(modes)).ravel())
    kept = Gaussians(*(part[: count * modes] for part in pooled))
    return tracks._replace(gaussians=kept, sizes=modes * np.bincount(families[is_first] // 2))
