"""The scoreboard's rows for radios whose layout, rate and faults are drawn anew for each seed.

The `radio` example is told none of it. Fixed scenes miss the rare run that goes badly wrong.
"""

from functools import partial

import numpy as np
from scoring_rows import CPU, Row, Stopwatch, Tally

from phd_sensor_control import Pose, Scan, Tracker
from phd_sensor_control.randomness import stream

READINGS = 400
SPELL = 3.0  # s for which a path stays blocked


def wandering(rng, centre, radius, speed):
    rates, phases = speed / radius * rng.uniform([0.6, 0.85], [1.1, 1.5]), rng.uniform(0, 6.3, 2)
    return lambda time: centre + radius * np.sin(rates * time + phases)


def scans(has_anchors, has_ids, rng):
    """Each scan, with the tags' true places (2, K). Among anchors the tags may walk."""
    count, side, tags = rng.choice([4, 6]) if has_anchors else 1, rng.choice([6, 10, 16]), []
    for _ in range(rng.integers(1, 4)):
        centre = side * rng.uniform(-0.25, 0.25, 2) * rng.choice([1, 3])
        tags.append(wandering(rng, centre, side / 4, has_anchors * rng.choice([0, 0.5, 1])))
    rate, noise = rng.choice([10, 20, 40] if has_anchors else [3, 6, 10]), rng.uniform(0.03, 0.3)
    wild, blocked, offsets = rng.choice([0, 0.03]), rng.choice([0, 0, 0.2]), rng.choice([0, 0.1])
    offsets, excesses = rng.normal(0, offsets, count), np.zeros((count, len(tags)))
    angles = 2 * np.pi * (np.arange(count) + rng.uniform(-0.3, 0.3, count)) / count
    anchors = np.array([np.cos(angles), np.sin(angles), rng.uniform(1.5, 2.8, count)]).T
    anchors[:, :2] *= side / 2
    robot = wandering(rng, np.zeros(2), side / 4 + 1, 0.6)
    for poll in range(READINGS):
        time, (unit, tag) = poll / rate, divmod(poll % excesses.size, len(tags))
        if rng.random() < excesses.size / rate / SPELL:
            excesses[unit, tag] = (rng.random() < blocked) * (0.2 + rng.exponential(1.0))
        x, y, z = antenna = anchors[unit] if has_anchors else np.append(robot(time), 0.4)
        places = np.array([path(time) for path in tags])
        distance = np.linalg.norm(np.append(places[tag], 1.0) - antenna)
        reading = rng.normal(distance + offsets[unit] + excesses[unit, tag], noise, 1)
        if rng.random() < wild:
            reading = rng.uniform(0, 2 * distance, 1)
        names = {"tags": (str(tag),) if has_ids else None, "anchor": f"A{unit}" * has_anchors}
        yield Scan(time, Pose(x, y), reading, height=z, unit=unit, **names), places.T


def drawn(has_anchors, has_ids, run):
    config, rng = run.config("radio", {"score.cutoff": 2.0}), np.random.default_rng(run.seed)
    tracker = Tracker(config, stream(run.seed, "filter"))
    tally, clock = Tally(config.score), Stopwatch()
    for scan, truth in scans(has_anchors, has_ids, rng):
        with clock:
            estimates = tracker.process(scan)
        tally.add(scan.time, estimates, range(truth.shape[1]), truth)
    return tally.figures(tally.half_time) | {CPU: clock.milliseconds}


def rows():
    for layout in ("anchors", "robot"):
        for ids in ("tagged", "untagged"):
            measure = partial(drawn, layout == "anchors", ids == "tagged")
            yield Row(f"drawn/{layout}/{ids}", "OSPA (m), second half", measure, 40, 1)
