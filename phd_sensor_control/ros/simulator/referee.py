"""Scores the filter's tracks against the truth as they come, and keeps the run's record."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from std_msgs.msg import Float64

from phd_sensor_control.msg import FusedScan, Intensity

from ...evaluation.metrics import ospa
from ...evaluation.run_log import RunLog
from ...models.geometry import Array, Pose
from ...models.scan import Scan
from ...simulation.simulation import SimulatedScan
from ...simulation.world import Targets
from .. import conversions, topics
from ..companions import CompanionInput
from ..node import ConfiguredNode
from .outlet import OSPA

_REPORTS_PER_RUN = 10
_REPORT_PERIOD = 5.0  # s


class Referee:
    def __init__(self, node: ConfiguredNode, folder: Path | None) -> None:
        self._config, self._logger, self._folder = node.config, node.get_logger(), folder
        self._steps: int = node.options["steps"]
        self.on_score: Callable[[], None] = lambda: None
        self._ospa = node.create_publisher(Float64, OSPA, topics.RELIABLE)
        self._companions = CompanionInput(node) if folder else None
        node.create_subscription(Intensity, topics.INTENSITY, self._score, topics.LATCHED)
        if folder and any(sensor.input == "laser" for sensor in self._config.sensors.values()):
            peers = range(1, self._config.robot.count if self._config.team.has_peers else 0)
            others = (topics.robot_name(self._config, robot, topics.FUSED_SCAN) for robot in peers)
            for first, topic in enumerate([topics.FUSED_SCAN, *others]):
                log = partial(self._log_objects, first)
                node.create_subscription(FusedScan, topic, log, topics.FUSED)
        self.restart()

    def restart(self) -> None:
        self.scored_until = 0.0
        self._log = RunLog(self._config) if self._folder else None
        self._truths: deque[tuple[float, Targets]] = deque(maxlen=200)
        self._reported = (0, time.monotonic())

    def witness(
        self, now: float, truth: Targets, poses: Sequence[Pose], scans: Sequence[SimulatedScan]
    ) -> None:
        self._truths.append((now, truth))
        if self._log:
            self._log.add_truth(now, truth.ids, truth.positions)
            for robot, pose in enumerate(poses):
                self._log.add_pose(now, pose, robot)
            for simulated in scans:
                # A lidar's scans are logged as the filter reports them.
                if self._config.sensors[simulated.scan.sensor].input != "laser":
                    self._log.add_scan(simulated.scan)

    def close(self, complete: bool) -> None:
        if not (self._log and self._folder and self.scored_until):
            return
        # Matplotlib takes a second to load, and most runs draw nothing.
        from ...evaluation.run_report import describe, write_sim

        self._logger.info("The run is over, so its clock stops. Drawing the pictures ...")
        summary = write_sim(self._folder, self._log, complete)
        self._logger.info(f"\n{describe(summary)}\n\nResults are in {self._folder}")

    def _score(self, message: Intensity) -> None:
        stamp = conversions.from_stamp(message.header.stamp)
        truth = self._positions_at(stamp)
        if truth is None or stamp < self.scored_until:
            return
        self.scored_until = stamp
        belief, settings = conversions.from_intensity(message), self._config.score
        found = np.reshape([estimate.position for estimate in belief.estimates], (-1, 2)).T
        error = float(ospa(found, truth, settings.cutoff, settings.order).total)
        self._ospa.publish(Float64(data=error))
        if self._log and self._companions:
            estimates = self._companions.completed(belief, message.header).estimates
            self._log.add_estimates(stamp, estimates, float(belief.weights.sum()))
            self._log.add_particles(stamp, belief.states[:2], belief.weights)
        step = int(stamp / self._config.scan_period + 1e-6)
        self._report(
            step, f"{truth.shape[1]} targets, {found.shape[1]} estimated, OSPA {error:.2f} m"
        )
        self.on_score()

    def _positions_at(self, stamp: float) -> Array | None:
        """None for a stamp that is not of this run, such as the last one before a reset."""
        period = self._config.scan_period
        if (
            not self._truths
            or not self._truths[0][0] - period <= stamp <= self._truths[-1][0] + period / 2
        ):
            return None
        # A lidar's stamp lies between the times at which the truth is taken.
        then, truth = min(self._truths, key=lambda taken: abs(taken[0] - stamp))
        return truth.after(stamp - then).positions

    def _report(self, step: int, text: str) -> None:
        last_step, last_time = self._reported
        is_milestone = self._steps and step >= last_step + self._steps / _REPORTS_PER_RUN
        if is_milestone or time.monotonic() > last_time + _REPORT_PERIOD:
            self._reported = (step, time.monotonic())
            self._logger.info(f"Step {step}{f'/{self._steps}' if self._steps else ''}: {text}")

    def _log_objects(self, first: int, fused: FusedScan) -> None:
        """`first` is the robot that this filter counts as 0."""
        if self._log and self._config.sensors[fused.sensor].input == "laser":
            stamp, pose = conversions.from_stamp(fused.header.stamp), Pose(*fused.pose.tolist())
            scan = Scan(stamp, pose, np.array(fused.ranges), np.array(fused.bearings), fused.sensor)
            self._log.add_scan(replace(scan, robot=first + fused.robot, unit=fused.unit))
