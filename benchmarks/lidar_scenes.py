"""Scenes with nobody in them, as lists of (time, sweep, pose), and ways to make them harder."""

import cmath
from dataclasses import fields, replace

import numpy as np
from lidar_walkers import bearings, has_return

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


def as_another_lidar(frames, rng, strides):
    """Perhaps mirrored, with fewer beams, more noise, and surfaces that are dark or shiny."""
    stride, sign = rng.choice(strides), rng.choice([-1, 1])
    noise, dropouts = rng.choice([0, 0.001, 0.003]), rng.choice([0, 0, 0.05, 0.25])
    fade, patches = (
        rng.choice([np.inf, 12, 6, 3]),
        rng.normal(0, 1.2, 4) + 1j * rng.normal(0, 1.2, 4),
    )
    gloss = rng.choice([-np.inf, -0.3, 0.3])
    changed = []
    for time, sweep, pose in frames:
        sweep = replace(
            sweep, angle_increment=sweep.angle_increment * stride, ranges=sweep.ranges[::stride]
        )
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
        sweep = replace(
            sweep,
            angle_min=sign * sweep.angle_min,
            angle_increment=sign * sweep.angle_increment,
            ranges=ranges,
        )
        changed.append((time, sweep, Pose(pose.x, sign * pose.y, sign * pose.yaw)))
    return changed
