"""Speed against Stone Soup and against the floor, growth with size, and memory.

    ./run.sh exec python benchmarks/speed.py [--out DIR] [--seconds S]

The contenders take turns within each measurement, so a ratio holds on a machine whose speed drifts.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import multiprocessing
import platform
import re
import resource
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from speed_scene import Stages, build_scene, floor_stages, our_stages, stone_soup_stages

from phd_sensor_control.config import with_overrides

SIZES = ((1_000, 6), (10_000, 6), (10_000, 50), (100_000, 200))
FILTER_STEP = ("predict", "update", "resample")
SCAN = ("predict", "update", "regroup", "resample", "learn", "estimate", "birth")
CYCLE = (*SCAN, "rewards")
PLAIN = {"filter.roughening": 0.0, "filter.learning": False}
_TURNS = 5

Times = dict[str, float]


def measure(contenders: list[Stages], seconds: float) -> list[Times]:
    """The median CPU seconds of each stage of each contender."""
    samples: list[dict[str, list[float]]] = [{name: [] for name in c} for c in contenders]
    for _ in range(_TURNS):
        for stages, sample in zip(contenders, samples, strict=True):
            deadline = time.process_time() + seconds / _TURNS / len(contenders)
            while True:
                for name, stage in stages.items():
                    start = time.process_time()
                    stage()
                    sample[name].append(time.process_time() - start)
                if time.process_time() > deadline:
                    break
    return [{name: float(np.median(times)) for name, times in s.items()} for s in samples]


def total(times: Times, stages: tuple[str, ...]) -> float:
    return sum(times[stage] for stage in stages)


def compare(seconds: float) -> list[Times]:
    print(
        "| Particles x detections | Stone Soup | Same step here | Faster | Over the floor "
        "| Faster, with roughening, outliers and births | Whole cycle | Cycle / Stone Soup "
        f"| Shares of {', '.join(CYCLE)} (%) |\n" + "|---" * 9 + "|"
    )
    rows = []
    for size in SIZES:
        scene = build_scene(*size)
        # Stone Soup's step does not roughen, learn or give birth, so like is set against like.
        plain = our_stages(replace(scene, config=with_overrides(scene.config, PLAIN)))
        plain = {stage: plain[stage] for stage in FILTER_STEP}
        contenders = [plain, our_stages(scene), stone_soup_stages(scene), floor_stages(scene)]
        step_times, times, *others = measure(contenders, seconds)
        times.update(others[0], **others[1], step=total(step_times, FILTER_STEP))
        peer, step, cycle = times["stone_soup"], times["step"], total(times, CYCLE)
        shares = ", ".join(f"{100 * times[stage] / cycle:.0f}" for stage in CYCLE)
        print(
            f"| {size[0]:,} x {size[1]} | {1e3 * peer:.1f} ms | {1e3 * step:.2f} ms "
            f"| {peer / step:.1f}x | {step / times['floor']:.1f}x "
            f"| {peer / total(times, (*FILTER_STEP, 'birth')):.1f}x | {1e3 * cycle:.1f} ms "
            f"| {cycle / peer:.2f} | {shares} |",
            flush=True,
        )
        rows.append(times)
    return rows


def growth(seconds: float) -> None:
    print("\n| Cycle | 20,000 x 20, 17 candidates | 10x particles | 10x detections ", end="")
    print("| 161 candidates | 10x targets, the scan alone |\n" + "|---" * 6 + "|")
    shapes = ((20_000, 20, 2), (200_000, 20, 2), (20_000, 200, 2), (20_000, 20, 20))
    crowds = ((10_000, 55, 2), (100_000, 550, 2))
    for name in ("phd", "lmb", "cphd"):
        contenders = [our_stages(build_scene(n, m, name, rings)) for n, m, rings in shapes + crowds]
        *cycles, few, many = measure(contenders, seconds)
        base, *larger = (total(times, CYCLE) for times in cycles)
        ratios = [cost / base for cost in larger] + [total(many, SCAN) / total(few, SCAN)]
        cells = " | ".join(f"{ratio:.1f}x" for ratio in ratios)
        print(f"| `{name}` | {1e3 * base:.1f} ms | {cells} |", flush=True)


def peak_memory(filter_type: str) -> float:
    """Megabytes that a whole process takes for one cycle at a million particles."""
    for stage in our_stages(build_scene(1_000_000, 200, filter_type)).values():
        stage()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def plot(rows: list[Times], path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    costs, shares = figure.subplots(1, 2)
    places, labels = np.arange(len(rows)), [f"{n:,}\nx {m}" for n, m in SIZES]
    bars = {
        "Stone Soup's step": ("stone_soup",),
        "our whole cycle": CYCLE,
        "the same step here": ("step",),
        "floor": ("floor",),
    }
    for slot, (label, stages) in enumerate(bars.items()):
        heights = [1e3 * total(times, stages) for times in rows]
        drawn = costs.bar(places + 0.21 * (slot - 1.5), heights, 0.2, label=label, log=True)
        if stages == ("step",):
            ratios = [f"{times['stone_soup'] / total(times, stages):.1f}x" for times in rows]
            costs.bar_label(drawn, ratios, fontsize=8)
    below = np.zeros(len(rows))
    for stage in CYCLE:
        heights = [100 * times[stage] / total(times, CYCLE) for times in rows]
        shares.bar(places, heights, 0.6, bottom=below, label=stage)
        below += heights
    for axes, label in ((costs, "CPU time (ms)"), (shares, "share of our cycle (%)")):
        axes.set(xticks=places, xticklabels=labels, xlabel="particles x detections", ylabel=label)
    costs.legend(frameon=False)
    shares.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/speed"))
    parser.add_argument("--seconds", type=float, default=6.0, help="for each row of a table")
    arguments = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "stonesoup"))
    print(f"{processor[1] if processor else platform.machine()}, one thread; ", end="")
    print(f"Python {platform.python_version()}, {packages}\n")
    # First, while this process is small: a child's peak starts from its parent's.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in ("phd", "lmb", "cphd"):
            megabytes = pool.apply(peak_memory, [name])
            print(f"{name}: {megabytes:.0f} MB at 1,000,000 x 200, with planning")
    print()
    rows = compare(arguments.seconds)
    growth(arguments.seconds)
    arguments.out.mkdir(parents=True, exist_ok=True)
    plot(rows, arguments.out / "speed.png")
    print(f"\nPlot: {arguments.out / 'speed.png'}")


if __name__ == "__main__":
    main()
