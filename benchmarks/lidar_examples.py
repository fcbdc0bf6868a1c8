"""The scenes that the classifier learns from, as frames of (time, sweep, pose) with marked beams.

The marks are model-labelled, by the rules here, from each bag's labels where it has some.
"""

from dataclasses import dataclass, replace

import numpy as np
from lidar_people import CLUTTER, PERSON, UNKNOWN, Outline, plan_people, set_in
from lidar_scenes import (
    furnished_building,
    read_sweeps,
    with_doubled_returns,
    with_glass_and_doors,
    with_poor_returns,
    with_pose_errors,
    with_rocking,
)
from lidar_walkers import has_return, returns
from scipy.spatial import cKDTree
from score_lidar import CORRIDORS, NOBODY, ONE_PERSON, STATIONARY, read_labels, read_places

from phd_sensor_control.config import load_config
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.recordings.bag_scans import BagScans
from phd_sensor_control.sensing.lidar import LidarDetector, Sweep
from phd_sensor_control.sensing.lidar.plane import as_rows, seen_from
from phd_sensor_control.sensing.lidar.sweep import Beams

ORIGIN, BODY_RADIUS = Pose(0.0, 0.0), 0.3
ON_A_PERSON, ON_A_LEG, SAME_PLACE = 0.4, 0.14, 0.1  # m
STAYS, PASSES = 0.5, 0.15
"""Shares of a whole recording for which a place is filled: by furniture, and by people."""
LENGTH = 70
"""Frames in a scene."""


@dataclass(frozen=True)
class Marked(Sweep):
    """A straightened sweep, and what each beam hit."""

    angles: np.ndarray = None
    marks: np.ndarray = None

    @classmethod
    def of(cls, beams):
        marks = np.full(len(beams.depths), CLUTTER)
        return cls(0.0, beams.step, 0.0, beams.reach, beams.depths, 0, 0, beams.bearings, marks)

    @property
    def beams(self):
        no = np.zeros(len(self.ranges), dtype=bool)
        return Beams(
            self.angles, self.ranges, 0.0 * no, self.angle_increment, self.range_max, no, no
        )


def nobody(cues):
    """A classifier that has seen no data. It is only in doubt about what is new."""
    return np.minimum(cues["change"] - 2.5, -0.1)


class Recorder(LidarDetector):
    """Keeps each sweep as it is straightened and placed by scan matching, and the stated pose."""

    classify, frames, stated = staticmethod(nobody), None, None

    def _straighten(self, beams, sweep, time, pose, *others):
        beams = super()._straighten(beams, sweep, time, pose, *others)
        Recorder.frames.append((time, Marked.of(beams), self._odometry.pose))
        Recorder.stated.append(pose)
        return beams


def read_bag(path):
    Recorder.frames, Recorder.stated = [], []
    with Bag(path) as bag:
        for _ in BagScans(bag, load_config("lidar", {"laser.detector": Recorder})).scans:
            pass
    return Recorder.frames, Recorder.stated


def read_topic(bag, topic):
    """Of a bag with no poses."""
    Recorder.frames, Recorder.stated, config = [], [], load_config("lidar")
    recorder = Recorder(config.laser, "lidar", config.sensors["lidar"], BODY_RADIUS)
    for time, sweep, pose in read_sweeps(bag, topic):
        recorder.read(sweep, time, pose, ORIGIN, lambda _: None, None)
    return Recorder.frames


def filled_shares(frames):
    """For each frame's returns, the share of the recording for which their place is filled."""
    points = [as_rows(returns(sweep, pose)).T for _, sweep, pose in frames]
    samples, every = points[:: len(points) // 30], np.concatenate(points)
    gaps = [cKDTree(sample).query(every, distance_upper_bound=SAME_PLACE)[0] for sample in samples]
    return np.split(np.isfinite(gaps).mean(axis=0), np.cumsum([len(p) for p in points])[:-1])


def mark(frames, people, shares=None):
    """Returns near `people`, in the lidar's frame, are theirs. Whatever stays is clutter."""
    for k, ((_, sweep, _), places) in enumerate(zip(frames, people, strict=True)):
        gaps = np.abs(returns(sweep, ORIGIN)[:, None] - places).min(axis=1, initial=np.inf)
        stays = shares[k] > STAYS if shares else False
        marks = np.where(stays, CLUTTER, np.where(gaps < ON_A_PERSON, PERSON, UNKNOWN))
        sweep.marks[has_return(sweep)] = marks
    return frames


def read_recordings(folder):
    """By bag: stretches with nobody in them, and stretches with people. Also real legs."""
    empty, peopled, legs = {}, {}, []
    bags = {
        name: read_bag(folder / name) for name in dict.fromkeys([*NOBODY, *ONE_PERSON, STATIONARY])
    }
    for name, spans in NOBODY.items():
        empty[name] = [bags[name][0][start:end] for start, end in spans]
    for name in ONE_PERSON:
        frames, stated = bags[name]
        places = read_places(folder / name, [time for time, _, _ in frames])
        people = [[seen_from(places[k], p)] if k in places else [] for k, p in enumerate(stated)]
        peopled[name] = [mark(frames, people, filled_shares(frames))[: max(places) + 1]]
    frames, labels = bags[CORRIDORS][0][: NOBODY[CORRIDORS][0][0]], read_labels(folder / CORRIDORS)
    peopled[CORRIDORS] = [mark(frames, [[*labels[time].values()] for time, _, _ in frames])]

    # Before a still lidar, a clump at a place that is mostly empty is a person.
    frames = bags[STATIONARY][0]
    shares = filled_shares(frames)
    passing = [
        returns(s, ORIGIN)[own < PASSES] for (_, s, _), own in zip(frames, shares, strict=True)
    ]
    clumps = [p[(np.abs(p[:, None] - p) < ON_A_LEG).sum(axis=1) > 3] for p in passing]
    peopled[STATIONARY] = [mark(frames, clumps, shares)]

    with Bag(folder / "leg_training/negative_2.bag") as bag:
        empty["leg_training"] = [read_topic(bag, topic) for topic in sorted(bag.types)]
    peopled["leg_training"] = []
    for path in sorted(folder.glob("leg_training/positive_*.bag")):
        with Bag(path) as bag:
            frames = read_topic(bag, "/training_scan")
            labels = map(bag.message, bag.records(["/leg_cluster_positions"]))
            places = [[complex(p.position.x, p.position.y) for p in m.poses] for m in labels]
        peopled["leg_training"].append(mark(frames, places))
        for (_, sweep, _), found in zip(frames, places, strict=True):
            points = returns(sweep, ORIGIN)
            on_legs = (points[np.abs(points - leg) < ON_A_LEG] for leg in found)
            legs += [Outline.of_returns(own) for own in on_legs if len(own) > 5]
    return empty, peopled, [leg for leg in legs if 0.035 < leg.radius < 0.1]


def excerpt(frames, rng):
    """A stretch, perhaps backwards, mirrored, at a lower rate or with fewer beams."""
    period = np.median(np.diff([time for time, _, _ in frames]))
    skip = max(round(rng.choice([0, 0, 0, 0, 0.2, 0.2, 0.4, 1.0]) / period), 1)
    start = np.clip(
        rng.integers(len(frames)) - LENGTH * skip // 2, 0, max(len(frames) - LENGTH * skip, 0)
    )
    frames = frames[start + rng.integers(min(len(frames) // 4, 20)) :: skip][:LENGTH]
    if rng.random() < 0.5:
        frames = [(-time, sweep, pose) for time, sweep, pose in frames[::-1]]
    step = frames[0][1].angle_increment
    stride, sign = max(round(np.radians(rng.choice([0, 0, 0.7, 1])) / step), 1), rng.choice([-1, 1])
    kept = slice(None, None, sign * stride)

    def thinned(sweep):
        beams = {"ranges": sweep.ranges[kept], "marks": sweep.marks[kept]}
        return replace(
            sweep, angle_increment=step * stride, angles=sign * sweep.angles[kept], **beams
        )

    return [(time, thinned(s), Pose(p.x, sign * p.y, sign * p.yaw)) for time, s, p in frames]


def building(rng):
    period = rng.choice([0.025, 0.05, 0.1, 0.13, 0.2])
    world = {"beams": rng.choice([360, 720, 1080]), "walking_speed": rng.uniform(0.2, 1.2)}
    world |= {"lidar_driver": "instant", "pause": rng.choice([1, 1, 1, 3, 1000])}
    world |= rng.choice(
        [{}, {}, {"rooms": 0, "furniture": 25}, {"rooms": 0, "furniture": 3}, {"rooms": 2}]
    )
    seed, reach = rng.integers(1000, 10**6), rng.choice([5, 12, 15])
    frames = furnished_building(seed, max(LENGTH * period, 4), period, reach, **world)
    return [(t, Marked.of(Beams.read(s, ORIGIN, BODY_RADIUS)), pose) for t, s, pose in frames]


def open_ground(rng):
    """A drive where nothing comes back."""
    times = rng.choice([0.025, 0.1, 0.1, 0.13, 0.13, 0.2, 0.2]) * np.arange(LENGTH // 2)
    step, speed = np.radians(rng.choice([0.35, 0.5, 1])), rng.uniform(-0.3, 1.3)
    ranges = np.full(round(rng.uniform(np.pi, 2 * np.pi) / step), np.inf)
    sweep = Sweep(-step * len(ranges) / 2, step, 0.1, 10.0, ranges)
    sweep = Marked.of(Beams.read(sweep, ORIGIN, BODY_RADIUS))
    return [(time, sweep, Pose(max(speed, 0) * time, 0.0)) for time in times]


def populated(frames, legs, rng):
    if rng.random() < 0.5:
        frames = with_poor_returns(frames, rng)
    if rng.random() < 0.35:
        frames = with_rocking(frames, rng)
    frames = with_glass_and_doors(frames, rng, rng.choice([0, 0, 0, 2]))
    frames = set_in(frames, plan_people(frames, rng), legs, rng)
    frames = with_pose_errors(frames, rng)
    return with_doubled_returns(frames) if rng.random() < 0.15 else frames


def scenes(recordings, rng):
    """Each after its bag, and whether its people are real. Short recordings are used more often."""
    empty, peopled, legs = recordings
    for name, stretches in empty.items():
        for frames in stretches:
            for _ in range(round(np.sqrt(len(frames)) * 1.2)):
                yield name, False, populated(excerpt(frames, rng), legs, rng)
            for start in range(0, len(frames), 2 * LENGTH):
                yield name, False, frames[start : start + 2 * LENGTH]
    for name, stretches in peopled.items():
        for frames in stretches:
            yield name, True, frames
            for _ in range(round(np.sqrt(len(frames)) / 2)):
                yield name, True, excerpt(frames, rng)
    for _ in range(40):
        yield "simulated", False, populated(building(rng), legs, rng)
    for _ in range(220):
        yield "open", False, populated(open_ground(rng), legs, rng)
