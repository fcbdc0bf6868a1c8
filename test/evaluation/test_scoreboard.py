"""The scoreboard agrees with `experiment`, and shows a change beside saved figures."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from phd_sensor_control import experiment, load_config

SCOREBOARD = Path(__file__).resolve().parents[2] / "benchmarks" / "scoreboard.py"


def board(*arguments):
    command = [sys.executable, SCOREBOARD, *arguments, "--jobs", "1", "--runs", "2"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_a_row_has_the_figures_of_its_experiment_and_is_compared_with_a_saved_one(tmp_path):
    saved = tmp_path / "before.json"
    first = board(tmp_path, "--only", "paper/renyi", "still/plaza2", "--save", saved)
    assert "recordings/plaza2" in first.stderr
    runs = json.loads(saved.read_text())["paper/renyi"].values()
    summary = experiment(load_config("paper"), {}, runs=2, out=tmp_path / "out", jobs=1)
    expected = summary["results"][0]["settled"]["ospa"]["mean"]
    assert sum(run["error"] for run in runs) / 2 == pytest.approx(expected)

    worse = board("--only", "paper/renyi", "--against", saved, "--set", "planner.policy=pent")
    assert f"| {expected:.3g} ± " in worse.stdout
    assert float(worse.stdout.partition("change of error: ")[2].split()[0]) > 30
