"""Tracks a recording with the same tracker that the filter node runs."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from time import thread_time
from typing import Any

from tqdm import tqdm

from ..config import Config
from ..filters.tracker import Tracker
from ..models.scan import ScanError
from ..randomness import stream
from ..recordings.output import claim_folder
from ..recordings.recording import _read_truth, read_recording
from ..simulation.world import build_map
from .run_report import REPORT_FILES, RunReport


def replay(
    source: str | Path,
    config: Config,
    out: str | Path,
    *,
    truth: str | Path | None = None,
    overwrite: bool = False,
    animate: bool = False,
    figure: str = "png",
) -> dict[str, Any]:
    """Write the report and return its summary. After Ctrl-C it covers the scans finished."""
    recording = read_recording(source, config)
    tracker = Tracker(config, stream(config.seed, "filter"), build_map(config))
    targets = _read_truth(Path(truth)) if truth else recording.truth
    folder = claim_folder(out, REPORT_FILES, overwrite)
    skipped = Counter(recording.skipped)
    done, cpu_time = 0, 0.0
    with RunReport(folder, config, targets, animate=animate, figure=figure) as report:
        try:
            for scan in tqdm(recording.scans, desc="replay", unit="scan", disable=None):
                started = thread_time()
                try:
                    estimates = tracker.process(scan)
                except ScanError:
                    # Scans are finite and in order by now, which leaves this one cause.
                    skipped["scans_over_max_detections"] += 1
                else:
                    cpu_time += thread_time() - started
                    report.add_estimates(scan.time, estimates, tracker.expected_count)
                report.add_scan(scan)
                done += 1
                if done == len(recording.scans) or report.wants_particles:
                    belief = tracker.belief()
                    report.add_particles(belief.states, belief.weights)
        except KeyboardInterrupt:
            pass
        skipped["detections_outside_sensor_span"] = tracker.ignored_detections
        facts = {
            "command": "replay",
            "recording": str(source),
            "complete": done == len(recording.scans),
            "skipped": dict(+skipped),
            "timing": {"cpu_ms_per_scan": 1e3 * cpu_time / max(done, 1)},
        }
        return report.finish(facts)
