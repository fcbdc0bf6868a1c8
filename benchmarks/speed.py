"""Speed against Stone Soup and against the floor, growth with size, and memory.

    ./run.sh exec python benchmarks/speed.py [--seconds S]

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
from importlib.metadata import version
from pathlib import Path

import numpy as np
from speed_scene import (
    Stages,
    build_scene,
    floor_stages,
    our_stages,
    paper_stages,
    plain_step_stages,
    stone_soup_stages,
)

SIZES = ((1_000, 6), (10_000, 6), (10_000, 50), (100_000, 200))
SCAN, CYCLE = ("scan",), ("scan", "plan")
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


def compare(seconds: float) -> None:
    print(
        "| Particles x detections | Stone Soup | Same step here | Faster | Over the floor "
        "| Whole cycle | Cycle / Stone Soup | The plan's share |\n" + "|---" * 8 + "|"
    )
    for size in SIZES:
        scene, times = build_scene(*size), {}
        builders = (
            plain_step_stages,
            our_stages,
            plain_step_stages,
            stone_soup_stages,
            floor_stages,
        )
        for own in measure([build(scene) for build in builders], seconds):
            times |= own
        peer, step, cycle = times["stone_soup"], times["step"], total(times, CYCLE)
        print(
            f"| {size[0]:,} x {size[1]} | {1e3 * peer:.1f} ms | {1e3 * step:.2f} ms "
            f"| {peer / step:.1f}x | {step / times['floor']:.1f}x | {1e3 * cycle:.1f} ms "
            f"| {cycle / peer:.2f} | {times['plan'] / cycle:.0%} |",
            flush=True,
        )


def closed_loop(seconds: float) -> None:
    ours, theirs = measure([paper_stages(), stone_soup_stages(build_scene(*SIZES[0]))], seconds)
    step, peer = ours["paper"], theirs["stone_soup"]
    print(
        f"\nA step of `paper`: {1e3 * step:.1f} ms, or {step / peer:.2f} of Stone Soup's first row"
    )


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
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
    compare(arguments.seconds)
    closed_loop(arguments.seconds)
    growth(arguments.seconds)


if __name__ == "__main__":
    main()
