"""Shared topics and stray clocks in bags, and what comes of following an error's advice."""

import math
import re
import shlex

import bag_support as bags
import numpy as np
import pytest
from bag_support import POST, START, drive_past_a_post, write_bag

from phd_sensor_control.config import config_from_flat, load_config, with_overrides
from phd_sensor_control.errors import RecordingError
from phd_sensor_control.overrides import assignment
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.recordings.bag_scans import BagScans

BEARINGS = {"sensors.main.bearings": True}
MOUNTS = {"left": (0.0, 1.0, 0.5), "right": (0.0, -1.0, -0.5)}


def read(path, config):
    with Bag(path) as bag:
        reader = BagScans(bag, config)
        return list(reader.scans), reader


def assert_all_see_the_post(scans, count, within=1e-5):
    seen = [
        complex(*s.pose[:2]) + s.ranges[0] * np.exp(1j * (s.pose.yaw + s.bearings[0]))
        for s in scans
    ]
    assert seen == pytest.approx([complex(*POST)] * count, abs=within)


def two_sensors(topic=lambda frame: f"/{frame}", in_tf=True):
    """Each is stamped a little before the last message of the other."""
    for lag, (frame, (x, y, yaw)) in enumerate(MOUNTS.items()):
        if in_tf:
            yield START, "/tf_static", bags.tf(0.0, "base_link", frame, x, y, yaw)
        seen = (complex(*POST) - complex(x, y)) * np.exp(-1j * yaw)
        for time in START + np.arange(1, 11) / 10:
            scan = bags.range_scan(time - lag / 50, frame, [abs(seen)], [np.angle(seen)])
            yield time + lag / 100, topic(frame), scan
    for time in START + np.arange(13) / 10 if in_tf else ():
        yield time, "/tf", bags.tf(time, "map", "base_link")


def test_two_frames_on_one_topic_are_two_units(tmp_path):
    path = write_bag(tmp_path / "bag", two_sensors(lambda frame: "/detections"))
    scans, reader = read(path, config_from_flat(BEARINGS))
    assert_all_see_the_post(scans, 20)
    assert ({scan.unit for scan in scans}, reader.notes) == ({0, 1}, [])


def test_two_frames_on_one_topic_both_have_that_topics_tag(tmp_path):
    tags = {"sensors.main.topics": ["other", "detections"], "sensors.main.tags": ["a", "b"]}
    rows = [*two_sensors(lambda frame: "/detections")]
    rows.append((START, "/other", bags.range_scan(START, "left", [], [])))
    scans, _ = read(write_bag(tmp_path / "bag", rows), config_from_flat(BEARINGS | tags))
    assert [scan.tags for scan in scans if len(scan.ranges)] == [("b",)] * 20


def test_one_mount_for_two_frames_is_named_and_never_used_for_both(tmp_path):
    path = write_bag(tmp_path / "bag", two_sensors(lambda frame: "/detections"))
    config = config_from_flat(BEARINGS | {"sensors.main.mounts": MOUNTS["left"]})
    scans, reader = read(path, config)
    assert_all_see_the_post(scans, 1)
    assert "delete sensors.main.mounts" in " ".join(reader.notes)


def test_the_sonar_example_takes_a_ring_on_one_topic(tmp_path):
    rows = [row for row in two_sensors() if "tf" in row[1]]
    rows += [
        (START + k / 20, "/ring", bags.radio(START + k / 20, 2.0, [*MOUNTS][k % 2]))
        for k in range(8)
    ]
    scans, reader = read(write_bag(tmp_path / "bag", rows), load_config("sonar"))
    assert [scan.pose for scan in scans] == [pytest.approx(mount) for mount in MOUNTS.values()] * 4
    assert "'sensors.sonar.topics=[/ring]' --set 'sensors.sonar.mounts=[]'" in reader.notes[0]


def restamped(rows, topic, stamp):
    for time, name, (kind, values) in rows:
        for part in values.get("transforms", [values]) if name in topic else ():
            part["header"] = bags.header(stamp(time), part["header"]["frame_id"])
        yield time, name, (kind, values)


@pytest.mark.parametrize("source", ["tf", "odometry"])
@pytest.mark.parametrize(
    ("topics", "stamp", "key"),
    [
        (["/detections"], lambda time: 0.0, "sensors.main.stamps"),
        (["/detections"], lambda time: 7.0, "sensors.main.stamps"),
        (["/detections"], lambda time: time - START + 2100, "sensors.main.stamps"),
        (["/detections"], lambda time: time + 9e6, "sensors.main.stamps"),
        (["/tf", "/odom"], lambda time: time - 8e6, "ros.pose_stamps"),
        (["/tf", "/odom"], lambda time: time + 5, "ros.pose_stamps"),
    ],
    ids=["zero", "stuck", "since boot", "months ahead", "poses months behind", "poses ahead"],
)
def test_stamps_that_share_no_clock_give_way_to_the_times_of_recording(
    tmp_path, source, topics, stamp, key
):
    path = write_bag(tmp_path / "bag", restamped(drive_past_a_post(), topics, stamp))
    scans, reader = read(path, config_from_flat(BEARINGS | {"ros.pose_source": source}))
    # Each scan was recorded 0.01 s after it was made.
    assert_all_see_the_post(scans, 30, within=0.03)
    assert [f"using --set {key}=arrival." in note for note in reader.notes] == [True]


def test_each_frame_on_a_topic_may_count_from_its_own_boot(tmp_path):
    rows = list(two_sensors(lambda frame: "/detections"))
    for time, topic, (_, values) in rows:
        if topic == "/detections" and values["header"]["frame_id"] == "right":
            values["header"] = bags.header(time - START + 50, "right")
    scans, _ = read(write_bag(tmp_path / "bag", rows), config_from_flat(BEARINGS))
    assert_all_see_the_post(scans, 20)


def test_stamps_that_share_another_clock_are_kept(tmp_path):
    path = write_bag(tmp_path / "bag", drive_past_a_post(clock_error=100 - START))
    scans, reader = read(path, config_from_flat(BEARINGS))
    assert (scans[0].time, reader.notes) == (100, [])


def without(rows, *topics):
    return [row for row in rows if row[1] not in topics]


def unlinked(rows):
    """Its tf has the robot, but not the sensor's frame."""
    rows = without(rows, "/odom", "/tf_static")
    return [*rows, (START, "/tf_static", bags.tf(0.0, "base_link", "mast", x=0.5))]


TWO = {"sensors.main.topics": ["left", "right"]}
APART = {
    f"sensors.{name}.{k}": v for name in MOUNTS for k, v in [("topics", [name]), ("bearings", True)]
}
OTHERS = {"sensors.main.topics": ["a", "b", "c"], "sensors.main.mounts": [0] * 9}


@pytest.mark.parametrize(
    ("rows", "settings", "option", "blanks", "count"),
    [
        (lambda: two_sensors(in_tf=False), BEARINGS | TWO, 0, ["0,1,0.5", "0,-1,-0.5"], 20),
        (lambda: two_sensors(in_tf=False), APART, 0, ["0,1,0.5", "0,-1,-0.5"], 20),
        (two_sensors, BEARINGS | OTHERS, 0, [], 20),
        (two_sensors, BEARINGS, 0, [], 10),
        (two_sensors, BEARINGS, 1, [], 10),
        (lambda: unlinked(drive_past_a_post()), BEARINGS, 0, ["mast"], 30),
        (lambda: unlinked(drive_past_a_post()), BEARINGS, 1, ["0.5,0,0"], 30),
        (
            lambda: drive_past_a_post(frame="odom"),
            BEARINGS | {"area.polygon": [0, 0, 9, 0, 0, 9]},
            0,
            [],
            30,
        ),
    ],
    ids=["no tf", "two sensors", "other topics", "left", "right", "frame", "mount", "map frame"],
)
def test_advice_that_is_followed_gives_right_scans(tmp_path, rows, settings, option, blanks, count):
    path, config = write_bag(tmp_path / "bag", rows()), config_from_flat(settings)
    with pytest.raises(RecordingError) as refusal:
        read(path, config)
    advice = re.search(r"Try (.*?)\. (Its|The) ", str(refusal.value))[1].split(" or ")[option]
    for blank in blanks:
        advice = re.sub("X,Y,YAW|FRAME", blank, advice, count=1)
    changes = dict(assignment(word) for word in shlex.split(advice) if word != "--set")
    assert_all_see_the_post(read(path, with_overrides(config, changes))[0], count)


def test_a_sonar_that_holds_its_echo_sees_nothing_but_still_marks_the_obstacle(tmp_path):
    rows = [row for row in drive_past_a_post(60) if "tf" in row[1]]
    readings = [*np.linspace(3.0, 2.0, 20), *[2.0] * 30, *[3.95] * 5]
    for step, reading in enumerate(readings):
        kind, values = bags.radio(START + step / 10, reading, "sensor")
        rows.append((START + step / 10, "/echo", (kind, values | {"max_range": 4.0})))
    config = load_config("sonar", {"sensors.sonar.topics": ["echo"], "sensors.sonar.mounts": []})
    scans, reader = read(write_bag(tmp_path / "bag", rows), config)
    held, saturated = scans[23:50], scans[50:]
    assert not any(len(s.ranges) for s in held)
    assert all(s.obstacles.size for s in held) and reader.skipped["held_readings"] >= len(held)
    assert not any(len(s.ranges) or s.obstacles.size for s in saturated)
    assert math.isclose(saturated[-1].horizon.distances[0], 3.9)
