"""Fixed anchors, as triangles with their ids."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from visualization_msgs.msg import MarkerArray

from ...config import Config
from ...models.geometry import TAU
from . import glyphs
from .canvas import Canvas
from .layout import Layout


def draw_anchors(config: Config, places: Iterable[tuple[str, Sequence[float]]]) -> MarkerArray:
    canvas = Canvas(config.ros.map_frame, Layout.of(config).unit, level=2)
    for name, (x, y) in places:
        corners = glyphs.arc((x, y), 1.5 * canvas.unit, heading=-TAU / 4, sides=3)[:3]
        canvas.triangles("anchors", corners, glyphs.ANCHOR)
        canvas.text("ids", (x, y + 3.5 * canvas.unit), name, glyphs.ANCHOR, 2.4)
    return canvas.message
