"""What happened in one run, gathered as it comes, and its form as a recording."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..config import Config
from ..filters.belief import Estimate
from ..models.geometry import Array, Pose
from ..models.scan import Scan
from ..recordings.paths import RobotPath, TargetPath
from ..recordings.recording import Recording
from ..recordings.writer import write_recording
from .moments import Moment, Thinned, sample_cloud
from .scoring import Tracks

_MAX_CLOUDS = 240


class RunLog:
    """Takes the parts of a run in any interleaving. Robots and units count from 0."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.tracks: dict[float, Tracks] = {}
        """By time; of several scans at one time, the last counts."""
        self._scans: list[Scan] = []
        self._poses: dict[int, dict[float, Pose]] = defaultdict(dict)
        self._truth: dict[str, dict[float, list[float]]] = defaultdict(dict)
        self._clouds = Thinned(_MAX_CLOUDS)

    @property
    def clouds(self) -> dict[float, Array | None]:
        """Points (2, N) drawn from the intensity, evenly through the run and at its end."""
        return {moment.time: moment.cloud for moment in self._clouds.items()}

    def add_scan(self, scan: Scan) -> None:
        """Scans that share a time must come in the order in which the filter took them."""
        self._scans.append(scan)

    def add_pose(self, time: float, pose: Pose, robot: int = 0) -> None:
        self._poses[robot][time] = pose

    def add_truth(self, time: float, ids: Iterable[object], positions: Array) -> None:
        """`positions` are x and y, and z where targets have a height."""
        for name, position in zip(ids, positions.T.tolist(), strict=True):
            self._truth[str(name)][time] = position

    def add_estimates(
        self, time: float, estimates: Sequence[Estimate], expected_count: float
    ) -> None:
        self.tracks[time] = Tracks.of(estimates, expected_count)

    def add_particles(self, time: float, positions: Array, weights: Array) -> None:
        """For pictures only: a bounded sample is kept, however long the run."""
        self._clouds.add(Moment(time, cloud=sample_cloud(positions, weights)))

    def recording(self) -> Recording[list[Scan]]:
        robots = {
            str(robot + 1): RobotPath(*_in_time_order(poses))
            for robot, poses in sorted(self._poses.items())
        }
        truth = []
        for name, positions in self._truth.items():
            times, rows = _in_time_order(positions)
            truth.append(TargetPath(name, times, rows.T[:2].copy(), *rows.T[2:]))
        scans = sorted(self._scans, key=lambda scan: scan.time)
        return Recording(scans, robots, truth, skipped={}, length=len(scans))

    def write_recording(self, folder: Path) -> None:
        write_recording(folder, self.recording(), self.config)


def _in_time_order(values: dict[float, Pose] | dict[float, list[float]]) -> tuple[Array, Array]:
    times = sorted(values)
    return np.array(times), np.array([values[time] for time in times], dtype=float)
