"""Scan to goal through the real nodes, against the same computation with no ROS.

    python benchmarks/node_latency.py

Twenty targets give 20 detections a scan. All of the filter's particles reach the planner, which
scores its 17 candidates after every scan. Needs rclpy and the built messages.
"""

import os

# As in the nodes; BLAS reads these when NumPy loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import itertools
import platform
import time
from pathlib import Path

import numpy as np
from live import open_rig, values
from phd_sensor_control.msg import Decision

from phd_sensor_control.config import config_from_flat
from phd_sensor_control.control.planner import Planner
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import stream
from phd_sensor_control.ros.conversions import from_stamp, to_range_scan

TARGETS, WARM_UP, PERIOD = 20, 50, 0.1
SETTINGS = {
    "area.x": [-50, 50],
    "area.y": [-50, 50],
    "sensors.main.max_range": 100,
    "sensors.main.bearings": True,
    "sensors.main.bearing_std": 0.01,
    "sensors.main.detection_probability": 0.99,
    "filter.expected_targets": TARGETS,
    "filter.particles_per_target": 500,
    "filter.birth_particles": 500,
    "planner.max_particles": 20_000,
    "planner.step": 5,
    "robot.motion": "jump",
    "ros.pose_source": "odometry",
}


def scans():
    rng = np.random.default_rng(0)
    ranges, bearings = rng.uniform(5, 45, TARGETS), rng.uniform(-3, 3, TARGETS)
    for number in itertools.count(1):
        noisy = rng.normal(ranges, 0.1), rng.normal(bearings, 0.01)
        yield Scan(round(number * PERIOD, 9), Pose(0.0, 0.0), *noisy)


class Bare:
    def __init__(self):
        config = config_from_flat(SETTINGS)
        self._tracker = Tracker(config, stream(config.seed, "filter"))
        self._planner = Planner(config, stream(config.seed, "planner"))
        self.particles = 0

    def latency(self, scan):
        start = time.perf_counter()
        self._tracker.process(scan)
        belief = self._tracker.belief()
        self._planner.plan(belief, [scan.pose], scan.time, driving=False)
        self.particles = belief.weights.size
        return time.perf_counter() - start


class Live:
    def __init__(self, rig):
        self._rig, self._answered = rig, {}
        self.processes = [rig.spawn("filter"), rig.spawn("planner")]
        rig.node.create_subscription(Decision, "decision", self._note, 10)
        rig.wait(lambda: self._answered and rig.node.count_subscribers("odom") == 2)
        rig.status("phd_filter: filter")

    def _note(self, decision):
        self._answered.setdefault(from_stamp(decision.header.stamp), time.perf_counter())

    def send(self, scan):
        self._rig.publish("detections", to_range_scan(scan, "base_link"))

    def latency(self, scan):
        self._rig.send_pose(stamp=scan.time)
        self._rig.spin(0.01)
        start = time.perf_counter()
        self.send(scan)
        return self._rig.wait(lambda: self._answered.get(scan.time)) - start

    def used(self):
        status = self._rig.status("phd_filter: detections")
        return int(values(status)["used"])

    def holds(self, rate, seconds, source):
        """Whether every scan is fused, and the last is not left waiting behind a backlog."""
        before, count, start = self.used(), round(rate * seconds), time.monotonic()
        for number, scan in enumerate(itertools.islice(source, count)):
            self._rig.spin(max(0.0, start + number / rate - time.monotonic()))
            self._rig.send_pose(stamp=scan.time)
            self.send(scan)
        self._rig.spin(0.2)
        is_prompt = scan.time in self._answered and time.monotonic() - start < 1.05 * seconds + 0.2
        self._rig.spin(1.0)
        return is_prompt and self.used() - before == count


def busy_threads(process):
    """Threads that have used more than a tenth of the processor time of the busiest."""
    stats = Path(f"/proc/{process.pid}/task").glob("*/stat")
    ticks = [sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13])) for stat in stats]
    return sum(used > max(ticks) / 10 for used in ticks)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scans", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=10.0, help="for each rate that is tried")
    arguments = parser.parse_args()
    source, bare, load = scans(), Bare(), os.getloadavg()[0]
    with open_rig(SETTINGS) as rig:
        live = Live(rig)
        # In turns on the same scans, so that both meet the same load.
        pairs = [
            (bare.latency(scan), live.latency(scan))
            for scan in itertools.islice(source, WARM_UP + arguments.scans)
        ]
        medians, tails = 1000 * np.percentile(pairs[WARM_UP:], [50, 99], axis=0)
        held, failed = 0.0, 4000 / medians[0]
        for _ in range(5):
            rate = (held + failed) / 2
            held, failed = (
                (rate, failed) if live.holds(rate, arguments.seconds, source) else (held, rate)
            )
        threads = [busy_threads(process) for process in live.processes]

    print(
        f"{os.cpu_count()} {platform.machine()} cores, load {load:.1f} at the start, "
        f"Python {platform.python_version()}, NumPy {np.__version__}; "
        f"{bare.particles} particles, {TARGETS} detections, {arguments.scans} scans\n"
    )
    print("| Scan to goal | Median | 99th percentile |\n|---|---|---|")
    for name, median, tail in zip(("Bare", "Through the nodes"), medians, tails, strict=True):
        print(f"| {name} | {median:.1f} ms | {tail:.1f} ms |")
    print(f"| Ratio | {medians[1] / medians[0]:.2f} | {tails[1] / tails[0]:.2f} |\n")
    print(f"Highest rate held for {arguments.seconds:g} s with no drop: {held:.0f} Hz")
    print(f"Busy threads: {threads[0]} in the filter, {threads[1]} in the planner")


if __name__ == "__main__":
    main()
