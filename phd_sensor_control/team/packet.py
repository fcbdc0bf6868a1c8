"""All that one robot tells the others, and its form on the wire: JSON, compressed with zlib.

`decode` checks every value and bounds every size, so the rest of the package can trust a Packet.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from ..filters.belief import UndetectedGrid
from ..models.geometry import Array, Pose
from ..models.scan import Horizon, Scan
from ..sensing.rigid import MAX_COORDINATE

MAX_BYTES = 60_000
"""One UDP datagram."""
MAX_ROBOTS = 32
MAX_SCANS = 200
MAX_TRACKS = 100
MAX_POINTS = 200
"""Of a route, a trail or a track."""
MAX_CELLS_ACROSS = 32
MAX_SECTORS = 90
_MAX_TEXT = 10 * MAX_BYTES
_MAX_DETECTIONS = 5000
_MAX_NAME = 200
_MAX_UNITS = 1000
_MAX_COUNT = 2**53
_LATEST_TIME = 2.0**32  # s; what a ROS stamp can hold
_UNSTATED_SPEED = 1.0  # m/s
_VERSION = 1
_DECIMALS = 4


class TrackName(NamedTuple):
    """Of two names for one target, the lesser is the older, and holds."""

    since: float
    id: int
    giver: int
    """Stands for the robot that gave it, as two may give one id at one time."""


class Track(NamedTuple):
    name: TrackName
    tag: str
    position: Array
    covariance: Array
    """(2, 2)"""


class Detail(NamedTuple):
    """What a peer needs to take a track over."""

    existence: float
    detections: float
    sighting: Array
    """The time, x and y of its last detection."""
    particles: Array
    """(N, D), equally weighted."""


@dataclass(frozen=True)
class Picture:
    """For a peer that has missed scans."""

    motion: str
    """The motion model that the particles' states belong to."""
    details: Sequence[Detail]
    """One for each track of the summary."""
    ended: Array
    """(K, 3) The id and giver of each track that has ended lately, and when it did."""
    trail: Array
    """(K, 3) The time, x and y of the sender, who may have been taken for a target."""
    unsearched: UndetectedGrid | None


@dataclass(frozen=True)
class Summary:
    time: float
    """Of the sender's filter."""
    tracks: Sequence[Track]
    known: Mapping[str, float]
    """For each other robot, the time up to which the sender knows what that one has seen."""
    picture: Picture | None = None


@dataclass(frozen=True)
class Packet:
    robot: str
    epoch: int
    """Changes when the robot restarts."""
    time: float
    frame: str
    radius: float
    pose: Pose | None = None
    route: Array = field(default_factory=lambda: np.zeros((0, 2)))
    sensors: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The settings of the sensors that made `scans`."""
    first_scan: int = 0
    """The number of `scans[0]`; the sender counts its scans through each epoch."""
    scans: Sequence[Scan] = ()
    wants: Sequence[str] = ()
    """The robots whose pictures the sender asks for."""
    summary: Summary | None = None
    speed: float = _UNSTATED_SPEED
    """The sender's top speed."""


def encode(packet: Packet) -> bytes:
    text = json.dumps([_VERSION, _plain(packet)], separators=(",", ":"))
    return zlib.compress(text.encode())


def decode(data: bytes) -> Packet:
    """Raises ValueError for anything but a well-formed packet."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it has {len(data)} bytes, and the limit is {MAX_BYTES}")
    try:
        # Text past the limit is cut off, and so fails to parse.
        version, body = json.loads(zlib.decompressobj().decompress(data, _MAX_TEXT))
        if version != _VERSION:
            raise ValueError("it comes from another version of this package")
        return _packet(body)
    except (zlib.error, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise ValueError("it is not a packet of this package") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.astype(float).round(_DECIMALS).tolist()
    if is_dataclass(value):
        parts = ((member.name, getattr(value, member.name)) for member in fields(value))
        return {name: _plain(part) for name, part in parts if part is not None}
    if isinstance(value, Pose):
        return _plain(np.array(value))
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _packet(body: Any) -> Packet:
    sensors = {_text(name): dict(own) for name, own in _few(body["sensors"], MAX_ROBOTS).items()}
    scans = [_scan(scan) for scan in _few(body["scans"], MAX_SCANS)]
    if any(scan.sensor not in sensors for scan in scans):
        raise ValueError("a scan's sensor is not described")
    return Packet(
        _text(body["robot"]),
        int(_number(body["epoch"], 0, _MAX_COUNT)),
        _time(body["time"]),
        _text(body["frame"]),
        _number(body["radius"], 0),
        Pose(*_array(body["pose"], 3).tolist()) if "pose" in body else None,
        _rows(body["route"], MAX_POINTS, 2),
        sensors,
        int(_number(body["first_scan"], 0, _MAX_COUNT)),
        scans,
        [_text(name) for name in _few(body["wants"], MAX_ROBOTS)],
        _summary(body["summary"]) if "summary" in body else None,
        _number(body.get("speed", _UNSTATED_SPEED), 0),
    )


def _scan(body: Any) -> Scan:
    count, horizon = len(_few(body["ranges"], _MAX_DETECTIONS)), body.get("horizon")
    if horizon is not None:
        distances = _array(horizon["distances"], len(_few(horizon["distances"], MAX_SECTORS)))
        horizon = Horizon(_number(horizon["start"]), _number(horizon["width"], 1e-9), distances)
    return Scan(
        _time(body["time"]),
        Pose(*_array(body["pose"], 3).tolist()),
        _array(body["ranges"], count),
        _array(body["bearings"], count) if "bearings" in body else None,
        _text(body["sensor"]),
        _number(body["range_std"], 1e-6) if "range_std" in body else None,
        horizon,
        tuple(map(_text, _few(body["tags"], count))) if "tags" in body else None,
        _array(body["evidence"], count) if "evidence" in body else None,
        height=_number(body["height"]),
        position_std=_number(body["position_std"], 0),
        yaw_std=_number(body["yaw_std"], 0),
        unit=int(_number(body["unit"], 0, _MAX_UNITS)),
    )


def _summary(body: Any) -> Summary:
    tracks = [_track(*track) for track in _few(body["tracks"], MAX_TRACKS)]
    known = {_text(name): _time(time) for name, time in _few(body["known"], MAX_ROBOTS).items()}
    picture = _picture(body["picture"]) if "picture" in body else None
    if picture and len(picture.details) != len(tracks):
        raise ValueError("its picture does not match its tracks")
    return Summary(_time(body["time"]), tracks, known, picture)


def _track(name: Any, tag: Any, position: Any, covariance: Any) -> Track:
    (xx, xy), (_, yy) = _array(covariance, 2, 2, largest=MAX_COORDINATE**2).tolist()
    # Rounding can leave a thin ellipse with a negative width.
    xx, yy = (_number(value, 0, np.inf) + 2 * 10.0**-_DECIMALS for value in (xx, yy))
    if xy * xy > xx * yy:
        raise ValueError("a track's covariance is impossible")
    named = TrackName(_time(name[0]), *(int(_number(name[k], 0, _MAX_COUNT)) for k in (1, 2)))
    return Track(named, _text(tag), _array(position, 2), np.array([[xx, xy], [xy, yy]]))


def _picture(body: Any) -> Picture:
    details = [
        Detail(
            _number(existence, 1e-6, 1),
            _number(detections, 0, _MAX_COUNT),
            _array(sighting, 3, largest=_LATEST_TIME),
            _rows(particles, MAX_POINTS, max(len(particles[0]), 2)),
        )
        for existence, detections, sighting, particles in _few(body["details"], MAX_TRACKS)
    ]
    if (grid := body.get("unsearched")) is not None:
        mass = _rows(grid["mass"], MAX_CELLS_ACROSS, len(_few(grid["mass"][0], MAX_CELLS_ACROSS)))
        if not mass.size or mass.min() < 0:
            raise ValueError("its searched ground is empty or negative")
        x, y = _array(grid["origin"], 2).tolist()
        resolution, ceiling = (_number(grid[key], 1e-9) for key in ("resolution", "ceiling"))
        grid = UndetectedGrid((x, y), resolution, mass, ceiling)
    ended, trail = (_rows(body[key], MAX_POINTS, 3, _LATEST_TIME) for key in ("ended", "trail"))
    return Picture(_text(body["motion"]), details, ended, trail, grid)


def _few(items: Any, most: int) -> Any:
    if len(items) > most:
        raise ValueError(f"it lists {len(items)} things where {most} are allowed")
    return items


def _text(value: Any) -> str:
    """Through UTF-8, as JSON can hold half a character and a ROS message cannot."""
    return str(_few(value.encode(), _MAX_NAME), "utf-8")


def _number(value: Any, low: float = -MAX_COORDINATE, high: float = MAX_COORDINATE) -> float:
    if not low <= value <= high:
        raise ValueError("a number is out of bounds")
    return float(value)


def _time(value: Any) -> float:
    return _number(value, -_LATEST_TIME, _LATEST_TIME)


def _array(values: Any, *shape: int, largest: float = MAX_COORDINATE) -> Array:
    array = np.array(values, dtype=float).reshape(shape)
    if not (np.abs(array) <= largest).all():
        raise ValueError("a number is out of bounds")
    return array


def _rows(values: Any, most: int, columns: int, largest: float = MAX_COORDINATE) -> Array:
    return _array(values, len(_few(values, most)), columns, largest=largest)
