"""Compares filters, policies and settings over many seeded runs of the closed loop."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..config import Config, ConfigError, flatten
from ..simulation.closed_loop import run_closed_loop
from .experiment_report import write_experiment
from .run_store import RunStore
from .trial import Trial
from .variants import build_variants
from .workers import Task, available_cores, open_runner

MAX_STEPS = 20_000_000
"""Over all runs. Their scores are held in memory, at about 100 bytes a step."""


def experiment(
    config: Config,
    sweeps: Mapping[str, Sequence[object]],
    runs: int,
    out: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    figure: str = "png",
) -> dict[str, Any]:
    """Run every combination of `sweeps`, write the report and return its summary.

    Run r has seed `config.seed + r`. After Ctrl-C the summary covers the finished runs, and the
    same call does the rest.
    """
    variants = build_variants(config, sweeps)
    steps = runs * sum(variant.config.world.steps for variant in variants)
    if not 0 < steps <= MAX_STEPS:
        raise ConfigError(f"the experiment has {steps} steps in all; it must be 1 to {MAX_STEPS}")
    for variant in variants:
        # Settings that only the loop can refuse, such as a reward that does not import.
        next(run_closed_loop(variant.config, variant.config.seed))
    with open_runner(jobs or available_cores(), scheduler) as run_all:
        store = RunStore(out, variants, runs, overwrite)
        finished: list[dict[int, Trial]] = [{} for _ in variants]
        pending = []
        # Run by run, so that an interrupted experiment has the same seeds for every variant.
        for run in range(runs):
            for index in range(len(variants)):
                trial = store.load(index, run)
                if trial is None:
                    pending.append((index, run))
                else:
                    finished[index][run] = trial
        settings = [json.dumps(flatten(variant.config)) for variant in variants]
        tasks = [
            Task(variants[index].name, settings[index], variants[index].config.seed + run)
            for index, run in pending
        ]
        total = runs * len(variants)
        resumed = total - len(tasks)
        progress = tqdm(desc="experiment", unit="run", total=total, initial=resumed, disable=None)
        try:
            for task, trial in run_all(tasks):
                index, run = pending[task]
                store.save(index, run, trial)
                finished[index][run] = trial
                progress.update()
        except KeyboardInterrupt:
            if not any(finished):
                raise
        finally:
            progress.close()
    results = [(variant, own) for variant, own in zip(variants, finished, strict=True) if own]
    facts = {"complete": sum(map(len, finished)) == total, "runs": runs}
    return {**write_experiment(store.folder, config, results, facts), "resumed_runs": resumed}
