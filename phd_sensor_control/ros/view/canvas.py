"""Draws flat shapes as RViz markers. Widths and sizes are in the layout's unit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Vector3
from numpy.typing import ArrayLike
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

Colour = Sequence[float]
"""Red, green, blue and opacity."""

_ANGLES = np.pi / 3 * np.array([0, 1, 2, 2, 3, 4, 4, 5, 0, 0, 2, 4])
_HEXAGON = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


def level_height(unit: float) -> float:
    """Metres between two levels. RViz's depth buffer cannot tell a few centimetres apart."""
    return max(0.1 * unit, 0.1)


class Canvas:
    """Points are rows of x, y. A shape with no points is left out, as RViz would warn of it."""

    def __init__(self, frame: str, unit: float, level: float) -> None:
        """A higher `level` is drawn over a lower one."""
        self.unit, self._frame = unit, frame
        self.move_to(level)
        # So whatever is not drawn again, such as an ended track, vanishes.
        self.message = MarkerArray(markers=[Marker(action=Marker.DELETEALL)])
        self.message.markers[0].header.frame_id = frame
        self._counts: Counter[str] = Counter()

    def line(self, name: str, points: ArrayLike, colour: Colour, width: float) -> None:
        if np.size(points) >= 4:
            self._add(name, Marker.LINE_STRIP, colour, (width, 0, 0), points=_points(points))

    def segments(self, name: str, ends: ArrayLike, colour: Colour, width: float) -> None:
        """Each pair of points is one segment."""
        if np.size(ends):
            self._add(name, Marker.LINE_LIST, colour, (width, 0, 0), points=_points(ends))

    def dots(self, name: str, points: ArrayLike, colours: Sequence[Colour], size: float) -> None:
        # RViz's own points turn towards the camera's position, which skews them in a top view.
        corners = np.reshape(points, (-1, 1, 2)) + size * self.unit / 2 * _HEXAGON
        self.triangles(name, corners, *colours)

    def triangles(self, name: str, corners: ArrayLike, *colours: Colour) -> None:
        """Each three points, anticlockwise, are one triangle. The colours share them out evenly."""
        if not (points := _points(corners)):
            return
        marker = self._add(name, Marker.TRIANGLE_LIST, colours[0], (0, 0, 0), points=points)
        marker.scale = Vector3(x=1.0, y=1.0, z=1.0)
        # With a colour for each corner RViz applies no lighting, so the colour is the one given.
        share = len(points) // len(colours)
        marker.colors = [colour for colour in map(_colour, colours) for _ in range(share)]

    def text(self, name: str, at: ArrayLike, text: str, colour: Colour, size: float) -> None:
        """Centred on `at`."""
        if text:
            # x is the width of a space.
            marker = self._add(name, Marker.TEXT_VIEW_FACING, colour, (0.5 * size, 0, size))
            marker.text = text
            marker.pose.position.x, marker.pose.position.y = np.asarray(at, dtype=float).tolist()

    def _add(
        self, name: str, kind: int, colour: Colour, scale: Sequence[float], **fields: Any
    ) -> Marker:
        marker = Marker(ns=name, id=self._counts[name], type=kind, color=_colour(colour), **fields)
        self._counts[name] += 1
        marker.header.frame_id = self._frame
        marker.pose.position.z = self._height
        marker.scale.x, marker.scale.y, marker.scale.z = (float(s * self.unit) for s in scale)
        self.message.markers.append(marker)
        return marker

    def move_to(self, level: float) -> None:
        self._height = level * level_height(self.unit)

    def rise(self, levels: float = 1 / 3) -> None:
        """What is drawn next covers what has been drawn."""
        self._height += levels * level_height(self.unit)


def _points(points: ArrayLike) -> list[Point]:
    rows = np.asarray(points, dtype=float).reshape(-1, 2).tolist()
    return [Point(x=x, y=y) for x, y in rows]


def _colour(colour: Colour) -> ColorRGBA:
    r, g, b, a = map(float, colour)
    return ColorRGBA(r=r, g=g, b=b, a=a)
