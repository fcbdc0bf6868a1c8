"""Links each body to what it was in the last sweeps, and sums up that past as cues.

Everything of a person's size has a tracklet, furniture too, so that a walker who passes out of
sight cannot hand their past on to a chair. Tracklets have no ids: tracks are the filter's.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...models.geometry import Array, Pose
from .cues import Cues
from .foreground import FAMILIAR, FRESH, TORSO, Parts
from .memory import passes
from .plane import place, seen_from
from .segments import pair_up
from .sweep import Beams, sector

RECALL_TIME = 1.5
"""Seconds for which a sweep counts in a tracklet's cues."""
GLANCE, _STEP_TIME = 0.06, 0.5
"""Seconds over which a fast lidar's sweeps make one look, and over which a leg swings."""
_STRIDE = 0.5
"""Metres from a person's expected centre to a foot."""
_LONG_STRIDE = 1.4
"""Times `merge_distance` that a person's legs may be apart."""
_SPEED, _SWERVE = 1.5, 0.7
"""m/s at which a newcomer, and someone whose velocity is known, may leave the expected place."""
_SAME_PLACE = 0.2
"""Metres. Furniture seems to shift by less as the view changes."""
_SAME_SURFACE = 0.1
_MOST_MISSED, _LONGEST_MISS = 1.2, 0.3
"""Seconds of sweeps without it that end a tracklet, and the most that one sweep counts."""
_HIDDEN_MISS = 0.1
"""What a sweep counts that cannot show a person's place."""
_CUES = 35
"""Of one sweep."""
_ROW = np.dtype(
    [
        ("position", complex),  # Places are in the frame of the lidar's odometry.
        ("velocity", complex),
        ("origin", complex),
        ("haunt", complex),  # Its mean place of late.
        ("anchor", complex),  # It follows in steps of _SAME_PLACE.
        ("footprint", complex, 2),  # A return on each part, when it was at the anchor.
        ("paths", float, 3),  # Metres gone: in all, onto free ground, and off what is free now.
        ("born", float),
        ("seen", float),
        ("missed", float),
        ("sightings", float),
        ("novelty", float),
        ("recalled", float, (2, _CUES)),  # Means over GLANCE and over RECALL_TIME.
        ("log_odds", float),
        ("is_person", bool),
        ("is_tracked", bool),
        ("shown", complex),  # Where it last looked like a person.
        ("told", float),  # The log-odds that the filter has had, of sweeps that are recalled.
        ("credit", float),  # And of those before.
    ]
)


class Tracklets:
    def __init__(self, merge_distance: float) -> None:
        self.rows = np.zeros(0, _ROW)
        self.interval = np.inf
        """Seconds between the last two sweeps."""
        self._merge_distance = merge_distance
        self._time, self._lidar, self._lidar_velocity = -np.inf, 0j, 0j

    def recognise(self, places: Array) -> None:
        """The filter has tracks at these places."""
        rows = self.rows
        # Whoever was reported comes before the furniture beside them.
        reach = np.where(rows["is_person"], 2 * _STRIDE, _SAME_PLACE)
        rows["is_tracked"] &= rows["is_person"]
        rows["is_tracked"][_assign(np.abs(places[:, None] - rows["position"]) / reach)[1]] = True

    def link(self, parts: Parts, beams: Beams, pose: Pose, time: float) -> tuple[Array, Array]:
        """The sweep's bodies (B, 2) as indices into `parts`, and the row of each."""
        interval, lidar = max(time - self._time, 1e-3), complex(pose.x, pose.y)
        surprise = (lidar - self._lidar) / interval - self._lidar_velocity
        self._lidar_velocity -= np.expm1(-interval / _STEP_TIME) * surprise
        self._time, self.interval, self._lidar = time, interval, lidar
        rows = self.rows[self.rows["missed"] < _MOST_MISSED]
        views, was_missed = seen_from(rows["position"], pose), rows["missed"] > 0
        is_hidden = rows["is_person"] & ~passes(beams.panorama[sector(views)], np.abs(views))
        rows["missed"] += min(interval, _LONGEST_MISS) * np.where(is_hidden, _HIDDEN_MISS, 1.0)

        centres, expected = place(parts.centres, pose), _expected(rows, time)
        speeds = np.where(rows["sightings"] > 1, _SWERVE, _SPEED)
        gates = _STRIDE + speeds * np.minimum(time - rows["seen"], max(interval, _STEP_TIME))
        gates[(rows["novelty"] < FAMILIAR) & ~rows["is_person"]] = 1.5 * _SAME_PLACE
        # People choose first, which keeps apart the legs of those who walk side by side.
        people = np.flatnonzero(rows["is_person"])
        takers, taken = self._take(parts, centres, rows[people], expected[people], gates[people])
        gates[people[takers]] = gates[people[was_missed[people]]] = 1e-9
        others = self._pair(parts, np.setdiff1d(np.arange(len(centres)), taken))
        found, waiting = _assign(np.abs(centres[others].mean(axis=1)[:, None] - expected) / gates)

        owners = np.full(len(others), -1)
        owners[found] = waiting
        is_new = owners < 0
        born = np.zeros(np.count_nonzero(is_new), _ROW)
        born["born"] = born["seen"] = time
        for name in ("position", "origin", "anchor"):
            born[name] = centres[others[is_new]].mean(axis=1)
        born["footprint"] = place(parts.surfaces[others[is_new]], pose)
        owners[is_new] = len(rows) + np.arange(len(born))
        self.rows = np.zeros(len(rows) + len(born), _ROW)
        self.rows[: len(rows)], self.rows[len(rows) :] = rows, born
        return np.vstack([taken, others]), np.concatenate([people[takers], owners])

    def _take(
        self, parts: Parts, centres: Array, people: Array, expected: Array, gates: Array
    ) -> tuple[Array, Array]:
        """Those of the people who find a torso or one or two legs, and these bodies."""
        if not len(people):
            return np.zeros(0, int), np.zeros((0, 2), int)
        # Someone who stood for a while before they were known has left marks in the memory.
        stood_there = np.abs(people["position"][:, None] - centres) < 1.5 * _SAME_PLACE
        stood_there &= (np.abs(people["velocity"]) < _SWERVE / 2)[:, None]
        reach = np.where(stood_there | (parts.novelty >= FAMILIAR), gates[:, None], 1e-9)
        gaps, is_leg = np.abs(expected[:, None] - centres), parts.widths < TORSO
        if len(people) > 1:
            # Each has room for two legs, so that someone who is hidden takes neither of another's.
            halves = np.arange(len(centres)).repeat(2 - is_leg)  # A torso counts as both.
            costs = np.where(gaps < reach, gaps / gates.max(), 1.0)[:, halves]
            slots, filled = _assign(costs.repeat(2, axis=0))
            owners = np.full(len(centres), -1)
            owners[halves[filled]] = slots // 2
            reach[is_leg & (owners >= 0) & (owners != np.arange(len(people))[:, None])] = 1e-9
        takers, firsts = _assign(gaps / reach)
        first = centres[firsts, None]
        fits = np.abs(first - centres) <= _LONG_STRIDE * self._merge_distance
        fits &= is_leg & is_leg[firsts, None]
        fits[:, firsts] = False
        # The other leg is on the other side of the body.
        across = expected[takers, None] + (expected[takers, None] - first) / 2
        lame, seconds = _assign(np.where(fits, np.abs(across - centres) / reach[takers], 1.0))
        bodies = np.column_stack([firsts, firsts])
        bodies[lame, 1] = seconds
        return takers, bodies

    def _pair(self, parts: Parts, free: Array) -> Array:
        """Bodies of these parts. Something new is not the second leg of something familiar."""
        centres, novelty = parts.centres[free], parts.novelty[free]
        is_leg, unlike = parts.widths[free] < TORSO, np.outer(novelty > FRESH, novelty < FAMILIAR)
        near = np.abs(centres[:, None] - centres) <= self._merge_distance
        pairs = pair_up(centres, near & np.outer(is_leg, is_leg) & ~(unlike | unlike.T))
        return np.asarray(free[pairs])

    def observe(
        self, rows: Array, parts: Parts, bodies: Array, looks: Cues, beams: Beams, pose: Pose
    ) -> Cues:
        """Move these rows, in place, to their bodies, of which `looks` has this sweep's cues.

        Returns those cues, their recent means, and the cues of each walk.
        """
        time, centres = self._time, place(parts.centres[bodies].mean(axis=1), pose)
        intervals, expected = time - rows["seen"], _expected(rows, time)
        left = _left_behind(seen_from(rows["footprint"], pose), beams)
        crowd = np.abs(centres[:, None] - self.rows["position"]) < 2 * _STRIDE
        looks = looks | left | {"log surprise": np.log(0.01 + np.abs(centres - expected))}
        looks["log crowd"] = np.log1p(crowd.sum(axis=1))
        # One leg swings a stride about the body.
        is_one_leg = ~looks["two legs"] & (parts.widths[bodies[:, 0]] < TORSO)
        trust = np.exp(-intervals / _STEP_TIME) * (rows["is_person"] & is_one_leg)
        centres += np.minimum(trust, 0.5) * (expected - centres)

        rows["sightings"] += 1
        spans = np.array([GLANCE, RECALL_TIME, _STEP_TIME])[:, None]
        shares = np.maximum(-np.expm1(-intervals / spans), 1 / rows["sightings"])
        now = np.array(list(looks.values())).T
        rows["recalled"] += shares[:2].T[:, :, None] * (now[:, None] - rows["recalled"])
        rows["haunt"] += shares[1] * (centres - rows["haunt"])
        velocities = (centres - rows["position"]) / np.maximum(intervals, 1e-3)
        rows["velocity"] += shares[2] * (velocities - rows["velocity"])
        rows["position"], rows["seen"], rows["missed"] = centres, time, 0.0
        rows["novelty"] = parts.novelty[bodies].max(axis=1)

        steps = np.abs(centres - rows["anchor"])
        moved, cleared = steps > _SAME_PLACE, left["left free"] + left["left silent"] / 2
        kinds = np.column_stack([np.ones(len(rows)), looks["change"] > 0, cleared])
        rows["paths"] += kinds * (moved * np.minimum(steps, _STRIDE))[:, None]
        rows["anchor"][moved] = centres[moved]
        rows["footprint"][moved] = place(parts.surfaces[bodies[moved]], pose)

        names = [*looks, *(f"mean {name}" for name in looks)]
        recalled = dict(zip(names, rows["recalled"].reshape(len(rows), -1).T, strict=True))
        return recalled | self._walk(rows) | {"log interval": np.log(intervals.clip(0.05, 2.0))}

    def _walk(self, rows: Array) -> Cues:
        position, velocity, paths = rows["position"], rows["velocity"], rows["paths"].T
        gone, age = np.abs(position - rows["origin"]), self._time - rows["born"]
        sight = np.exp(-1j * np.angle(position - self._lidar))
        moves = np.log(0.03 + np.minimum(np.abs([velocity, position - rows["haunt"], gone]), 2.5))
        lengths = np.sqrt(np.minimum(paths, 3))
        shares = np.minimum(np.array([gone, *paths[1:]]) / (paths[0] + _SAME_PLACE), 1)
        return {
            **dict(zip(("log speed", "log off its haunt", "log gone"), moves, strict=True)),
            **dict(zip(("path", "new path", "cleared path"), lengths, strict=True)),
            **dict(zip(("straightness", "new share", "cleared share"), shares, strict=True)),
            # A glint on glass keeps pace with the lidar, square to its line of sight.
            "relative speed": np.minimum(np.abs(velocity - self._lidar_velocity), 2),
            "radial speed": np.minimum(np.abs((velocity * sight).real), 2),
            "log pace": np.log(0.1 + gone / (age + 0.3)),
            "root age": np.sqrt(np.minimum(age, 2 * RECALL_TIME)),
            "youth": 1 / np.minimum(rows["sightings"], 10),
        }


def _expected(rows: Array, time: float) -> Array:
    """A course is held for about a second."""
    return np.asarray(rows["position"] + rows["velocity"] * np.tanh(time - rows["seen"]))


def _left_behind(footprints: Array, beams: Beams) -> Cues:
    """The share of each footprint (B, 2) that is seen through, silent, or still filled."""
    depths, distances = beams.panorama[sector(footprints)], np.abs(footprints)
    silent, filled = np.isinf(depths), np.abs(depths - distances) < _SAME_SURFACE
    shares = np.mean([passes(depths, distances) & ~silent, silent, filled], axis=2)
    return dict(zip(("left free", "left silent", "left filled"), shares, strict=True))


def _assign(gaps: Array) -> tuple[Array, Array]:
    """Rows and columns that are nearest on the whole, among those whose gaps are below 1."""
    rows, columns = linear_sum_assignment(np.minimum(gaps, 1.0) ** 2)
    near = gaps[rows, columns] < 1
    return rows[near], columns[near]
