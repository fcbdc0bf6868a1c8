"""What happened in one run, gathered as it comes, and its form as a recording."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..config import Config
from ..filters.belief import Estimate
from ..models.geometry import Array, Pose
from ..models.scan import Scan
from ..recordings.output import write_csv
from ..recordings.paths import RobotPath, TargetPath
from ..recordings.recording import DETECTION_COLUMNS, POSE_COLUMNS, TRUTH_COLUMNS, Recording
from .scoring import Tracks

_MAX_CLOUDS = 240
_POINTS_PER_CLOUD = 2500


@dataclass(frozen=True)
class _LoggedScan:
    scan: Scan
    robot: int
    unit: int


class RunLog:
    """Takes the parts of a run in any interleaving. Robots and units count from 0."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.tracks: dict[float, Tracks] = {}
        """By time; of several scans at one time, the last counts."""
        self.clouds: dict[float, Array] = {}
        """Points (2, N) drawn from the intensity, evenly through the run and at its end."""
        self._scans: list[_LoggedScan] = []
        self._poses: dict[int, dict[float, Pose]] = defaultdict(dict)
        self._truth: dict[str, dict[float, list[float]]] = defaultdict(dict)
        self._clouds_offered = 0
        self._cloud_stride = 1

    def add_scan(self, scan: Scan, robot: int = 0, unit: int = 0) -> None:
        """Scans that share a time must come in the order in which the filter took them."""
        self._scans.append(_LoggedScan(scan, robot, unit))

    def add_pose(self, time: float, pose: Pose, robot: int = 0) -> None:
        self._poses[robot][time] = pose

    def add_truth(self, time: float, ids: Iterable[object], positions: Array) -> None:
        for name, position in zip(ids, positions.T.tolist(), strict=True):
            self._truth[str(name)][time] = position

    def add_estimates(
        self, time: float, estimates: Sequence[Estimate], expected_count: float
    ) -> None:
        self.tracks[time] = Tracks.of(estimates, expected_count)

    def add_particles(self, time: float, positions: Array, weights: Array) -> None:
        """For pictures only: a bounded sample is kept, however long the run."""
        if self.clouds and (self._clouds_offered - 1) % self._cloud_stride:
            self.clouds.popitem()  # It was kept only for being the latest.
        self._clouds_offered += 1
        self.clouds[time] = _sample_cloud(positions, weights)
        if len(self.clouds) > _MAX_CLOUDS:
            self.clouds = dict(list(self.clouds.items())[::2])
            self._cloud_stride *= 2

    def recording(self) -> Recording:
        robots = {
            str(robot + 1): RobotPath(*_in_time_order(poses))
            for robot, poses in sorted(self._poses.items())
        }
        truth = []
        for name, positions in self._truth.items():
            times, rows = _in_time_order(positions)
            truth.append(TargetPath(name, times, rows.T))
        scans = sorted((logged.scan for logged in self._scans), key=lambda scan: scan.time)
        return Recording(scans, robots, truth, skipped={})

    def write_recording(self, folder: Path) -> None:
        poses = sorted(
            (time, *pose, robot + 1)
            for robot, path in self._poses.items()
            for time, pose in path.items()
        )
        write_csv(folder / "poses.csv", list(POSE_COLUMNS), poses)
        truth = sorted(
            (time, name, *position)
            for name, path in self._truth.items()
            for time, position in path.items()
        )
        write_csv(folder / "truth.csv", list(TRUTH_COLUMNS), truth)
        used = {"time", "range"}.union(*self._detection_rows())
        header = [name for name in DETECTION_COLUMNS if name in used]
        rows = ([row.get(name) for name in header] for row in self._detection_rows())
        write_csv(folder / "detections.csv", header, rows)

    def _detection_rows(self) -> Iterator[dict[str, object]]:
        for number, logged in enumerate(self._scans, start=1):
            scan = logged.scan
            name = scan.sensor or next(iter(self.config.sensors))
            shared: dict[str, object] = {
                "time": scan.time,
                "scan": number,
                "robot": logged.robot + 1,
                "sensor": name,
                "unit": logged.unit + 1,
                **{f"sensor_{axis}": value for axis, value in scan.pose._asdict().items()},
            }
            if scan.range_std is not None:
                shared["range_std"] = scan.range_std
            if self.config.sensors[name].measures_bearings:
                shared["bearing"] = None
            rows = [{**shared, "range": value} for value in scan.ranges] or [shared]
            if scan.bearings is not None:
                for row, bearing in zip(rows, scan.bearings, strict=False):
                    row["bearing"] = bearing
            if scan.horizon is not None:
                rows[0]["horizon_start"] = scan.horizon.start
                rows[0]["horizon_width"] = scan.horizon.width
                rows[0]["horizon"] = " ".join(map(repr, scan.horizon.distances.tolist()))
            yield from rows


def _sample_cloud(positions: Array, weights: Array) -> Array:
    """Equally weighted points (2, N) that show the intensity."""
    cumulative = np.cumsum(weights, dtype=float)
    if not len(cumulative) or cumulative[-1] <= 0:
        return np.empty((2, 0))
    # Less than one target's worth of intensity is drawn more thinly.
    count = int(_POINTS_PER_CLOUD * min(cumulative[-1], 1.0))
    marks = np.linspace(0, cumulative[-1], count + 2)[1:-1]
    return positions[:2, np.searchsorted(cumulative, marks)]


def _in_time_order(values: dict[float, Pose] | dict[float, list[float]]) -> tuple[Array, Array]:
    times = sorted(values)
    return np.array(times), np.array([values[time] for time in times], dtype=float)
