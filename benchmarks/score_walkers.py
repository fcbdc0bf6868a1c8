"""The scoreboard's rows for a robot that locates and follows people who walk."""

from functools import partial

import numpy as np
from scoring_rows import CPU, ERROR, Row, Stopwatch, Tally

from phd_sensor_control.control.planner import Task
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


ROOMS = {"world.layout": -1, "world.people": 3, "world.pause": 0, "world.walking_speed": 0.6}
"""In `building`, whose robot has a lidar and drives at 0.7 m/s."""
OPEN = ROOMS | {"world.rooms": 0, "world.furniture": 0, "world.people": 1}
FOLLOWING, SEARCHING = 120.0, 120.0  # s
NEAR = 3.0  # m from the robot, at which a user names the person to follow


def following(settings, run):
    """The robot searches until it tracks someone near, whose track is then named."""
    config, clock = run.config("building", settings), Stopwatch()
    safety, tasks, person = SafetyCheck(config, run.seed), [], None
    held, gaps, stops, before = [], [], [], None
    steps = run_closed_loop(
        config, run.seed, round((SEARCHING + FOLLOWING) / config.scan_period), tasks
    )
    while len(held) * config.scan_period < FOLLOWING:
        with clock:
            step = next(steps, None)
        if step is None:
            break
        here, truth = step.poses[0], step.truth
        safety.add(step.poses, [d.goal for d in step.decisions], step.people.positions)
        distances = np.hypot(*(truth.positions.T - here[:2]).T)
        errors = {e.id: np.hypot(*(truth.positions.T - e.position).T) for e in step.estimates}
        if person is None:
            for track, error in errors.items():
                if error.min() < 0.3 and distances[error.argmin()] < NEAR:
                    person, named = int(error.argmin()), track
                    tasks.append(Task("follow", track=named))
        else:
            held.append(named in errors and errors[named][person] < config.score.cutoff / 2)
            gaps.append(distances[person])
            is_leaving = (
                truth.velocities[:, person] @ (truth.positions[:, person] - here[:2])
                > 0.4 * gaps[-1]
            )
            stops.append(is_leaving and gaps[-1] > 1.5 and here == before)
        before = here
    return {
        ERROR: 1 - np.mean(held) if held else np.nan,
        CPU: clock.milliseconds,
        "median distance (m)": np.median(gaps) if held else np.nan,
        "stops": np.count_nonzero(np.diff(np.array(stops, int)) > 0),
        "contacts": sum(safety.counts[kind] for kind in CONTACTS),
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
    for name, settings in (("rooms", ROOMS), ("open", OPEN)):
        measure = partial(following, settings)
        yield Row(f"follow/{name}", "share of the time lost", measure, 10, name == "rooms")
