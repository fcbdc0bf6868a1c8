"""Tracks a bag or a recording with the same tracker that the filter node runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from time import thread_time
from typing import Any

import numpy as np
from tqdm import tqdm

from ..config import Config
from ..errors import RecordingError
from ..filters.belief import Estimate
from ..filters.tracker import Tracker
from ..models.area import Area
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan, ScanError
from ..randomness import stream
from ..recordings.bag import Bag, is_bag
from ..recordings.bag_scans import BagScans
from ..recordings.learned import write_learned
from ..recordings.output import claim_folder, settle_folder
from ..recordings.recording import Recording, open_recording, read_truth
from ..simulation.peers import Peers
from ..simulation.scenery import build_scenery
from ..terminal import uninterrupted
from .run_report import REPORT_FILES, RunReport

Replayed = BagScans | Recording[Iterator[Scan]]
Watcher = Callable[[Scan, Sequence[Estimate]], None]


def replay(
    source: str | Path,
    config: Config,
    out: str | Path,
    *,
    truth: str | Path | None = None,
    overwrite: bool = False,
    animate: bool = False,
    figure: str = "png",
    watch: Watcher = lambda scan, estimates: None,
) -> dict[str, Any]:
    """Write the report and return its summary. After Ctrl-C it covers the scans finished.

    Its `folder` says where the files are. `watch` is called after each scan.
    """
    path, given = Path(source).expanduser(), config
    truth_file = Path(truth).expanduser() if truth else None
    targets = read_truth(truth_file) if truth_file else None
    with ExitStack() as stack:
        data: Replayed
        if is_bag(path):
            data = BagScans(stack.enter_context(Bag(path)), config)
            config = data.config
        else:
            data = open_recording(path, config, build_scenery(config).map)
            targets = targets if truth else data.truth
        # A bag that gives no scan at all must fail before a folder is made.
        scans = iter(data.scans)
        first = next(scans)
        run = _PeerRun(config, data, first.time) if config.team.has_peers else _Run(config)
        inputs = [given.origin.file, truth_file, *_files_of(path)]
        folder = claim_folder(out, REPORT_FILES, overwrite)
        summary: dict[str, Any] = {"complete": False}
        try:
            with RunReport(
                folder, config, targets, animate=animate, figure=figure, peers=run.peers
            ) as report:
                stop = _track(run, data, chain([first], scans), report, watch)
                if not stop and run.doubt and not run.has_estimates:
                    raise RecordingError(f"{source}: nothing was tracked. {run.doubt}")
                with uninterrupted():
                    facts = {"command": "replay", "recording": str(source), "complete": not stop}
                    summary = _write(run, data, report, facts, folder, given)
            if isinstance(stop, Exception):
                raise stop
        finally:
            folder = settle_folder(folder, out, REPORT_FILES, inputs, summary["complete"])
    return {**summary, "folder": str(folder)}


def _files_of(source: Path) -> list[Path]:
    """What is read of a recording. Earlier results may lie beside that, and are no input."""
    if not source.is_dir():
        return [source]
    return [file for file in source.iterdir() if file.name not in REPORT_FILES]


def _track(
    run: _Run, data: Replayed, scans: Iterator[Scan], report: RunReport, watch: Watcher
) -> BaseException | None:
    """Returns what ended the run early, so that the finished scans can still be written."""
    try:
        for scan in tqdm(scans, "replay", len(data), unit="scan", disable=None):
            with uninterrupted():
                if data.walls is not run.walls:
                    run.set_map(data.walls)
                estimates = run.process(scan, report)
            if isinstance(data, BagScans):
                data.feed_back(scan, estimates)
            watch(scan, estimates)
    except (KeyboardInterrupt, Exception) as stop:
        if not run.scans:
            raise
        return stop
    return None


def _write(
    run: _Run,
    data: Replayed,
    report: RunReport,
    facts: dict[str, Any],
    folder: Path,
    given: Config,
) -> dict[str, Any]:
    """`given` is the user's configuration, without what was chosen to fit this one bag."""
    run.draw_particles(report)
    run.skipped["detections_outside_sensor_span"] = run.tracker.ignored_detections
    learned, misfits = run.tracker.learned(), run.tracker.misfits()
    learned = {name: own for name, own in learned.items() if name in given.sensors}
    write_learned(folder, given, learned)
    notes = (*data.notes, *run.notes, run.doubt, *misfits)
    return report.finish(
        {
            **facts,
            "skipped": dict(Counter(data.skipped) + run.skipped),
            "notes": [note for note in notes if note],
            "misfits": misfits,
            "learned": learned,
            **run.facts,
            "timing": {"cpu_ms_per_scan": 1e3 * run.cpu_time / max(run.scans, 1)},
        }
    )


class _Run:
    """A tracker, and what has become of the scans that it was given."""

    peers: Sequence[str] = ()

    def __init__(self, config: Config) -> None:
        self.tracker = Tracker(config, stream(config.seed, "filter"))
        self.walls: OccupancyMap | None = None
        self.skipped: Counter[str] = Counter()
        self.scans, self.cpu_time, self.refusal, self.has_estimates = 0, 0.0, "", False
        self._area_not_entered = Area.from_settings(config.area)
        self._most_detections = config.filter.max_detections

    @property
    def doubt(self) -> str:
        if self._area_not_entered is None:
            return ""
        return (
            "The sensor is never inside the configured area, and targets are sought only there; "
            "check area.x and area.y, or remove them."
        )

    @property
    def notes(self) -> list[str]:
        return [self.refusal]

    @property
    def facts(self) -> dict[str, Any]:
        return {}

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.walls = walls
        self.tracker.set_map(walls)

    def process(self, scan: Scan, report: RunReport) -> Sequence[Estimate]:
        started, area = thread_time(), self._area_not_entered
        try:
            estimates = self._track(scan)
        except ScanError as error:
            is_large = len(scan.ranges) > self._most_detections
            self.skipped["scans_over_max_detections" if is_large else "scans_refused"] += 1
            self.refusal = f"The tracker refused a scan: {error}."
            return self.tracker.estimates
        self.scans += 1
        self.cpu_time += thread_time() - started
        self.has_estimates |= bool(estimates)
        # Anchors stand round an area as often as in it.
        beyond = scan.ranges.max(initial=0.0) if scan.anchor else 0.0
        if area and area.depth(np.array(scan.pose[:2])[:, None])[0] >= -beyond:
            self._area_not_entered = None
        report.add_scan(scan)
        self._report(scan, report)
        if report.wants_particles:
            self.draw_particles(report)
        return estimates

    def draw_particles(self, report: RunReport) -> None:
        belief = self.tracker.belief()
        report.add_particles(belief.states, belief.weights)

    def _track(self, scan: Scan) -> Sequence[Estimate]:
        return self.tracker.process(scan)

    def _report(self, scan: Scan, report: RunReport) -> None:
        tracker = self.tracker
        report.add_estimates(tracker.time or scan.time, tracker.estimates, tracker.expected_count)


class _PeerRun(_Run):
    """Each robot gets its own scans. What is learned and drawn is the first robot's."""

    def __init__(self, config: Config, data: Replayed, start: float) -> None:
        super().__init__(config)
        self.peers, self._data = list(data.robots), data
        self._team = Peers(config, len(self.peers), config.seed, None, start)
        self.tracker = self._team.peers[0].tracker

    @property
    def notes(self) -> list[str]:
        return [self.refusal, *(f"Among the peers: {text}." for text in self._team.problems)]

    @property
    def facts(self) -> dict[str, Any]:
        return {"bytes_per_second": dict(zip(self.peers, self._team.byte_rates, strict=True))}

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.walls = walls
        for peer in self._team.peers:
            peer.tracker.set_map(walls)

    def _track(self, scan: Scan) -> Sequence[Estimate]:
        self._team.talk(scan.time, self._data.pose)
        peer = self._team.peers[scan.robot]
        peer.process(scan)
        return peer.estimates

    def _report(self, scan: Scan, report: RunReport) -> None:
        for robot, peer in enumerate(self._team.peers):
            report.add_estimates(scan.time, peer.estimates, peer.tracker.expected_count, robot)
