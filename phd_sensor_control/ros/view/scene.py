"""Remembers the latest of everything that the nodes have said, and draws it layer by layer."""

from __future__ import annotations

from collections import deque

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Float64
from visualization_msgs.msg import MarkerArray

from phd_sensor_control.msg import Decision, FusedScan, Intensity, Tracks, TrackTags

from ...config import Config
from ...models.area import Area
from ...models.geometry import TAU, Array, Pose
from ...sensing.rigid import MAX_COORDINATE
from ...sensing.units import has_robot
from ...simulation.scenery import build_scenery
from ...simulation.shapes import Shapes
from ..conversions import from_stamp
from . import glyphs, panel
from .canvas import Canvas, level_height
from .layout import Layout
from .plan import RefusalKey, RobotView

MAX_DRAWN_DETECTIONS = 60
"""Of all sensors together; more rings than this show nothing."""
_OSPA_POINTS = 200
_BEYOND = np.array([-300, -300, 300, 300])  # units of floor round a view with no area
_CLOUD_FIELDS = ("x", "y", "z", "intensity")


class Scene:
    def __init__(self, config: Config) -> None:
        self._config, self.layout = config, Layout.of(config)
        self._area = Area.from_settings(config.area)
        self._intensity: Intensity | None = None
        self._tracks: Tracks | None = None
        self._truth: Tracks | None = None
        self._tags: dict[int, str] = {}
        self._scans: dict[tuple[int, str, int], FusedScan] = {}
        self._clutter: deque[FusedScan] = deque(maxlen=200)
        count, radius = config.robot.count, config.robot.radius
        self.robots = [RobotView(robot, radius, self.layout.unit) for robot in range(count)]
        self._refusals = RefusalKey(first_row=2 * count)
        self._errors: deque[float] = deque(maxlen=_OSPA_POINTS)

    def retune(self, config: Config) -> None:
        self._area = Area.from_settings(config.area)

    def take_intensity(self, intensity: Intensity) -> None:
        self._intensity = intensity

    def take_tracks(self, tracks: Tracks) -> None:
        self._tracks = tracks

    def take_tags(self, message: TrackTags) -> None:
        self._tags = dict(zip(message.ids, message.tags, strict=False))

    def take_truth(self, truth: Tracks) -> None:
        if self._truth and _time(truth) < _time(self._truth):
            self._errors.clear()
            self._tags.clear()
        self._truth = truth

    def take_ospa(self, ospa: Float64) -> None:
        self._errors.append(ospa.data)

    def take_clutter(self, clutter: FusedScan) -> None:
        self._clutter.append(clutter)

    def take_scan(self, scan: FusedScan) -> None:
        if scan.sensor in self._config.sensors:
            fresh = 3 * self._config.scan_period
            self._scans = {
                source: other
                for source, other in self._scans.items()
                if abs(_time(other) - _time(scan)) < fresh
            }
            self._scans[_source(scan)] = scan

    def take_decision(self, robot: int, decision: Decision) -> None:
        self.robots[robot].take_decision(decision)
        if robot == 0 and decision.has_start and (np.abs(decision.start) < MAX_COORDINATE).all():
            self.layout = self.layout.keeping_in_view(*decision.start[:2].tolist())

    def particles(self) -> PointCloud2:
        """Their `intensity` runs from 0, at a thousandth of the heaviest's weight, up to 1."""
        points = np.zeros((0, 4), dtype="<f4")
        if self._intensity and (weights := np.asarray(self._intensity.weights)).any():
            x, y = np.reshape(self._intensity.states, (-1, len(weights)))[:2]
            level = 1 + np.log10(np.maximum(weights / weights.max(), 1e-3)) / 3
            height = (2 + level) * level_height(self.layout.unit)
            points = np.stack([x, y, height, level], axis=1).astype("<f4")
        cloud = PointCloud2(height=1, width=len(points), point_step=16, is_dense=True)
        cloud.header.frame_id = self._config.ros.map_frame
        cloud.fields = [
            PointField(name=name, offset=4 * k, datatype=PointField.FLOAT32, count=1)
            for k, name in enumerate(_CLOUD_FIELDS)
        ]
        cloud.row_step = points.nbytes
        cloud.data.frombytes(points.tobytes())
        return cloud

    def area(self) -> MarkerArray:
        # RViz draws a map well behind its true height, and the floor must not hide one.
        canvas, layout = self._canvas(-20), self.layout
        # RViz's Publish Point tool needs something under the pointer.
        if not self._area:
            floor = np.add(layout.framed, _BEYOND * layout.unit)
            canvas.triangles("floor", glyphs.rectangle(*floor), glyphs.BACKDROP)
        else:
            canvas.triangles("floor", glyphs.rectangle(*self._area.bounds), glyphs.FLOOR)
            canvas.rise()
            outline = self._area.corners.T
            ends = glyphs.segments_of(np.vstack([outline, outline[:1]]))
            canvas.segments("outline", ends, glyphs.EDGE, 0.25)
        if self._truth:
            scenery = build_scenery(self._config)
            for name, shapes, colour in (
                ("table tops", scenery.tops, glyphs.TABLE_TOP),
                ("furniture", scenery.furniture, glyphs.FURNITURE),
                ("walls", Shapes.of_walls(scenery.walls, scenery.thickness), glyphs.WALL),
            ):
                canvas.rise(levels=6)
                canvas.triangles(name, glyphs.filled(shapes), colour)
        # A real world goes on beyond the area, and must not show through the text.
        canvas.move_to(level=3)
        panel.draw_backdrop(canvas, layout)
        canvas.rise()
        has_lidar = any(sensor.input == "laser" for sensor in self._config.sensors.values())
        is_simulated = self._truth is not None
        panel.draw_legend(canvas, layout, is_simulated, has_lidar, has_robot(self._config))
        return canvas.message

    def estimates(self) -> MarkerArray:
        canvas = self._canvas(6)
        for track in self._tracks.tracks if self._tracks else ():
            centre = np.array([track.position.x, track.position.y])
            outline = glyphs.ellipse(centre, np.reshape(track.position_covariance, (2, 2)))
            # A vague estimate's ellipse is faint, or a few of them would hide everything else.
            opacity = np.clip(30 * canvas.unit / (np.ptp(outline, axis=0).max() or 1), 0.35, 1)
            colour = (*glyphs.ESTIMATE[:3], opacity)
            canvas.segments("95% ellipses", self._clipped(outline), colour, 0.25)
            canvas.line(
                "positions", glyphs.arc(centre, 1.3 * canvas.unit, sides=4), glyphs.ESTIMATE, 0.25
            )
            label = centre + np.array([2.4, 2.0]) * canvas.unit
            name = (
                f"{track.id}: {self._tags[track.id]}" if track.id in self._tags else str(track.id)
            )
            canvas.text("ids", label, name, glyphs.ESTIMATE, 2.4)
        return canvas.message

    def measurements(self) -> MarkerArray:
        canvas, budget = self._canvas(1), MAX_DRAWN_DETECTIONS
        for scan in self._scans.values():
            sensor, (x, y, yaw) = self._config.sensors[scan.sensor], scan.pose.tolist()
            view = min(sensor.field_of_view, TAU)
            reach = glyphs.arc((x, y), sensor.max_range, yaw, view, 96)
            outline = reach if view == TAU else np.vstack([(x, y), reach, (x, y)])
            canvas.segments("sensor's reach", self._clipped(outline), glyphs.EDGE, 0.1)
            false = self._false_ranges(scan)
            for k, measured in enumerate(scan.ranges[:budget]):
                distance = (measured - sensor.range_offset) / sensor.range_scale
                if scan.bearings:
                    end = Pose(x, y, yaw + scan.bearings[k]).compose(Pose(distance, 0.0))
                    line = np.linspace((x, y), end[:2], 24)
                else:
                    sides = round(np.clip(distance * view / canvas.unit / 1.5, 16, 240) / 2) * 2
                    line = glyphs.arc((x, y), distance, yaw, view, sides)
                if measured in false:
                    canvas.segments("clutter", self._clipped(line)[::2], glyphs.CLUTTER, 0.22)
                else:
                    canvas.segments("detections", self._clipped(line), glyphs.MEASURED, 0.16)
            budget = max(budget - len(scan.ranges), 0)
        return canvas.message

    def plan(self) -> MarkerArray:
        canvas = self._canvas(4)
        self._refusals.draw(canvas, self.robots, self.layout)
        for robot in self.robots:
            robot.draw(canvas, self.layout)
        return canvas.message

    def truth(self) -> MarkerArray:
        canvas = self._canvas(8)
        if self._truth:
            places = [(target.position.x, target.position.y) for target in self._truth.tracks]
            canvas.segments("targets", glyphs.crosses(places, 0.6 * canvas.unit), glyphs.TRUTH, 0.2)
            found = len(self._tracks.tracks) if self._tracks else 0
            caption = f"{_time(self._truth):.0f} s: {len(places)} targets, {found} estimated"
            panel.draw_score(canvas, self.layout, caption, self._errors, self._config.score.cutoff)
        return canvas.message

    def _canvas(self, level: float) -> Canvas:
        return Canvas(self._config.ros.map_frame, self.layout.unit, level)

    def _clipped(self, line: Array) -> Array:
        """Those of a line's segments that lie in the area."""
        ends = glyphs.segments_of(line)
        return ends[self._area.contains(ends.mean(axis=1).T)] if self._area else ends

    def _false_ranges(self, scan: FusedScan) -> list[float]:
        """Known only in simulation."""
        for clutter in reversed(self._clutter):
            if _source(clutter) == _source(scan) and clutter.header.stamp == scan.header.stamp:
                # A Range message carries single precision.
                return [*clutter.ranges, *np.array(clutter.ranges, np.float32).tolist()]
        return []


def _time(message: FusedScan | Tracks) -> float:
    return from_stamp(message.header.stamp)


def _source(scan: FusedScan) -> tuple[int, str, int]:
    return scan.robot, scan.sensor, scan.unit
