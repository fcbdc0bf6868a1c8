"""Writes small bags, and makes their messages. The tests of the nodes use this too."""

import math
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rosbags")
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

ROOT = Path(__file__).resolve().parents[2]
OWN_TYPES = {
    "phd_sensor_control/msg/RangeScan": (ROOT / "msg" / "RangeScan.msg").read_text(),
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
    "uwb/msg/Node": "uint16 id\nuint32 dis",
    "uwb/msg/Frame": "uwb/Node[] nodes",
    "uwb/msg/Tag": "uint8 id\nuwb/Node[] nodes\nstring[] names\nfloat32[] dis_arr",
    "uwb/msg/Tags": "uwb/Tag[] tags",
    # Of these two packages, only the fields that are read.
    "radar_msgs/msg/RadarReturn": "float32 range\nfloat32 azimuth\nfloat32 elevation",
    "radar_msgs/msg/RadarScan": "std_msgs/Header header\nradar_msgs/RadarReturn[] returns",
    "vision_msgs/msg/Box": "geometry_msgs/Pose center",
    "vision_msgs/msg/Result": "geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/msg/Detection3D": "vision_msgs/Result[] results\nvision_msgs/Box bbox",
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}
ODD_NUMBERS = (
    0.0,
    -0.0,
    1.0,
    -1.0,
    1e-40,
    1e-6,
    0.3,
    90.0,
    3e38,
    -3e38,
    math.nan,
    math.inf,
    -math.inf,
)
START = 1_700_000_000.0
POST = (3.0, 1.0)


def type_store(distribution=Stores.ROS2_JAZZY):
    store = get_typestore(distribution)
    for name, text in OWN_TYPES.items():
        store.register(get_types_from_msg(text, name))
    return store


STORE = type_store()


def build(kind, values, store=STORE):
    """A message from nested dictionaries. What they leave out is zero or empty."""

    def field(shape, value):
        node, details = shape
        if node == Nodetype.NAME:
            return build(details, value or {}, store)
        if node == Nodetype.BASE:
            blank = "" if details[0] == "string" else 0
            return blank if value is None else value
        item, length = details
        if isinstance(value, np.ndarray):
            return value.astype(item[1][0])
        items = [field(item, one) for one in ([None] * length if value is None else value)]
        is_numeric = item[0] == Nodetype.BASE and item[1][0] != "string"
        return np.array(items, dtype=item[1][0]) if is_numeric else items

    fields = store.fielddefs[kind][1]
    return store.types[kind](**{n: field(shape, values.get(n)) for n, shape in fields})


def header(time, frame):
    sec, nanosec = divmod(round(time * 1e6) * 1000, 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}


def _place(x, y, yaw, z):
    return {"x": x, "y": y, "z": z}, {"z": math.sin(yaw / 2), "w": math.cos(yaw / 2)}


def tf(time, parent, child, x=0.0, y=0.0, yaw=0.0, z=0.0):
    transform = dict(zip(("translation", "rotation"), _place(x, y, yaw, z), strict=True))
    link = {"header": header(time, parent), "child_frame_id": child, "transform": transform}
    return "tf2_msgs/msg/TFMessage", {"transforms": [link]}


def odometry(time, frame, x=0.0, y=0.0, yaw=0.0, z=0.0, variance=0.0):
    pose = dict(zip(("position", "orientation"), _place(x, y, yaw, z), strict=True))
    stated = {"pose": pose, "covariance": variance * np.eye(6).ravel()}
    values = {"header": header(time, frame), "child_frame_id": "base_link", "pose": stated}
    return "nav_msgs/msg/Odometry", values


def range_scan(time, frame, ranges, bearings=()):
    values = {"header": header(time, frame), "ranges": ranges, "bearings": bearings}
    return "phd_sensor_control/msg/RangeScan", values


def radio(time, distance, frame="antenna"):
    return "sensor_msgs/msg/Range", {"header": header(time, frame), "range": distance}


def cloud(time, frame, points):
    fields = [{"name": n, "offset": 4 * k, "datatype": 7, "count": 1} for k, n in enumerate("xyz")]
    data = np.frombuffer(np.asarray(points, "<f4").tobytes(), np.uint8)
    shape = {"height": 1, "width": len(points), "point_step": 12, "row_step": len(data)}
    return "sensor_msgs/msg/PointCloud2", {
        "header": header(time, frame),
        "fields": fields,
        "data": data,
        **shape,
    }


def _poses(points):
    return [{"position": dict(zip("xyz", map(float, point), strict=True))} for point in points]


def pose_array(time, frame, points):
    return "geometry_msgs/msg/PoseArray", {"header": header(time, frame), "poses": _poses(points)}


def detections(time, frame, points):
    """By turns with the place in the box, and in a result."""
    found = [
        {"bbox": {"center": pose}} if k % 2 else {"results": [{"pose": {"pose": pose}}]}
        for k, pose in enumerate(_poses(points))
    ]
    return "vision_msgs/msg/Detection3DArray", {"header": header(time, frame), "detections": found}


def radar_scan(time, frame, points):
    returns = [
        {
            "range": math.hypot(x, y, z),
            "azimuth": math.atan2(y, x),
            "elevation": math.atan2(z, math.hypot(x, y)),
        }
        for x, y, z in points
    ]
    return "radar_msgs/msg/RadarScan", {"header": header(time, frame), "returns": returns}


POINT_MESSAGES = {make.__name__: make for make in (cloud, pose_array, detections, radar_scan)}


def map_row(walls):
    origin = dict(zip(("position", "orientation"), _place(*walls.origin, 0.0), strict=True))
    (height, width), cells = walls.cells.shape, walls.cells.ravel()
    info = {"resolution": walls.resolution, "width": width, "height": height, "origin": origin}
    grid = {"header": header(START, "map"), "info": info, "data": cells}
    return START, "/map", ("nav_msgs/msg/OccupancyGrid", grid)


def drive_past_a_post(steps=30, frame="map", robot="", clock_error=0.0, delay=0.0):
    """Rows of when recorded, topic and message: a circling robot, and its sensor 0.5 m ahead."""
    yield START, f"{robot}/tf_static", tf(0.0, "base_link", "sensor", x=0.5, z=0.25)
    for step in range(steps + 1):
        time, turn = START + step / 10, step / 20
        stamp, x, y = time + clock_error, math.sin(turn), 1 - math.cos(turn)
        yield time + delay, f"{robot}/tf", tf(stamp, frame, "base_link", x, y, turn)
        yield time + delay, f"{robot}/odom", odometry(stamp, frame, x, y, turn)
        if step < steps:
            seen = (complex(*POST) - complex(x, y)) * np.exp(-1j * turn) - 0.5
            scan = range_scan(stamp, "sensor", [abs(seen)], [np.angle(seen)])
            yield time + delay + 0.01, f"{robot}/detections", scan


def arbitrary(rows, rng, share=0.1):
    """The same messages, with this share of their fields at values that no driver should send."""

    def spoil(value):
        if isinstance(value, np.ndarray) and value.dtype == np.uint8:
            noise = rng.integers(256, size=len(value), dtype=np.uint8)
            return np.where(rng.random(len(value)) < share, noise, value)[: cut(value)]
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items()}
        if isinstance(value, (list, tuple, np.ndarray)):
            return [spoil(item) for item in value[: None if len(value) == 36 else cut(value)]]
        if rng.random() > share:
            return value
        if isinstance(value, str):
            return str(rng.choice(["", "/", "map", "sensor", "base_link", "\N{SNOWMAN}"]))
        return (
            int(rng.choice([0, 1, 100]))
            if isinstance(value, int)
            else float(rng.choice(ODD_NUMBERS))
        )

    def cut(values):
        return rng.integers(len(values) + 1) if rng.random() < share else None

    return [(time, topic, (kind, spoil(values))) for time, topic, (kind, values) in rows]


def every_input(steps=12):
    """Sound messages of each type that the filter takes, and the settings that read them."""
    rows = list(drive_past_a_post(steps))
    for step in range(steps):
        time = START + step / 10
        stamped = {"header": header(time, "sensor")}
        limits = {"range_min": 0.1, "range_max": 9.0, "time_increment": 1e-3, "scan_time": 0.1}
        beams = {
            "angle_min": -1.0,
            "angle_increment": 0.03,
            "ranges": [4.0] * 30 + [2.0] * 5 + [4.0] * 30,
        }
        echo = {
            "range": 2.0,
            "min_range": 0.1,
            "max_range": 5.0,
            "field_of_view": 0.5,
            "variance": 0.01,
        }
        origin = dict(zip(("position", "orientation"), _place(-4.0, -4.0, 0.0, 0.0), strict=True))
        info = {"resolution": 4.0, "width": 2, "height": 2, "origin": origin}
        grid = {"header": header(time, "map"), "info": info, "data": [0, 0, 100, -1]}
        stated = odometry(time, "map", variance=0.01)[1]
        rows += [
            (time, "/scan", ("sensor_msgs/msg/LaserScan", {**stamped, **limits, **beams})),
            (time, "/sonar", ("sensor_msgs/msg/Range", {**stamped, **echo})),
            (time, "/radio", ("sensor_msgs/msg/Range", {**stamped, **echo})),
            (time, "/map", ("nav_msgs/msg/OccupancyGrid", grid)),
            (time, "/amcl_pose", ("geometry_msgs/msg/PoseWithCovarianceStamped", stated)),
        ]
    sensors = {
        "main": {"bearings": True},
        "lidar": {"input": "laser", "topics": ["scan"]},
        "sonar": {"input": "range", "returns": "nearest", "topics": ["sonar"]},
        "radio": {"input": "range", "returns": "one", "topics": ["radio"], "tags": ["A"]},
    }
    settings = {f"sensors.{n}.{key}": v for n, own in sensors.items() for key, v in own.items()}
    return sorted(rows, key=lambda row: row[0]), settings


def write_bag(path, rows, storage="sqlite3", store=STORE, compression="none"):
    """`storage` is sqlite3, mcap or ros1. Returns the path to give to `replay`."""
    if storage == "ros1":
        path, store = path.with_suffix(".bag"), type_store(Stores.ROS1_NOETIC)
        writer, serialise = rosbag1.Writer(path), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer, serialise = (
            rosbag2.Writer(path, version=9, storage_plugin=plugin),
            store.serialize_cdr,
        )
        if compression != "none":
            mode = rosbag2.CompressionMode[compression.upper()]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for time, topic, (kind, values) in sorted(rows, key=lambda row: row[0]):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            data = (
                values if isinstance(values, bytes) else serialise(build(kind, values, store), kind)
            )
            writer.write(connections[topic], round(time * 1e6) * 1000, data)
    return path
