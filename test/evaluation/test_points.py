"""Radars and detectors in bags: each type of message, any frame, and bad ones."""

import math

import bag_support as bags
import numpy as np
import pytest
from bag_support import START, write_bag
from scipy.spatial.transform import Rotation

from phd_sensor_control.config import config_from_flat, load_config
from phd_sensor_control.errors import RecordingError
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.recordings.bag_scans import BagScans

PERSON = np.array([4.0, 2.5, 1.0])
ROBOT, MOUNT = (1.0, 0.5, 0.4), np.array([0.2, 0.0, 1.5])
TILTED, OPTICAL = Rotation.from_euler("y", 0.5), Rotation.from_euler("ZX", [-np.pi / 2] * 2)
every_type = pytest.mark.parametrize("kind", bags.POINT_MESSAGES.values(), ids=bags.POINT_MESSAGES)


def rows_of(kind, places, turn=TILTED, frame="radar", steps=5):
    """A robot in the map, with a radar on it that sees these places (N, 3) of the map."""
    mount = bags.tf(0.0, "base_link", "radar", *MOUNT[:2], z=MOUNT[2])
    mount[1]["transforms"][0]["transform"]["rotation"] = dict(
        zip("xyzw", turn.as_quat(), strict=True)
    )
    rows = [(START, "/tf_static", mount), (START, "/tf_static", bags.tf(0.0, "map", "odom", 1.0))]
    on_robot = Rotation.from_euler("z", -ROBOT[2]).apply(np.subtract(places, [*ROBOT[:2], 0]))
    seen = {"radar": turn.inv().apply(on_robot - MOUNT), "map": places}
    seen["odom"] = np.subtract(places, [1, 0, 0])
    for time in START + np.arange(steps + 1) / 10:
        rows += [(time, "/tf", bags.tf(time, "odom", "base_link", 0.0, *ROBOT[1:]))]
        rows += [(time + 0.01, "/points", kind(time, frame, seen[frame]))]
    return rows


@pytest.fixture
def read(tmp_path):
    def scans(rows, settings=None):
        with Bag(write_bag(tmp_path / "bag", rows)) as bag:
            reader = BagScans(bag, load_config("radar", settings))
            return list(reader.scans), reader

    return scans


def places_in(scan):
    return complex(*scan.pose[:2]) + scan.ranges * np.exp(1j * (scan.bearings + scan.pose.yaw))


@every_type
@pytest.mark.parametrize("turn", [TILTED, OPTICAL], ids=["tilted", "optical"])
def test_points_are_placed_by_their_frame_and_floor_and_ceiling_are_left_out(read, kind, turn):
    scans, reader = read(rows_of(kind, [PERSON, (3.0, 0.5, 0.0), (6.0, 1.0, 2.8)], turn))
    assert (len(scans), reader.notes) == (6, [])
    assert places_in(scans[-1]) == pytest.approx([complex(*PERSON[:2])], abs=1e-5)
    assert scans[-1].pose.yaw == pytest.approx(ROBOT[2])


@pytest.mark.parametrize("frame", ["map", "odom"])
def test_a_detector_that_speaks_in_a_fixed_frame_still_looks_from_the_robot(read, frame):
    pair = [(4.0, 2.5, 0.0), (4.0, 2.9, 0.0)]
    scans, _ = read(rows_of(bags.pose_array, pair, frame=frame))
    assert scans[-1].pose == pytest.approx(ROBOT)
    assert places_in(scans[-1]) == pytest.approx([4 + 2.5j, 4 + 2.9j])


def test_an_optical_frame_that_tf_does_not_know_looks_along_z(read):
    message = bags.pose_array(START, "camera_optical_frame", [(-1.0, 0.2, 4.0)])
    (scan,), _ = read([(START, "/points", message)])
    assert places_in(scan) == pytest.approx([4 + 1j])


def test_points_on_a_mapped_wall_or_on_the_robot_are_no_target(read):
    walls = OccupancyMap.from_walls(np.array([[6.0, -5, 6.0, 5]]), 0.2, (-8, -8, 8, 8), 0.1)
    scans, _ = read(
        [*rows_of(bags.cloud, [PERSON, (5.9, 1.0, 1.0), (1.25, 0.6, 1.5)]), bags.map_row(walls)]
    )
    assert len(scans[-1].ranges) == 1


@pytest.mark.parametrize(
    ("place", "key", "cure"),
    [
        ((4, 2, 3), "heights", [0.1, 4]),
        ((30, 9, 1), "max_range", 40),
        ((-3, 0, 1), "field_of_view", 6.28),
    ],
)
def test_a_setting_that_leaves_out_every_point_is_named(read, tmp_path, place, key, cure):
    rows = rows_of(bags.cloud, [place], steps=25)
    assert f"sensors.radar.{key}" in " ".join(read(rows)[1].notes)
    with Bag(tmp_path / "bag") as bag:
        *_, last = BagScans(bag, load_config("radar", {f"sensors.radar.{key}": cure})).scans
    assert places_in(last) == pytest.approx([complex(*place[:2])], abs=1e-4)


@pytest.mark.parametrize("layout", ["<f4", ">f4", "<f8"])
def test_a_cloud_may_have_padded_rows_other_fields_and_gaps(read, layout):
    def organised(time, frame, points):
        rows = np.full((2, 3, 5), np.nan, dtype=layout)
        rows[1, 1, 1:4], rows[0, 0, 1:4], size = points[0], 0.0, rows.itemsize
        fields = [
            {"name": name, "offset": size * k, "datatype": 7 + (size == 8), "count": 1}
            for k, name in enumerate(["doppler", "x", "y", "z"])
        ]
        shape = {"height": 2, "width": 2, "point_step": 5 * size, "row_step": 15 * size}
        kind, values = bags.cloud(time, frame, points)
        data = np.frombuffer(rows.tobytes(), np.uint8)
        return kind, values | shape | {
            "fields": fields,
            "data": data,
            "is_bigendian": ">" in layout,
        }

    scans, _ = read(rows_of(organised, [PERSON]))
    assert places_in(scans[-1]) == pytest.approx([complex(*PERSON[:2])], abs=1e-5)


@pytest.mark.parametrize("field", ["", "returns.azimuth"])
def test_a_drivers_own_message_gives_its_bearings(tmp_path, field):
    own = {"message_type": "radar_msgs/msg/RadarScan", "range_field": "returns.range"}
    own |= {"bearing_field": field, "bearings": not field, "topics": ["points"]}
    config = config_from_flat({f"sensors.main.{key}": value for key, value in own.items()})
    rows = rows_of(bags.radar_scan, [(4.0, 2.5, MOUNT[2])], Rotation.identity())
    with Bag(write_bag(tmp_path / "bag", rows)) as bag:
        *_, last = BagScans(bag, config).scans
    assert places_in(last) == pytest.approx([4 + 2.5j], abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "count"), [(bags.cloud, 5_000), (bags.cloud, 300_000), (bags.pose_array, 3_001)]
)
def test_a_dense_cloud_is_refused_and_the_converter_named(read, kind, count):
    with pytest.raises(RecordingError, match="pointcloud_to_laserscan"):
        read(rows_of(kind, np.tile(PERSON, (count, 1)), steps=0))


@every_type
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("error")
def test_arbitrary_fields_are_dropped_counted_and_named(read, kind, seed):
    rng = np.random.default_rng(seed)
    rows = rows_of(kind, rng.normal(PERSON, 0.1, (4, 3)), steps=40)
    odd = [row for row in rows[6:] if row[1] == "/points"]
    bodies = [(t, topic, (k, {**v, "header": {}})) for t, topic, (k, v) in odd]
    spoilt = [
        (time, topic, (name, {**values, "header": sound[2][1]["header"]}))
        for (time, topic, (name, values)), sound in zip(
            bags.arbitrary(bodies, rng), odd, strict=True
        )
    ]
    scans, reader = read([row for row in rows if not any(row is own for own in odd)] + spoilt)
    dropped = reader.skipped.get("malformed_scans", 0)
    assert len(scans) + sum(reader.skipped.values()) == 41
    assert not dropped or "/points: dropped a scan: " in " ".join(reader.notes)
    tracker = Tracker(reader.config, rng)
    assert all(math.isfinite(e.position.sum()) for scan in scans for e in tracker.process(scan))
