"""The paper's Figure 2: OSPA and its two parts against time, for each variant."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from scipy.special import stdtrit

from ...models.geometry import Array
from ..comparison import Runs, stack
from ..variants import Variant
from .style import COLOURS, INK, dress, literal, new_figure, save

# With fewer runs the bands fill the whole plot.
_RUNS_FOR_BANDS = 5
_DASHES = ("-", "--", "-.")
_MAX_IN_LEGEND = len(COLOURS) * len(_DASHES)


def plot_experiment(path: Path, results: Sequence[tuple[Variant, Runs]]) -> None:
    figure = new_figure(12, 6.4)
    grid = figure.add_gridspec(2, 2, width_ratios=(1.5, 1))
    panels = {
        "ospa": figure.add_subplot(grid[:, 0]),
        "localisation": figure.add_subplot(grid[0, 1]),
        "cardinality": figure.add_subplot(grid[1, 1]),
    }
    keys = []
    for index, (variant, runs) in enumerate(results):
        dashes, colour = divmod(index % _MAX_IN_LEGEND, len(COLOURS))
        look: dict[str, Any] = {
            "color": COLOURS[colour],
            "linestyle": _DASHES[dashes],
            "linewidth": 1.8,
        }
        times = _times(variant)
        for name, axes in panels.items():
            curves = stack(runs, name)
            mean = curves.mean(axis=0)
            axes.plot(times, mean, marker="o" if len(times) == 1 else "", **look)
            if len(runs) >= _RUNS_FOR_BANDS:
                error = curves.std(axis=0, ddof=1) / np.sqrt(len(runs))
                band = stdtrit(len(runs) - 1, 0.975) * error
                axes.fill_between(
                    times, mean - band, mean + band, color=look["color"], alpha=0.16, linewidth=0
                )
        if index < _MAX_IN_LEGEND:
            keys.append(Line2D([], [], label=literal(variant.name), **look))
    keys += _draw_bound(panels["ospa"], results)
    counts = sorted({len(runs) for _, runs in results})
    count = f"{counts[0]}" if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    sample = "one run" if counts == [1] else f"mean of {count} runs"
    if counts[-1] >= _RUNS_FOR_BANDS:
        sample += ", with 95% confidence bands"
    dress(panels["ospa"], f"OSPA error: {sample}", "time (s)", "m")
    dress(panels["localisation"], "Localisation part", y_label="m")
    dress(panels["cardinality"], "Cardinality part", "time (s)", "m")
    for axes in panels.values():
        axes.set_ylim(0, 1.03 * max(variant.config.score.cutoff for variant, _ in results))
        axes.margins(x=0)
    longest = max(len(variant.name) for variant, _ in results)
    panels["ospa"].legend(
        handles=keys,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.09),
        ncol=min(max(80 // (longest + 8), 1), 5),
        frameon=False,
        fontsize=9,
    )
    save(figure, path)


def _times(variant: Variant) -> Array:
    return variant.config.scan_period * np.arange(1, variant.config.world.steps + 1)


def _draw_bound(axes: Any, results: Sequence[tuple[Variant, Runs]]) -> Any:
    """The lowest of the variants' bounds, each of which holds for its own paths only."""
    variant, runs = min(results, key=lambda result: float(stack(result[1], "bound").mean()))
    label = f"known-association bound\non the paths of {literal(variant.name)}"
    bound = stack(runs, "bound").mean(axis=0)
    return axes.plot(_times(variant), bound, ":", color=INK, linewidth=1.4, label=label)
