"""The labelled multi-Bernoulli filter. Each tag has one of its own, with a single track."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ...models.geometry import TINY, Array, Pose
from ...models.sensor import Sensor
from ...models.terrain import Terrain
from ...settings.tracking import FilterSettings
from .. import conditions
from ..belief import Estimate
from ..births import Births, parents
from ..innovations import Innovations
from ..interface import (
    GIVEN_UP,
    Lifespans,
    Particles,
    Peaks,
    Rows,
    StillFit,
    aged,
    lifespans_of,
    prolonged,
)
from ..kalman import Gaussian, Mixture, predict
from ..look import Look
from ..outcome import Outcome
from ..random_sets.groups import TILE, sum_groups, systematic_indices, whole_tiles
from . import pieces, unit_offsets
from .crossings import Crossings
from .errors import ErrorStates, LookErrors
from .extraction import track_peaks
from .ground import confined
from .loss import Loss
from .modes import Modes
from .newborn import Newborn, around_detections
from .readings import PredictedReadings, read
from .standing import Standing
from .tracks import COMMON, FIRST_PATH, Gaussians, Tracks
from .update import Associate, cut_at_edges, of_a_scan, of_an_answer, weigh

_PARTICLES_A_GAUSSIAN = 20
"""A Gaussian counts as this many against `filter.max_particles`."""
_SPLITS = 3
"""In a scan with bearings, which leaves one piece. A ring keeps its pieces, and needs only one."""
_EXCLUDED_LIFE = 1.0  # s for which a Gaussian lasts in a wall or far outside the area, undetected


class GaussianFilter:
    counts, holds_errors = np.zeros(0), True

    def __init__(
        self, settings: FilterSettings, modes: Modes, births: Births, rng: np.random.Generator
    ) -> None:
        self._settings, self._modes, self._births, self._rng = settings, modes, births, rng
        self.tracks, self._faint_onset = Tracks.empty(modes.size), 0.0
        self._errors = ErrorStates(modes.size, modes.count)
        self._new = Newborn(modes, self._errors)
        self._crossings = Crossings(modes)
        self._standing = Standing(modes, self._new)
        self._loss = Loss()
        self._reported: dict[int, complex] = {}
        """By label, the last estimate of each track."""
        self._has_rings = False

    @property
    def labels(self) -> Array:
        return self.tracks.labels

    @property
    def rows(self) -> Rows:
        (gaussians, sizes, labels, _), existence = self.tracks, self.tracks.existence
        table = np.vstack([gaussians.conditions.T[COMMON], self._modes.stills(gaussians)])
        found = sum_groups(table * gaussians.weights, sizes) / (existence + TINY)
        return Rows(labels, existence, found[:-1], found[-1])

    @property
    def expected_count(self) -> float:
        return float(self.tracks.gaussians.weights.sum())

    @property
    def continuing_labels(self) -> set[int]:
        return set(self.tracks.labels[self.tracks.existence > GIVEN_UP].tolist())

    def predict(self, dt: float, terrain: Terrain) -> None:
        gaussians, sizes, labels, lifespans = self.tracks
        if not (dt and len(sizes)):
            return
        errors = self._errors.fading(dt), self._errors.swerve
        weights, means, covariances, now = self._modes.predict(gaussians, dt, *errors, self._rng)
        weights = weights * (Lifespans(*lifespans).survival ** dt).repeat(sizes)
        if terrain.area or terrain.walls:
            weights[terrain.excludes(means[:, :2].T)] *= math.exp(-dt / _EXCLUDED_LIFE)
        later = now.copy()
        later[:, COMMON] = conditions.predict(now.T[COMMON], self._faint_onset, dt).T
        later[:, FIRST_PATH::2] *= conditions.still_blocked(dt)
        gaussians = Gaussians(weights, means, covariances, later)
        self.tracks = Tracks(gaussians, sizes, labels, aged(lifespans, dt))

    def update(self, look: Look) -> Outcome:
        self._faint_onset = look.learned.faint_onset
        background = self._births.background(look, self._birth_integral)
        step, tracks = self._weighed(look, partial(of_a_scan, look, *background))
        if look.sensor.kind.most_returns == 1:
            tracks = tracks.without_shadows()
        tracks = self._crossings.weigh(step, tracks.alive().without_rivals())
        self.tracks = pieces.merged(tracks, look, self._modes.count)
        return step

    def hear(self, answer: Look) -> Outcome:
        """For a tag, in place of `update` and `give_birth`. A new ring joins its one track."""
        step, tracks = self._weighed(answer, partial(of_an_answer, answer, self._loss.chance))
        if answer.learned.has_several_units and answer.sensor.is_calibrated:
            tracks = tracks._replace(gaussians=unit_offsets.weighed(tracks.gaussians))
        self.tracks = pieces.merged(tracks.alive(), answer, self._modes.count)
        if self._loss.weigh(step):
            errors = self._add_error_states(answer)
            born, sizes = self._new.rings(errors, step.newborn, math.inf, self._births)
            if len(self.labels):
                self.tracks = self.tracks.with_pieces(0, born)
            else:
                self._start(born, sizes, step.newborn, answer.sensor)
        return step

    def peaks(self, threshold: float) -> Peaks:
        tracks = self.tracks.select(self.tracks.existence > threshold)
        shown = self._modes.shown(tracks.gaussians)
        found = Gaussian(shown.means, shown.covariances)
        if len(shown.weights) > len(tracks.sizes):
            labels = tracks.labels.tolist()
            before = np.array([self._reported.get(label, 0j) for label in labels])
            found = track_peaks(shown, tracks.sizes, before if self._has_rings else None)
            self._reported = dict(zip(labels, (found.mean[:, :2] @ [1, 1j]).tolist(), strict=True))
        if self._crossings:
            found = Gaussian(found.mean, found.covariance.copy())
            found.covariance[:, :2, :2] += self._crossings.doubt(tracks.labels, found.mean[:, :2])
        existence, doubt = np.minimum(tracks.existence, 1.0), self._errors.path_doubt(tracks)
        max_spread = Lifespans(*tracks.lifespans).max_spread
        return Peaks(found, existence, tracks.labels, max_spread, doubt)

    def give_birth(self, step: Outcome) -> None:
        if len(chosen := parents(step, room := self._room(self.tracks))):
            errors, masses = self._add_error_states(step.look.select(chosen)), step.newborn[chosen]
            born, sizes = self._new.rings(errors, masses, room, self._births)
            self._start(born, sizes, masses, step.look.sensor)

    def particles(self, limit: int, rng: np.random.Generator) -> Particles:
        tracks = self.tracks.select(self.tracks.existence > math.sqrt(TINY))
        shown, existence = self._modes.shown(tracks.gaussians), tracks.existence
        sizes = whole_tiles(existence * (self._settings.particles_per_target - TILE) + 1, limit)
        shares = shown.weights / existence.repeat(tracks.sizes)
        states = Mixture(*shown[:3]).draw(systematic_indices(shares, tracks.sizes, sizes, rng), rng)
        return Particles(states, (existence / sizes).repeat(sizes), sizes, tracks.labels)

    def log_likelihood(self, look: Look) -> float:
        errors = self._add_error_states(look)
        gaussians = self._as_then(self.tracks, look.lag).gaussians
        readings = read(gaussians, self._modes.place, errors)
        pairs = readings.pairs(look, 1.0)
        found = Innovations.of(readings.expected, look.scan, pairs)
        _, densities = readings.residuals(pairs, found)
        densities *= (gaussians.weights * readings.expected.detection)[pairs.group]
        return float(np.log(look.least_background + pairs.by_detection(densities)).sum())

    def move(self, shift: Pose) -> None:
        turn = np.tile(np.eye(self.tracks.gaussians.means.shape[1]), (self._modes.count, 1, 1))
        turn[:, :2, :2] = Pose(0.0, 0.0, shift.yaw).apply(np.eye(2))
        moved = self._modes.transformed(self.tracks.gaussians, turn)
        moved.means[:, :2] += shift[:2]
        self.tracks = self.tracks._replace(gaussians=moved)

    def place_still(self, label: int, fit: StillFit | None, least_share: float) -> None:
        self.tracks = self._standing.placed(self.tracks, label, fit, least_share)

    def go_on_from(
        self, carrier: Estimate, age: float, slack: float, chance: float, look: Look
    ) -> None:
        """With this chance, a tag is on a carrier that was last placed `age` seconds ago.

        `slack` is how far its place and its velocity may be from the carrier's.
        """
        modes, (weights, *others) = self._modes, self.tracks.gaussians
        now = predict(Gaussian(carrier.state, carrier.covariance), *modes.motion.discretise(age))
        seen = predict(now, modes.to_plane, slack**2 * np.eye(4))
        carried = modes.conditioned(self.tracks.gaussians, seen)
        carried.weights[:] *= chance
        apart = Gaussians((1 - chance) * weights, *others)
        both = self.tracks._replace(gaussians=apart).with_pieces(0, carried)
        self.tracks = pieces.merged(both, look, modes.count)

    def add(self, states: Array, existence: float, detections: float, sensor: Sensor) -> int | None:
        born = self._new.sampled(states, existence, detections)
        if len(self.labels) and len(born.weights) > self._room(self.tracks):
            return None
        self._start(born, np.array([len(born.weights)]), np.array([existence]), sensor)
        return int(self.labels[-1])

    def drop(self, labels: Array) -> None:
        self.tracks = self.tracks.select(~np.isin(self.tracks.labels, labels))

    def relabel(self, label: int, earlier: int) -> None:
        self.tracks = self.tracks._replace(
            labels=np.where(self.labels == label, earlier, self.labels)
        )

    def _weighed(self, look: Look, associate: Associate) -> tuple[Outcome, Tracks]:
        """Go back to the time of the scan, weigh the tracks by it, and return to the present."""
        modes, errors = self._modes, self._add_error_states(look)
        self._has_rings |= look.sensor.is_calibrated
        prior = confined(self.tracks, look) if look.ground else self.tracks
        prior, readings = self._read_finely(self._as_then(prior, look.lag), errors)
        is_held = self._standing.held(prior, look)
        step, posterior = weigh(prior, readings, errors, associate, is_held)
        if look.scan.bearings is None and look.sensor.reads_slant_distance:
            modes.keep_round(posterior, prior.gaussians.means, look.scan.pose, step.expected.spread)
        if not look.scan.tags and len(edge := readings.on_an_edge):
            cut_at_edges(
                posterior, edge, read(posterior.take(edge), modes.place, errors), step.detected
            )
        if look.teaches:
            step = errors.with_findings(step, prior.gaussians, posterior)
        posterior = self._standing.favoured(posterior, prior, step, errors)
        lifespans = prolonged(prior.lifespans, step, prior.labels, self._settings)
        tracks = Tracks(posterior, prior.sizes, prior.labels, lifespans)
        return step, self._as_then(tracks, -look.lag)

    def _start(self, born: Gaussians, sizes: Array, masses: Array, sensor: Sensor) -> None:
        """Tracks of these sizes, of which some may be 0."""
        sizes, masses = sizes[sizes > 0], masses[sizes > 0]
        labels = self._births.new_labels(len(sizes))
        lifespans = lifespans_of(sensor, self._settings, masses)
        self.tracks = self.tracks.joined(Tracks(born, sizes, labels, lifespans))

    def _read_finely(self, tracks: Tracks, errors: LookErrors) -> tuple[Tracks, PredictedReadings]:
        """The tracks in pieces that are straight enough for this look, and their readings."""
        modes, look = self._modes, errors.look
        readings = read(tracks.gaussians, modes.place, errors)
        for _ in range(1 if look.scan.bearings is None else _SPLITS):
            finer = pieces.split(tracks, readings, look, modes.count, self._room(tracks))
            if finer is tracks:
                break
            tracks, readings = finer, read(finer.gaussians, modes.place, errors)
        return tracks, readings

    def _birth_integral(self, look: Look) -> Array:
        return around_detections(look, self._births)[0].weights.sum(axis=1)

    def _as_then(self, tracks: Tracks, lag: float) -> Tracks:
        """Where the targets were this many seconds ago, as a late scan saw them."""
        if not lag:
            return tracks
        then = self._modes.rewound(tracks.gaussians, lag, self._errors.swerve)
        return tracks._replace(gaussians=then)

    def _add_error_states(self, look: Look) -> LookErrors:
        errors, gaussians = self._errors.of(look, self.tracks.gaussians)
        if gaussians is not self.tracks.gaussians:
            # Only a tag's pieces are forked, and it has one track.
            sizes = self.tracks.sizes + len(gaussians.weights) - self.tracks.sizes.sum()
            self.tracks = self.tracks._replace(gaussians=gaussians, sizes=sizes)
        return errors

    def _room(self, tracks: Tracks) -> int:
        """For more Gaussians."""
        return self._settings.max_particles // _PARTICLES_A_GAUSSIAN - len(tracks.gaussians.weights)
