import math

import numpy as np
import pytest

from phd_sensor_control.config import config_from_flat, load_config
from phd_sensor_control.errors import RecordingError
from phd_sensor_control.recordings.paths import targets_at
from phd_sensor_control.recordings.recording import read_recording, read_truth
from phd_sensor_control.recordings.writer import write_recording

FILES = {
    "poses": "time,x,y,yaw\n0.0,0.0,0.0,3.0\n2.0,4.0,-2.0,-3.0\n",
    "detections": "time,range\n0.5,1.5\n0.5,2.25\n1.0,\n2.0,3.5\n",
    "truth": "time,id,x,y\n0.0,1,0.0,0.0\n2.0,1,2.0,4.0\n1.0,2,5.5,5.5\n1.5,2,5.5,5.5\n",
}
BEARINGS = {"sensors.main.bearings": True}


@pytest.fixture
def read(tmp_path):
    def read_files(settings=None, encoding="utf-8", **files):
        for name, text in {**FILES, **files}.items():
            if text is not None:
                (tmp_path / f"{name}.csv").write_bytes(text.encode(encoding))
        return read_recording(tmp_path, config_from_flat(settings or {}))

    return read_files


def test_scans_get_interpolated_poses(read):
    scans = read().scans
    assert [(scan.time, scan.ranges.tolist()) for scan in scans] == [
        (0.5, [1.5, 2.25]),
        (1.0, []),
        (2.0, [3.5]),
    ]
    assert scans[1].pose == pytest.approx((2, -1, math.pi))
    assert scans[2].pose == pytest.approx((4, -2, -3))


def test_a_target_exists_from_its_first_row_to_its_last(read):
    early, both, late = (targets_at(read().truth, time) for time in (0.5, 1.5, 2.5))
    assert (early[0], early[1].tolist()) == (["1"], [[0.5], [1.0]])
    assert both[0] == ["1", "2"]
    assert late[1].shape == (2, 0)


def reverse_rows(text):
    header, *rows = text.splitlines(keepends=True)
    return "".join([header, *rows[::-1]])


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "  "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "capitals and padding": lambda text: text.upper().replace(",", " , "),
    "title": lambda text: "Time and range of x y yaw id\nsep=,\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "comments": lambda text: text.replace("\n", '\n# a 5" antenna,"moved\n'),
    "savetxt": lambda text: "# " + text.replace(",1,", ",1.0,"),
    "units": lambda text: text.replace("time", "Time (s)").replace("range", "range [m]"),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "other columns": each_line(lambda line: f'note,{line},"a, b"'),
    "note on two lines": lambda text: text.replace("\n", ',"a\nb"\n').replace('"a\nb"', "note", 1),
    "columns reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "unsorted": reverse_rows,
    "header repeated": lambda text: text + text.splitlines()[0],
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_read_like_clean_ones(read, form):
    def content(recording):
        for scan in recording.scans:
            scan.ranges.sort()
        return repr(recording)

    clean = content(read())
    assert content(read(**{name: SAVED_AS[form](text) for name, text in FILES.items()})) == clean


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("poses", None, ": No such file"),
        ("poses", "", ": is empty"),
        ("poses", "time,x,y,yaw\n", ": has a header but no poses"),
        ("poses", "Log\ntime,x,y\n0,0,0\n", ", line 2: no column called yaw"),
        ("poses", "time,x,x,y,yaw\n", ", line 1: two columns are called x"),
        ("poses", "time,x,y,yaw (deg)\n", ", line 1: yaw must be in rad, not deg"),
        ("poses", "time,x,y,yaw\n0,0,0,179\n2,0,0,-179\n", ", line 3: .*not degrees"),
        ("poses", "time,x,y,yaw\n0,0,0,0\n\n2,0,0\n", ", line 4: yaw is empty"),
        ("poses", "time,x,y,yaw\n0,0,0,0\n0,1,0,0\n", ", line 3: .*other values than line 2"),
        ("detections", "time,range\n1,far\n", ", line 2: range must be a plain finite .*'far'"),
        ("detections", "time,range\n1,2\n1,nan\n", ", line 3: range must be a plain finite"),
        ("detections", "time,range\n#N/A,2\n", ", line 2: time must be a plain finite"),
        ("detections", "time,range\n1,-4\n", ": every range is negative"),
        ("detections", "time,range\n1,2,5\n", ", line 2: 3 values for 2 columns; is a comma"),
        ("detections", "time;range\n0.5;1,234\n", ", line 2: .*use one decimal mark"),
        ("detections", 'time,range\n1,"1,234"\n', ", line 2: .*decimals or thousands"),
        ("detections", 'time,range,note\n1,2,"oh\n2,3,\n', ", line 2: a quote opens here"),
        ("detections", "time,range,sensor\n1,2,sonar\n", ", line 2: sensor sonar must be one of"),
        ("detections", "time,range,sensor_x\n1,2,3\n", ", line 2: sensor_y is empty"),
        ("detections", "time,range\n1000,2\n", ": no scan has a pose"),
        ("truth", "time,id,x,y\n0,,1,1\n", ", line 2: id is empty"),
    ],
)
def test_a_bad_file_is_refused_with_line_and_cause(read, name, text, message):
    with pytest.raises(RecordingError, match=rf"{name}\.csv{message}"):
        read(**{name: text})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,range\n1,2\n", "no column called bearing"),
        ("time,range,bearing\n1,2,\n", "line 2: bearing is empty"),
        ("time,range,bearing\n1,,0.5\n", "line 2: range is empty"),
        ("time,range,bearing\n1,2,45\n", "line 2: bearing 45 .*not degrees"),
    ],
)
def test_a_sensor_with_bearings_needs_good_ones(read, text, message):
    with pytest.raises(RecordingError, match=message):
        read(BEARINGS, detections=text)


def test_bearings_stay_with_their_ranges(read):
    (scan,) = read(BEARINGS, detections="time,range,bearing\n1,5,-0.5\n1,2,0.25\n").scans
    assert (scan.ranges.tolist(), scan.bearings.tolist()) == ([5, 2], [-0.5, 0.25])


def test_utf16_is_named(read):
    with pytest.raises(RecordingError, match="save the file as CSV in UTF-8"):
        read(encoding="utf-16")


def test_scans_with_no_pose_are_skipped_and_counted(read):
    places = {0: 0, 1: 0, 2: 0, 3: 0, 100: 0, 101: 0, 200: 50}
    poses = "time,x,y,yaw\n" + "".join(f"{time},{x},0,0\n" for time, x in places.items())
    recording = read(poses=poses, detections="time,range\n-1,1\n50,1\n150,1\n200,1\n201,1\n")
    assert [scan.time for scan in recording.scans] == [50, 200]
    assert recording.skipped == {"scans_outside_poses": 2, "scans_in_pose_dropouts": 1}


def test_robots_sensors_and_mounts(read):
    settings = {
        "sensors.radio.clutter": 0,
        "sensors.sonar.topics": ["left", "right"],
        "sensors.sonar.mounts": [0, 1, 0.5, 0, -1, -0.5],
    }
    files = {
        "poses": f"time,x,y,yaw,robot\n1,0,0,0,a\n1,10,0,{math.pi / 2},b\n",
        "detections": "time,range,robot,sensor,unit\n1,3,b,sonar,2\n1,2,a,Sonar,1\n1,1,a,radio,\n",
    }
    scans = read(settings, **files).scans
    assert [scan.sensor for scan in scans] == ["radio", "sonar", "sonar"]
    expected = [(0, 0, 0), (0, 1, 0.5), (11, 0, math.pi / 2 - 0.5)]
    np.testing.assert_allclose([scan.pose for scan in scans], expected, atol=1e-12)
    with pytest.raises(RecordingError, match="line 2: unit 3 must be 1 to 2"):
        read(settings, poses=files["poses"], detections=files["detections"].replace(",2\n", ",3\n"))


def test_a_negative_range_is_skipped_and_counted(read):
    recording = read(detections="time,range\n0.5,-4500\n1,2\n1,-1\n")
    assert [(scan.time, scan.ranges.tolist()) for scan in recording.scans] == [(1, [2])]
    assert recording.skipped == {"negative_ranges": 2}


def test_every_row_twice_is_read_as_once_but_two_targets_at_one_range_stay_two(read):
    rows = "1,2\n1,2\n1,3\n2,5\n"
    recording = read(detections="time,range\n" + rows * 2)
    assert [sorted(scan.ranges) for scan in recording.scans] == [[2, 2, 3], [5]]
    assert recording.skipped == {"repeated_rows": 4}


def test_tags_heights_and_pose_errors_are_read_and_written_back(read, tmp_path):
    recording = read(
        poses="time,x,y,yaw,z,position_std,yaw_std\n0,0,0,0,1,0.2,\n2,4,0,0,3,0.5,0.1\n",
        detections="time,range,tag\n1,2,7\n1,3,=A1\n1,4,\n2,5,7.0\n",
        truth="time,id,x,y,z\n0,7,1,1,2.5\n",
    )

    def content(scans):
        return [(scan.tags, scan.height, scan.position_std, scan.yaw_std) for scan in scans]

    assert content(recording.scans) == [(("7", "=A1", ""), 2, 0.2, 0), (("7",), 3, 0.5, 0.1)]
    write_recording(tmp_path, recording, config_from_flat({}))
    again = read_recording(tmp_path, config_from_flat({}))
    assert content(again.scans) == [(("7", "'=A1", ""), 2, 0.2, 0), (("7",), 3, 0.5, 0.1)]
    assert again.truth[0].heights.tolist() == [2.5]


def test_a_sonars_row_hides_what_is_behind_it_as_in_the_node(read):
    (scan,) = read({"sensors.main.returns": "nearest"}, detections="time,range\n1,2\n1,5\n").scans
    assert (scan.ranges.tolist(), scan.horizon.distances.tolist()) == ([2], [pytest.approx(2.3)])


def curve(time=lambda t: t, yaw=lambda a: a, distance=lambda r: r, scan_time=None, turning=0.05):
    """A robot that drives an arc at 10 Hz, and ranges one target."""
    times = np.arange(200) / 10
    turn = turning * times
    x, y = 3 * np.sin(turn), 3 - 3 * np.cos(turn)
    poses = zip(time(times), x, y, yaw(turn), strict=True)
    scans = zip((scan_time or time)(times), distance(np.hypot(x - 5, y + 4)), strict=True)
    return {
        "poses": "time,x,y,yaw\n" + "".join(",".join(map(str, row)) + "\n" for row in poses),
        "detections": "time,range\n" + "".join(f"{t},{r}\n" for t, r in scans),
    }


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"time": lambda t: 1e3 * t}, "seconds, not milliseconds"),
        ({"time": lambda t: 1e9 * t}, "seconds, not milliseconds or nanoseconds"),
        ({"time": lambda t: 1e3 * (t + 1.7e9)}, "too large for seconds"),
        ({"time": np.floor}, "rounded to whole seconds"),
        ({"scan_time": np.floor}, "every time is a whole second"),
        ({"yaw": np.degrees}, "not degrees"),
        ({"yaw": np.degrees, "turning": 0.3}, "not degrees"),
        ({"distance": lambda r: 1e3 * r}, "not millimetres"),
    ],
)
def test_another_unit_is_named(read, fault, message):
    with pytest.raises(RecordingError, match=message):
        read(**curve(**fault))


def test_a_yaw_that_counts_whole_turns_is_no_fault(read):
    recording = read(**curve(turning=1.5))
    assert (len(recording), recording.notes) == (200, [])


@pytest.mark.parametrize(
    ("rows", "ids"),
    [
        (["0,Tag 1,0,0", "1,tag1,1,0", "2,TAG  1,2,0"], ["Tag 1"]),
        (["0,a,0,0", "0,A,5,5", "1,a,1,0", "1,A,6,5"], ["A", "a"]),
    ],
)
def test_ids_that_differ_in_case_or_spaces_are_one_target_unless_in_two_places(tmp_path, rows, ids):
    (tmp_path / "truth.csv").write_text("\n".join(["time,id,x,y", *rows]))
    assert [target.id for target in read_truth(tmp_path / "truth.csv")] == ids


def test_signal_strength_has_a_column_of_its_own(tmp_path):
    rows = ["Time,RSSI [dBm],sensor_x,sensor_y", "0,-71,0,0", "0.1,-64,5,0", "0.2,127,0,0"]
    (tmp_path / "detections.csv").write_text("\n".join(rows))
    scans = read_recording(tmp_path, load_config("rssi")).scans
    assert [scan.ranges.tolist() for scan in scans] == [[-71], [-64], []]
    with pytest.raises(RecordingError, match="--config rssi"):
        read_recording(tmp_path, load_config("radio"))
