"""Whether a tag is nowhere near its track, and needs a new ring.

A track that is wrong can excuse the ranges that contradict it as ones over a blocked path. So the
chance of a loss grows while more of the anchors' ranges need that excuse than is usual, as in a
cumulative sum test (Page, 1954). The new ring then has to win on the readings that follow.
"""

from __future__ import annotations

from ..outcome import Outcome

_LOST_SHARES = (1e-4, 0.1)
"""The least and the most chance of a loss, before a reading."""
_EXCUSED_IF_LOST = 0.6
"""Of the ranges to a wrong track, which still fits one anchor or two."""
_WORTH_A_RING = 1e-3
"""The chance of a loss after a reading. One wild reading makes it a hundredth."""


class Loss:
    def __init__(self) -> None:
        self.chance = _LOST_SHARES[0]
        """Before the next reading."""
        self._misfits_since: dict[tuple[str, int, int], float] = {}

    def weigh(self, step: Outcome) -> bool:
        """Take in an answer. True if this unit's have not fitted for longer than a burst."""
        look, scan = step.look, step.look.scan
        self.chance, unit = self._next_chance(step), (scan.sensor, scan.robot, scan.unit)
        if step.newborn[0] <= _WORTH_A_RING:
            self._misfits_since.pop(unit, None)
            return False
        lasted = scan.time - self._misfits_since.setdefault(unit, scan.time)
        return lasted >= look.sensor.kind.burst or step.newborn[0] > 0.5

    def _next_chance(self, step: Outcome) -> float:
        (least, most), look = _LOST_SHARES, step.look
        if not (blocked_share := look.learned.blocked_share):
            return least
        excused = step.association.chance_of(step.outliers.long)
        ratio = (_EXCUSED_IF_LOST / blocked_share) ** excused
        ratio *= ((1 - _EXCUSED_IF_LOST) / (1 - blocked_share)) ** (1 - excused)
        # One obstacle blocks all of a robot's ranges, so they can only speak for the track.
        return min(max(self.chance * ratio, least), most if look.scan.anchor else self.chance)
