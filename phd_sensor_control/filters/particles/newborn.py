"""The particles of new targets: a ring, an arc or a blob round each detection."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...models.geometry import TINY, Array
from ...models.motion import MotionModel
from ...settings.tracking import FilterSettings
from ..births import Births
from ..interface import lifespans_of
from ..look import Look
from ..random_sets.groups import whole_tiles
from . import particle_count
from .cloud import Cloud
from .resampling import resample

_PROBES = 48
_MAX_OVERSAMPLING = 6


def random_draws(look: Look, count: int, rng: np.random.Generator) -> Array:
    """For `Look.locate`. Along a ring they are in order, which lets tiles of them be gated."""
    draws = np.zeros((3, len(look.scan.ranges), count), dtype=np.float32)
    shape = draws.shape[1:]
    draws[0] = rng.standard_normal(shape, dtype=np.float32)
    if look.scan.bearings is None:
        draws[1] = (np.arange(count) + rng.random(shape, dtype=np.float32)) / count - 0.5
    else:
        draws[1] = rng.standard_normal(shape, dtype=np.float32)
    if look.heights:
        draws[2] = rng.standard_normal(shape, dtype=np.float32)
    return draws


def integral(look: Look, births: Births, rng: np.random.Generator) -> Array:
    """(M,) Of pD g(z|x) over the intensity of new targets."""
    return births.locate(look, random_draws(look, _PROBES, rng))[1].mean(axis=1)


def groups(
    look: Look,
    masses: Array,
    room: int,
    births: Births,
    settings: FilterSettings,
    motion: MotionModel,
    rng: np.random.Generator,
) -> Cloud:
    """A group of this mass for each of the look's detections, in at most `room` particles."""
    count, wanted = len(masses), settings.birth_particles
    if look.scan.bearings is not None and look.sensor.reads_distance:
        wanted = min(wanted, round(max(particle_count.for_births(look, motion), wanted / count)))
    sizes = whole_tiles(np.full(count, wanted), room)
    places, weights = births.locate(look, random_draws(look, int(sizes[0]), rng))
    usable = np.count_nonzero(weights) / weights.size
    if usable < 0.5:
        oversampling = math.ceil(1 / max(usable, 1 / _MAX_OVERSAMPLING))
        places, weights = births.locate(look, random_draws(look, int(sizes[0]) * oversampling, rng))

    totals = weights.sum(axis=1)
    weights *= (masses / np.maximum(totals, TINY))[:, None]
    places, drawn = places[: 3 if look.heights else 2], np.full(count, weights.shape[1])
    lifespans, labels = lifespans_of(look.sensor, settings, masses), births.new_labels(count)
    rings = Cloud.of(places.reshape(len(places), -1), drawn, masses, lifespans, labels)
    # A ring that lies wholly outside the area was clutter.
    rings = replace(rings, weights=weights.ravel()).select(totals > math.sqrt(TINY))
    rings = resample(rings, sizes[: len(rings.sizes)], rng)
    states = motion.new_states(rings.states[:2], rng)
    return replace(rings, states=np.vstack([states, rings.states[2:]]))
