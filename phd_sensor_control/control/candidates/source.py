"""What a planner asks of a way of moving. It knows no more of how its robots move than this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ...filters.belief import Belief
from ...models.geometry import Array, Pose
from ..forecast import Imagination
from ..routing.free_space import Hazard
from ..routing.progress import Progress
from .moves import Moves


@dataclass(frozen=True)
class Candidates:
    """A row for each goal. The robot looks from each, so `previous` chains the looks of a route."""

    poses: Array
    """(C, 3)"""
    refusals: Array
    """(C,) A `Refusal`, or "" for one that is allowed."""
    delays: Array
    """(C,) Seconds from the belief until the look from each."""
    costs: Array
    """(C,) What its reward is divided by."""
    previous: Array
    """(C,) The allowed candidate that is looked from on the way to each, or -1."""
    route: Callable[[int], Array]
    """(K, 2) The way to a candidate; empty to stand still."""
    is_holding: bool = False
    """Whether the last is the goal that the robot is on its way to, and is still allowed."""
    way_out: Pose | None = None
    """A short straight move for a robot that is hemmed in, which it makes in place of any."""


class CandidateSource(Protocol):
    moves: Moves
    """The straight moves, from which `Lookahead` makes its later ones."""
    holds_goals: bool
    """Whether a move outlasts a belief. If not, each plan starts afresh."""

    @property
    def imagination(self) -> Imagination:
        """How the looks on such moves are imagined."""

    def observe(self, belief: Belief, poses: Sequence[Pose]) -> None:
        """Note that robots have been looking from these poses since the last belief."""

    def to_search(self, belief: Belief) -> Belief:
        """The belief, with the undetected targets that are worth such a robot's while."""

    def seconds(self, lengths: Array) -> Array:
        """What moves of these lengths take."""

    def candidates(
        self,
        pose: Pose,
        belief: Belief,
        hazards: Sequence[Hazard],
        progress: Progress,
        wanted: Array,
    ) -> Candidates:
        """The first is `pose` itself. `wanted` (N, 3) are more goals, which the task suggests."""
