"""One robot's tracks as the team sees them, and how they catch up with a peer's.

Scans that were missed are not sent again. What a peer made of them replaces what we have, and
is never multiplied into it, so nothing can count twice however often a picture arrives.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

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


class TeamTracks:
    """Tracks are known by their tag, or else by their label in the tracker."""

    def __init__(
        self, tracker: Tracker, names: Names, motion: str, rng: np.random.Generator
    ) -> None:
        self._tracker, self.names, self.motion, self._rng = tracker, names, motion, rng
        self._reported: dict[Key, Estimate] = {}
        self._labels: dict[Key, int] = {}
        self._sightings: dict[Key, tuple[float, Array]] = {}
        """The detections so far, and the time and place of the last."""

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        """With the team's ids."""
        return tuple(sorted(map(self._named, self._reported), key=lambda estimate: estimate.id))

    def belief(self) -> Belief:
        """The tracker's, with the team's ids."""
        labels = {self._labels[key]: self._named(key) for key in self._reported}
        return self._tracker.belief(dict(sorted(labels.items(), key=lambda item: item[1].id)))

    @property
    def tracks(self) -> list[Track]:
        return [self._track(key) for key in list(self._reported)[:MAX_TRACKS]]

    def follow_tracker(self) -> None:
        """After each scan."""
        tracker, labels, counts = (
            self._tracker,
            self._tracker.table.label_by_id,
            self._tracker.table.detections(),
        )
        self._reported = {e.tag or labels[e.id]: e for e in tracker.estimates}
        self._labels = {key: label for key, label in self._labels.items() if label in counts}
        self._labels |= {key: labels[estimate.id] for key, estimate in self._reported.items()}
        self.names.keep_only(set(self._labels), self._time)
        self._sightings = {
            key: seen for key, seen in self._sightings.items() if key in self._labels
        }
        for key, estimate in self._reported.items():
            self.names.of(key, self._time)
            count = counts.get(self._labels[key], 0.0)
            if key not in self._sightings or abs(count - self._sightings[key][0]) > 0.5:
                self._sightings[key] = count, np.array([self._time, *estimate.position])

    def details(self) -> list[Detail]:
        count = min(_PARTICLES_SENT, _MOST_SENT // max(min(len(self._reported), MAX_TRACKS), 1))
        samples, found = self._tracker.table.samples(count, _MOST_SENT, self._rng), []
        for key, estimate in list(self._reported.items())[:MAX_TRACKS]:
            states = samples.get(self._labels[key], estimate.state[:, None])
            found.append(Detail(min(estimate.existence, 1.0), *self._sightings[key], states.T))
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
                is_fresher = detail.sighting[0] > self._sightings[keys[own]][1][0]
                is_richer = detail.detections > _BETTER * (self._sightings[keys[own]][0] + 1)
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
            if ended.get(ours[own].name[1:], -np.inf) > max(
                since, self._sightings[keys[own]][1][0]
            ):
                self._drop(keys[own])
        return has_taken

    def drop_sightings_of(self, trail: Array, radius: float, since: float) -> None:
        """End the tracks, begun since a time, that were last seen on a robot with this trail."""
        if not len(trail):
            return
        for key in [key for key in self._reported if not isinstance(key, str)]:
            time, *place = self._sightings[key][1]
            robot = [np.interp(time, trail[:, 0], x, np.inf) for x in trail[:, 1:].T]
            is_new = self._track(key).name.since >= since
            if is_new and np.hypot(*np.subtract(place, robot)) < radius:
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
        self._tracker.table.drop(self._labels[key])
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
            0, mean, spread, velocity, detail.existence, height, track.tag
        )
        self._labels[key], self._sightings[key] = label, (detail.detections, detail.sighting)
        if track.name.id >= 0:
            self.names.give(key, track.name)


def _is_better(theirs: Track, ours: Track, is_fresher: bool, is_richer: bool) -> bool:
    offset = theirs.position - ours.position
    if offset @ np.linalg.solve(theirs.covariance + ours.covariance, offset) > _ELSEWHERE:
        return is_fresher
    return is_richer or bool(_BETTER * np.trace(theirs.covariance) < np.trace(ours.covariance))
