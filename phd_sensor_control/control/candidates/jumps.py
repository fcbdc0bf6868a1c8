"""The paper's observer, which makes one straight move between two scans, however far it is."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...filters.belief import Belief
from ...models.geometry import Array, Pose
from ...settings.planning import PlannerSettings
from ..decision import refuse
from ..forecast import Imagination
from ..routing.free_space import Hazard
from ..routing.ground import Ground
from ..routing.progress import Progress
from .moves import Moves, in_the_way
from .source import Candidates


class Jumps:
    holds_goals = False

    def __init__(self, settings: PlannerSettings, ground: Ground) -> None:
        self._ground, self.moves = ground, Moves(settings, ground.model.has_limited_view)
        self.imagination = Imagination(precision=settings.precision, samples=settings.sampled_scans)

    def observe(self, belief: Belief, poses: Sequence[Pose]) -> None:
        pass

    def to_search(self, belief: Belief) -> Belief:
        return belief

    def seconds(self, lengths: Array) -> Array:
        return np.zeros(len(lengths))

    def candidates(
        self,
        pose: Pose,
        belief: Belief,
        hazards: Sequence[Hazard],
        progress: Progress,
        wanted: Array,
    ) -> Candidates:
        """Only the paper's moves, whatever else is wanted."""
        poses = self.moves.goals(pose)
        refusals = in_the_way(pose, poses, self._ground.free_space, hazards)
        for hazard in hazards:
            # One that is too near already may draw away in steps.
            gaps = hazard.gaps(poses[:, :2])
            refuse(refusals, gaps < min(hazard.goal_distance, gaps[0] + 1e-6), hazard.refusal)
        return Candidates(
            poses,
            refusals,
            delays=np.full(len(poses), self._ground.model.scan_period),
            costs=np.ones(len(poses)),
            previous=np.full(len(poses), -1),
            route=lambda candidate: poses[[0, candidate], :2],
        )
