"""ROS 1 and ROS 2 bags, read through `rosbags` with no ROS installed."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import RecordingError

_ROS2_SUFFIXES = (".db3", ".mcap")
_REPAIRS = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3's .recover"}
_RANGE_SCAN = "phd_sensor_control/msg/RangeScan"


class Record(NamedTuple):
    topic: str
    time: float
    """When it was recorded, in seconds."""
    data: bytes
    connection: Any


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix in (".bag", *_ROS2_SUFFIXES)
    names = {file.name.lower() for file in path.iterdir()}
    return "detections.csv" not in names and bool("metadata.yaml" in names or _storage_files(path))


class Bag(ExitStack):
    """Open until it is closed. Topics have their full names."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        try:
            from rosbags import rosbag1, rosbag2
        except ImportError:
            raise RecordingError(f"{path}: reading a bag needs `pip install rosbags`") from None
        self.path, self._is_ros1 = path, path.suffix == ".bag" and not path.is_dir()
        self.damage = ""
        """Why reading ended early, if it did."""
        # A recorder that was killed leaves its files, but no metadata.
        is_whole = not path.is_dir() or (path / "metadata.yaml").exists()
        reader: Any = rosbag1.Reader if self._is_ros1 else rosbag2.Reader
        try:
            parts = [path] if is_whole else _storage_files(path)
            self._readers = [self.enter_context(reader(part)) for part in parts]
        except Exception as error:  # Each storage library has errors of its own.
            self.close()
            raise RecordingError(f"{path}: cannot be opened: {_diagnose(path, error)}") from None
        self.types: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        for connection in (c for reader in self._readers for c in reader.connections if c.msgcount):
            topic = full_name(connection.topic)
            self.types[topic] = connection.msgtype
            self.counts[topic] = self.counts.get(topic, 0) + connection.msgcount

    def topics_of(self, message_type: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind == message_type)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """In the order of recording, as far as the bag can be read."""
        try:
            for reader in self._readers:
                if wanted := [c for c in reader.connections if full_name(c.topic) in topics]:
                    for connection, time, data in reader.messages(wanted):
                        yield Record(full_name(connection.topic), time / 1e9, data, connection)
        except Exception as error:
            self.damage = _diagnose(self.path, error)

    def message(self, record: Record) -> Any:
        """Raises ValueError for bytes that are no message of the topic's type."""
        kind = record.connection.msgtype
        stores, cause = _type_stores(kind, record.connection.msgdef.data)
        for store in stores:
            try:
                read = store.deserialize_ros1 if self._is_ros1 else store.deserialize_cdr
                return read(record.data, kind)
            except Exception as error:
                cause = str(error)
        raise ValueError(f"it cannot be read as {kind} ({cause})")

    def first_message(self, topic: str) -> tuple[float, Any]:
        """When the first readable message on a topic was recorded, and that message."""
        cause = "it has no messages"
        for record in self.records([topic]):
            try:
                return record.time, self.message(record)
            except ValueError as error:
                cause = str(error)
        raise RecordingError(f"{self.path}: {topic}: {self.damage or cause}")


def full_name(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _storage_files(folder: Path) -> list[Path]:
    """In the recorder's order, where name_10 follows name_9."""
    files = (file for file in folder.iterdir() if file.suffix in _ROS2_SUFFIXES)
    return sorted(files, key=lambda file: (len(file.name), file.name))


def _diagnose(path: Path, error: Exception) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    suffix = next(iter(_storage_files(path) if path.is_dir() else []), path).suffix
    repair = _REPAIRS.get(suffix, "ros2 bag reindex")
    return f"{str(error).rstrip('.')}. If the recording was cut off, {repair} may mend it"


@cache
def _type_stores(kind: str, definition: str) -> tuple[list[Any], str]:
    """Ways to read a type, as the bag or else ROS defines it; or why there is none."""
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    if definition:
        store = get_typestore(Stores.EMPTY)
        try:
            if idl := re.split(r"={80}\nIDL: .*\n", definition)[1:]:
                for text in idl:
                    store.register(get_types_from_idl(text))
            else:
                store.register(get_types_from_msg(definition, kind))
        except Exception:
            return [], "the bag's definition of it is not valid"
        return [store], ""
    # Humble's sqlite3 bags hold no definitions, and its Range has no variance.
    stores = [get_typestore(Stores.ROS2_JAZZY), get_typestore(Stores.ROS2_HUMBLE)]
    if kind in stores[0].types:
        return stores, ""
    package = kind.partition("/")[0]
    texts = {_RANGE_SCAN: "std_msgs/Header header\nfloat64[] ranges\nfloat64[] bearings"}
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)[::-1]):
        for file in Path(prefix, "share", package, "msg").glob("*.msg"):
            texts[f"{package}/msg/{file.stem}"] = file.read_text(encoding="utf-8")
    if kind not in texts:
        return [], "the bag does not define it; source the workspace that holds it"
    for name, text in texts.items():
        stores[0].register(get_types_from_msg(text, name))
    return stores[:1], ""
