"""What a planner decides for one robot, and why."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..models.geometry import Array, Pose


class Refusal:
    """Why a candidate is not allowed, in words for the user."""

    FENCE = "outside the fence"
    WALL = "too near a wall"
    UNKNOWN = "on unmapped ground"
    OBSTACLE = "too near an obstacle"
    TARGET = "too near a target"
    ROBOT = "too near another robot"
    FAILED = "failed lately"
    NO_ROUTE = "no route"
    NEEDLESS_STOP = "stops to turn"
    NO_SCORE = "no finite score"


@dataclass(frozen=True)
class Decision:
    goal: Pose | None = None
    """None: stand still."""
    status: str = "no plan yet"
    candidates: Array = field(default_factory=lambda: np.zeros((0, 3)))
    rewards: Array = field(default_factory=lambda: np.zeros(0))
    """Of the last scoring; -inf for a candidate that is not allowed."""
    refusals: tuple[str, ...] = ()
    """For each candidate, a `Refusal`, or "" if it is allowed."""
    parts: Mapping[str, float] = field(default_factory=dict)
    """The chosen candidate's reward, by the names of its terms."""
    route: Array = field(default_factory=lambda: np.zeros((0, 2)))
    """(K, 2) From the robot to the goal."""
    standoff: float = 0.0
    """Metres that this route keeps from targets; 0 without a route."""
    followed: int | None = None
    """The id of the track that the robot follows."""
    speed: float = math.inf
    """Metres a second at which the route is to be driven, if the robot is as fast."""
    is_exact: bool = False
    """Whether the route's shape matters, as among moving targets, and not only where it ends."""


def no_refusals(count: int) -> Array:
    return np.full(count, "", dtype=object)


def refuse(refusals: Array, where: Array, why: str | Array) -> None:
    """Note a reason in place, for the candidates that have none yet."""
    np.copyto(refusals, why, where=where & (refusals == ""))
