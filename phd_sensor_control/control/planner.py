"""Beliefs in, goals out. The planner node and `experiment` run this one object."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..config import Config
from ..filters.belief import Belief
from ..models.area import Area
from ..models.geometry import Array, Pose
from ..models.motion import MotionModel, build_motion
from ..models.occupancy import OccupancyMap
from ..models.sensor import Sensor, build_sensors, configured_mounts, has_limited_view
from ..models.terrain import Terrain
from .candidates import Moves
from .choice_of_policy import build_policy
from .forecast import Forecast
from .free_space import FreeSpace, KeepAway
from .policies import Policy, Situation
from .pursuit import Pursuit

_STANDOFF_MARGIN = 1.2
"""A new goal keeps this many standoffs, so that a small change of estimate does not void it."""
_TIE = 1e-9


@dataclass(frozen=True)
class Decision:
    goal: Pose | None = None
    """None: stand still."""
    changed: bool = False
    status: str = "no plan yet"
    candidates: Array = field(default_factory=lambda: np.zeros((0, 3)))
    rewards: Array = field(default_factory=lambda: np.zeros(0))
    """Of the last scoring; -inf for a candidate that is not allowed."""


@dataclass
class _Robot:
    index: int
    pursuit: Pursuit
    last_pose: Pose | None = None
    """A robot whose pose is lost is still in the others' way."""
    next_scoring: float = -math.inf
    decision: Decision = field(default_factory=Decision)


class Planner:
    def __init__(
        self,
        config: Config,
        rng: np.random.Generator,
        walls: OccupancyMap | None = None,
        *,
        policy: Policy | None = None,
        motion: MotionModel | None = None,
        sensors: Mapping[str, Sensor] | None = None,
    ) -> None:
        """`policy`, `motion` and `sensors` put your own in place of the configured ones."""
        self._config, self._rng, self._own_policy = config, rng, policy
        self._motion = motion or build_motion(config.motion)
        self._sensors = sensors or build_sensors(config.sensors)
        self._mounts = {name: configured_mounts(s.settings) for name, s in self._sensors.items()}
        limited = any(has_limited_view(sensor.settings) for sensor in self._sensors.values())
        self._moves = Moves(config, choose_headings=limited)
        self._terrain = Terrain(Area.from_settings(config.area), walls)
        self._free_space = FreeSpace(self._terrain, config.robot.radius)
        self._jumps = config.robot.motion == "jump"
        self.reset()

    def reset(self) -> None:
        config = self._config
        self._policy = self._own_policy or build_policy(config, self._rng)
        self._robots = [
            _Robot(index, Pursuit(config.planner, self._moves.choose_headings))
            for index in range(config.robot.count)
        ]

    def set_map(self, walls: OccupancyMap | None) -> None:
        self._terrain.walls = walls

    def set_mounts(self, sensor_name: str, mounts: Sequence[Pose]) -> None:
        self._mounts[sensor_name] = list(mounts)

    def plan(
        self, belief: Belief, poses: Sequence[Pose | None], now: float, driving: bool = True
    ) -> list[Decision]:
        """A decision for each robot. Call it after every belief; it scores only when due."""
        payload = [
            (self._sensors[name], m) for name, mounts in self._mounts.items() for m in mounts
        ]
        forecast = Forecast(
            belief, self._config, self._motion, payload, self._terrain.walls, self._rng
        )
        age = max(now - belief.time, 0.0)
        for robot, pose in zip(self._robots, poses, strict=True):
            robot.last_pose = pose or robot.last_pose
            if self._jumps or pose is None:
                robot.pursuit.goal = None
        # In turn, so that each robot plans in the light of the others' goals.
        for robot, pose in zip(self._robots, poses, strict=True):
            previous = robot.decision.goal
            if pose is None:
                robot.decision = Decision(status="the robot's pose is unknown")
            else:
                self._review_goal(robot, pose, forecast, now, driving)
                if self._jumps or now >= robot.next_scoring:
                    self._choose_goal(robot, pose, forecast, now, age)
            goal = robot.pursuit.goal
            robot.decision = replace(robot.decision, goal=goal, changed=goal != previous)
        return [robot.decision for robot in self._robots]

    def _review_goal(
        self, robot: _Robot, pose: Pose, forecast: Forecast, now: float, driving: bool
    ) -> None:
        """Let go of a goal that is reached, has stalled, or is no longer safe."""
        pursuit = robot.pursuit
        if pursuit.goal and (
            pursuit.reached(pose)
            or pursuit.stalled(pose, now, driving)
            or not self._allowed(robot, pose, np.array([pursuit.goal]), forecast, choosing=False)[0]
        ):
            pursuit.goal, robot.next_scoring = None, now

    def _choose_goal(
        self, robot: _Robot, pose: Pose, forecast: Forecast, now: float, age: float
    ) -> None:
        settings, pursuit = self._config.planner, robot.pursuit
        held = pursuit.goal
        robot.next_scoring = now + settings.replan_period
        if held and not self._policy.reconsiders:
            return
        candidates = self._moves.candidates(pose)
        allowed = self._allowed(robot, pose, candidates, forecast, choosing=True)
        allowed &= pursuit.untried(pose, candidates, now)
        if held:
            candidates, allowed = np.vstack([candidates, held]), np.append(allowed, True)
        rewards = np.full(len(candidates), -np.inf)
        if not allowed.any():
            robot.decision = Decision(None, False, self._why_stuck(pose), candidates, rewards)
            return
        situation = self._situation(robot, pose, candidates[allowed], forecast, age)
        scores = self._policy.scores(situation)
        rewards[allowed] = np.where(np.isfinite(scores), scores, -np.inf)

        best = rewards.max()
        if best == -np.inf:
            pursuit.goal, status = None, "the policy gave no candidate a finite score"
        elif held and best <= rewards[-1] + (settings.switch_ratio - 1) * abs(rewards[-1]):
            status = "on the way to the goal"
        else:
            # Ties, as before any detection, are broken by lot, so that the robot roams.
            choice = self._rng.choice(np.flatnonzero(rewards >= best - _TIE * abs(best)))
            staying = choice == 0 and not self._jumps
            pursuit.begin(None if staying else Pose(*candidates[choice].tolist()), pose, now)
            status = "the best view is from here" if staying else "on the way to the goal"
        robot.decision = Decision(None, False, status, candidates, rewards)

    def _situation(
        self, robot: _Robot, pose: Pose, candidates: Array, forecast: Forecast, age: float
    ) -> Situation:
        moves, knowledge = self._moves, forecast.present
        # Whole periods, so that the motion model's cache of steps serves.
        age = round(age / self._config.scan_period) * self._config.scan_period
        for start, goal in self._other_routes(robot):
            delay = age + float(moves.delays(start, np.array([goal]))[0])
            knowledge = forecast.after(knowledge, goal, delay)
        delays, holding = age + moves.delays(pose, candidates), robot.pursuit.goal is not None
        return Situation(
            robot.index,
            pose,
            candidates,
            delays,
            holding,
            forecast,
            knowledge,
            moves,
            self._free_space,
        )

    def _allowed(
        self, robot: _Robot, pose: Pose, goals: Array, forecast: Forecast, choosing: bool
    ) -> Array:
        allowed = self._free_space.reachable(pose, goals, choosing)
        margin = _STANDOFF_MARGIN if choosing else 1.0
        standoff, belief = self._config.planner.standoff * margin, forecast.belief
        hazards = []
        if standoff:
            # The estimates' courses, and the particles, for a target that is still on a ring.
            estimates = forecast.courses(self._config.planner.replan_period)
            hazards.append(KeepAway(estimates, np.ones(estimates.shape[1]), standoff))
            hazards.append(KeepAway(belief.states[:2, ::5], 5 * belief.weights[::5], standoff))
        if not self._jumps:
            apart = 2 * self._free_space.required(choosing)
            for start, goal in self._other_routes(robot):
                points = 2 + math.ceil(2 * start.distance_to(goal) / max(apart, 0.1))
                route = np.linspace(start[:2], goal[:2], points).T
                hazards.append(KeepAway(route, np.ones(route.shape[1]), apart))
        for hazard in hazards:
            allowed &= hazard.allows(pose, goals)
        return allowed

    def _other_routes(self, robot: _Robot) -> list[tuple[Pose, Pose]]:
        return [
            (other.last_pose, other.pursuit.goal or other.last_pose)
            for other in self._robots
            if other is not robot and other.last_pose
        ]

    def _why_stuck(self, pose: Pose) -> str:
        here, area = np.array(pose[:2])[:, None], self._terrain.area
        if area and not area.contains(here)[0]:
            return "the robot is outside the area"
        if self._free_space.clearance(here)[0] <= 0:
            return "the robot is on an occupied or unknown cell of the map"
        return "every move is blocked, too near a target, or stalled lately"
