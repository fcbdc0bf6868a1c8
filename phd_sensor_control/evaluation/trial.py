"""One simulated run of an experiment, reduced to its figures."""

from __future__ import annotations

from time import thread_time

import numpy as np

from ..config import Config
from ..models.geometry import Array
from ..models.motion import build_motion
from ..models.sensor import build_sensors
from ..simulation.closed_loop import Step, run_closed_loop
from .bound import KnownAssociationBound
from .safety import SafetyCheck
from .scoring import Scorer, Tracks

Trial = dict[str, Array]
"""The scores and `bound` for each step, and single figures of safety and `cpu_time`."""


def run_trial(config: Config, seed: int) -> Trial:
    """Everything in the result but `cpu_time` follows from the settings and the seed.

    Each peer's own picture is scored, and the result has the mean over the peers.
    """
    filters = config.robot.count if config.team.has_peers else 1
    scorers, safety = [Scorer(config.score) for _ in range(filters)], SafetyCheck(config, seed)
    sensors, motion = build_sensors(config.sensors), build_motion(config.motion)
    bound = KnownAssociationBound(sensors, motion, config.score)
    bounds = []
    cpu_time, resumed = 0.0, thread_time()
    for step in run_closed_loop(config, seed):
        cpu_time += thread_time() - resumed
        for scorer, belief in zip(scorers, [step.belief, *step.other_beliefs], strict=True):
            tracks = Tracks.of(belief.estimates, belief.weights.sum(dtype=float))
            scorer.add(tracks, step.truth.ids.tolist(), step.truth.positions)
        goals = [decision.goal for decision in step.decisions]
        safety.add(step.poses, goals, step.people.positions)
        bounds.append(_advance_bound(bound, step))
        resumed = thread_time()
    scores = [scorer.scores for scorer in scorers]
    return {
        **{name: np.mean([own[name] for own in scores], axis=0) for name in scores[0]},
        "bound": np.array(bounds),
        **{name: np.array(figure) for name, figure in safety.figures().items()},
        "cpu_time": np.array(cpu_time),
    }


def _advance_bound(bound: KnownAssociationBound, step: Step) -> float:
    ids, truth = step.truth.ids.tolist(), step.truth
    for simulated in step.scans:
        # With several robots, some scans come earlier in the step than its truth.
        positions = truth.positions + (simulated.scan.time - step.time) * truth.velocities
        by_id = dict(zip(ids, positions.T, strict=True))
        bound.add(simulated.scan, simulated.target_ids.tolist(), by_id)
    return bound.value(step.time, ids)
