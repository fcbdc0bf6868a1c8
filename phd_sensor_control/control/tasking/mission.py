"""One robot's task, turned into a score for each candidate."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...filters.belief import Belief
from ...models.geometry import Array, Pose
from ...settings.planning import PlannerSettings, RobotSettings
from ..forecast import Forecast, Imagination
from ..policies import Policy, Situation
from ..routing.candidates import Moves
from ..routing.ground import Ground
from ..routing.options import Options
from ..routing.teammate import Teammate
from . import focus
from .quarry import Quarry
from .tasks import Task

_ERRAND = 5  # tiles that a robot typically drives before it can look at the same place again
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
        self.task, self._settings, self._ground, self._rng = task, settings, ground, rng
        self._speed, self._drives, self._region = robot.speed, robot.motion == "drive", task.region
        self.quarry: Quarry | None = None
        self.period = settings.replan_period
        """Seconds between two scorings."""
        if task.kind == "follow":
            self.quarry = Quarry(task, ground.model, settings.standoff, rng)
            brisk = _FOLLOW_PERIOD * (settings.standoff or settings.step) / robot.speed
            self.period = min(self.period, brisk)

    @property
    def followed(self) -> int | None:
        return self.quarry.id if self.quarry and self.quarry.is_tracked else None

    def of_interest(self, belief: Belief, pose: Pose) -> Belief:
        """The part of the belief that the task is about."""
        if self._drives:
            belief = self._ground.with_backlog(belief)
        if self.quarry:
            belief = self.quarry.alone(belief)
        if self._region:
            belief = focus.within(belief, self._region)
        return focus.least_certain(belief, pose, self._ground.model.reach)

    def situation(
        self,
        robot: int,
        belief: Belief,
        options: Options,
        moves: Moves,
        teammates: Sequence[Teammate],
    ) -> Situation:
        settings, ground, allowed = self._settings, self._ground, options.refusals == ""
        delays = moves.delays_for(options.lengths[allowed])
        costs, scans, precision, spacing = np.ones(len(delays)), 1.0, settings.precision, math.inf
        if self._drives:
            # Looks lie a tile apart along a route, and the robot scans all the way between them.
            spacing, crossing = ground.tile, ground.tile / self._speed
            scans = max(crossing / ground.model.scan_period, 1.0)
            precision = precision or ground.model.fair_precision
            # Every goal costs a little time of its own, or the shortest moves would always win.
            costs = options.seconds(allowed) + crossing
        imagination = Imagination(
            scans, precision, settings.sampled_scans, self._drives, self._region
        )
        belief = focus.coarsened(belief, ground.model, float(delays.max()))
        forecast = Forecast(belief, ground.model, imagination, self._rng)
        knowledge = forecast.present
        for other in teammates:
            poses, lengths = other.looks(spacing)
            for look, delay in zip(poses, moves.delays_for(lengths).tolist(), strict=True):
                knowledge = forecast.after(knowledge, look, delay)
        return Situation(
            robot,
            options.pose,
            options.poses[allowed],
            delays,
            options.is_holding,
            forecast,
            knowledge,
            moves,
            ground,
            costs,
            options.previous(allowed, delays),
        )

    def scores(self, policy: Policy, situation: Situation) -> dict[str, Array]:
        """The policy's terms and the task's own, each with the weight that the task gives it."""
        scores = policy.scores(situation)
        is_explained = np.array_equal(sum(situation.reasons.values()), scores)
        parts = situation.reasons if is_explained else {"reward": np.asarray(scores)}
        poses, model = np.vstack([situation.pose, situation.candidates]), self._ground.model
        fence = situation.free_space.fence
        parts = {name: self._weight(name) * part for name, part in parts.items()}
        if quarry := self.quarry:
            closeness = _FOLLOW_WEIGHT * quarry.confidence * quarry.closeness(poses, self.period)
            parts["follow"] = (closeness[1:] - closeness[0]) / situation.costs
        elif (region := self._region or model.terrain.area) and region is not fence:
            # However far the sensors reach, ground is best searched from within.
            outside = np.maximum(-region.depth(poses.T[:2]), 0.0)
            parts["polygon"] = (outside[0] - outside[1:]) / self._ground.tile / situation.costs
        return parts

    def _weight(self, term: str) -> float:
        is_of_quarry = term == "tracking" and self.followed is not None
        weight = 1 - self.quarry.confidence if self.quarry and not is_of_quarry else 1.0
        if term == "tracking" and self._drives:
            # Locating a target pays only while it stays put, or walkers would lead it astray.
            errand = _ERRAND * self._ground.tile / self._speed
            weight *= self._ground.model.share_located(self._ground.tile, errand)
        return weight

    def in_words(self, status: str, parts: Mapping[str, float]) -> str:
        """A status, with what the robot is after and the share of each term in its choice."""
        if self.followed is not None:
            status += f"; following track {self.followed}"
        elif self.quarry:
            status += (
                "; looking for the lost target"
                if self.quarry.confidence
                else f"; searching, to {self.task}"
            )
        total = sum(max(part, 0.0) for part in parts.values())
        if len(parts) < 2 or not total:
            return status
        shares = (f"{max(part, 0.0) / total:.0%} {name}" for name, part in parts.items())
        return f"{status} ({', '.join(shares)})"
