"""Replays of two robots that face each other, each with a post behind it that only it sees."""

import csv

import numpy as np
import pytest

from phd_sensor_control.config import config_from_flat
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.evaluation.run_report import describe
from phd_sensor_control.recordings.output import write_csv

SETTINGS = {
    "scan_period": 0.25,
    "sensors.main.bearings": True,
    "sensors.main.max_range": 4.0,
    "motion.model": "static",
    "filter.particles_per_target": 200,
    "filter.birth_particles": 200,
}
ROBOTS = {"east": (1.5, np.pi), "west": (-1.5, 0.0)}


@pytest.fixture
def run(tmp_path):
    times = np.arange(32) / 4
    poses = [(time, x, 0, yaw, name) for time in times for name, (x, yaw) in ROBOTS.items()]
    seen = [(time, *at, name) for time in times for name in ROBOTS for at in ((3, 0), (2, np.pi))]
    truth = [(time, x, x, 0) for time in (0, 8) for x in (-3.5, 3.5)]
    write_csv(tmp_path / "poses.csv", ["time", "x", "y", "yaw", "robot"], poses)
    write_csv(tmp_path / "detections.csv", ["time", "range", "bearing", "robot"], seen)
    write_csv(tmp_path / "truth.csv", ["time", "id", "x", "y"], truth)
    return lambda changes: replay(tmp_path, config_from_flat(SETTINGS | changes), tmp_path / "out")


def test_a_central_filter_tracks_the_posts_and_neither_robot(run):
    summary = run({})
    assert summary["scores"]["second_half"]["count"] == 2
    assert summary["scores"]["second_half"]["ospa"] < 0.1


def test_each_peer_has_rows_and_scores_of_its_own(run, tmp_path):
    summary = run({"team.fusion": "peer", "team.loss": 0.3, "team.delay": 0.5})
    assert list(summary["peers"]) == list(ROBOTS)
    with (tmp_path / "out" / "estimates.csv").open() as stream:
        last = [row for row in csv.DictReader(stream) if float(row["time"]) == 7.75]
    east, west = (
        {row["id"]: float(row["x"]) > 0 for row in last if row["robot"] == name} for name in ROBOTS
    )
    assert east == west
    assert sorted(east.values()) == [False, True]
    assert all(parts["second_half"]["ospa"] < 0.3 for parts in summary["peers"].values())


def test_a_link_too_slow_to_use_is_named(run):
    summary = run({"team.fusion": "peer", "team.delay": 3.0})
    assert "its link slow" in describe(summary)
    assert summary["scores"]["second_half"]["recall"] == 0.5
