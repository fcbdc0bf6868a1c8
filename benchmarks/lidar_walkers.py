"""Simulated people, drawn into a real lidar's sweeps: exact truth among real clutter.

Each roams between random places that the lidar found free, stops for ten seconds at some of them,
and keeps clear of the scene, the robot and the others. Paths cross and pass behind things.
"""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.spatial import cKDTree

from phd_sensor_control.sensing.lidar.plane import as_rows, place, seen_from
from phd_sensor_control.simulation.shapes import Shapes

STOP, STOP_CHANCE = 10.0, 0.2
SHORTEST_STRETCH = 1.0  # m
CLEARANCE = 0.35  # m from a walker's centre to any real return
PASSING = 0.55  # m from a walker's centre to another's, or to the lidar
STRIDE, SWING, HIP = 1.3, (0.1, 0.35), 0.1  # m


@dataclass(frozen=True)
class Look:
    """How the lidar sees a drawn person."""

    torso: bool = False
    noise: float = 0.015
    dropouts: float = 0.1
    """The share of beams on a person that never come back."""
    fade: float = np.inf
    """Metres at which dark trousers swallow half of all looks at a leg."""


def bearings(sweep):
    if hasattr(sweep, "angles"):  # Straightening has left them uneven.
        return sweep.angles
    return sweep.angle_min + sweep.angle_increment * np.arange(len(sweep.ranges))


def has_return(sweep):
    return (sweep.ranges > max(sweep.range_min, 0)) & (sweep.ranges < sweep.range_max)


def returns(sweep, pose):
    hit = has_return(sweep)
    return place(sweep.ranges[hit] * np.exp(1j * bearings(sweep)[hit]), pose)


def plan_walks(frames, rng, spacing=8.0, least=3, paces=(0.5, 1.5), roaming=4.0):
    """Positions (walkers, frames) as x + iy, for frames of (time, sweep, pose).

    There is a walker for each `spacing` metres of the lidar's path, who stays within `roaming`.
    """
    times = np.array([time for time, _, _ in frames])
    path = np.array([complex(pose.x, pose.y) for _, _, pose in frames])
    ends = [returns(sweep, pose) for _, sweep, pose in frames]
    origins, ends = np.repeat(path, [len(e) for e in ends]), np.concatenate(ends)
    scene = cKDTree(as_rows(ends).T)
    free = rng.choice(origins + rng.random(len(ends)) * (ends - origins), 5000)
    free = free[scene.query(as_rows(free).T)[0] > CLEARANCE]

    driven = np.append(0, np.cumsum(np.abs(np.diff(path))))
    count = max(least, round(driven[-1] / spacing))
    walks = [path]
    for home in np.interp((np.arange(count) + 0.5) / count * driven[-1], driven, path):
        places = free[np.abs(free - home) < roaming]
        attempts = (
            _roam(times, places, scene, np.array(walks), paces, rng)
            for _ in range(5 if len(places) else 0)
        )
        walks += islice((walk for walk in attempts if walk is not None), 1)
    return np.array(walks[1:])


def _roam(times, places, scene, others, paces, rng):
    """One walk, or None where there is no room for it."""
    walk, pace = np.empty(len(times), dtype=complex), rng.uniform(*paces)
    corners, failures = [(rng.choice(places), times[0], False)], 0
    for _ in range(30 * round(times[-1] - times[0])):
        here, now, may_stop = corners[-1]
        stops = may_stop and not failures and rng.random() < STOP_CHANCE
        goal = here if stops else rng.choice(places)
        duration = STOP if stops else abs(goal - here) / pace
        during = (times >= now) & (times < now + duration)
        stretch = here + (goal - here) * (times[during] - now) / duration
        if (
            (stops or abs(goal - here) > SHORTEST_STRETCH)
            and (np.abs(others[:, during] - stretch) > PASSING).all()
            and (scene.query(as_rows(stretch).T)[0] > CLEARANCE).all()
        ):
            walk[during], failures = stretch, 0
            corners.append((goal, now + duration, not stops))
            if now + duration > times[-1]:
                return walk
        elif (failures := failures + 1) % 30 == 0:
            # A dead end: go back a corner, or start somewhere else.
            corners = corners[:-1] or [(rng.choice(places), times[0], False)]
    return None


def keep_company(frames, ahead, aside=0.0):
    """The walk of someone who stays so many metres further along the lidar's path."""
    path = np.array([complex(pose.x, pose.y) for _, _, pose in frames])
    driven = np.append(0, np.cumsum(np.abs(np.diff(path))))
    onwards = path[-1] + 5 * np.exp(
        1j * np.angle(path[-1] - np.interp(driven[-1] - 1, driven, path))
    )
    before, here, after = (
        np.interp(
            driven + ahead + more, np.append(driven, driven[-1] + 5), np.append(path, onwards)
        )
        for more in (-0.5, 0, 0.5)
    )
    return here + 1j * aside * np.exp(1j * np.angle(after - before))


def draw(frames, walks, look, rng):
    """The frames with the walkers in them, and the returns (walkers, frames) on each."""
    steps = np.diff(walks, axis=1, prepend=2 * walks[:, :1] - walks[:, 1:2])
    moving = np.abs(steps) > 0.005
    last_moved = np.maximum.accumulate(moving * np.arange(len(frames)), axis=1)
    headings = np.exp(1j * np.angle(np.take_along_axis(steps, last_moved, axis=1)))
    phases = 2 * np.pi * (np.cumsum(np.abs(steps), axis=1) / STRIDE + rng.random((len(walks), 1)))
    swings = rng.uniform(*SWING, (len(walks), 1))
    feet = (swings * moving * np.sin(phases) + 1j * HIP) * headings
    radii = rng.uniform(0.045, 0.08, len(walks))
    if look.torso:
        feet, radii = 0.08j * headings, 2.4 * radii

    no_return = np.inf if any(np.isinf(sweep.ranges).any() for _, sweep, _ in frames) else 0.0
    drawn, counts = [], np.zeros(walks.shape, dtype=int)
    for k, (time, sweep, pose) in enumerate(frames):
        ranges, angles = sweep.ranges.copy(), bearings(sweep)
        nearest = np.where(has_return(sweep), ranges, sweep.range_max)
        owners = np.full(len(ranges), -1)
        legs = seen_from(walks[:, k, None] + feet[:, k, None] * np.array([1, -1]), pose).ravel()
        for leg in np.flatnonzero(np.abs(legs) < sweep.range_max):
            disc = np.array([[legs[leg].real, legs[leg].imag, radii[leg // 2]]])
            depths = Shapes(discs=disc).cast(np.zeros((2, 1)), angles)
            owners[depths < nearest] = leg
            nearest = np.minimum(nearest, depths)
        hit = owners >= 0
        faded = rng.random(len(legs)) > 1 / (1 + (np.abs(legs) / look.fade) ** 2)
        lost = hit & (faded[owners] | (rng.random(len(ranges)) < look.dropouts))
        ranges[hit] = nearest[hit] + rng.normal(0, look.noise, hit.sum())
        ranges[lost] = no_return
        counts[:, k] = np.bincount(owners[hit & ~lost] // 2, minlength=len(walks))
        drawn.append((time, replace(sweep, ranges=ranges), pose))
    return drawn, counts
