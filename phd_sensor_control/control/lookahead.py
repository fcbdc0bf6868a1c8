"""Planning several moves ahead, by a beam search within a budget of reward evaluations.

Each look's outcome is the next one's prior, so a path earns nothing for seeing the same thing
twice, and does earn for seeing a target from a second side or for crossing dull ground to reach
a corner that nobody has searched. A first move scores as the best path that starts with it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..models.geometry import Array, Pose
from ..settings.planning import PlannerSettings
from .forecast import Knowledge, Reward
from .policies import Situation

_BRANCHES = 8


@dataclass(frozen=True)
class _Path:
    first_move: int
    end: Pose
    delay: float
    worth: float
    knowledge: Knowledge


class Lookahead:
    reconsiders = True

    def __init__(self, reward: Reward, settings: PlannerSettings) -> None:
        self._reward, self._settings = reward, settings

    def scores(self, situation: Situation) -> Array:
        settings, candidates, delays = self._settings, situation.candidates, situation.delays
        scores, outcomes = situation.forecast.evaluate(
            situation.knowledge, candidates, delays, self._reward, keep=True
        )
        paths = [
            _Path(move, Pose(*candidates[move]), delays[move], scores[move], outcome)
            for move, outcome in outcomes.items()
        ]
        budget = settings.budget
        for depth in range(1, settings.horizon):
            allowance = budget // (settings.horizon - depth)
            longer: list[_Path] = []
            for path in self._in_order_of_promise(paths, situation):
                if len(longer) >= allowance:
                    break
                most = min(_BRANCHES, allowance - len(longer))
                longer += self._extend(path, most, settings.discount**depth, situation)
            budget -= len(longer)
            for path in longer:
                scores[path.first_move] = max(scores[path.first_move], path.worth)
            paths = longer or paths
        return scores

    def _in_order_of_promise(self, paths: list[_Path], situation: Situation) -> list[_Path]:
        """Best first, but a path that ends beside a better one waits, so the beam stays wide."""
        ranked = sorted(paths, key=lambda path: -path.worth)
        held = len(situation.candidates) - 1 if situation.holding else None
        # The held goal is always followed up, or it would lose for want of a look.
        leading = [path for path in ranked if path.first_move == held][:1]
        waiting = []
        apart = 0.75 * situation.moves.reach
        for path in ranked:
            if all(path.end.distance_to(other.end) >= apart for other in leading):
                leading.append(path)
            elif path is not leading[0]:
                waiting.append(path)
        return leading + waiting

    def _extend(self, path: _Path, most: int, discount: float, situation: Situation) -> list[_Path]:
        moves = situation.moves
        goals = moves.candidates(path.end)
        goals = goals[situation.free_space.reachable(path.end, goals)]
        if not len(goals):
            return []
        goals = goals[
            _spread_out(goals, path.end, most, moves.reach if moves.choose_headings else 0)
        ]
        delays = path.delay + np.full(len(goals), moves.delays(path.end, goals).max())
        rewards, outcomes = situation.forecast.evaluate(
            path.knowledge, goals, delays, self._reward, keep=True
        )
        return [
            _Path(
                path.first_move,
                Pose(*goals[k]),
                delays[k],
                path.worth + discount * rewards[k],
                after,
            )
            for k, after in outcomes.items()
        ]


def _spread_out(goals: Array, start: Pose, count: int, heading_scale: float) -> list[int]:
    """Up to `count` goals, each as far as can be from the start and from those before it."""
    poses = np.vstack([start, goals])
    facing = heading_scale * np.exp(1j * poses[:, 2])
    places = poses[:, 0] + 1j * poses[:, 1]
    apart = np.abs(places[1:] - places[:, None]) + np.abs(facing[1:] - facing[:, None])
    chosen, nearest = [], apart[0]
    for _ in range(min(count, len(goals))):
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, apart[chosen[-1] + 1])
        nearest[chosen] = -1.0
    return chosen
