"""The scoreboard's rows for the `lidar` example. docs/results.md says where the bags come from."""

from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from lidar_scenes import furnished_building
from lidar_walkers import Look, draw, keep_company, plan_walks
from scoring_rows import CPU, ERROR, SWITCHES, Row, Stopwatch

from phd_sensor_control.evaluation.metrics import ClearMot
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.randomness import stream
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.recordings.bag_scans import BagScans
from phd_sensor_control.sensing.lidar import LidarDetector, build_detector
from phd_sensor_control.sensing.lidar.classifier import read_network
from phd_sensor_control.sensing.lidar.plane import as_rows, seen_from
from phd_sensor_control.sensing.messages import seconds

NEATO, CORRIDORS = "person_follower_demo", "general_tracking_moving_1.bag"
STATIONARY = "demo_stationary_simple_environment.bag"
ONE_PERSON = ("neato_ari", "neato_cmawn", "pouce_a", "pouce_b")
NOBODY = {
    CORRIDORS: [(430, 869)],
    "mines_exp2": [(0, 641)],
    "fr079": [(180, 2660), (2720, 4130)],
}
"""Model-labelled from plots of the sweeps: the spans of scans in which nobody walks by."""
PLACES = {name: name.split("_")[0] for name in (*ONE_PERSON, *NOBODY)} | {NEATO: "neato"}
"""Bags from one place, or from one kind of robot, are held out of training together."""
HELD_OUT = Path(__file__).parents[1] / "out" / "held_out"
LABELS, LABELLED_BEARINGS = "/ground_truth_people_tracks", np.radians([-80, 12])
SEEN_DISTANCE = 0.5  # m; a track with a detection this near was seen in the scan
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


def track(path, config):
    """Each scan of a bag with its tracks by id, and the CPU time to read, detect and track."""
    results, clock, walls = [], Stopwatch(), None
    with Bag(path) as bag, clock:
        data = BagScans(bag, config)
        tracker = Tracker(data.config, stream(config.seed, "filter"))
        for scan in data.scans:
            if data.walls is not walls:
                tracker.set_map(walls := data.walls)
            data.feed_back(scan, tracker.process(scan))
            results.append((scan, {e.id: complex(*e.position) for e in tracker.estimates}))
    return results, {CPU: clock.milliseconds / len(results)}


def read_frames(path, run):
    """The (time, sweep, pose) that a detector is given, from where the bag is empty."""
    frames = []

    class Recorder(LidarDetector):
        def read(self, sweep, time, pose, *others):
            frames.append((time, sweep, pose))
            return super().read(sweep, time, pose, *others)

    with Bag(path) as bag:
        for _ in BagScans(bag, run.config("lidar", {"laser.detector": Recorder})).scans:
            pass
    return frames[FIRST_EMPTY_SCAN[path.name] :]


def track_with(path, frames, run, settings=()):
    """The tracks for each of these frames, whose sweeps replace the bag's own."""
    sweeps = {time: sweep for time, sweep, _ in frames}

    class Substituting(LidarDetector):
        def read(self, _, time, *others):
            return super().read(sweeps[time], time, *others) if time in sweeps else None

    results, cpu = track(
        path, run.config("lidar", {**dict(settings), "laser.detector": Substituting})
    )
    tracks = {scan.time: found for scan, found in results}
    return [tracks.get(time, {}) for time in sweeps], cpu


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
    return totals


def figures(totals):
    """The error is 1 - MOTA."""
    misses, false = (totals[name] - totals["matches"] for name in ("true_count", "count"))
    return {
        ERROR: (misses + false + totals["mismatches"]) / totals["true_count"],
        SWITCHES: totals["mismatches"],
        "positions": totals["true_count"],
        "misses": misses,
        "false reports": false,
    }


def walkers(path, run):
    frames, rng = read_frames(run.data / path, run), np.random.default_rng(run.seed)
    walks, real = plan_walks(frames, rng), REAL_PEOPLE.get((run.data / path).name, ())
    drawn, counts = draw(frames, walks, Look(), rng)
    tracks, cpu = track_with(run.data / path, drawn, run)
    is_near = np.abs(walks - [complex(pose.x, pose.y) for _, _, pose in frames]) < NEAR
    near = figures(score(tracks, walks, counts * is_near, real))[ERROR]
    return figures(score(tracks, walks, counts, real)) | cpu | {f"error within {NEAR} m": near}


def following(path, run):
    """The robot follows one walker, and the laser's frame is taken as the map."""
    frames, rng = read_frames(run.data / path, run), np.random.default_rng(run.seed)
    walk = keep_company(frames, ahead=rng.uniform(1.0, 2.5))
    drawn, counts = draw(frames, walk[None], Look(), rng)
    no_pose = {"ros.map_frame": "left_laser", "ros.base_frame": "left_laser"}
    tracks, cpu = track_with(run.data / path, drawn, run, no_pose)
    seen = [seen_from(at, pose) for at, (_, _, pose) in zip(walk, frames, strict=True)]
    return figures(score(tracks, np.array([seen]), counts)) | cpu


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


def read_places(path, times):
    """The one person's place in the tracks' frame, by the index of each labelled scan."""
    rows = np.loadtxt(f"{path}_labels.csv", delimiter=",", skiprows=1)
    return {int(np.abs(np.subtract(times, time)).argmin()): complex(x, y) for time, x, y in rows}


def in_sector(points):
    """The ids and (2, N) positions of those among the labelled bearings."""
    low, high = LABELLED_BEARINGS
    ids = [name for name, point in points.items() if low <= np.angle(point) <= high]
    return ids, as_rows(np.array([points[name] for name in ids]))


def track_real(path, is_held_out, run):
    """As `track`. The held-out networks come from train_lidar.py."""

    class HeldOut(LidarDetector):
        def classify(self, cues):
            return read_network(HELD_OUT / f"{PLACES[Path(path).name]}.json").log_odds(cues)

    return track(
        run.data / path, run.config("lidar", {"laser.detector": HeldOut} if is_held_out else {})
    )


def one_person(paths, is_held_out, run):
    """Only the scans that have a label are scored."""
    totals = Counter()
    for path in paths:
        (results, cpu), scorer = track_real(path, is_held_out, run), ClearMot(MATCH_DISTANCE)
        for k, person in read_places(run.data / path, [s.time for s, _ in results]).items():
            ids, places = list(results[k][1]), np.array(list(results[k][1].values()))
            totals.update(scorer.add(ids, as_rows(places), [0], as_rows(np.array([person]))))
    return figures(totals) | cpu


def furniture(path, is_held_out, run):
    results, cpu = track_real(path, is_held_out, run)
    empty = [found for start, end in NOBODY[Path(path).name] for _, found in results[start:end]]
    ids = set().union(*(found for _, found in results))
    return {ERROR: 100 * np.mean([bool(found) for found in empty]), "ids": len(ids)} | cpu


def real_people(path, is_held_out, run):
    """The bag's authors score a track only in the scans that detect it."""
    results, cpu = track_real(path, is_held_out, run)
    found = defaultdict(lambda: ({}, {}))
    for scan, tracks in results:
        tracks = {name: seen_from(at, scan.pose) for name, at in tracks.items()}
        detections = scan.ranges * np.exp(1j * scan.bearings)
        seen = {k: at for k, at in tracks.items() if (abs(detections - at) < SEEN_DISTANCE).any()}
        found[scan.time] = (tracks, seen)
    scorers, totals = [ClearMot(MATCH_DISTANCE) for _ in range(2)], [Counter(), Counter()]
    for stamp, people in read_labels(run.data / path).items():
        for scorer, total, tracks in zip(scorers, totals, found[stamp], strict=True):
            total.update(scorer.add(*in_sector(tracks), *in_sector(people)))
    return figures(totals[0]) | cpu | {"error as the authors score": figures(totals[1])[ERROR]}


def empty_building(run):
    """Four minutes among furniture, with another building and lidar for each seed."""
    config, false, clock = run.config("lidar"), [], Stopwatch()
    driver = ("standard", "sllidar", "ldlidar", "zeros")[run.seed % 4]
    beams = (360, 720, 1080)[run.seed % 3]
    frames = furnished_building(run.seed, 240, lidar_driver=driver, beams=beams)
    times, poses = np.array([f[0] for f in frames]), np.array([f[2] for f in frames]).T
    poses[2] = np.unwrap(poses[2])
    detector = build_detector(config.laser, "lidar", config.sensors["lidar"], 0.3)
    tracker = Tracker(config, np.random.default_rng(run.seed))
    for time, sweep, pose in frames:

        def pose_at(at, now=time):
            return Pose(*(np.interp(at, times, row) for row in poses)) if at <= now else None

        with clock:
            scan = detector.read(sweep, time, pose, Pose(0.0, 0.0), pose_at, None)
            detector.recognise(tracker.process(scan))
        false.append(bool(tracker.estimates))
    return {ERROR: 100 * np.mean(false), CPU: clock.milliseconds}


def rows():
    mota, share = "1 - MOTA", "scans with a track (%)"
    for name, error, measure, bags in (
        ("people", mota, real_people, f"bags/{CORRIDORS}"),
        ("pauses", mota, one_person, ("bags/neato_ari", "bags/neato_cmawn")),
        ("slow", mota, one_person, ("bags/pouce_a", "bags/pouce_b")),
        ("rover", share, furniture, "bags/mines_exp2"),
        ("office", share, furniture, "bags/fr079"),
    ):
        needs, quick = bags if isinstance(bags, str) else bags[0], int(name != "office")
        yield Row(f"lidar/{name}", error, partial(measure, bags, False), 1, quick, needs)
        if HELD_OUT.exists():
            yield Row(f"lidar/held-out/{name}", error, partial(measure, bags, True), 1, 0, needs)
    for name, measure, bag, runs in (
        ("walkers/room", walkers, NEATO, 5),
        ("walkers/corridors", walkers, CORRIDORS, 5),
        ("following", following, CORRIDORS, 5),
    ):
        path = f"bags/{bag}"
        yield Row(f"lidar/{name}", mota, partial(measure, path), runs, 1, path)
    yield Row("lidar/empty", share, empty_building, 5, 1)
