"""People among furniture: each detection with what its sweep adds to the odds that it is one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array, Pose
from ...settings.lidar import LaserSettings
from .cues import Cues, describe
from .foreground import FAMILIAR, Parts
from .memory import SceneMemory
from .plane import seen_from
from .segments import find_things
from .sweep import Beams
from .tracklets import GLANCE, RECALL_TIME, Tracklets

_SUREST = 5.0
"""Log-odds, either way. The classifier errs more often than any higher figure says."""
_TRACKED = 2.0
"""Log-odds that a new track is worth."""
_UNLIKELY = -4.0
"""Log-odds below which scan matching may rely on a thing to keep still."""
_IN_DOUBT = 3.5
"""Log-odds that a track is worth at most where its tracklet may have slipped onto a chair."""
_OWN_PLACE = 0.6
"""Metres from where someone last looked like a person, within which they are still there."""
_SAME_PERSON = 0.35
"""Metres between two detections."""


class Found(NamedTuple):
    centres: Array
    """In the lidar's frame."""
    evidence: Array
    owners: Array
    """The detection that each return lies on, or -1."""
    scene: Array
    """Which returns are surely on things that do not move."""


class PeopleFinder:
    def __init__(self, settings: LaserSettings, classify: Callable[[Cues], Array]) -> None:
        """`classify` gives the log-odds for each body."""
        self._settings, self._classify = settings, classify
        self._memory, self.tracklets = SceneMemory(), Tracklets(settings.merge_distance)

    def find(self, beams: Beams, mapped: Array, pose: Pose, time: float) -> Found:
        """`mapped` marks the returns on the map's walls, and `pose` is in the memory's frame."""
        settings, memory, beams = self._settings, self._memory, beams.closed()
        things = find_things(beams, settings.gap)
        wall_lengths = (things.spacings * (things.widths > settings.max_width))[things.labels]
        looks = memory.recall(beams.points, wall_lengths, pose, time)
        carried = memory.carried(beams.points, pose, time)
        parts = Parts(beams, things, looks, mapped, carried, settings.max_width)
        bodies, indices = self.tracklets.link(parts, beams, pose, time)
        rows, owners = self.tracklets.rows[indices], parts.owners(bodies)

        log_odds, intervals = np.zeros(0), time - rows["seen"]
        if len(bodies):
            filled = partial(memory.filled, pose=pose, time=time)
            cues = describe(beams, parts, bodies, looks, filled)
            cues = self.tracklets.observe(rows, parts, bodies, cues, beams, pose)
            log_odds = self._judge(cues, owners)
        # To a fast lidar, a few sweeps are one look, and a stray return lasts as long.
        look = -np.expm1(-self.tracklets.interval / GLANCE)
        before = np.where(rows["sightings"] > 1, rows["log_odds"], -_SUREST)
        rows["log_odds"] = before + look * (log_odds - before)
        trusted = _with_trust(rows, parts.is_on_a_person[bodies].min(axis=1))
        people, person_of = _people(rows["position"], trusted)
        rows["is_person"] = person_of >= 0
        # A second tracklet on one person ends.
        rows["missed"][np.setdiff1d(np.flatnonzero(rows["is_person"]), people)] = np.inf
        evidence = np.exp(_news(rows, intervals)[people])
        self.tracklets.rows[indices] = rows

        def of_returns(values: Array, otherwise: int) -> Array:
            return np.asarray(np.append(values, np.array(otherwise, values.dtype))[owners])

        memory.remember(beams, of_returns(rows["is_person"], False), pose, time)
        may_move = of_returns(rows["is_person"] | (log_odds > _UNLIKELY), False) | carried
        centres = seen_from(rows["position"][people], pose)
        return Found(centres, evidence, of_returns(person_of, -1), ~may_move)

    def _judge(self, cues: Cues, owners: Array) -> Array:
        """Training listens here. `owners` has the body of each return, or -1."""
        return self._classify(cues)


def _with_trust(rows: Array, is_on_a_person: Array) -> Array:
    """Someone who pauses soon looks like furniture. The filter's track says that they are not.

    It is worth the evidence that it rests on, so a track that a glint has started soon ends. The
    memory of where a person stood does as well, for someone who was hidden for longer than a track
    lasts.
    """
    is_back = is_on_a_person & ~rows["is_tracked"]
    rows["is_tracked"][is_back], rows["credit"][is_back] = True, _SUREST
    rows["shown"] = np.where(is_back | (rows["log_odds"] > 0), rows["position"], rows["shown"])
    is_there = np.abs(rows["position"] - rows["shown"]) < _OWN_PLACE
    most = np.where(is_there & (rows["novelty"] >= FAMILIAR), np.inf, _IN_DOUBT)
    trust = rows["is_tracked"] * np.minimum(_TRACKED + rows["credit"], most)
    return np.asarray(np.maximum(rows["log_odds"], -_SUREST) + trust)


def _news(rows: Array, intervals: Array) -> Array:
    """What the log-odds add to those that the filter has had. The rows keep the account.

    The cues still recall earlier sweeps, whose evidence must not count a second time.
    """
    told = rows["log_odds"].clip(0, _SUREST)
    recalled = rows["told"] * np.exp(-intervals / RECALL_TIME)
    rows["credit"] += rows["told"] - recalled
    rows["told"] = told
    return np.asarray(told - recalled)


def _people(places: Array, log_odds: Array) -> tuple[Array, Array]:
    """The bodies that are people, and for each body, which of those it belongs to, or -1.

    The filter would make a track of any doubt that recurs, so only the likely are passed on. A bag,
    a coat or a leg in a long stride joins the likelier body beside it.
    """
    people: list[int] = []
    person_of = np.full(len(places), -1)
    for body in np.argsort(-log_odds)[: np.count_nonzero(log_odds > 0)].tolist():
        if person_of[body] < 0:
            beside = (np.abs(places - places[body]) < _SAME_PERSON) & (log_odds > 0)
            person_of[beside & (person_of < 0)] = len(people)
            people.append(body)
    return np.array(people, dtype=int), person_of
