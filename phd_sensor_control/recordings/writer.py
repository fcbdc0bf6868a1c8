"""Writes a recording, in the form that `read_recording` reads back to the same scans."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..config import Config
from ..models.scan import Scan
from .output import as_text, write_csv
from .paths import TargetPath
from .recording import DETECTION_COLUMNS, Recording, reading_column


def write_recording(folder: Path, recording: Recording[list[Scan]], config: Config) -> None:
    """An optional column is written only where some row has a value in it."""
    poses = sorted(
        (time, *pose, robot)
        for robot, path in recording.robots.items()
        for time, pose in zip(path.times.tolist(), path.poses.tolist(), strict=True)
    )
    if poses:
        write_csv(folder / "poses.csv", ["time", "x", "y", "yaw", "robot"], poses)
    _write_truth(folder / "truth.csv", recording.truth or [])
    used = {"time", *map(reading_column, config.sensors.values())}
    used = used.union(*_detection_rows(recording.scans, config))
    header = [name for name in (*DETECTION_COLUMNS, "rssi") if name in used]
    rows = ([row.get(name) for name in header] for row in _detection_rows(recording.scans, config))
    write_csv(folder / "detections.csv", header, rows)


def _write_truth(path: Path, targets: Sequence[TargetPath]) -> None:
    header = ["time", "id", "x", "y"] + ["z"] * any(t.heights is not None for t in targets)
    rows = sorted(
        (
            time,
            as_text(target.id),
            *target.positions[:, k],
            0.0 if target.heights is None else target.heights[k],
        )
        for target in targets
        for k, time in enumerate(target.times)
    )
    write_csv(path, header, (row[: len(header)] for row in rows))


def _detection_rows(scans: Sequence[Scan], config: Config) -> Iterator[dict[str, object]]:
    for number, scan in enumerate(scans, start=1):
        name = scan.sensor or next(iter(config.sensors))
        optional = {
            "sensor_z": scan.height,
            "position_std": scan.position_std,
            "yaw_std": scan.yaw_std,
            "range_std": scan.range_std,
            "anchor": as_text(scan.anchor),
        }
        shared: dict[str, object] = {
            "time": scan.time,
            "scan": number,
            "robot": scan.robot + 1,
            "sensor": name,
            "unit": scan.unit + 1,
            **{f"sensor_{axis}": value for axis, value in scan.pose._asdict().items()},
            **{column: value for column, value in optional.items() if value},
        }
        if config.sensors[name].measures_bearings:
            shared["bearing"] = None
        rows = [
            {**shared, reading_column(config.sensors[name]): value} for value in scan.ranges
        ] or [shared]
        tags = scan.tags and [as_text(tag) for tag in scan.tags]
        for column, values in (
            ("bearing", scan.bearings),
            ("tag", tags),
            ("evidence", scan.evidence),
        ):
            for row, value in zip(rows, () if values is None else values, strict=False):
                row[column] = value
        if scan.horizon is not None:
            rows[0]["horizon_start"] = scan.horizon.start
            rows[0]["horizon_width"] = scan.horizon.width
            rows[0]["horizon"] = " ".join(map(repr, scan.horizon.distances.tolist()))
        yield from rows
