"""Scans in, estimates out. The filter node, `replay` and `experiment` all run this one object."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..config import Config
from ..models.area import Area
from ..models.geometry import Array
from ..models.motion import MotionModel, build_motion
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan
from ..models.sensor import Sensor, build_sensors
from ..models.terrain import Terrain
from .belief import Belief, Estimate
from .birth import Births
from .labelling import Labeller
from .likelihood import TILE
from .look import Intake
from .particle_filter import Correction, ParticleFilter
from .resampling import whole_tiles
from .undetected import UndetectedTargets

_ID_MEMORY_SCANS = 10
_ID_MEMORY_SECONDS = 5.0
_LONGEST_STEP = 1e5
"""Seconds. After a longer silence nothing is known anyway, and positions would overflow."""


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
        self.sensors = sensors or build_sensors(config.sensors)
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
            self._undetected = UndetectedTargets(area, reach, config.filter, self.motion)
        self.set_map(self.terrain.walls)
        births = Births(config.filter, self.motion, self._undetected)
        self.filter = ParticleFilter(config.filter, self.motion, births, self._rng)
        memory = max(_ID_MEMORY_SECONDS, _ID_MEMORY_SCANS * config.scan_period)
        self._labeller = Labeller(self.motion, memory)
        self._ids: dict[int, int] = {}
        self._ids_given = 0
        self.intake = Intake(config, self.sensors, self.terrain)
        self.time: float | None = None
        self.estimates: tuple[Estimate, ...] = ()

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.terrain.walls = walls
        if self._undetected:
            self._undetected.set_map(walls)

    def process(self, scan: Scan) -> tuple[Estimate, ...]:
        """Take in one scan, no older than the last. Raises ScanError for one that is unusable."""
        look = self.intake.admit(scan)
        dt = 0.0 if self.time is None else min(scan.time - self.time, _LONGEST_STEP)
        self.time = scan.time
        # Move the particles on, and let new targets gather unseen.
        self.filter.predict(dt, self.terrain)
        if self._undetected:
            self._undetected.regrow(dt)
        # Weigh the particles by the scan.
        correction = self.filter.update(look)
        # Keep one group of particles for each target, and renew them.
        self.filter.regroup(correction)
        self.filter.resample(correction)
        # Report the groups that are probably targets.
        self.estimates = self.estimate(correction, dt)
        # Detections that they do not explain may be new targets, to be reported from the next scan.
        self.filter.give_birth(correction)
        # Where the sensor looked, few targets are left undetected.
        if self._undetected:
            self._undetected.wear(look.view(self._undetected.centres).detection[0])
        return self.estimates

    @property
    def ignored_detections(self) -> int:
        """Readings so far that lay outside their sensor's span."""
        return self.intake.ignored_detections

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

    def estimate(self, correction: Correction, dt: float) -> tuple[Estimate, ...]:
        """Give the filter's peaks their ids, `dt` seconds after the last call."""
        (gaussians, existence), labels = self.filter.peaks(correction)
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
        return tuple(sorted(estimates, key=lambda estimate: estimate.id))

    def _short_ids(self, labels: Array) -> list[int]:
        """Every false alarm uses up a label, so ids count only the tracks that get reported."""
        alive = set(self.filter.cloud.labels.tolist())
        self._ids = {label: number for label, number in self._ids.items() if label in alive}
        for label in labels.tolist():
            if label not in self._ids:
                self._ids[label] = self._ids_given
                self._ids_given += 1
        return [self._ids[label] for label in labels.tolist()]
