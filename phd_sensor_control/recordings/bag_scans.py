"""A bag's scans, one after another, by the same path as in the filter node."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..config import Config
from ..errors import RecordingError
from ..models.geometry import Pose
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan
from ..sensing.feed import ScanFeed
from ..sensing.ordering import Instant
from ..sensing.poses import PoseBuffer, robot_name
from ..sensing.walls import LatestMap
from .bag import Bag, full_name
from .bag_settings import ODOMETRY, describe_topics, fit_to_bag, sources_in, tf_topics

_POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"
_SKIPPED = {
    "malformed": "malformed_scans",
    "no pose": "scans_without_a_pose",
    "too old": "scans_too_old",
    "overload": "scans_over_the_queue_limit",
    "wrong clock": "scans_with_a_wrong_clock",
    "unknown anchor": "scans_of_unknown_anchors",
    "repeated": "repeated_scans",
    "without a reading": "scans_without_a_reading",
}
_LAST_STEPS = 0.05  # s
_PATIENCE = 2.0  # s of the bag for which a scan waits, since no robot waits for the result


class BagScans:
    """Reads the bag once, as `scans` is iterated. `config` is the given one, fitted to the bag."""

    def __init__(self, bag: Bag, config: Config) -> None:
        self.config, self._choices = fit_to_bag(bag, config)
        self._bag, ros, robots = bag, self.config.ros, self.config.robot.count
        self._now = Instant(0.0, 0.0)
        self._ready: deque[Scan] = deque()
        self._unreadable, self._causes = 0, dict[str, str]()
        self._map = LatestMap(ros)
        limits = replace(ros, max_latency=math.inf)
        if robots == 1:  # In a team, a longer wait would make a scan late for the others' sake.
            patience = max(_PATIENCE, ros.pose_wait, ros.reorder_window)
            limits = replace(limits, pose_wait=patience, reorder_window=patience)
        poses = PoseBuffer(
            ros, robots, lambda: self._now.ros, lambda robot: "the bag has had none so far"
        )
        sources = sources_in(bag, self.config)
        self._feed = ScanFeed(limits, sources, poses, self._map, self, lambda: self._now)
        self.scans, self.feed_back = self._read(), self._feed.feed_back

    def __len__(self) -> int:
        """The number of sensor messages. Each is one scan, unless it lists several anchors."""
        return sum(self._bag.counts[full_name(source.topic)] for source in self._feed.sources)

    @property
    def walls(self) -> OccupancyMap | None:
        """The map that the latest scan was read with."""
        return self._map.walls

    @property
    def robots(self) -> list[str]:
        return [str(robot + 1) for robot in range(self.config.robot.count)]

    def pose(self, robot: int, time: float) -> Pose | None:
        return self._feed.poses.lately(robot, time)

    def _read(self) -> Iterator[Scan]:
        bag, readers = self._bag, self._readers()
        for record in bag.records(readers):
            self._now = Instant(record.time, record.time)
            try:
                message = bag.message(record)
            except ValueError as error:
                self._unreadable += 1
                self._causes[record.topic] = f"{record.topic}: dropped a message: {error}."
                continue
            readers[record.topic](message)
            yield from self._settled()
        while len(self._feed):  # Time runs on until every wait is over.
            self._now = Instant(self._now.ros + _LAST_STEPS, self._now.wall + _LAST_STEPS)
            yield from self._settled()
        if not any(source.counts["used"] for source in self._feed.sources):
            causes = " ".join(self._input_notes()) or "None of its messages holds a valid reading."
            raise RecordingError(
                f"{bag.path}: no scan can be used. {causes} {describe_topics(bag)}"
            )

    @property
    def skipped(self) -> dict[str, int]:
        counts = Counter(unreadable_messages=self._unreadable)
        for source in self._feed.sources:
            causes = {**source.drops.counts, **source.counts}
            del causes["received"], causes["used"]
            counts["held_readings"] += sum(decoder.held_readings for decoder in source.decoders)
            counts.update({_SKIPPED[cause]: count for cause, count in causes.items()})
        counts["malformed_poses"] = sum(d.counts["malformed"] for d in self._feed.poses.drops)
        return dict(+counts)

    @property
    def notes(self) -> list[str]:
        """What was chosen, and what has gone wrong so far, in sentences."""
        return self._bag.notes + self._input_notes()

    def _input_notes(self) -> list[str]:
        notes = self._choices + [
            f"{full_name(source.topic)}: {text}."
            for source in self._feed.sources
            for text in (*source.drops.reasons.values(), source.advice)
            if text
        ]
        notes += self._causes.values()
        if self._map.warning:
            notes.append(f"Note that {self._map.warning}.")
        others = [text for drops in self._feed.poses.drops for text in drops.reasons.values()]
        return notes + [f"Replay {text}." for text in (*others, self._map.refusal) if text]

    def fuse(self, scan: Scan, stamp: Any | None) -> None:
        self._ready.append(scan)

    def publish(self) -> None:
        """Whoever iterates sees from the scans' times when one stamp is done."""

    def reset(self, cause: str) -> None:
        """The results run forward in time, so scans from the past stay dropped and counted."""

    def _settled(self) -> Iterator[Scan]:
        while self._feed.work() or self._ready:
            while self._ready:
                yield self._ready.popleft()

    def _readers(self) -> dict[str, Callable[[Any], object]]:
        """What takes the messages of each topic."""
        ros, robots, poses = self.config.ros, self.config.robot.count, self._feed.poses
        readers: dict[str, Callable[[Any], object]] = {}

        def read(topic: str, message_type: str, reader: Callable[[Any], object]) -> None:
            if self._bag.types.get(full_name(topic)) == message_type:
                readers[full_name(topic)] = reader

        read(ros.map_topic, "nav_msgs/msg/OccupancyGrid", self._map.receive)
        for index, source in enumerate(self._feed.sources):
            readers[full_name(source.topic)] = partial(self._feed.receive, index)
        for robot in range(robots):
            name = partial(robot_name, robots, robot)
            if ros.pose_source == "odometry":
                read(name(ros.odometry_topic), ODOMETRY, partial(poses.add_odometry, robot=robot))
            else:
                read(name(ros.covariance_topic), _POSE, partial(poses.add_covariance, robot=robot))
        for topic, owner in tf_topics(self._bag, self.config).items():
            is_static = topic.endswith("_static")
            readers[topic] = partial(poses.add_transforms, robot=owner, is_static=is_static)
            if is_static:
                # It is latched, so it held before the recorder came to subscribe.
                with suppress(RecordingError):
                    readers[topic](self._bag.first_messages(topic)[0][1])
        return readers
