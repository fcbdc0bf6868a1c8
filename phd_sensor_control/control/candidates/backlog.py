"""The targets that have come and gone unmet in each place, since a robot last looked there.

The filter's intensity of undetected targets levels off within a target's lifetime, so a far room
would never be worth more than the one next door. This one grows until the room has been searched.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...filters.belief import Belief
from ...filters.undetected import surviving_time
from ...models.geometry import TINY, Pose
from ..forecast_model import ForecastModel


class Backlog:
    def __init__(self, model: ForecastModel) -> None:
        self._model, self._time = model, 0.0
        self._neglect = np.zeros(0)
        """For each cell, the seconds of births that no look would have found."""

    def observe(self, belief: Belief, poses: Sequence[Pose]) -> None:
        model, grid = self._model, belief.undetected
        # A ring of sonars, or a team, gives many beliefs in one period.
        if grid is None or (
            len(self._neglect) and 0 <= belief.time - self._time < model.scan_period / 2
        ):
            return
        dt, self._time = max(belief.time - self._time, 0.0), belief.time
        centres, births, may_answer = cells = model.cells(grid)
        if len(self._neglect) != len(births):
            # The targets that were there at first count as the births of an earlier time.
            rate = max(births.max(), 1e-30) * cells.layers
            self._neglect, dt = np.full(len(births), grid.ceiling / rate), 0.0
        self._neglect += dt
        if poses:
            looks, scans = np.array(poses, dtype=float), dt / model.scan_period
            self._neglect *= model.missed(looks, centres, scans, may_answer).prod(axis=0)

    def added_to(self, belief: Belief) -> Belief:
        """The belief, with these targets counted as undetected."""
        if (grid := belief.undetected) is None:
            return belief
        cells = self._model.cells(grid)
        backlog = cells.births * self._neglect
        unseen = cells.births * surviving_time(self._model.survival, self._neglect)
        # The filter may know of looks that this planner does not.
        backlog *= np.minimum(cells.masses(grid), unseen) / np.maximum(unseen, TINY)
        return replace(belief, undetected=cells.on(grid, backlog))
