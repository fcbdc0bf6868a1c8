"""Beliefs in, goals out. The planner node and `experiment` run this one object."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ..config import Config
from ..filters.belief import Belief
from ..models.area import Area
from ..models.geometry import Pose
from ..models.motion import MotionModel, build_motion
from ..models.occupancy import OccupancyMap
from ..models.sensor import Sensor, build_sensors
from ..models.terrain import Terrain
from ..sensing.coverage import Coverage
from .candidates.drives import Drives
from .candidates.jumps import Jumps
from .candidates.source import CandidateSource
from .choice_of_policy import alpha_of, build_policy
from .decision import Decision, Refusal
from .forecast_model import ForecastModel
from .policies import Policy
from .robot_planner import RobotPlanner
from .routing.ground import Ground
from .routing.teammate import Teammate
from .tasking.completion import TaskProgress
from .tasking.tasks import Task
from .weaving.weaver import Weaver

__all__ = ["Decision", "Planner", "Refusal", "Task", "Teammate"]
_WIDE_VIEW = 3.0  # rad, which a lidar that covers the front half has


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
        self._settings, self._robot = config.planner, config.robot
        self._rng, self._own_policy, self._by_sight = rng, policy, config.drives_by_sight
        self._model = ForecastModel(
            sensors or build_sensors(config.sensors),
            motion or build_motion(config.motion),
            Terrain(Area.from_settings(config.area), walls),
            config.filter,
            config.scan_period,
        )
        self._ground = Ground(self._model, Area.from_corners(config.fence), config.robot.radius)
        self._planners: list[RobotPlanner] = []
        self.reset()

    def reset(self) -> None:
        """Forget goals and what was searched. Tasks stay, but for the id of a track."""
        self._start([task if task.track is None else Task() for task in self.tasks])

    def retune(self, config: Config) -> None:
        """Go on with its area, fence, standoff, speed and policy. Tasks stay, and goals do not."""
        self._settings, self._robot = config.planner, config.robot
        self._model.terrain.area = Area.from_settings(config.area)
        self._ground.set_fence(Area.from_corners(config.fence))
        self._start(self.tasks)

    def _start(self, tasks: Sequence[Task]) -> None:
        settings, robot, ground = self._settings, self._robot, self._ground
        policy = self._own_policy or build_policy(settings, self._model, robot.count, self._rng)
        self._source: CandidateSource = (
            Jumps(settings, ground)
            if robot.motion == "jump"
            else Drives(settings, robot, ground, self._rng)
        )
        alpha = None if self._own_policy else alpha_of(settings)
        weavers = (
            Weaver(settings, robot, ground, alpha, self._rng) if robot.motion == "drive" else None
            for _ in range(robot.count)
        )
        self._planners = [
            RobotPlanner(k, settings, robot, ground, self._source, weaver, policy, self._rng)
            for k, weaver in enumerate(weavers)
        ]
        for planner, task in zip(self._planners, tasks, strict=False):
            planner.set_task(task)
        self._last_poses: list[Pose | None] = [None] * robot.count

    def set_map(self, walls: OccupancyMap | None) -> None:
        self._ground.set_map(walls)

    def set_mounts(self, sensor_name: str, mounts: Sequence[Pose]) -> None:
        self._model.mounts[sensor_name] = list(mounts)

    def see(self, coverage: Coverage) -> None:
        """Take in a scan of a lidar or a sonar, even if it had no returns."""
        self._ground.see(coverage)

    @property
    def tasks(self) -> list[Task]:
        return [planner.mission.task for planner in self._planners]

    @property
    def _sees_traffic(self) -> bool:
        """Whether a robot that comes from the side would be seen in time."""
        eyes = (sensor for sensor, _ in self._model.payload if sensor.settings.sees_obstacles)
        return self._by_sight and sum(eye.field_of_view for eye in eyes) > _WIDE_VIEW

    def set_task(self, task: Task, robot: int | None = None) -> None:
        """For one robot, or for all. Raises ValueError for a task that cannot be done."""
        self.check_task(task, robot)
        for planner in self._planners if robot is None else [self._planners[robot]]:
            planner.set_task(task)

    def progress_of(self, task: Task) -> TaskProgress:
        return TaskProgress(task, self._model.terrain, self._model.reach, self._robot.speed)

    def check_task(self, task: Task, robot: int | None = None) -> None:
        if robot is not None and not 0 <= robot < len(self._planners):
            raise ValueError(
                f"there is no robot {robot}; they are numbered from 0 to {len(self._planners) - 1}"
            )
        area, region = self._model.terrain.area, task.region
        if region and not (area and area.overlaps(region)):
            raise ValueError("the polygon must overlap `area`, outside which no target is expected")

    def give_up(self, robot: int) -> None:
        """This robot's driver cannot reach its goal, which is then avoided for a while."""
        self._planners[robot].give_up()

    def plan(
        self,
        belief: Belief,
        poses: Sequence[Pose | None],
        now: float,
        driving: bool = True,
        peers: Sequence[Teammate] = (),
    ) -> list[Decision]:
        """A decision for each robot. Call it after every belief; it scores only when due.

        `peers` are robots that other planners steer.
        """
        planners, present = self._planners, [pose for pose in poses if pose]
        self._model.use_learned(belief.learned)
        self._model.note_poses(present)
        if any(peer.stray for peer in peers) and self._sees_traffic:
            peers = [peer for peer in peers if not peer.stray]
        self._source.observe(belief, present + [peer.pose for peer in peers if not peer.stray])
        if not self._source.holds_goals:
            for planner in planners:
                planner.stand("no plan yet")
        # A robot whose pose is lost is still in the others' way.
        self._last_poses = [new or old for new, old in zip(poses, self._last_poses, strict=True)]
        # In turn, so that each robot sets its decision in the light of the others' routes.
        for planner, pose in zip(planners, poses, strict=True):
            teammates = [
                Teammate(place, other.decision.goal, other.decision.route)
                for other, place in zip(planners, self._last_poses, strict=True)
                if other is not planner and place
            ]
            planner.plan(belief, pose, [*teammates, *peers], now, driving)
        return [planner.decision for planner in planners]
