"""The scoreboard's rows for simulated worlds, with and without a planner that steers."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from crowd import Crowd
from scoring_rows import CPU, ELLIPSE, ERROR, SWITCHES, Row, Stopwatch, Tally

from phd_sensor_control.config import with_overrides
from phd_sensor_control.evaluation.safety import CONTACTS, SafetyCheck
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import stream
from phd_sensor_control.simulation.closed_loop import run_closed_loop

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test" / "core"))

from radio_scenes import SCENES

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
COLLARS = {
    "scan_period": 1.0,
    "area.x": [0, 500],
    "area.y": [0, 500],
    "sensors.radio.max_range": 300,
    "robot.speed": 5.0,
    "world.starts": [10, 10, 0],
    "world.steps": 600,
    "world.tags": True,
    "world.range_offset": -35,
    "world.range_scale": 2.5,
    "world.range_std": 5,
    "score.cutoff": 100,
    "score.settled_from": 501,
}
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
PARKED = {"world.starts": [12, 7, 0], "robot.speed": 1e-6, "planner.policy": "random"}
"""In the middle of the corridor of `building`."""
CROWDED = {
    "area.x": [0, 12],
    "area.y": [0, 9],
    "world.steps": 150,
    "world.rooms": 0,
    "world.layout": -1,
    "world.starts": [1, 1, 0],
    "world.furniture": 8,
    "world.groups": 3,
    "world.people": 2,
}
BUILDING_ROBOT = {
    "scan_period": 0.2,
    "robot.speed": 0.7,
    "robot.turn_rate": 1.5,
    "robot.radius": 0.25,
    "planner.standoff": 0.8,
}
TRUE_SENSOR = {"range_std": 1, "range_std_growth": 5e-5, "clutter": 0.5, "detection_probability": 1}
"""Of `default`."""
WRONG = {
    "range_std": (0.25, 4),
    "range_std_growth": (1.25e-5, 2e-4),
    "clutter": (0.125, 2),
    "detection_probability": (0.25,),
}
OSPA, SETTLED = "OSPA (m)", "OSPA (m), settled"


def closed_loop(name, settings, run):
    """The CPU time is that of a whole step, with the simulator's part in it."""
    config, clock = run.config(name, settings), Stopwatch()
    filters = config.robot.count if config.team.has_peers else 1
    tallies, safety = [Tally(config.score) for _ in range(filters)], SafetyCheck(config, run.seed)
    steps, held, met, present, path = run_closed_loop(config, run.seed), [], set(), set(), []
    ever_held = []
    for _ in range(config.world.steps):
        with clock:
            step = next(steps)
        ids, truth = step.truth.ids, step.truth.positions
        for tally, belief in zip(tallies, [step.belief, *step.other_beliefs], strict=True):
            tally.add(step.number, belief.estimates, ids.tolist(), truth, belief.weights.sum())
        safety.add(step.poses, [d.goal for d in step.decisions], step.people.positions)
        path.append([complex(pose.x, pose.y) for pose in step.poses])
        # A target is held while an estimate is within half of the cutoff, and then it is met.
        places = np.reshape([estimate.position for estimate in step.estimates], (-1, 2)).T
        distances = np.hypot(*(truth[:, :, None] - places[:, None]))
        is_held = distances.min(axis=1, initial=np.inf) < config.score.cutoff / 2
        ever_held += is_held.tolist()
        present.update(ids.tolist())
        met.update(ids[is_held].tolist())
        held += is_held[np.isin(ids, list(met))].tolist()
    settled = config.score.settled_from
    parts = [tally.figures(settled) for tally in tallies]
    figures = {key: np.mean([part[key] for part in parts]) for key in (ERROR, ELLIPSE, SWITCHES)}
    figures[CPU] = clock.milliseconds
    if config.robot.motion == "jump":
        return figures | {
            "whole run (m)": tallies[0].figures()[ERROR],
            "count's variance": tallies[0].summary(settled)["expected_count_variance"],
        }
    return figures | {
        "held (%)": 100 * np.mean(ever_held),
        "found (%)": 100 * len(met) / len(present),
        "held once found (%)": 100 * np.mean(held or [0]),
        "contacts": sum(safety.counts[kind] for kind in CONTACTS),
        "fence exits": safety.counts["fence_exits"],
        "standstill (s)": safety.longest_standstill,
        "driven (m)": np.abs(np.diff(path, axis=0)).sum(),
    }


def floor_plan(policy, run):
    rooms, width, depth = FLOORS[run.seed % len(FLOORS)]
    floor = {"area.x": [0, width], "area.y": [0, depth], "world.walls": [], "world.rooms": rooms}
    own = {"world.steps": SECONDS_A_ROOM * rooms, "planner.policy": policy}
    return closed_loop("room", floor | NEARLY_STILL | own, run)


def open_loop(config, scans, since):
    tracker = Tracker(config, stream(config.seed, "filter"))
    tally, clock = Tally(config.score), Stopwatch()
    for scan, truth in scans:
        with clock:
            estimates = tracker.process(scan)
        tally.add(scan.time, estimates, range(truth.shape[1]), truth)
    return tally.figures(since) | {CPU: clock.milliseconds}


def faulty_radio(scene, run):
    return open_loop(run.config("radio"), scene.scans(run.seed), scene.seconds / 2)


def crowd(count, kind, run):
    scene, own = Crowd(count, run.seed), {"filter.type": kind, "score.cutoff": 20, "seed": run.seed}
    return open_loop(with_overrides(scene.config, own | run.changes), scene.scans(60), 0.0)


def many_tags(count, run):
    """A robot drives a circle for 15 s, and polls each of these tags once a second."""
    config, rng = run.config("radio"), np.random.default_rng(run.seed)
    tracker, clock = Tracker(config, stream(run.seed, "filter")), Stopwatch()
    tags = rng.uniform(-10, 10, (count, 2))
    for poll in range(15 * count):
        time, tag = poll / count, poll % count
        pose = Pose(4 * np.cos(time / 8), 4 * np.sin(time / 8))
        reading = rng.normal(np.hypot(*(tags[tag] - pose[:2])), 0.15, 1)
        with clock:
            estimates = tracker.process(Scan(time, pose, reading, tags=(str(tag),)))
    errors = [np.hypot(*(estimate.position - tags[int(estimate.tag)])) for estimate in estimates]
    return {ERROR: np.median(errors), CPU: clock.milliseconds, "tracks": len(estimates)}


def collars(policy, run):
    """A drone at 5 m/s seeks five collars for ten minutes. It is not told their path loss."""
    places = np.random.default_rng(run.seed).uniform(25, 475, (5, 2))
    world = {"world.targets": np.hstack([places, 0 * places]).ravel(), "planner.policy": policy}
    return closed_loop("rssi", COLLARS | world, run)


def rows():
    def steered(name, config, settings, runs, quick_runs):
        error = SETTLED if config in ("paper", "default") else OSPA
        return Row(name, error, partial(closed_loop, config, settings), runs, quick_runs)

    for policy in ("renyi", "lawnmower"):
        own, is_quick = {"planner.policy": policy}, policy == "renyi"
        yield Row(f"plans/{policy}", OSPA, partial(floor_plan, policy), 10, 1)
        yield steered(f"field/{policy}", "radio", FIELD | own, 3, is_quick)
    for policy in ("renyi", "lookahead"):
        yield steered(f"room/{policy}", "room", {"planner.policy": policy}, 8, policy == "renyi")
    for name, runs in (("room", 4), ("building", 2)):
        for fusion in ("central", "peer"):
            own = {"robot.count": 3, "team.fusion": fusion, "world.steps": 300}
            yield steered(f"three/{name}/{fusion}", name, own, runs, 0)
    yield steered("building/renyi", "building", {}, 10, 0)
    yield steered("building/parked", "building", PARKED, 10, 0)
    yield steered("crowded/lidar", "building", CROWDED, 200, 2)
    yield steered("crowded/sonar", "sonar", CROWDED | BUILDING_ROBOT, 50, 1)

    for policy in ("renyi", "kl", "random", "pent"):
        yield steered(f"paper/{policy}", "paper", {"planner.policy": policy}, 100, 10)
    for kind in ("phd", "cphd", "lmb"):
        yield steered(f"default/{kind}", "default", {"filter.type": kind}, 50, 10)
    yield steered("default/lookahead", "default", {"planner.policy": "lookahead"}, 20, 2)
    yield steered("default/no-learning", "default", {"filter.learning": False}, 50, 5)
    for kind, runs in (("phd", 30), ("lmb", 15)):
        own = {"filter.type": kind, "sensors.main.clutter": 50}
        yield steered(f"default/clutter-50/{kind}", "default", own, runs, 1)
    for kind in ("phd", "cphd"):
        own = {"filter.type": kind, "sensors.main.detection_probability": 0.7}
        yield steered(f"default/detection-0.7/{kind}", "default", own, 30, 2)
    world = {f"world.{key}": value for key, value in TRUE_SENSOR.items()}
    for key, values in WRONG.items():
        for value in values:
            own = world | {f"sensors.main.{key}": value}
            yield steered(f"wrong/{key}={value}", "default", own, 25, 2)

    for name, scene in SCENES.items():
        for ids in ("tagged", "untagged"):
            measure = partial(faulty_radio, replace(scene, labelled=ids == "tagged"))
            yield Row(f"radio/{ids}/{name}", "OSPA (m), second half", measure, 3, 1)
    for policy in ("renyi", "random"):
        yield Row(f"rssi/collars/{policy}", SETTLED, partial(collars, policy), 10, 0)
    for count in (10, 1000):
        yield Row(f"tags/{count}", "median (m)", partial(many_tags, count), 1, count == 10)
    for count in (10, 50):
        for kind in ("lmb", "phd"):
            yield Row(f"crowd/{count}/{kind}", OSPA, partial(crowd, count, kind), 5, 3)
