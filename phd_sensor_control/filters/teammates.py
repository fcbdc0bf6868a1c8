"""A team-mate is a row whose place is known. It competes for detections, and is never reported."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..models.geometry import Array, wrap_angle
from .innovations import normal
from .look import Look
from .random_sets import lmb
from .random_sets.weights import Pairs

_DETECTION = 0.9
"""Of a team-mate in view. With much less, a new track on its echo would win that from it."""
_SOLID = 1e3
"""On the odds of a detection on a team-mate's body, where no target can be. Else a track that
began there before the team-mate was known would fit its echo better, and live on."""
_OUTLINE = np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])


class Explained(NamedTuple):
    """(M,) each: how far the team-mates explain each detection."""

    chance: Array
    """That one of them made it."""
    density: Array
    """What they add to its background."""


def support(look: Look) -> Array:
    """(K, M) pD g(z|x) for each team-mate. An echo may come from anywhere on its rim."""
    scan, mates = look.scan, look.scan.teammates
    if mates is None or look.hears_tags or not len(scan.ranges):
        return np.zeros((0, len(scan.ranges)))
    places, radii = mates[:, :2].T, mates[:, 2:]
    view, spread = look.view(places), radii**2 / 2 + scan.position_std**2
    errors = scan.ranges - view.range.T
    densities = _DETECTION * normal(errors, spread + view.range_std.T**2)
    if scan.bearings is not None and view.bearing is not None:
        squared = ((mates[:, :2] - scan.pose[:2]) ** 2).sum(axis=1, keepdims=True) + 1e-12
        turns = wrap_angle(scan.bearings - view.bearing.T)
        densities *= normal(turns, spread / squared + scan.yaw_std**2 + view.bearing_std**2)
        if look.sensor.reads_distance:
            densities[errors**2 + squared * turns**2 < 2 * radii**2] *= _SOLID
    # Any part of it may be in view. The scan's horizon is left out, as the body itself makes one.
    outline = (places[:, :, None] + _OUTLINE[:, None] * radii).reshape(2, -1)
    seen = look.sensor.view(np.array([scan.pose]), outline, look.terrain.walls)
    return densities * seen.detection.reshape(len(mates), -1).any(axis=1, keepdims=True)


def associate(
    odds: Array, pairs: Pairs, supports: Array, background: Array
) -> tuple[Array, Explained]:
    """How free each pair's detection is, as in `lmb.associate`, with a row for each team-mate."""
    if not len(supports):
        return lmb.associate(odds, pairs)[0], Explained(*np.zeros((2, len(background))))
    mate, detection = supports.nonzero()
    own = supports[mate, detection] / ((1 - _DETECTION) * background[detection])
    rows = np.append(pairs.group, pairs.groups + mate), np.append(pairs.detection, detection)
    every = Pairs(*rows, pairs.groups + len(supports), pairs.detections)
    free, unexplained = lmb.associate(np.append(odds, own), every)
    own *= free[len(odds) :]
    made = np.bincount(detection, own / (1 + np.bincount(mate, own)[mate]), pairs.detections)
    return free[: len(odds)], Explained(made, background * made / unexplained)
