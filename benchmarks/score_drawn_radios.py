"""The scoreboard's rows for radios whose layout, rate and faults are drawn anew for each seed.

The `radio` example is told none of it. Fixed scenes miss the rare run that goes badly wrong.
"""

from functools import partial

import numpy as np
from scoring_rows import CPU, Row, Stopwatch, Tally

from phd_sensor_control import Pose, Scan, Tracker
from phd_sensor_control.config import config_from_flat
from phd_sensor_control.randomness import stream

READINGS = 400
CAMERA_AND_RADIO = {
    "preset": "radar",
    "sensors.radar.field_of_view": 6.28,
    "sensors.radar.max_range": 15,
    "sensors.radio.input": "range",
    "sensors.radio.returns": "one",
    "sensors.radio.max_range": 30,
}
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


def among_walls(rng):
    """One tag walks among anchors. Each wall that a path crosses makes its range too long."""
    count, walls, side = rng.choice([4, 6, 8, 10]), rng.choice([2, 4, 6]), rng.choice([10, 20, 40])
    floor = side * np.array([1, rng.uniform(0.4, 1)])
    anchors = rng.uniform(-0.5, 0.5, (count, 2))
    anchors[:4] = [[-1, -1], [1, -1], [1, 1], [-1, 1]] * rng.uniform(0.3, 0.5, (4, 2))
    anchors, middles = anchors * floor, rng.uniform(-0.4, 0.4, (walls, 2)) * floor @ [1, 1j]
    spans = rng.choice([1, 1j], walls) * side * rng.uniform(0.15, 0.4, walls)
    excesses, lasting = rng.uniform(0.2, 1.5, walls), rng.normal(size=count)
    walker, kept = wandering(rng, np.zeros(2), 0.4 * floor, 0.7), np.exp(-count / 30)
    for poll in range(READINGS):
        time, unit = poll / 10, poll % count
        place, anchor = walker(time), anchors[unit]
        # In a frame in which the path runs from 0 to 1, a wall crosses it or does not.
        path = (place - anchor) @ [1, 1j]
        first, second = (middles + [[-0.5], [0.5]] * spans - anchor @ [1, 1j]) / path
        crossing = first.real + (second - first).real * first.imag / (first - second).imag
        excess = excesses @ ((first.imag * second.imag < 0) & (crossing > 0) & (crossing < 1))
        lasting[unit] = rng.normal(kept * lasting[unit], np.sqrt(1 - kept**2))
        reading = np.hypot(abs(path), 1.0) + excess + (0.07 + 0.15 * excess) * lasting[unit]
        names = {"tags": ("0",), "anchor": f"A{unit}", "unit": unit}
        scan = Scan(time, Pose(*anchor), rng.normal(reading, 0.07, 1), height=2.0, **names)
        yield scan, place[:, None]


def late(rng):
    """As `scans` among anchors, with each anchor but the first up to 1.5 s late."""
    delays = np.append(0.0, rng.uniform(0, 1.5, 5) * rng.integers(2, size=5))
    made = list(scans(True, True, rng))
    truths, now = {scan.time: truth for scan, truth in made}, 0.0
    for scan, _ in sorted(made, key=lambda pair: pair[0].time + delays[pair[0].unit]):
        now = max(now, scan.time)
        yield scan, truths[now]


def carried(rng):
    """A robot sees one to three walkers, and ranges the first one's tag and one on a shelf."""
    people = [wandering(rng, rng.uniform(-3, 3, 2), 3, 0.7) for _ in range(rng.integers(1, 4))]
    robot, shelf = wandering(rng, np.zeros(2), 2, rng.choice([0.2, 0.5])), rng.uniform(-6, 6, 2)
    depth, detection, blocked = rng.choice([1, 1, 1.05]), rng.uniform(0.85, 1), rng.choice([0, 0.2])
    excess = 0.0
    for step in range(600):
        time, pose = step / 10, Pose(*robot(step / 10))
        truth = np.array([*(path(time) for path in people), shelf])
        offsets = (truth - pose[:2]) @ [1, 1j]
        seen = offsets[:-1][rng.random(len(people)) < detection]
        ranges, bearings = rng.normal(depth * abs(seen), 0.1), rng.normal(np.angle(seen), 0.03)
        yield Scan(time, pose, abs(ranges), bearings, sensor="radar"), truth.T
        if rng.random() < 0.1 / SPELL:
            excess = (rng.random() < blocked) * rng.uniform(0.3, 1.0)
        tag = -(step % 2)
        reading = rng.normal(abs(offsets[tag]) + excess * (not tag), 0.1, 1)
        yield Scan(time, pose, abs(reading), sensor="radio", tags=(str(tag),)), truth.T


def drawn(scene, settings, run):
    own = {"score.cutoff": 2.0} | settings
    config = config_from_flat(own | run.changes) if "preset" in own else run.config("radio", own)
    tracker = Tracker(config, stream(run.seed, "filter"))
    tally, clock = Tally(config.score), Stopwatch()
    for scan, truth in scene(np.random.default_rng(run.seed)):
        with clock:
            estimates = tracker.process(scan)
        tally.add(tracker.time, estimates, range(truth.shape[1]), truth)
    return tally.figures(tally.half_time) | {CPU: clock.milliseconds}


def rows():
    error = "OSPA (m), second half"
    for layout in ("anchors", "robot"):
        for ids in ("tagged", "untagged"):
            scene = partial(scans, layout == "anchors", ids == "tagged")
            yield Row(f"drawn/{layout}/{ids}", error, partial(drawn, scene, {}), 40, 1)
    reach = {"sensors.radio.max_range": 60}
    yield Row("drawn/walls", error, partial(drawn, among_walls, reach), 40, 1)
    yield Row("drawn/late", error, partial(drawn, late, {}), 40, 1)
    yield Row("drawn/carried", error, partial(drawn, carried, CAMERA_AND_RADIO), 40, 1)
