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
from ..models.sensor import Sensor, build_sensors
from ..sensing.ordering import MAX_LATE
from ..settings.sensing import SensorSettings
from .packet import MAX_ROBOTS, MAX_SCANS, MAX_SECTORS, Packet

_SENDINGS = 4
"""Of each scan. At 30% loss, fewer than one scan in a hundred is then missed."""
_WIRING = ("topics", "frames", "mounts", "tags")
_DECODING = ("message_type", "range_field", "range_unit", "tag_field", "stamps", "heights")
_MOST_EVIDENCE = 1e6
_MOST_SENSORS = 2 * MAX_ROBOTS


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
    def __init__(self, tracker: Tracker, own: Mapping[str, Mapping[str, Any]]) -> None:
        """`own` describes the robot's own sensors."""
        self._tracker, self._own = tracker, own
        self._described: dict[str, Mapping[str, Any]] = {}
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
        """Each robot's sensor is learned apart, as two of one make have different errors."""
        known_as = f"{robot}/{name}"
        while self._described.get(known_as, described) != described:
            known_as += "'"  # The robot has come back with other settings.
        if known_as not in self._described:
            if len(self._described) >= _MOST_SENSORS:
                raise ValueError(f"the team has more than {_MOST_SENSORS} sensors")
            self._tracker.add_sensor(known_as, self._model(described))
            self._described[known_as] = described
        return known_as

    def _model(self, described: Mapping[str, Any]) -> Sensor:
        for name, own in self._own.items():
            if own == described:
                return self._tracker.sensors[name]
        if ":" in str(described.get("model", "")):
            raise ValueError("its sensor has a model of its own, which this robot does not have")
        values = {f"sensors.peer.{key}": value for key, value in described.items()}
        (sensor,) = build_sensors(config_from_flat(values).sensors).values()
        return sensor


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
