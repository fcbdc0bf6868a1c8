"""Statistics over the runs of an experiment. The run is the unit: its steps are not independent."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..models.geometry import Array
from .metrics import clear_mot_ratios
from .safety import COUNTED
from .scoring import MEANS, SCORES
from .trial import Trial
from .variants import Variant

Runs = Mapping[int, Trial]
"""One variant's finished runs, by number."""

CONVERGENCE_LEVELS = {"half_cutoff": 0.5, "quarter_cutoff": 0.25}
_RESAMPLES = 1000


def stack(runs: Runs, name: str) -> Array:
    """(runs, steps), in the order of the runs' numbers."""
    return np.array([runs[number][name] for number in sorted(runs)])


def mean_and_error(values: Array) -> dict[str, float]:
    error = values.std(ddof=1) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return {"mean": float(values.mean()), "standard_error": float(error)}


def summarise_variant(variant: Variant, runs: Runs) -> dict[str, Any]:
    curves = stack(runs, "ospa")
    return {
        "name": variant.name,
        **variant.choices,
        "runs": len(runs),
        **{part: _summarise_part(runs, steps) for part, steps in _parts(variant).items()},
        "ids_used": mean_and_error(stack(runs, "new_ids").sum(axis=1)),
        "convergence_step": {
            level: _interval(_convergence(curves, share * variant.config.score.cutoff))
            for level, share in CONVERGENCE_LEVELS.items()
        },
        **{name: int(stack(runs, name).sum()) for name in COUNTED},
        "least_wall_clearance": float(stack(runs, "wall_clearance").min()),
        "least_obstacle_clearance": float(stack(runs, "obstacle_clearance").min()),
        "longest_standstill": float(stack(runs, "longest_standstill").max()),
        "distance": mean_and_error(stack(runs, "distance")),
    }


def paired_differences(results: Sequence[tuple[Variant, Runs]]) -> list[dict[str, Any]]:
    """Variant minus baseline on the same seeds, for each two that differ in one choice."""
    differences = []
    for (baseline, base_runs), (variant, runs) in itertools.combinations(results, 2):
        changed = [key for key, value in variant.choices.items() if baseline.choices[key] != value]
        shared = runs.keys() & base_runs.keys()
        if len(changed) != 1 or not shared:
            continue
        ours, theirs = (stack({n: own[n] for n in shared}, "ospa") for own in (runs, base_runs))
        entry = {
            "name": variant.name,
            "baseline": baseline.name,
            "differs_in": changed[0],
            "runs": len(shared),
        }
        base_parts = _parts(baseline)
        for part, steps in _parts(variant).items():
            if part in base_parts:
                base = theirs[:, base_parts[part]].mean(axis=1)
                change = ours[:, steps].mean(axis=1) - base
                entry[part] = {
                    "ospa": mean_and_error(change),
                    "ospa_percent": _ratio(100 * change, base),
                }
        with np.errstate(invalid="ignore"):
            entry["convergence_step"] = {
                level: _interval(
                    _convergence(ours, share * variant.config.score.cutoff)
                    - _convergence(theirs, share * baseline.config.score.cutoff)
                )
                for level, share in CONVERGENCE_LEVELS.items()
            }
        differences.append(entry)
    return differences


def _parts(variant: Variant) -> dict[str, slice]:
    parts = {"whole": slice(None)}
    if variant.config.score.settled_from <= variant.config.world.steps:
        parts["settled"] = slice(variant.config.score.settled_from - 1, None)
    return parts


def _summarise_part(runs: Runs, steps: slice) -> dict[str, Any]:
    def total(name: str) -> Array:
        return np.asarray(stack(runs, name)[:, steps].sum(axis=1))

    def variance(values: Array) -> dict[str, float]:
        return mean_and_error(np.mean((values - values.mean()) ** 2, axis=1))

    clear_mot = clear_mot_ratios({name: total(name) for name in SCORES})
    expected, true = (stack(runs, name)[:, steps] for name in ("expected_count", "true_count"))
    return {
        **{name: mean_and_error(total(name) / true.shape[1]) for name in (*MEANS, "bound")},
        "expected_count_variance": variance(expected),
        "count_error_variance": variance(expected - true),
        "id_switches": mean_and_error(total("id_switches")),
        "coverage": _ratio(total("covered"), total("paired")),
        "coverage_of_all_targets": _ratio(total("covered"), total("true_count")),
        **{name: _ratio(*sums) for name, sums in clear_mot.items()},
    }


def _ratio(parts: Array, wholes: Array) -> dict[str, float]:
    """The ratio of two sums over runs, with its standard error by the delta method."""
    if not wholes.any():
        return {"mean": math.nan, "standard_error": math.nan}
    ratio = parts.sum() / wholes.sum()
    return mean_and_error(ratio + (parts - ratio * wholes) / wholes.mean())


def _convergence(curves: Array, level: float) -> Array:
    """The step at which the mean curve first falls to the level; infinite if it never does.

    The first value is for the runs as they are, and the others for bootstrap resamples. Those are
    the same for any curves of as many runs, so the difference of two results is paired.
    """
    count = len(curves)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.vstack([np.ones(count), draws]) if count > 1 else np.ones((1, 1))
    # Not through BLAS, whose rounding depends on its number of threads.
    means = np.einsum("br,rs->bs", weights, curves) / count
    first = np.argmax(means <= level, axis=1)
    after, before = (means[np.arange(len(means)), step] for step in (first, (first - 1).clip(0)))
    early = np.divide(level - after, before - after, out=np.zeros(len(means)), where=first > 0)
    return np.where(after <= level, first + 1 - early, np.inf)


def _interval(values: Array) -> dict[str, float]:
    """The estimate and its 95% percentile interval, from the form that `_convergence` returns."""
    low = high = math.nan
    if len(values) > 1:
        # A resample in which neither curve converges could lie on either side.
        resamples, unknown, tail = values[1:], np.isnan(values[1:]), _RESAMPLES // 40
        low = np.sort(np.where(unknown, -np.inf, resamples))[tail]
        high = np.sort(np.where(unknown, np.inf, resamples))[-1 - tail]
    return {"estimate": float(values[0]), "low": float(low), "high": float(high)}
