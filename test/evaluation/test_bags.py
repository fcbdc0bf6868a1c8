"""Bags as users bring them: any format, other names, faults, and more than one robot."""

import csv
import json
import math
import sqlite3
import tracemalloc
from contextlib import closing, suppress
from pathlib import Path

import bag_support as bags
import numpy as np
import pytest
from bag_support import POST, START, drive_past_a_post, write_bag
from rosbags.typesys import Stores

from phd_sensor_control.cli import main
from phd_sensor_control.config import config_from_flat, load_config
from phd_sensor_control.errors import RecordingError
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.scan import ScanError
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.recordings.bag_scans import BagScans
from phd_sensor_control.recordings.recording import read_recording

SHARED = Path(__file__).resolve().parents[3] / "shared"
RELEASED = SHARED / "released" / "0.1.0"
SMALL = {"filter.particles_per_target": 200, "filter.birth_particles": 200}
BEARINGS = {"sensors.main.bearings": True}
RADIO = {"sensors.main.input": "range", "sensors.main.returns": "one"}
needs_shared = pytest.mark.skipif(not RELEASED.is_dir(), reason="needs the data in ../shared")


def scans_of(path, settings=BEARINGS):
    with Bag(path) as bag:
        reader = BagScans(bag, config_from_flat(settings))
        return list(reader.scans), reader


@pytest.fixture
def read(tmp_path):
    return lambda rows, *settings: scans_of(write_bag(tmp_path / "bag", rows), *settings)


def assert_all_see_the_post(scans, count=30):
    seen = [
        complex(*s.pose[:2]) + s.ranges[0] * np.exp(1j * (s.pose.yaw + s.bearings[0]))
        for s in scans
    ]
    assert seen == pytest.approx([complex(*POST)] * count)


def without(rows, *topics):
    return [row for row in rows if row[1] not in topics]


def final_positions(out):
    rows = list(csv.DictReader((out / "estimates.csv").read_text().splitlines()))
    return sorted((float(r["x"]), float(r["y"])) for r in rows if r["time"] == rows[-1]["time"])


@pytest.mark.parametrize("storage", ["sqlite3", "mcap", "ros1"])
def test_every_format_gives_scans_at_their_own_stamps(tmp_path, storage):
    path = write_bag(tmp_path / "bag", drive_past_a_post(), storage)
    scans, reader = scans_of(path)
    assert_all_see_the_post(scans)
    assert [scan.time for scan in scans] == [START + step / 10 for step in range(30)]
    assert (scans[0].height, reader.notes, reader.skipped) == (0.25, [], {})
    if storage != "ros1":
        (path / "metadata.yaml").unlink()
        for part in (path, *path.iterdir()):
            assert_all_see_the_post(scans_of(part)[0])


def test_a_bag_is_scored_against_a_truth_file_in_one_command(tmp_path):
    bag, out = write_bag(tmp_path / "bag", drive_past_a_post()), tmp_path / "out"
    (tmp_path / "t.csv").write_text(f"time,id,x,y\n{START},1,3,1\n{START + 9},1,3,1\n")
    (tmp_path / "c.yaml").write_text("sensors.main.bearings: true\n")
    files = ["--config", tmp_path / "c.yaml", "--truth", tmp_path / "t.csv", "--out", out]
    assert main(["replay", str(bag), *map(str, files)]) == 0
    scores = json.loads((out / "summary.json").read_text())["scores"]["second_half"]
    assert (scores["mota"], scores["ospa"]) == (1, pytest.approx(0, abs=0.2))


@pytest.mark.parametrize(
    ("frame", "absent", "settings", "said"),
    [
        ("odom", [], {}, "using --set ros.map_frame=odom."),
        ("odom", ["/odom"], {}, "using --set ros.map_frame=odom."),
        ("map", ["/tf"], {}, "using --set ros.pose_source=odometry."),
        ("map", ["/odom"], {"ros.pose_source": "odometry"}, "using --set ros.pose_source=tf."),
        ("map", [], {"sensors.main.topics": ["x"]}, "'sensors.main.topics=[/detections]'"),
    ],
)
def test_the_only_choice_that_can_work_is_taken_and_said(read, frame, absent, settings, said):
    scans, reader = read(without(drive_past_a_post(frame=frame), *absent), BEARINGS | settings)
    assert_all_see_the_post(scans)
    (note,) = reader.notes
    assert said in note


def test_a_robot_in_a_namespace_needs_no_settings(read):
    info = {"resolution": 1.0, "width": 1, "height": 1}
    grid = (START, "/tb4/map", ("nav_msgs/msg/OccupancyGrid", {"info": info, "data": [0]}))
    scans, reader = read([grid, *drive_past_a_post(robot="/tb4")])
    assert_all_see_the_post(scans)
    assert reader.walls.resolution == 1


def test_a_mount_that_the_bag_does_not_give_is_a_named_doubt(read):
    _, reader = read(without(drive_past_a_post(), "/tf", "/tf_static"))
    assert "otherwise set sensors.main.mounts" in reader.notes[1]


def test_a_sensor_with_no_frame_and_no_pose_stands_still(read):
    (scan,), reader = read([(START, "/detections", bags.radio(START, 2.0, ""))], RADIO)
    assert scan.pose == (0, 0, 0)
    assert "stand still" in reader.notes[1]


def test_localisation_that_starts_late_keeps_the_map_frame(read):
    late = [(START + t, "/tf", bags.tf(START + t, "map", "odom")) for t in np.arange(15, 21.0)]
    # RViz's camera is hung from the map from the start.
    view = (START, "/tf_static", bags.tf(START, "map", "robot1/phd_view"))
    scans, reader = read([view, *drive_past_a_post(200, "odom"), *late])
    assert_all_see_the_post(scans, 50)
    assert (reader.config.ros.map_frame, reader.skipped) == ("map", {"scans_without_a_pose": 150})


@pytest.mark.parametrize(("map_frame", "notes"), [("sensor", 0), ("map", 2)])
def test_a_fixed_sensor_needs_no_pose(read, map_frame, notes):
    rows = without(drive_past_a_post(), "/tf", "/tf_static", "/odom")
    scans, reader = read(rows, BEARINGS | {"ros.map_frame": map_frame})
    assert [scan.pose for scan in scans] == [(0, 0, 0)] * 30
    assert len(reader.notes) == notes


@pytest.mark.parametrize(
    ("change", "settings", "said"),
    [
        (
            lambda rows: [
                (t, to.replace("detections", side), m) for t, to, m in rows for side in "ab"
            ],
            {},
            r"'sensors.main.topics=\[/a\]' or --set 'sensors.main.topics=\[/b\]'",
        ),
        (list, {"sensors.main.input": "laser"}, "no sensor_msgs/msg/LaserScan on /detections"),
        (list, {"area.x": [0, 5], "area.y": [0, 5]}, "Try --set ros.map_frame=odom"),
        (lambda rows: without(rows, "/tf_static", "/odom"), {}, "mounts=.*are: base_link, odom"),
        (list, {"ros.require_map": True}, "no scan can be used.*ros.require_map is set"),
    ],
)
def test_otherwise_the_error_lists_the_bag_and_what_would_work(read, change, settings, said):
    with pytest.raises(RecordingError, match=said) as caught:
        read(change(drive_past_a_post(frame="odom")), BEARINGS | settings)
    assert "of tf2_msgs/msg/TFMessage" in str(caught.value)


@pytest.mark.parametrize("distribution", [Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
def test_a_bag_with_no_definitions_is_read_and_its_unknown_types_are_skipped(
    tmp_path, distribution
):
    rows = [
        (START, "/detections", bags.radio(START, 2.0, "map")),
        (START, "/x", ("uwb/msg/Node", {})),
    ]
    path = write_bag(tmp_path / "bag", rows, store=bags.type_store(distribution))
    with closing(sqlite3.connect(path / "bag.db3")) as database, database:
        database.execute("DROP TABLE message_definitions")
        database.execute("UPDATE schema SET schema_version = 3")
    assert scans_of(path / "bag.db3", RADIO)[0][0].ranges.tolist() == [2.0]


@pytest.mark.parametrize("storage", ["sqlite3", "mcap", "ros1"])
def test_a_cut_off_bag_gives_what_it_can_or_a_clear_error(tmp_path, storage):
    path = write_bag(tmp_path / "bag", drive_past_a_post(100), storage)
    file = path if storage == "ros1" else next(path.glob("bag.*"))
    whole = file.read_bytes()
    for share in (0.99, 0.9, 0.5, 0.01, 0):
        file.write_bytes(whole[: int(share * len(whole))])
        try:
            scans, reader = scans_of(path)
        except RecordingError as error:
            said = str(error)
        else:
            assert_all_see_the_post(scans, len(scans))
            said = "cut off" if len(scans) == 100 else " ".join(reader.notes)
        assert "cut off" in said


def test_bad_messages_are_counted_and_named_and_the_rest_are_used(read):
    time = START + 1.05
    kind, zero = bags.tf(time, "map", "base_link")
    zero["transforms"][0]["transform"]["rotation"] = {}
    scans, reader = read(
        [
            *drive_past_a_post(),
            (time, "/tf", (kind, zero)),
            (time + 1, "/tf", bags.tf(time + 3600, "map", "base_link")),
            (time, "/tf", (kind, b"\0\1\0\0junk")),
            (time, "/detections", bags.range_scan(time, "sensor", [1.0], [45.0])),
            (time, "/detections", bags.range_scan(time, "sensor", [1.0], [45.0])),
        ]
    )
    assert_all_see_the_post(scans)
    assert reader.skipped == {
        "unreadable_messages": 1,
        "malformed_scans": 1,
        "repeated_scans": 1,
        "malformed_poses": 2,
    }
    assert "radians, not degrees" in reader.notes[0]
    assert "cannot be read as tf2_msgs" in reader.notes[1]
    assert "stamped 3599.0 s ahead" in reader.notes[2]


@pytest.mark.parametrize(
    ("step", "said"), [(1.0, "radians, not degrees"), (1e-40, "e-41 rad is not usable")]
)
def test_a_lidar_with_impossible_angles_is_named(read, step, said):
    fields = {"header": bags.header(START, "map"), "angle_increment": step, "range_max": 9.0}
    row = (START, "/detections", ("sensor_msgs/msg/LaserScan", {**fields, "ranges": [2.0] * 360}))
    with pytest.raises(RecordingError, match=said):
        read([row], {"sensors.main.input": "laser"})


@pytest.mark.parametrize(("growth", "notes"), [(1, 1), (0, 0)], ids=["millimetres", "a code"])
def test_ranges_in_millimetres_are_named(read, growth, notes):
    rows = [(t, "/detections", bags.radio(t, 3000 + growth * t, "map")) for t in range(1, 20)]
    assert ["not millimetres" in note for note in read(rows, RADIO)[1].notes] == [True] * notes


def test_a_map_too_fine_to_cast_rays_on_is_refused(read):
    info = {"resolution": 1e-6, "width": 1, "height": 1}
    grid = (START, "/map", ("nav_msgs/msg/OccupancyGrid", {"info": info, "data": [0]}))
    _, reader = read([grid, *drive_past_a_post(2)])
    assert reader.walls is None
    assert "its resolution is 1e-06 m" in reader.notes[0]


def test_a_drivers_own_message_with_no_header_gives_one_scan_of_tagged_ranges(read):
    nodes = [{"id": 7, "dis": 2500}, {"id": 8, "dis": 0}, {"id": 9, "dis": 4000}]
    rows = [
        (START, "/odom", bags.odometry(START, "map", z=1.0, variance=0.04)),
        (START + 0.05, "/uwb", ("uwb/msg/Frame", {"nodes": nodes})),
        (START + 0.1, "/odom", bags.odometry(START + 0.1, "map", x=1.0, z=2.0, variance=0.09)),
    ]
    own = {"message_type": "uwb/Frame", "range_field": "nodes.dis", "range_unit": "mm"}
    settings = {f"sensors.main.{key}": value for key, value in own.items()}
    (scan,), reader = read(rows, settings | {"sensors.main.tag_field": "nodes.id"})
    assert (scan.time, scan.tags, scan.ranges.tolist()) == (START + 0.05, ("7", "9"), [2.5, 4.0])
    assert (scan.pose.x, scan.height, scan.position_std) == pytest.approx((0.5, 1.5, 0.2), abs=1e-5)
    with pytest.raises(RecordingError, match=r"no field nodes\.tag; there is dis, id"):
        scans_of(reader._bag.path, settings | {"sensors.main.tag_field": "nodes.tag"})


def test_each_topic_gives_its_tag_and_amcl_its_covariance(read):
    stated = (
        "geometry_msgs/msg/PoseWithCovarianceStamped",
        bags.odometry(START + 1, "map", variance=0.25)[1],
    )
    rows = [(START + 1, "/amcl_pose", stated), *without(drive_past_a_post(), "/detections")]
    rows += [
        (t, topic, bags.radio(t, 2.0, "sensor")) for t, topic in ((START, "/b"), (START + 2, "/a"))
    ]
    scans, _ = read(
        rows, RADIO | {"sensors.main.topics": ["a", "b"], "sensors.main.tags": ["A", "B"]}
    )
    assert [(s.tags, s.position_std, s.yaw_std) for s in scans] == [
        (("B",), 0, 0),
        (("A",), 0.5, 0.5),
    ]


def test_a_radio_with_a_topic_for_each_tag_is_advised_to_read_them_all(read):
    rows = without(drive_past_a_post(), "/detections")
    rows += [(START + 1, topic, bags.radio(START + 1, 2.0, "sensor")) for topic in ("/a", "/b")]
    advice = r"Try --set 'sensors.main.topics=\[/a,/b\]' --set 'sensors.main.tags=\[a,b\]'\."
    with pytest.raises(RecordingError, match=advice):
        read(rows, RADIO)


def test_a_sonars_echo_is_an_arc_of_obstacles_unless_it_is_the_robots_body(read):
    rows = [
        (t, "/detections", bags.radio(t, r, "map")) for t, r in ((1, 2.0), (2, 0.1), (3, math.inf))
    ]
    sonar = {
        "sensors.main.returns": "nearest",
        "sensors.main.field_of_view": 0.5,
        "robot.radius": 0.3,
    }
    (echo, empty), _ = read(rows, RADIO | sonar)
    x, y = echo.obstacles
    assert np.hypot(x, y) == pytest.approx(2.0)
    assert 0.2 < np.arctan2(y, x).max() < 0.25
    assert (empty.time, empty.obstacles.shape) == (3, (2, 0))


def team(**faults):
    """Each robot has its own tf topics, with frames that have no prefix."""
    first, third = (drive_past_a_post(robot=name) for name in ("/robot1", "/robot3"))
    return [*drive_past_a_post(robot="/robot2", **faults), *first, *third]


@pytest.mark.parametrize("clock_error", [2.0, -2.0, 3600.0, -3600.0])
def test_a_robot_with_a_wrong_clock_harms_no_other_and_is_named(read, clock_error):
    scans, reader = read(team(clock_error=clock_error), BEARINGS | {"robot.count": 3})
    for robot in (0, 2):
        assert_all_see_the_post([scan for scan in scans if scan.robot == robot])
    assert max(scan.time for scan in scans) < START + 3
    (note,) = reader.notes
    assert f"robot2's clock is {'ahead' if clock_error > 0 else 'behind'}" in note


def test_a_team_is_used_whole_where_the_recorders_clock_is_the_odd_one(read):
    rows = [(time + 500, *rest) for time, *rest in team()]
    assert_all_see_the_post(read(rows, BEARINGS | {"robot.count": 3})[0], 90)


def test_robots_that_share_tf_are_told_apart_by_the_prefix_of_their_frames(read):
    rows = [(START, "/robot1/tf_static", bags.tf(0.0, "base_link", "camera"))]
    for k in (1, 2):
        rows.append((START, "/tf", bags.tf(START, "map", f"robot{k}/base_link", x=k)))
        rows.append((START, f"/robot{k}/detections", bags.radio(START, 2.0, "")))
    scans, _ = read(rows, RADIO | {"robot.count": 2})
    assert [(scan.robot, scan.pose.x) for scan in scans] == [(0, 1), (1, 2)]


def test_late_scans_are_passed_on_and_delay_no_others(read):
    scans, _ = read(team(delay=0.45), BEARINGS | {"robot.count": 3})
    assert_all_see_the_post(scans, 90)
    assert [scan.robot for scan in scans[:11]] == [0, 2] * 5 + [1]


def test_memory_is_flat_over_a_bag_ten_times_as_long(tmp_path, monkeypatch):
    monkeypatch.setattr("phd_sensor_control.sensing.frames.KEPT", 12)
    peaks = []
    for steps in (30, 30, 300):  # The first fills the caches.
        with Bag(write_bag(tmp_path / str(len(peaks)), drive_past_a_post(steps))) as bag:
            reader = BagScans(bag, config_from_flat(BEARINGS))
            tracemalloc.start()
            assert sum(1 for _ in reader.scans) == steps
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("seed", range(12))
def test_arbitrary_field_values_give_finite_tracks_or_a_clear_error(tmp_path, seed):
    rows, settings = bags.every_input()
    rng, first_round = np.random.default_rng(seed), sum(row[0] < START + 0.1 for row in rows)
    rows[first_round:] = bags.arbitrary(rows[first_round:], rng, share=(0.03, 0.15)[seed % 2])
    settings |= SMALL | {"ros.pose_source": "odometry" if seed % 3 == 0 else "tf"}
    with Bag(write_bag(tmp_path / "bag", rows)) as bag:
        reader = BagScans(bag, config_from_flat(settings))
        tracker = Tracker(reader.config, rng)
        for scan in reader.scans:
            tracker.set_map(reader.walls)
            assert scan.obstacles is None or np.isfinite(scan.obstacles).all()
            with suppress(ScanError):
                tracker.process(scan)
            for estimate in tracker.estimates:
                assert np.isfinite([*estimate.state, *estimate.covariance.flat]).all()
            assert math.isfinite(tracker.expected_count)
    assert tracker.time >= START


@needs_shared
def test_all_that_release_0_1_0_stored_opens(tmp_path):
    configs = {path.stem: load_config(path) for path in (RELEASED / "config").iterdir()}
    assert len(configs) == 9
    recording = read_recording(RELEASED / "recording", configs["room"])
    assert (len(recording), recording.skipped, recording.notes) == (60, {}, [])
    config = load_config(RELEASED / "config" / "room.yaml", {"ros.pose_source": "odometry"})
    assert replay(RELEASED / "bag", config, tmp_path)["notes"] == []
    expected = [(8, 9), (11, 12), (12.5, 8.5)]
    np.testing.assert_allclose(final_positions(tmp_path), expected, atol=0.5)


@needs_shared
def test_a_real_robots_bag_gives_tracks_and_a_picture_with_the_shipped_example(tmp_path):
    summary = replay(SHARED / "bags" / "person_follower_demo", load_config("lidar"), tmp_path)
    assert (summary["scans"], summary["settings"]["ros.map_frame"]) == (214, "odom")
    assert final_positions(tmp_path)
    assert (tmp_path / "run.png").stat().st_size
