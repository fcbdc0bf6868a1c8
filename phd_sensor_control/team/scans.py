"""Sharing scans: each is sent a few times, in case of loss, and used once."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..config import config_from_flat
from ..filters.tracker import Tracker
from ..models.geometry import TAU
from ..models.scan import Horizon, Scan
from ..models.sensor import RangeSensor, Sensor
from ..sensing.ordering import MAX_LATE
from ..settings.sensing import SensorSettings
from .packet import MAX_ROBOTS, MAX_SCANS, MAX_SECTORS, Packet

_SENDINGS = 4
"""Of each scan. At 30% loss, fewer than one scan in a hundred is then missed."""
_WIRING = ("topics", "frames", "mounts", "tags")
_DECODING = ("message_type", "range_field", "range_unit", "tag_field")
_MOST_EVIDENCE = 1e6


def describe(settings: SensorSettings) -> dict[str, Any]:
    """The settings that say what the sensor sees, where they are not the defaults."""
    return {
        member.name: value
        for member in fields(settings)
        if member.name not in _WIRING + _DECODING
        and (value := getattr(settings, member.name)) != member.default
    }


class Outbox:
    def __init__(self) -> None:
        self._scans: deque[Scan] = deque(maxlen=MAX_SCANS)
        self._count = 0
        self._counts_sent = deque([0], maxlen=_SENDINGS)

    def add(self, scan: Scan, sensor: Sensor) -> None:
        evidence = None if scan.evidence is None else np.minimum(scan.evidence, _MOST_EVIDENCE)
        horizon = scan.horizon and _coarse(scan.horizon, scan, sensor)
        self._scans.append(
            replace(scan, horizon=horizon, evidence=evidence, obstacles=None, teammates=None)
        )
        self._count += 1

    def take(self) -> tuple[int, list[Scan]]:
        """The scans for the next packet, and the number of the first."""
        while len(self._scans) > self._count - self._counts_sent[0]:
            self._scans.popleft()
        self._counts_sent.append(self._count)
        return self._count - len(self._scans), list(self._scans)


class Inbox:
    def __init__(self, tracker: Tracker, own: Mapping[str, SensorSettings]) -> None:
        self._tracker, self._own = tracker, own
        self._kinds = [(describe(settings), name) for name, settings in own.items()]
        self._used: dict[tuple[str, int, int], float] = {}

    def new_scans(self, packet: Packet, now: float) -> list[Scan]:
        """Those not met before, under our names for their sensors. Raises ValueError."""
        names = {
            name: self._sensor(packet.robot, name, own) for name, own in packet.sensors.items()
        }
        # A scan is remembered for as long as its age alone would not rule it out.
        self._used = {key: time for key, time in self._used.items() if time >= now - MAX_LATE}
        newest = max((scan.time for scan in packet.scans), default=packet.time)
        if not -MAX_LATE <= newest - packet.time <= MAX_LATE / 4:
            raise ValueError(f"their stamps are {newest - packet.time:+.1f} s off its own clock")
        scans = []
        for number, scan in enumerate(packet.scans, packet.first_scan):
            key = (packet.robot, packet.epoch, number)
            if key not in self._used and scan.time >= now - MAX_LATE:
                self._used[key] = scan.time
                scans.append(replace(scan, sensor=names[scan.sensor]))
        return scans

    def _sensor(self, robot: str, name: str, described: Mapping[str, Any]) -> str:
        """Sensors that are described alike share one model, and what is learned of it."""
        for kind, known_as in self._kinds:
            if kind == described:
                return known_as
        if "model" in described:
            raise ValueError(f"its sensor {name} has a model of its own, which we do not have")
        if len(self._kinds) >= len(self._own) + MAX_ROBOTS:
            raise ValueError("the team has too many kinds of sensor")
        values = {f"sensors.peer.{key}": value for key, value in described.items()}
        (settings,) = config_from_flat(values).sensors.values()
        known_as = f"{robot}/{name}"
        while known_as in self._tracker.sensors:
            known_as += "'"
        self._tracker.add_sensor(known_as, RangeSensor(settings))
        self._kinds.append((dict(described), known_as))
        return known_as


def _coarse(horizon: Horizon, scan: Scan, sensor: Sensor) -> Horizon:
    """In few sectors and few digits. What the scan has detected stays in view."""
    count = len(horizon.distances)
    distances, width = np.minimum(horizon.distances, 2 * sensor.reach), horizon.width
    if count > MAX_SECTORS:
        width *= count / MAX_SECTORS
        distances = distances[((np.arange(MAX_SECTORS) + 0.5) * count / MAX_SECTORS).astype(int)]
        if scan.bearings is not None:
            for side in (-2 * sensor.bearing_noise, 0.0, 2 * sensor.bearing_noise):
                sectors = ((scan.bearings + side - horizon.start) % TAU / width).astype(int)
                inside = sectors < MAX_SECTORS
                behind = scan.ranges + 3 * sensor.noise(scan.ranges)
                np.maximum.at(distances, sectors[inside], behind[inside])
        distances = distances.round(2 - math.ceil(math.log10(sensor.reach)))
    return Horizon(horizon.start, width, distances)
