"""Compares filters, policies and settings over many seeded runs of the closed loop."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..config import Config, ConfigError, flatten, own_code_names
from ..errors import WorkerError
from ..fingerprints import by_value, changed, own_fingerprints, package_fingerprint
from ..recordings.output import figure_name
from ..recordings.run_store import RunStore
from ..settings.declaration import OwnObject, import_named
from ..simulation.closed_loop import run_closed_loop
from ..terminal import uninterrupted
from ..workers import Runner, available_cores, open_runner
from .experiment_report import RESULT_FILES, write_experiment
from .trial import Trial, run_trial
from .variants import Variant, build_variants

MAX_STEPS = 20_000_000
"""Over all runs. Their scores are held in memory, at about 120 bytes a step."""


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

    `sweeps` gives the values to try under each dotted key. Run r has seed `config.seed + r`.
    After Ctrl-C the summary covers the finished runs, and the same call does the rest.
    Its `folder` says where the files are.
    """
    picture = figure_name("ospa", figure)
    variants = build_variants(config, sweeps)
    steps = runs * sum(variant.config.world.steps for variant in variants)
    if not 0 < steps <= MAX_STEPS:
        raise ConfigError(f"the experiment has {steps} steps in all; it must be 1 to {MAX_STEPS}")
    for variant in variants:
        # Settings that only the loop can refuse, such as a reward that does not import.
        next(run_closed_loop(deepcopy(variant.config), variant.config.seed))
    own_code = own_fingerprints(name for v in variants for name in own_code_names(v.config))
    jobs = jobs or available_cores()
    here = jobs == 1 and scheduler is None
    sent = [v.config if here else _Parcel.of(v.config, own_code) for v in variants]
    settings = [flatten(variant.config) for variant in variants]
    with ExitStack() as workers:
        run_all = workers.enter_context(open_runner(jobs, scheduler))
        store = RunStore(out, RESULT_FILES, settings, own_code, runs, overwrite)
        summary: dict[str, Any] = {"complete": False}
        try:
            finished, resumed = _finish_runs(store, run_all, variants, sent, runs)
            with uninterrupted():
                workers.close()
                results = [(v, own) for v, own in zip(variants, finished, strict=True) if own]
                facts = {"complete": sum(map(len, finished)) == runs * len(variants), "runs": runs}
                summary = write_experiment(store.folder, config, results, facts, picture)
        finally:
            folder = store.settle([config.origin.file], summary["complete"])
    return {**summary, "resumed_runs": resumed, "folder": str(folder)}


def _finish_runs(
    store: RunStore,
    run_all: Runner,
    variants: Sequence[Variant],
    sent: Sequence[Config | _Parcel],
    runs: int,
) -> tuple[list[dict[int, Trial]], int]:
    """Each variant's runs, as far as Ctrl-C allows, and how many were in the store already."""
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
    tasks = [(variants[index].name, sent[index], run) for index, run in pending]
    total = runs * len(variants)
    resumed = total - len(tasks)
    with tqdm(desc="experiment", unit="run", total=total, initial=resumed, disable=None) as bar:
        try:
            for task, trial in run_all(_run, tasks):
                index, run = pending[task]
                with uninterrupted():
                    store.save(index, run, trial)
                    finished[index][run] = trial
                bar.update()
        except KeyboardInterrupt:
            if not any(finished):
                raise
    return finished, resumed


@dataclass(frozen=True)
class _Parcel:
    """A configuration on its way to a worker, with the fingerprints of the code that it needs."""

    pickled: bytes
    package: str
    own_modules: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, config: Config, own_code: Mapping[str, str]) -> _Parcel:
        has_objects = any(isinstance(name, OwnObject) for name in own_code_names(config))
        pickled = (by_value() if has_objects else pickle).dumps(config)
        modules = tuple(item for item in own_code.items() if ":" not in item[0])
        return cls(pickled, package_fingerprint(), modules)


@cache  # A worker keeps the code that it has loaded, whatever happens to the files later.
def _check_code(parcel: _Parcel) -> None:
    if parcel.package != package_fingerprint():
        raise WorkerError("a worker's copy of phd_sensor_control differs from the one started here")
    names = own_code_names(pickle.loads(parcel.pickled))
    for name in names:
        import_named("a worker", name)
    if differing := changed(dict(parcel.own_modules), own_fingerprints(names)):
        raise WorkerError(f"a worker's copy of {differing[0]} differs from the one started here")


def _run(name: str, sent: Config | _Parcel, run: int) -> Trial:
    """Each run has its own copy of the user's objects, so none carries state into the next."""
    if isinstance(sent, _Parcel):
        _check_code(sent)
    config = pickle.loads(sent.pickled) if isinstance(sent, _Parcel) else deepcopy(sent)
    try:
        return run_trial(config, config.seed + run)
    except Exception as error:
        raise RuntimeError(f"the run of {name} with seed {config.seed + run} failed") from error
