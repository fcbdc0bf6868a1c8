"""A task as an action, with feedback, a result and cancel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from phd_sensor_control.action import Task as TaskAction

from ..control.planner import Decision, Planner, Task
from ..control.tasking.completion import TaskProgress
from ..filters.belief import Belief
from .conversions import to_track
from .node import ConfiguredNode
from .task_input import TaskInput


@dataclass(eq=False)
class _Goal:
    handle: Any
    tasks: dict[int, Task]
    progress: TaskProgress
    result: Future = field(default_factory=Future)


class TaskActions:
    def __init__(
        self,
        node: ConfiguredNode,
        planner: Planner,
        tasks: TaskInput,
        lend_driving: Callable[[bool], str],
    ) -> None:
        """`lend_driving` starts or ends the driving that a goal asks for, or says why it cannot."""
        self._planner, self._tasks, self._lend_driving = planner, tasks, lend_driving
        self._goals: list[_Goal] = []
        # Every goal is accepted, as a rejection could not say why.
        self._server = ActionServer(
            node,
            TaskAction,
            "~/task",
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    def report(self, belief: Belief, decisions: Sequence[Decision], is_driving: bool) -> None:
        """After each plan."""
        for goal in self._goals:
            if self._holds(goal):
                goal.progress.update(belief, decisions[min(goal.tasks)].followed, is_driving)

    def settle(self, statuses: Sequence[str]) -> None:
        """End the goals that are over, and tell of the others. `statuses` has each robot's."""
        # Ending one goal gives a task, which settles the others meanwhile.
        for goal in (goal for goal in list(self._goals) if goal in self._goals):
            if goal.handle.is_cancel_requested:
                self._end(goal, goal.handle.canceled, "cancelled")
            elif not self._holds(goal):
                self._end(goal, goal.handle.abort, "another task has taken its place")
            elif ending := goal.progress.ending:
                self._end(goal, goal.handle.succeed if ending[0] else goal.handle.abort, ending[1])
            else:
                state = {"status": statuses[min(goal.tasks)], "searched": goal.progress.searched}
                goal.handle.publish_feedback(TaskAction.Feedback(**state, **_found(goal)))

    async def _execute(self, handle: Any) -> Any:
        try:
            tasks = self._tasks.tasks_of(handle.request)
        except ValueError as error:
            handle.abort()
            return TaskAction.Result(message=str(error))
        # The task comes first, or the robot would set off on its last one.
        self._tasks.assign(tasks)
        goal = _Goal(handle, tasks, self._planner.progress_of(tasks[min(tasks)]))
        if handle.request.drive and (refusal := self._lend_driving(True)):
            goal.progress.ending = False, refusal
        self._goals.append(goal)
        return await goal.result

    def _holds(self, goal: _Goal) -> bool:
        return all(self._planner.tasks[robot] is task for robot, task in goal.tasks.items())

    def _end(self, goal: _Goal, how: Callable[[], None], message: str) -> None:
        self._goals.remove(goal)
        if not any(other.handle.request.drive for other in self._goals):
            self._lend_driving(False)
        own = [robot for robot, task in goal.tasks.items() if self._planner.tasks[robot] is task]
        how()
        goal.result.set_result(TaskAction.Result(message=message, **_found(goal)))
        self._tasks.assign(dict.fromkeys(own, Task("pause")))


def _found(goal: _Goal) -> dict[str, list[Any]]:
    found = goal.progress.found
    return {"tracks": [to_track(each) for each in found], "tags": [each.tag for each in found]}
