"""Between ROS messages and the core's types. A malformed message raises ValueError."""

from __future__ import annotations

import array
import math

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Quaternion, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from nav_msgs.msg import OccupancyGrid
from numpy.typing import ArrayLike
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from phd_sensor_control.msg import Coverage as CoverageMessage
from phd_sensor_control.msg import FusedScan, Intensity, RangeScan, Track

from ..config import Config
from ..filters.belief import Belief, Estimate, UndetectedGrid
from ..models.geometry import TAU, Array, Pose
from ..models.scan import Scan
from ..sensing.coverage import Coverage
from ..sensing.messages import check_frame, read_transform, seconds
from ..sensing.rigid import MAX_COORDINATE
from ..sensing.units import MAX_UNITS

# RViz and Nav2 read x, y and z as float32, whose steps are 0.5 m in a map frame as large as UTM.
_POINT = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("x64", "<f8"), ("y64", "<f8")], align=True
)
_DATATYPES = {4: PointField.FLOAT32, 8: PointField.FLOAT64}
_POINT_FIELDS = [
    PointField(name=name, offset=offset, datatype=_DATATYPES[kind.itemsize], count=1)
    for name, (kind, offset, *_) in (_POINT.fields or {}).items()
]

_VIEW = ("start", "width", "min_range", "max_range")
_MOST_TARGETS = 50_000
"""Ten times the most detections in a scan. The planner's memory grows with the count."""


def to_stamp(time: float) -> Time:
    """At today's dates a float resolves only 240 ns, so pass a stamp on where there is one."""
    whole = math.floor(time)
    carry, nanoseconds = divmod(round((time - whole) * 10**9), 10**9)
    return Time(sec=whole + carry, nanosec=nanoseconds)


from_stamp = seconds


def to_header(time: float, frame: str) -> Header:
    return Header(stamp=to_stamp(time), frame_id=frame)


def to_floats(values: ArrayLike) -> array.array[float]:
    """For a float64[] field. rclpy takes this type whole, and checks any other item by item."""
    return array.array("d", np.asarray(values, dtype=np.float64).tobytes())


def to_quaternion(yaw: float) -> Quaternion:
    return Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))


def to_pose(pose: Pose) -> PoseMessage:
    position = Point(x=float(pose.x), y=float(pose.y))
    return PoseMessage(position=position, orientation=to_quaternion(pose.yaw))


def from_pose(message: PoseMessage) -> Pose:
    return read_transform(message.position, message.orientation).pose


def to_points(points: Array, header: Header) -> PointCloud2:
    """From (2, N)."""
    rows = np.zeros(points.shape[1], dtype=_POINT)
    rows["x"], rows["y"] = rows["x64"], rows["y64"] = points
    return PointCloud2(
        header=header,
        height=1,
        width=len(rows),
        fields=_POINT_FIELDS,
        point_step=rows.itemsize,
        row_step=rows.nbytes,
        data=array.array("B", rows.tobytes()),
        is_dense=True,
    )


def to_coverage(coverage: Coverage, frame: str) -> CoverageMessage:
    return CoverageMessage(
        header=to_header(coverage.time, frame),
        sensor=coverage.sensor,
        unit=coverage.unit,
        pose=np.array(coverage.pose, dtype=np.float64),
        mount=np.array(coverage.mount, dtype=np.float64),
        **{name: float(getattr(coverage, name)) for name in _VIEW},
        keeps_to_rep_117=coverage.keeps_to_rep_117,
        depths=to_floats(coverage.depths),
        obstacles=to_floats(coverage.obstacles),
    )


def from_coverage(message: CoverageMessage, config: Config) -> Coverage:
    check_frame(message, config.ros.map_frame)
    sensor, view = config.sensors.get(message.sensor), [getattr(message, name) for name in _VIEW]
    if sensor is None or message.unit >= len(sensor.topics) + MAX_UNITS:
        raise ValueError("its sensor is not in this node's settings")
    numbers = np.concatenate([message.pose, message.mount, view, message.obstacles])
    if not (np.abs(numbers) < MAX_COORDINATE).all():
        raise ValueError("it holds a number that is not finite")
    if not (message.depths and 1e-9 < message.width <= 2 * TAU / len(message.depths)):
        raise ValueError("its beams have no width, or span more than two turns")
    return Coverage(
        from_stamp(message.header.stamp),
        message.sensor,
        message.unit,
        Pose(*message.pose.tolist()),
        Pose(*message.mount.tolist()),
        message.start,
        message.width,
        message.min_range,
        message.max_range,
        message.keeps_to_rep_117,
        np.array(message.depths),
        np.reshape(message.obstacles, (2, -1)),
    )


def to_range_scan(scan: Scan, frame: str) -> RangeScan:
    return RangeScan(
        header=to_header(scan.time, frame),
        ranges=to_floats(scan.ranges),
        bearings=to_floats(() if scan.bearings is None else scan.bearings),
    )


def to_fused_scan(scan: Scan, header: Header) -> FusedScan:
    return FusedScan(
        header=header,
        robot=scan.robot,
        sensor=scan.sensor,
        unit=scan.unit,
        pose=np.array(scan.pose, dtype=np.float64),
        ranges=to_floats(scan.ranges),
        bearings=to_floats(() if scan.bearings is None else scan.bearings),
    )


def to_track(estimate: Estimate) -> Track:
    (x, y), (vx, vy) = map(float, estimate.position), map(float, estimate.velocity)
    return Track(
        id=int(estimate.id),
        existence=float(estimate.existence),
        position=Point(x=x, y=y, z=float(estimate.height)),
        velocity=Vector3(x=vx, y=vy),
        position_covariance=estimate.covariance[:2, :2].astype(np.float64).ravel(),
        state=to_floats(estimate.state),
        covariance=to_floats(estimate.covariance),
    )


def from_track(track: Track) -> Estimate:
    """With no label, and with no tag, which `companions` adds."""
    if not 0 <= track.existence <= 1 + 1e-3:
        raise ValueError("it holds a track whose existence is no probability")
    state = _finite(track.state)
    covariance = _finite(track.covariance).reshape(state.size, state.size)
    velocity = _finite([track.velocity.x, track.velocity.y])
    height = float(_finite(track.position.z))
    return Estimate(track.id, state, covariance, velocity, track.existence, height=height)


def to_intensity(belief: Belief, header: Header) -> Intensity:
    message = Intensity(
        header=header,
        filter=belief.filter,
        dimension=len(belief.states),
        states=to_floats(belief.states),
        weights=to_floats(belief.weights),
        group_sizes=array.array("q", belief.group_sizes.astype(np.int64).tobytes()),
        count_distribution=to_floats(belief.count_distribution),
        tracks=[to_track(estimate) for estimate in belief.estimates],
    )
    if (grid := belief.undetected) is not None:
        message.undetected = to_floats(grid.mass)
        message.undetected_columns = grid.mass.shape[1]
        message.undetected_origin = np.array(grid.origin, dtype=np.float64)
        message.undetected_resolution = float(grid.resolution)
        message.undetected_ceiling = float(grid.ceiling)
    return message


def from_intensity(message: Intensity) -> Belief:
    weights, group_sizes = _finite(message.weights), np.array(message.group_sizes, dtype=np.intp)
    if group_sizes.sum() != weights.size or (group_sizes <= 0).any() or (weights < 0).any():
        raise ValueError("its particles, weights and groups do not agree")
    if weights.sum() > _MOST_TARGETS:
        raise ValueError(f"it holds more than {_MOST_TARGETS} targets")
    if message.dimension < 2 or any(len(t.state) != message.dimension for t in message.tracks):
        raise ValueError("its particles and tracks do not have the same states, x and y first")
    undetected = None
    if message.undetected:
        x, y = _finite(message.undetected_origin).tolist()
        if not 0 < message.undetected_resolution < math.inf:
            raise ValueError("its undetected grid has no resolution")
        mass = _finite(message.undetected).reshape(-1, message.undetected_columns)
        undetected = UndetectedGrid(
            (x, y), message.undetected_resolution, mass, message.undetected_ceiling
        )
    return Belief(
        time=from_stamp(message.header.stamp),
        filter=message.filter,
        states=_finite(message.states).reshape(message.dimension, weights.size),
        weights=weights,
        group_sizes=group_sizes,
        count_distribution=_finite(message.count_distribution),
        estimates=tuple(from_track(track) for track in message.tracks),
        undetected=undetected,
    )


def to_grid(cells: Array, resolution: float, origin: Pose, header: Header) -> OccupancyGrid:
    grid = OccupancyGrid(header=header, data=array.array("b", cells.astype(np.int8).tobytes()))
    grid.info.height, grid.info.width = cells.shape
    grid.info.resolution = float(resolution)
    grid.info.origin = to_pose(origin)
    return grid


def to_undetected_grid(grid: UndetectedGrid, header: Header) -> OccupancyGrid:
    """0 where the sensors have just looked, up to 100 where they never have."""
    cells = np.rint(100 * np.minimum(grid.mass / max(grid.ceiling, 1e-300), 1.0))
    return to_grid(cells, grid.resolution, Pose(*grid.origin), header)


def _finite(values: ArrayLike) -> Array:
    numbers = np.array(values, dtype=np.float64)
    # Squared distances must stay finite too.
    if not (np.abs(numbers) < 1e100).all():
        raise ValueError("it holds a number that is not finite")
    return numbers
