"""Every whole part of a split bag is read, and each of the others is named."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from bag_support import START, drive_past_a_post, write_bag

from phd_sensor_control.cli import main
from phd_sensor_control.errors import RecordingError
from phd_sensor_control.recordings import bag as bag_module
from phd_sensor_control.recordings.bag import Bag, is_bag

PARTS, SCANS_IN_A_PART = 12, 2
each_kind = pytest.mark.parametrize(
    ("storage", "compression"),
    [(storage, mode) for storage in ("sqlite3", "mcap") for mode in ("none", "file", "message")],
)


def split_bag(folder, storage="sqlite3", compression="none", parts=PARTS):
    """Returns the parts in order. As from a real recorder, only the first holds tf_static."""
    rows = [[] for _ in range(parts)]
    for row in drive_past_a_post(parts * SCANS_IN_A_PART):
        rows[min(round(10 * (row[0] - START)) // SCANS_IN_A_PART, parts - 1)].append(row)
    folder.mkdir()
    files = []
    for number, own in enumerate(rows):
        part = write_bag(folder / f"run_{number}", own, storage, compression=compression)
        files.append(Path(shutil.move(next(part.glob("run_*")), folder)))
        shutil.rmtree(part)
    listed = {"relative_file_paths": [file.name for file in files]}
    (folder / "metadata.yaml").write_text(yaml.dump({"rosbag2_bagfile_information": listed}))
    return files


def read(path):
    """The numbers of the scans, in the order in which they come, and the notes."""
    assert is_bag(path)
    with Bag(path) as bag:
        stamps = [bag.message(record).header.stamp for record in bag.records(["/detections"])]
        return [round(10 * (s.sec - START + s.nanosec / 1e9)) for s in stamps], bag.notes


def scans_without(*parts, of=PARTS):
    return [k for k in range(of * SCANS_IN_A_PART) if k // SCANS_IN_A_PART not in parts]


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@each_kind
def test_all_parts_are_read_whatever_became_of_the_metadata(tmp_path, storage, compression):
    split_bag(tmp_path / "run", storage, compression)
    folder = (tmp_path / "run").rename(tmp_path / "run #1?")
    assert read(folder) == (scans_without(), [])
    for text in (b"", b"a: [", b"\xff\0", b"- 1", b"rosbag2_bagfile_information: {version: 5}"):
        (folder / "metadata.yaml").write_bytes(text)
        assert read(folder) == (scans_without(), [])
    (folder / "metadata.yaml").unlink()
    assert read(folder) == (scans_without(), [])


@each_kind
def test_a_cut_off_part_anywhere_is_named_and_costs_no_other(tmp_path, storage, compression):
    files = split_bag(tmp_path / "run", storage, compression)
    cut(files[0])
    files[5].write_bytes(b"")
    cut(files[11])
    scans, notes = read(tmp_path / "run")
    assert scans == scans_without(0, 5, 11)
    assert [note.partition(" is left out: ")[0] for note in notes] == [
        files[number].name for number in (0, 5, 11)
    ]
    assert all("cut off" in note for note in notes)


def test_a_part_that_opens_but_is_damaged_is_named_and_the_next_is_read(tmp_path):
    first, _ = split_bag(tmp_path / "run", parts=2)
    first.write_bytes(first.read_bytes()[:-1])
    scans, (note,) = read(tmp_path / "run")
    assert scans == scans_without(of=2)
    assert note.startswith("run_0.db3 could be read only in part")


@each_kind
def test_renamed_parts_are_read_in_the_order_of_their_times(tmp_path, storage, compression):
    files = split_bag(tmp_path / "run", storage, compression, parts=3)
    for file, name in zip(files, ("z.DB3", "b.mcap", "a.zstd"), strict=True):
        file.rename(file.with_name(name))
    scans, (absent, unlisted) = read(tmp_path / "run")
    assert scans == scans_without(of=3)
    assert files[0].name.removesuffix(".zstd") in absent
    assert "z.DB3" in unlisted


@each_kind
def test_one_part_is_read_alone_and_the_others_are_named(tmp_path, storage, compression):
    files = split_bag(tmp_path / "run", storage, compression, parts=3)
    scans, (note,) = read(files[1])
    assert scans == scans_without(0, 2, of=3)
    assert f"to read {files[0].name}, {files[2].name} too" in note


def test_a_missing_part_is_named_by_the_metadata_or_by_its_neighbours(tmp_path):
    split_bag(folder := tmp_path / "run")[9].unlink()
    said = "metadata.yaml lists run_9.db3, which the folder does not hold."
    assert read(folder) == (scans_without(9), [said])
    (folder / "metadata.yaml").unlink()
    said = "The folder has no part numbered between run_8.db3 and run_10.db3."
    assert read(folder) == (scans_without(9), [said])


def test_without_metadata_a_missing_first_part_is_named_and_any_name_is_read(tmp_path):
    files = split_bag(folder := tmp_path / "run", compression="file", parts=4)
    (folder / "metadata.yaml").unlink()
    files[0].unlink()
    files[2].rename(folder / "run_2.bag")
    files[3].rename(folder / "last")
    said = "The folder has no part numbered before run_1.db3."
    assert read(folder) == (scans_without(0, of=4), [said])


def test_parts_that_overlap_in_time_are_named(tmp_path):
    first, _ = split_bag(folder := tmp_path / "run", parts=2)
    with closing(sqlite3.connect(shutil.copy(first, folder / "copy.db3"))) as copy, copy:
        copy.execute("DELETE FROM messages WHERE id = (SELECT MIN(id) FROM messages)")
    assert any("overlap in time" in note and "copy.db3" in note for note in read(folder)[1])


def test_a_part_that_is_there_both_packed_and_unpacked_is_read_once(tmp_path):
    split_bag(tmp_path / "packed", compression="file", parts=2)
    shutil.copy(split_bag(tmp_path / "plain", parts=2)[1], tmp_path / "packed")
    said = "run_1.db3.zstd is left out: it holds the same as run_1.db3."
    assert read(tmp_path / "packed") == (scans_without(of=2), [said])


def test_messages_that_a_killed_recorder_left_in_its_log_are_read(tmp_path):
    first, second = split_bag(tmp_path / "live", parts=2)
    with closing(sqlite3.connect(first)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute("ATTACH ? AS later", [str(second)])
        with recorder:
            recorder.execute(
                "INSERT INTO messages (topic_id, timestamp, data) SELECT own.id, timestamp, data "
                "FROM later.messages JOIN later.topics AS its ON its.id = topic_id "
                "JOIN main.topics AS own ON own.name = its.name"
            )
        ignored = shutil.ignore_patterns("run_1*", "*.yaml")
        killed = shutil.copytree(tmp_path / "live", tmp_path / "killed", ignore=ignored)
    before = {file: file.read_bytes() for file in killed.iterdir()}
    assert read(killed) == (scans_without(of=2), [])
    assert {file: file.read_bytes() for file in killed.iterdir()} == before


def test_parts_are_open_one_at_a_time(tmp_path, monkeypatch):
    split_bag(tmp_path / "run")
    opened, messages = [], bag_module.Part.messages
    monkeypatch.setattr(
        bag_module.Part, "messages", lambda *given: opened.append(given[0]) or messages(*given)
    )
    with Bag(tmp_path / "run") as bag:
        so_far = [len(opened) for _ in bag.records(["/detections"])]
    assert so_far == [1 + scan // SCANS_IN_A_PART for scan in scans_without()]


def test_a_part_left_out_is_named_in_the_terminal_the_summary_and_any_error(tmp_path, capsys):
    files = split_bag(tmp_path / "run", parts=3)
    (tmp_path / "c.yaml").write_text("sensors.main.bearings: true")
    command = ["replay", f"{tmp_path}/run", "--config", f"{tmp_path}/c.yaml", "--out"]
    cut(files[2])
    assert main([*command, f"{tmp_path}/out"]) == 0
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["scans"] == 2 * SCANS_IN_A_PART
    assert summary["notes"][0].startswith("run_2.db3 is left out")
    assert summary["notes"][0] in capsys.readouterr().out
    cut(files[0])
    assert main([*command, f"{tmp_path}/none", "--set", "ros.require_map=true"]) == 2
    assert capsys.readouterr().err.count("run_0.db3 is left out") == 1


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("metadata.yaml", "", "holds no .db3 or .mcap file"),
        ("a.mcap", "version https://git-lfs.github.com/spec/v1", "a.mcap .* not in a bag's format"),
    ],
)
def test_an_error_gives_the_true_cause(tmp_path, name, content, said):
    (tmp_path / name).write_text(content)
    with pytest.raises(RecordingError, match=said):
        read(tmp_path)
    with pytest.raises(RecordingError, match="No such file"):
        read(tmp_path / "typo.db3")


def test_an_old_rosbags_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(bag_module.metadata, "version", lambda _: "0.10.11")
    with pytest.raises(RecordingError, match="rosbags 0.11 or newer, and this Python has 0.10.11"):
        Bag(tmp_path)
