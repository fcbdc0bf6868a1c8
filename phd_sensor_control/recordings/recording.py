"""Reads a recording: a folder with poses.csv, detections.csv and perhaps truth.csv."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..config import Config
from ..errors import RecordingError
from ..models.geometry import TAU, Array, Pose
from ..models.scan import Horizon, Scan
from ..models.sensor import configured_mounts
from ..settings.sensing import SensorSettings
from .paths import RobotPath, TargetPath
from .table import Table

POSE_COLUMNS = {"time": "s", "x": "m", "y": "m", "yaw": "rad", "robot": ""}
TRUTH_COLUMNS = {"time": "s", "id": "", "x": "m", "y": "m"}
DETECTION_COLUMNS = {
    "time": "s",
    "range": "m",
    "bearing": "rad",
    "scan": "count",
    "robot": "",
    "sensor": "",
    "unit": "count",
    "sensor_x": "m",
    "sensor_y": "m",
    "sensor_yaw": "rad",
    "range_std": "m",
    "horizon_start": "rad",
    "horizon_width": "rad",
    "horizon": "m",
}
_FIRST_ROBOT = "1"
# A gap in the poses is a dropout if it is this many seconds, and this many usual intervals, long.
_DROPOUT_SECONDS = 2.0
_DROPOUT_INTERVALS = 20


@dataclass(frozen=True)
class Recording:
    scans: list[Scan]
    """In order of time."""
    robots: dict[str, RobotPath]
    truth: list[TargetPath] | None
    skipped: dict[str, int]
    """Scans that could not be placed, by reason."""


def read_recording(folder: str | Path, config: Config) -> Recording:
    """The configuration says which sensors there are, and where they sit on the robot."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise RecordingError(f"{folder}: is not a folder with poses.csv and detections.csv in it")
    files = {path.name.lower(): path for path in sorted(folder.iterdir())}
    poses, detections = (files.get(name, folder / name) for name in ("poses.csv", "detections.csv"))
    robots = _read_robots(poses)
    scans, skipped = _Detections(detections, config, robots).scans()
    truth = _read_truth(files["truth.csv"]) if "truth.csv" in files else None
    return Recording(scans, robots, truth, skipped)


def _read_robots(path: Path) -> dict[str, RobotPath]:
    table = Table(path, POSE_COLUMNS, required=("time", "x", "y", "yaw"))
    if not len(table):
        raise RecordingError(f"{path}: has a header but no poses")
    robots = {}
    for robot, rows, times, poses in _series(table, "robot", ("x", "y", "yaw")):
        # Radians may count whole turns, but never more than one between two rows.
        leaps = np.abs(np.diff(poses[:, 2])) > TAU + 0.01
        if leaps.any():
            row = rows[leaps.argmax() + 1]
            raise table.error(row, "yaw leaps by over a full turn; it must be in rad, not degrees")
        robots[robot] = RobotPath(times, poses)
    return robots


def _read_truth(path: Path) -> list[TargetPath]:
    table = Table(path, TRUTH_COLUMNS, required=tuple(TRUTH_COLUMNS))
    series = _series(table, "id", ("x", "y"))
    return [TargetPath(name, times, positions.T) for name, _, times, positions in series]


def _series(
    table: Table, label: str, columns: Sequence[str]
) -> Iterator[tuple[str, Array, Array, Array]]:
    """For each label: its rows, times and values, in order of time and without repeats."""
    times = table.numbers("time")
    values = np.stack([table.numbers(column) for column in columns], axis=1)
    labels = table.labels(label, absent=_FIRST_ROBOT)
    rows_of = defaultdict(list)
    for row in np.argsort(times, kind="stable").tolist():
        if not labels[row]:
            raise table.error(row, f"{label} is empty")
        rows_of[labels[row]].append(row)
    for name in sorted(rows_of):
        rows = np.array(rows_of[name])
        repeats = np.diff(times[rows]) == 0
        conflicts = repeats & np.diff(values[rows], axis=0).any(axis=1)
        if conflicts.any():
            first, second = rows[conflicts.argmax() :][:2]
            raise table.error(
                second,
                f"gives other values than line {table.lines[first]} for the same {label} and time",
            )
        rows = rows[np.append(True, ~repeats)]
        yield name, rows, times[rows], values[rows]


class _Detections:
    """The checked columns of detections.csv, and the scans that they form."""

    def __init__(self, path: Path, config: Config, robots: dict[str, RobotPath]) -> None:
        required = ["time", "range"]
        if all(sensor.measures_bearings for sensor in config.sensors.values()):
            required.append("bearing")
        if len(config.sensors) > 1:
            required.append("sensor")
        if len(robots) > 1:
            required.append("robot")
        self._table = table = Table(path, DETECTION_COLUMNS, required)
        if not len(table):
            raise RecordingError(f"{path}: has a header but no scans")
        self._config, self._robots = config, robots
        self._values = {
            name: table.numbers(name, optional=name != "time")
            for name, unit in DETECTION_COLUMNS.items()
            if unit and name != "horizon"
        }
        self._horizons = table.labels("horizon")
        self._sensor_names = self._known_labels("sensor", list(config.sensors), "configuration")
        self._robot_names = self._known_labels("robot", list(robots), "poses")
        self._dropouts = {
            name: max(_DROPOUT_SECONDS, _DROPOUT_INTERVALS * float(np.median(np.diff(path.times))))
            for name, path in robots.items()
            if len(path.times) > 1
        }
        for name in ("range_std", "horizon_width"):
            table.refuse(self._values[name] <= 0, name, "must be above 0")
        for name, sensor in config.sensors.items():
            self._check_rows(np.array(self._sensor_names) == name, sensor)

    def scans(self) -> tuple[list[Scan], dict[str, int]]:
        times = self._values["time"].tolist()
        numbers, units = (np.nan_to_num(self._values[n], nan=1).tolist() for n in ("scan", "unit"))
        keys = zip(times, numbers, self._robot_names, self._sensor_names, units, strict=True)
        rows_of = defaultdict(list)
        for row, key in enumerate(keys):
            rows_of[key].append(row)
        scans: list[Scan] = []
        skipped: Counter[str] = Counter()
        for (time, _, robot, name, unit), rows in sorted(rows_of.items()):
            sensor = self._config.sensors[name]
            pose = self._sensor_pose(rows[0], time, robot, sensor, int(unit))
            if isinstance(pose, str):
                skipped[pose] += 1
            else:
                scans.append(self._scan(np.array(rows), time, pose, name))
        if not scans:
            path = next(iter(self._robots.values()))
            raise RecordingError(
                f"{self._table.path}: no scan has a pose: the scans run from {min(times)} to "
                f"{max(times)} s, the poses from {path.times[0]} to {path.times[-1]} s"
            )
        return scans, dict(skipped)

    def _known_labels(self, column: str, known: list[str], source: str) -> list[str]:
        spelling = {name.lower(): name for name in known}
        labels = [spelling.get(text.lower(), "") for text in self._table.labels(column, known[0])]
        cause = f"must be one of those in the {source}: {', '.join(known)}"
        self._table.refuse(np.array(labels) == "", column, cause)
        return labels

    def _check_rows(self, own: Array, sensor: SensorSettings) -> None:
        table, values = self._table, self._values
        # Noise can take the range of a very near target a little below zero.
        lowest = min(sensor.range_offset, 0.0) - 3 * sensor.range_std
        table.refuse(own & (values["range"] < lowest), "range", "is negative")
        detected = ~np.isnan(values["range"])
        if sensor.measures_bearings:
            absent = np.isnan(values["bearing"])
            table.refuse(own & detected & absent, "bearing", "this sensor measures bearings")
            table.refuse(own & ~detected & ~absent, "range", "the row has a bearing")
            too_wide = np.abs(values["bearing"]) > TAU + 0.01
            table.refuse(own & too_wide, "bearing", "is over a full turn; use rad, not degrees")
        unplaced = own & np.isnan(values["sensor_x"])
        count = len(sensor.topics)
        if len(sensor.mounts) > 3:
            valid = np.isin(values["unit"], np.arange(1, count + 1))
            table.refuse(unplaced & ~valid, "unit", f"must be 1 to {count}, to choose the mount")
        for group in (("sensor_x", "sensor_y", "sensor_yaw"), ("horizon_start", "horizon_width")):
            given = np.any([~np.isnan(values[name]) for name in group], axis=0)
            for name in group:
                table.refuse(
                    given & np.isnan(values[name]), name, f"give all of {', '.join(group)}"
                )

    def _sensor_pose(
        self, row: int, time: float, robot: str, sensor: SensorSettings, unit: int
    ) -> Pose | str:
        """Where the sensor was, or why that is not known."""
        given = [float(self._values[f"sensor_{name}"][row]) for name in Pose._fields]
        if not np.isnan(given[0]):
            return Pose(*given)
        path = self._robots[robot]
        pose = path.at(time)
        if pose is None:
            return "scans_outside_poses"
        after = int(np.searchsorted(path.times, time))
        if path.times[after] != time:
            gap = path.times[after] - path.times[after - 1]
            moved = np.hypot(*(path.poses[after, :2] - path.poses[after - 1, :2]))
            if gap > self._dropouts[robot] and moved > sensor.range_std:
                return "scans_in_pose_dropouts"
        return pose.compose(configured_mounts(sensor)[unit - 1 if len(sensor.mounts) > 3 else 0])

    def _scan(self, rows: Array, time: float, pose: Pose, name: str) -> Scan:
        values = self._values
        detections = rows[~np.isnan(values["range"][rows])]
        has_bearings = self._config.sensors[name].measures_bearings
        range_std = np.fmax.reduce(values["range_std"][rows])
        return Scan(
            time,
            pose,
            ranges=values["range"][detections],
            bearings=values["bearing"][detections] if has_bearings else None,
            sensor=name,
            range_std=None if np.isnan(range_std) else float(range_std),
            horizon=self._horizon(rows),
        )

    def _horizon(self, rows: Array) -> Horizon | None:
        for row in rows[~np.isnan(self._values["horizon_start"][rows])]:
            distances = [
                np.inf if text == "inf" else self._table.number(row, "horizon", text)
                for text in self._horizons[row].split()
            ]
            start, width = (float(self._values[f"horizon_{n}"][row]) for n in ("start", "width"))
            return Horizon(start, width, np.array(distances))
        return None
