"""Ranges and tags from a driver's own message type, by the names of their fields."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..models.geometry import Array
from ..models.scan import ScanError
from ..settings.sensing import SensorSettings

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


def read_named_fields(
    message: Any, settings: SensorSettings
) -> tuple[Array, tuple[str, ...] | None]:
    """In metres. A name such as `nodes.dis` reaches into nested messages and through arrays."""
    readings = _gather(message, settings.range_field)
    if not all(isinstance(reading, Real) for reading in readings):
        raise ScanError(f"its field {settings.range_field} holds no numbers")
    ranges = np.array(readings, dtype=np.float64) * _METRES[settings.range_unit]
    if not settings.tag_field:
        return ranges, None
    tags = _gather(message, settings.tag_field)
    if not all(isinstance(tag, (str, Integral)) for tag in tags):
        raise ScanError(f"its field {settings.tag_field} holds neither text nor whole numbers")
    if len(tags) != len(ranges):
        raise ScanError(f"it has {len(ranges)} ranges and {len(tags)} tags")
    return ranges, tuple(map(str, tags))


def _gather(message: Any, path: str) -> list[Any]:
    values = [message]
    for name in path.split("."):
        if values and not hasattr(values[0], name):
            raise ScanError(f"it has no field {path}; there is {', '.join(_names(values[0]))}")
        found = [getattr(value, name) for value in values]
        values = [item for value in found for item in (value if _is_array(value) else [value])]
    return values


def _is_array(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _names(message: Any) -> list[str]:
    public = (name for name in dir(message) if name.islower() and not name.startswith("_"))
    return [name for name in public if not callable(getattr(message, name))]
