"""One robot's task, turned into a score for each candidate."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...filters.belief import Belief
from ...models.geometry import Array, Pose
from ...settings.planning import PlannerSettings, RobotSettings
from ..policies import Policy, Situation
from ..routing.ground import Ground
from . import focus
from .quarry import Quarry
from .tasks import Task

_FOLLOW_PERIOD = 0.5  # standoffs that the robot can drive between two plans while it follows
_FOLLOW_WEIGHT = 3.0  # so that losing sight of a target outweighs locating it anew, about 2


class Mission:
    def __init__(
        self,
        task: Task,
        settings: PlannerSettings,
        robot: RobotSettings,
        ground: Ground,
        rng: np.random.Generator,
    ) -> None:
        self.task, self.region, self._ground = task, task.region, ground
        self.quarry: Quarry | None = None
        self.period = settings.replan_period
        """Seconds between two scorings."""
        if task.kind == "follow":
            self.quarry = Quarry(task, ground.model, settings.standoff, rng)
            brisk = _FOLLOW_PERIOD * (settings.standoff or settings.step) / robot.speed
            self.period = min(self.period, brisk)

    @property
    def followed(self) -> int | None:
        return self.quarry.id if self.quarry else None

    def of_interest(self, belief: Belief, pose: Pose) -> Belief:
        """The part of the belief that the task is about."""
        if self.quarry and self.followed is not None:
            self.quarry.look_ahead(belief, self.period)
            belief = focus.only_groups(belief, self.concerns(belief))
        if self.region:
            belief = focus.within(belief, self.region)
        return focus.least_certain(belief, pose, self._ground.model.reach)

    def concerns(self, belief: Belief) -> Array:
        """Which groups of a belief the task is about."""
        if self.followed is not None:
            return focus.is_group_of(belief, self.followed)
        if self.region:
            return focus.reaches_into(belief, self.region)
        return np.ones(len(belief.group_sizes), dtype=bool)

    def viewpoints(self) -> Array:
        """(N, 3) Goals that would serve the task."""
        is_following = self.followed is not None
        return self.quarry.viewpoints() if self.quarry and is_following else np.zeros((0, 3))

    def scores(self, policy: Policy, situation: Situation) -> dict[str, Array]:
        """The policy's terms and the task's own. A robot that follows a target does not search."""
        scores = policy.scores(situation)
        is_explained = np.array_equal(sum(situation.reasons.values()), scores)
        parts = dict(situation.reasons) if is_explained else {"reward": np.asarray(scores)}
        poses, model = np.vstack([situation.pose, situation.candidates]), self._ground.model
        fence = self._ground.free_space.fence
        if self.quarry and self.followed is not None:
            parts = {name: part for name, part in parts.items() if name == "tracking"}
            closeness = _FOLLOW_WEIGHT * self.quarry.closeness(poses)
            parts["follow"] = (closeness[1:] - closeness[0]) / situation.costs
        elif (region := self.region or model.terrain.area) and region != fence:
            # However far the sensors reach, ground is best searched from within.
            outside = np.maximum(-region.depth(poses.T[:2]), 0.0)
            parts["polygon"] = (outside[0] - outside[1:]) / self._ground.tile / situation.costs
        return parts

    def in_words(self, status: str, parts: Mapping[str, float]) -> str:
        """A status, with what the robot is after and the share of each term in its choice."""
        if self.followed is not None:
            status += f"; following track {self.followed}"
        elif self.quarry:
            status += f"; searching, to {self.task}"
        total = sum(max(part, 0.0) for part in parts.values())
        if len(parts) < 2 or not total:
            return status
        shares = (f"{max(part, 0.0) / total:.0%} {name}" for name, part in parts.items())
        return f"{status} ({', '.join(shares)})"
