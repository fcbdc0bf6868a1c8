"""One robot's plan, given where the other robots are and where they mean to go."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..filters.belief import Belief
from ..models.geometry import Array, Pose
from ..settings.planning import PlannerSettings, RobotSettings
from .candidates.source import Candidates, CandidateSource
from .decision import Decision, Refusal, refuse
from .forecast import Forecast
from .policies import Policy, Situation
from .routing import hazards
from .routing.free_space import Hazard
from .routing.ground import Ground
from .routing.paths import beginning
from .routing.progress import Progress
from .routing.teammate import Teammate
from .tasking import focus
from .tasking.mission import Mission
from .tasking.tasks import Task
from .trajectories import nearest_knots
from .weaving.weaver import Weaver

_TIE = 1e-9
_HEMMED_IN = "hemmed in; edging away"
_LEEWAY = 0.9  # share of a distance that keeps a route which was chosen at the whole of it


class RobotPlanner:
    def __init__(
        self,
        index: int,
        settings: PlannerSettings,
        robot: RobotSettings,
        ground: Ground,
        source: CandidateSource,
        weaver: Weaver | None,
        policy: Policy,
        rng: np.random.Generator,
    ) -> None:
        self._index, self._settings, self._robot = index, settings, robot
        self._ground, self._source, self._policy, self._rng = ground, source, policy, rng
        self._progress, self._time = Progress(settings, ground.model.has_limited_view), 0.0
        self._weaver, self._routed_on = weaver, ground.free_space
        self._limit = hazards.SpeedLimit(robot)
        self._routed = self._last_steered = Decision()
        """The route as it was chosen, and what is driven in its place for the next seconds."""
        self.decision, self._weaver_overrides = Decision(), False
        """What the robot is to do now, and whether that is an arc or a stand, not its route."""
        self._scored_at = self._steered_at = -math.inf
        self.set_task(Task(settings.task))

    def set_task(self, task: Task) -> None:
        self.mission = Mission(task, self._settings, self._robot, self._ground, self._rng)
        self.stand("no plan yet")

    def give_up(self) -> None:
        if self._weaver_overrides and self.decision.goal:
            self._progress.note_snag(self.decision.route, self._time, self._robot.radius)
        else:
            self._progress.give_up(self._time)
        self.stand("the goal was given up")

    def plan(
        self,
        belief: Belief,
        pose: Pose | None,
        teammates: Sequence[Teammate],
        now: float,
        driving: bool,
    ) -> None:
        """Check the held route at every belief, and choose a goal when that is due."""
        mission, progress, self._time = self.mission, self._progress, now
        if pose is None or mission.task.kind == "pause":
            self.stand(
                "paused by its task, so give it another" if pose else "the robot's pose is unknown"
            )
            return
        if mission.quarry:
            mission.quarry.recognise(belief)
            if mission.followed != self.decision.followed:
                self._scored_at = self._steered_at = -math.inf
        strays = [(other, hazards.stray(other, self._robot)) for other in teammates if other.stray]
        for other, reached in strays:
            if pose.distance_to(other.pose) < reached.least:
                self._stand_for(other, pose)
                return
        teammates = [other for other in teammates if not other.stray]
        had_goal = progress.goal is not None
        if self._weaver_overrides:
            progress.note_detour(self.decision, pose, now, driving, self._robot.radius)
        progress.advance(pose, now, driving and not self._weaver_overrides, self._robot.radius)
        about = self._hazards(belief, teammates) + [reached for _, reached in strays]
        is_due = not 0 <= now - self._scored_at < mission.period
        if is_due or (had_goal and not self._is_safe(pose, about)):
            self._scored_at, self._routed_on = now, self._ground.free_space
            self._routed = self._choose(belief, pose, teammates, about)
        routed = replace(self._routed, goal=progress.goal, route=progress.route)
        steered = self._last_steered = self._steered(routed, belief, pose, about)
        speed = steered.speed
        if self._weaver and self._settings.standoff and self._ground.model.is_blind_to_direction:
            speed = min(speed, self._limit.among(belief, pose, now))
        self.decision = replace(steered, followed=mission.followed, speed=round(speed, 3))

    def _steered(
        self, routed: Decision, belief: Belief, pose: Pose, about: Sequence[Hazard]
    ) -> Decision:
        """Among moving targets, the next few seconds are chosen apart from the route."""
        weaver, ground, robot, held = self._weaver, self._ground, self._robot, self._last_steered
        if weaver is None:
            return routed
        if not weaver.is_due(held, pose, self._time - self._steered_at):
            if not self._weaver_overrides:
                return replace(routed, speed=held.speed, is_exact=held.is_exact)
            return held
        self._steered_at, steered = self._time, routed
        if self.mission.followed is not None or ground.is_restless(belief, robot.speed).any():
            fixed = [h for h in about if h.refusal not in (Refusal.TARGET, Refusal.OBSTACLE)]
            if (points := hazards.apart_from_walkers(ground.obstacles.lasting, belief)).size:
                fixed.append(hazards.obstacles(points, robot))
            steered = weaver.steer(
                routed, belief, pose, fixed, self.mission, routed.status == _HEMMED_IN
            )
            steered = replace(steered, is_exact=True)
        self._weaver_overrides = steered.goal != routed.goal
        return steered

    def stand(self, why: str) -> None:
        """Drop the goal, and choose anew at the next belief."""
        self._progress.drop()
        self.decision = self._routed = self._last_steered = Decision(status=why)
        self._scored_at = self._steered_at = -math.inf
        self._weaver_overrides = False

    def _stand_for(self, stray: Teammate, pose: Pose) -> None:
        self.stand(
            f"{stray.name} has gone silent and could be here by now; "
            "if it has left the team, launch this robot again"
        )
        here, refusals = np.array([pose]), (Refusal.ROBOT,)
        self.decision = replace(
            self.decision, candidates=here, rewards=np.array([-np.inf]), refusals=refusals
        )

    def _hazards(self, belief: Belief, teammates: Sequence[Teammate]) -> list[Hazard]:
        robot, ground, period = self._robot, self._ground, self.mission.period
        found = [
            hazards.obstacles(ground.obstacles.lasting, robot),
            hazards.snags(self._progress.snags, robot),
        ]
        if self._settings.standoff:
            motion = ground.model.motion
            found.append(hazards.targets(belief, motion, period, robot, self._settings))
        if teammates:
            found.append(hazards.teammates(teammates, robot))
        return [hazard for hazard in found if hazard.points.size]

    def _is_safe(self, pose: Pose, about: Sequence[Hazard]) -> bool:
        """Whether there is a goal, and it and the next stretch of its route are still clear."""
        free_space, route = self._ground.free_space, self._progress.route
        if self._progress.goal is None or self._routed_on is not free_space:
            return False
        ahead = beginning(route, hazards.claimed_length(self._robot) + self._settings.standoff)
        for hazard in about:
            is_target = hazard.refusal == Refusal.TARGET
            kept = self._routed.standoff if is_target else _LEEWAY * hazard.least
            if not hazard.allows(ahead[:-1].T, ahead[1:].T, kept).all():
                return False
            at_start, at_goal = hazard.gaps(route[[0, -1]])
            if at_goal < min(_LEEWAY * hazard.usual, at_start):
                return False
        return bool(free_space.reachable(pose, ahead[1:2], choosing=False)[0])

    def _choose(
        self, belief: Belief, pose: Pose, teammates: Sequence[Teammate], about: Sequence[Hazard]
    ) -> Decision:
        mission, progress = self.mission, self._progress
        belief = mission.of_interest(self._source.to_search(belief), pose)
        if self._weaver and self._weaver.weaves:
            # What is learned of a moving target at the end of a route would soon be out of date.
            belief = focus.only_groups(belief, ~self._ground.is_restless(belief, self._robot.speed))
        candidates = self._source.candidates(pose, belief, about, progress, mission.viewpoints())
        poses, refusals = candidates.poses, candidates.refusals
        if candidates.is_holding and not (self._policy.reconsiders or mission.quarry):
            return self._set_off(self._routed, poses[-1], candidates.route(-1), about)
        allowed = refusals == ""
        rewards, parts = np.full(len(allowed), -np.inf), {}
        if allowed.any():
            situation = self._situation(belief, pose, candidates, teammates)
            parts = mission.scores(self._policy, situation)
            rewards[allowed] = sum(parts.values())
            refuse(refusals, ~np.isfinite(rewards), Refusal.NO_SCORE)
            rewards[refusals != ""] = -np.inf
        decision = Decision(None, "", poses, rewards, tuple(refusals))

        if probe := candidates.way_out:
            decision = replace(decision, status=_HEMMED_IN)
            return self._set_off(decision, np.array(probe), np.array([pose, probe])[:, :2], about)
        if rewards.max() == -np.inf:
            progress.drop()
            return replace(decision, status=self._why_stuck(pose, refusals))

        choice = self._best(rewards, candidates.is_holding)
        reasons = {name: float(part[allowed[:choice].sum()]) for name, part in parts.items()}
        route = candidates.route(choice)
        status = "on the way to the goal" if len(route) else "the best view is from here"
        decision = replace(decision, status=mission.in_words(status, reasons), parts=reasons)
        if not len(route):
            progress.drop()
            return decision
        return self._set_off(decision, poses[choice], route, about)

    def _situation(
        self, belief: Belief, pose: Pose, candidates: Candidates, teammates: Sequence[Teammate]
    ) -> Situation:
        """What the policy is given: the allowed candidates, and a forecast of their looks."""
        source, model, allowed = self._source, self._ground.model, candidates.refusals == ""
        imagination = replace(source.imagination, region=self.mission.region)
        belief = focus.coarsened(belief, model, float(candidates.delays[allowed].max()))
        forecast = Forecast(belief, model, imagination, self._rng)
        knowledge = forecast.present
        for other in teammates:
            looks, lengths = other.looks(imagination.spacing)
            delays = nearest_knots(source.seconds(lengths), model.scan_period)
            for look, delay in zip(looks, delays.tolist(), strict=True):
                knowledge = forecast.after(knowledge, look, delay)
        # Each candidate's number among the allowed ones, and last -1, which stays as it is.
        numbers = np.append(allowed.cumsum() - 1, -1)
        return Situation(
            self._index,
            pose,
            candidates.poses[allowed],
            candidates.delays[allowed],
            candidates.costs[allowed],
            numbers[candidates.previous[allowed]],
            candidates.is_holding,
            forecast,
            knowledge,
            source,
            self._ground,
        )

    def _best(self, rewards: Array, is_holding: bool) -> int:
        best, held, ratio = rewards.max(), rewards[-1], self._settings.switch_ratio
        if is_holding and held > -np.inf and best <= held + (ratio - 1) * abs(held):
            return len(rewards) - 1
        # Ties, as before any detection, are broken by lot, so that the robot roams.
        (tied,) = (rewards >= best - _TIE * abs(best)).nonzero()
        return int(tied[self._rng.integers(len(tied))])

    def _set_off(
        self, decision: Decision, goal: Array, route: Array, about: Sequence[Hazard]
    ) -> Decision:
        """Take a route, and note the distance that it keeps from targets."""
        self._progress.begin(Pose(*goal.tolist()), route, self._time)
        for hazard in about:
            if hazard.refusal == Refusal.TARGET:
                gap = float(hazard.gaps_along(route[:-1].T, route[1:].T).min())
                if gap < hazard.usual:
                    return replace(decision, standoff=max(_LEEWAY * gap, hazard.least))
        return replace(decision, standoff=self._settings.standoff)

    def _why_stuck(self, pose: Pose, refusals: Array) -> str:
        here, free_space = np.array(pose[:2])[:, None], self._ground.free_space
        if free_space.fence and not free_space.fence.contains(here)[0]:
            return "the robot is outside the area that it must stay in; see planner.fence"
        if free_space.clearance(here)[0] <= 0:
            return "the robot is on an occupied or unknown cell of the map, with no free one near"
        counts = ", ".join(f"{count} {why}" for why, count in Counter(refusals).most_common())
        return f"every move is refused: {counts}"
