"""Learns a sensor's noise, detection probability and clutter rate from the tracks that it feeds.

Each setting is the centre of a wide prior. Noise and pD get a posterior on a grid of factors, from
the likelihood of each scan under each well-located track; the clutter rate has a Gamma posterior.
Old scans fade, so that errors made before the tracks had settled do not last.
"""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import TINY, Array
from ...models.sensor import Sensor
from ..conditions import visibility
from ..innovations import normal
from ..kalman import Gaussian
from ..learned_sensor import SURE_DETECTION, LearnedSensor, with_odds
from ..look import Look
from ..outcome import Lasting, Outcome
from ..random_sets.groups import places_within

_MEMORY = 300
"""Detections, or for the clutter rate scans, after which evidence has faded to 1/e."""
_NOISE_FACTORS = np.geomspace(1 / 6, 16, 21)
_NOISE_DOUBT = 0.6
"""The prior's scale, in the logarithm of the factor."""
_ODDS_FACTORS = np.geomspace(1e-3, 1e3, 29)
_FAR_ODDS_FACTORS = np.geomspace(1e-2, 1e2, 11)
_ODDS_DOUBT = 0.7
_CLUTTER_SHAPE = 2.0
"""The stated clutter rate weighs as much as this many false detections."""
_LEAST_CLUTTER = 0.005  # 1/scan

_BLOCKED_SHARES = (0.04, 0.3)
"""The least, which is also the first guess, and the most."""
_BLOCKING_DOUBT = 30
"""The first guess weighs as much as this many readings."""

_WHITE_MARGIN = 1.25
"""Learned noise that is within this factor of the stated noise is taken for all of it."""
_LASTING_RATIOS = (1.0, 2.0, 6.0)
"""The least, the first guess and the most of a fading error, in units of the white noise."""
_LASTING_STEP = 0.003
"""In the ratio's logarithm, for each detection."""
_CONFIRMED = 0.9
_MOST_TRACKS = 12
"""More in one scan would add to the cost, and little to what is learned."""
_NEAREST_DETECTIONS = 2
"""Of a track. The further ones are mostly of targets not yet tracked, and would pass for noise."""
_WELL_PREDICTED = 3.0
"""A prediction that is spread wider than this many times the noise says nothing of the noise."""


def rest_of_stated(white: float, held: float = 0.0) -> float:
    """Innovations show only the noise that is white. This share of the stated noise may last."""
    return math.sqrt(max(1 - (_WHITE_MARGIN * white) ** 2 - held**2, 0.0))


class FactorBelief:
    """A posterior over factors on a setting, with one axis for each factor."""

    def __init__(self, doubt: float, *factors: Array) -> None:
        logs = np.reshape(np.meshgrid(*map(np.log, factors), indexing="ij"), (len(factors), -1))
        # Cauchy-like tails, so that a setting that is far off is overruled by a few scans.
        self._prior = -1.5 * np.log1p((logs / doubt) ** 2 / 2).sum(axis=0)
        self._evidence = np.zeros_like(self._prior)
        self._powers = np.vstack([logs, logs**2, np.ones_like(self._prior)])
        self._moments = [0.0] * len(factors) + [doubt**2] * len(factors)
        """The mean of each factor's logarithm, and then the mean of its square."""

    def add(self, likelihoods: Array, samples: float) -> None:
        """`likelihoods` has a row for each independent observation, over the flattened grid."""
        self._evidence *= math.exp(-samples / _MEMORY)
        self._evidence += np.log(likelihoods + TINY).sum(axis=0)
        posterior = self._prior + self._evidence
        *sums, total = (self._powers @ np.exp(posterior - posterior.max())).tolist()
        self._moments = [moment / total for moment in sums]

    def factor(self, axis: int = 0, caution: float = 0.0) -> float:
        """The estimate, raised by `caution` standard deviations."""
        mean, square = self._moments[axis :: len(self._moments) // 2]
        return math.exp(mean + caution * math.sqrt(max(square - mean**2, 0.0)))


class SensorBelief:
    def __init__(self, sensor: Sensor, clutter: float, motion_is_stated: bool) -> None:
        """`clutter` is the stated number of false detections in a scan."""
        # With ranges alone, or learned motion, large errors would take up a target's turns.
        self._allows_spells = motion_is_stated and sensor.measures_bearings
        self._sensor, self._noise_grows = sensor, sensor.noise_grows
        self._noise = FactorBelief(_NOISE_DOUBT, *[_NOISE_FACTORS] * (1 + self._noise_grows))
        self._bearing_noise = FactorBelief(_NOISE_DOUBT, _NOISE_FACTORS)
        self._odds = FactorBelief(_ODDS_DOUBT, _ODDS_FACTORS, _FAR_ODDS_FACTORS)
        self._lasting = [_LASTING_RATIOS[2 if self._allows_spells else 1]] * 2
        self.lasting_seen = np.zeros(2)
        """The share of their assumed variance that the fading errors have shown."""
        self._prior_scans = _CLUTTER_SHAPE / max(clutter, _LEAST_CLUTTER)
        self._false_detections = self._scans = 0.0
        self._blocked_share, self._answers = _BLOCKED_SHARES[0], _BLOCKING_DOUBT

    def sensor(
        self, errors: Gaussian | None, has_several_units: bool, caution: float
    ) -> LearnedSensor:
        """With these errors of scale and offset in its distances.

        Too little noise splits a target in two, and too much only blurs it: hence `caution`.
        """
        stated, (scale, offset) = self._sensor.settings, errors.mean.tolist() if errors else (0, 0)
        white = self._noise.factor(0, caution), self._bearing_noise.factor(0, caution)
        in_range, in_bearing = (
            min(ratio * w, rest_of_stated(w)) for ratio, w in zip(self._lasting, white, strict=True)
        )
        return LearnedSensor(
            self._sensor,
            scale=1 + scale,
            offset=offset * stated.range_scale - scale * stated.range_offset,
            calibration=errors,
            noise_factor=white[0],
            growth_factor=self._noise.factor(int(self._noise_grows), caution),
            bearing_factor=white[1],
            lasting=(in_range, in_bearing),
            detection_odds=self._odds.factor(0),
            far_odds=self._odds.factor(1),
            clutter=(_CLUTTER_SHAPE + self._false_detections) / (self._prior_scans + self._scans),
            blocked_share=self._blocked_share,
            has_several_units=has_several_units,
            is_ideal=False,
            allows_spells=self._allows_spells,
        )

    def learn(self, step: Outcome) -> None:
        self._learn_noise(step)
        if step.lasting:
            self._learn_lasting(step.lasting)
        if step.look.scan.tags:
            self._learn_blocking(step)
        else:
            self._learn_detection(step)
            self.count_clutter(float((step.unexplained - step.newborn).sum()))

    def count_clutter(self, false_detections: float) -> None:
        kept = 1 - 1 / _MEMORY
        self._false_detections = kept * self._false_detections + false_detections
        self._scans = kept * self._scans + 1

    def _learn_blocking(self, step: Outcome) -> None:
        """From tags alone, as a long range with no name on it may be another target's."""
        (least, most), self._answers = _BLOCKED_SHARES, min(self._answers + 1, _MEMORY)
        surplus = step.association.chance_of(step.outliers.long) - self._blocked_share
        self._blocked_share = min(max(self._blocked_share + surplus / self._answers, least), most)

    def _learn_lasting(self, found: Lasting) -> None:
        """The size of the errors that fade, by expectation-maximisation."""
        if self._allows_spells:
            surplus = found.squares - found.detections * self.lasting_seen
            self.lasting_seen += surplus / max(_MEMORY / 3, found.detections)
            return
        least, _, most = _LASTING_RATIOS
        surpluses, self.lasting_seen[:] = (found.squares - found.expected_squares).tolist(), 1.0
        self._lasting = [
            min(max(ratio * math.exp(_LASTING_STEP * surplus), least), most)
            for ratio, surplus in zip(self._lasting, surpluses, strict=True)
        ]

    def _learn_detection(self, step: Outcome) -> None:
        found, existence = step.expected, step.existence
        tracks = ((existence > _CONFIRMED) & (found.in_view > 0.9)).nonzero()[0][:_MOST_TRACKS]
        if not len(tracks):
            return
        in_view, used = found.in_view[tracks, None], found.detection[tracks, None]
        far = self._sensor.share_of_reach(found.range[tracks, None, None])
        now = step.look.learned
        factors = (
            _ODDS_FACTORS[:, None] / now.detection_odds * (_FAR_ODDS_FACTORS / now.far_odds) ** far
        )
        tried = in_view * with_odds(used / in_view, factors.reshape(len(tracks), -1))
        chance = (np.minimum(existence, 1.0) * visibility(step.conditions))[tracks, None]
        detected = np.minimum(step.detected[tracks, None], 1.0)
        if_missed = (1 - chance * tried) / (1 - chance * np.minimum(used, SURE_DETECTION))
        likelihoods = detected * tried / used + (1 - detected) * if_missed
        self._odds.add(likelihoods, float(used.sum()))

    def _learn_noise(self, step: Outcome) -> None:
        expected, look, existence = step.expected, step.look, step.existence
        located = expected.range_variance < (_WELL_PREDICTED * expected.range_noise) ** 2
        tracks = (located & (np.minimum(existence, expected.in_view) > 0.5)).nonzero()[0]
        if not (len(tracks) and len(look.scan.ranges)):
            return
        tracks, found = tracks[:_MOST_TRACKS], step.innovations
        rows, pairs = _nearest_pairs(tracks, step)
        chance = np.minimum(existence[tracks], 1.0) * expected.detection[tracks]
        # (tracks, pairs): what a reading at each of a track's detections would weigh.
        weights = np.zeros((len(tracks), len(pairs)))
        weights[rows, np.arange(len(pairs))] = chance[rows] * step.association.availability[pairs]
        otherwise = 1 - chance + weights @ (step.outliers.long + step.outliers.wide)[pairs]
        weights *= step.outliers.usual_share[pairs]

        def learn(belief: FactorBelief, errors: Array, variances: Array, weights: Array) -> None:
            likelihoods = otherwise[:, None] + weights @ normal(errors[:, None], variances)
            belief.add(likelihoods, float(chance.sum()))

        errors, spread, noise = (part[pairs] for part in found[:3])
        if found.bearing is not None and found.bearing_variance is not None:
            turns, turn_spread = found.bearing[pairs], found.bearing_variance[pairs]
            tried = look.sensor.bearing_noise * _NOISE_FACTORS
            in_range = normal(errors, spread + noise**2)
            learn(self._bearing_noise, turns, turn_spread[:, None] + tried**2, weights * in_range)
            weights *= normal(turns, turn_spread + step.look.learned.bearing_noise**2)
        if look.sensor.reads_range:
            tried = self._noises_tried(noise[:, None], look)
            learn(self._noise, errors, spread[:, None] + tried**2, weights)

    def _noises_tried(self, used: Array, look: Look) -> Array:
        """(pairs, grid) The range noise under each factor, from the noise (pairs, 1) used."""
        found = look.learned
        if not self._noise_grows:
            return used / found.noise_factor * _NOISE_FACTORS
        growth = np.maximum(used - found.noise_factor * look.least_noise, 0.0) / found.growth_factor
        tried = look.least_noise * _NOISE_FACTORS[:, None] + growth[:, :, None] * _NOISE_FACTORS
        return tried.reshape(len(used), len(_NOISE_FACTORS) ** 2)


def _nearest_pairs(tracks: Array, step: Outcome) -> tuple[Array, Array]:
    """The pairs of each track with the detections that fit it best, and the track's row."""
    rows, pairs = np.nonzero(tracks[:, None] == step.pairs.group)
    found = step.innovations
    misfits = found.range**2 / (found.range_variance + found.range_noise**2)
    if found.bearing is not None and found.bearing_variance is not None:
        misfits += found.bearing**2 / (found.bearing_variance + step.look.learned.bearing_noise**2)
    best_first = np.lexsort([misfits[pairs], rows])
    kept = best_first[places_within(np.bincount(rows)) < _NEAREST_DETECTIONS]
    return rows[kept], pairs[kept]
