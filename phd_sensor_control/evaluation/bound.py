"""How well the targets could be located along a run's own path, were association known.

Each true target gets a Kalman covariance recursion. It is corrected by just the detections that
this target really gave, with the measurement linearised at the true position. That is the
posterior Cramér-Rao recursion for one path, conditional on the detections, with the count and
the association given for free.

It is a yardstick and no guarantee. It bounds the root mean square error for targets that move as
the motion model says, so a mean OSPA can dip under it, above all where the true targets move more
smoothly than the model. Near the cutoff it is no bound at all: it cuts off the RMS error, where
OSPA cuts off each error, and it knows nothing of the area's edges.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..filters.kalman import Gaussian, correct, predict
from ..models.geometry import Array, wrap_angle
from ..models.motion import MotionModel
from ..models.scan import Scan
from ..models.sensor import Sensor
from ..settings.scoring import ScoreSettings

_STEP = 0.005
"""Of a target's distance, for central differences: large enough for a view in float32."""
_NEAREST = 1e-3  # m
_STENCIL = np.array([[0, 1, 0, -1, 0], [0, 0, 1, 0, -1]])


class KnownAssociationBound:
    def __init__(
        self, sensors: Mapping[str, Sensor], motion: MotionModel, score: ScoreSettings
    ) -> None:
        self._sensors, self._motion, self._score = sensors, motion, score
        # Before its first detection a target may be anywhere within the sensors' reach.
        reach = max(sensor.reach for sensor in sensors.values())
        spreads = np.concatenate([[reach, reach], self._motion.prior_std])
        self._prior = Gaussian(np.zeros(self._motion.dimension), np.diag(spreads**2))
        self._targets: dict[int, Gaussian] = {}
        self._time = 0.0

    def add(self, scan: Scan, sources: Sequence[int], truth: dict[int, Array]) -> None:
        """`sources` has the target behind each detection, and `truth` each target's position."""
        self._advance(scan.time)
        for target in sources:
            if target in truth:
                rows, variances = self._linearise(scan, truth[target])
                before = self._targets.get(target, self._prior)
                # The covariance does not depend on what was measured.
                measurement = np.zeros(len(rows))
                self._targets[target] = correct(before, rows, np.diag(variances), measurement)

    def value(self, time: float, present: Sequence[int]) -> float:
        """OSPA's mean over these targets, with each one's RMS position error as its distance."""
        self._advance(time)
        self._targets = {name: self._targets[name] for name in present if name in self._targets}
        cutoff, order = self._score.cutoff, self._score.order
        errors = [
            min(math.sqrt(np.trace(self._targets[name].covariance[:2, :2])), cutoff)
            if name in self._targets
            else cutoff
            for name in present
        ]
        return float(np.mean(np.power(errors, order)) ** (1 / order)) if errors else 0.0

    def _advance(self, time: float) -> None:
        if time > self._time:
            transition, noise = self._motion.discretise(time - self._time)
            self._targets = {
                name: predict(target, transition, noise) for name, target in self._targets.items()
            }
            self._time = time

    def _linearise(self, scan: Scan, position: Array) -> tuple[Array, list[float]]:
        """The observation matrix at the true position, and the variance of each of its rows."""
        sensor = self._sensors[scan.sensor or next(iter(self._sensors))]
        step = _STEP * max(math.dist(position, scan.pose[:2]), _NEAREST)
        view = sensor.view(np.array([scan.pose]), position[:, None] + step * _STENCIL, None)
        changes = [view.range[0, 1:3] - view.range[0, 3:]]
        variances = [float(view.range_std[0, 0]) ** 2]
        if view.bearing is not None:
            changes.append(wrap_angle(view.bearing[0, 1:3] - view.bearing[0, 3:]))
            variances.append(view.bearing_std**2)
        rows = np.zeros((len(changes), self._motion.dimension))
        rows[:, :2] = np.array(changes) / (2 * step)
        return rows, variances
