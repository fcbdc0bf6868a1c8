"""CPU time of one plan, on a large map and among walkers.

./run.sh exec python benchmarks/planning_speed.py
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from phd_sensor_control.config import load_config
from phd_sensor_control.control.planner import Planner, Task
from phd_sensor_control.filters.belief import Belief, Estimate
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Array, Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.simulation.closed_loop import run_closed_loop
from phd_sensor_control.simulation.floor_plan import floor_plan

SIDE = 100.0  # m
PLANS = 15


def cpu_ms(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return 1000 * (time.process_time() - start)


def with_targets(belief: Belief, places: Array, spread: float, rng: np.random.Generator) -> Belief:
    """5,000 particles, as the filter hands over by default, or its least of 50 for each target."""
    size = max(5000 // len(places) // 50, 1) * 50
    means = np.pad(places, ((0, 0), (0, 2)))
    states = rng.normal(means.repeat(size, axis=0), [spread, spread, 0.02, 0.02]).T
    estimates = tuple(Estimate(k, x, np.eye(4), x[2:], 0.99) for k, x in enumerate(means))
    weights, sizes = np.full(states.shape[1], 0.99 / size), np.full(len(places), size)
    return replace(belief, states=states, weights=weights, group_sizes=sizes, estimates=estimates)


def large_map(rng: np.random.Generator) -> None:
    settings = {"area.x": [0, SIDE], "area.y": [0, SIDE], "world.walls": []}
    config, bounds = load_config("room", settings), (0.0, 0.0, SIDE, SIDE)
    walls = floor_plan(150, bounds, 1.5, np.zeros((2, 0)), rng)
    cells = OccupancyMap.from_walls(walls, 0.2, bounds, 0.05).cells
    maps: list[OccupancyMap] = []
    reading = cpu_ms(lambda: maps.append(OccupancyMap(cells, 0.05, Pose(0, 0))))
    places = rng.uniform(0, SIDE, (2000, 2))
    places = places[maps[0].clearance(places.T) > 1]
    belief = with_targets(Tracker(config, rng, maps[0]).belief(), places[:10], 0.3, rng)
    planner, times = Planner(config, rng, maps[0]), []
    for k, place in enumerate(places[10 : 11 + PLANS].tolist()):
        # Each plan is from a new place, so that few sight lines are remembered.
        times.append(cpu_ms(partial(planner.plan, belief, [Pose(*place)], 100.0 * k, False)))
    checking = cpu_ms(partial(planner.plan, belief, [Pose(*place)], 100.0 * PLANS + 0.1, False))
    print("| 100 x 100 m at 5 cm, 150 rooms, ten targets | CPU ms |\n|---|---|")
    print(f"| Taking in the map | {reading:.0f} |")
    print(f"| The first plan on it, which builds the roadmap | {times[0]:.0f} |")
    print(f"| A later plan, median | {np.median(times[1:]):.0f} |")
    print(f"| A later plan, longest of {PLANS} | {max(times[1:]):.0f} |")
    print(f"| Checking the held route, between plans | {checking:.1f} |")


def among_walkers() -> None:
    """Each plan starts afresh, so it scores both the routes and the arcs."""
    config, times = load_config("hall"), []
    planner = Planner(config, np.random.default_rng(0))
    for step in run_closed_loop(config, 0, 400):
        if step.number % 10 == 0:
            planner.set_task(Task())
            times.append(cpu_ms(partial(planner.plan, step.belief, step.poses, step.time)))
    print("\n| `hall`, three walkers | CPU ms |\n|---|---|")
    print(f"| A plan of routes and arcs, median | {np.median(times[1:]):.0f} |")
    print(f"| The longest of {len(times) - 1} | {max(times[1:]):.0f} |")


if __name__ == "__main__":
    large_map(np.random.default_rng(0))
    among_walkers()
