import csv
import json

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


def test_ctrl_c_keeps_the_finished_scans(command, tmp_path, monkeypatch):
    process = Tracker.process

    def interrupted(tracker, scan):
        if scan.time == 5:
            raise KeyboardInterrupt
        return process(tracker, scan)

    monkeypatch.setattr(Tracker, "process", interrupted)
    assert main(command) == 130
    summary = summary_in(tmp_path)
    assert (summary["complete"], summary["scans"]) == (False, 20)
    assert estimates_in(tmp_path)[-1]["time"] == "4.75"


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


def test_a_robot_wholly_outside_the_area_is_named(command, capsys):
    assert main([*command, "--set", "area.x=[50,60]", "--set", "area.y=[50,60]"]) == 2
    assert "never inside the configured area" in capsys.readouterr().err
