"""A sensor's `anchors`. Each is one line of text, as ROS has no lists of rows or of mixed types."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from .declaration import ConfigError, Floats, Setting, Strings

MAX_ANCHORS = 1000
_COORDINATE = Setting(0.0, "m", "", float)


class Anchor(NamedTuple):
    id: str
    frame: str
    place: Floats = ()
    """x, y and z in the map frame. Without them, tf places `frame`."""


def plain_id(name: str) -> str:
    """Radios are labelled in hexadecimal, and their messages hold the same id as a number."""
    return str(int(name, 16)) if re.fullmatch(r"0[xX][\da-fA-F]{1,16}", name) else name.lstrip("/")


@lru_cache(maxsize=16)  # Settings are checked anew whenever a learned value changes.
def parse_anchors(lines: Strings) -> Mapping[str, Anchor]:
    """By `plain_id`, in the order of the lines."""
    if len(lines) > MAX_ANCHORS:
        raise ConfigError(f"anchors: there can be {MAX_ANCHORS}, not {len(lines)}")
    anchors: dict[str, Anchor] = {}
    for line in lines:
        name, *rest = re.split(r"[\s,]+", line.strip())
        is_frame = len(rest) == 1 and not re.fullmatch(r"[-+.\d]*", rest[0])
        if not name or not (is_frame or len(rest) in (0, 3)):
            raise ConfigError(f"anchors: {line!r} must be 'ID X Y Z', or for tf 'ID FRAME' or 'ID'")
        if plain_id(name) in anchors:
            raise ConfigError(f"anchors: {name} is listed twice")
        words = () if is_frame else rest
        place = tuple(_COORDINATE.parse(f"anchors: {line!r}", word) for word in words)
        anchors[plain_id(name)] = Anchor(name, (rest[0] if is_frame else name).lstrip("/"), place)
    return anchors
