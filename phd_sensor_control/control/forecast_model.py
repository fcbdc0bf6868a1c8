"""What a planner assumes of its sensors and of the targets, from one plan to the next."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..filters.belief import UndetectedGrid
from ..filters.undetected import cell_centres, survival_unseen
from ..models.geometry import TINY, Array, Pose, compose
from ..models.motion import MotionModel, SwitchingMotion
from ..models.sensor import Sensor, View
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings

_TRAIL_POSES = 32
_NEWS = 0.05  # relative change of a learned value that is worth planning with


class Cells(NamedTuple):
    """Where undetected targets may be.

    A radio finds only those with a tag. So if other sensors search as well, every cell of the grid
    comes twice: for the targets with a tag, and then for those without.
    """

    centres: Array
    """(2, N)"""
    births: Array
    """(N,) Targets a second."""
    may_answer: Array
    """(N,) Whether a radio could find them."""

    @property
    def layers(self) -> int:
        return 2 - bool(self.may_answer.all())

    def masses(self, grid: UndetectedGrid) -> Array:
        if self.layers == 1:
            return grid.mass.ravel()
        return np.append(grid.mass * grid.tagged, grid.mass * (1 - grid.tagged))

    def on(self, grid: UndetectedGrid, masses: Array) -> UndetectedGrid:
        """The grid with these masses (N,)."""
        layers = masses.reshape(-1, *grid.mass.shape)
        mass = layers.sum(axis=0)
        return replace(grid, mass=mass, tagged=layers[0] / (mass + TINY))


class ForecastModel:
    def __init__(
        self,
        sensors: Mapping[str, Sensor],
        motion: MotionModel,
        terrain: Terrain,
        settings: FilterSettings,
        scan_period: float,
    ) -> None:
        self.motion, self.terrain, self.scan_period = motion, terrain, scan_period
        self.survival = survival_unseen(sensors.values(), settings)
        self.birth_rate = settings.birth_rate
        self.is_as_published = settings.extraction == "paper"
        self.mounts = {name: list(sensor.mounts) for name, sensor in sensors.items()}
        self.reach = max(sensor.reach for sensor in sensors.values())
        self.homes = not any(sensor.is_calibrated for sensor in sensors.values())
        """Whether it has only the strength of signals to go by."""
        self.has_limited_view = any(sensor.has_limited_view for sensor in sensors.values())
        self.is_blind_to_direction = not any(
            sensor.measures_bearings or sensor.settings.sees_obstacles
            for sensor in sensors.values()
        )
        self._configured, self._sensors = sensors, dict(sensors)
        self._learned: dict[str, Mapping[str, float]] = {}
        self._layout: object = None
        self.trail, self._spacing = np.zeros((0, 3)), self.reach / _TRAIL_POSES

    def use_learned(self, learned: Mapping[str, Mapping[str, float]]) -> None:
        """Imagine the sensors as the filter has learned them to be."""
        for name in learned.keys() & self._configured.keys():
            old, new = self._learned.get(name, {}), learned[name]
            # The values waver with every scan, and a new sensor model takes time to build.
            if not all(math.isclose(old.get(k, math.nan), new[k], rel_tol=_NEWS) for k in new):
                self._learned[name] = dict(new)
                self._sensors[name] = self._configured[name].with_values(new)

    def note_poses(self, poses: Sequence[Pose]) -> None:
        """Remember evenly spread places from which the robots have looked."""
        for pose in poses if self.homes else ():
            if np.hypot(*(self.trail[:, :2] - pose[:2]).T).min(initial=np.inf) > self._spacing:
                self.trail = np.vstack([self.trail, pose])
        if len(self.trail) > _TRAIL_POSES:
            self.trail, self._spacing = self.trail[::2], 2 * self._spacing

    @property
    def fair_precision(self) -> float:
        """A range that is known to three times the sensor's noise is known well enough."""
        return 3 * min(sensor.least_noise for sensor in self._sensors.values())

    def moved(self, states: Array, dt: float, rng: np.random.Generator) -> Array:
        """One random successor of each state, on the same side of every wall."""
        later = self.motion.propagate(states, dt, rng)
        self.terrain.confine(states, later, self.motion)
        return later

    def noises(self, states: Array, dt: float) -> Array:
        """(D, D, N) What each state's own way of moving adds to its covariance in this time."""
        motion = self.motion
        if not isinstance(motion, SwitchingMotion):
            return motion.discretise(dt)[1][..., None].repeat(states.shape[1], axis=2)
        noises = [gait.discretise(dt)[1] for gait in motion.gaits]
        return np.dstack([0 * noises[0], *noises])[..., motion.modes(states)]

    @property
    def payload(self) -> list[tuple[Sensor, Pose]]:
        """Each sensor on the robot, with its mount."""
        sensors = ((self._sensors[name], mounts) for name, mounts in self.mounts.items())
        # The topics of an antenna's tags are one antenna.
        return [
            (own, m)
            for own, mounts in sensors
            for m in (dict.fromkeys if own.settings.tags else list)(mounts)
        ]

    def views(
        self, poses: Array, points: Array, scans: float = 1.0, may_answer: Array | None = None
    ) -> Iterator[tuple[Sensor, View]]:
        """Each sensor's view from robot poses (C, 3), with the chance of a detection in `scans`."""
        for sensor, mount in self.payload:
            view = sensor.view(compose(poses, mount), points, self.terrain.walls)
            if (answer := sensor.kind.answer_chance(self.scan_period)) != 1 or scans != 1:
                view = replace(view, detection=1 - (1 - answer * view.detection) ** float(scans))
            if may_answer is not None and sensor.kind.needs_transponder:
                view = replace(view, detection=view.detection * may_answer)
            yield sensor, view

    def missed(
        self, poses: Array, points: Array, scans: float = 1.0, may_answer: Array | None = None
    ) -> Array:
        """(C, N) The chance that no sensor detects a target at each point."""
        missed = np.ones((len(poses), points.shape[1]), dtype=np.float32)
        near = self.within_reach(poses, points)
        may_answer = None if may_answer is None else may_answer[near]
        for _, view in self.views(poses, points[:, near], scans, may_answer):
            missed[:, near] *= 1 - view.detection
        return missed

    def within_reach(self, poses: Array, points: Array) -> Array:
        """Indices of the points in a box that holds all that the poses could see."""
        if not points.size:
            return np.zeros(0, dtype=np.intp)
        reach = max(sensor.reach + math.hypot(m.x, m.y) for sensor, m in self.payload)
        low, high = poses[:, :2].min(axis=0) - reach, poses[:, :2].max(axis=0) + reach
        x, y = points
        return np.flatnonzero((x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1]))

    def cells(self, grid: UndetectedGrid) -> Cells:
        layout: Sequence[object] = (
            grid.origin,
            grid.resolution,
            grid.mass.shape,
            self.terrain.walls,
            self.terrain.area,
        )
        if layout != self._layout:
            centres = cell_centres(grid)
            inside = Terrain(self.terrain.area).admits_births(centres)
            births = self.terrain.admits_births(centres) * (self.birth_rate / max(inside.sum(), 1))
            layers = len({sensor.kind.needs_transponder for sensor in self._sensors.values()})
            may_answer = np.arange(layers * len(births)) < len(births)
            self._cells = Cells(
                np.tile(centres, layers), np.tile(births / layers, layers), may_answer
            )
            self._layout = layout
        return self._cells
