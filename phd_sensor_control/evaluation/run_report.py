"""Writes out one run, whether `replay` or `sim` made it."""

from __future__ import annotations

import json
from array import array
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Config
from ..filters.belief import Estimate
from ..models.geometry import Array
from ..models.scan import Scan
from ..models.sensor import build_sensors
from ..recordings.output import (
    FIGURE_FORMATS,
    as_text,
    figure_name,
    open_csv,
    settle_folder,
    write_csv,
    write_summary,
)
from ..recordings.paths import TargetPath, targets_at
from ..simulation.scenery import build_scenery
from ..terminal import say
from .moments import NO_TRACKS, Moment, Thinned, sample_cloud
from .plots.run import RunPicture
from .run_log import RunLog
from .scoring import Scorer, Tracks
from .text import format_table

_RUN_FILES = ("estimates.csv", "scores.csv", "summary.json", "run.gif", "learned.yaml")
REPORT_FILES = (*_RUN_FILES, *(figure_name("run", figure) for figure in FIGURE_FORMATS))
SIM_FILES = (*_RUN_FILES[:-1], "run.png", "poses.csv", "detections.csv", "truth.csv")
_ESTIMATE_COLUMNS = ("time", "id", "x", "y", "vx", "vy", "var_x", "cov_xy", "var_y", "z", "tag")
_MOMENTS_IN_PICTURE = 1000  # About one for each pixel across a chart.
_FRAMES_IN_ANIMATION = 100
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
    "precision": "precision",
    "recall": "recall",
    "mota": "MOTA",
    "motp": "MOTP (m)",
}
_PARTS = {"whole": "whole run", "second_half": "second half", "settled": "settled"}


class RunReport(ExitStack):
    """Takes a run in order of time. Estimates go straight to disk, and the pictures keep a sample.

    An error inside the context leaves no file.
    """

    def __init__(
        self,
        folder: Path,
        config: Config,
        truth: Sequence[TargetPath] | None = None,
        *,
        animate: bool = False,
        figure: str = "png",
        peers: Sequence[str] = (),
    ) -> None:
        """With `peers`, each has its own estimates and scores. The pictures show the first's."""
        super().__init__()
        self._folder, self._config, self._animate = folder, config, animate
        self._picture = folder / figure_name("run", figure)
        self._truth = truth
        self._labels = [[as_text(name)] for name in peers] or [[]]
        self._peers, self._robot_column = peers, ["robot"] * bool(peers)
        self._scorers, self._scored_times = [Scorer(config.score) for _ in self._labels], array("d")
        self._other_tracks: dict[int, Tracks] = {}
        self._counts = {"scans": 0, "detections": 0, "final_count": 0}
        self._now = Moment(-np.inf)
        self._anchors: dict[tuple[str, str], Scan] = {}
        self._moments, self._frames = Thinned(_MOMENTS_IN_PICTURE), Thinned(_FRAMES_IN_ANIMATION)
        columns = [*_ESTIMATE_COLUMNS, *self._robot_column]
        self._write = self.enter_context(open_csv(folder / "estimates.csv", columns))

    def add_scan(self, scan: Scan) -> None:
        self._counts["scans"] += 1
        self._counts["detections"] += len(scan.ranges)
        self.at(scan.time).add_scan(scan)
        if scan.anchor:
            self._anchors[scan.sensor, scan.anchor] = scan

    def add_estimates(
        self, time: float, estimates: Sequence[Estimate], expected_count: float, peer: int = 0
    ) -> None:
        """Of several at one time, the last count."""
        moment, tracks = self.at(time), Tracks.of(estimates, expected_count)
        if peer:
            self._other_tracks[peer] = tracks
        else:
            moment.tracks = tracks

    @property
    def wants_particles(self) -> bool:
        return self._animate and self._frames.keeps_next

    def add_particles(self, states: Array, weights: Array) -> None:
        """The intensity at the latest time, for the pictures."""
        self._now.cloud = sample_cloud(states, weights)

    def finish(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        """Write the rest, and return the summary, which includes these facts."""
        config = self._config
        self.at(np.inf)
        self.close()
        figures = {"filter": config.filter.type, **self._counts, "skipped": {}, **facts}
        if self._scored_times:
            figures |= self._write_scores(settles=facts["command"] == "sim")
        summary = write_summary(self._folder, config, figures)
        if moments := self._moments.items():
            picture = RunPicture(
                moments,
                list(self._anchors.values()),
                build_scenery(config),
                build_sensors(config.sensors),
                config.filter.type,
                config.score.cutoff,
            )
            picture.save(self._picture)
            if self._animate:
                picture.animate(self._folder / "run.gif", self._frames.items())
        return summary

    def at(self, time: float) -> Moment:
        """The moment at this time. The one before it is complete, and is written."""
        if time > self._now.time:
            done, self._now = self._now, Moment(time)
            if done.tracks is not NO_TRACKS:
                pictures = [done.tracks, *self._other_tracks.values()]
                for tracks, label in zip(pictures, self._labels, strict=True):
                    self._write(row + label for row in _estimate_rows(done.time, tracks))
                self._counts["final_count"] = len(done.tracks.ids)
                if self._truth is not None:
                    done.true_ids, done.truth = targets_at(self._truth, done.time)
                    done.scores, *_ = (
                        scorer.add(tracks, done.true_ids, done.truth)
                        for scorer, tracks in zip(self._scorers, pictures, strict=True)
                    )
                    self._scored_times.append(done.time)
                self._moments.add(done)
                self._frames.add(done)
        return self._now

    def _write_scores(self, settles: bool) -> dict[str, Any]:
        config, times, scores = self._config, np.array(self._scored_times), self._scorers[0].scores
        rows = (
            [*row, *label]
            for scorer, label in zip(self._scorers, self._labels, strict=True)
            for row in zip(times, *scorer.scores.values(), strict=True)
        )
        write_csv(self._folder / "scores.csv", ["time", *scores, *self._robot_column], rows)
        starts = {"whole": times[0], "second_half": times[[0, -1]].mean()}
        if settles and config.score.settled_from > 1:
            # Step k ends k scan periods into the run; with several robots it has several scans.
            starts["settled"] = times[0] + (config.score.settled_from - 1.001) * config.scan_period
        summaries = [
            {
                part: scorer.summary(int(np.searchsorted(times, start)))
                for part, start in starts.items()
                if start <= times[-1]
            }
            for scorer in self._scorers
        ]
        return {
            "scores": max(summaries, key=lambda parts: parts["whole"]["ospa"]),
            **({"peers": dict(zip(self._peers, summaries, strict=True))} if self._peers else {}),
            "times_without_true_targets": int(np.sum(scores["true_count"] == 0)),
        }


def write_sim(folder: Path, log: RunLog, complete: bool = True) -> dict[str, Any]:
    """Write a simulated run as a recording, with its report and animation."""
    log.write_recording(folder)
    recording = log.recording()
    scans, clouds = deque(recording.scans), log.clouds
    with RunReport(folder, log.config, recording.truth, animate=True) as report:
        for time in sorted(log.tracks):
            while scans and scans[0].time <= time:
                report.add_scan(scans.popleft())
            moment = report.at(time)
            moment.tracks, moment.cloud = log.tracks[time], clouds.get(time)
        for scan in scans:
            report.add_scan(scan)
        return report.finish({"command": "sim", "complete": complete})


def settle_sim(claimed: Path, out: str | Path, config: Config) -> bool:
    """For after the simulator has ended. Returns whether its run is complete."""
    # A node that a signal ends exits with 0 too, so the results are the evidence.
    is_drawn = (claimed / "run.gif").is_file()
    complete = is_drawn and json.loads((claimed / "summary.json").read_bytes())["complete"]
    folder = settle_folder(claimed, out, SIM_FILES, [config.origin.file], complete)
    if complete and folder != claimed:
        say(f"They have replaced the earlier results, and are now in {folder}")
    return complete


def describe(summary: Mapping[str, Any]) -> str:
    """A summary of one run, for the terminal."""
    count = summary["final_count"]
    lines = [
        f"{summary['scans']} scans with {summary['detections']} detections; "
        f"{count} {'estimate' if count == 1 else 'estimates'} at the end."
    ]
    if not summary["complete"]:
        lines.append("Interrupted: the figures cover only what was finished.")
    for reason, count in summary["skipped"].items():
        lines.append(f"Skipped {count} {reason.replace('_', ' ')}.")
    lines += summary.get("notes", [])
    if summary.get("times_without_true_targets"):
        lines.append(
            f"At {summary['times_without_true_targets']} times there was no true target "
            "(each exists from its first row in the truth file to its last)."
        )
    if "scores" in summary:
        parts = summary["scores"]
        header = [f"cutoff {summary['settings']['score.cutoff']:g} m", *map(_PARTS.get, parts)]
        rows = [[label, *(part[key] for part in parts.values())] for key, label in _PRINTED.items()]
        lines += ["", format_table(header, rows)]
    if peers := summary.get("peers"):
        keys = ("ospa", "coverage", "id_switches")
        rows = [[name, *(parts["whole"][key] for key in keys)] for name, parts in peers.items()]
        lines += ["", "Above is the robot with the highest OSPA. Over the whole run, each had:", ""]
        lines.append(format_table(["robot", *map(_PRINTED.get, keys)], rows))
    return "\n".join(lines)


def _estimate_rows(time: float, tracks: Tracks) -> Iterator[list[object]]:
    spreads = tracks.covariances.reshape(-1, 4)[:, [0, 1, 3]]
    values = np.column_stack([tracks.positions.T, tracks.velocities.T, spreads, tracks.heights])
    for track, row, tag in zip(tracks.ids, values.tolist(), tracks.tags, strict=True):
        yield [time, track, *row, as_text(tag)]
