"""The scoreboard's rows for a robot that locates and follows people who walk."""

from functools import partial

import numpy as np
from scoring_rows import CPU, Row, Stopwatch, Tally

from phd_sensor_control.evaluation.safety import CONTACTS, SafetyCheck
from phd_sensor_control.simulation.closed_loop import run_closed_loop

SETTLING = 30.0  # s
RADIO = {
    "scan_period": 0.1,
    "sensors.radio.revisit_time": 0.01,
    "robot.speed": 1.0,
    "robot.turn_rate": 1.5,
    "world.tags": True,
    "world.range_std": 0.1,
    "world.starts": [2, 2, 0],
    "world.pause": 0,
    "world.steps": 1200,
}
"""A radio that gives ten ranges a second in all. Its noise and the tags' height are not told."""
ONE = RADIO | {
    "area.x": [0, 30],
    "area.y": [0, 20],
    "sensors.radio.max_range": 40,
    "planner.task": "follow",
    "world.people": 1,
    "world.walking_speed": 0.6,
}
TWO_ANTENNAS = ONE | {
    "sensors.radio.topics": ["left", "right"],
    "sensors.radio.mounts": [0, 0.25, 0, 0, -0.25, 0],
}
THREE = RADIO | {
    "area.x": [0, 14],
    "area.y": [0, 10],
    "sensors.radio.topics": ["a", "b", "c"],
    "sensors.radio.tags": ["0", "1", "2"],
    "world.people": 3,
    "world.walking_speed": 0.4,
}


def among_walkers(name, settings, run):
    config, clock = run.config(name, settings), Stopwatch()
    tally, safety = Tally(config.score), SafetyCheck(config, run.seed)
    steps, gaps = run_closed_loop(config, run.seed), []
    for _ in range(config.world.steps):
        with clock:
            step = next(steps)
        tally.add(step.time, step.estimates, step.truth.ids.tolist(), step.truth.positions)
        safety.add(step.poses, [d.goal for d in step.decisions], step.people.positions)
        if step.time >= SETTLING:
            gaps.append(np.hypot(*(step.people.positions.T - step.poses[0][:2]).T).min())
    return tally.figures(SETTLING) | {
        CPU: clock.milliseconds,
        "within 4 m (%)": 100 * np.mean(np.less(gaps, 4)),
        "contacts": sum(safety.counts[kind] for kind in CONTACTS),
        "least gap (m)": safety.obstacle_clearance,
        "driven (m)": safety.distance,
    }


def rows():
    def row(name, config, settings, quick_runs):
        measure = partial(among_walkers, config, settings)
        return Row(f"walkers/{name}", "OSPA (m), after 30 s", measure, 10, quick_runs)

    yield row("one", "radio", ONE, 1)
    yield row("two-antennas", "radio", TWO_ANTENNAS, 0)
    for policy in ("renyi", "random", "lawnmower"):
        own = {"planner.policy": policy}
        yield row(f"three/{policy}", "radio", THREE | own, 0)
        yield row(f"hall/{policy}", "hall", own, policy == "renyi")
