"""A policy scores the candidates that a robot may go to. The planner takes the best."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..models.geometry import Array, Pose
from .candidates import Moves
from .forecast import Forecast, Knowledge, Reward
from .free_space import FreeSpace


@dataclass(frozen=True)
class Situation:
    robot: int
    pose: Pose
    candidates: Array
    """(C, 3), all of them allowed."""
    delays: Array
    """(C,) Seconds from the belief until the look from each."""
    holding: bool
    """Whether the last candidate is the goal that the robot is on its way to."""
    forecast: Forecast
    knowledge: Knowledge
    """What will be known once the other robots have looked from their goals."""
    moves: Moves
    free_space: FreeSpace


class Policy(Protocol):
    reconsiders: bool
    """Whether its scores can show that a held goal is beaten."""

    def scores(self, situation: Situation) -> Array:
        """(C,); more is better."""


class Greedy:
    """The paper's myopic policy: the reward of one look from each candidate."""

    reconsiders = True

    def __init__(self, reward: Reward) -> None:
        self._reward = reward

    def scores(self, situation: Situation) -> Array:
        forecast, knowledge = situation.forecast, situation.knowledge
        return forecast.evaluate(knowledge, situation.candidates, situation.delays, self._reward)[0]


class RandomChoice:
    reconsiders = False

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def scores(self, situation: Situation) -> Array:
        return self._rng.random(len(situation.candidates))
