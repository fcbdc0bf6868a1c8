"""People for the classifier to learn from, with real legs or drawn ones, set into any sweeps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from lidar_walkers import has_return, keep_company, returns
from scipy.ndimage import uniform_filter1d
from scipy.spatial import cKDTree

from phd_sensor_control.sensing.lidar.plane import as_rows, place, seen_from

PERSON, UNKNOWN, CLUTTER = 1, 0, -1
ACROSS = np.linspace(-1, 1, 11)
"""Where an outline is sampled, from one edge to the other."""
NEAREST = 0.25  # m from the lidar
CLEARANCE, ROOM_TO_STAND = 0.28, 0.8  # m from a person's centre to any real return
PACES = (0.45, 0.13, 0.42)
"""The shares of people who only stand, who dawdle, and who walk."""


class Outline(NamedTuple):
    radius: float
    depths: np.ndarray
    """Behind the centre, at `ACROSS`."""

    @classmethod
    def of_disc(cls, radius):
        return cls(radius, -radius * np.sqrt(1 - ACROSS**2))

    @classmethod
    def of_returns(cls, points):
        """Of those on a real leg, in the order of their beams."""
        turned = points * np.exp(-1j * np.angle(points.mean()))
        radius = np.ptp(turned.imag) / 2 * len(points) / (len(points) - 1)
        depths = np.interp(ACROSS, np.linspace(-1, 1, len(points)), turned.real)
        return cls(radius, depths - depths.mean() - np.pi / 4 * radius)


def plan_people(frames, rng):
    """Positions (people, frames) of some who walk, dawdle, stand or keep the robot company."""
    times = np.array([time for time, _, _ in frames])
    path = np.array([complex(pose.x, pose.y) for _, _, pose in frames])
    seen = [returns(sweep, pose) for _, sweep, pose in frames]
    scene = cKDTree(as_rows(np.concatenate(seen[::3])).T, balanced_tree=False)
    walks, count = [path], rng.integers(1, 7)
    if rng.random() < 0.15:
        walks.append(keep_company(frames, *rng.choice([(1, 0), (2, 0), (0.2, 0.7), (0.5, -0.7)])))
    for k in rng.integers(len(frames), size=6 * count):
        # Each is in view at some time.
        _, sweep, pose = frames[k]
        beam, distance = rng.integers(len(sweep.ranges)), 0.45 + rng.exponential(2.5)
        there = place(distance * np.exp(1j * sweep.angles[beam]), pose)
        pace = rng.choice([0, rng.uniform(0.1, 0.5), rng.uniform(0.5, 1.7)], p=PACES)
        is_free = _is_clear(there, scene, CLEARANCE if pace else ROOM_TO_STAND)
        if distance > min(sweep.ranges[beam], sweep.range_max) or not is_free:
            continue
        course = np.exp(1j * rng.choice([pose.yaw, pose.yaw + np.pi, rng.uniform(0, 7)]))
        if not pace:  # Those who stand together face the lidar, side by side.
            course = np.exp(1j * (np.angle(there - path[k]) + rng.normal(0, 0.4)))
        later = _wander(there, course, times[k:] - times[k], pace, scene, rng)
        earlier = _wander(there, -course, times[k] - times[:k], pace, scene, rng)
        walk = np.append(earlier, later)
        abreast = 1j * course * rng.uniform(0.5, 0.8) * np.array([[0], [1], [-1]])
        for own in walk + abreast[: rng.choice([1, 2, 3], p=[0.7, 0.18, 0.12])]:
            if np.abs(np.array(walks) - own).min() > 0.4 and _is_clear(own, scene).mean() > 0.9:
                walks.append(own)
        if len(walks) > count:
            break
    return np.array(walks)[1:]


def _is_clear(places, scene, clearance=CLEARANCE):
    return np.isinf(scene.query(as_rows(np.array(places)).T, distance_upper_bound=clearance)[0])


def _wander(start, course, times, pace, scene, rng):
    """Straight stretches, which are shorter for the slow, with turns and pauses between them."""
    corners = [(0.0, start)]
    while pace and corners[-1][0] < times.max(initial=0.0):
        now, here = corners[-1]
        ahead = here + course * np.arange(0, 0.2 + rng.exponential(5 * pace**2), 0.1)
        there = ahead[max(np.append(_is_clear(ahead, scene), False).argmin() - 1, 0)]
        corners.append((now + 0.05 + abs(there - here) / pace, there))
        if there != here and rng.random() < 0.3:
            corners.append((corners[-1][0] + rng.exponential(4.0), there))
        course *= np.exp(1j * rng.normal(0, 1.2))
    return np.interp(times, *zip(*corners, strict=True))


def _feet(times, walk, facing, rng):
    """(2, frames) They swing while the person walks, and rest in a new stance at each stop."""
    steps = np.gradient(walk)
    speeds = np.abs(steps) / np.gradient(times)
    moving = speeds > 0.05
    last_moved = np.maximum.accumulate(moving * np.arange(len(walk)))
    headings = np.exp(1j * np.where(moving[last_moved], np.angle(steps[last_moved]), facing))
    strides = rng.uniform(0.8, 1.2) * (0.4 + 0.7 * speeds.clip(0, 1.6))
    phases = 2 * np.pi * (np.cumsum(np.abs(steps) / strides) + rng.random())
    swings = strides * rng.uniform(0.1, 0.25) * np.sin(phases)
    stances = rng.normal(0, 0.06, len(walk)) + 1j * rng.uniform(0.09, 0.19, len(walk))
    offsets = np.where(moving, swings + 1j * rng.uniform(0.07, 0.13), stances[last_moved])
    second = max(round(1 / np.median(np.diff(times))), 1)
    sway = uniform_filter1d(rng.normal(0, np.sqrt(second), (2, 2, len(walk))), second)
    fidget = rng.choice([0, 0.005, 0.01, 0.025]) * (sway[0] + 1j * sway[1])
    return walk + np.outer([1, -1], offsets * headings) + fidget


def _limbs(times, walk, lidar, real_legs, are_torsos, rng):
    """The place and the outline, at each time, of each leg or half of a torso."""
    feet = _feet(times, walk, np.angle(lidar - walk[0]) + rng.normal(0, 0.6), rng)
    if are_torsos:
        feet = walk + 0.08 * np.exp(1j * np.angle(feet - walk))
        return [(foot, [Outline.of_disc(rng.uniform(0.11, 0.2))] * len(walk)) for foot in feet]
    if rng.random() < 0.15:
        # A low lidar sees shoes, which are long from the side.
        turns = rng.uniform(0, 7, (2, 1)) + np.abs(np.gradient(feet, axis=1)).cumsum(axis=1) * 4
        radii, shape = 0.04 + rng.uniform(0.03, 0.1) * np.sin(turns) ** 2, Outline.of_disc(0.03)
        slants = rng.normal(0, 0.03) * ACROSS
        return [
            (foot, [Outline(radius, shape.depths + slants) for radius in own])
            for foot, own in zip(feet, radii, strict=True)
        ]
    if rng.random() < 0.3:
        outlines = [Outline.of_disc(rng.uniform(0.04, 0.08))] * len(walk)
        return [(foot, outlines) for foot in feet]
    # A leg looks different after each few centimetres, as in the recording that it comes from.
    looks = np.cumsum(np.abs(np.gradient(walk)) > 0.02) + rng.integers(len(real_legs))
    size = rng.uniform(0.5, 1.15)
    return [
        (
            foot,
            [Outline(size * r, size * d) for r, d in (real_legs[k] for k in own % len(real_legs))],
        )
        for foot, own in zip(feet, (2 * looks, 2 * looks + 1), strict=True)
    ]


def set_in(frames, walks, real_legs, rng):
    """The frames with these people in them, whose returns are marked."""
    times, are_torsos = np.array([time for time, _, _ in frames]), rng.random() < 0.12
    lidar = complex(*frames[len(frames) // 2][2][:2])
    limbs = [
        limb for walk in walks for limb in _limbs(times, walk, lidar, real_legs, are_torsos, rng)
    ]
    # Some show one leg only, as the other is darker or always just behind it.
    limbs = [limb for k, limb in enumerate(limbs) if k % 2 or rng.random() > 0.1]
    noise, dropouts = rng.exponential(0.007), rng.choice([0, 0.03, 0.1, 0.3])
    fade, strays = rng.choice([np.inf, np.inf, 10, 6, 4]), rng.choice([0, 0.1, 0.5])
    changed = []
    for k, (time, sweep, pose) in enumerate(frames):
        ranges, marks = sweep.ranges.copy(), sweep.marks.copy()
        nearest = np.where(has_return(sweep), ranges, sweep.range_max)
        rays = np.exp(-1j * sweep.angles)
        for places, outlines in limbs:
            centre, (radius, depths) = seen_from(places[k], pose), outlines[k]
            along = centre * rays
            hit = np.flatnonzero((np.abs(along.imag) < radius) & (along.real > NEAREST))
            found = along.real[hit] + np.interp(along.imag[hit] / radius, ACROSS, depths)
            hit, found = hit[found < nearest[hit]], found[found < nearest[hit]]
            if len(hit) > 2 and rng.random() < strays:
                edge = rng.choice([0, -1])
                found[edge] += rng.random() * min(nearest[hit[edge]] - found[edge], 0.5)
            nearest[hit], marks[hit] = found, PERSON
            # Dark trousers swallow whole looks at a leg.
            is_faded = rng.random() > 1 / (1 + (abs(centre) / fade) ** 2)
            lost = is_faded | (rng.random(len(hit)) < dropouts)
            ranges[hit] = np.where(lost, np.inf, found + rng.normal(0, noise, len(hit)))
        changed.append((time, replace(sweep, ranges=ranges, marks=marks), pose))
    return changed
