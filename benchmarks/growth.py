"""How the cost of a scan, and of the plan after it, grows with the number of targets.

    ./run.sh exec python benchmarks/growth.py

There are as many false detections as targets, on ground that grows with them.
The limits on particles and detections are lifted, so that they hide no cost.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import math
import time

import numpy as np
from crowd import Crowd

from phd_sensor_control.config import with_overrides
from phd_sensor_control.control.planner import Planner
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Array
from phd_sensor_control.randomness import stream

COUNTS, SCANS, SETTLING = (5, 50, 500), 30, 15
SETTINGS = {
    "filter.max_particles": 5_000_000,
    "filter.max_detections": 5000,
    "robot.motion": "jump",
    "planner.step": 50.0,
}


def costs(filter_type: str, count: int) -> Array:
    """The median CPU ms of a scan and of a plan, once the targets have been found."""
    crowd = Crowd(count, seed=0, side=1000 * math.sqrt(count / 50))
    config = with_overrides(crowd.config, {**SETTINGS, "filter.type": filter_type})
    tracker, planner = Tracker(config, stream(0, "filter")), Planner(config, stream(0, "planner"))
    clocks = []
    for scan, _ in crowd.scans(SCANS):
        start = time.process_time()
        tracker.process(scan)
        middle = time.process_time()
        planner.plan(tracker.belief(), [scan.pose], scan.time)
        clocks.append((start, middle, time.process_time()))
    return 1000 * np.median(np.diff(clocks[SETTLING:]), axis=0)


if __name__ == "__main__":
    columns = " | ".join(f"{count} targets (ms)" for count in COUNTS)
    print(f"| Filter | Work | {columns} | Growth from 50 to 500 |\n" + "|---" * 6 + "|")
    for name in ("phd", "lmb", "cphd"):
        rows = np.array([costs(name, count) for count in COUNTS]).T
        for work, row in zip(("scan", "plan"), rows, strict=True):
            cells = " | ".join(f"{cost:.1f}" for cost in [*row, row[-1] / row[-2]])
            print(f"| `{name}` | {work} | {cells} |", flush=True)
