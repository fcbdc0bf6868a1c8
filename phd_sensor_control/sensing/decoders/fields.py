"""Readings from a driver's own message type, by the names of their fields."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ...models.geometry import Array
from ...models.scan import ScanError
from ...settings.sensing import SensorSettings

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_BEARING_NAMES = ("azimuth", "bearing", "bearings")
_INDEX = "INDEX"  # No field of a ROS message has capitals.

_Gathered = dict[tuple[int, ...], Any]
"""Values, by their index in each array on the way to them."""


class Ranges(NamedTuple):
    metres: Array
    tags: tuple[str, ...] | None
    bearings: Array | None = None


def read_named_fields(message: Any, settings: SensorSettings) -> Ranges:
    """A name such as `nodes.dis` reaches into nested messages and through arrays."""
    ranges = _read(message, settings, _gather(message, settings.range_field))
    return ranges._replace(bearings=_bearings(message, settings))


def read_by_anchor(message: Any, settings: SensorSettings) -> dict[str, Ranges]:
    """The ranges of each anchor that a message names in its `anchor_field`."""
    readings = _gather(message, settings.range_field)
    metres, tags, _ = _read(message, settings, readings)
    if settings.anchor_field != _INDEX:
        anchors = _labels(message, settings.anchor_field, readings, "anchors", may_share=True)
    elif () in readings:
        raise ScanError(f"its field {settings.range_field} is no array, so it has no {_INDEX}")
    else:
        anchors = tuple(str(at[-1]) for at in readings)
    rows: dict[str, list[int]] = {}
    # Arrays of fixed length are padded with zeros, under ids that mean nothing.
    for row in np.flatnonzero(metres != 0 if settings.model == "rssi" else metres > 0).tolist():
        rows.setdefault(anchors[row], []).append(row)
    return {
        anchor: Ranges(metres[own], tags and tuple(tags[row] for row in own))
        for anchor, own in rows.items()
    }


def _read(message: Any, settings: SensorSettings, readings: _Gathered) -> Ranges:
    metres = _numbers(readings, settings.range_field) * _METRES[settings.range_unit]
    if not settings.tag_field:
        return Ranges(metres, None)
    # One tag has several ranges at once only if they are to several anchors.
    may_share = bool(settings.anchor_field)
    return Ranges(metres, _labels(message, settings.tag_field, readings, "tags", may_share))


def _bearings(message: Any, settings: SensorSettings) -> Array | None:
    """With no `bearing_field`, one of the usual name beside the range will do."""
    if path := settings.bearing_field:
        return _numbers(_gather(message, path), path)
    if not settings.measures_bearings:
        return None
    parent, dot, _ = settings.range_field.rpartition(".")
    for path in (parent + dot + name for name in _BEARING_NAMES):
        with suppress(ScanError):
            return _numbers(_gather(message, path), path)
    return None


def _numbers(values: _Gathered, path: str) -> Array:
    if not all(isinstance(value, Real) for value in values.values()):
        raise ScanError(f"its field {path} holds no numbers")
    return np.array(list(values.values()), dtype=np.float64)


def _labels(
    message: Any, path: str, readings: _Gathered, what: str, may_share: bool
) -> tuple[str, ...]:
    """One for each reading. A label that stands above an array may be shared by all in it."""
    labels = _gather(message, path)
    if not all(isinstance(label, (str, Integral)) for label in labels.values()):
        raise ScanError(f"its field {path} holds neither text nor whole numbers")
    depth = len(next(iter(labels), ()))
    if may_share and all(len(at) > depth and at[:depth] in labels for at in readings):
        return tuple(str(labels[at[:depth]]) for at in readings)
    if len(labels) != len(readings):
        raise ScanError(f"it has {len(readings)} ranges and {len(labels)} {what}")
    return tuple(map(str, labels.values()))


def _gather(message: Any, path: str) -> _Gathered:
    values: _Gathered = {(): message}
    for name in path.split("."):
        parents, values = values, {}
        for at, parent in parents.items():
            if not hasattr(parent, name):
                raise ScanError(f"it has no field {path}; there is {', '.join(_names(parent))}")
            if _is_array(value := getattr(parent, name)):
                values |= {(*at, index): item for index, item in enumerate(value)}
            else:
                values[at] = value
    return values


def _is_array(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _names(message: Any) -> list[str]:
    public = (name for name in dir(message) if name.islower() and not name.startswith("_"))
    return [name for name in public if not callable(getattr(message, name))]
