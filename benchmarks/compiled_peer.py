"""A whole scan against multisensor-lmb-filters-rs, a Gaussian LMB filter that is written in Rust.

    python -m pip install . multisensor-lmb-filters-rs==0.3.2    # needs Python 3.12
    python benchmarks/compiled_peer.py

Both trackers get the same scans in turn, and the true motion, noise, pD and clutter. The peer is
also told where each target is born. Everything else is left at each one's defaults.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import argparse
import time
from collections.abc import Callable

import multisensor_lmb_filters_rs as peer
import numpy as np
from crowd import DETECTION, POSITION_STD, Crowd, our_tracker

from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.models.geometry import Array
from phd_sensor_control.models.scan import Scan

CUTOFF = 20.0  # m
SCANS, SETTLING = 60, 10
BIRTH_STD, BIRTH_EXISTENCE = 10.0, 0.03

Step = Callable[[Scan], Array]
"""Takes a scan, and gives the estimated positions (2, K)."""


def ours(crowd: Crowd, filter_type: str, seed: int) -> Step:
    tracker = our_tracker(crowd, filter_type, seed)
    return lambda scan: np.reshape([e.position for e in tracker.process(scan)], (-1, 2)).T


def theirs(crowd: Crowd, seed: int) -> Step:
    settings, count = crowd.config.filter, crowd.starts.shape[1]
    one_second = map(np.ascontiguousarray, crowd.motion.discretise(1.0))
    motion = peer.MotionModel(*one_second, np.zeros(4), settings.survival)
    noise = POSITION_STD**2 * np.eye(2)
    sensor = peer.SensorModel(np.eye(2, 4), noise, DETECTION, count, crowd.surface)
    spread = np.diag([BIRTH_STD, BIRTH_STD, *crowd.motion.prior_std]) ** 2
    places = [
        peer.BirthLocation(k, np.array([*start, 0, 0]), spread)
        for k, start in enumerate(crowd.starts.T)
    ]
    births = peer.BirthModel(places, BIRTH_EXISTENCE, BIRTH_EXISTENCE)
    tracker = peer.FilterLmb(motion, sensor, births, seed=seed)

    def step(scan: Scan) -> Array:
        points = scan.ranges * np.array([np.cos(scan.bearings), np.sin(scan.bearings)])
        found = tracker.step(list(scan.pose.apply(points).T.copy()), round(scan.time))
        return np.reshape([track.mean[:2] for track in found.tracks], (-1, 2)).T

    return step


def run(count: int, seed: int) -> Array:
    """(3, 3) For the peer, `lmb` and `phd`: mean CPU ms, mean OSPA, and OSPA once settled."""
    crowd = Crowd(count, seed)
    trackers = [theirs(crowd, seed), ours(crowd, "lmb", seed), ours(crowd, "phd", seed)]
    times, errors = np.zeros((2, len(trackers), SCANS))
    for number, (scan, truth) in enumerate(crowd.scans(SCANS)):
        for k, step in enumerate(trackers):
            start = time.process_time()
            positions = step(scan)
            times[k, number] = 1000 * (time.process_time() - start)
            errors[k, number] = ospa(positions, truth, CUTOFF).total
    return np.array([times.mean(1), errors.mean(1), errors[:, SETTLING:].mean(1)]).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Targets | Tracker | Scan (ms) | Times faster | OSPA (m) | Settled OSPA (m) |")
    print("|---" * 6 + "|")
    for count in (10, 50):
        rows = np.mean([run(count, options.seed + k) for k in range(options.runs)], axis=0)
        for name, (cost, whole, settled) in zip(("peer", "`lmb`", "`phd`"), rows, strict=True):
            figures = f"{cost:.1f} | {rows[0, 0] / cost:.1f} | {whole:.2f} | {settled:.2f}"
            print(f"| {count} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
