"""Something that may be a person, and what its past says about that.

The filter takes each scan's evidence as independent, and a look at a chair is not: the same doubt
returns in every scan. So the past is summed up here, and the filter gets the odds that follow.
"""

from __future__ import annotations

import cmath
import math

import numpy as np

from ...models.geometry import Array, Pose
from .memory import passes
from .parts import Part
from .plane import place, seen_from
from .sweep import Beams, sector

_STEP_TIME, _RECALL_TIME = 0.5, 1.5
"""Seconds over which velocity is averaged, as a leg swings; and over which cues are."""
_STRIDE = 0.5
"""Metres from a person's expected centre to a foot."""
_SPEED, _SWERVE = 1.5, 0.7
"""m/s at which a newcomer, and someone whose velocity is known, may leave the expected place."""
_NEW_GROUND = 0.2
"""Metres to move before the evidence is about another place."""
_SURE, _MOST_CREDIT = 5.0, 15.0
"""Sums of log-odds, one for each new piece of ground."""
_WORST_STEP = -2.0
"""The most that one step can count against a walker, who may be brushing past a wall."""
_WALK = 0.45
"""Metres from where it was first seen. Furniture seems to shift by less as the view changes."""
_KNOWN_WALKER = 3.0
"""The least log-odds of someone who has been seen to walk."""
_PATIENCE, _LONGEST_WALK = 25.0, 5.0
"""Seconds that something without two legs may stand still for each metre that it came, up to so
many metres. After that it is a chair that was moved."""
_SAME_SURFACE = 0.1
_LEG = (0.06, 0.25)
"""Metres of width."""


def centre_of(body: list[Part]) -> complex:
    return sum(part.centre for part in body) / len(body)


class Candidate:
    """Its places are in the frame of the lidar's odometry."""

    def __init__(self, parts: list[Part], pose: Pose, time: float) -> None:
        self.parts, self.seen, self.log_odds = parts, time, -math.inf
        self.position = self._origin = self._anchor = place(centre_of(parts), pose)
        self._first_seen, self._lidar = time, complex(pose.x, pose.y)
        self._velocity, self._lidar_velocity, self._sightings = 0j, 0j, 0
        self._footprint: list[complex] = []
        self._credit = self._walked = self.still_for = self._path = 0.0
        self._recalled: Array | float = 0.0
        self.on_new_ground, self.cues = False, np.empty(0)
        if all(part.walker_before for part in parts):
            self._credit, self._walked = _SURE, 1.0

    @property
    def is_walker(self) -> bool:
        return self._credit >= _SURE and self._walked >= _WALK

    @property
    def novelty(self) -> float:
        """Of its newest part, since one foot may stand where it stood."""
        return float(max(part.cues[0] for part in self.parts))

    def expected(self, time: float) -> complex:
        return self.position + self._velocity * (time - self.seen)

    def gate(self, time: float) -> float:
        """How far from the expected place its parts may be."""
        speed = _SWERVE if self._sightings > 1 else _SPEED
        return _STRIDE + speed * min(time - self.seen, _STEP_TIME)

    def observe(self, beams: Beams, pose: Pose, time: float) -> Array:
        """Move to `parts`, and return the cues: this sweep's, their mean so far, and the walk's."""
        parts, interval, view = self.parts, time - self.seen, centre_of(self.parts)
        centre, lidar = place(view, pose), complex(pose.x, pose.y)
        surprise = abs(centre - self.expected(time))
        if self.is_walker and len(parts) == 1 and parts[0].width < _LEG[1]:
            # One leg swings a stride about the body.
            centre = (centre + self.expected(time)) / 2
        self._sightings += 1
        if interval > 0:
            share = max(-math.expm1(-interval / _STEP_TIME), 1 / self._sightings)
            self._velocity += share * ((centre - self.position) / interval - self._velocity)
            self._lidar_velocity += share * (
                (lidar - self._lidar) / interval - self._lidar_velocity
            )
        self.position, self._lidar, self.seen = centre, lidar, time

        left = self._left_behind(beams, pose)
        self.on_new_ground = abs(centre - self._anchor) > _NEW_GROUND
        if self.on_new_ground or self._sightings == 1:
            self._path += abs(centre - self._anchor)
            self._anchor, self.still_for = centre, 0.0
            self._footprint = [place(part.surface, pose) for part in parts]
            self._walked = max(self._walked, abs(centre - self._origin))
        elif not (len(parts) == 2 and all(_LEG[0] < part.width < _LEG[1] for part in parts)):
            self.still_for += interval

        stance = abs(parts[0].centre - parts[-1].centre)
        of_body = [self.novelty, len(parts), stance, *left, surprise, min(interval, _STEP_TIME)]
        now = np.concatenate([of_body, (parts[0].cues + parts[-1].cues) / 2])
        share = max(-math.expm1(-interval / _RECALL_TIME), 1 / self._sightings)
        self._recalled = self._recalled + share * (now - self._recalled)
        sight = cmath.exp(-1j * cmath.phase(centre - lidar))
        walk = [
            min(abs(self._velocity), 2.5),
            min(abs(centre - self._origin), 2.0),
            abs(centre - self._origin) / (self._path + _NEW_GROUND),
            # A glint on glass keeps pace with the lidar, square to its line of sight.
            min(abs(self._velocity - self._lidar_velocity), 2.0),
            min(abs((self._velocity * sight).real), 1.5),
            min(abs((self._lidar_velocity * sight).real), 1.0),
            min(abs((self._lidar_velocity * sight).imag), 1.0),
            min(time - self._first_seen, _RECALL_TIME),
            1 / self._sightings,
        ]
        self.cues = np.concatenate([now, self._recalled, walk])
        return self.cues

    def judge(self, log_odds: float) -> None:
        """Take the classifier's verdict. Whoever has walked stays a person when they stop."""
        if self.on_new_ground:
            self._credit = min(max(self._credit + max(log_odds, _WORST_STEP), 0.0), _MOST_CREDIT)
        if self.still_for > _PATIENCE * min(self._walked, _LONGEST_WALK):
            self._credit = 0.0
        self.log_odds = max(log_odds, _KNOWN_WALKER) if self.is_walker else log_odds

    @property
    def has_moved(self) -> bool:
        """Whether it was seen to, or has come into a place that was free."""
        return self._walked > 0 or self.novelty > 0

    def _left_behind(self, beams: Beams, pose: Pose) -> list[float]:
        """Whether its last footprint is now seen through, silent, or still filled."""
        places = [seen_from(surface, pose) for surface in self._footprint]
        found = [0.0] * 3
        for at in places:
            depth = float(beams.panorama[sector(at)])
            silent, filled = depth == math.inf, abs(depth - abs(at)) < _SAME_SURFACE
            for kind, is_so in enumerate([passes(depth, abs(at)) and not silent, silent, filled]):
                found[kind] += is_so / len(places)
        return found
