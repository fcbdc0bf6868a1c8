"""Scans in, estimates out. The filter node, `replay` and `experiment` all run this one object."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from ..config import Config
from ..models.area import Area
from ..models.geometry import Array
from ..models.heights import Heights
from ..models.motion import MotionModel, build_motion
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan, ScanError
from ..models.sensor import Sensor, build_sensors
from ..models.terrain import Terrain
from ..sensing.ordering import MAX_LATE
from .belief import Belief, Estimate
from .births import Births
from .gaussians.filter import GaussianFilter
from .gaussians.modes import Modes
from .interface import LONGEST_STEP, Filter
from .learning.learner import Learner
from .learning.refit import Refit
from .look import Look
from .particles.filter import ParticleFilter
from .particles.published import PublishedFilter
from .pose_jumps import PoseJumps
from .table import Table
from .tags import MOST_TAGS, Tag
from .undetected import UndetectedTargets

_TIDYING = 1.0  # s between two searches for what was remembered of tracks that have ended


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
        self._area, self.terrain = config.area, Terrain(Area.from_settings(config.area), walls)
        self._is_alone = config.robot.count == 1 and not config.team.has_peers
        has_radio = any(sensor.kind.needs_transponder for sensor in self.sensors.values())
        height_is_known = len(config.filter.heights) == 1
        self._modes = Modes(self.motion, config.motion, has_radio, height_is_known)
        self._tag_modes = Modes(self.motion, config.motion, True, height_is_known)
        # Its own stream, so that asking for a belief changes no later estimate.
        self._belief_rng = np.random.default_rng(rng.integers(2**62))
        self.reset()

    def reset(self) -> None:
        """Forget every target, every look and all that was learned."""
        settings, robot, rng = self._settings, self._robot, self._rng
        self._births = births = Births(settings, None)
        self._set_area(self.terrain.area)
        self._refit = Refit(self.motion, rng)
        self._learners: dict[str, Learner] = {}
        for name, sensor in self.sensors.items():
            self.add_sensor(name, sensor)
        if settings.type == "lmb":
            untagged: Filter = GaussianFilter(settings, self._modes, births, rng)
        else:
            kind = PublishedFilter if settings.extraction == "paper" else ParticleFilter
            untagged = kind(settings, self.motion, births, rng)
        new_tag = partial(GaussianFilter, settings, self._tag_modes, births, rng)
        self.table = Table(untagged, new_tag, self.motion, self._refit, settings.threshold)
        # In a team, one robot's jump corrects that robot, and leaves the shared frame where it is.
        may_jump = settings.learns and robot.motion == "drive" and self._is_alone
        self._jumps = PoseJumps(robot.speed, robot.turn_rate) if may_jump else None
        self._followed: set[int] = set()
        self._tidied_at = -np.inf
        self.estimates: tuple[Estimate, ...] = ()
        self.time: float | None = None
        """Of the newest scan."""
        self.ignored_detections = 0
        """Readings so far that lay outside their sensor's span."""

    def retune(self, config: Config) -> None:
        """Go on with its area, reporting threshold and robot's speed. Tracks stay."""
        self._settings = replace(self._settings, threshold=config.filter.threshold)
        self.table.threshold, self._robot = config.filter.threshold, config.robot
        if self._jumps:
            self._jumps = PoseJumps(config.robot.speed, config.robot.turn_rate)
        if config.area != self._area:
            self._area = config.area
            self._set_area(Area.from_settings(config.area))

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.terrain.walls = walls
        if self.undetected:
            self.undetected.set_map(walls)

    def add_sensor(self, name: str, sensor: Sensor) -> None:
        """Accept scans of one more sensor."""
        settings, motion_is_stated = self._settings, not self._modes.learns
        self.sensors[name] = sensor
        self._learners[name] = Learner(
            name, sensor, self._refit, settings, self._period, motion_is_stated
        )

    def keep(self, ids: Iterable[int | None]) -> None:
        """Robots follow these tracks, so each goes on under its id while its target is hidden."""
        self._followed = {number for number in ids if number is not None}

    def process(self, scan: Scan) -> tuple[Estimate, ...]:
        """Take in one scan, which may be up to 2 s late. Raises ScanError if it is unusable."""
        look, dt = self._admit(scan)
        # One look holds the untagged detections, and each tag's answer is a look of its own.
        untagged, answers = look.by_tag()
        heard = self._predict(dt, answers)
        self._correct_for_jump(untagged, heard)
        self._update_untagged(untagged)
        self.table.carry_followed(self._followed, untagged, dt, self._rng)
        for tag, answer in heard:
            self._update_tag(tag, answer)
        self._wear_undetected(look)
        self.estimates = self.table.finish_scan(look)
        self._forget_ended_tracks(look.now)
        return self.estimates

    @property
    def expected_count(self) -> float:
        return self.table.expected_count

    def learned(self) -> dict[str, dict[str, float]]:
        """For each sensor, the settings as the data have shown them to be."""
        periods = self.table.tags.periods()
        found = {k: own.settings(periods.get(k)) for k, own in self._learners.items()}
        return {name: values for name, values in found.items() if values}

    def misfits(self) -> list[str]:
        """Each way in which the data contradict the model, with its likely cause."""
        found = [text for own in self._learners.values() for text in own.misfits()]
        if left_out := self.table.tags.left_out:
            found.append(f"{left_out} readings were left out, as there are over {MOST_TAGS} tags")
        return found

    def belief(self, estimates: Sequence[Estimate] | None = None) -> Belief:
        """All that a planner needs, with about as many particles as it asks for.

        A team gives its own `estimates` in place of the tracker's.
        """
        estimates = self.estimates if estimates is None else estimates
        return Belief(
            self.time or 0.0,
            self._settings.type,
            *self.table.particles(estimates, self._belief_particles, self._belief_rng),
            tuple(estimates),
            self.undetected.grid() if self.undetected else None,
            self.learned(),
        )

    def adopt(
        self, states: Array, existence: float, detections: float, tag: str = ""
    ) -> int | None:
        """Take over a peer's track, from a sample (S, N) of its states now.

        Returns its label, or None if there is no room for it.
        """
        own = self.table.tags.advance(tag, self.time or 0.0) if tag else None
        if tag and own is None:
            return None
        heights = Heights.expected(self._settings.heights, 0.0, bool(tag))
        if heights and len(states) == self.motion.dimension:
            states = np.vstack(
                [states, self._rng.uniform(heights.low, heights.high, states.shape[1])]
            )
        # Nobody says which sensor found it, but a tag is the likeliest target to stay.
        sensor = (max if tag else min)(self.sensors.values(), key=attrgetter("kind.survival"))
        return self.table.add(states, existence, detections, own, sensor)

    def _set_area(self, area: Area | None) -> None:
        """All of it counts as unsearched."""
        settings, self.terrain.area = self._settings, area
        self.undetected: UndetectedTargets | None = None
        if area and settings.birth == "search":
            self.undetected = UndetectedTargets(area, self.sensors.values(), settings, self.motion)
            self.undetected.set_map(self.terrain.walls)
        self._births.undetected = self.undetected

    def _admit(self, scan: Scan) -> tuple[Look, float]:
        """The scan's look, and the seconds since the last scan.

        Raises ScanError, and changes nothing, for a scan that cannot be used.
        """
        name = scan.sensor or (next(iter(self.sensors)) if len(self.sensors) == 1 else "")
        if name not in self.sensors:
            raise ScanError(f"sensor {scan.sensor!r} is not one of {', '.join(self.sensors)}")
        scan.check(self._settings.max_detections)
        before = scan.time if self.time is None else self.time
        if scan.time < before - MAX_LATE:
            raise ScanError(f"it is {before - scan.time:.3f} s older than the last scan")
        self.time = max(before, scan.time)
        named = scan if scan.sensor else replace(scan, sensor=name)
        look = self._learners[name].look(named, self.terrain, self.time)
        self.ignored_detections += len(scan.ranges) - len(look.scan.ranges)
        return look, min(self.time - before, LONGEST_STEP)

    def _predict(self, dt: float, answers: Sequence[Look]) -> list[tuple[Tag, Look]]:
        """Predict the untagged tracks and the tags that answered. Returns each with its answer."""
        self.table.untagged.predict(dt, self.terrain)
        if self.undetected:
            self.undetected.regrow(dt)
        return [(tag, answer) for answer in answers if (tag := self.table.tags.answering(answer))]

    def _update_untagged(self, look: Look) -> None:
        own, learner = self.table.untagged, self._learners[look.scan.sensor]
        if not len(look.scan.ranges) and (look.hears_only_tags or not len(own.labels)):
            learner.note_silence()
            self.table.report_untagged(look)
            return
        step = own.update(look)
        learner.learn(own, step)
        self.table.report_untagged(look)
        # Detections that no target explains may be new ones, reported from the next scan on.
        own.give_birth(step)
        learner.note_turns(own, step)

    def _update_tag(self, tag: Tag, look: Look) -> None:
        own, learner = tag.filter, self._learners[look.scan.sensor]
        look = learner.sampled(look)
        with self.table.carriers.weighing(tag, look):
            step = own.hear(look)
        learner.learn(own, step)
        self.table.report_tag(tag, look)
        learner.check_anchor(look, self.table.tags.estimates.get(tag.name))

    def _wear_undetected(self, look: Look) -> None:
        """Where the sensor looked, few targets are left undetected, unless they may have no tag."""
        has_tags = (sensor.kind.needs_transponder for sensor in self.sensors.values())
        if self.undetected and (not look.hears_only_tags or all(has_tags)):
            self.undetected.wear(look.view(self.undetected.centres).detection[0])

    def _correct_for_jump(self, untagged: Look, heard: Sequence[tuple[Tag, Look]]) -> None:
        # A recording may hold a team that the settings do not know of.
        if untagged.scan.robot or untagged.scan.teammates is not None:
            self._jumps = None
        if self._jumps is None or untagged.scan.anchor:
            return
        self._jumps.follow(untagged.scan)
        if not (suspected := self._jumps.suspected):
            return
        evidence, pose = 0.0, suspected.inverse().compose(untagged.scan.pose)
        for own, look in [(self.table.untagged, untagged), *((t.filter, k) for t, k in heard)]:
            unmoved = look._replace(scan=replace(look.scan, pose=pose))
            evidence += own.log_likelihood(unmoved) - own.log_likelihood(look)
        if shift := self._jumps.weigh(evidence):
            self._refit.move(shift)
            self.table.move(shift)

    def _forget_ended_tracks(self, now: float) -> None:
        if now > self._tidied_at + _TIDYING:
            labels = {label for own in self.table.filters for label in own.labels.tolist()}
            self._refit.keep_only(labels)
            self.table.carriers.keep_only(self.table.tags.estimates)
            self._tidied_at = now
