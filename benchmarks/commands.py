"""The CPU time and peak memory of each command, on a small input and on ten times as much.

    python benchmarks/commands.py

Needs rclpy and the built messages for `sim`.
"""

import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ANCHORS = ((0, 0, 2.5), (8, 0, 0.5), (8, 6, 2.5), (0, 6, 0.5))
CLI, SIM = "phd_sensor_control.cli", "phd_sensor_control.ros.run_sim"


def recording(folder, seconds, tags):
    """Tags that circle among four anchors, each of which ranges each tag ten times a second."""
    rows = ["time,range,tag,sensor_x,sensor_y,sensor_z"]
    for step in range(40 * seconds):
        for tag in range(tags):
            time, anchor = (step + tag / tags) / 40, ANCHORS[step % 4]
            place = 4 + 2 * math.cos(time / 4 + tag), 3 + 2 * math.sin(time / 4 + tag), 1
            rows.append(",".join(map(str, (time, math.dist(anchor, place), tag, *anchor))))
    folder.mkdir()
    (folder / "detections.csv").write_text("\n".join(rows))
    return [CLI, "replay", folder, "--config", "anchors"]


def experiment(*options):
    return [CLI, "experiment", "--policy", "renyi", "--jobs", 1, *options]


WORKS = {
    "`replay`, from 30 s of one tag to 300 s": lambda k, at: recording(at, 30 * k, 1),
    "`replay`, from 30 s of one tag to ten tags": lambda k, at: recording(at, 30, k),
    "`experiment` in `default`, from 2 runs to 20": lambda k, _: experiment(
        "--config", "default", "--runs", 2 * k
    ),
    "`experiment` in `building`, from 100 steps to 1,000": lambda k, _: experiment(
        "--config", "building", "--runs", 1, "--steps", 100 * k
    ),
    "`sim` in `hall`, from 100 steps to 1,000": lambda k, _: [
        *(SIM, "--headless", "--config", "hall", "--steps", 100 * k)
    ],
}


def cost(work, factor):
    with tempfile.TemporaryDirectory() as folder:
        words = [*work(factor, Path(folder, "in")), "--out", Path(folder, "out")]
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, words)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"this failed: {words}")
    return f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1000:.0f} MB"


if __name__ == "__main__":
    print("| Command | Small | Tenfold |\n|---|---|---|")
    for name, work in WORKS.items():
        print(f"| {name} | {cost(work, 1)} | {cost(work, 10)} |", flush=True)
