"""One robot's plan, given where the other robots are and where they mean to go."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..filters.belief import Belief
from ..models.geometry import Array, Pose
from ..settings.planning import PlannerSettings, RobotSettings
from . import focus, hazards
from .candidates import Moves, viewpoints
from .decision import Decision, Refusal, refuse
from .forecast import Forecast, Imagination
from .free_space import Hazard
from .ground import Ground
from .options import Options, way_out
from .paths import beginning, looks_along, remainder
from .policies import Policy, Situation
from .progress import Progress
from .quarry import Quarry
from .roadmap import Routes
from .tasks import Task

_TIE = 1e-9
_LEEWAY = 0.9  # share of a distance that keeps a route which was chosen at the whole of it
_FOLLOW_PERIOD = 0.5  # standoffs that the robot can drive between two plans while it follows
_FOLLOW_WEIGHT = 3.0  # so that losing sight of a target outweighs locating it anew, at most 2
_ON_THE_WAY = "on the way to the goal"


@dataclass(frozen=True)
class Teammate:
    """Another robot, as its own planner last spoke for it."""

    pose: Pose
    goal: Pose | None = None
    route: Array | None = None
    """(K, 2) As in its `Decision`. None or empty: straight to the goal, if it has one."""

    @property
    def path(self) -> Array:
        if self.route is None or len(self.route) < 2:
            return np.array([self.pose[:2], (self.goal or self.pose)[:2]])
        return remainder(self.route, self.pose, 0.0)


class Pilot:
    def __init__(
        self,
        index: int,
        settings: PlannerSettings,
        robot: RobotSettings,
        ground: Ground,
        policy: Policy,
        rng: np.random.Generator,
    ) -> None:
        self._index, self._settings, self._robot = index, settings, robot
        self._ground, self._policy, self._rng = ground, policy, rng
        model = ground.model
        self._moves = Moves(settings, robot, model.scan_period, model.has_limited_view)
        self._progress = Progress(settings, model.has_limited_view)
        self._drives, self._time = robot.motion == "drive", 0.0
        self._routed_on = ground.free_space
        self.set_task(Task(settings.task))

    def set_task(self, task: Task) -> None:
        self.task, self._quarry = task, None
        if task.kind == "follow":
            self._quarry = Quarry(task, self._ground.model, self._settings.standoff, self._rng)
        self._progress.drop()
        self.decision, self._next_scoring = Decision(), -math.inf

    def give_up(self) -> None:
        self._progress.give_up(self._time)
        self.decision, self._next_scoring = Decision(status="the goal was given up"), -math.inf

    def plan(
        self,
        belief: Belief,
        pose: Pose | None,
        teammates: Sequence[Teammate],
        now: float,
        driving: bool,
    ) -> Decision:
        """Check the held route at every belief, and choose a goal when that is due."""
        progress, had_goal, self._time = self._progress, self._progress.goal is not None, now
        if pose is None or self.task.kind == "pause":
            progress.drop()
            self._next_scoring = -math.inf
            self.decision = Decision(
                status="paused by its task" if pose else "the robot's pose is unknown"
            )
            return self.decision
        if self._quarry:
            self._quarry.update(belief, pose)
        if self._drives:
            progress.advance(pose, now, driving, self._robot.radius)
        else:
            progress.drop()
        about = self._hazards(belief, pose, teammates)
        is_due = (
            not self._drives or not 0 < self._next_scoring - now <= self._settings.replan_period
        )
        if is_due or (had_goal and not self._is_safe(pose, about)):
            self._next_scoring = now + self._period
            self.decision = self._choose(belief, pose, teammates, about)
        followed = self._quarry.id if self._quarry and self._quarry.is_tracked else None
        self.decision = replace(
            self.decision, goal=progress.goal, route=progress.route, followed=followed
        )
        return self.decision

    @property
    def _period(self) -> float:
        """Seconds between two scorings."""
        settings = self._settings
        if not self._quarry:
            return settings.replan_period
        brisk = _FOLLOW_PERIOD * (settings.standoff or settings.step) / self._robot.speed
        return min(settings.replan_period, brisk)

    def _hazards(self, belief: Belief, pose: Pose, teammates: Sequence[Teammate]) -> list[Hazard]:
        robot, ground = self._robot, self._ground
        found = [
            hazards.obstacles(ground.obstacles.points, robot),
            hazards.obstacles(self._progress.snags, robot, Refusal.FAILED),
        ]
        if self._settings.standoff:
            motion = ground.model.motion
            found.append(hazards.targets(belief, motion, pose, self._period, robot, self._settings))
        if self._drives and teammates:
            found.append(hazards.teammates([other.path for other in teammates], robot))
        return [hazard for hazard in found if hazard.points.size]

    def _is_safe(self, pose: Pose, about: Sequence[Hazard]) -> bool:
        """Whether there is a goal, and it and the next stretch of its route are still clear."""
        if self._progress.goal is None:
            return False
        route = self._progress.route
        ahead = beginning(route, hazards.claimed_length(self._robot) + self._settings.standoff)
        free_space = self._ground.free_space
        if not free_space.reachable(pose, ahead[1:2], choosing=False)[0]:
            return False
        if self._routed_on is not free_space:
            return False
        for hazard in about:
            kept = (
                self.decision.standoff
                if hazard.refusal == Refusal.TARGET
                else _LEEWAY * hazard.least
            )
            if not hazard.allows(ahead[:-1].T, ahead[1:].T, kept).all():
                return False
            if hazard.gaps(route[-1:])[0] < min(_LEEWAY * hazard.usual, hazard.gaps(route[:1])[0]):
                return False
        return True

    def _choose(
        self, belief: Belief, pose: Pose, teammates: Sequence[Teammate], about: Sequence[Hazard]
    ) -> Decision:
        settings, progress, ground = self._settings, self._progress, self._ground
        held, self._routed_on = progress.goal, ground.free_space
        belief = self._of_interest(belief, pose)
        options = self._options(belief, pose, about)
        refuse(
            options.refusals,
            progress.failed_near(options.poses) & (options.lengths > 0),
            Refusal.FAILED,
        )
        holding = held is not None and options.refusals[-1] == ""
        if held and holding and not self._policy.reconsiders and not self._quarry:
            return replace(self.decision, standoff=self._set_off(held, options.route(-1), about))

        allowed = options.refusals == ""
        rewards, parts = np.full(len(allowed), -np.inf), {}
        if allowed.any():
            parts = self._scores(self._situation(belief, pose, teammates, options, holding))
            rewards[allowed] = sum(parts.values())
            refuse(options.refusals, ~np.isfinite(rewards), Refusal.NO_SCORE)
            rewards[options.refusals != ""] = -np.inf
        decision = Decision(
            None, "", options.poses, rewards, tuple(options.refusals), standoff=settings.standoff
        )
        if self._drives and not (allowed & (options.lengths > 0)).any():
            length = 1.2 * settings.goal_tolerance
            if probe := way_out(pose, ground.free_space, about, length):
                kept = self._set_off(probe, np.array([pose[:2], probe[:2]]), about)
                return replace(decision, status="hemmed in; edging away", standoff=kept)
        if (best := rewards.max()) == -np.inf:
            progress.drop()
            return replace(decision, status=self._why_stuck(pose, options.refusals))

        if holding and best <= rewards[-1] + (self._switch_ratio - 1) * abs(rewards[-1]):
            choice = len(rewards) - 1
        else:
            # Ties, as before any detection, are broken by lot, so that the robot roams.
            choice = self._rng.choice(np.flatnonzero(rewards >= best - _TIE * abs(best)))
        reasons = {name: float(part[allowed[:choice].sum()]) for name, part in parts.items()}
        if choice == 0 and self._drives:
            progress.drop()
            return replace(
                decision,
                status=self._in_words("the best view is from here", reasons),
                parts=reasons,
            )
        kept = self._set_off(Pose(*options.poses[choice].tolist()), options.route(choice), about)
        return replace(
            decision, status=self._in_words(_ON_THE_WAY, reasons), parts=reasons, standoff=kept
        )

    @property
    def _switch_ratio(self) -> float:
        """A goal beside a target that walks on is soon out of date."""
        return 1.0 if self._quarry and self._quarry.is_tracked else self._settings.switch_ratio

    def _set_off(self, goal: Pose, route: Array, about: Sequence[Hazard]) -> float:
        """Take a route, and return the distance that it keeps from targets."""
        self._progress.begin(goal, route, self._time)
        for hazard in about:
            if hazard.refusal == Refusal.TARGET:
                gap = float(hazard.gaps_along(route[:-1].T, route[1:].T).min())
                return hazard.usual if gap >= hazard.usual else max(_LEEWAY * gap, hazard.least)
        return self._settings.standoff

    def _of_interest(self, belief: Belief, pose: Pose) -> Belief:
        if self._drives:
            belief = self._ground.with_backlog(belief)
        if self._quarry:
            belief = self._quarry.alone(belief)
        if region := self.task.region:
            belief = focus.within(belief, region)
        return focus.least_certain(belief, pose, self._ground.model.reach)

    def _options(self, belief: Belief, pose: Pose, about: Sequence[Hazard]) -> Options:
        ground, goals, nodes, routes = (
            self._ground,
            [self._moves.candidates(pose)],
            np.zeros(0, int),
            None,
        )
        if self._drives and len(ground.roadmap(pose).nodes):
            routes = Routes(ground.roadmap(pose), pose, about)
            nodes = viewpoints(routes, belief, ground.model.reach, self._rng)
            if self._quarry:
                goals.append(self._quarry.viewpoints(self._period))
        if self._progress.goal:
            goals.append(np.array([self._progress.goal]))
        return Options(pose, np.vstack(goals), nodes, self._moves, ground.free_space, about, routes)

    def _situation(
        self,
        belief: Belief,
        pose: Pose,
        teammates: Sequence[Teammate],
        options: Options,
        holding: bool,
    ) -> Situation:
        settings, ground, moves = self._settings, self._ground, self._moves
        imagination = Imagination(1.0, settings.precision, settings.sampled_scans)
        # Looks lie a tile apart along a route, and the robot scans all the way between them.
        crossing = ground.tile / self._robot.speed
        if self._drives:
            scans = max(crossing / ground.model.scan_period, 1.0)
            precision = settings.precision or ground.model.fair_precision
            imagination = Imagination(
                scans, precision, settings.sampled_scans, undetected_stay=True
            )
        forecast = Forecast(belief, ground.model, imagination, self._rng)
        knowledge = forecast.present
        for other in teammates:
            poses, lengths = looks_along(
                other.path,
                (other.goal or other.pose).yaw,
                ground.tile if self._drives else math.inf,
            )
            for look, delay in zip(poses, moves.delays_for(lengths).tolist(), strict=True):
                knowledge = forecast.after(knowledge, look, delay)
        allowed = options.refusals == ""
        delays = moves.delays_for(options.lengths[allowed])
        # Every goal costs a little time of its own, or the shortest moves would always win.
        costs = options.seconds(allowed) + crossing if self._drives else np.ones(len(delays))
        return Situation(
            self._index,
            pose,
            options.poses[allowed],
            delays,
            holding,
            forecast,
            knowledge,
            moves,
            ground,
            costs,
            options.previous(allowed, delays),
        )

    def _scores(self, situation: Situation) -> dict[str, Array]:
        """The policy's terms and the task's own, each with the weight that the task gives it."""
        scores = self._policy.scores(situation)
        parts = dict(scores) if isinstance(scores, Mapping) else {"reward": np.asarray(scores)}
        if quarry := self._quarry:
            closeness = quarry.closeness(
                np.vstack([situation.pose, situation.candidates]), self._period
            )
            follow = _FOLLOW_WEIGHT * (closeness[1:] - closeness[0]) / situation.costs
            parts = {
                name: part
                * (1.0 if name == "tracking" and quarry.is_tracked else 1 - quarry.confidence)
                for name, part in parts.items()
            }
            parts["follow"] = quarry.confidence * follow
        return parts

    def _in_words(self, status: str, reasons: Mapping[str, float]) -> str:
        if quarry := self._quarry:
            lost = (
                "looking for the lost target" if quarry.confidence else f"searching, to {self.task}"
            )
            status += "; " + (f"following track {quarry.id}" if quarry.is_tracked else lost)
        total = sum(max(part, 0.0) for part in reasons.values())
        if len(reasons) < 2 or not total:
            return status
        shares = (f"{max(part, 0.0) / total:.0%} {name}" for name, part in reasons.items())
        return f"{status} ({', '.join(shares)})"

    def _why_stuck(self, pose: Pose, refusals: Array) -> str:
        here, free_space = np.array(pose[:2])[:, None], self._ground.free_space
        if free_space.fence and not free_space.fence.contains(here)[0]:
            return (
                "the robot is outside the area that it must stay in; planner.fence can widen that"
            )
        if free_space.clearance(here)[0] <= 0:
            return "the robot is on an occupied or unknown cell of the map, with no free one near"
        counts = ", ".join(f"{count} {why}" for why, count in Counter(refusals).most_common())
        return f"every move is refused: {counts}"
