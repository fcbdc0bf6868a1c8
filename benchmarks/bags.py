"""Replay the labelled lidar bag, and score its tracks as the bag's authors do.

    python benchmarks/bags.py FOLDER_OF_BAGS [--out DIR] [--seed S] [--set KEY=VALUE]

The bag is general_tracking_moving_1.bag, by A. Leigh, J. Pineau, N. Olmedo and H. Zhang (ICRA
2015), from github.com/angusleigh/leg_tracker_benchmarks. The settings are `lidar` as shipped.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from phd_sensor_control.cli import add_set_option
from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.metrics import ClearMot
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.sensing.messages import seconds

BAG, LABELS = "general_tracking_moving_1.bag", "/ground_truth_people_tracks"
LABELLED_BEARINGS = np.radians([-80, 12])
MATCH_DISTANCE = 0.75  # m
SEEN_DISTANCE = 0.5  # m; a track with a detection this near was seen in the scan


def read_labels(path):
    """For each scan's stamp, its people by id, as complex positions in the laser's frame."""
    labels = defaultdict(dict)
    with Bag(path) as bag:
        for record in bag.records(["/scan", LABELS]):
            message = bag.message(record)
            if record.topic == "/scan":
                people = labels[seconds(message.header.stamp)]
            else:
                people[message.id] = complex(message.pose.position.x, message.pose.position.y)
    return labels


def in_sector(points):
    """The ids and (2, N) positions of those among the labelled bearings."""
    low, high = LABELLED_BEARINGS
    ids = [name for name, point in points.items() if low <= np.angle(point) <= high]
    positions = np.array([points[name] for name in ids])
    return ids, np.array([positions.real, positions.imag])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, help="keep replay's results here")
    parser.add_argument("--seed", default=0)
    add_set_option(parser)
    options = parser.parse_args()
    config = load_config("lidar", {"seed": options.seed, **dict(options.set)})
    labels = read_labels(options.folder / BAG)
    scores = {name: ClearMot(MATCH_DISTANCE) for name in ("Seen in the scan", "All reported")}
    found = defaultdict(lambda: ({}, {}))

    def watch(scan, estimates):
        x, y, yaw = scan.pose
        tracks = {
            e.id: (complex(*e.position) - complex(x, y)) * np.exp(-1j * yaw) for e in estimates
        }
        detections = scan.ranges * np.exp(1j * scan.bearings)
        seen = {k: p for k, p in tracks.items() if (abs(detections - p) < SEEN_DISTANCE).any()}
        found[scan.time] = (seen, tracks)

    with tempfile.TemporaryDirectory() as scratch:
        started = time.process_time()
        out = options.out or scratch
        summary = replay(options.folder / BAG, config, out, overwrite=True, watch=watch)
        spent = time.process_time() - started
    for stamp, people in labels.items():
        for score, tracks in zip(scores.values(), found[stamp], strict=True):
            score.add(*in_sector(tracks), *in_sector(people))

    count = sum(len(in_sector(people)[0]) for people in labels.values())
    speed = (max(labels) - min(labels)) / spent
    print(f"{count} labels; {summary['scans']} of {len(labels)} scans used")
    print(f"{spent:.1f} s of CPU time with the picture, {speed:.0f} times real time\n")
    names = ("mota", "motp", "recall", "precision", "misses", "false_reports", "mismatches")
    print(f"| Tracks | {' | '.join(names)} |\n{'|---' * (len(names) + 1)}|")
    for name, score in scores.items():
        print(f"| {name} | {' | '.join(f'{score.figures()[key]:.4g}' for key in names)} |")


if __name__ == "__main__":
    main()
