"""People among furniture: each detection with the odds that it is one."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...models.geometry import Array, Pose
from ...settings.lidar import LaserSettings
from .classifier import Classifier
from .foreground import foreground
from .memory import SceneMemory
from .parts import describe
from .plane import seen_from
from .segments import Segments
from .standing import Standing
from .sweep import Beams
from .walkers import Walkers

_ON_THE_MAP = -4.0
"""Log-ratio for a return on a mapped wall."""
_SETTLED = 2.0
"""Seconds. Older returns at a place are not those of a walker who was not yet known as one."""
_SAME_PERSON = 0.35
"""Metres between two detections."""


class PeopleFinder:
    def __init__(self, settings: LaserSettings, classifier: Classifier) -> None:
        self._settings = settings
        self.memory = SceneMemory()
        self.walkers = Walkers(classifier, settings.merge_distance)
        self._standing = Standing()

    def recognise(self, places: Array) -> None:
        """The filter has tracks at these places, which are in the memory's frame."""
        for candidate in self.walkers.candidates:
            if candidate.is_walker and (np.abs(places - candidate.position) < _SAME_PERSON).any():
                candidate.still_for = 0.0

    def find(
        self, beams: Beams, mapped: Array | None, pose: Pose, time: float
    ) -> tuple[Array, Array, Array]:
        """Centres in the lidar's frame, their odds, and which returns are surely the scene's.

        `mapped` marks the returns on the map's walls, and `pose` is in the memory's frame.
        """
        settings = self._settings
        things = Segments(beams, beams.jumps > settings.gap)
        wall_lengths = (things.spacings * (things.widths > settings.max_width))[things.labels]
        looks = self.memory.recall(beams.points, wall_lengths, pose, time)
        novelty = looks.log_ratio()
        carried = self.memory.carried(beams.points, pose, time)
        if mapped is not None:
            novelty += _ON_THE_MAP * mapped

        pieces, chosen = foreground(beams, things, looks, novelty, settings.max_width)
        chosen = chosen[pieces.mean(carried)[chosen] < 0.5]
        filled = partial(self.memory.filled, pose=pose, time=time)
        parts = describe(beams, things, pieces, chosen, looks, novelty, filled)
        moving, scene = np.zeros(len(novelty), dtype=bool), np.ones(len(novelty), dtype=bool)
        found = []
        for candidate in self.walkers.update(parts, beams, pose, time):
            # What is known of the others is their shape, which `Standing` judges.
            if candidate.has_moved:
                found.append((seen_from(candidate.position, pose), candidate.log_odds))
            returns = np.concatenate([part.returns for part in candidate.parts])
            # A walker who passes out of sight must not hand their name on to the nearest chair.
            is_old = candidate.novelty < 0 and np.median(looks.fixed_for[returns]) > _SETTLED
            moving[returns], scene[returns] = candidate.is_walker and not is_old, False
        scene &= ~carried
        found += self._standing.update(beams, mapped, moving, pose, time)
        self.memory.remember(beams, moving, pose, time)

        # The filter would make a track of any doubt that recurs, so only the likely are passed on.
        centres: list[complex] = []
        log_odds = []
        for centre, value in sorted(found, key=lambda detection: -detection[1]):
            if value > 0 and all(abs(centre - c) > _SAME_PERSON for c in centres):
                centres.append(centre)
                log_odds.append(value)
        return np.array(centres, dtype=complex), np.exp(log_odds), scene
