"""Fits the settings for topics, frames and poses to a bag, where only one choice can work."""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from ..config import Config, with_overrides
from ..errors import RecordingError
from ..sensing.frames import TransformTree
from ..sensing.messages import frame_name, own_frame
from ..sensing.poses import PoseBuffer, robot_name
from ..sensing.source import Source, build_sources
from .bag import Bag, full_name

ODOMETRY = "nav_msgs/msg/Odometry"
_OTHER_SENSOR = "another --config, or name a driver's own type in the sensor's message_type"
_SAMPLE = 30  # messages, of which the first may have been latched long before
_OTHER_CLOCK = 2.0  # s; a smaller offset may be a delay, and only a lidar can tell
_SURVEY_TIME = 10.0  # s after the first scan, by when every link of the robot has been sent


def fit_to_bag(bag: Bag, config: Config) -> tuple[Config, list[str]]:
    """The settings to use, and a sentence for each one that was changed or is in doubt."""
    notes: list[str] = []
    config = with_overrides(config, _choose_topics(bag, config, notes))
    if config.robot.count == 1:
        config = with_overrides(config, _choose_neighbours(bag, config, notes))
        if carried := [source for source in sources_in(bag, config) if not source.settings.anchors]:
            config = with_overrides(config, _PoseSurvey(bag, config, carried).choose(notes))
        config = with_overrides(config, _choose_clocks(bag, config, notes))
    return config, notes


def tf_topics(bag: Bag, config: Config) -> dict[str, int | None]:
    """Each tf topic to read, with the robot whose own it is."""
    robots = config.robot.count
    owners: dict[str, int | None] = {
        full_name(robot_name(robots, r, "tf")): r for r in range(robots)
    }
    if robots == 1:
        owners = dict.fromkeys(_beside_the_sensor(bag, config, "tf"), 0)
    owners["/tf"] = None
    return {
        t + end: r for t, r in owners.items() for end in ("", "_static") if t + end in bag.types
    }


def describe_topics(bag: Bag) -> str:
    """For an error, whose true cause may be a part that was left out."""
    rows = (
        f"\n  {topic}: {bag.counts[topic]} of {kind}" for topic, kind in sorted(bag.types.items())
    )
    return " ".join([*bag.notes, "The bag holds:"]) + ("".join(rows) or " no messages")


def sources_in(bag: Bag, config: Config) -> list[Source]:
    sources = build_sources(config, full_name)
    return [s for s in sources if bag.types.get(full_name(s.topic)) in s.message_types]


def _choose_topics(bag: Bag, config: Config, notes: list[str]) -> dict[str, Any]:
    sources = build_sources(config, full_name)
    taken = {full_name(source.topic) for source in sources_in(bag, config)}
    changes: dict[str, Any] = {}
    problems, hints = [], []
    for source in sources:
        if (topic := full_name(source.topic)) in taken:
            continue
        key, kinds = f"sensors.{source.name}.topics", source.message_types
        problem = f"no {' or '.join(kinds)} on {topic}"
        free = [topic for kind in kinds for topic in bag.topics_of(kind) if topic not in taken]
        alike = [s for s in sources if s.message_types == kinds]
        if len(free) == len(alike) == 1:
            changes[key] = free
            notes.append(f"The bag has {problem}; using {as_options({key: free})}.")
        elif len(free) == 1 and (shared := _as_one_topic(bag, alike, free[0], taken)):
            if key not in changes:
                notes.append(f"The bag has {problem}; using {as_options(shared)}.")
            changes |= shared
        else:
            problems.append(problem)
            if source.settings.anchors and len(free) > 1:
                hints.append(as_options({key: free}))
            elif source.is_radio and len(free) > 1:
                tags = [topic.lstrip("/") for topic in free]
                hints.append(as_options({key: free, f"sensors.{source.name}.tags": tags}))
            elif len(source.settings.topics) == 1:
                hints += [as_options({key: [topic]}) for topic in free]
            elif free:
                hints.append(as_options(_with_topics(source, free)))
    if not taken and not changes:
        advice = " or ".join(dict.fromkeys(hints)) or _OTHER_SENSOR
        raise RecordingError(f"{bag.path}: has {problems[0]}. Try {advice}. {describe_topics(bag)}")
    notes += [f"The bag has {problem}; going on without it." for problem in problems]
    return changes


def _as_one_topic(bag: Bag, sources: list[Source], topic: str, taken: set[str]) -> dict[str, Any]:
    """The changes for a sensor of several topics, if all its units share this one instead."""
    first = sources[0]
    if any(s.units is not first.units or full_name(s.topic) in taken for s in sources):
        return {}
    frames = {own_frame(message) for _, message in bag.first_messages(topic, 4 * len(sources))}
    return _with_topics(first, [topic]) if len(frames) > 1 and not first.settings.tags else {}


def _with_topics(source: Source, topics: list[str]) -> dict[str, Any]:
    """The mounts, frames and tags were those of the other topics, in their order, so they go."""
    stated = [name for name in ("mounts", "frames", "tags") if getattr(source.settings, name)]
    changes: dict[str, Any] = {"topics": topics} | {name: [] for name in stated}
    return {f"sensors.{source.name}.{name}": value for name, value in changes.items()}


def _choose_neighbours(bag: Bag, config: Config, notes: list[str]) -> dict[str, Any]:
    """A lone robot may have been recorded in a namespace."""
    changes = {}
    for key in ("map_topic", "covariance_topic"):
        topic = getattr(config.ros, key)
        found = _beside_the_sensor(bag, config, topic.lstrip("/"))
        if len(found) == 1 and full_name(topic) not in bag.types:
            changes[f"ros.{key}"] = found[0]
            notes.append(f"The bag has no {full_name(topic)}; using --set ros.{key}={found[0]}.")
    return changes


def _beside_the_sensor(bag: Bag, config: Config, name: str) -> list[str]:
    """The topics of this name in the first sensor's namespace, and in those above it."""
    parts = full_name(next(iter(config.sensors.values())).topics[0]).split("/")
    topics = ("/".join([*parts[:depth], name]) for depth in range(1, len(parts)))
    return [topic for topic in topics if topic in bag.types]


def _choose_clocks(bag: Bag, config: Config, notes: list[str]) -> dict[str, Any]:
    """Stamps that share no clock can be joined only by when they were recorded."""
    leads: list[tuple[str, float]] = []
    for source in sources_in(bag, config):
        firsts, by_sender = bag.first_messages(full_name(source.topic), _SAMPLE), defaultdict(list)
        for recorded, message in firsts:
            by_sender[source.sender(message)].append((source.time(message, recorded), recorded))
        for rows in by_sender.values():
            times, recorded = np.transpose(rows)
            is_stuck = not np.median(times) or (not np.ptp(times) and np.ptp(recorded) > 0.5)
            lead = math.inf if is_stuck else float(np.median(times - recorded))
            leads.append((f"sensors.{source.name}.stamps", lead))
        if (of_poses := _lead_of_poses(bag, config, source, firsts[0])) is not None:
            leads.append(("ros.pose_stamps", of_poses))
    if max(lead for _, lead in leads) - min(lead for _, lead in leads) <= _OTHER_CLOCK:
        return {}
    if changes := {key: "arrival" for key, lead in leads if abs(lead) > _OTHER_CLOCK / 2}:
        notes.append(
            "The bag's stamps are missing or on different clocks, so the times of recording are "
            f"taken; using {as_options(changes)}."
        )
    return changes


def _lead_of_poses(
    bag: Bag, config: Config, source: Source, first: tuple[float, Any]
) -> float | None:
    """None if the sensor needs no poses that change."""
    now, ros, frame = [0.0], config.ros, source.frame(first[1])
    if source.unit or source.settings.anchors:
        return None
    poses, owners = PoseBuffer(ros, 1, lambda: now[0]), tf_topics(bag, config)
    odometry = full_name(ros.odometry_topic)
    for record in bag.records([odometry] if ros.pose_source == "odometry" else owners):
        if record.time > first[0] + _SURVEY_TIME / 5 and now[0] > first[0]:
            break
        now[0] = record.time
        with suppress(ValueError):
            if record.topic == odometry:
                poses.add_odometry(bag.message(record), 0)
            else:
                is_static = record.topic.endswith("_static")
                poses.add_transforms(bag.message(record), owners[record.topic], is_static)
    return poses.lead(0, frame)


class _PoseSurvey:
    """The frames of a lone robot's sensors, of its odometry, and of tf."""

    def __init__(self, bag: Bag, config: Config, sources: list[Source]) -> None:
        self._bag, self._config = bag, config
        firsts = {s: bag.first_messages(full_name(s.topic))[0] for s in sources}
        self._frames = {source: source.frame(message) for source, (_, message) in firsts.items()}
        self._needed = {
            frame if frame and source.mount is None else config.ros.base_frame
            for source, frame in self._frames.items()
            if frame != config.ros.map_frame
        }
        """The frames that tf must place."""
        self._tree = self._read_tree(max(time for time, _ in firsts.values()) + _SURVEY_TIME)
        topics, configured = bag.topics_of(ODOMETRY), full_name(config.ros.odometry_topic)
        self._odometry = {
            topic: bag.first_messages(topic)[0][1]
            for topic in ([configured] if configured in topics else topics)
        }

    def choose(self, notes: list[str]) -> dict[str, Any]:
        """The settings to change. Raises RecordingError if that is for the user to decide."""
        ros, options = self._config.ros, self._options()
        if not self._needed or {} in options:
            return {}
        options = [option for option in options if "ros.map_frame" not in option] or options
        what = " or ".join(sorted(self._needed)) if ros.pose_source == "tf" else "the robot"
        problem = f"no {ros.pose_source} that places {what} in frame {ros.map_frame}"
        # A polygon's corners would mean another place in another frame.
        corners = self._config.area.corners or self._config.laser.ignore
        moves_area = corners and any("ros.map_frame" in o for o in options)
        if len(options) == 1 and not moves_area:
            notes.append(f"The bag has {problem}; using {as_options(options[0])}.")
            notes += self._assumptions(options[0])
            return options[0]
        advice = " or ".join(map(as_options, options or self._guesses()))
        frames = ", ".join(sorted(self._tree.frames)) or "none"
        raise RecordingError(
            f"{self._bag.path}: has {problem}. Try {advice}. Its tf frames are: {frames}. "
            f"{describe_topics(self._bag)}"
        )

    def _options(self) -> list[dict[str, Any]]:
        """Changes that give every sensor a pose: for each frame, by the configured source first."""
        ros, by_tf = self._config.ros, []
        roots = {self._root(frame) for frame in self._needed}
        odometry_frames = {
            topic: frame_name(message.header.frame_id) or ros.map_frame
            for topic, message in self._odometry.items()
        }
        if not self._tree and not self._odometry and not any(self._frames.values()):
            return self._guesses() if len(self._frames) == 1 else []
        if roots == {self._root(ros.map_frame)}:
            by_tf = [ros.map_frame]
        elif self._odometry:
            # Another root may be part of the robot, whose motion only odometry has.
            by_tf = [f for f in set(odometry_frames.values()) if roots == {self._root(f)}]
        elif not self._tree:
            frames = set(self._frames.values())
            by_tf = list(frames - {""}) if len(frames) == 1 else []
        elif len(roots) == 1 and self._needed <= self._tree.frames:
            by_tf = list(roots)
        if ros.pose_source == "odometry":
            by_tf = [frame for frame in by_tf if frame not in odometry_frames.values()]
        options = [self._changes(map_frame=frame, pose_source="tf") for frame in sorted(by_tf)]
        for topic, frame in odometry_frames.items():
            if frame not in by_tf:
                changes = self._changes(map_frame=frame, pose_source="odometry")
                if topic != full_name(ros.odometry_topic):
                    changes["ros.odometry_topic"] = topic
                options.append(changes)
        return options

    def _assumptions(self, changes: dict[str, Any]) -> list[str]:
        if changes.get("ros.pose_source") == "odometry":
            return [
                f"The bag does not say where {frame} is on the robot, so it is taken to be at the "
                f"centre, facing forward; otherwise set sensors.{source.name}.mounts."
                for source, frame in self._frames.items()
                if frame in self._needed - self._tree.frames - {self._config.ros.base_frame}
            ]
        on_robot = (self._config.ros.base_frame, *self._frames.values())
        if not self._tree or changes.get("ros.map_frame") in on_robot:
            return ["So the sensor is taken to stand still, and tracks are relative to it."]
        return []

    def _guesses(self) -> list[dict[str, Any]]:
        """For sensors that tf does not know, a place on the robot or in the map."""
        ros, (source, *_) = self._config.ros, self._frames
        key, units = f"sensors.{source.name}", len(source.settings.topics)
        on_robot: dict[str, Any] = {f"{key}.mounts": ["X,Y,YAW"] * units}
        on_robot |= {} if ros.base_frame in self._tree else {"ros.base_frame": "FRAME"}
        in_tf = [{f"{key}.frames": ["FRAME"] * units}, on_robot] if self._tree else []
        if in_tf:
            return in_tf
        fixed: dict[str, Any] = {}
        for source in self._frames:
            key, units = f"sensors.{source.name}", len(source.settings.topics)
            fixed[f"{key}.frames"] = [ros.map_frame] * units
            # Several that all stood at the origin would each see one target in another place.
            if len(self._frames) > 1 and source.mount is None:
                fixed[f"{key}.mounts"] = ["X,Y,YAW"] * units
        return [fixed]

    def _changes(self, **values: str) -> dict[str, Any]:
        ros = self._config.ros
        return {f"ros.{key}": value for key, value in values.items() if value != getattr(ros, key)}

    def _root(self, frame: str) -> str:
        return self._tree.ancestry(frame)[-1]

    def _read_tree(self, until: float) -> TransformTree:
        bag, ros = self._bag, self._config.ros
        poses, owners = PoseBuffer(ros, 1, float), tf_topics(bag, self._config)
        for record in bag.records(owners):
            if record.time > until and not record.topic.endswith("_static"):
                if ros.map_frame in poses.tree(0):
                    break
                # Localisation may start late. Searching the bytes is far quicker than reading them.
                if ros.map_frame.encode() not in bytes(record.data):
                    continue
            with suppress(ValueError):
                is_static = record.topic.endswith("_static")
                poses.add_transforms(bag.message(record), owners[record.topic], is_static)
        return poses.tree(0)


def as_options(changes: dict[str, Any]) -> str:
    def text(key: str, value: Any) -> str:
        return (
            f"'{key}=[{','.join(map(str, value))}]'"
            if isinstance(value, list)
            else f"{key}={value}"
        )

    return " ".join(f"--set {text(key, value)}" for key, value in changes.items())
