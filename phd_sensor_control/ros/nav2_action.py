"""A client of one of Nav2's actions, for one goal at a time.

The action is used through its services. rclpy's ActionClient would also take in Nav2's feedback,
a hundred messages a second, and could not cancel a goal that another process has sent.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus
from action_msgs.srv import CancelGoal
from rclpy.client import Client
from rclpy.node import Node
from unique_identifier_msgs.msg import UUID

from ..control.driving.dispatch import GoalOutcome
from ..control.driving.goal_ledger import new_goal_id
from .conversions import to_stamp

OnOutcome = Callable[[GoalOutcome, str], None]
_OUTCOMES = {
    GoalStatus.STATUS_SUCCEEDED: GoalOutcome.SUCCEEDED,
    GoalStatus.STATUS_ABORTED: GoalOutcome.ABORTED,
}


def cancel_client(node: Node, action: str) -> Client:
    """Its service is ready exactly when the action's server is running."""
    return node.create_client(CancelGoal, f"{action}/_action/cancel_goal")


class Action:
    def __init__(self, node: Node, name: str, kind: Any) -> None:
        """`kind` is None where nav2_msgs is not installed. Goals can then only be cancelled."""
        self._kind, self._cancel = kind, cancel_client(node, name)
        self._awaited: tuple[Client, Any] | None = None
        self.latest = b""
        """The id of the goal that was sent last."""
        if kind:
            self._send = node.create_client(kind.Impl.SendGoalService, f"{name}/_action/send_goal")
            self._result = node.create_client(
                kind.Impl.GetResultService, f"{name}/_action/get_result"
            )

    @property
    def is_ready(self) -> bool:
        return bool(self._kind and self._send.service_is_ready())

    @property
    def is_awaited(self) -> bool:
        """Whether the latest goal may still be under way."""
        return self._awaited is not None

    def send(self, on_outcome: OnOutcome, **fields: Any) -> None:
        """The goal replaces any earlier one."""

        def on_answer(answer: Any) -> None:
            on_outcome(GoalOutcome.ACCEPTED if answer.accepted else GoalOutcome.REJECTED, "")
            if answer.accepted:
                self._ask(self._result, on_result)

        def on_result(answer: Any) -> None:
            on_outcome(
                _OUTCOMES.get(answer.status, GoalOutcome.CANCELLED), _describe(answer.result)
            )

        self.latest = new_goal_id()
        self._ask(self._send, on_answer, goal=self._kind.Goal(**fields))

    def cancel(self, goal: bytes) -> None:
        self._ask_to_cancel(GoalInfo(goal_id=UUID(uuid=list(goal))))

    def cancel_until(self, time: float) -> None:
        """Every goal that was accepted by then, whoever sent it."""
        self._ask_to_cancel(GoalInfo(stamp=to_stamp(time)))

    def forget(self) -> None:
        """No more is heard of the latest goal."""
        if self._awaited:
            client, future = self._awaited
            client.remove_pending_request(future)
        self._awaited = None

    def _ask_to_cancel(self, which: GoalInfo) -> None:
        request = CancelGoal.Request(goal_info=which)
        self._cancel.remove_pending_request(self._cancel.call_async(request))

    def _ask(self, client: Client, on_answer: Callable[[Any], None], **fields: Any) -> None:
        """About the latest goal. An answer about an earlier one is of no use any more."""

        def deliver(future: Any) -> None:
            if self._awaited == (client, future):
                self._awaited = None
                on_answer(future.result())

        self.forget()
        request = client.srv_type.Request(goal_id=UUID(uuid=list(self.latest)), **fields)
        self._awaited = (client, client.call_async(request))
        self._awaited[1].add_done_callback(deliver)


def _describe(result: Any) -> str:
    """Humble's result is empty. Later ones have a code, and then a text too."""
    code = getattr(result, "error_code", 0)
    return getattr(result, "error_msg", "") or (f"its error code is {code}" if code else "")
