"""The files of a bag. Each is known by its content, since names and metadata.yaml may be wrong."""

from __future__ import annotations

import re
import shutil
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

_ZSTD = b"\x28\xb5\x2f\xfd"
_FORMATS = {b"SQLite format 3": ".db3", b"\x89MCAP": ".mcap", b"#ROSBAG": ".bag"}
_REPAIRS = {".bag": "rosbag reindex", ".mcap": "mcap recover", ".db3": "sqlite3's .recover"}
_PAGE = 512  # bytes; each of SQLite's page sizes is a multiple
_NUMBERED = re.compile(r"(.*_)(\d+)(\.\w+)")


class PartError(Exception):
    """Why a part cannot be read, or not to its end."""


class Part:
    """Open only while it is read, since a bag may have more parts than a process may open."""

    def __init__(self, file: Path, scratch: Path) -> None:
        """`scratch` is a free name, for a copy where `rosbags` cannot read the file as it is."""
        self.name, self._file = file.name, file
        self._path = _readable(file, scratch)
        self.is_ros1 = self._path.suffix == ".bag"
        self.counts: Counter[tuple[str, str]] = Counter()
        """Of messages, by topic and type."""
        try:
            with self._reader() as reader:
                self.start, self.end = reader.start_time, reader.end_time
                for connection in (c for c in reader.connections if c.msgcount):
                    self.counts[connection.topic, connection.msgtype] += connection.msgcount
        except Exception as error:  # Each storage library has errors of its own.
            raise self._diagnosis(error) from None

    def messages(self, topics: Collection[str]) -> Iterator[tuple[int, Any, bytes]]:
        """When each was recorded in nanoseconds, its connection and its bytes."""
        try:
            with self._reader() as reader:
                wanted = [c for c in reader.connections if c.topic in topics]
                for connection, time, data in reader.messages(wanted):
                    yield time, connection, data if self.is_ros1 else _unpacked(data)
            # SQLite reads zeros for what its last page lacks, and says nothing.
            if self._path.suffix == ".db3" and self._path.stat().st_size % _PAGE:
                raise EOFError("its last page is not whole")
        except PartError:
            raise
        except Exception as error:
            raise self._diagnosis(error) from None

    def _reader(self) -> Any:
        from rosbags import rosbag1, rosbag2

        return (rosbag1 if self.is_ros1 else rosbag2).Reader(self._path)

    def _diagnosis(self, error: Exception) -> PartError:
        cause = (str(error) or type(error).__name__).replace(str(self._path), self.name)
        repair = "zstd -d and then " * _is_packed(self._file) + _REPAIRS[self._path.suffix]
        return PartError(f"{cause.rstrip('.')}. If the file was cut off, {repair} may mend it")


def is_part(file: Path) -> bool:
    """By its name, so that a broken one counts, or else by its first bytes."""
    if file.suffix.lower() == ".zstd" or Path(_unpacked_name(file.name.lower())).suffix in _REPAIRS:
        return True
    with suppress(OSError):
        return file.is_file() and _start(file).startswith((_ZSTD, *_FORMATS))
    return False


def parts_in(folder: Path, ros1: bool = False) -> list[Path]:
    """Of a ROS 2 bag, or else of a ROS 1 one, with name_10 after name_9."""
    files = (f for f in folder.glob("[!.]*") if is_part(f) and _is_ros1(f) == ros1)
    return sorted(files, key=lambda file: (len(file.name), file.name))


def _is_ros1(file: Path) -> bool:
    with suppress(OSError):
        return _start(file).startswith(b"#ROSBAG")
    return False


def absent_parts(path: Path, files: Sequence[Path]) -> list[str]:
    """Sentences on the parts that are not among `files`, as far as names tell."""
    if not path.is_dir():
        series = _place(path.name)[0]
        beside = parts_in(path.parent, _is_ros1(path)) if series else []
        others = ", ".join(f.name for f in beside if f != path and _place(f.name)[0] == series)
        advice = "replay" if _is_ros1(path) else "give its folder to read"
        return [f"Only {path.name} was read; {advice} {others} too."] * bool(others)
    present = dict.fromkeys(_unpacked_name(file.name) for file in files)
    if not (listed := _listed(path)):
        places = sorted((*_place(name), name) for name in present)
        late = [
            f"The folder has no part numbered before {name}."
            for (before, *_), (series, number, name) in pairwise([("", 0, ""), *places])
            if series != before and number > 0
        ]
        return late + [
            f"The folder has no part numbered between {name} and {following}."
            for (series, number, name), (same, later, following) in pairwise(places)
            if series and series == same and later > number + 1
        ]
    absent = [name for name in listed if name not in present]
    unlisted = [name for name in present if name not in listed]
    notes = []
    if len(absent) > len(unlisted):
        # A part that is renamed mostly keeps its number.
        numbers = {_place(name)[1] for name in unlisted} - {-1}
        absent = [name for name in absent if _place(name)[1] not in numbers] or absent
    if absent:
        notes.append(f"metadata.yaml lists {', '.join(absent)}, which the folder does not hold.")
    if unlisted:
        notes.append(
            f"Also taken as parts, though metadata.yaml omits them: {', '.join(unlisted)}."
        )
    return notes


def _listed(folder: Path) -> dict[str, None]:
    """The parts that metadata.yaml names, if it can be read."""
    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return dict.fromkeys(_unpacked_name(Path(path).name) for path in paths)
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return {}


def _unpacked_name(name: str) -> str:
    return re.sub(r"\.zstd?$", "", name)


def _place(name: str) -> tuple[str, int]:
    """The recorder calls its parts series_0, series_1 and so on."""
    match = _NUMBERED.fullmatch(_unpacked_name(name))
    return (match[1], int(match[2])) if match else ("", -1)


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(max(map(len, _FORMATS)))


def _is_packed(file: Path) -> bool:
    return _start(file).startswith(_ZSTD)


def _readable(file: Path, scratch: Path) -> Path:
    """The file, or its stand-in with the suffix by which `rosbags` knows the format."""
    try:
        start = _start(file)
    except OSError as error:
        raise PartError(error.strerror) from None
    log = file.with_name(f"{file.name}-wal")
    if start.startswith(_ZSTD):
        zstandard = _zstandard()
        try:
            with zstandard.open(file) as packed, scratch.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        except zstandard.ZstdError as error:
            raise PartError(f"it is damaged ({error})") from None
        file, start = scratch, _start(scratch)
    suffix = next((s for magic, s in _FORMATS.items() if start.startswith(magic)), None)
    if suffix is None:
        is_short = len(start) < max(map(len, _FORMATS))
        raise PartError("it is empty or cut off" if is_short else "it is not in a bag's format")
    stand_in = scratch.with_suffix(suffix)
    if log.is_file() and log.stat().st_size:
        # A recorder that was killed leaves its last messages in this log, which `rosbags` ignores.
        shutil.copyfile(file, stand_in)
        shutil.copyfile(log, f"{stand_in}-wal")
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(stand_in)) as database:
            database.execute("PRAGMA wal_checkpoint")
    elif file == scratch:
        scratch.rename(stand_in)
    elif file.suffix != suffix or re.search("[?#%]", str(file)):  # It puts the path in a URI.
        stand_in.symlink_to(file.resolve())
    else:
        return file
    return stand_in


def _unpacked(data: bytes) -> bytes:
    """No ROS 2 message starts as a compressed one does. A broken one fails when it is read."""
    if data[: len(_ZSTD)] != _ZSTD:
        return data
    zstandard = _zstandard()
    with suppress(zstandard.ZstdError):
        return zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return data


def _zstandard() -> Any:
    try:
        import zstandard
    except ImportError:
        raise PartError("it is compressed, and this Python lacks the zstandard package") from None
    return zstandard
