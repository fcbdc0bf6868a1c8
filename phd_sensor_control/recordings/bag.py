"""ROS 1 and ROS 2 bags, read through `rosbags` with no ROS installed."""

from __future__ import annotations

import heapq
import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import cache
from importlib import metadata
from itertools import islice, pairwise
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any, NamedTuple

from ..errors import RecordingError
from ..sensing.decoders.points import MAX_BYTES, TOO_DENSE
from ..settings.sensing import POINT_TYPES
from .bag_parts import Part, PartError, absent_parts, is_part, parts_in

_SEAM = 10**8  # ns by which a recorder's parts may overlap
_TRIES = 100  # unreadable messages at the start of a topic, after which it is given up
_RANGE_SCAN = "phd_sensor_control/msg/RangeScan"


class Record(NamedTuple):
    topic: str
    time: float
    """When it was recorded, in seconds."""
    data: bytes
    connection: Any


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return is_part(path)
    names = {file.name.lower() for file in path.iterdir()}
    return "detections.csv" not in names and bool("metadata.yaml" in names or parts_in(path))


class Bag(ExitStack):
    """Every part of a bag that can be read, until it is closed. Topics have their full names."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        _require_rosbags(path)
        self.path = path
        self._parts: list[Part] = []
        self._faults: dict[str, str] = {}
        files = parts_in(path) if path.is_dir() else [path]
        with ExitStack() as stack:
            scratch = stack.enter_context(TemporaryDirectory())
            for number, file in enumerate(files):
                self._add(file, Path(scratch, str(number)))
            self._absent = absent_parts(path, files) if path.exists() else []
            if not self._parts:
                causes = " ".join(self.notes) or "It holds no .db3 or .mcap file."
                raise RecordingError(f"{path}: cannot be read. {causes}")
            self.push(stack.pop_all())
        self._parts.sort(key=attrgetter("start", "end"))
        self._absent += [
            f"{first.name} and {second.name} overlap in time, so some messages may count twice."
            for first, second in pairwise(self._parts)
            if first.end - second.start > _SEAM and first.counts.keys() & second.counts.keys()
        ]
        self.types: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        for (name, kind), count in (item for part in self._parts for item in part.counts.items()):
            topic = full_name(name)
            self.types[topic] = kind
            self.counts[topic] = self.counts.get(topic, 0) + count

    @property
    def notes(self) -> list[str]:
        """A sentence for each part that is missing, left out, or so far found to be damaged."""
        return [*(f"{name} {fault}." for name, fault in self._faults.items()), *self._absent]

    def topics_of(self, message_type: str) -> list[str]:
        return sorted(topic for topic, kind in self.types.items() if kind == message_type)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """In the order of recording, as far as each part can be read."""
        streams = (self._records_in(part, topics) for part in self._parts)
        return (r for r in heapq.merge(*streams, key=attrgetter("time")) if r.connection)

    def message(self, record: Record) -> Any:
        """Raises ValueError for bytes that are no message of the topic's type."""
        kind = record.connection.msgtype
        if kind in POINT_TYPES and len(record.data) > MAX_BYTES:
            raise ValueError(TOO_DENSE)
        stores, cause = _type_stores(kind, record.connection.msgdef.data)
        for store in stores:
            try:
                read = store.deserialize_ros1 if self._parts[0].is_ros1 else store.deserialize_cdr
                return read(record.data, kind)
            except Exception as error:
                cause = str(error)
        raise ValueError(f"it cannot be read as {kind} ({cause})")

    def first_messages(self, topic: str, count: int = 1) -> list[tuple[float, Any]]:
        """The first readable ones on a topic, each with when it was recorded."""
        cause = "none of its messages can be read"
        found = []
        for record in islice(self.records([topic]), count + _TRIES):
            try:
                found.append((record.time, self.message(record)))
            except ValueError as error:
                cause = str(error)
            if len(found) == count:
                break
        if not found:
            raise RecordingError(" ".join([f"{self.path}: {topic}: {cause}.", *self.notes]))
        return found

    def _add(self, file: Path, scratch: Path) -> None:
        try:
            part = Part(file, scratch)
        except PartError as error:
            self._faults[file.name] = f"is left out: {error}"
            return
        except OSError as error:
            advice = "set TMPDIR to a folder with room for it"
            raise OSError(f"cannot unpack {file} in {gettempdir()}: {error}; {advice}") from None
        for other in self._parts:
            if (other.start, other.end, other.counts) == (part.start, part.end, part.counts):
                self._faults[file.name] = f"is left out: it holds the same as {other.name}"
                return
        self._parts.append(part)

    def _records_in(self, part: Part, topics: Collection[str]) -> Iterator[Record]:
        if not (wanted := {name for name, _ in part.counts if full_name(name) in topics}):
            return
        # This blank keeps the part closed until the merge has come to its time.
        yield Record("", part.start / 1e9, b"", None)
        try:
            for time, connection, data in part.messages(wanted):
                yield Record(full_name(connection.topic), time / 1e9, data, connection)
        except PartError as error:
            self._faults[part.name] = f"could be read only in part: {error}"


def full_name(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _require_rosbags(path: Path) -> None:
    try:
        found = metadata.version("rosbags")
    except metadata.PackageNotFoundError:
        found = "none"
    if tuple(map(int, re.findall(r"\d+", found))) < (0, 11):
        raise RecordingError(
            f"{path}: reading a bag needs rosbags 0.11 or newer, and this Python has {found}. "
            "Use `./run.sh replay`, or `pip install` this package in a virtual environment, as "
            "docs/install.md shows"
        )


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
