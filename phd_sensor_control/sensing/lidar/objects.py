"""Anything of a target's size, whether it moves or not, from one sweep alone.

An object counts if it is narrow and stands in front of what is on both sides of it, which a piece
of wall, seen at a glancing angle or between two shadows, does not. Near pairs, such as legs, merge.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from ...settings.lidar import LaserSettings
from .people import Found
from .segments import Segments, changes, pair_up
from .sweep import Beams


def find_objects(beams: Beams, mapped: Array, settings: LaserSettings) -> Found:
    """`mapped` marks the returns on the map's walls."""
    runs = Segments(beams, (beams.jumps > settings.gap) | changes(mapped))
    parts = np.flatnonzero(~mapped[runs.first] & (runs.widths <= settings.max_width))
    centres = runs.centres[parts]
    pairs = parts[pair_up(centres, np.abs(centres[:, None] - centres) <= settings.merge_distance)]
    shares = np.where(pairs[:, 0] == pairs[:, 1], 0.5, 1.0)
    objects = pairs[
        ~runs.hidden_edges[pairs].all(axis=1)
        & (runs.counts[pairs].sum(axis=1) * shares >= settings.min_points)
        & (runs.widths[pairs].sum(axis=1) * shares >= settings.min_width)
    ]
    centres = runs.centres[objects].mean(axis=1)
    return Found(centres, np.ones(len(objects)), runs.owners(objects), np.ones_like(mapped))
