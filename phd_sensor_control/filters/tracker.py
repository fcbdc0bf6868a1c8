"""Scans in, estimates out. The filter node, `replay` and `experiment` all run this one object."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..config import Config
from ..models.area import Area
from ..models.geometry import Array
from ..models.motion import MotionModel, build_motion
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan, ScanError
from ..models.sensor import RangeSensor, Sensor, reading_span
from ..models.terrain import Terrain
from .belief import Belief, Estimate
from .birth import Births, Look, keep_detections
from .labelling import Labeller
from .likelihood import TILE
from .particle_filter import ParticleFilter
from .resampling import whole_tiles
from .undetected import UndetectedTargets

_ID_MEMORY_SCANS = 10
_ID_MEMORY_SECONDS = 5.0
_LONGEST_STEP = 1e5
"""Seconds. After a longer silence nothing is known anyway, and positions would overflow."""
_SPAN_MARGIN = 5
"""Noise can carry a reading this many deviations past the sensor's span."""


class Tracker:
    def __init__(
        self,
        config: Config,
        rng: np.random.Generator,
        walls: OccupancyMap | None = None,
        *,
        motion: MotionModel | None = None,
        sensors: Mapping[str, Sensor] | None = None,
    ) -> None:
        """`motion` and `sensors` put models of your own in place of the configured ones."""
        self._config, self._rng = config, rng
        self.motion = motion or build_motion(config.motion)
        self.sensors = sensors or {name: RangeSensor(s) for name, s in config.sensors.items()}
        self.terrain = Terrain(Area.from_settings(config.area), walls)
        reach = max(sensor.settings.max_range for sensor in self.sensors.values())
        # A whole ring spreads sqrt(2) radii about a point on it, and is still reported.
        self._max_spread = config.filter.max_spread or 1.5 * reach
        self.reset()

    def reset(self) -> None:
        """Forget every target and every look."""
        config, area = self._config, self.terrain.area
        reach = min(sensor.settings.max_range for sensor in self.sensors.values())
        self._undetected = None
        if area and config.filter.birth == "search":
            self._undetected = UndetectedTargets(area, reach, config.filter)
        self.set_map(self.terrain.walls)
        births = Births(config.filter, self._undetected)
        self.filter = ParticleFilter(config.filter, self.motion, births, self._rng)
        memory = max(_ID_MEMORY_SECONDS, _ID_MEMORY_SCANS * config.scan_period)
        self._labeller = Labeller(self.motion, memory)
        self._ids: dict[int, int] = {}
        self._ids_given = 0
        self._rhythms: dict[Sensor, tuple[float, float]] = {}
        self.time: float | None = None
        self.estimates: tuple[Estimate, ...] = ()
        self.ignored_detections = 0

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.terrain.walls = walls
        if self._undetected:
            self._undetected.set_map(walls)

    def process(self, scan: Scan) -> tuple[Estimate, ...]:
        """Take in one scan, no older than the last. Raises ScanError for one that is unusable."""
        look = self.look(scan)
        dt = 0.0 if self.time is None else min(scan.time - self.time, _LONGEST_STEP)
        self.time = scan.time
        # Move the particles on, and let new targets gather unseen.
        self.filter.predict(dt, self.terrain)
        if self._undetected:
            self._undetected.regrow(dt)
        # Weigh the particles by the scan; what they do not explain gives births.
        self.filter.update(look)
        if self._undetected:
            self._undetected.wear(look.view(self._undetected.centres).detection[0])
        # Keep one group of particles for each target, and renew them.
        self.filter.regroup()
        self.filter.resample(self.terrain)
        # Report the groups that are probably targets.
        return self.estimate(dt)

    @property
    def expected_count(self) -> float:
        return float(self.filter.cloud.weights.sum())

    def belief(self) -> Belief:
        """All that a planner needs, with no more particles than it asks for."""
        cloud, limit = self.filter.cloud, self._config.planner.max_particles
        states, weights, sizes = cloud.states, cloud.weights, cloud.sizes
        if len(weights) > limit:
            # Weights are equal within a group, so evenly spaced particles are a fair sample.
            sizes = whole_tiles(np.minimum(cloud.presence, 1) * cloud.sizes + TILE, limit)
            sizes = np.minimum(sizes, cloud.sizes)
            strides = (cloud.sizes / sizes).repeat(sizes)
            kept = (strides.cumsum() - strides / 2).astype(np.intp)
            states, weights = states.take(kept, axis=1), weights[kept] * strides
        return Belief(
            self.time or 0.0,
            self._config.filter.type,
            states,
            weights,
            sizes,
            self.filter.counts,
            self.estimates,
            self._undetected.grid() if self._undetected else None,
        )

    def look(self, scan: Scan) -> Look:
        """Check a scan, and note when its sensor last looked."""
        sensor = self._checked_sensor(scan)
        settings = sensor.settings
        bearings = scan.bearings if settings.measures_bearings else None
        if bearings is not None:
            bearings = np.asarray(bearings, dtype=float)
        scan = replace(scan, ranges=np.asarray(scan.ranges, dtype=float), bearings=bearings)

        low, high = reading_span(settings)
        far_std = settings.range_std + settings.range_std_growth * settings.max_range**2
        margin = _SPAN_MARGIN * max(far_std, scan.range_std or 0.0)
        possible = (scan.ranges >= low - margin) & (scan.ranges <= high + margin)
        self.ignored_detections += len(possible) - int(np.count_nonzero(possible))
        # Sorted, so that the order in which a sensor lists its detections changes nothing.
        order = np.lexsort([scan.ranges] if bearings is None else [bearings, scan.ranges])
        scan = keep_detections(scan, order[possible[order]])

        period = self._config.scan_period
        last_time, usual = self._rhythms.get(sensor, (scan.time - period, period))
        interval = scan.time - last_time
        usual += 0.1 * (min(interval, settings.revisit_time) - usual)
        self._rhythms[sensor] = (scan.time, usual)
        # Each tag is heard once per revisit time on average, however many tags there are.
        exposure = -math.expm1(-usual / settings.revisit_time) if settings.returns == "one" else 1.0
        # Units that scan at the same instant share the births since their last round.
        return Look(
            scan, sensor, self.terrain, max(interval, usual / 10, 1e-6), max(exposure, 1e-3)
        )

    def _checked_sensor(self, scan: Scan) -> Sensor:
        only = next(iter(self.sensors)) if len(self.sensors) == 1 else ""
        sensor = self.sensors.get(scan.sensor or only)
        if sensor is None:
            raise ScanError(f"sensor {scan.sensor!r} is not one of {', '.join(self.sensors)}")
        limit = self._config.filter.max_detections
        if len(scan.ranges) > limit:
            raise ScanError(f"{len(scan.ranges)} detections exceed filter.max_detections ({limit})")
        if scan.bearings is not None and len(scan.bearings) != len(scan.ranges):
            raise ScanError(f"{len(scan.ranges)} ranges come with {len(scan.bearings)} bearings")
        numbers = [scan.ranges, [scan.time, *scan.pose, scan.range_std or 0.0]]
        if not np.isfinite(
            np.concatenate(numbers + [scan.bearings] * (scan.bearings is not None))
        ).all():
            raise ScanError("its time, pose, noise, ranges and bearings must all be finite")
        if (scan.range_std or 0.0) < 0:
            raise ScanError("its range noise is negative")
        if self.time is not None and scan.time < self.time:
            raise ScanError(f"it is {self.time - scan.time:.3f} s older than the last scan")
        return sensor

    def estimate(self, dt: float) -> tuple[Estimate, ...]:
        """Give the filter's peaks their ids, `dt` seconds after the last call."""
        (gaussians, existence), labels = self.filter.peaks()
        if self.filter.keeps_labels:
            ids = self._short_ids(labels)
        else:
            ids = self._labeller.label(gaussians, dt).tolist()
        means, covariances = gaussians
        velocities = self.motion.velocity(means.T).T
        most_variance = self._max_spread**2
        located = np.flatnonzero(covariances[:, 0, 0] + covariances[:, 1, 1] <= most_variance)
        estimates = (
            Estimate(ids[k], means[k], covariances[k], velocities[k], float(existence[k]))
            for k in located.tolist()
        )
        self.estimates = tuple(sorted(estimates, key=lambda estimate: estimate.id))
        return self.estimates

    def _short_ids(self, labels: Array) -> list[int]:
        """Every false alarm uses up a label, so ids count only the tracks that get reported."""
        alive = set(self.filter.cloud.labels.tolist())
        self._ids = {label: number for label, number in self._ids.items() if label in alive}
        for label in labels.tolist():
            if label not in self._ids:
                self._ids[label] = self._ids_given
                self._ids_given += 1
        return [self._ids[label] for label in labels.tolist()]
