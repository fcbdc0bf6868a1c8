"""Planning several moves ahead, by a beam search within a budget of reward evaluations.

Each look's outcome is the next one's prior, so a path earns nothing for seeing the same thing
twice, and does earn for seeing a target from a second side or for crossing dull ground to reach
a corner that nobody has searched. A first move scores as the best path that starts with it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..models.geometry import Array, Pose
from ..settings.planning import PlannerSettings
from .forecast import Knowledge, Reward
from .policies import Situation
from .rewards import Terms
from .trajectories import nearest_knots

_BRANCHES = 8


@dataclass(frozen=True)
class _Path:
    first_move: int
    end: Pose
    gains: Array
    """One for each term of the reward."""
    cost: float
    knowledge: Knowledge

    @property
    def worth(self) -> float:
        return float(self.gains.sum()) / self.cost


class Lookahead:
    reconsiders = True

    def __init__(self, reward: Reward, settings: PlannerSettings) -> None:
        self._terms, self._settings = Terms(reward), settings

    def scores(self, situation: Situation) -> Array:
        settings = self._settings
        gains, outcomes = situation.gains(self._terms, keep=True)
        paths = [
            _Path(move, Pose(*goal), gains[:, move], situation.costs[move], outcomes[move])
            for move, goal in enumerate(situation.candidates)
        ]
        best, budget = list(paths), settings.budget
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
                best[path.first_move] = max(best[path.first_move], path, key=lambda p: p.worth)
            paths = longer or paths
        rates = np.transpose([path.gains / path.cost for path in best])
        return situation.explained(self._terms.named(rates))

    def _in_order_of_promise(self, paths: list[_Path], situation: Situation) -> list[_Path]:
        """Best first, but the held goal before all, or it would lose for want of a look."""
        ranked = sorted(paths, key=lambda path: -path.worth)
        held = len(situation.candidates) - 1 if situation.holding else None
        first = next((path for path in ranked if path.first_move == held), None)
        return sorted(ranked, key=lambda path: path is not first)

    def _extend(self, path: _Path, most: int, discount: float, situation: Situation) -> list[_Path]:
        moves = situation.source.moves
        goals = moves.goals(path.end)
        goals = goals[situation.ground.free_space.reachable(path.end, goals)]
        if not len(goals):
            return []
        goals = goals[
            _spread_out(goals, path.end, most, moves.reach if moves.choose_headings else 0)
        ]
        seconds = situation.source.seconds(np.hypot(*(goals[:, :2] - path.end[:2]).T))
        delay = nearest_knots(seconds, situation.ground.model.scan_period).max()
        onward = replace(
            situation,
            pose=path.end,
            candidates=goals,
            delays=np.full(len(goals), path.knowledge.delay + delay),
            knowledge=path.knowledge,
            previous=np.full(len(goals), -1),
        )
        gains, outcomes = onward.gains(self._terms, keep=True)
        return [
            _Path(
                path.first_move,
                Pose(*goal),
                path.gains + discount * gains[:, k],
                path.cost + seconds[k],
                outcomes[k],
            )
            for k, goal in enumerate(goals)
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
