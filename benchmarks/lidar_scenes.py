"""Scenes with nobody in them, as lists of (time, sweep, pose), and ways to make them harder."""

import cmath
from dataclasses import fields, replace

import numpy as np
from lidar_walkers import bearings, has_return, returns

from phd_sensor_control.config import load_config
from phd_sensor_control.models.geometry import Pose, wrap_angle
from phd_sensor_control.sensing.lidar import Sweep
from phd_sensor_control.sensing.messages import seconds
from phd_sensor_control.simulation.lidar import SimulatedLidar
from phd_sensor_control.simulation.people import Crowd
from phd_sensor_control.simulation.scenery import build_scenery
from phd_sensor_control.simulation.shapes import Shapes

TURN_RATE = 1.0  # rad/s


def as_sweep(message):
    sweep = Sweep(**{field.name: getattr(message, field.name) for field in fields(Sweep)})
    return replace(sweep, ranges=np.array(sweep.ranges, dtype=float))


def read_sweeps(bag, topic):
    messages = map(bag.message, bag.records([topic]))
    return [(seconds(m.header.stamp), as_sweep(m), Pose(0.0, 0.0)) for m in messages]


def furnished_building(seed, duration, period=0.15, reach=10.0, **world):
    """A robot's tour of random rooms. It goes where a simulated person would."""
    layout = {"rooms": 4, "furniture": 14, "people": 1, "pause": 2, "walking_speed": 0.5, **world}
    settings = {f"world.{key}": value for key, value in layout.items()}
    config = load_config("lidar", {"area.x": [-11, 11], "area.y": [-8, 8], **settings})
    scenery, rng = build_scenery(config, seed), np.random.default_rng(seed)
    crowd, lidar = (
        Crowd(config.world, scenery, seed),
        SimulatedLidar(config.world, period, limits=(0.1, reach)),
    )
    robot = crowd.people[0]
    pose, frames = Pose(robot.position.real, robot.position.imag, robot.heading), []
    for step in range(1, round(duration / period) + 1):
        crowd.advance(period, Shapes())
        turn = np.clip(
            wrap_angle(robot.heading - pose.yaw), -TURN_RATE * period, TURN_RATE * period
        )
        start, pose = pose, Pose(robot.position.real, robot.position.imag, pose.yaw + turn)
        message = lidar.sweep(step * period, (start, pose), scenery.solids, lambda _: Shapes(), rng)
        stamped = pose if np.isclose(message.stamp, step * period) else start
        frames.append((message.stamp, as_sweep(message), stamped))
    return frames


def with_glass_and_doors(frames, rng, count):
    """Panes beside the path, which glint at some angles, and swinging doors."""
    panes, doors = [], []
    for index in rng.integers(len(frames) - 10, size=count):
        (_, sweep, pose), later = frames[index], frames[index + 10][2]
        along = cmath.exp(1j * np.arctan2(later.y - pose.y, later.x - pose.x))
        middle = complex(pose.x, pose.y) + 1j * along * rng.choice([-1, 1]) * rng.uniform(0.7, 3)
        # Bars and frames also throw light back at a slant.
        for slant in (0.0, rng.uniform(-1.2, 1.2), rng.uniform(-1.2, 1.2)):
            panes.append((middle - 5 * along, 10 * along, slant, rng.uniform(0.01, 0.07)))
        leaf = rng.uniform(0.7, 1.0) * cmath.exp(2j * np.pi * rng.random())
        if len(hinges := returns(sweep, pose)):
            doors.append((rng.choice(hinges), leaf, rng.uniform(0.3, 1.0)))
    changed = []
    for time, sweep, pose in frames:
        lidar, rays = complex(pose.x, pose.y), np.exp(1j * (bearings(sweep) + pose.yaw))
        swung = [
            (hinge, leaf * np.exp(1j * np.clip(1.5 * np.sin(rate * time), -0.8, 0.8)), 0.0, np.inf)
            for hinge, leaf, rate in doors
        ]
        ranges = sweep.ranges.copy()
        nearest = np.where(has_return(sweep), ranges, sweep.range_max)
        for start, side, slant, glint in panes + swung:
            slants = side * rays.conj() + 1e-12j
            depths = ((lidar - start) * side.conjugate()).imag / slants.imag
            shares = ((lidar - start) * rays.conj()).imag / slants.imag
            hit = (depths > 0.4) & (depths < nearest) & (shares > 0) & (shares < 1)
            off = np.arctan(slants.real / slants.imag) - slant + rng.normal(0, 0.03)
            hit &= np.abs(off) < glint * max(rng.uniform(-0.3, 1.5), 1e-6)
            noise = rng.normal(0, 0.012, hit.sum()) + rng.normal(0, 0.02)
            nearest[hit] = ranges[hit] = depths[hit] + noise
        changed.append((time, replace(sweep, ranges=ranges), pose))
    return changed


def with_poor_returns(frames, rng):
    """With more noise, and surfaces that are dark or shiny."""
    noise, dropouts = rng.choice([0, 0.001, 0.003]), rng.choice([0, 0, 0.05, 0.25])
    fade, gloss = rng.choice([np.inf, 12, 6, 3]), rng.choice([-np.inf, -0.3, 0.3])
    patches = rng.normal(0, 1.2, 4) + 1j * rng.normal(0, 1.2, 4)
    changed = []
    for time, sweep, pose in frames:
        hit, ranges = has_return(sweep), sweep.ranges.copy()
        depths, rays = ranges[hit], np.exp(1j * bearings(sweep)[hit])
        if len(depths) > 4:
            # An echo weakens with distance and slant, and more on some surfaces than on others.
            points = depths * rays
            chords = np.roll(points, 2) - np.roll(points, -2)
            facing = np.where(np.abs(chords) < 1.5, np.abs(np.sin(np.angle(chords / rays))), 0.7)
            places = points * cmath.exp(1j * pose.yaw) + complex(pose.x, pose.y)
            texture = np.sin((places[:, None] * patches).real).sum(axis=1) / 3
            strength = (facing + 0.05) * np.exp(texture + rng.normal(0, 0.25, len(depths)))
            # Glass answers only where the beam meets it squarely.
            strength[(texture < gloss) & (facing < rng.uniform(0.98, 1.0))] = 0.0
            lost = (depths / fade > strength) | (rng.random(len(depths)) < dropouts)
            ranges[hit] = np.where(
                lost, np.inf, depths + rng.normal(0, noise * depths**2).clip(-0.2, 0.2)
            )
        changed.append((time, replace(sweep, ranges=ranges), pose))
    return changed


def with_rocking(frames, rng):
    """A lidar that pitches cuts far things at other heights, where they are elsewhere or absent.

    Beams that dip also come back from the floor now and then.
    """
    waves = rng.normal(0, 2, (2, 4, 1)) + 1j * rng.normal(0, 2, (2, 4, 1))
    rates, depth, gaps = rng.normal(0, 3, (2, 4, 1)), rng.uniform(0, 0.07), rng.uniform(0, 0.3)
    floor, strikes, changed = rng.uniform(0, 7, 4), rng.choice([0, 0.3, 2]), []
    for time, sweep, pose in frames:
        hit, ranges = has_return(sweep), sweep.ranges.copy()
        shifts, heights = np.sin((waves * returns(sweep, pose)).real + rates * time).sum(axis=1) / 2
        depths = ranges[hit] * (1 + depth * shifts)
        ranges[hit] = np.where(np.abs(heights) * gaps * depths > 0.5, np.inf, depths)
        for way in rng.choice(floor, rng.poisson(strikes)):
            distance = rng.normal(2.5 + way / 3, 0.3)
            off = wrap_angle(bearings(sweep) + pose.yaw - rng.normal(way, 0.15)) * distance
            struck = (np.abs(off) < rng.exponential(0.07)) & (ranges > distance)
            ranges[struck] = rng.normal(distance, 0.03, struck.sum())
        changed.append((time, replace(sweep, ranges=ranges), pose))
    return changed


def with_doubled_returns(frames):
    """As from a driver that copies each return into an empty beam beside it."""
    return [
        (time, replace(s, ranges=np.where(has_return(s), s.ranges, np.roll(s.ranges, 1))), pose)
        for time, s, pose in frames
    ]


def with_pose_errors(frames, rng):
    """The jitter and drift of scan matching."""
    errors = rng.normal(
        0, rng.exponential(0.8) * np.array([0.01, 0.01, 0.004]), (2, len(frames), 3)
    )
    errors = errors[0] + errors[1].cumsum(axis=0) / 4
    return [(t, s, Pose(*(pose + e))) for (t, s, pose), e in zip(frames, errors, strict=True)]
