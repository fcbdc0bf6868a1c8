"""`./run.sh sim`, from the point where the set-up is done."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sim_support import descendants, is_alive, read_rows

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.run_report import SIM_FILES
from phd_sensor_control.simulation.closed_loop import run_closed_loop

COMMAND = [sys.executable, "-m", "phd_sensor_control.ros.run_sim", "--headless"]


def run(folder, *arguments):
    return subprocess.run(
        [*COMMAND, *arguments], cwd=folder, capture_output=True, text=True, timeout=180
    )


def test_a_run_matches_the_offline_loop_and_leaves_earlier_results_alone(tmp_path):
    earlier = tmp_path / "out" / "sim-1" / "summary.json"
    earlier.parent.mkdir(parents=True)
    earlier.write_text("earlier")

    result = run(tmp_path, "--steps", "8", "--seed", "5")

    output, folder = result.stdout + result.stderr, tmp_path / "out" / "sim-2"
    assert result.returncode == 0, output
    assert "Step 8/8" in output
    assert "Traceback" not in output
    assert earlier.read_text() == "earlier"
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["complete"], summary["seed"], summary["scans"]) == (True, 5, 8)
    with Image.open(folder / "run.gif") as animation, Image.open(folder / "run.png") as picture:
        assert animation.n_frames > 1
        assert min(picture.size) > 300
    live = [
        [float(row[key]) for key in ("time", "x", "y")]
        for row in read_rows(folder / "estimates.csv")
    ]
    offline = [
        [step.time, *estimate.position]
        for step in run_closed_loop(load_config("default"), 5, 8)
        for estimate in step.estimates
    ]
    assert offline
    np.testing.assert_allclose(live, offline, rtol=1e-6)


def test_a_runs_estimates_name_their_tags(tmp_path):
    arguments = ["--config", "hall", "--set", "world.tags=true", "--steps", "20", "--out", "."]
    result = run(tmp_path, *arguments)
    assert result.returncode == 0, result.stderr
    assert len({row["tag"] for row in read_rows(tmp_path / "estimates.csv")} - {""}) > 1


def test_a_finished_run_replaces_the_earlier_results_and_nothing_else(tmp_path):
    for name in ("summary.json", "notes.txt"):
        (tmp_path / name).write_text("earlier")
    result = run(tmp_path, "--steps", "2", "--out", ".", "--overwrite")
    assert result.returncode == 0, result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {*SIM_FILES, "notes.txt"}
    assert json.loads((tmp_path / "summary.json").read_text())["scans"] == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_a_stop_keeps_the_earlier_results_and_what_was_finished_and_no_process(tmp_path, stop):
    folder = tmp_path / "a folder: 1"
    folder.mkdir()
    (folder / "summary.json").write_text("earlier")
    arguments = ["--steps", "10000", "--set", "simulator.speed=1", "--out", folder, "--overwrite"]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            assert any("Step " in line for line in process.stdout)
            family = descendants(process.pid)
        finally:
            if stop == signal.SIGHUP:
                process.stdout.close()
            process.send_signal(stop)
        output = "" if process.stdout.closed else process.communicate(timeout=180)[0]

    assert process.returncode == 130
    assert "Traceback" not in output
    assert len(family) >= 3
    assert not any(map(is_alive, family))
    assert (folder / "summary.json").read_text() == "earlier"
    summary = json.loads((folder / "unfinished-1" / "summary.json").read_text())
    assert not summary["complete"]
    assert summary["scans"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "."], "holds earlier results"),
        (["--out", ".", "--overwrite", "--set", "planner.alfa=1"], "nearest is planner.alpha"),
    ],
)
def test_a_refused_run_touches_nothing(tmp_path, arguments, message):
    (tmp_path / "estimates.csv").write_text("earlier")
    result = run(tmp_path, *arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
