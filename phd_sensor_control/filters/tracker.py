"""Scans in, estimates out. The filter node, `replay` and `experiment` all run this one object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from ..config import Config
from ..models.area import Area
from ..models.motion import MotionModel, build_motion
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan
from ..models.sensor import Sensor, build_sensors
from ..models.terrain import Terrain
from . import cphd
from .belief import Belief, Estimate
from .birth import Births
from .cloud import Cloud
from .correction import Correction
from .filter_types import filter_class
from .intake import Intake
from .jumps import Jumps
from .learner import Learner
from .look import Look
from .particle_filter import LONGEST_STEP, ParticleFilter
from .reporting import Reporter
from .resampling import thinned
from .tags import Tags
from .teammates import without_teammates
from .undetected import UndetectedTargets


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
        self._settings, self._robot, self._period = config.filter, config.robot, config.scan_period
        self._rng, self._belief_particles = rng, config.planner.max_particles
        self.motion = motion or build_motion(config.motion)
        self.sensors = dict(sensors or build_sensors(config.sensors))
        self.terrain = Terrain(Area.from_settings(config.area), walls)
        self._is_alone = config.robot.count == 1 and not config.team.has_peers
        self.reset()

    def reset(self) -> None:
        """Forget every target, every look and all that was learned."""
        settings, area, robot = self._settings, self.terrain.area, self._robot
        reaches = [sensor.reach for sensor in self.sensors.values()]
        self._undetected = None
        if area and settings.birth == "search":
            self._undetected = UndetectedTargets(area, min(reaches), settings, self.motion)
        self.set_map(self.terrain.walls)
        self.intake = Intake(self.sensors, self.terrain, self._period, settings)
        self.births = Births(settings, self.motion, self._undetected)
        self.filter = filter_class(settings)(settings, self.motion, self.births, self._rng)
        self.tags = Tags(settings, self.motion, self._rng)
        self.learner = Learner(settings.learns, self.sensors, self.motion, self._rng)
        # A whole ring spreads sqrt(2) radii about a point on it, and is still reported.
        self._reporter = Reporter(self.motion, settings.max_spread or 1.5 * max(reaches))
        # In a team, one robot's jump corrects that robot, and leaves the shared frame where it is.
        may_jump = settings.learns and robot.motion == "drive" and self._is_alone
        self._jumps = Jumps(robot.speed, robot.turn_rate) if may_jump else None
        self.estimates: tuple[Estimate, ...] = ()

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.terrain.walls = walls
        if self._undetected:
            self._undetected.set_map(walls)

    def add_sensor(self, name: str, sensor: Sensor) -> None:
        """Accept scans of one more sensor."""
        self.sensors[name] = sensor
        self.learner.add_sensor(name, sensor)

    def process(self, scan: Scan) -> tuple[Estimate, ...]:
        """Take in one scan, which may be up to 2 s late. Raises ScanError if it is unusable."""
        before = self.time
        look = self.learner.adjust(self.intake.admit(scan), len(scan.ranges))
        look = without_teammates(look, self.estimates)
        now = look.scan.time if before is None else max(before, look.scan.time)
        dt = 0.0 if before is None else min(now - before, LONGEST_STEP)
        anonymous, tagged = self.tags.sort(look)
        # Move the particles on, and let new targets gather unseen.
        self.filter.predict(dt, self.terrain)
        self.tags.predict(now, self.terrain, [tag for tag, _ in tagged])
        if self._undetected:
            self._undetected.regrow(dt)
        self._follow_jump(look, [("", anonymous), *tagged])
        # A tag's detection goes to that tag alone.
        for tag, own in tagged:
            self.tags[tag].give_birth(self._correct(tag, own))
        if len(anonymous.scan.ranges) or len(self.filter.cloud.sizes):
            step = self._correct("", anonymous)
            self.estimates = self.estimate(step, look)
            # Detections that no target explains may be new ones, reported from the next scan on.
            self.filter.give_birth(step)
        else:
            self.learner.note_silence(look)
            self.estimates = self.estimate(None, look)
        # Where the sensor looked, few targets are left undetected.
        if self._undetected:
            self._undetected.wear(look.view(self._undetected.centres).detection[0])
        return self.estimates

    @property
    def time(self) -> float | None:
        """Of the newest scan."""
        return self.intake.time

    @property
    def undetected(self) -> UndetectedTargets | None:
        return self._undetected

    @property
    def labels(self) -> dict[int, int]:
        """By the id of each untagged track, reported now or not, the label of its particles."""
        return self._reporter.labels

    @property
    def ignored_detections(self) -> int:
        """Readings so far that lay outside their sensor's span."""
        return self.intake.ignored_detections

    @property
    def expected_count(self) -> float:
        return float(sum(own.cloud.weights.sum() for _, own in self._filters()))

    def learned(self) -> dict[str, dict[str, float]]:
        """For each sensor, the settings as the data have shown them to be."""
        return self.learner.settings(self.tags.periods)

    def misfits(self) -> list[str]:
        """Each way in which the data contradict the model, with its likely cause."""
        return self.learner.misfits()

    def belief(self) -> Belief:
        """All that a planner needs, with no more particles than it asks for."""
        size = self.motion.dimension
        clouds = [replace(own.cloud, states=own.cloud.states[:size]) for _, own in self._filters()]
        cloud, counts = reduce(Cloud.joined, clouds), self.filter.counts
        if len(counts) and len(clouds) > 1:
            counts = cphd.add_births(counts, np.minimum([c.presence.sum() for c in clouds[1:]], 1))
        return Belief(
            self.time or 0.0,
            self._settings.type,
            *thinned(cloud, self._belief_particles),
            counts,
            self.estimates,
            self._undetected.grid() if self._undetected else None,
            self.learned(),
        )

    def estimate(self, step: Correction | None, look: Look) -> tuple[Estimate, ...]:
        """Report each group that is probably a target."""
        found = [*([("", self.filter.peaks(step))] if step else []), *self.tags.peaks()]
        alive = {("", label) for label in self.filter.cloud.labels.tolist()}
        self.learner.keep_only(alive | {(tag, 0) for tag in self.tags})
        placed = [(tag, *self.learner.place(peaks, tag, look)) for tag, peaks in found]
        return self._reporter.report(placed, self.filter.continuing_labels(), look.scan)

    def _correct(self, tag: str, look: Look) -> Correction:
        own = self.tags[tag] if tag else self.filter
        step = own.update(look)
        own.associate(step)
        own.regroup(step)
        own.resample(step)
        own.cloud = self.learner.learn(own.cloud, step, tag)
        return step

    def _follow_jump(self, whole: Look, looks: list[tuple[str, Look]]) -> None:
        if self._jumps is None:
            return
        self._jumps.follow(whole.scan)
        if not (suspected := self._jumps.suspected):
            return
        evidence, pose = 0.0, suspected.inverse().compose(whole.scan.pose)
        for tag, look in looks:
            own = self.tags[tag] if tag else self.filter
            unmoved = replace(look, scan=replace(look.scan, pose=pose))
            evidence += own.log_likelihood(unmoved) - own.log_likelihood(look)
        if shift := self._jumps.weigh(evidence):
            self.learner.move(shift)
            for _, own in self._filters():
                own.move(shift)

    def _filters(self) -> Iterator[tuple[str, ParticleFilter]]:
        yield "", self.filter
        yield from ((tag, self.tags[tag]) for tag in self.tags)
