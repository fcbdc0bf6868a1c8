"""One robot's tracks as the team sees them, and how they catch up with a peer's.

Scans that were missed are not sent again. What a peer made of them replaces what we have, and
is never multiplied into it, so nothing can count twice however often a picture arrives.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..filters.belief import Belief, Estimate
from ..filters.tracker import Tracker
from ..models.geometry import Array
from .names import Names, pair_up
from .packet import MAX_TRACKS, Detail, Picture, Summary, Track

_PARTICLES_SENT, _MOST_SENT = 32, 1600
"""Of one track, and of all, so that a picture fits a packet."""
_BETTER = 4.0
"""A peer's track replaces ours if its variance is this many times smaller, or if it rests on this
many times the detections."""
_ELSEWHERE = 16.0
"""Squared standard deviations beyond which two tracks of one target contradict each other."""

Key = str | int


class _Sighting(NamedTuple):
    """A track's last detection."""

    time: float
    place: Array
    detections: float
    """So far."""
    label: int


class TeamTracks:
    """Tracks are known by their tag, or else by their label in the tracker."""

    def __init__(
        self, tracker: Tracker, names: Names, motion: str, rng: np.random.Generator
    ) -> None:
        self._tracker, self.names, self.motion, self._rng = tracker, names, motion, rng
        self._reported: dict[Key, Estimate] = {}
        self._sightings: dict[Key, _Sighting] = {}
        """Of every track that goes on, whether it is reported now or not."""

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        """With the team's ids."""
        return tuple(sorted(map(self._named, self._reported), key=lambda estimate: estimate.id))

    def belief(self) -> Belief:
        """The tracker's, with the team's ids."""
        return self._tracker.belief(self.estimates)

    @property
    def tracks(self) -> list[Track]:
        return [self._track(key) for key in list(self._reported)[:MAX_TRACKS]]

    def keep(self, ids: Collection[int | None]) -> None:
        """As `Tracker.keep`, with the team's ids."""
        self._tracker.keep(
            own.id for key, own in self._reported.items() if self._named(key).id in ids
        )

    def follow_tracker(self) -> None:
        """After each scan."""
        counts = self._tracker.table.detections()
        self._reported = {e.tag or e.label: e for e in self._tracker.estimates}
        self._sightings = {
            key: last
            for key, last in self._sightings.items()
            if last.label in counts or key in self._reported
        }
        self.names.keep_only(self._sightings, self._time)
        for key, estimate in self._reported.items():
            self.names.of(key, self._time)
            label, last = estimate.label, self._sightings.get(key)
            count = counts.get(label, 0.0)
            if last is None or abs(count - last.detections) > 0.5:
                last = _Sighting(self._time, estimate.position, count, label)
            self._sightings[key] = last._replace(label=label)

    def details(self) -> list[Detail]:
        count = min(_PARTICLES_SENT, _MOST_SENT // max(min(len(self._reported), MAX_TRACKS), 1))
        samples, found = self._tracker.table.samples(count, _MOST_SENT, self._rng), []
        for key, estimate in list(self._reported.items())[:MAX_TRACKS]:
            time, place, detections, label = self._sightings[key]
            states = samples.get(label, estimate.state[:, None]).T
            found.append(
                Detail(min(estimate.existence, 1.0), detections, np.append(time, place), states)
            )
        return found

    def agree(self, theirs: Sequence[Track]) -> None:
        keys = list(self._reported)
        self.names.agree(theirs, {t: keys[k] for t, k in pair_up(self.tracks, theirs).items()})

    def catch_up(self, summary: Summary, picture: Picture, since: float) -> bool:
        """Take over what the peer has seen since a time. Returns whether any track was taken."""
        keys, ours = list(self._reported), self.tracks
        pairs, has_taken = pair_up(ours, summary.tracks), False
        for index, (track, detail) in enumerate(zip(summary.tracks, picture.details, strict=True)):
            if detail.sighting[0] < since:
                continue
            if (own := pairs.get(index)) is not None:
                last = self._sightings[keys[own]]
                is_fresher = detail.sighting[0] > last.time
                is_richer = detail.detections > _BETTER * (last.detections + 1)
                if not _is_better(track, ours[own], is_fresher, is_richer):
                    continue
                self._drop(keys[own])
                track = track._replace(name=min(track.name, ours[own].name))
            elif any(other.name.id == track.name.id for other in self.tracks):
                track = track._replace(name=track.name._replace(id=-1))
            self._take(track, detail, picture.motion, summary.time)
            has_taken = True
        ended = {(number, giver): time for number, giver, time in picture.ended.tolist()}
        for own in set(range(len(ours))) - set(pairs.values()):
            if ended.get(ours[own].name[1:], -np.inf) > max(since, self._sightings[keys[own]].time):
                self._drop(keys[own])
        return has_taken

    def drop_sightings_of(self, trail: Array, radius: float, since: float) -> None:
        """End the tracks, begun since a time, that were last seen on a robot with this trail."""
        if not len(trail):
            return
        for key in [key for key in self._reported if not isinstance(key, str)]:
            time, place, *_ = self._sightings[key]
            robot = [np.interp(time, trail[:, 0], x, np.inf) for x in trail[:, 1:].T]
            is_new = self._track(key).name.since >= since
            if is_new and np.hypot(*(place - robot)) < radius:
                self._drop(key)

    @property
    def _time(self) -> float:
        return self._tracker.time or 0.0

    def _named(self, key: Key) -> Estimate:
        return replace(self._reported[key], id=self.names.of(key, self._time).id)

    def _track(self, key: Key) -> Track:
        estimate = self._reported[key]
        name = self.names.of(key, self._time)
        return Track(name, estimate.tag, estimate.position, estimate.covariance[:2, :2])

    def _drop(self, key: Key) -> None:
        self._tracker.table.drop(self._sightings[key].label)
        del self._reported[key]

    def _take(self, track: Track, detail: Detail, motion: str, time: float) -> None:
        model, sent, size = self._tracker.motion, detail.particles.T, self._tracker.motion.dimension
        is_alike = motion == self.motion and len(sent) in (size, size + 1)
        states = sent[:size] if is_alike else model.new_states(sent[:2], self._rng)
        if self._time > time:
            states = model.propagate(states, self._time - time, self._rng)
        heights = sent[size:] if is_alike else sent[:0]
        label = self._tracker.adopt(
            np.vstack([states, heights]), detail.existence, detail.detections, track.tag
        )
        if label is None:
            return
        key, mean, height = track.tag or label, states.mean(axis=1), heights.sum() / sent.shape[1]
        spread, velocity = np.cov(states, bias=True), model.velocity(mean[:, None])[:, 0]
        self._reported[key] = Estimate(
            -1, mean, spread, velocity, detail.existence, height, track.tag, label
        )
        self._sightings[key] = _Sighting(
            detail.sighting[0], detail.sighting[1:], detail.detections, label
        )
        if track.name.id >= 0:
            self.names.give(key, track.name)


def _is_better(theirs: Track, ours: Track, is_fresher: bool, is_richer: bool) -> bool:
    offset = theirs.position - ours.position
    if offset @ np.linalg.solve(theirs.covariance + ours.covariance, offset) > _ELSEWHERE:
        return is_fresher
    return is_richer or bool(_BETTER * np.trace(theirs.covariance) < np.trace(ours.covariance))
