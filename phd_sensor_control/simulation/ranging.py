"""What a radio, a sonar or any other modelled sensor really reads, flaws included."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..models.geometry import Array, Pose
from ..models.occupancy import OccupancyMap
from ..models.sensor import Sensor, View
from ..settings.world import RangingSettings
from .shapes import Shapes
from .world import Targets

CLUTTER = -1
_POINTS_ON_A_BODY = 12
_BODY_HEIGHTS = (0.3, 1.5)  # m above the sensor
_RAY_SPACING = 0.02  # rad across a sonar's cone; a chair's leg can slip between two rays


@dataclass(frozen=True)
class RangeMessage:
    """The fields of our scans and of a sensor_msgs/Range, and the truth behind them."""

    ranges: Array
    bearings: Array
    field_of_view: float
    min_range: float
    max_range: float
    sources: Array
    """The id of the target behind each range, or CLUTTER."""
    tags: tuple[str, ...] = ()

    @property
    def range(self) -> float:
        return float(self.ranges[0]) if self.ranges.size else math.inf


class _Field(NamedTuple):
    name: str
    offset: int
    datatype: int = 7  # float32
    count: int = 1  # type: ignore[assignment]


@dataclass(frozen=True)
class CloudMessage:
    """The fields of a sensor_msgs/PointCloud2."""

    data: bytes
    width: int
    row_step: int
    height: int = 1
    point_step: int = 12
    is_bigendian: bool = False
    fields: tuple[_Field, ...] = (_Field("x", 0), _Field("y", 4), _Field("z", 8))


class SimulatedRanger:
    """One unit of a sensor. `rng` draws the model's own noise, and `flaws` all that it lacks."""

    def __init__(
        self,
        sensor: Sensor,
        settings: RangingSettings,
        period: float,
        rng: np.random.Generator,
        flaws: np.random.Generator,
    ) -> None:
        self._sensor, self._settings, self._period = sensor, settings, period
        self._rng, self._flaws = rng, flaws
        self._excess: dict[int, float] = {}

    def read(
        self, pose: Pose, targets: Targets, walls: OccupancyMap | None, solids: Shapes
    ) -> RangeMessage:
        """Of `solids`, only a sonar takes notice."""
        sensor, settings = self._sensor, self._settings
        view = self._view(pose, targets, walls)
        if settings.blocked_share:
            view = replace(view, range=view.range + self._blocked_excess(targets.ids.tolist()))
        ranges, bearings, indices = sensor.sample(view, self._period, self._rng)
        sources = np.append(targets.ids, CLUTTER)[indices]
        if settings.wild_ranges:
            low, high = (0.0, sensor.reach) if sensor.reads_distance else sensor.span
            is_wild = self._flaws.random(len(ranges)) < settings.wild_ranges
            ranges = np.where(is_wild, self._flaws.uniform(low, high, len(ranges)), ranges)
        if sensor.kind.is_masked_by_nearest and solids:
            echo, bearing = self._echo(pose, solids)
            if echo < ranges.min(initial=math.inf):
                ranges, sources = np.array([echo]), np.array([CLUTTER])
                bearings = None if bearings is None else np.array([bearing])
        return RangeMessage(
            ranges,
            np.empty(0) if bearings is None else bearings,
            sensor.field_of_view,
            sensor.settings.min_range,
            sensor.reach,
            sources,
        )

    def scatter(self, message: RangeMessage) -> CloudMessage:
        """As a radar gives it: many points on each target, and one for each false detection."""
        rng, size = self._flaws, self._sensor.settings.target_size
        counts = 1 + rng.poisson(_POINTS_ON_A_BODY * (message.sources != CLUTTER) * bool(size))
        places = (message.ranges * np.exp(1j * message.bearings)).repeat(counts)
        x, y = rng.normal([places.real, places.imag], size / 6)
        z = rng.uniform(*_BODY_HEIGHTS, len(x))
        data = np.column_stack([x, y, z]).astype("<f4").tobytes()
        return CloudMessage(data, len(x), len(data))

    def _view(self, pose: Pose, targets: Targets, walls: OccupancyMap | None) -> View:
        poses, rises = np.array([pose]), targets.heights - self._settings.sensor_height
        view = self._sensor.view(poses, targets.positions, walls)
        if self._sensor.kind.is_planar or not rises.any():
            return view
        # A target above or below reads as one on the same bearing that is further away.
        x, y = targets.positions - poses[0, :2, None]
        slant, bearing = np.sqrt(x**2 + y**2 + rises**2), np.arctan2(y, x)
        further = poses[0, :2, None] + slant * np.array([np.cos(bearing), np.sin(bearing)])
        slanted = self._sensor.view(poses, further, None)
        in_the_open = self._sensor.view(poses, targets.positions, None)
        is_hidden = view.detection < in_the_open.detection
        return replace(slanted, detection=slanted.detection * ~is_hidden)

    def _blocked_excess(self, ids: list[int]) -> Array:
        """Each path is clear or blocked by turns, with one error for a whole spell."""
        settings, rng = self._settings, self._flaws
        share = settings.blocked_share
        # Drawing the state anew at this rate makes the mean spell `blocked_time` long.
        forgets = -math.expm1(-self._period / (settings.blocked_time * max(1 - share, 1e-9)))
        before, self._excess = self._excess, {}
        for name in ids:
            excess = before.get(name)
            if excess is None or rng.random() < forgets:
                is_blocked = rng.random() < share
                excess = is_blocked * (excess or rng.exponential(settings.blocked_excess))
            self._excess[name] = excess
        return np.array(list(self._excess.values()))

    def _echo(self, pose: Pose, solids: Shapes) -> tuple[float, float]:
        """Range and bearing of the nearest surface in the cone; infinite if it gave no echo."""
        sensor, half = self._sensor, self._sensor.field_of_view / 2
        rays = np.linspace(-half, half, math.ceil(2 * half / _RAY_SPACING) + 1)
        origin = np.array([[pose.x], [pose.y]])
        distances = solids.near(pose.x, pose.y, sensor.reach).cast(origin, pose.yaw + rays)
        distance, bearing = float(distances.min()), float(rays[distances.argmin()])
        if distance > sensor.reach:
            return math.inf, bearing
        view = sensor.view(np.zeros((1, 3)), np.array([[distance], [0.0]]), None)
        if self._flaws.random() >= view.detection[0, 0]:
            return math.inf, bearing
        return float(self._flaws.normal(view.range[0, 0], view.range_std[0, 0])), bearing
