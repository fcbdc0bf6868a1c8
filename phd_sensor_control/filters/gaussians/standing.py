"""The tracks whose place, should they stand still, comes from a fit of all their detections."""

from __future__ import annotations

import numpy as np

from ...models.geometry import TINY, Array
from ..interface import StillFit
from ..look import Look
from ..outcome import Outcome
from .errors import LookErrors
from .modes import Modes
from .newborn import Newborn
from .tracks import Gaussians, Tracks

_AS_STATED = 2.5
"""Times the stated noise, within which a reading agrees with a fitted place."""
_FOR_STANDING = 3.0
"""The factor on the odds of standing for each such reading, which outweighs a gait's better fit."""


class Standing:
    def __init__(self, modes: Modes, newborn: Newborn) -> None:
        self._modes, self._newborn = modes, newborn
        self._is_settled: dict[int, bool] = {}
        """By the label of each fitted track."""

    def placed(
        self, tracks: Tracks, label: int, fit: StillFit | None, least_share: float
    ) -> Tracks:
        """As `Filter.place_still`."""
        others = (self._is_settled.keys() - {label}) & set(tracks.labels.tolist())
        self._is_settled = {other: self._is_settled[other] for other in others}
        if fit is None or not self._modes.is_still[0]:
            return tracks
        self._is_settled[label], gaussians = fit.is_settled, tracks.gaussians
        row = int((tracks.labels == label).argmax())
        own, existence = tracks.owners == row, tracks.existence[row]
        standing = gaussians.weights * (own & self._modes.stills(gaussians))
        share = min(max(standing.sum() / existence, least_share), 1.0)
        born = self._newborn.fitted(fit, existence * share, gaussians.take(own.nonzero()[0]))
        moving = gaussians.weights - standing
        moving[own] *= existence * (1 - share) / (moving[own].sum() + TINY)
        return tracks._replace(gaussians=gaussians._replace(weights=moving)).with_pieces(row, born)

    def held(self, tracks: Tracks, look: Look) -> Array | None:
        """(S, N) The places that only the next fit moves.

        Ranges alone magnify a lasting error, and only the fit weighs each reading by its worth.
        """
        if not self._is_settled or look.scan.bearings is not None:
            return None
        is_held = np.zeros(tracks.gaussians.means.T.shape, dtype=bool)
        is_fitted = [label in self._is_settled for label in tracks.labels.tolist()]
        is_held[self._modes.place] = self._stand(tracks, is_fitted)
        return is_held

    def favoured(
        self, posterior: Gaussians, prior: Tracks, step: Outcome, errors: LookErrors
    ) -> Gaussians:
        """Under learned motion, a settled target stands for as long as it reads as it should.

        Real errors wander smoothly within the stated noise, and from one antenna that looks just
        like a slow walk. Several antennas can tell the two apart.
        """
        is_alone = not errors.look.learned.has_several_units
        if not (is_alone and self._modes.learns and any(self._is_settled.values())):
            return posterior
        misses = step.innovations.range + errors.fading(prior.gaussians)[step.pairs.group]
        agrees = step.pairs.by_group(np.abs(misses) < _AS_STATED * errors.look.least_noise) > 0
        agrees &= self._stand(
            prior, [self._is_settled.get(k, False) for k in prior.labels.tolist()]
        )
        factors = np.where(agrees, _FOR_STANDING, 1.0)
        return prior._replace(gaussians=posterior).reweighed(factors).gaussians

    def _stand(self, tracks: Tracks, chosen: list[bool]) -> Array:
        """(N,) Which Gaussians are of the chosen tracks, and stand still."""
        return np.array(chosen, bool).repeat(tracks.sizes) & self._modes.stills(tracks.gaussians)
