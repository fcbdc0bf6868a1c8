import csv
import gc
import tracemalloc

import numpy as np
import pytest

from phd_sensor_control import Estimate, Pose, Scan, load_config
from phd_sensor_control.evaluation.moments import Moment, Thinned
from phd_sensor_control.evaluation.run_report import RunReport
from phd_sensor_control.recordings.paths import TargetPath

CONFIG = load_config("room")


def feed(report, times, tag=""):
    for time in times:
        returns = np.random.default_rng(0).random((2, 50))
        report.add_scan(Scan(time, Pose(0, 0), np.ones(1), obstacles=returns))
        estimate = Estimate(4, np.array([time, 0.5]), np.eye(2), np.zeros(2), 1.0, 1.5, tag)
        report.add_estimates(time, [estimate], 1.0)


def test_the_last_estimates_of_each_time_are_written_and_scored(tmp_path):
    truth = [TargetPath("a", np.array([0.0, 2.0]), np.array([[0.0, 2.0], [0.0, 0.0]]))]
    with RunReport(tmp_path, CONFIG, truth, figure="svg") as report:
        feed(report, [0.0, 1.0, 1.0, 2.0, 3.0], tag=r"=$\nonsense$")
        summary = report.finish({"command": "replay", "complete": True})
    rows = list(csv.DictReader((tmp_path / "estimates.csv").read_text().splitlines()))
    assert [row["time"] for row in rows] == ["0.0", "1.0", "2.0", "3.0"]
    assert (rows[0]["z"], rows[0]["tag"]) == ("1.5", r"'=$\nonsense$")
    scores = [summary["scores"]["whole"][name] for name in ("precision", "recall", "mota", "motp")]
    assert scores == pytest.approx([3 / 4, 1, 2 / 3, 0.5])
    assert (summary["scans"], summary["times_without_true_targets"]) == (5, 1)
    assert r"=$\nonsense$" in (tmp_path / "run.svg").read_text()


def test_memory_stays_flat_and_a_failed_run_leaves_no_file(tmp_path):
    held = []
    with pytest.raises(OSError), RunReport(tmp_path, CONFIG) as report:
        tracemalloc.start()
        # Each ends just before the picture's sample is halved.
        for times in (range(990), range(990, 7900)):
            feed(report, times)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        raise OSError
    assert held[1] < 1.2 * held[0]
    assert list(tmp_path.iterdir()) == []


def test_a_thinned_sample_is_even_and_ends_with_the_latest():
    sample = Thinned(100)
    for time in range(2000):
        sample.add(Moment(time))
    assert [moment.time for moment in sample.items()] == [*range(0, 2000, 32), 1999]
