"""Reads a recording: a folder with detections.csv, and perhaps poses.csv and truth.csv."""

from __future__ import annotations

import math
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from ..config import Config
from ..errors import RecordingError
from ..models.geometry import TAU, Array, Pose
from ..models.occupancy import OccupancyMap
from ..models.scan import Horizon, Scan
from ..models.sensor import build_sensors
from ..sensing.bodies import MAX_POINTS, Bodies
from ..sensing.frames import History, Placement, PoseDropout, PoseUnknown
from ..sensing.readings import keep_returns, read_echo
from ..sensing.repeats import Repeats
from ..sensing.rigid import Transform
from ..sensing.units import Units
from ..settings.anchors import MAX_ANCHORS, Anchor
from ..settings.sensing import SensorSettings
from . import units
from .paths import RobotPath, TargetPath
from .table import Table

_POSE_ERROR = {"position_std": "m", "yaw_std": "rad"}
POSE_COLUMNS = {"time": "s", "x": "m", "y": "m", "yaw": "rad", "robot": "", "z": "m", **_POSE_ERROR}
TRUTH_COLUMNS = {"time": "s", "id": "", "x": "m", "y": "m", "z": "m"}
DETECTION_COLUMNS = {
    "time": "s",
    "range": "m",
    "bearing": "rad",
    "tag": "",
    "evidence": "ratio",
    "scan": "count",
    "robot": "",
    "sensor": "",
    "unit": "",
    "anchor": "",
    "sensor_x": "m",
    "sensor_y": "m",
    "sensor_yaw": "rad",
    "sensor_z": "m",
    **_POSE_ERROR,
    "range_std": "m",
    "horizon_start": "rad",
    "horizon_width": "rad",
    "horizon": "m",
}
_STATED = {"height": "sensor_z", "position_std": "position_std", "yaw_std": "yaw_std"}
_FIRST_ROBOT = "1"
_ON_THE_ROBOT = 2.0  # m from its centre; a sensor that is never further off is no anchor
_FEW_PLACES = 16  # They may be anchors even in a recording so short that each is heard once.

Scans = TypeVar("Scans", bound=Iterable[Scan])


@dataclass(frozen=True)
class Recording(Generic[Scans]):
    scans: Scans
    """In order of time."""
    robots: dict[str, RobotPath]
    truth: list[TargetPath] | None
    skipped: dict[str, int]
    """Scans and rows that were not used, by reason."""
    notes: list[str] = field(default_factory=list)
    walls: OccupancyMap | None = None
    length: int = 0
    """How many scans there are, with those that may yet be skipped."""

    def __len__(self) -> int:
        return self.length

    def pose(self, robot: int, time: float) -> Pose | None:
        """The last that was recorded by then."""
        path = list(self.robots.values())[robot]
        if not path.times[0] <= time <= path.times[-1]:
            return None
        return Pose(*path.poses[np.searchsorted(path.times, time, "right") - 1].tolist())


def read_recording(
    folder: str | Path, config: Config, walls: OccupancyMap | None = None
) -> Recording[list[Scan]]:
    """With all of its scans in memory."""
    opened: Recording[Any] = open_recording(folder, config, walls)
    scans = list(opened.scans)
    return replace(opened, scans=scans, skipped=+Counter(opened.skipped), length=len(scans))


def open_recording(
    folder: str | Path, config: Config, walls: OccupancyMap | None = None
) -> Recording[Iterator[Scan]]:
    """Checks the files. Each scan is made when it is asked for, and `skipped` grows meanwhile.

    The configuration says which sensors there are, and where they sit on the robot.
    """
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise RecordingError(f"{folder}: is neither a bag nor a folder with detections.csv in it")
    files = {path.name.lower(): path for path in sorted(folder.iterdir())}
    if bags := [name for name in files if name.endswith(".bag") and "detections.csv" not in files]:
        raise RecordingError(f"{folder}: is no recording; name one of its bags: {', '.join(bags)}")
    poses, detections = (files.get(name, folder / name) for name in ("poses.csv", "detections.csv"))
    robots = _read_robots(poses) if "poses.csv" in files or config.team.has_peers else {}
    reader = _Detections(detections, config, robots, walls)
    truth = read_truth(files["truth.csv"]) if "truth.csv" in files else None
    paths = {name: robot.path for name, robot in robots.items()}
    return Recording(
        reader.scans(), paths, truth, reader.skipped, reader.notes, walls, reader.count
    )


def reading_column(sensor: SensorSettings) -> str:
    return "rssi" if sensor.model == "rssi" else "range"


def read_truth(path: Path) -> list[TargetPath]:
    table = Table(path, TRUTH_COLUMNS, required=("time", "id", "x", "y"))
    # Interpolation would copy a strided row at each call, so each is copied once here.
    return [
        TargetPath(name, times, values[:, :2].T.copy(), values[:, 2] if "z" in table else None)
        for name, _, times, values in _series(table, "id", ("x", "y", "z"))
    ]


class _Robot:
    def __init__(self, times: Array, values: Array) -> None:
        """`values` are rows of x, y, yaw, z, position_std and yaw_std."""
        self.path, self._errors = RobotPath(times, values[:, :3]), values[:, 4:].tolist()
        transforms = [Transform.of(Pose(*row[:3]), row[3]) for row in values.tolist()]
        self._history = History("poses.csv", times.tolist(), transforms)

    def at(self, time: float) -> Placement:
        transform = self._history.at(time)
        return Placement.of(time, transform, self._errors[bisect(self._history.times, time) - 1])


def _read_robots(path: Path) -> dict[str, _Robot]:
    table = Table(path, POSE_COLUMNS, required=("time", "x", "y", "yaw"))
    if not len(table):
        raise RecordingError(f"{path}: has a header but no poses")
    for name in _POSE_ERROR:
        table.refuse(table.numbers(name, optional=True) < 0, name, "is negative")
    units.check_clock_times(table)
    robots = {}
    for robot, rows, times, values in _series(table, "robot", ("x", "y", "yaw", "z", *_POSE_ERROR)):
        units.check_yaw(table, rows, times, values[:, :3])
        robots[robot] = _Robot(times, values)
    return robots


def _series(
    table: Table, label: str, columns: Sequence[str]
) -> Iterator[tuple[str, Array, Array, Array]]:
    """For each label: its rows, times and values, in order of time and without repeats."""
    times = table.numbers("time")
    # An empty z among others would be read as a drop to the ground; an empty error is none.
    numbers = (table.numbers(c, optional=c in _POSE_ERROR or c not in table) for c in columns)
    values = np.nan_to_num(np.stack(list(numbers), axis=1))
    labels = _as_first_spelt(table.labels(label, absent=_FIRST_ROBOT), times, values)
    rows_of = defaultdict(list)
    for row in np.argsort(times, kind="stable").tolist():
        if not labels[row]:
            raise table.error(row, f"{label} is empty")
        rows_of[labels[row]].append(row)
    for name in sorted(rows_of, key=lambda name: (len(name), name)):
        rows = np.array(rows_of[name])
        repeats = np.diff(times[rows]) == 0
        conflicts = repeats & np.diff(values[rows], axis=0).any(axis=1)
        if conflicts.any():
            first, second = rows[conflicts.argmax() :][:2]
            cause = (
                f"gives other values than line {table.lines[first]} for the same {label} and time"
            )
            hint = "; were the times rounded to whole seconds?" * (not (times % 1).any())
            raise table.error(second, cause + hint)
        rows = rows[np.append(True, ~repeats)]
        yield name, rows, times[rows], values[rows]


def _as_first_spelt(labels: list[str], times: Array, values: Array) -> list[str]:
    """Labels that differ only in case or spaces are one, unless they are ever in two places."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        spellings["".join(label.casefold().split())].append(label)
    first: dict[str, str] = {}
    for own in (own for own in spellings.values() if len(own) > 1):
        rows = np.column_stack([times, values])[np.isin(labels, own)]
        if len(np.unique(rows, axis=0)) == len(np.unique(rows[:, 0])):
            first |= dict.fromkeys(own, own[0])
    return [first.get(label, label) for label in labels] if first else labels


class _Detections:
    """The checked columns of detections.csv, and the scans that they form."""

    def __init__(
        self, path: Path, config: Config, robots: dict[str, _Robot], walls: OccupancyMap | None
    ) -> None:
        self._reading_columns = {name: reading_column(s) for name, s in config.sensors.items()}
        required = ["time", *sorted(set(self._reading_columns.values()))]
        columns = DETECTION_COLUMNS | ({"rssi": "dBm"} if "rssi" in required else {})
        if all(sensor.measures_bearings for sensor in config.sensors.values()):
            required.append("bearing")
        if len(config.sensors) > 1:
            required.append("sensor")
        if len(robots) > 1:
            required.append("robot")
        self._table = table = Table(path, columns, required)
        if not len(table):
            raise RecordingError(f"{path}: has a header but no scans")
        if not (robots or "sensor_x" in table or "anchor" in table):
            raise RecordingError(
                f"{path.with_name('poses.csv')}: No such file. For fixed anchors, give "
                f"{path.name} the columns sensor_x, sensor_y and sensor_z instead"
            )
        self._config, self._robots, self._walls = config, robots, walls
        self._sensors = build_sensors(config.sensors)
        self.skipped: Counter[str] = Counter()
        self._values = {
            name: table.numbers(name, optional=name != "time")
            for name, unit in DETECTION_COLUMNS.items()
            if unit and name != "horizon"
        }
        placing = ("sensor_x", "sensor_y", "sensor_yaw", *_STATED.values())
        self._placing = [name for name in placing if name in table]
        self._horizons, self._tags = table.labels("horizon"), table.labels("tag")
        self._unit_labels = [label or "1" for label in table.labels("unit")]
        self._topics = {
            name: {str(index + 1): index for index in range(len(sensor.topics))}
            for name, sensor in config.sensors.items()
        }
        """The index that each valid `unit` stands for."""
        self._sensor_names = self._known_labels("sensor", list(config.sensors), "configuration")
        self._robot_order = list(robots) or [_FIRST_ROBOT]
        self._robot_names = self._known_labels("robot", self._robot_order, "poses")
        self._units = {
            (robot, name): Units(name, sensor)
            for robot in self._robot_order
            for name, sensor in config.sensors.items()
        }
        self._repeats = {key: Repeats(self._sensors[key[1]]) for key in self._units}
        self._bodies: dict[tuple[str, str, int], Bodies] = {}
        if "rssi" in table:
            is_signal = np.array([self._reading_columns[n] == "rssi" for n in self._sensor_names])
            signals = table.numbers("rssi", optional=True)
            self._values["range"] = np.where(is_signal, signals, self._values["range"])
        self._anchors: dict[int, Anchor] = {}
        """By row."""
        for name in ("range_std", "horizon_width"):
            table.refuse(self._values[name] <= 0, name, "must be above 0")
        for name in ("evidence", *_POSE_ERROR):
            table.refuse(self._values[name] < 0, name, "is negative")
        for name, sensor in config.sensors.items():
            self._check_rows(np.array(self._sensor_names) == name, name, sensor)
        units.check_clock_times(table)
        pose_times = next(iter(robots.values())).path.times if robots else np.empty(0)
        self.notes = units.check_intervals(table, pose_times, config.scan_period)
        self._order = self._rows_in_order()
        self.count = 0
        for rows in self._rows_of_scans():
            self._check_scan(rows)
            self.count += 1

    def scans(self) -> Iterator[Scan]:
        is_empty = True
        for rows in self._rows_of_scans():
            try:
                scan = self._scan(np.array(rows))
            except PoseDropout:
                self.skipped["scans_in_pose_dropouts"] += 1
            except PoseUnknown:
                self.skipped["scans_outside_poses"] += 1
            else:
                if scan:
                    is_empty = False
                    yield scan
        if is_empty:
            raise RecordingError(f"{self._table.path}: {self._why_empty()}")

    def _why_empty(self) -> str:
        if self.skipped["negative_ranges"]:
            return "every range is negative"
        if self.skipped["scans_of_unknown_anchors"] or not self._robots:
            return f"no row can be used. {' '.join(self.notes)}"
        times, poses = self._values["time"], next(iter(self._robots.values())).path.times
        return (
            f"no scan has a pose: the scans run from {times.min()} to {times.max()} s, "
            f"the poses from {poses[0]} to {poses[-1]} s"
        )

    def _rows_in_order(self) -> Array:
        """Of time, without the rows of anchors that have no place."""
        is_used, unknown = np.ones(len(self._table), bool), {}
        for row, anchor in self._anchors.items():
            if not anchor.place:
                robot, name, is_used[row] = self._robot_names[row], self._sensor_names[row], False
                self.skipped["scans_of_unknown_anchors"] += 1
                unknown[name] = self._units[robot, name].note_unknown(anchor.id)
        self.notes += [f"Rows were left out: {text} with x, y and z." for text in unknown.values()]
        order = np.argsort(self._values["time"], kind="stable")
        return order[is_used[order]]

    def _rows_of_scans(self) -> Iterator[list[int]]:
        """In the order of the scans. Anchors of one time keep the order of the file."""
        numbers = np.nan_to_num(self._values["scan"], nan=1)
        for _, rows in groupby(map(int, self._order), self._values["time"].item):
            rows_of = defaultdict(list)
            for row in rows:
                robot, name = self._robot_names[row], self._sensor_names[row]
                anchor, label = self._anchors.get(row), self._unit_labels[row]
                unit = (0, "") if anchor else (len(label), label)
                rows_of[numbers.item(row), robot, name, unit, anchor].append(row)
            yield from (rows_of[key] for key in sorted(rows_of, key=lambda key: key[:-1]))

    def _check_scan(self, rows: list[int]) -> None:
        """So that a bad row is refused before any result has been written."""
        table, settings = self._table, self._config.sensors[self._sensor_names[rows[0]]]
        if (
            settings.returns == "one"
            and len(rows) > 1
            and np.ptp(self._values["sensor_x"][rows]) > 0
        ):
            raise table.error(rows[0], "one scan has several places; give each antenna a unit")
        if settings.target_size and len(rows) > MAX_POINTS:
            raise table.error(
                rows[0], f"its scan cannot be used: it has more than {MAX_POINTS} points"
            )
        if "horizon_start" in table:
            self._horizon(np.array(rows))

    def _known_labels(self, column: str, known: list[str], source: str) -> list[str]:
        spelling = {name.lower(): name for name in known}
        labels = [spelling.get(text.lower(), "") for text in self._table.labels(column, known[0])]
        cause = f"must be one of those in the {source}: {', '.join(known)}"
        self._table.refuse(np.array(labels) == "", column, cause)
        return labels

    def _check_rows(self, own: Array, sensor_name: str, sensor: SensorSettings) -> None:
        table, values = self._table, self._values
        units.check_ranges(table, own, sensor_name, self._sensors[sensor_name])
        if sensor.model == "rssi" and not (values["range"][own] < 0).any():
            table.refuse(own & (values["range"] > 0), "rssi", "must be in dBm, and so negative")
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
            valid = np.isin(table.labels("unit"), list(self._topics[sensor_name]))
            table.refuse(unplaced & ~valid, "unit", f"must be 1 to {count}, to choose the mount")
        has_front = self._sensors[sensor_name].has_direction
        place = ("sensor_x", "sensor_y", *["sensor_yaw"] * has_front)
        for group in (place, ("horizon_start", "horizon_width")):
            given = own & np.any([~np.isnan(values[name]) for name in group], axis=0)
            for name in group:
                table.refuse(
                    given & np.isnan(values[name]), name, f"give all of {', '.join(group)}"
                )
        for robot in self._robot_order:
            self._find_anchors(own & (np.array(self._robot_names) == robot), robot, sensor_name)
        unplaced[list(self._anchors)] = False
        if sensor.anchors or not self._robots:
            cause = "an anchor's row needs" if sensor.anchors else "with no poses.csv, a row needs"
            table.refuse(unplaced, "sensor_x", f"{cause} its place, or the id of a listed anchor")

    def _find_anchors(self, own: Array, robot: str, name: str) -> None:
        """Rows that name an anchor, and rows whose places stay put, apart from any robot."""
        sensor, table = self._units[robot, name], self._table
        has_list = bool(self._config.sensors[name].anchors)
        if "sensor_x" not in table and "anchor" not in table:
            return
        x, y, z = (self._values[f"sensor_{axis}"] for axis in "xyz")
        places, ids = np.stack([x, y, np.nan_to_num(z)], axis=1) + 0.0, table.labels("anchor")
        is_placed, is_named = own & ~np.isnan(x), own & (np.array(ids) != "")
        unnamed = np.flatnonzero(is_placed & ~is_named)
        is_fixed = self._stay_put(unnamed, places) and (has_list or not self._ride(unnamed, robot))
        if is_fixed and not np.isnan(z[unnamed]).all():
            # It would be read as another anchor, on the ground.
            table.refuse(is_placed & ~is_named & np.isnan(z), "sensor_z", "other anchors have one")
        found: dict[str, Anchor] = {}
        for row in np.flatnonzero(
            is_named & (is_placed | has_list) | is_placed & is_fixed
        ).tolist():
            place = tuple(places[row].tolist())
            label = ids[row] or "({:.10g}, {:.10g}, {:.10g})".format(*place)
            anchor = sensor.anchor(label)
            anchor = anchor._replace(place=place) if is_placed[row] else anchor
            if ids[row] and found.get(label, anchor) != anchor:
                raise table.error(row, f"anchor {label} had another place in an earlier row")
            self._anchors[row] = found.setdefault(label, anchor)
            if len(found) > MAX_ANCHORS:
                raise table.error(row, f"there are more than {MAX_ANCHORS} anchors")

    def _stay_put(self, rows: Array, places: Array) -> bool:
        """Whether the rows keep coming back to most places, as a moving sensor's do not."""
        heard = np.unique(np.column_stack([self._values["time"][rows], places[rows]]), axis=0)[
            :, 1:
        ]
        visits = heard[np.diff(heard, axis=0, prepend=np.inf).any(axis=1)]
        counts = np.unique(visits, axis=0, return_counts=True)[1]
        return len(counts) <= _FEW_PLACES or bool(np.median(counts) > 2)

    def _ride(self, rows: Array, robot: str) -> bool:
        if robot not in self._robots:
            return False
        path, values = self._robots[robot].path, self._values
        x, y = (np.interp(values["time"][rows], path.times, axis) for axis in path.poses.T[:2])
        gaps = np.hypot(values["sensor_x"][rows] - x, values["sensor_y"][rows] - y)
        return bool((gaps <= _ON_THE_ROBOT).all())

    def _placement(self, row: int, time: float, robot: str, mount: Pose) -> Placement:
        """The sensor's own columns come before the robot's pose."""
        own = {name: self._values[name].item(row) for name in self._placing}
        given = {name: value for name, value in own.items() if not math.isnan(value)}
        yaw = given.get("sensor_yaw", 0.0)
        if anchor := self._anchors.get(row):
            x, y, z = anchor.place
            placement = Placement(time, Pose(x, y, yaw), height=z)
        elif "sensor_x" in given:
            placement = Placement(time, Pose(given["sensor_x"], given["sensor_y"], yaw))
        else:
            placement = self._robots[robot].at(time)
            placement = placement.carrying(mount) if any(mount) else placement
        stated: dict[str, Any] = {k: given[name] for k, name in _STATED.items() if name in given}
        return placement._replace(**stated) if stated else placement

    def _scan(self, rows: Array) -> Scan | None:
        first, values = int(rows[0]), self._values
        robot, name = self._robot_names[first], self._sensor_names[first]
        time, anchor = float(values["time"][first]), self._anchors.get(first)
        settings, sensor = self._config.sensors[name], self._sensors[name]
        label = self._unit_labels[first]
        topic = self._topics[name].get(label)
        unit = self._units[robot, name].number(anchor or label, None if anchor else topic)
        mount = sensor.mounts[topic or 0] if sensor.mounts else Pose(0.0, 0.0)
        placement = self._placement(first, time, robot, mount)
        found = self._without_repeats(rows[~np.isnan(values["range"][rows])])
        own_tag = settings.tags[topic or 0] if settings.tags else ""
        tags = tuple(self._tags[row] or own_tag for row in found.tolist())
        table, ranges, evidence = self._table, values["range"][found], None
        range_std = np.fmax.reduce(values["range_std"][rows]) if "range_std" in table else math.nan
        if "evidence" in table and not np.isnan(stated := values["evidence"][found]).all():
            evidence = np.nan_to_num(stated, nan=1.0)
        if sensor.reads_distance:
            self.skipped["negative_ranges"] += sum(value < 0 for value in ranges.tolist())
        scan = keep_returns(
            Scan(
                time,
                placement.pose,
                ranges=ranges,
                bearings=values["bearing"][found] if settings.measures_bearings else None,
                sensor=name,
                range_std=None if math.isnan(range_std) else float(range_std),
                horizon=self._horizon(rows) if "horizon_start" in table else None,
                tags=tags if own_tag or "tag" in self._table else None,
                evidence=evidence,
                height=placement.height,
                position_std=placement.position_std,
                yaw_std=placement.yaw_std,
                robot=self._robot_order.index(robot),
                unit=unit,
                anchor=anchor.id if anchor else "",
            ).among(self._others(robot, time), self._config.robot.radius),
            sensor,
        )
        repeats, held = self._repeats[robot, name], self._repeats[robot, name].count
        # A scan with a horizon or evidence was made by a decoder, which has seen to its repeats.
        if scan is None or scan.horizon or scan.evidence is not None:
            return scan
        if settings.returns == "nearest":
            walls = None if settings.sees_through_walls else self._walls
            margin, body = self._config.laser.wall_margin, (mount, self._config.robot.radius)
            scan = read_echo(scan, sensor, sensor.field_of_view, math.inf, walls, margin, body)
        scan = scan and repeats.fresh(scan, unit)
        self.skipped["held_readings"] += repeats.count - held
        if (robot, name, unit) not in self._bodies:
            self._bodies[robot, name, unit] = Bodies(settings.target_size)
        return scan and self._bodies[robot, name, unit].find(scan)

    def _others(self, robot: str, time: float) -> list[Pose]:
        poses = []
        for name, other in self._robots.items():
            if name != robot:
                with suppress(PoseUnknown):
                    poses.append(other.at(time).pose)
        return poses

    def _without_repeats(self, rows: Array) -> Array:
        """A scan that was logged twice counts once. Two equal rows among others are two targets."""
        if len(rows) < 2:
            return rows
        ranges, bearings = (self._values[name][rows].tolist() for name in ("range", "bearing"))
        alike = defaultdict(list)
        for row, distance, bearing in zip(rows.tolist(), ranges, bearings, strict=True):
            alike[distance, str(bearing), self._tags[row]].append(row)
        copies = math.gcd(*map(len, alike.values()))
        if copies < 2:
            return rows
        kept = np.sort([row for same in alike.values() for row in same[::copies]])
        self.skipped["repeated_rows"] += len(rows) - len(kept)
        return kept

    def _horizon(self, rows: Array) -> Horizon | None:
        for row in rows[~np.isnan(self._values["horizon_start"][rows])]:
            distances = [
                np.inf if text == "inf" else self._table.number(row, "horizon", text)
                for text in self._horizons[row].split()
            ]
            start, width = (float(self._values[f"horizon_{n}"][row]) for n in ("start", "width"))
            return Horizon(start, width, np.array(distances))
        return None
