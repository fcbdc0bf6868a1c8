"""Places in space: a radar's cloud or returns, or the objects that a detector lists."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ...models.geometry import Array
from ...models.scan import Scan, ScanError
from ..bodies import MAX_POINTS, Bodies
from ..messages import own_frame
from ..repeats import Repeats
from ..rigid import MAX_COORDINATE
from .decoder import Decoder, Scene

MAX_BYTES = 1_000_000
"""Of a message before it is unpacked, which for a long list of objects takes seconds."""
TOO_DENSE = (
    f"it is too large for the at most {MAX_POINTS} points of a radar or a detector; for a 3-D "
    "lidar or a depth camera's own cloud, run pointcloud_to_laserscan and use the lidar example"
)
_NUMBER_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=1))
"""By the `datatype` of a PointField."""
_LISTS = ("poses", "detections", "returns")
_LEVEL = 0.5
"""An axis whose z is beyond this points up or down."""
_UPRIGHT = 0.99
_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_MEMORY, _OFTEN = 20, 0.6
"""Messages, and the share of them whose points a setting leaves out before that is named."""


class PointDecoder(Decoder):
    def reset(self) -> None:
        self._repeats, self._left_out = Repeats(self._sensor), defaultdict[str, float](float)
        self._bodies = Bodies(self.settings.target_size)

    def check_size(self, message: Any) -> None:
        listed = sum(len(getattr(message, name, ())) for name in _LISTS)
        if listed + getattr(message, "width", 0) * getattr(message, "height", 0) > MAX_POINTS:
            raise ScanError(TOO_DENSE)

    @property
    def _fault(self) -> str:
        for name, share in self._left_out.items():
            if share > _OFTEN:
                setting = f"sensors.{self.unit.sensor}.{name}"
                return (
                    f"its points often lie outside {setting}; check that, and where the sensor is"
                )
        return self._repeats.finding

    def _read(self, message: Any, scene: Scene) -> Scan | None:
        points, placement = _points(message), scene.placement
        is_sound = (np.abs(points) < MAX_COORDINATE).all(axis=0)
        if points.size and not is_sound.any():
            raise ScanError("none of its points is finite")
        is_cloud = not any(hasattr(message, name) for name in _LISTS[:2])
        # Drivers pad a cloud with points at the origin.
        points, frame = (
            points[:, is_sound & points.any(axis=0)],
            (scene.frame or placement).in_space,
        )
        if "optical" in own_frame(message) and frame.rotation[2, 2] > _UPRIGHT:
            points = _FROM_OPTICAL @ points  # Nothing has said how its frame is turned.
        x, y, z = frame.apply(points)
        pose = placement.pose._replace(yaw=_heading(placement.in_space.rotation))
        offsets = (x - pose.x + 1j * (y - pose.y)) * np.exp(-1j * pose.yaw)
        ranges, bearings = self._noted(np.abs(offsets)), np.angle(offsets)
        # A detector that works in the plane leaves z at zero.
        is_flat = (points[2] == 0) & (scene.frame is not None) & (not is_cloud)
        heights = np.where(is_flat, np.nan, z - scene.floor)
        kept = self._in_view(ranges, bearings, heights, placement.height - scene.floor, is_cloud)
        if is_cloud:
            kept &= (
                np.hypot(*scene.mount.apply(np.array([offsets.real, offsets.imag])))
                > self.body_radius
            )
        if is_cloud and scene.walls is not None:
            kept &= scene.walls.wall_distance(np.array([x, y])) > self._laser.wall_margin
        scan = Scan(placement.time, pose, ranges[kept], bearings[kept], self.unit.sensor)
        fresh, self.held_readings = self._repeats.fresh(scan), self._repeats.count
        return self._bodies.find(fresh) if fresh and is_cloud else fresh

    def _in_view(
        self, ranges: Array, bearings: Array, heights: Array, own_height: float, is_cloud: bool
    ) -> Array:
        sensor, (low, high) = self._sensor, self.settings.heights or (-math.inf, math.inf)
        # A sensor that is not known to be above the floor cannot say which points are on it.
        low = low if own_height > low else -math.inf
        tests = {
            "heights": ~((heights < low) | (heights > high)),
            "max_range": ranges <= sensor.reach,
            "field_of_view": np.abs(bearings)
            <= sensor.field_of_view / 2 + 3 * sensor.bearing_noise,
        }
        for name, passed in tests.items() if len(ranges) else ():
            # A cloud always has strays, but each thing that a detector lists is a target.
            lost = float(not passed.any() if is_cloud else not passed.all())
            self._left_out[name] += (lost - self._left_out[name]) / _MEMORY
        return np.asarray(np.all(list(tests.values()), axis=0))


def _heading(rotation: Array) -> float:
    """Where the sensor faces. A camera's optical frame has z forwards and y down (REP 103)."""
    x, y, _ = rotation[:, 2 if rotation[2, 1] < -_LEVEL else 0]
    return math.atan2(y, x)


def _points(message: Any) -> Array:
    """(3, N) In the message's frame."""
    if hasattr(message, "fields"):
        return _of_cloud(message)
    if hasattr(message, "returns"):
        rows = [(each.range, each.azimuth, each.elevation) for each in message.returns]
        ranges, azimuths, elevations = np.reshape(rows, (-1, 3)).T.astype(float)
        with np.errstate(invalid="ignore"):
            flat, up = ranges * np.cos(elevations), ranges * np.sin(elevations)
            return np.array([flat * np.cos(azimuths), flat * np.sin(azimuths), up])
    if hasattr(message, "poses"):
        places = [pose.position for pose in message.poses]
    else:
        places = [_place(detection) for detection in message.detections]
    return np.reshape([(place.x, place.y, place.z) for place in places], (-1, 3)).T.astype(float)


def _place(detection: Any) -> Any:
    """Some detectors fill in only the box, and others only a result's pose."""
    centre = detection.bbox.center.position
    if (centre.x, centre.y, centre.z) == (0, 0, 0) and len(detection.results):
        return detection.results[0].pose.pose.position
    return centre


def _of_cloud(cloud: Any) -> Array:
    if not cloud.width * cloud.height:
        return np.zeros((3, 0))
    fields, columns = {field.name.lower(): field for field in cloud.fields}, []
    if not {"x", "y"} <= fields.keys():
        raise ScanError(f"it has no fields x and y, only {', '.join(list(fields)[:20]) or 'none'}")
    # Some drivers leave the length of a row at zero.
    shape = cloud.height, cloud.width
    strides = max(cloud.row_step, cloud.width * cloud.point_step), cloud.point_step
    for field in (fields[name] for name in "xyz" if name in fields):
        if field.datatype not in _NUMBER_TYPES:
            raise ScanError(f"its field {field.name} has the unknown datatype {field.datatype}")
        kind = np.dtype("<>"[bool(cloud.is_bigendian)] + _NUMBER_TYPES[field.datatype])
        size = (cloud.height - 1) * strides[0] + cloud.width * cloud.point_step
        if field.offset + kind.itemsize > cloud.point_step or size > len(cloud.data):
            raise ScanError("its data is shorter than its size and its fields say")
        with np.errstate(invalid="ignore"):
            columns.append(np.ndarray(shape, kind, cloud.data, field.offset, strides).astype(float))
    return np.reshape([*columns, np.zeros(shape)][:3], (3, -1))
