"""Writes out one run, whether `replay` or `sim` made it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..recordings.output import write_csv, write_summary
from ..recordings.paths import targets_at
from ..recordings.recording import Recording
from .plots.run import RunPicture
from .run_log import RunLog
from .scoring import Tracks, score_run, summarise
from .text import format_table

REPORT_FILES = ("estimates.csv", "scores.csv", "summary.json", "run.png", "run.gif")
SIM_FILES = (*REPORT_FILES, "poses.csv", "detections.csv", "truth.csv")
_ESTIMATE_COLUMNS = ("time", "id", "x", "y", "vx", "vy", "var_x", "cov_xy", "var_y")
_PRINTED = {
    "ospa": "OSPA (m)",
    "localisation": "  localisation (m)",
    "cardinality": "  cardinality (m)",
    "gospa": "GOSPA (m)",
    "true_count": "true targets",
    "count": "estimates",
    "expected_count": "expected count",
    "expected_count_variance": "  its variance",
    "ids_used": "ids used",
    "id_switches": "id switches",
    "coverage": "share inside 95% ellipse",
}
_PARTS = {"whole": "whole run", "second_half": "second half", "settled": "settled"}


def write_sim(folder: Path, log: RunLog, complete: bool = True) -> dict[str, Any]:
    """Write a simulated run as a recording, with its report and animation."""
    log.write_recording(folder)
    facts = {"command": "sim", "complete": complete}
    return write_report(folder, log, log.recording(), facts, animate=True)


def write_report(
    folder: Path, log: RunLog, recording: Recording, facts: Mapping[str, Any], animate: bool
) -> dict[str, Any]:
    """Write the log's estimates, score and draw them, and return the summary."""
    config = log.config
    times = np.array(sorted(log.tracks), dtype=float)
    tracks = [log.tracks[time] for time in times.tolist()]
    write_csv(folder / "estimates.csv", _ESTIMATE_COLUMNS, _estimate_rows(times.tolist(), tracks))
    figures = {
        "filter": config.filter.type,
        "scans": len(recording.scans),
        "detections": sum(len(scan.ranges) for scan in recording.scans),
        "skipped": recording.skipped,
        "final_count": len(tracks[-1].ids) if tracks else 0,
        **facts,
    }
    scores = None
    if recording.truth is not None and tracks:
        scores = score_run(config.score, tracks, targets_at(recording.truth, times))
        write_csv(
            folder / "scores.csv", ["time", *scores], zip(times, *scores.values(), strict=True)
        )
        starts = {"whole": 0, "second_half": int(np.searchsorted(times, times[[0, -1]].mean()))}
        if facts["command"] == "sim" and config.score.settled_from > 1:
            # Step k ends k scan periods into the run; with several robots it has several scans.
            before = times[0] + (config.score.settled_from - 1 - 1e-3) * config.scan_period
            starts["settled"] = int(np.searchsorted(times, before))
        figures["scores"] = {
            part: summarise(scores, tracks, first)
            for part, first in starts.items()
            if first < len(times)
        }
        figures["times_without_true_targets"] = int(np.sum(scores["true_count"] == 0))
    summary = write_summary(folder, config, figures)
    if tracks:
        picture = RunPicture(config, recording, times, tracks, scores, log.clouds)
        picture.save(folder / "run.png")
        if animate:
            picture.animate(folder / "run.gif")
    return summary


def describe(summary: Mapping[str, Any]) -> str:
    """A summary of one run, for the terminal."""
    lines = [
        f"{summary['scans']} scans with {summary['detections']} detections; "
        f"{summary['final_count']} estimates at the end."
    ]
    if not summary["complete"]:
        lines.append("Interrupted: the figures cover only what was finished.")
    for reason, count in summary["skipped"].items():
        lines.append(f"Skipped {count} {reason.replace('_', ' ')}.")
    if summary.get("times_without_true_targets"):
        lines.append(
            f"At {summary['times_without_true_targets']} times there was no true target "
            "(each exists from its first row in truth.csv to its last)."
        )
    if "scores" in summary:
        parts = summary["scores"]
        header = [f"cutoff {summary['settings']['score.cutoff']:g} m", *map(_PARTS.get, parts)]
        rows = [[label, *(part[key] for part in parts.values())] for key, label in _PRINTED.items()]
        lines += ["", format_table(header, rows)]
    return "\n".join(lines)


def _estimate_rows(times: list[float], tracks: list[Tracks]) -> Iterator[list[object]]:
    for time, step in zip(times, tracks, strict=True):
        spreads = step.covariances.reshape(-1, 4)[:, [0, 1, 3]]
        values = np.hstack([step.positions.T, step.velocities.T, spreads]).tolist()
        for track, row in zip(step.ids, values, strict=True):
            yield [time, track, *row]
