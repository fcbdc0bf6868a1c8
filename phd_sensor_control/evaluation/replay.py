"""Tracks a recording with the same tracker that the filter node runs."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from time import thread_time
from typing import Any

from tqdm import tqdm

from ..config import Config
from ..filters.tracker import Tracker
from ..models.scan import ScanError
from ..randomness import stream
from ..recordings.output import claim_folder
from ..recordings.recording import read_recording
from ..simulation.world import build_map
from .run_log import RunLog
from .run_report import REPORT_FILES, write_report

_FRAMES = 120


def replay(
    source: str | Path,
    config: Config,
    out: str | Path,
    *,
    overwrite: bool = False,
    animate: bool = False,
) -> dict[str, Any]:
    """Write the report and return its summary. After Ctrl-C it covers the scans finished."""
    recording = read_recording(source, config)
    tracker = Tracker(config, stream(config.seed, "filter"), build_map(config))
    folder = claim_folder(out, REPORT_FILES, overwrite)
    log = RunLog(config)
    skipped = Counter(recording.skipped)
    scans = recording.scans
    stride = -(-len(scans) // _FRAMES)
    done, cpu_time = 0, 0.0
    try:
        for scan in tqdm(scans, desc="replay", unit="scan", disable=None):
            started = thread_time()
            try:
                estimates = tracker.process(scan)
            except ScanError:
                # Scans are finite and in order by now, which leaves this one cause.
                skipped["scans_over_max_detections"] += 1
            else:
                cpu_time += thread_time() - started
                log.add_estimates(scan.time, estimates, tracker.expected_count)
            done += 1
            if done == len(scans) or (animate and done % stride == 0):
                belief = tracker.belief()
                log.add_particles(scan.time, belief.states, belief.weights)
    except KeyboardInterrupt:
        pass
    skipped["detections_outside_sensor_span"] = tracker.ignored_detections
    facts = {
        "command": "replay",
        "recording": str(source),
        "complete": done == len(scans),
        "timing": {"cpu_ms_per_scan": 1e3 * cpu_time / max(done, 1)},
    }
    finished = replace(recording, scans=scans[:done], skipped=dict(+skipped))
    return write_report(folder, log, finished, facts, animate)
