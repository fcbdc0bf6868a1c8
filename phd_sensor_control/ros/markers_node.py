"""Draws the other nodes' topics for RViz. It listens to none until someone looks."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from nav_msgs.msg import Path
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64
from visualization_msgs.msg import MarkerArray

from phd_sensor_control.msg import Decision, FusedScan, Intensity, Reasons, Tracks, TrackTags

from ..config import Config
from ..models.geometry import Pose
from . import topics, transforms
from .node import ConfiguredNode
from .simulator.outlet import CLUTTER, OSPA, TRUTH
from .view.layout import Layout
from .view.rviz import view_frame
from .view.scene import Scene

_FRAME_PERIOD = 0.1  # s
_REDRAW_PERIOD = 2.0  # s; RViz forgets all markers when the clock jumps back


@dataclass
class _Layer:
    publisher: Any
    draw: Callable[[], Any]
    inputs: tuple[str, ...]
    drawn: float = -_REDRAW_PERIOD


class MarkersNode(ConfiguredNode):
    is_on_board = False

    def __init__(self) -> None:
        super().__init__("phd_markers")
        self._scene = scene = Scene(config := self.config)
        self._inputs: dict[str, tuple[type, Any, Callable[[Any], None]]] = {
            topics.INTENSITY: (Intensity, topics.LATCHED, scene.take_intensity),
            topics.TRACKS: (Tracks, topics.LATEST, scene.take_tracks),
            topics.FUSED_SCAN: (FusedScan, topics.FUSED, scene.take_scan),
            TRUTH: (Tracks, topics.LATEST, scene.take_truth),
            CLUTTER: (FusedScan, topics.FUSED, scene.take_clutter),
            OSPA: (Float64, topics.RELIABLE, scene.take_ospa),
            topics.TRACK_TAGS: (TrackTags, topics.LATEST, scene.take_tags),
        }
        plans = {
            topics.robot_name(config, index, topic): source
            for index, robot in enumerate(scene.robots)
            for topic, source in (
                (topics.DECISION, (Decision, topics.RELIABLE, partial(scene.take_decision, index))),
                (topics.REASONS, (Reasons, topics.LATEST, robot.take_reasons)),
                (topics.ROUTE, (Path, topics.LATCHED, robot.take_route)),
            )
        }
        self._inputs |= plans
        self._leading = topics.robot_name(config, 0, topics.DECISION)

        def layer(draw: Callable[[], Any], *inputs: str, kind: type = MarkerArray) -> _Layer:
            publisher = self.create_publisher(kind, f"view/{draw.__name__}", topics.LATEST)
            return _Layer(publisher, draw, inputs)

        self._layers = [
            layer(scene.area),
            layer(scene.particles, topics.INTENSITY, kind=PointCloud2),
            layer(scene.estimates, topics.TRACKS, topics.TRACK_TAGS),
            layer(scene.measurements, topics.FUSED_SCAN, CLUTTER),
            layer(scene.plan, *plans),
            layer(scene.truth, TRUTH, OSPA, topics.TRACKS),
        ]
        self._listening: dict[str, Any] = {}
        self._news: set[str] = set()
        self._timer = self.create_wall_timer(_FRAME_PERIOD, self._draw)
        self._tf: transforms.TransformWriter | None = None
        self._shown: Layout | None = None
        self.allow_tuning()

    def retune(self, config: Config) -> None:
        super().retune(config)
        self._scene.retune(config)

    def _draw(self) -> None:
        watched = [layer for layer in self._layers if layer.publisher.get_subscription_count()]
        wanted, layout = {topic for layer in watched for topic in layer.inputs}, self._scene.layout
        self._listen_to(wanted | {self._leading} if watched and layout.travels else wanted)
        if has_moved := bool(watched) and layout != self._shown:
            self._place_view(layout)
        for layer in watched:
            is_due = has_moved or time.monotonic() > layer.drawn + _REDRAW_PERIOD
            if is_due or not self._news.isdisjoint(layer.inputs):
                layer.drawn = time.monotonic()
                try:
                    layer.publisher.publish(layer.draw())
                except (ValueError, IndexError) as error:
                    self.get_logger().warning(
                        f"Cannot draw a malformed message: {error}", throttle_duration_sec=10.0
                    )
        self._news.clear()
        # However long the drawing took, the messages now get a whole period to catch up.
        self._timer.reset()

    def _place_view(self, layout: Layout) -> None:
        """RViz also needs tf to know its fixed frame, and nothing else may send any tf."""
        self._shown = layout
        if transforms.AVAILABLE:
            # Only now, since the filter waits at its start for each publisher of static frames.
            self._tf = self._tf or transforms.TransformWriter(self)
            frame = view_frame(self.get_namespace())
            self._tf.send_static([(self.config.ros.map_frame, frame, Pose(*layout.middle))])

    def _listen_to(self, wanted: set[str]) -> None:
        for topic in self._listening.keys() - wanted:
            self.destroy_subscription(self._listening.pop(topic))
        for topic in wanted - self._listening.keys():
            kind, qos, _ = self._inputs[topic]
            receive = partial(self._receive, topic)
            self._listening[topic] = self.create_subscription(kind, topic, receive, qos)

    def _receive(self, topic: str, message: Any) -> None:
        self._inputs[topic][2](message)
        self._news.add(topic)
