"""A robot that polls tags with a real radio's faults. It uses none of the package's models."""

from dataclasses import dataclass

import numpy as np

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.metrics import assign, ospa
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import stream

CUTOFF = 2.0


@dataclass(frozen=True)
class Scene:
    """The defaults are what the `radio` example states."""

    seconds: float = 100.0
    tags: int = 3
    labelled: bool = False
    noise: float = 0.15
    scale: float = 1.0
    offset: float = 0.0
    tag_height: float = 0.0
    robot_height: float = 0.0
    robot_speed: float = 0.4
    walking_speed: float = 0.0
    revisit_time: float = 1.0
    answers: float = 0.9
    wild: float = 0.02
    blocked: float = 0.0
    """The first tag reads this much too long for 10 s in every 30."""
    sleeps_from: float = np.inf
    """Then the first tag answers one poll in ten."""
    jump: tuple = (0.0, 0.0, 0.0)
    """Of the map frame, 15 s before half time."""
    drift: float = 0.0
    """m/s, of the map frame."""
    delay: float = 0.0
    """Seconds by which each range is older than its stamp."""
    pose_error: float = 0.0
    """A fixed error of the pose, of this stated standard deviation."""

    order: str = "in turn"
    """Or "at random", or "by own clocks"."""
    later_pace: float = 1.0
    """From just before half time, the gaps between polls are this many times as long."""

    def polls(self, rng):
        """The time and the tag of each."""
        times = np.arange(0, self.seconds, self.revisit_time / self.tags)
        tags = np.arange(len(times)) % self.tags
        if self.order == "at random":
            times, tags = np.sort(rng.uniform(0, self.seconds, len(times))), rng.permutation(tags)
        elif self.order == "by own clocks":
            periods = self.revisit_time * rng.uniform(0.7, 1.4, self.tags)
            gaps = periods * rng.uniform(0.9, 1.1, (2 * len(times), self.tags))
            times, tags = gaps.cumsum(axis=0).ravel(), np.arange(gaps.size) % self.tags
        times = times + np.maximum(times - 0.45 * self.seconds, 0) * (self.later_pace - 1)
        return sorted(poll for poll in zip(times, tags, strict=True) if poll[0] < self.seconds)

    def scans(self, seed):
        """Each scan, with the tags' true positions (2, K) in the frame of its pose."""
        rng = np.random.default_rng(seed)
        angles = rng.uniform(0, 2 * np.pi) + np.arange(self.tags) * 2.1
        starts = rng.uniform(4, 8, self.tags) * np.exp(1j * angles)
        error = self.pose_error * (rng.normal() + 1j * rng.normal())
        for poll, (time, tag) in enumerate(self.polls(rng)):
            turns = self.robot_speed * np.array([time, time - self.delay]) / 3
            turn, (robot, then) = turns[0], 3 * np.cos(turns) + 2.2j * np.sin(turns)
            places = starts * np.exp(-1j * self.walking_speed * time / np.abs(starts))
            slant = np.hypot(abs(places[tag] - then), self.tag_height - self.robot_height)
            reading = self.scale * slant + self.offset + self.noise * rng.normal()
            reading += self.blocked * (tag == 0 and time % 30 >= 20)
            if rng.random() < self.wild:
                reading = rng.uniform(0, 30)
            is_asleep = tag == 0 and time > self.sleeps_from and poll // self.tags % 10
            if rng.random() > self.answers or is_asleep:
                continue
            x, y, yaw = self.jump if time > self.seconds / 2 - 15 else (0, 0, 0)
            robot, places = (
                p * np.exp(1j * yaw) + x + 1j * y + self.drift * time for p in (robot, places)
            )
            robot += error
            scan = Scan(
                time,
                Pose(robot.real, robot.imag, turn + np.pi / 2 + yaw),
                np.array([reading]),
                tags=(f"tag{tag}",) if self.labelled else None,
                height=self.robot_height,
                position_std=self.pose_error,
            )
            yield scan, np.array([places.real, places.imag])


@dataclass(frozen=True)
class Outcome:
    """Over the second half, but for `ids`."""

    ospa: float
    right_count: float
    coverage: float
    ids: int
    warned: float
    tracker: Tracker


def track(scene, seed=0, **settings):
    config = load_config("radio", {key.replace("__", "."): v for key, v in settings.items()})
    tracker, rows, inside, ids = Tracker(config, stream(seed, "filter")), [], [], set()
    for scan, truth in scene.scans(seed):
        estimates = tracker.process(scan)
        ids.update(estimate.id for estimate in estimates)
        if scan.time < scene.seconds / 2:
            continue
        found = np.reshape([estimate.position for estimate in estimates], (-1, 2)).T
        rows.append(
            (
                ospa(found, truth, CUTOFF).total,
                len(estimates) == scene.tags,
                bool(tracker.misfits()),
            )
        )
        for own, true, _ in zip(*assign(found, truth, CUTOFF), strict=True):
            error = found[:, own] - truth[:, true]
            inside.append(error @ np.linalg.solve(estimates[own].covariance[:2, :2], error) < 5.99)
    error, right_count, warned = np.mean(rows, axis=0)
    return Outcome(error, right_count, np.mean(inside or [0]), len(ids), warned, tracker)


SCENES = {
    "as stated": Scene(),
    "noise x 4": Scene(noise=0.6),
    "noise / 4": Scene(noise=0.04),
    "reads 7% long": Scene(scale=1.07),
    "reads 0.3 m long": Scene(offset=0.3),
    "answers 4 times as often": Scene(revisit_time=0.25),
    "answers a quarter as often": Scene(revisit_time=4.0, seconds=200),
    "a fifth of ranges wild": Scene(wild=0.2),
    "blocked path": Scene(blocked=1.0),
    "sleeping tag": Scene(sleeps_from=40),
    "tags 2.2 m up": Scene(tag_height=2.2),
    "drone at 10 m": Scene(robot_height=10.0),
    "drone, polling at random": Scene(robot_height=10.0, order="at random"),
    "drone, tags on own clocks": Scene(robot_height=10.0, order="by own clocks"),
    "polling at random": Scene(order="at random"),
    "fast robot": Scene(robot_speed=1.5),
    "fast robot, stamps 30 ms late": Scene(robot_speed=1.5, delay=0.03),
    "fast robot, stamps 100 ms late": Scene(robot_speed=1.5, delay=0.1),
    "polling speeds up": Scene(later_pace=2 / 3),
    "localisation jump": Scene(jump=(0.8, -0.3, 0.1)),
    "drift of 1 cm/s": Scene(drift=0.01, seconds=200),
    "pose error of 0.5 m": Scene(pose_error=0.5),
    "parked": Scene(robot_speed=0.0, seconds=300, tags=1, revisit_time=0.2),
    "walker": Scene(tags=1, walking_speed=0.5, seconds=80),
}
