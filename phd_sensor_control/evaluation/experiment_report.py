"""An experiment's results as files, and as tables for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config import Config
from ..recordings.output import FIGURE_FORMATS, as_text, figure_name, write_csv, write_summary
from .comparison import Runs, mean_and_error, paired_differences, stack, summarise_variant
from .plots.experiment import plot_experiment
from .safety import CONTACTS
from .scoring import SCORES
from .text import format_table
from .variants import Variant

_PICTURES = [figure_name("ospa", figure) for figure in FIGURE_FORMATS]
RESULT_FILES = ("steps.csv", "summary.json", *_PICTURES)
_STEP_COLUMNS = (*SCORES, "bound")
_CONVERGENCE_HEADER = ("step at c/2", "step at c/4")


def write_experiment(
    folder: Path,
    config: Config,
    results: Sequence[tuple[Variant, Runs]],
    facts: Mapping[str, Any],
    picture: str,
) -> dict[str, Any]:
    swept = list(results[0][0].choices)[2:]
    header = ["filter", "policy", "run", "step", *_STEP_COLUMNS, *swept]
    write_csv(folder / "steps.csv", header, _step_rows(results))
    cpu_times = {
        variant.name: mean_and_error(1e3 * stack(runs, "cpu_time") / variant.config.world.steps)
        for variant, runs in results
    }
    figures = {
        "command": "experiment",
        **facts,
        "results": [summarise_variant(variant, runs) for variant, runs in results],
        "paired_differences": paired_differences(results),
        "timing": {"cpu_ms_per_step": cpu_times},
    }
    summary = write_summary(folder, config, figures)
    for name in _PICTURES:
        # One that is left from before a resume would show fewer runs.
        if name == picture or (folder / name).exists():
            plot_experiment(folder / name, results)
    return summary


def _step_rows(results: Sequence[tuple[Variant, Runs]]) -> Iterator[list[object]]:
    for variant, runs in results:
        filter_type, policy, *swept = map(as_text, variant.choices.values())
        for run in sorted(runs):
            steps = zip(*(runs[run][name].tolist() for name in _STEP_COLUMNS), strict=True)
            for step, values in enumerate(steps, start=1):
                yield [filter_type, policy, run, step, *values, *swept]


def describe(summary: Mapping[str, Any]) -> str:
    """An experiment's summary, for the terminal."""
    results, settings = summary["results"], summary["settings"]
    blocks = []
    if summary.get("resumed_runs"):
        blocks.append(f"Resumed: {summary['resumed_runs']} runs were already finished.")
    part = "settled" if all("settled" in result for result in results) else "whole"
    counted = f"from step {settings['score.settled_from']}" if part == "settled" else "all steps"
    blocks += [
        f"OSPA in metres (c = {settings['score.cutoff']:g}), as mean ± standard error; "
        f"settled is from step {settings['score.settled_from']}.\n"
        "Step at c/2, c/4: when the mean OSPA first falls that low [95% interval].",
        _error_table(results),
        f"Tracks ({counted}); safety and cost (all steps):",
        _track_table(results, part, summary["timing"]["cpu_ms_per_step"]),
    ]
    if summary["paired_differences"]:
        blocks += [
            "Differences on the same seeds (summary.json has every pair):",
            _difference_table(summary["paired_differences"]),
        ]
    if not summary["complete"]:
        blocks.append("Interrupted. The finished runs are kept; the same command does the rest.")
    return "\n\n".join(blocks)


def _error_table(results: Sequence[Mapping[str, Any]]) -> str:
    header = ["", "runs", "OSPA", "settled", "settled bound", *_CONVERGENCE_HEADER]
    rows = [
        [
            result["name"],
            result["runs"],
            result["whole"]["ospa"],
            *(result.get("settled", {}).get(name) for name in ("ospa", "bound")),
            *map(_format_interval, result["convergence_step"].values()),
        ]
        for result in results
    ]
    return format_table(header, rows)


def _track_table(
    results: Sequence[Mapping[str, Any]], part: str, cpu_times: Mapping[str, Any]
) -> str:
    means = {"true_count": "true", "expected_count": "expected", "count": "estimates"}
    with_errors = {
        "expected_count_variance": "var(expected)",
        "id_switches": "id switches",
        "mota": "MOTA",
        "coverage": "in ellipse",
    }
    safety = ["unsafe goals", "contacts", "fence exits", "standstill s"]
    header = ["", *means.values(), *with_errors.values(), *safety, "CPU ms/step"]
    rows = [
        [
            result["name"],
            *(f"{result[part][name]['mean']:.2f}" for name in means),
            *(result[part][name] for name in with_errors),
            str(result["unsafe_goals"]),
            str(sum(result[name] for name in CONTACTS)),
            str(result["fence_exits"]),
            f"{result['longest_standstill']:.0f}",
            cpu_times[result["name"]]["mean"],
        ]
        for result in results
    ]
    return format_table(header, rows)


def _difference_table(differences: Sequence[Mapping[str, Any]]) -> str:
    against_first: dict[tuple[str, str], Mapping[str, Any]] = {}
    for entry in differences:
        against_first.setdefault((entry["name"], entry["differs_in"]), entry)
    header = ["", "minus", "OSPA", "in %", "settled", *_CONVERGENCE_HEADER]
    rows = [
        [
            entry["name"],
            entry["baseline"],
            *entry["whole"].values(),
            entry.get("settled", {}).get("ospa"),
            *map(_format_interval, entry["convergence_step"].values()),
        ]
        for entry in against_first.values()
    ]
    return format_table(header, rows, labels=2)


def _format_interval(interval: Mapping[str, float | None]) -> str:
    estimate, low, high = ("-" if v is None else f"{v:.1f}" for v in interval.values())
    return estimate if estimate == "-" or low == high == "-" else f"{estimate} [{low}, {high}]"
