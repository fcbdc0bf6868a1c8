import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from phd_sensor_control.cli import main
from phd_sensor_control.config import config_from_flat, flatten, load_config
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.evaluation.run_log import RunLog
from phd_sensor_control.evaluation.run_report import SIM_FILES, describe, write_sim
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.recordings.output import claim_folder, write_csv
from phd_sensor_control.simulation.closed_loop import run_closed_loop

BEACON = np.array([3.0, 1.0])
SETTINGS = "motion.model: static\nsensors.main.clutter: 0.01\n"


@pytest.fixture
def command(tmp_path):
    """Replays exact ranges to one beacon, from a robot that drives a circle."""
    times = np.arange(40) / 4
    x, y = 2 * np.cos(times), 2 * np.sin(times)
    ranges = np.hypot(x - BEACON[0], y - BEACON[1])
    write_csv(tmp_path / "poses.csv", ["time", "x", "y", "yaw"], np.c_[times, x, y, 0 * x])
    write_csv(tmp_path / "detections.csv", ["time", "range"], np.c_[times, ranges])
    truth = [(time, "post", *BEACON) for time in (0, 10)]
    write_csv(tmp_path / "truth.csv", ["time", "id", "x", "y"], truth)
    (tmp_path / "beacon.yaml").write_text(SETTINGS)
    config, out = str(tmp_path / "beacon.yaml"), str(tmp_path / "out")
    return ["replay", str(tmp_path), "--config", config, "--out", out]


def summary_in(tmp_path):
    return json.loads((tmp_path / "out" / "summary.json").read_text())


def estimates_in(tmp_path):
    return list(csv.DictReader((tmp_path / "out" / "estimates.csv").read_text().splitlines()))


def test_replay_finds_the_beacon_and_counts_what_it_skips(command, tmp_path, capsys):
    with (tmp_path / "detections.csv").open("a") as stream:
        stream.write("50,1\n1.0,900\n" + "".join(f"2.1,3.{k}\n" for k in range(6)))
    assert main([*command, "--seed", "7", "--set", "filter.max_detections=5"]) == 0
    summary, last = summary_in(tmp_path), estimates_in(tmp_path)[-1]
    assert list(last) == [
        "time",
        "id",
        "x",
        "y",
        "vx",
        "vy",
        "var_x",
        "cov_xy",
        "var_y",
        "z",
        "tag",
    ]
    assert [float(last[key]) for key in ("time", "x", "y")] == pytest.approx([9.75, 3, 1], abs=0.1)
    assert summary["scores"]["second_half"]["steps"] == 20
    assert summary["scores"]["whole"]["steps"] == 40
    assert summary["scores"]["second_half"]["ospa"] < 0.1
    assert summary["skipped"] == {
        "scans_outside_poses": 1,
        "scans_over_max_detections": 1,
        "detections_outside_sensor_span": 1,
    }
    assert config_from_flat(summary["settings"]).seed == summary["seed"] == 7
    learned = load_config(tmp_path / "out" / "learned.yaml").sensors["main"]
    assert learned.range_std == summary["learned"]["main"]["range_std"] < 0.1
    assert "Skipped 1 scans outside poses" in capsys.readouterr().out
    with Image.open(tmp_path / "out" / "run.png") as picture:
        assert picture.format == "PNG"


def test_truth_changes_no_estimate_and_results_are_replaced_only_when_asked(
    command, tmp_path, capsys
):
    assert main(command) == 0
    scored = estimates_in(tmp_path)
    (tmp_path / "truth.csv").unlink()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert main(command) == 2
    assert "holds earlier results" in capsys.readouterr().err
    assert main([*command, "--overwrite", "--set", "filter.tpye=lmb"]) == 2
    assert "scores" in summary_in(tmp_path)

    assert main([*command, "--overwrite"]) == 0
    assert estimates_in(tmp_path) == scored
    assert "scores" not in summary_in(tmp_path)
    assert not (tmp_path / "out" / "scores.csv").exists()
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_a_bad_recording_is_one_line_and_makes_no_folder(command, tmp_path, capsys):
    (tmp_path / "detections.csv").write_text("time,range\n1,x\n")
    assert main(command) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "detections.csv, line 2: range" in line
    assert not (tmp_path / "out").exists()


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def before_the_scan_at_5_s(monkeypatch, action):
    process = Tracker.process

    def disturbed(tracker, scan):
        if scan.time == 5:
            action()
        return process(tracker, scan)

    monkeypatch.setattr(Tracker, "process", disturbed)


@pytest.fixture
def hangup():
    """Sets how SIGHUP is handled as the command starts."""
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield lambda handler: signal.signal(signal.SIGHUP, handler)
    signal.signal(signal.SIGHUP, earlier)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_keeps_the_finished_scans_though_it_comes_again_as_they_are_written(
    command, tmp_path, monkeypatch, hangup, stop
):
    before_the_scan_at_5_s(monkeypatch, lambda: signal.raise_signal(stop))
    monkeypatch.setattr(Tracker, "misfits", lambda _: signal.raise_signal(stop) or [])
    assert main(command) == 130
    summary = summary_in(tmp_path)
    assert (summary["complete"], summary["scans"]) == (False, 21)
    assert estimates_in(tmp_path)[-1]["time"] == "5.0"
    assert (tmp_path / "out" / "run.png").is_file()


def test_a_second_ctrl_c_does_not_wait_for_the_scan(command, tmp_path, monkeypatch):
    before_the_scan_at_5_s(monkeypatch, lambda: [signal.raise_signal(signal.SIGINT) for _ in "12"])
    assert main(command) == 130
    summary = summary_in(tmp_path)
    assert (summary["complete"], summary["scans"]) == (False, 20)
    assert estimates_in(tmp_path)[-1]["time"] == "4.75"


def test_under_nohup_a_hangup_stops_nothing(command, tmp_path, monkeypatch, hangup):
    hangup(signal.SIG_IGN)
    before_the_scan_at_5_s(monkeypatch, lambda: signal.raise_signal(signal.SIGHUP))
    assert main(command) == 0
    assert summary_in(tmp_path)["scans"] == 40


def test_a_terminal_that_is_gone_costs_no_result(command, tmp_path):
    window, terminal = os.openpty()
    os.close(window)
    run = [sys.executable, "-m", "phd_sensor_control.cli", *command]
    status = subprocess.call(run, stdout=terminal, stderr=terminal, cwd=Path(__file__).parents[2])
    os.close(terminal)
    assert (status, summary_in(tmp_path)["scans"]) == (0, 40)


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_an_unfinished_run_loses_neither_the_earlier_results_nor_its_own(
    command, tmp_path, monkeypatch, capsys, fault, status
):
    def fail():
        raise fault

    out = tmp_path / "out"
    (out / "unfinished-1").mkdir(parents=True)
    (out / "estimates.csv").write_text("earlier")
    before_the_scan_at_5_s(monkeypatch, fail)
    assert main([*command, "--overwrite"]) == status
    assert files_in(out) == {"estimates.csv": b"earlier"}
    summary = json.loads((out / "unfinished-2" / "summary.json").read_text())
    assert (summary["complete"], summary["scans"]) == (False, 20)
    assert str(out / "unfinished-2") in capsys.readouterr().err


def test_overwriting_spares_every_input_by_whatever_name(command, tmp_path, monkeypatch, capsys):
    out = tmp_path / "out"
    out.mkdir()
    (out / "learned.yaml").write_text(f"{SETTINGS}# my own edit")
    (out / "summary.json").write_text("earlier")
    (tmp_path / "truth.csv").rename(out / "run.svg")
    (tmp_path / "link.yaml").symlink_to(out / "learned.yaml")
    inputs = {name: files_in(out)[name] for name in ("learned.yaml", "run.svg")}
    monkeypatch.chdir(out)
    again = ["--config", "../link.yaml", "--truth", "run.svg", "--out", ".", "--overwrite"]
    assert main([*command, *again]) == 0
    assert inputs.items() < files_in(out).items()
    assert summary_in(tmp_path)["scores"]["whole"]["steps"] == 40
    assert load_config(out / "learned-1.yaml").sensors["main"].range_std < 0.1
    assert "the new one is learned-1.yaml" in capsys.readouterr().err
    assert all(path.is_file() for path in out.iterdir())


def test_a_simulated_run_replays_to_the_same_estimates(tmp_path):
    """Two robots among walls, each with a ring of sonars and a camera."""
    config = config_from_flat(
        {
            **flatten(load_config("room")),
            "seed": 3,
            "robot.count": 2,
            "world.starts": [6, 3, 0, 8, 5, 3],
            "world.targets": [8.5, 2, 0, 0.05, 5, 2, 0.05, 0, 6, 7, 0, 0],
            "sensors.main.bearings": True,
            "sensors.sonar.returns": "nearest",
            "sensors.sonar.field_of_view": 2.0,
            "sensors.sonar.topics": ["left", "right"],
            "sensors.sonar.mounts": [0.1, 0.1, 1.5, 0.1, -0.1, -1.5],
        }
    )
    log = RunLog(config)
    for step in run_closed_loop(config, config.seed, steps=6):
        for simulated in step.scans:
            log.add_scan(simulated.scan)
        for robot, pose in enumerate(step.poses):
            log.add_pose(step.time, pose, robot)
        log.add_truth(step.time, step.truth.ids, step.truth.positions)
        log.add_estimates(step.time, step.estimates, step.belief.weights.sum())
        log.add_particles(step.time, step.belief.states, step.belief.weights)
    summary = write_sim(claim_folder(tmp_path / "sim", SIM_FILES), log)
    assert {path.name for path in (tmp_path / "sim").iterdir()} == set(SIM_FILES)
    assert "36 scans" in describe(summary)
    assert "horizon" in (tmp_path / "sim" / "detections.csv").read_text()
    with Image.open(tmp_path / "sim" / "run.gif") as animation:
        assert animation.n_frames == 6

    replay(tmp_path / "sim", config, tmp_path / "out")
    live = list(csv.DictReader((tmp_path / "sim" / "estimates.csv").read_text().splitlines()))
    assert len(live) > 6
    assert [row for row in estimates_in(tmp_path) if float(row["time"]) in log.tracks] == live


def test_a_run_that_was_stopped_before_its_first_scan_is_still_written(tmp_path):
    summary = write_sim(tmp_path, RunLog(load_config("default")), complete=False)
    assert "Interrupted" in describe(summary)
    assert (tmp_path / "detections.csv").read_text() == "time,range\n"


def test_a_robot_wholly_outside_the_area_is_named_and_replaces_nothing(command, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "summary.json").write_text("earlier")
    outside = ["--set", "area.x=[50,60]", "--set", "area.y=[50,60]"]
    assert main([*command, *outside, "--overwrite"]) == 2
    assert "never inside the configured area" in capsys.readouterr().err
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["earlier"]
