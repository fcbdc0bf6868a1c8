"""What the parts of the scoreboard share: a row, one run of it, and the figures that it gives."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.scoring import Scorer, Tracks

ERROR, ELLIPSE, SWITCHES, CPU = "error", "in the ellipse (%)", "id switches", "CPU (ms)"


@dataclass(frozen=True)
class Run:
    seed: int
    data: Path
    changes: dict
    """Settings from the command line, which go on top of the row's own."""

    def config(self, name, settings=()):
        return load_config(name, {**dict(settings), "seed": self.seed, **self.changes})


@dataclass(frozen=True)
class Row:
    name: str
    error: str
    """What the row's error is. Lower is always better."""
    measure: Callable[[Run], dict[str, float]]
    runs: int
    """As in the manual."""
    quick_runs: int
    """On the whole board, which must take under ten minutes."""
    needs: str = ""
    """A path in the data folder."""


class Stopwatch:
    """Adds up the CPU time of whatever runs inside it."""

    def __init__(self):
        self.total, self.laps = 0.0, 0

    def __enter__(self):
        self.total -= time.process_time()

    def __exit__(self, *_):
        self.total += time.process_time()
        self.laps += 1

    @property
    def milliseconds(self):
        return 1000 * self.total / self.laps


class Tally:
    """Scores one filter's estimates against the truth."""

    def __init__(self, settings):
        self.scorer, self.times = Scorer(settings), []

    def add(self, time, estimates, ids, truth, expected_count=0.0):
        self.times.append(time)
        self.scorer.add(Tracks.of(estimates, expected_count), ids, truth)

    def summary(self, since):
        return self.scorer.summary(sum(time < since for time in self.times))

    def figures(self, since=float("-inf"), error="ospa"):
        """Switches are counted over the whole run, as most come while a track is young."""
        part = self.summary(since)
        return {
            ERROR: part[error],
            ELLIPSE: 100 * part["coverage"],
            SWITCHES: self.scorer.summary()["id_switches"],
        }

    @property
    def half_time(self):
        return (self.times[0] + self.times[-1]) / 2
