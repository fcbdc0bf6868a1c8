"""Peers against the central filter on a team's recording, and the bytes that a peer sends.

./run.sh exec python benchmarks/team.py bytes
./run.sh exec python benchmarks/team.py RECORDING [CASE...] [--until S] [--seed S] [--set K=V...]
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from phd_sensor_control.config import Config, load_config, with_overrides
from phd_sensor_control.evaluation.scoring import Scorer, Tracks
from phd_sensor_control.filters.belief import Estimate
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import TAU, Pose
from phd_sensor_control.models.scan import Horizon, Scan
from phd_sensor_control.overrides import assignment
from phd_sensor_control.randomness import stream
from phd_sensor_control.recordings.paths import targets_at
from phd_sensor_control.recordings.recording import Recording, read_recording
from phd_sensor_control.sensing.ordering import MAX_LATE
from phd_sensor_control.simulation.peers import Peers
from phd_sensor_control.team.packet import decode, encode
from phd_sensor_control.team.peer import PERIOD, Peer

OUTAGE = (60.0, 120.0)
AFTERWARDS = (OUTAGE[1] + 10, OUTAGE[1] + 40)
CASES = {
    "central": {},
    "perfect": {},
    "lossy": {"team.loss": 0.3, "team.delay": 0.5},
    "partition": {"team.outages": [*OUTAGE, 0]},
    "alone": {"team.loss": 1.0},
    "beliefs": {},
}


class BeliefsOnly(Peer):
    """Hears no scans, and takes over the better of the others' tracks every second."""

    def receive(self, data: bytes, now: float) -> bool:
        packet = decode(data)
        self._known = {packet.robot: now - MAX_LATE - 0.5}
        return super().receive(encode(replace(packet, scans=[])), now)


def pictures(case: str, config: Config, data: Recording) -> Iterator[list[Sequence[Estimate]]]:
    """Each filter's estimates after each scan."""
    if case == "central":
        tracker = Tracker(config, stream(config.seed, "filter"))
        yield from ([tracker.process(scan)] for scan in data.scans)
        return
    config = with_overrides(config, {"team.fusion": "peer", **CASES[case]})
    team = Peers(config, len(data.robots), config.seed, None, data.scans[0].time)
    for peer in team.peers if case == "beliefs" else ():
        peer.__class__ = BeliefsOnly
    for scan in data.scans:
        team.talk(scan.time, data.pose)
        team.peers[scan.robot].process(scan)
        yield [peer.estimates for peer in team.peers]


def score(case: str, config: Config, data: Recording) -> None:
    times = np.array([scan.time for scan in data.scans])
    scorers: dict[int, Scorer] = {}
    truths = (targets_at(data.truth or [], time) for time in times)
    for found, (ids, truth) in zip(pictures(case, config, data), truths, strict=True):
        for robot, estimates in enumerate(found):
            scorer = scorers.setdefault(robot, Scorer(config.score))
            scorer.add(Tracks.of(estimates, 0.0), ids, truth)
    afterwards = slice(*np.searchsorted(times - times[0], AFTERWARDS))
    rows = {
        "OSPA (m)": [scorer.summary()["ospa"] for scorer in scorers.values()],
        "OSPA from {:g} to {:g} s".format(*AFTERWARDS): [
            scorer.scores["ospa"][afterwards].mean() for scorer in scorers.values()
        ],
        "share inside 95% ellipse": [scorer.summary()["coverage"] for scorer in scorers.values()],
    }
    for name, figures in rows.items():
        print(f"{case:10}{name:26}", *(f"{figure:.3f}" for figure in figures), flush=True)


def byte_rate(robots: int, seconds: float = 6.0) -> float:
    """Of a robot whose lidar sees ten targets at 10 Hz, and whose route has 20 corners."""
    config = load_config("building", {"team.fusion": "peer", "scan_period": 0.1})
    team, rng = Peers(config, robots, 0, None), np.random.default_rng(0)
    sender, pose = team.peers[0], Pose(12.0, 6.5)
    ranges, bearings = rng.uniform(2, 6, 10), np.arange(10) * TAU / 10 - 3
    sender.route = rng.uniform(0, 13, (20, 2))
    # The others send all but scans, which change nothing in what this one sends.
    for time in np.arange(1, 10 * seconds) / 10:
        here = Pose(*(np.array(pose) + rng.normal(0, 0.001, 3)))
        seen = ranges + rng.normal(0, 0.05, 10), bearings + rng.normal(0, 0.02, 10)
        horizon = Horizon(-np.pi, TAU / 720, rng.uniform(6.5, 8, 720))
        sender.process(Scan(time, here, *seen, horizon=horizon, evidence=rng.uniform(1, 50, 10)))
        team.talk(time, lambda robot, _: Pose(12.0, 6.5 + 20 * robot))
    assert len(sender.estimates) == 10
    return team.byte_rates[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--config", default="mrclam")
    parser.add_argument("--until", type=float, default=np.inf, help="seconds after the first scan")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", type=assignment, nargs="*", default=[])
    options = parser.parse_args()
    if options.recording == "bytes":
        print(f"robots  kB/s, in {1 / PERIOD:g} packets")
        for robots in (2, 4, 8, 16):
            print(f"{robots:6}  {byte_rate(robots) / 1000:.1f}", flush=True)
        return
    config = load_config(options.config, {"seed": options.seed, **dict(options.set)})
    data = read_recording(options.recording, config)
    end = data.scans[0].time + options.until
    data = replace(data, scans=[scan for scan in data.scans if scan.time <= end])
    for case in options.cases:
        score(case, config, data)


if __name__ == "__main__":
    main()
