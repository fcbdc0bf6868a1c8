"""A policy scores the candidates that a robot may go to. The planner takes the best."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..models.geometry import Array, Pose
from . import homing
from .candidates.source import CandidateSource
from .forecast import Forecast, Knowledge, Reward
from .rewards import Terms
from .routing.ground import Ground


@dataclass(frozen=True)
class Situation:
    robot: int
    pose: Pose
    candidates: Array
    """(C, 3), all of them allowed."""
    delays: Array
    """(C,) Seconds from the belief until the look from each."""
    costs: Array
    """(C,) What a reward is divided by: the seconds that each route takes, or 1 for a jump."""
    previous: Array
    """(C,) The candidate that is looked from on the way to each, or -1."""
    holding: bool
    """Whether the last candidate is the goal that the robot is on its way to."""
    forecast: Forecast
    knowledge: Knowledge
    """What will be known once the other robots have looked along their routes."""
    source: CandidateSource
    ground: Ground
    reasons: dict[str, Array] = field(default_factory=dict)
    """The named terms that the scores add up from, if the policy gives them to `explained`."""

    def explained(self, terms: Mapping[str, Array]) -> Array:
        """The sum of these terms. The user sees them as reasons, and a task weighs them by name."""
        self.reasons.update(terms)
        return np.asarray(sum(terms.values()))

    def gains(self, reward: Reward, keep: bool = False) -> tuple[Array, dict[int, Knowledge]]:
        """The reward gathered on the way to each candidate; with `keep`, each outcome too."""
        evaluate, count = self.forecast.evaluate, len(self.candidates)
        if not self.forecast.imagination.beyond_standing:
            return evaluate(
                self.knowledge, self.candidates, self.delays, reward, keep, self.previous
            )
        waits, wait_of = np.unique(self.delays, return_inverse=True)
        poses = np.vstack([self.candidates, np.tile(self.pose, (len(waits), 1))])
        previous = np.concatenate([self.previous, [-1], count + np.arange(len(waits) - 1)])
        rewards, outcomes = evaluate(
            self.knowledge, poses, np.append(self.delays, waits), reward, keep, previous
        )
        return np.maximum(rewards[..., :count] - rewards[..., count + wait_of], 0.0), outcomes


class Policy(Protocol):
    reconsiders: bool
    """Whether its scores can show that a held goal is beaten."""

    def scores(self, situation: Situation) -> Array:
        """(C,); more is better."""


class Greedy:
    """The paper's myopic policy: the reward of one move, for the time that it takes."""

    reconsiders = True

    def __init__(self, reward: Reward) -> None:
        self._terms = Terms(reward)

    def scores(self, situation: Situation) -> Array:
        gains, _ = situation.gains(self._terms)
        terms, forecast = self._terms.named(gains), situation.forecast
        if forecast.model.homes and "tracking" in terms:
            way = situation.pose, situation.candidates, situation.delays
            terms["tracking"] = homing.information(forecast.belief, forecast.model, *way)
        return situation.explained({name: term / situation.costs for name, term in terms.items()})


class RandomChoice:
    reconsiders = False

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def scores(self, situation: Situation) -> Array:
        return self._rng.random(len(situation.candidates))
