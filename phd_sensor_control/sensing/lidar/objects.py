"""Anything of a target's size, whether it moves or not, from one sweep alone.

An object counts if it is narrow and stands in front of what is on both sides of it, which a piece
of wall, seen at a glancing angle or between two shadows, does not. Near pairs, such as legs, merge.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from ...settings.lidar import LaserSettings
from .segments import Segments, changes, pair_up
from .sweep import Beams


def find_objects(beams: Beams, mapped: Array, settings: LaserSettings) -> Array:
    """Their centres in the lidar's frame. `mapped` marks the returns on the map's walls."""
    runs = Segments(beams, (beams.jumps > settings.gap) | changes(mapped))
    parts = np.flatnonzero(~mapped[runs.first] & (runs.widths <= settings.max_width))
    centres = runs.centres[parts]
    near = np.abs(centres[:, None] - centres) <= settings.merge_distance
    return np.array(
        [
            runs.centres[group].mean()
            for group in (parts[pair] for pair in pair_up(centres, near))
            if not runs.hidden_edges[group].all()
            and runs.counts[group].sum() >= settings.min_points
            and runs.widths[group].sum() >= settings.min_width
        ],
        dtype=complex,
    )
