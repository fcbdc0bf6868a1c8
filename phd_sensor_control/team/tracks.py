"""One robot's tracks as the team sees them, and how they catch up with a peer's.

Scans that were missed are not sent again. What a peer made of them replaces what we have, and
is never multiplied into it, so nothing can count twice however often a picture arrives.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ..filters import cphd
from ..filters.belief import Estimate
from ..filters.cloud import Cloud, Conditions
from ..filters.filter_types import PublishedPhdFilter
from ..filters.particle_filter import ParticleFilter
from ..filters.resampling import whole_tiles
from ..filters.tracker import Tracker
from ..models.geometry import Array
from ..settings.tracking import FilterSettings
from .names import Names, pair_up
from .packet import MAX_TRACKS, Detail, Picture, Summary, Track

_PARTICLES_SENT, _MOST_SENT = 32, 1600
"""Of one track, and of all, so that a picture fits a packet."""
_BETTER = 4.0
"""A peer's track replaces ours if its variance is this many times smaller."""
_ELSEWHERE = 16.0
"""Squared standard deviations beyond which two tracks of one target contradict each other."""
_LEAST_PRESENCE = 0.01

Key = str | int
"""A tag, or the label of an untagged track's particles."""


class TeamTracks:
    def __init__(
        self,
        tracker: Tracker,
        names: Names,
        settings: FilterSettings,
        motion: str,
        rng: np.random.Generator,
    ) -> None:
        self._tracker, self._settings, self.motion, self._rng = tracker, settings, motion, rng
        self.names = names
        self._reported: dict[Key, Estimate] = {}
        self._sightings: dict[Key, tuple[float, Array]] = {}
        """The detections so far, and the time and place of the last."""

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        """With the team's ids."""
        named = (replace(e, id=self._track(key).name.id) for key, e in self._reported.items())
        return tuple(sorted(named, key=lambda estimate: estimate.id))

    @property
    def tracks(self) -> list[Track]:
        return [self._track(key) for key in list(self._reported)[:MAX_TRACKS]]

    def follow_tracker(self) -> None:
        """After each scan."""
        tracker, labels = self._tracker, self._tracker.labels
        self._reported = {e.tag or labels[e.id]: e for e in tracker.estimates}
        alive = {*tracker.tags, *tracker.filter.continuing_labels(), *self._reported}
        self.names.keep_only(alive, self._time)
        self._sightings = {key: seen for key, seen in self._sightings.items() if key in alive}
        counts = _detections(tracker.filter.cloud)
        for key, estimate in self._reported.items():
            self.names.of(key, self._time)
            count = counts.get(key, 0.0)
            if isinstance(key, str):
                count = max(_detections(tracker.tags[key].cloud).values(), default=0.0)
            if key not in self._sightings or abs(count - self._sightings[key][0]) > 0.5:
                self._sightings[key] = count, np.array([self._time, *estimate.position])

    def details(self) -> list[Detail]:
        found = []
        count = min(_PARTICLES_SENT, _MOST_SENT // max(min(len(self._reported), MAX_TRACKS), 1))
        for key, estimate in list(self._reported.items())[:MAX_TRACKS]:
            cloud = self._filter(key).cloud
            weights = cloud.weights * cloud.per_particle(self._groups(key))
            if weights.any():
                marks = (np.arange(count) + 0.5) / count * weights.sum()
                states = cloud.states[:, weights.cumsum().searchsorted(marks)].T
            else:
                states = self._rng.multivariate_normal(
                    estimate.state, estimate.covariance, count, check_valid="ignore"
                )
            found.append(Detail(min(estimate.existence, 1.0), *self._sightings[key], states))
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
                if not _is_better(track, ours[own], is_fresher):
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

    def _track(self, key: Key) -> Track:
        estimate = self._reported[key]
        name = self.names.of(key, self._time)
        return Track(name, estimate.tag, estimate.position, estimate.covariance[:2, :2])

    def _filter(self, key: Key) -> ParticleFilter:
        return self._tracker.tags[key] if isinstance(key, str) else self._tracker.filter

    def _groups(self, key: Key) -> Array:
        """A mask of the groups that are this track. The paper's filter keeps none apart."""
        own = self._filter(key)
        if isinstance(key, str) or isinstance(own, PublishedPhdFilter):
            return np.full(len(own.cloud.sizes), isinstance(key, str))
        return np.equal(own.cloud.labels, key)

    def _drop(self, key: Key) -> None:
        own = self._filter(key)
        _set_cloud(own, own.cloud.select(~self._groups(key)))
        del self._reported[key]

    def _take(self, track: Track, detail: Detail, motion: str, time: float) -> None:
        tracker, rng, size = self._tracker, self._rng, self._tracker.motion.dimension
        tracker.tags.meet(track.tag, self._time, next(iter(tracker.sensors)))
        if track.tag and track.tag not in tracker.tags:
            return
        label = tracker.births.new_labels(1)
        key = track.tag or int(label[0])
        own, most = self._filter(key), self._settings.max_particles
        sizes = whole_tiles(np.array([self._settings.particles_per_target]), most)
        if len(own.cloud.weights) + sizes[0] > most:
            return
        sent = detail.particles
        # Each particle stands for the ground between it and its neighbours, also along a ring.
        gap = np.median(cKDTree(sent[:, :2]).query(sent[:, :2], min(2, len(sent)))[0]) * 2
        drawn = sent[rng.permutation(sizes[0]) % len(sent)].T
        drawn[:2] += gap * rng.standard_normal((2, sizes[0]))
        is_alike = motion == self.motion and len(drawn) in (size, size + 1)
        states = drawn[:size] if is_alike else tracker.motion.new_states(drawn[:2], rng)
        if self._time > time:
            states = tracker.motion.propagate(states, self._time - time, rng)
        existence = np.array([detail.existence])
        states = np.vstack([states, drawn[size:]]) if is_alike else states
        cloud = Cloud.of(states, sizes, existence, _LEAST_PRESENCE * existence, label)
        Conditions(*cloud.conditions).detections[:] = detail.detections
        height = float(states[size:].mean()) if len(states) > size else 0.0
        clouds = [own.cloud, cloud]
        rows = max(len(part.states) for part in clouds)
        first, second = (c if len(c.states) == rows else c.at_height(height) for c in clouds)
        _set_cloud(own, first.joined(second))

        mean = states[:size].mean(axis=1)
        velocity = tracker.motion.velocity(mean[:, None])[:, 0]
        covariance = np.cov(states[:size])
        self._reported[key] = Estimate(
            0, mean, covariance, velocity, detail.existence, height, track.tag
        )
        self._sightings[key] = detail.detections, detail.sighting
        if track.name.id >= 0:
            self.names.give(key, track.name)


def _detections(cloud: Cloud) -> dict[Key, float]:
    counts = Conditions(*cloud.conditions).detections
    return dict(zip(cloud.labels.tolist(), counts.tolist(), strict=True))


def _is_better(theirs: Track, ours: Track, is_fresher: bool) -> bool:
    offset = theirs.position - ours.position
    if offset @ np.linalg.solve(theirs.covariance + ours.covariance, offset) > _ELSEWHERE:
        return is_fresher
    return bool(_BETTER * np.trace(theirs.covariance) < np.trace(ours.covariance))


def _set_cloud(own: ParticleFilter, cloud: Cloud) -> None:
    own.cloud = cloud
    if len(own.counts):
        own.counts = cphd.add_births(np.ones(1), np.minimum(cloud.presence, 1.0))
