"""Measure the `lidar` example on real sweeps with simulated walkers, and in an empty building.

    python benchmarks/lidar.py FOLDER_OF_BAGS [--only PART...] [--runs N] [--seed S]

docs/lidar.md says where the bags come from, and has the figures.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from lidar_scenes import furnished_building
from lidar_walkers import Look, draw, keep_company, plan_walks
from matplotlib.figure import Figure

from phd_sensor_control.cli import add_set_option
from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.metrics import ClearMot
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.sensing.lidar import LidarDetector, build_detector
from phd_sensor_control.sensing.lidar.plane import as_rows, seen_from

NEATO, CORRIDORS = "person_follower_demo", "general_tracking_moving_1.bag"
STATIONARY = "demo_stationary_simple_environment.bag"
FIRST_EMPTY_SCAN = {NEATO: 0, CORRIDORS: 430}
MATCH_DISTANCE = 0.75  # m
NEAR = 7  # m; about as far as the labelled bag's lidar sees real people
LEAST_RETURNS = 3
"""On a person who must be tracked, as in the labelled bag."""
# fmt: off
REAL_PEOPLE = {NEATO: [
    {0: 12.05+3.3j, 22: 12+3.35j, 33: 11.2+3.35j, 44: 10.75+3.3j, 55: 10.8+3.45j, 66: 11.4+3.9j,
     77: 12+4.05j, 93: 12.5+3.95j, 110: 12.05+4.1j, 160: 12.7+4.8j, 176: 12.9+5.1j,
     183: 13.15+5.7j, 214: 12.9+5.8j},
    {40: 10.9+3.2j, 48: 10+2.6j, 57: 8.3+2.9j},
    {86: 9.4-0.8j, 99: 11.3+0.3j, 105: 12.1+0.9j, 110: 12.6+2j, 116: 13.05+2.2j, 200: 13.1+2.2j},
]}
"""Model-labelled from plots of the sweeps: where the bag's own people are, by scan."""
# fmt: on


def run(path, settings, detector=None):
    """Replay a bag. Returns each scan with its tracks by id."""
    config = load_config("lidar", settings | ({"laser.detector": detector} if detector else {}))
    results = []

    def watch(scan, estimates):
        results.append((scan, {e.id: complex(*e.position) for e in estimates}))

    with tempfile.TemporaryDirectory() as out:
        replay(path, config, out, overwrite=True, watch=watch)
    return results


def read_frames(path, settings):
    """The (time, sweep, pose) that replay gives to a detector, from where the bag is empty."""
    frames = []

    class Recorder(LidarDetector):
        def read(self, sweep, time, pose, *others):
            frames.append((time, sweep, pose))
            return super().read(sweep, time, pose, *others)

    run(path, settings, Recorder)
    return frames[FIRST_EMPTY_SCAN[path.name] :]


def replay_with(path, frames, settings):
    """The tracks for each of these frames, whose sweeps replace the bag's own."""
    sweeps = {time: sweep for time, sweep, _ in frames}

    class Substituting(LidarDetector):
        def read(self, _, time, *others):
            return super().read(sweeps[time], time, *others) if time in sweeps else None

    tracks = {scan.time: found for scan, found in run(path, settings, Substituting)}
    return [tracks.get(time, {}) for time in sweeps]


def score(tracks, walks, counts, real_people=()):
    """CLEAR MOT's counts. A track on a hidden walker or a real person does not count."""
    scorer, totals = ClearMot(MATCH_DISTANCE), Counter()
    for k, found in enumerate(tracks):
        shown = counts[:, k] >= LEAST_RETURNS
        real = [np.interp(k, [*p], [*p.values()]) for p in real_people if min(p) <= k <= max(p)]
        excused = np.append(walks[~shown, k], real)
        ids = [
            name
            for name, at in found.items()
            if np.abs(excused - at).min(initial=np.inf)
            >= min(MATCH_DISTANCE, np.abs(walks[shown, k] - at).min(initial=np.inf))
        ]
        places = as_rows(np.array([found[name] for name in ids]))
        totals.update(scorer.add(ids, places, np.flatnonzero(shown), as_rows(walks[shown, k])))
        totals["excused"] += len(found) - len(ids)
    return totals


def print_row(name, runs):
    total = sum(runs, Counter())

    def errors(t):
        return t["true_count"] - t["matches"], t["count"] - t["matches"], t["mismatches"]

    def mota(t):
        return f"{1 - sum(errors(t)) / t['true_count']:.2f}"

    worst = min(map(mota, runs), key=float)
    cells = (name, total["true_count"], *errors(total), total["excused"], mota(total), worst)
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def walkers(folder, seeds, settings):
    for name in (NEATO, CORRIDORS):
        frames = read_frames(folder / name, settings)
        runs, near_runs = [], []
        lidar = np.array([complex(pose.x, pose.y) for _, _, pose in frames])
        for seed in seeds:
            rng = np.random.default_rng(seed)
            walks = plan_walks(frames, rng)
            drawn, counts = draw(frames, walks, Look(), rng)
            tracks = replay_with(folder / name, drawn, settings | {"seed": seed})
            runs.append(score(tracks, walks, counts, REAL_PEOPLE.get(name, ())))
            near = counts * (np.abs(walks - lidar) < NEAR)
            near_runs.append(score(tracks, walks, near, REAL_PEOPLE.get(name, ())))
        print_row(f"Walkers in {name}", runs)
        print_row(f"The same within {NEAR} m", near_runs)


def following(folder, seeds, settings):
    """The robot follows one walker, and the laser's frame is taken as the map."""
    frames, runs = read_frames(folder / CORRIDORS, settings), []
    no_pose = {"ros.map_frame": "left_laser", "ros.base_frame": "left_laser"}
    for seed in seeds:
        rng = np.random.default_rng(seed)
        walk = keep_company(frames, ahead=rng.uniform(1.0, 2.5))
        drawn, counts = draw(frames, walk[None], Look(), rng)
        tracks = replay_with(folder / CORRIDORS, drawn, settings | no_pose | {"seed": seed})
        seen = [seen_from(at, pose) for at, (_, _, pose) in zip(walk, frames, strict=True)]
        runs.append(score(tracks, np.array([seen]), counts))
    print_row("Following, with no pose", runs)


def empty(_, seeds, settings):
    """Twenty minutes in all among furniture, in another building for each seed."""
    config, false = load_config("lidar", settings), []
    for seed in seeds:
        driver = ("standard", "sllidar", "ldlidar", "zeros")[seed % 4]
        world = {"lidar_driver": driver, "beams": (360, 720, 1080)[seed % 3]}
        frames = furnished_building(seed, 1200 / len(seeds), **world)
        times, poses = np.array([f[0] for f in frames]), np.array([f[2] for f in frames]).T
        poses[2] = np.unwrap(poses[2])
        detector = build_detector(config.laser, "lidar", config.sensors["lidar"], 0.3)
        tracker = Tracker(config, np.random.default_rng(seed))
        for time, sweep, pose in frames:

            def pose_at(at, now=time, times=times, poses=poses):
                return Pose(*(np.interp(at, times, row) for row in poses)) if at <= now else None

            scan = detector.read(sweep, time, pose, Pose(0.0, 0.0), pose_at, None)
            false.append(bool(tracker.process(scan)))
    print(f"\nEmpty building: a false track in {sum(false)} of {len(false)} scans")


def picture(folder, _, settings):
    figure = Figure(figsize=(11, 6), layout="constrained")
    titles = {STATIONARY: "A lidar that stands still", CORRIDORS: "Driving through a building"}
    for axes, (name, title) in zip(
        figure.subplots(1, 2, width_ratios=(2, 3)), titles.items(), strict=True
    ):
        results = run(folder / name, settings)
        axes.plot(*np.hstack([scan.obstacles for scan, _ in results]), ",", color="0.6", zorder=0)
        axes.plot(*np.array([scan.pose[:2] for scan, _ in results]).T, "k.", ms=2, label="lidar")
        ids, places = zip(*(track for _, found in results for track in found.items()), strict=True)
        colours = {"c": np.array(ids) % 10, "cmap": "tab10", "label": "tracks, coloured by id"}
        axes.scatter(*as_rows(np.array(places)), s=5, **colours)
        axes.set(title=title, xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
    axes.legend(loc="upper right")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "lidar.png", dpi=100)


def main():
    parts = {part.__name__: part for part in (walkers, following, empty, picture)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts)[:3])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    add_set_option(parser)
    options = parser.parse_args()
    print("| Scene | Positions | Misses | False | Id switches | Excused | MOTA | Worst run |")
    print("|---" * 8 + "|")
    seeds = range(options.seed, options.seed + options.runs)
    for name in options.only:
        parts[name](options.folder, seeds, dict(options.set))


if __name__ == "__main__":
    main()
