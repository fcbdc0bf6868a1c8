"""Random floor plans: rooms off one or two corridors, every one of them reachable."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..models.geometry import Array, distance_to_segments
from ..settings.declaration import ConfigError

_CORRIDOR_WIDTH = (2.0, 2.6)  # m
_NARROWEST_ROOM = 2.5  # m
_JAMB = 0.3  # m of wall on each side of a door
_START_CLEARANCE = 0.7  # m from a robot's start to a wall's centre line
_ROOMS_FOR_A_CROSSING = 10
_SECOND_DOOR = 0.15
"""The chance of a door between neighbours that need none, which makes a loop."""
_TRIES = 200


def floor_plan(
    rooms: int, bounds: tuple[float, ...], door: float, starts: Array, rng: np.random.Generator
) -> Array:
    """Walls, as rows of x1, y1, x2, y2, that fill `bounds` and keep off the starts (2, K)."""
    outline = np.reshape(bounds, (2, 2)).astype(float)
    (left, bottom), (right, top) = outline
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    for _ in range(_TRIES):
        corridors, cells = _divide(outline, rooms, rng)
        if len(cells) != rooms or np.diff(cells, axis=1).min() < _NARROWEST_ROOM:
            continue
        inner = _inner_walls(corridors, cells, door, rng)
        if inner is None:
            continue
        walls = np.vstack([np.hstack([corners, np.roll(corners, -1, axis=0)]), inner]).round(2)
        gaps = distance_to_segments(starts, inner.T[:2], inner.T[2:])
        if gaps.min(initial=np.inf) >= _START_CLEARANCE:
            return walls
    raise ConfigError(
        f"world.rooms: {rooms} rooms with {door:g} m doors do not fit in the area, clear of "
        "world.starts; allow about 30 m² for each, and at least 9 m each way"
    )


def _divide(outline: Array, rooms: int, rng: np.random.Generator) -> tuple[list[Array], Array]:
    """Corridors and rooms, each as its low and its high corner."""
    along = int(np.diff(outline, axis=0).argmax())
    first, corridor, second = _cut(outline, 1 - along, rng.uniform(*_CORRIDOR_WIDTH), rng)
    corridors, cells = [corridor], [first, second]
    if rooms >= _ROOMS_FOR_A_CROSSING:
        parts = [_cut(cell, along, rng.uniform(*_CORRIDOR_WIDTH), rng) for cell in cells]
        corridors += [part[1] for part in parts]
        cells = [cell for part in parts for cell in part[::2]]
    while len(cells) < rooms:
        largest = cells.pop(int(np.diff(cells, axis=1).prod(axis=2).argmax()))
        cells += _cut(largest, int(np.diff(largest, axis=0).argmax()), 0.0, rng)[::2]
    return corridors, np.array(cells)


def _cut(cell: Array, axis: int, gap: float, rng: np.random.Generator) -> list[Array]:
    """The parts of a rectangle before, in and after a strip near its middle."""
    low, high = cell[:, axis]
    start = low + (high - low - gap) * rng.uniform(0.35, 0.65)
    parts = [cell.copy() for _ in range(3)]
    parts[0][1, axis] = parts[1][0, axis] = start
    parts[1][1, axis] = parts[2][0, axis] = start + gap
    return parts


def _inner_walls(
    corridors: list[Array], rooms: Array, door: float, rng: np.random.Generator
) -> Array | None:
    """Every shared side, with a door where one is wanted. None if a room is shut off."""
    hall = len(corridors)
    sides = [side for side in _shared_sides([*corridors, *rooms]) if side[1] >= hall]
    # Sides on a corridor come first, so that a room opens on one wherever it can.
    sides.sort(key=lambda side: (side[0] >= hall, rng.random()))
    joined = np.maximum(np.arange(hall + len(rooms)), hall - 1)
    walls = []
    for one, other, (start, end) in sides:
        length = float(np.abs(end - start).sum())
        is_wanted = joined[one] != joined[other] or rng.random() < _SECOND_DOOR
        if is_wanted and length >= door + 2 * _JAMB:
            joined[joined == joined[other]] = joined[one]
            step, before = (end - start) / length, rng.uniform(_JAMB, length - door - _JAMB)
            walls += [(*start, *(start + before * step)), (*(start + (before + door) * step), *end)]
        else:
            walls.append((*start, *end))
    return np.array(walls) if len(set(joined.tolist())) == 1 else None


def _shared_sides(cells: list[Array]) -> Iterator[tuple[int, int, tuple[Array, Array]]]:
    for (i, one), (j, other) in combinations(enumerate(cells), 2):
        low, high = np.maximum(one[0], other[0]), np.minimum(one[1], other[1])
        if (low <= high).all() and (low < high).any():
            yield i, j, (low, high)
