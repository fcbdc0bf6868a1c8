"""From a lidar's beams to the centres of target-sized objects.

Returns on mapped walls are dropped. The rest split into objects wherever neighbours lie apart. An
object counts if it is narrow and stands in front of what is on both sides of it, which a piece of
wall, seen at a glancing angle or between two shadows, does not. Near pairs, such as legs, merge.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ...models.geometry import TAU, Array, Pose
from ...models.occupancy import OccupancyMap
from ...models.scan import Horizon, Scan
from ...settings.lidar import LaserSettings
from ..readings import classify
from .sweep import Sweep


def read_sweep(
    sweep: Sweep,
    time: float,
    pose: Pose,
    sensor: str,
    settings: LaserSettings,
    walls: OccupancyMap | None,
) -> Scan | None:
    """The objects in a sweep, and how far each beam saw. None where no beam is valid."""
    step, ranges = abs(sweep.angle_increment), np.asarray(sweep.ranges, dtype=np.float64)
    sweep.check()
    angles = sweep.angle_min + sweep.angle_increment * np.arange(ranges.size)
    if sweep.angle_increment < 0:
        angles, ranges = angles[::-1], ranges[::-1]
    # Some drivers repeat the first beam at the end of a full turn.
    angles, ranges = angles[: round(TAU / step)], ranges[: round(TAU / step)]
    returns, clear = classify(ranges, sweep.range_min, sweep.range_max)
    if not (returns | clear).any():
        return None

    beams = np.flatnonzero(returns)
    points = ranges[beams] * np.stack([np.cos(angles[beams]), np.sin(angles[beams])])
    on_wall = np.zeros(beams.size, dtype=bool)
    if walls is not None and beams.size:
        turned = angles[beams] + pose.yaw
        in_map = ranges[beams] * np.stack([np.cos(turned), np.sin(turned)]) + [[pose.x], [pose.y]]
        on_wall = walls.wall_distance(in_map) <= settings.wall_margin
    centres, on_target = _find_objects(points, beams, on_wall, step, settings)

    seen = np.where(clear, sweep.range_max, 0.0)
    # A target's centre lies behind its own surface, and must not count as hidden by it.
    seen[beams] = ranges[beams] + on_target * settings.max_width / 2
    return Scan(
        time,
        pose,
        ranges=np.hypot(*centres),
        bearings=np.arctan2(centres[1], centres[0]),
        sensor=sensor,
        horizon=Horizon(float(angles[0]) - step / 2, step, seen),
    )


def _find_objects(
    points: Array, beams: Array, on_wall: Array, step: float, settings: LaserSettings
) -> tuple[Array, Array]:
    """Centres (2, M) of the targets among returns in beam order, and which returns hit them."""
    depth = np.hypot(*points)
    spacing = depth * step
    # Index -1 is the previous return also for the first one, so an object may span the seam.
    jump = np.hypot(*(points - np.roll(points, 1, axis=1)))
    is_start = (jump > settings.gap + spacing) | (on_wall != np.roll(on_wall, 1))
    if not is_start.any():
        is_start[:1] = True
    first = np.flatnonzero(is_start)
    if not first.size:
        return np.empty((2, 0)), on_wall
    order = np.roll(np.arange(depth.size), -first[0])
    offsets = first - first[0]
    counts = np.diff(offsets, append=depth.size)
    last = (first + counts - 1) % depth.size
    label = np.empty(depth.size, dtype=np.intp)
    label[order] = np.repeat(np.arange(first.size), counts)

    means = np.add.reduceat(points[:, order], offsets, axis=1) / counts
    distances = np.hypot(*means)
    radii = np.maximum.reduceat(np.hypot(*(points - means[:, label]))[order], offsets)
    widths = 2 * radii + distances * step
    narrow = ~on_wall[first] & (widths <= settings.max_width)

    # A neighbour hides an edge only if no more than a beam or two came back empty between them.
    before, after = first - 1, (last + 1) % depth.size
    turn = round(TAU / step)
    hidden = (depth[before] < depth[first]) & ((beams[first] - beams[before]) % turn <= 3)
    hidden |= (depth[after] < depth[last]) & ((beams[after] - beams[last]) % turn <= 3)

    # On average the visible side of a disc is pi/4 of its radius nearer than its centre.
    centres = means * (1 + np.pi / 8 * widths / np.maximum(distances, 1e-6))
    parts = np.flatnonzero(narrow)
    targets = [
        group
        for group in _pair_up(parts, centres[:, parts], settings.merge_distance)
        if not hidden[group].all()
        and counts[group].sum() >= settings.min_points
        and widths[group].sum() >= settings.min_width
    ]
    found = np.array([centres[:, group].mean(axis=1) for group in targets]).reshape(-1, 2).T
    return found, np.isin(label, [part for group in targets for part in group])


def _pair_up(parts: Array, centres: Array, distance: float) -> list[list[int]]:
    """Pairs, nearest first, and then whatever is left alone."""
    pairs = cKDTree(centres.T).query_pairs(distance, output_type="ndarray")
    gaps = np.hypot(*(centres[:, pairs[:, 0]] - centres[:, pairs[:, 1]]))
    free = set(parts.tolist())
    groups = []
    for pair in parts[pairs[np.argsort(gaps)]].tolist():
        if free.issuperset(pair):
            free.difference_update(pair)
            groups.append(pair)
    return groups + [[part] for part in sorted(free)]
