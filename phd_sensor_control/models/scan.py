"""One look by one sensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from .geometry import TAU, Array, Pose


class ScanError(ValueError):
    """A scan that the tracker refuses. Its state is as it was before."""


@dataclass(frozen=True)
class Horizon:
    """How far one scan could see, in equal sectors of bearing. It saw nothing outside them."""

    start: float
    """Bearing of the first sector's clockwise edge, in the sensor's frame."""
    width: float
    """Of one sector; positive."""
    distances: Array

    def reaches(self, bearings: Array, distances: Array) -> Array:
        turned = bearings - self.start
        sector = ((turned - TAU * np.floor(turned / TAU)) / self.width).astype(np.intp)
        return distances <= np.append(self.distances, -1.0).take(sector, mode="clip")


@dataclass(frozen=True, slots=True)
class Scan:
    """Detections, true and false alike. An empty scan says that the sensor saw nothing."""

    time: float
    pose: Pose
    """Of the sensor itself, in the map frame."""
    ranges: Array
    """As measured, before calibration."""
    bearings: Array | None = None
    sensor: str = ""
    """Its name in the configuration; may be empty where there is only one."""
    range_std: float | None = None
    """The noise that the sensor reports for this scan, in place of the configured one."""
    horizon: Horizon | None = None
    """What hid the rest of the scene from this scan, beyond the configured view and the map."""
    tags: tuple[str, ...] | None = None
    """Who answered, for each range, where the sensor knows; "" for an unlabelled one."""
    evidence: Array | None = None
    """For each range, how much likelier its look is for a target than for clutter."""
    obstacles: Array | None = None
    """(2, N) Every return in the map frame, target or not; None for a sensor that sees none."""
    height: float = 0.0
    """The sensor's z."""
    position_std: float = 0.0
    """The error of `pose`, on each axis, as localisation states it."""
    yaw_std: float = 0.0
    robot: int = 0
    unit: int = 0
    """Which of the sensor's antennas, cones or anchors it is. Each has its own number."""
    teammates: Array | None = None
    """(K, 3) x, y and radius of each other robot whose pose at this time is known."""
    anchor: str = ""
    """The id of the fixed anchor that made it; empty for a sensor on a robot."""

    def check(self, most_detections: int) -> None:
        """Raises ScanError unless a filter can use it."""
        if (count := len(self.ranges)) > most_detections:
            raise ScanError(f"{count} detections exceed filter.max_detections ({most_detections})")
        for name in ("bearings", "tags", "evidence"):
            if (values := getattr(self, name)) is not None and len(values) != count:
                raise ScanError(f"{count} ranges come with {len(values)} {name}")
        errors = self.range_std or 0.0, self.position_std, self.yaw_std
        arrays = (part for part in (self.ranges, self.bearings, self.evidence) if part is not None)
        if not all(map(math.isfinite, chain(self.pose, errors, (self.time, self.height), *arrays))):
            raise ScanError("its time, pose, noise, ranges and bearings must all be finite")
        if min(errors) < 0:
            raise ScanError("its noise is negative")

    def among(self, teammates: Sequence[Pose], radius: float) -> Scan:
        """The scan, with other robots of this radius at these poses."""
        rows = [(pose.x, pose.y, radius) for pose in teammates]
        return replace(self, teammates=np.array(rows)) if rows else self

    def select(self, kept: Array) -> Scan:
        """The scan with only the detections that these indices, or this mask, pick."""
        every = np.arange(len(self.ranges))
        kept = every[kept]
        if kept.tobytes() == every.tobytes():
            return self
        return self.with_detections(
            self.ranges[kept],
            None if self.bearings is None else self.bearings[kept],
            self.tags and tuple(self.tags[k] for k in kept.tolist()),
            None if self.evidence is None else self.evidence[kept],
        )

    def with_detections(
        self,
        ranges: Array,
        bearings: Array | None,
        tags: tuple[str, ...] | None,
        evidence: Array | None,
    ) -> Scan:
        tags = tags if any(tags or ()) else None
        is_same = ranges is self.ranges and bearings is self.bearings
        if is_same and tags is self.tags and evidence is self.evidence:
            return self
        return replace(self, ranges=ranges, bearings=bearings, tags=tags, evidence=evidence)
