"""Whose goals a navigator lists, and whether the user has taken the robot over.

The user outranks us. A goal that is not ours, or a cancel of ours that we did not ask for, stands
until they ask for driving again. Nothing else tells a gap between their goals from the last one.
"""

from __future__ import annotations

import math
import secrets
from collections import deque
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

_OURS = b"phd_sc"  # Our goals' ids begin so, which lets the follower cancel a dead planner's.
_ID_BYTES = 16
_RELAY_TIME = 2.0  # s within which Nav2 turns a message on goal_pose into a goal of its action
WITHDRAWALS = 50  # kept; far more than can be on their way at once


class Stage(Enum):
    UNDER_WAY = auto()
    SUCCEEDED = auto()
    CANCELLED = auto()
    ABORTED = auto()


class ListedGoal(NamedTuple):
    id: bytes
    accepted: float
    stage: Stage


def new_goal_id() -> bytes:
    return _OURS + secrets.token_bytes(_ID_BYTES - len(_OURS))


class GoalLedger:
    """For one robot. Times are the ROS clock's."""

    def __init__(self, action: str) -> None:
        """Our goals go to `action`."""
        self._action = action
        self._lists: dict[str, dict[bytes, Stage]] = {}
        self._relayed: deque[float] = deque()
        self._adopted: set[bytes] = set()
        self._withdrawn: deque[bytes] = deque(maxlen=WITHDRAWALS)
        self._first_drive = math.inf
        self._foreign = ""
        self._cancelled: set[bytes] = set()

    @property
    def takeover(self) -> str:
        """What the user has done since `hand_back`, or is still doing."""
        if busy := self._busy_action():
            return f"{busy} is busy with a goal that is not ours"
        cancel = "our goal was cancelled by someone else" if self._cancelled else ""
        return self._foreign or cancel

    @property
    def ours_under_way(self) -> list[bytes]:
        return list(filter(self._is_ours, self._under_way(self._action)))

    def hand_back(self) -> None:
        """The user asks for driving. A goal of theirs that is still under way goes on counting."""
        if not self._busy_action():
            self._foreign = ""
        self._cancelled.clear()

    def note_driving(self, now: float) -> None:
        """Goals that were over before we first drove are history: Nav2 lists them for minutes."""
        self._first_drive = min(self._first_drive, now)

    def note_withdrawal(self, goal: bytes) -> None:
        """One of our nodes cancels this goal. Word of that may come after the cancel itself."""
        self._withdrawn.append(goal)
        self._cancelled.discard(goal)

    def note_cancel(self, goal: bytes) -> None:
        """This goal of ours has been cancelled, by us or by someone else."""
        if goal not in self._withdrawn:
            self._cancelled.add(goal)

    def note_relayed(self, stamp: float) -> None:
        """We sent a goal by topic, which Nav2 will list under an id of its own."""
        self._relayed.append(stamp)
        while abs(stamp - self._relayed[0]) > 2 * _RELAY_TIME:
            self._relayed.popleft()

    def note_foreign(self, channel: str) -> None:
        self._foreign = f"{channel} was sent a goal that is not ours"

    def note_server_gone(self, action: str) -> None:
        """A Nav2 that is started anew lists nothing until its first goal."""
        for goal in self._under_way(action):
            del self._lists[action][goal]

    def read(self, action: str, goals: Iterable[ListedGoal]) -> None:
        """An action's whole list. A goal may have come and gone since the last one."""
        before, now = self._lists.get(action, {}), {}
        for goal in goals:
            now[goal.id] = goal.stage
            if goal.stage is before.get(goal.id):
                continue
            if goal.id not in before and action == self._action:
                self._adopt(goal)
            is_live = goal.stage is Stage.UNDER_WAY or before.get(goal.id) is Stage.UNDER_WAY
            if is_live or (goal.id not in before and goal.accepted >= self._first_drive):
                self._judge(action, goal)
        self._lists[action] = now
        if action == self._action:
            self._adopted &= now.keys()

    def _judge(self, action: str, goal: ListedGoal) -> None:
        if not self._is_ours(goal.id):
            self.note_foreign(action)
            # Nav2 runs one kind of goal at a time, and ours may have been in the way.
            if goal.stage is Stage.ABORTED:
                self._foreign += ", and Nav2 aborted it"
        elif goal.stage is Stage.CANCELLED:
            self.note_cancel(goal.id)

    def _adopt(self, goal: ListedGoal) -> None:
        """Each goal that we sent by topic accounts for one in the list, and no more."""
        stamps = [stamp for stamp in self._relayed if abs(goal.accepted - stamp) <= _RELAY_TIME]
        if stamps and not self._is_ours(goal.id):
            self._relayed.remove(stamps[0])
            self._adopted.add(goal.id)

    def _busy_action(self) -> str:
        busy = (name for name in self._lists if not all(map(self._is_ours, self._under_way(name))))
        return next(busy, "")

    def _under_way(self, action: str) -> list[bytes]:
        stages = self._lists.get(action, {})
        return [goal for goal, stage in stages.items() if stage is Stage.UNDER_WAY]

    def _is_ours(self, goal: bytes) -> bool:
        return goal.startswith(_OURS) or goal in self._adopted
