"""A whole scan against multisensor-lmb-filters-rs, a Gaussian LMB filter that is written in Rust.

    python -m pip install . multisensor-lmb-filters-rs==0.3.2    # needs Python 3.12
    python benchmarks/compiled_peer.py

Both trackers get the same scans in turn, and the true motion, noise, pD and clutter. The peer is
also told where each target is born. Its cost depends much on how closely, and on how many
Gaussians a track may keep, so it runs in three set-ups. Ours has its default settings.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")

import argparse
import time
from collections.abc import Callable
from functools import partial

import multisensor_lmb_filters_rs as peer
import numpy as np
from crowd import DETECTION, POSITION_STD, Crowd

from phd_sensor_control.config import with_overrides
from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Array
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import stream

CUTOFF = 20.0  # m
SCANS, SETTLING = 60, 10
BIRTH_EXISTENCE, SURVIVAL = 0.03, 0.99

Step = Callable[[Scan], Array]
"""Takes a scan, and gives the estimated positions (2, K)."""


def ours(crowd: Crowd, seed: int, filter_type: str) -> Step:
    config = with_overrides(crowd.config, {"filter.type": filter_type})
    tracker = Tracker(config, stream(seed, "filter"))
    return lambda scan: np.reshape([e.position for e in tracker.process(scan)], (-1, 2)).T


def theirs(crowd: Crowd, seed: int, birth_std: float, is_trimmed: bool = False) -> Step:
    count = crowd.starts.shape[1]
    one_second = map(np.ascontiguousarray, crowd.motion.discretise(1.0))
    motion = peer.MotionModel(*one_second, np.zeros(4), SURVIVAL)
    noise = POSITION_STD**2 * np.eye(2)
    sensor = peer.SensorModel(np.eye(2, 4), noise, DETECTION, count, crowd.surface)
    spread = np.diag([birth_std, birth_std, *crowd.motion.prior_std]) ** 2
    places = [
        peer.BirthLocation(k, np.array([*start, 0, 0]), spread)
        for k, start in enumerate(crowd.starts.T)
    ]
    births = peer.BirthModel(places, BIRTH_EXISTENCE, BIRTH_EXISTENCE)
    pruning = peer.FilterThresholds(0.01, 0.01, max_components=1) if is_trimmed else None
    tracker = peer.FilterLmb(motion, sensor, births, thresholds=pruning, seed=seed)

    def step(scan: Scan) -> Array:
        points = scan.ranges * np.array([np.cos(scan.bearings), np.sin(scan.bearings)])
        found = tracker.step(list(scan.pose.apply(points).T.copy()), round(scan.time))
        return np.reshape([track.mean[:2] for track in found.tracks], (-1, 2)).T

    return step


TRACKERS: dict[str, Callable[[Crowd, int], Step]] = {
    "Peer, told the births to 100 m": partial(theirs, birth_std=100.0),
    "Peer, told the births to 10 m": partial(theirs, birth_std=10.0),
    "The same, one Gaussian a track": partial(theirs, birth_std=10.0, is_trimmed=True),
    "Our `lmb`": partial(ours, filter_type="lmb"),
    "Our `phd`": partial(ours, filter_type="phd"),
}


def run(count: int, seed: int) -> Array:
    """For each tracker: the mean CPU ms of a scan, the mean OSPA, and that once settled."""
    crowd = Crowd(count, seed)
    trackers = [build(crowd, seed) for build in TRACKERS.values()]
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
    print("| Targets | Tracker | Scan (ms) | Times our `lmb` | OSPA (m) | Settled OSPA (m) |")
    print("|---" * 6 + "|")
    for count in (10, 50):
        rows = np.mean([run(count, options.seed + k) for k in range(options.runs)], axis=0)
        for name, (cost, whole, settled) in zip(TRACKERS, rows, strict=True):
            figures = f"{cost:.2f} | {cost / rows[-2, 0]:.1f} | {whole:.2f} | {settled:.2f}"
            print(f"| {count} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
