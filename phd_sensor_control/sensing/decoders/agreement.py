"""Whether the robot's poses agree with the motion that a lidar's own sweeps show.

Each second of the lidar's path is set against the same second of the poses, and against what it
would be under each usual fault. Wheels slip and sweeps can be ambiguous, so only a fault that
explains nearly all of the difference is believed.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ...models.geometry import Array, Pose

_STEP = 1.0  # s over which two paths are compared
_WINDOW = 25.0  # s
_SPACING = 0.2  # s between the poses that are kept
_LAGS = np.arange(-40, 41) / 20  # s
_LEAST_LAG = 0.25  # s; less may be the time that a sweep takes
_ERRORS = 0.02, 0.012  # m and rad in one step, where all is well
_SLIP = 0.05  # of a step's length or angle
_LEAST_TWIST = 0.5  # rad; a lidar that is turned by less still shows the way ahead
_EVIDENCE = 15.0
"""The log-likelihood by which a fault must beat agreement."""
_LEFT = 0.2
"""Of the misfit, what a fault may leave unexplained."""
_MIRRORED = (
    "its sweeps turn the opposite way to the robot's poses, so they are probably mirrored; if the "
    "lidar hangs upside down, say so in tf, or else change its driver's setting for the direction; "
    "if neither helps, check the sign of the odometry's yaw"
)
_FROZEN = "its sweeps show that the robot moves, but the poses stand still; check the odometry"
_SURELY_MOVED = 0.5  # m or rad within `_STEPS_FROZEN`
_STEPS_FROZEN = 3


class Agreement:
    def __init__(self) -> None:
        self._rows: deque[tuple[float, ...]] = deque(maxlen=round(_WINDOW / _SPACING))
        self._due = -math.inf
        self.shift = 0.0
        """Seconds from a sweep's stamp to the stamp of the pose at which it was made."""
        self._misfit, self._is_frozen = "", False

    @property
    def fault(self) -> str:
        """Why the two disagree. A mirror or a twist holds until motion has shown otherwise."""
        return _FROZEN if self._is_frozen else self._misfit

    @property
    def finding(self) -> str:
        if self.fault or abs(self.shift) < _LEAST_LAG:
            return self.fault
        side = "ahead of" if self.shift > 0 else "behind"
        return (
            f"the poses' stamps are {abs(self.shift):.1f} s {side} the lidar's, "
            "which is allowed for; synchronise the clocks of their computers"
        )

    def add(self, time: float, own: Pose, reported: Pose, is_measured: bool = True) -> None:
        """`own` is in a frame of the lidar's. `reported` was looked up with the present `shift`.

        If that is not `is_measured`, the lidar is only said to stand still.
        """
        gap = time - self._rows[-1][0] if self._rows else _SPACING
        if not 0 <= gap <= 2 * _STEP:
            self._rows.clear()
        elif gap < 0.9 * _SPACING:
            return
        self._rows.append((time, *own, *reported))
        if not self._due - _STEP <= time < self._due:
            self._due = time + _STEP
            self._is_frozen = is_measured and self._stand_while_it_moves(time)
            self._compare()

    def _stand_while_it_moves(self, time: float) -> bool:
        rows = [row for row in self._rows if row[0] >= time - _STEPS_FROZEN * _STEP]
        x, y, turn = Pose(*rows[-1][1:4]).relative_to(Pose(*rows[0][1:4]))
        stand = len({row[4:] for row in rows}) == 1
        return stand and max(math.hypot(x, y), abs(turn)) > _SURELY_MOVED

    def _compare(self) -> None:
        table = np.array(self._rows).T
        times, paths = table[0] - table[0, 0], table[1:].reshape(2, 3, -1)
        paths[:, 2] = np.unwrap(paths[:, 2])
        # Every lag is tried on the same steps.
        starts = np.arange(_LAGS[-1], times[-1] - _LAGS[-1] - _STEP, _STEP / 2)
        if not len(starts):
            return
        moves, turns = _steps(times, paths[0], starts)
        told_moves, told_turns = _steps(times, paths[1], starts + _LAGS[:, None])
        by_lag, at_once = _misfit(moves, turns, told_moves, told_turns), len(_LAGS) // 2
        told = told_moves[at_once], told_turns[at_once]
        twist = float(np.angle(told[0] @ moves.conj()))
        mirrored_twist = np.angle(told[0] @ moves)
        misfits = {
            "lag": by_lag.min() if abs(_LAGS[by_lag.argmin()]) >= _LEAST_LAG else math.inf,
            "mirror": _misfit(moves.conj() * np.exp(1j * mirrored_twist), -turns, *told),
            "twist": _misfit(moves * np.exp(1j * twist), turns, *told),
        }
        if abs(twist) < _LEAST_TWIST:
            del misfits["twist"]
        # A mirror that is also turned cannot be told from a turn while the robot drives straight.
        best, agreed = (
            min(misfits, key=lambda name: misfits[name] + (name == "mirror")),
            by_lag[at_once],
        )
        if misfits[best] > min(agreed - _EVIDENCE, _LEFT * agreed):
            if _misfit(0 * moves, 0 * turns, *told) * _LEFT > max(agreed, _EVIDENCE):
                self._misfit = "" if np.abs(turns).sum() > _LEAST_TWIST else self._misfit
        elif best == "lag":
            self.shift, self._misfit = self.shift + float(_LAGS[by_lag.argmin()]), ""
            self._rows.clear()
        elif best == "mirror":
            self._misfit = _MIRRORED
        else:
            self._misfit = (
                f"its sweeps show it turned by {math.degrees(twist):.0f} degrees from where its "
                "frame or its mount says that it faces; correct the yaw there"
            )


def _steps(times: Array, path: Array, starts: Array) -> tuple[Array, Array]:
    """Each step's move, as x + iy in the frame of its start, and its turn."""
    x, y, yaw = (np.interp([starts, starts + _STEP], times, values) for values in path)
    return (x[1] - x[0] + 1j * (y[1] - y[0])) * np.exp(-1j * yaw[0]), yaw[1] - yaw[0]


def _misfit(moves: Array, turns: Array, told_moves: Array, told_turns: Array) -> Array:
    """The negative log-likelihood, with tails that a jump of localisation cannot dominate."""
    squares = (np.abs(moves - told_moves) / (_ERRORS[0] + _SLIP * np.abs(moves))) ** 2
    squares += ((turns - told_turns) / (_ERRORS[1] + _SLIP * np.abs(turns))) ** 2
    return np.asarray(3 * np.log1p(squares / 4).sum(axis=-1))
