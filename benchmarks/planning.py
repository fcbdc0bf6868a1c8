"""How well the planner searches and follows, on paired seeds.

./run.sh exec python benchmarks/planning.py plans|field|follow|building
    [--policy POLICY...] [--runs N] [--seed S] [--set KEY=VALUE...]
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
from typing import Any

import numpy as np
import yaml

from phd_sensor_control.config import Config, load_config
from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.evaluation.safety import CONTACTS, SafetyCheck
from phd_sensor_control.simulation.closed_loop import run_closed_loop

FLOORS = (
    (6, 18, 12),
    (7, 21, 12),
    (8, 24, 13),
    (9, 24, 14),
    (10, 27, 14),
    (12, 28, 16),
    (14, 30, 18),
    (16, 32, 18),
    (18, 34, 19),
    (20, 38, 20),
)
"""Rooms, width and depth; seeds take them in turn."""
SECONDS_A_ROOM = 60
NEARLY_STILL = {
    "scan_period": 1.0,
    "world.wanderers": 10,
    "world.speed": 0.01,
    "world.lifetime": 1e6,
    "motion.noise": 1e-6,
    "motion.speed_std": 0.008,
    "filter.survival": 0.9998,
    "filter.birth_rate": 0.002,
}
"""Ten targets that stay, at a quarter of the speed of those in `room`, and a filter told so."""
FIELD = {
    "scan_period": 1.0,
    "area.x": [0, 300],
    "area.y": [0, 300],
    "sensors.radio.max_range": 40,
    "sensors.radio.revisit_time": 2.0,
    "motion.model": "static",
    "robot.speed": 2.0,
    "planner.step": 10,
    "planner.replan_period": 8,
    "world.starts": [10, 10, 0],
    "world.wanderers": 10,
    "world.speed": 0,
    "world.lifetime": 1e6,
    "world.steps": 1200,
    "score.cutoff": 10,
}
WALKER = {
    "planner.task": "follow",
    "world.layout": -1,
    "world.people": 1,
    "world.pause": 0,
    "world.walking_speed": 0.42,
    "world.steps": 600,
}
"""One person who never stops, at 60% of the speed of the robot in `building`."""


def configure(world: str, seed: int, changes: dict[str, Any]) -> Config:
    rooms, width, depth = FLOORS[seed % len(FLOORS)]
    floor = {"area.x": [0, width], "area.y": [0, depth], "world.walls": [], "world.rooms": rooms}
    name, settings = {
        "plans": ("room", {**floor, **NEARLY_STILL, "world.steps": SECONDS_A_ROOM * rooms}),
        "field": ("radio", FIELD),
        "follow": ("building", WALKER),
        "building": ("building", {}),
    }[world]
    return load_config(name, {**settings, **changes})


def run(config: Config, seed: int) -> dict[str, float]:
    """A target is held while an estimate is within half of the score's cutoff, and then is met."""
    safety, cutoff = SafetyCheck(config, seed), config.score.cutoff
    errors, held, met, present = [], [], set(), set()
    for step in run_closed_loop(config, seed):
        safety.add(step.poses, [d.goal for d in step.decisions], step.people.positions)
        places = np.reshape([estimate.position for estimate in step.estimates], (-1, 2)).T
        truth = step.truth
        errors.append(ospa(places, truth.positions, cutoff).total)
        distances = np.hypot(*(truth.positions[:, :, None] - places[:, None]))
        is_held = distances.min(axis=1, initial=np.inf) < cutoff / 2
        present.update(truth.ids.tolist())
        met.update(truth.ids[is_held].tolist())
        held += [found for target, found in zip(truth.ids, is_held, strict=True) if target in met]
    return {
        "OSPA": float(np.mean(errors)),
        "met (%)": 100 * len(met) / len(present),
        "held once met (%)": 100 * float(np.mean(held or [0])),
        "contacts": sum(safety.counts[kind] for kind in CONTACTS),
        "fence exits": safety.counts["fence_exits"],
        "standstill (s)": safety.longest_standstill,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", choices=("plans", "field", "follow", "building"))
    parser.add_argument("--policy", nargs="+", default=["renyi"])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    changes = {key: yaml.safe_load(text) for key, text in (s.split("=", 1) for s in arguments.set)}
    first_errors = None
    for policy in arguments.policy:
        runs = []
        for seed in range(arguments.seed, arguments.seed + arguments.runs):
            config = configure(arguments.world, seed, {**changes, "planner.policy": policy})
            runs.append(run(config, seed))
            print(
                policy,
                f"seed {seed}:",
                ", ".join(f"{k} {v:.3g}" for k, v in runs[-1].items()),
                flush=True,
            )
        figures = {name: np.array([run[name] for run in runs]) for name in runs[0]}
        for name, values in figures.items():
            print(f"{policy} {name}: mean {mean_and_error(values)}, most {values.max():.3g}")
        if first_errors is None:
            first_errors = figures["OSPA"]
        else:
            lead = 100 * (figures["OSPA"] - first_errors) / figures["OSPA"].mean()
            print(f"{arguments.policy[0]} is below {policy} by {mean_and_error(lead)}%")


def mean_and_error(values: Any) -> str:
    return f"{values.mean():.3g} ± {values.std() / np.sqrt(max(len(values) - 1, 1)):.2g}"


if __name__ == "__main__":
    main()
