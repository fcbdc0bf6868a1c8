"""Changes the robots' tasks while they run, from a service and from clicks in RViz."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from geometry_msgs.msg import Point32, PointStamped, PolygonStamped

from phd_sensor_control.srv import SetTask

from ..control.planner import Planner, Task
from ..control.tasking.clicks import Clicks, Point
from ..models.geometry import Pose
from ..sensing.rigid import MAX_COORDINATE
from . import topics
from .conversions import to_header
from .node import ConfiguredNode

Scene = tuple[Sequence[Pose | None], Mapping[int, Point]]
"""Where the robots are, and the tracks by their ids."""


class TaskInput:
    def __init__(
        self,
        node: ConfiguredNode,
        planner: Planner,
        scene: Callable[[], Scene],
        on_change: Callable[[], None],
    ) -> None:
        self._node, self._planner, self._scene, self._on_change = node, planner, scene, on_change
        # The step grows with the size of the world, and so does a click's error.
        self._clicks = Clicks(reach=node.config.planner.step / 2)
        self._outline = node.create_publisher(PolygonStamped, topics.SEARCH_POLYGON, topics.LATCHED)
        node.create_service(SetTask, "~/set_task", self._on_request)
        node.create_subscription(PointStamped, topics.TASK_POINT, self._on_click, topics.RELIABLE)

    def tasks_of(self, request: Any) -> dict[int, Task]:
        """By robot, from a request to the service or a goal of the action. Raises ValueError."""
        count, track = self._node.config.robot.count, request.track if request.track >= 0 else None
        if request.robot > count:
            raise ValueError(f"there is no robot {request.robot}: robot.count is {count}")
        if track is not None and track not in self._scene()[1]:
            raise ValueError(f"there is no track {track}; there are {list(self._scene()[1])}")
        self._planner.check_task(
            task := Task(request.kind, tuple(request.polygon), track, request.tag)
        )
        return dict.fromkeys([request.robot - 1] if request.robot else range(count), task)

    def _on_request(self, request: SetTask.Request, response: SetTask.Response) -> SetTask.Response:
        try:
            self.assign(tasks := self.tasks_of(request))
        except ValueError as error:
            response.message = str(error)
        else:
            response.success, response.message = True, str(tasks[min(tasks)])
        return response

    def _on_click(self, click: PointStamped) -> None:
        point, (robots, tracks) = (click.point.x, click.point.y), self._scene()
        try:
            if click.header.frame_id != self._node.config.ros.map_frame:
                raise ValueError("RViz's fixed frame must be ros.map_frame")
            if not all(abs(value) < MAX_COORDINATE for value in point):
                raise ValueError("it is not finite")
            tasks = self._planner.tasks
            self.assign(self._clicks.read(point, time.monotonic(), robots, tasks, tracks))
        except ValueError as error:
            self._node.get_logger().warning(f"Ignored a click: {error}.")

    def assign(self, tasks: Mapping[int, Task]) -> None:
        for robot, task in tasks.items():
            self._planner.set_task(task, robot)
            self._node.get_logger().info(f"Robot {robot + 1} has a new task: {task}.")
        searched = next((task.polygon for task in self._planner.tasks if task.polygon), ())
        corners = self._clicks.corners or zip(searched[::2], searched[1::2], strict=True)
        outline = PolygonStamped(header=to_header(0.0, self._node.config.ros.map_frame))
        outline.polygon.points = [Point32(x=float(x), y=float(y)) for x, y in corners]
        self._outline.publish(outline)
        self._on_change()
