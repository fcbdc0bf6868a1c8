"""Fixed anchors, and several antennas on one robot, in settings, bags and recordings."""

import csv
import math
from dataclasses import replace
from pathlib import Path

import bag_support as bags
import numpy as np
import pytest
from bag_support import START, drive_past_a_post, write_bag

from phd_sensor_control.config import ConfigError, load_config
from phd_sensor_control.control.planner import Planner
from phd_sensor_control.errors import RecordingError
from phd_sensor_control.evaluation.plots.run import RunPicture
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.recordings.bag_scans import BagScans
from phd_sensor_control.recordings.recording import read_recording
from phd_sensor_control.recordings.writer import write_recording
from phd_sensor_control.sensing.source import build_sources
from phd_sensor_control.simulation.simulation import Simulation

MOVING = Path(__file__).resolve().parents[3] / "shared" / "recordings" / "moving"
needs_shared = pytest.mark.skipif(not MOVING.is_dir(), reason="needs the data in ../shared")
PLACES = {"0": (0.0, 0.0, 2.5), "1": (8.0, 0.0, 0.5), "2": (8.0, 6.0, 2.5), "3": (0.0, 6.0, 0.5)}
LISTED = [f"{name} {x} {y} {z}" for name, (x, y, z) in PLACES.items()]
TAG = (3.0, 2.0, 1.0)
DISTANCES = {name: round(math.dist(place, TAG), 3) for name, place in PLACES.items()}
TIMES = [START + step / 10 for step in range(1, 4)]
IN_TF = [(START, "/tf_static", bags.tf(0, "map", n, x, y, z=z)) for n, (x, y, z) in PLACES.items()]
PLACED = "time,range,sensor_x,sensor_y,sensor_z,tag\n"
STILL_ROBOT = "time,x,y,yaw\n0,0,0,0\n99,0,0,0\n"


def configured(example="anchors", more=(), **radio):
    return load_config(example, {f"sensors.radio.{k}": v for k, v in radio.items()} | dict(more))


@pytest.fixture
def from_bag(tmp_path):
    def read(rows, config):
        with Bag(write_bag(tmp_path / "bag", rows)) as bag:
            reader = BagScans(bag, config)
            return list(reader.scans), reader

    return read


@pytest.fixture
def from_csv(tmp_path):
    def read(detections, config=None, poses=""):
        (tmp_path / "detections.csv").write_text(detections)
        if poses:
            (tmp_path / "poses.csv").write_text(poses)
        return read_recording(tmp_path, config or configured("radio"))

    return read


def ranges_by_frame(topic="/range"):
    return [
        (time, topic.format(name), bags.radio(time, distance, name))
        for time in TIMES
        for name, distance in DISTANCES.items()
    ]


def placed_rows(times=(0.1, 0.2, 0.3)):
    return "".join(
        f"{time},{DISTANCES[name]},{x},{y},{z},7\n"
        for time in times
        for name, (x, y, z) in PLACES.items()
    )


def assert_from_the_anchors(scans, tags=("7",), ids=tuple(PLACES)):
    assert [(*scan.pose[:2], scan.height) for scan in scans] == [*PLACES.values()] * 3
    assert [scan.ranges[0] for scan in scans] == pytest.approx([*DISTANCES.values()] * 3)
    assert [scan.anchor for scan in scans] == [*ids] * 3
    assert {scan.tags for scan in scans} == {tags}
    assert len({scan.unit for scan in scans}) == len({(s.unit, s.anchor) for s in scans}) == 4


@pytest.mark.parametrize(
    ("radio", "said"),
    [
        ({"anchors": ["a 1 2"]}, "'a 1 2' must be 'ID X Y Z'"),
        ({"anchors": ["a 1"]}, "'a 1' must be 'ID X Y Z'"),
        ({"anchors": ["a 1,5 2,5 3"]}, "must be 'ID X Y Z'"),
        ({"anchors": ["a 1 2 3m"]}, "'a 1 2 3m': must be a number"),
        ({"anchors": ["a 1 2 nan"]}, "must be finite"),
        ({"anchors": ["16", "0x10"]}, "0x10 is listed twice"),
        ({"anchors": list(map(str, range(1001)))}, "there can be 1000"),
        ({"returns": "nearest"}, "only a radio has them"),
        ({"mounts": [0, 0, 0]}, "mounts: anchors are on no robot"),
        ({"anchor_field": "id"}, "needs anchors and a message_type"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(radio, said):
    with pytest.raises(ConfigError, match=rf"sensors\.radio\..*{said}"):
        configured(**radio)


def test_the_simulator_and_peers_refuse_anchors_and_a_team_reads_them_once():
    with pytest.raises(ConfigError, match="the simulator has no fixed anchors"):
        Simulation(configured(), 0)
    with pytest.raises(ConfigError, match="peers cannot share them"):
        build_sources(configured(more={"team.fusion": "peer"}), str)
    assert [s.topic for s in build_sources(configured(more={"robot.count": 2}), str)] == ["range"]


@pytest.mark.parametrize("topic", ["/range", "/a{}"], ids=["one topic", "a topic for each"])
@pytest.mark.parametrize(
    ("anchors", "links"),
    [(LISTED, []), (list(PLACES), IN_TF), ([], IN_TF)],
    ids=["listed", "listed and in tf", "only in tf"],
)
def test_a_frame_names_the_anchor(from_bag, topic, anchors, links):
    topics = list(dict.fromkeys(topic.format(name) for name in PLACES))
    config = configured(anchors=anchors, topics=topics, tags=["7"] * len(topics))
    scans, reader = from_bag(links + ranges_by_frame(topic), config)
    assert_from_the_anchors(scans)
    assert (reader.notes, reader.skipped) == ([], {})


def test_frames_name_the_anchor_of_each_topic(from_bag):
    rows = [(t, f"/a{n}", bags.radio(t, r, "uwb")) for t in TIMES for n, r in DISTANCES.items()]
    config = configured(anchors=LISTED, topics=[f"a{n}" for n in PLACES], frames=list(PLACES))
    assert_from_the_anchors(from_bag(rows, config)[0], tags=None)


OWN = {
    "id": 7,
    "nodes": [{"id": int(name), "dis": round(1000 * r)} for name, r in DISTANCES.items()],
    "names": [*PLACES, "unused"],
    "dis_arr": [*DISTANCES.values(), 0.0],
}


@pytest.mark.parametrize("above", ["", "tags."], ids=["one tag", "all tags"])
@pytest.mark.parametrize(
    ("ranges", "ids", "unit"),
    [("nodes.dis", "nodes.id", "mm"), ("dis_arr", "names", "m"), ("dis_arr", "INDEX", "m")],
)
def test_a_tags_own_message_gives_a_scan_for_each_anchor(from_bag, above, ranges, ids, unit):
    message = ("uwb/msg/Tags", {"tags": [OWN, {**OWN, "id": 8}]}) if above else ("uwb/msg/Tag", OWN)
    config = configured(
        anchors=LISTED,
        message_type=message[0],
        range_field=above + ranges,
        range_unit=unit,
        anchor_field=ids if ids == "INDEX" else above + ids,
        tag_field=above + "id",
    )
    scans, reader = from_bag([(time, "/range", message) for time in TIMES], config)
    assert_from_the_anchors(scans, ("7", "8") if above else ("7",))
    assert (reader.notes, reader.skipped) == ([], {})


def test_an_id_may_be_hexadecimal_and_have_a_frame_and_unknown_ones_are_named(from_bag):
    nodes = [{"id": name, "dis": 2} for name in (5, 0x6958, 6, 9)]
    config = configured(
        anchors=["0x6958 roof", "9 cellar"],
        message_type="uwb/Frame",
        range_field="nodes.dis",
        anchor_field="nodes.id",
    )
    rows = [(START, "/tf", bags.tf(START, "map", "roof", 1.0, 2.0, z=3.0))]
    rows += [(time, "/range", ("uwb/msg/Frame", {"nodes": nodes})) for time in TIMES]
    scans, reader = from_bag(rows, config)
    assert [(s.anchor, *s.pose[:2], s.height) for s in scans] == [("0x6958", 1, 2, 3)] * 3
    assert reader.skipped == {"scans_of_unknown_anchors": 6, "scans_without_a_pose": 3}
    assert "sensors.radio.anchors has no '5', '6'" in " ".join(reader.notes)
    assert "no transform from map to cellar" in " ".join(reader.notes)


@pytest.mark.parametrize(
    ("radio", "said"),
    [
        ({"anchor_field": "names"}, "it has 4 ranges and 5 anchors"),
        ({"anchor_field": "INDEX", "range_field": "id"}, "id is no array"),
        ({"anchor_field": "dis_arr"}, "neither text nor whole numbers"),
        ({"tag_field": "id"}, "anchors has no ''"),
    ],
)
def test_fields_that_do_not_fit_are_named(from_bag, radio, said):
    config = configured(**{"message_type": "uwb/Tag", "range_field": "nodes.dis", **radio})
    with pytest.raises(RecordingError, match=said):
        from_bag([(START, "/range", ("uwb/msg/Tag", OWN))], config)


@pytest.mark.parametrize("absent", ["/odom", "/tf"])
def test_antennas_and_anchors_may_share_one_topic(from_bag, absent):
    rows = [row for row in drive_past_a_post(5) if row[1] not in (absent, "/detections")]
    rows += [(START, "/tf_static", bags.tf(0, "base_link", "rear", -0.5)), *IN_TF]
    rows += [
        (t, "/range", bags.radio(t, 2.0, frame)) for t in TIMES for frame in ("sensor", "rear")
    ]
    scans, _ = from_bag(rows + ranges_by_frame(), configured("radio", tags=["7"]))
    assert_from_the_anchors([scan for scan in scans if scan.anchor])
    front, rear = scans[0::6], scans[1::6]
    assert [a.pose.distance_to(b.pose) for a, b in zip(front, rear, strict=True)] == pytest.approx(
        [1.0] * 3
    )
    assert [scan.unit for scan in scans] == [0, 1, 2, 3, 4, 5] * 3
    assert not any(scan.anchor for scan in front + rear)


def test_a_frame_on_the_robot_is_no_anchor(from_bag):
    rows = [*drive_past_a_post(5), (START + 0.1, "/range", bags.radio(START + 0.1, 2.0, "sensor"))]
    with pytest.raises(RecordingError, match="sensor is the map's frame or on the robot"):
        from_bag(rows, configured(anchors=["sensor"]))


def test_anchors_that_overtake_each_other_on_one_topic_are_all_used(from_bag):
    rows = [
        (START + 1 + k / 100, "/range", bags.radio(START - k / 100, 2, str(k))) for k in range(4)
    ]
    assert len(from_bag(rows, configured(anchors=LISTED))[0]) == 4


def test_the_planner_imagines_no_anchor_on_the_robot():
    config = configured()
    sensors = {**config.sensors, "own": configured("radio").sensors["radio"]}
    planner = Planner(replace(config, sensors=sensors), np.random.default_rng(0))
    assert [sensor.settings for sensor, _ in planner._model.payload] == [sensors["own"]]


@pytest.mark.parametrize("example", ["anchors", "radio"])
@pytest.mark.parametrize("poses", ["", STILL_ROBOT], ids=["no poses", "a robot in name only"])
def test_each_place_in_a_recording_is_one_anchor(from_csv, example, poses):
    scans = from_csv(PLACED + placed_rows(), configured(example), poses).scans
    ids = ["(0, 0, 2.5)", "(8, 0, 0.5)", "(8, 6, 2.5)", "(0, 6, 0.5)"]
    assert_from_the_anchors(scans, ids=ids)


def test_a_recording_may_name_listed_anchors_and_is_written_back(from_csv, tmp_path):
    rows = [f"{time},{r},{name},7\n" for time in (0.1, 0.2, 0.3) for name, r in DISTANCES.items()]
    text = "".join(["time,range,anchor,tag\n", *rows, "0.4,1,roof,7\n"])
    recording = from_csv(text, configured(anchors=LISTED))
    assert_from_the_anchors(recording.scans)
    assert recording.skipped == {"scans_of_unknown_anchors": 1}
    assert "anchors has no 'roof'" in recording.notes[0]
    write_recording(tmp_path, recording, configured())
    assert_from_the_anchors(read_recording(tmp_path, configured("radio")).scans)


def test_a_recording_may_hold_anchors_and_the_robots_own_ranges(from_csv):
    poses = "time,x,y,yaw\n0,0,0,0\n1,1,0,0\n"
    *fixed, own = from_csv(PLACED + placed_rows() + "0.5,2,,,,7\n", poses=poses).scans
    assert (own.anchor, own.pose.x) == ("", 0.5)
    assert all(scan.anchor and scan.unit != own.unit for scan in fixed)


@pytest.mark.parametrize(("speed", "poses"), [(1, ""), (1, STILL_ROBOT), (0, STILL_ROBOT)])
def test_antennas_are_told_apart_by_any_unit_and_are_no_anchors(from_csv, speed, poses):
    sides = {"left": 0.3, "0": -0.3}
    rows = (f"{k / 10},2,{speed * k},{y},{unit}\n" for k in range(20) for unit, y in sides.items())
    scans = from_csv("time,range,sensor_x,sensor_y,unit\n" + "".join(rows), poses=poses).scans
    assert {(s.anchor, s.unit, s.pose.y) for s in scans} == {("", 1, -0.3), ("", 2, 0.3)}


def test_a_sensor_whose_place_is_logged_slowly_leaves_no_trail_of_anchors(from_csv):
    rows = "".join(f"{k / 10},2,{k // 5},0,0,7\n" for k in range(100))
    assert {(scan.anchor, scan.unit) for scan in from_csv(PLACED + rows).scans} == {("", 0)}


@pytest.mark.parametrize(
    ("text", "radio", "said"),
    [
        (PLACED + "1,2,0,0,0,7\n2,2,,,,7\n", {}, "line 3: sensor_x is empty: with no poses.csv"),
        (PLACED + "1,2,0,0,0,7\n2,2,0,0,,7\n", {}, "line 3: sensor_z is empty"),
        (PLACED + "1,2,0,0,0,7\n", {"field_of_view": 1.0}, "line 2: sensor_yaw is empty"),
        ("time,range,anchor\n1,2,roof\n", {"anchors": LISTED}, "no row can be used.*no 'roof'"),
        ("time,range,anchor,sensor_x,sensor_y\n1,2,a,0,0\n2,2,a,1,0\n", {}, "line 3: anchor a had"),
        (
            PLACED + "".join(f"{k / 10},2,{k + y},{y},0,7\n" for k in range(20) for y in (0, 0.5)),
            {},
            "line 2: one scan has several places; give each antenna a unit",
        ),
        (
            PLACED + "".join(f"{k / 10},2,{k % 1001},0,0,7\n" for k in range(3003)),
            {},
            "line 1002: there are more than 1000 anchors",
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_recording_is_refused_with_line_and_cause(from_csv, text, radio, said):
    with pytest.raises(RecordingError, match=said):
        from_csv(text, configured("radio", **radio))


def test_a_bad_scan_at_the_end_is_refused_before_anything_is_written(tmp_path):
    moving = "".join(f"{k / 10},2,{k},0,0,7\n" for k in range(40))
    (tmp_path / "detections.csv").write_text(PLACED + moving + "3.9,2,50,0,0,7\n")
    with pytest.raises(RecordingError, match="line 41: one scan has several places"):
        replay(tmp_path, configured("radio"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_example_finds_a_tag_and_draws_its_anchors(tmp_path, monkeypatch):
    (tmp_path / "detections.csv").write_text(PLACED + placed_rows(np.arange(20) / 10))
    drawn, tracks = [], []
    monkeypatch.setattr(RunPicture, "save", lambda picture, _: drawn.append(picture._map))
    config = configured(more={"area.x": [1, 7], "area.y": [1, 5]})
    summary = replay(tmp_path, config, tmp_path / "out", watch=lambda _, e: tracks.append(e))
    (track,) = tracks[-1]
    assert (track.tag, summary["notes"]) == ("7", [])
    assert track.position == pytest.approx(TAG[:2], abs=0.2)
    (triangles,) = (line for line in drawn[0].lines if line.get_marker() == "^")
    assert triangles.get_xydata().tolist() == [[x, y] for x, y, _ in PLACES.values()]
    assert "sensor" not in [text.get_text() for text in drawn[0].get_legend().texts]


@needs_shared
@pytest.mark.parametrize(("name", "anchors"), [("isas1", True), ("murp17_4ant", False)])
def test_each_real_anchor_and_antenna_is_one_unit(name, anchors):
    with (MOVING / name / "detections.csv").open() as file:
        units = {row["unit"] for row in csv.DictReader(file)}
    scans = read_recording(MOVING / name, configured("radio")).scans
    assert len({scan.unit for scan in scans}) == len(units) >= 4
    assert {bool(scan.anchor) for scan in scans} == {anchors}


@needs_shared
def test_real_anchors_give_the_same_tracks_from_their_places_alone(from_csv):
    with (MOVING / "star_fast1" / "detections.csv").open() as file:
        rows = [[row[name] for name in PLACED.strip().split(",")] for row in csv.DictReader(file)]
    bare = from_csv(PLACED + "".join(",".join(row) + "\n" for row in rows))

    def tracks(recording):
        tracker = Tracker(configured("radio"), np.random.default_rng(0))
        return [e.state.tolist() for scan in recording.scans[:400] for e in tracker.process(scan)]

    assert tracks(bare) == tracks(read_recording(MOVING / "star_fast1", configured("radio"))) != []
