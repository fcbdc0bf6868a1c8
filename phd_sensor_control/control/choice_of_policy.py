"""The policy that `planner.policy` names."""

from __future__ import annotations

import numpy as np

from ..settings.declaration import ConfigError, import_named
from ..settings.planning import PlannerSettings
from .forecast_model import ForecastModel
from .lawnmower import Lawnmower
from .lookahead import Lookahead
from .policies import Greedy, Policy, RandomChoice
from .rewards import Renyi, pent


def alpha_of(settings: PlannerSettings) -> float | None:
    """The order of the policy's divergence, if it is one."""
    return {"renyi": settings.alpha, "lookahead": settings.alpha, "kl": 1.0}.get(settings.policy)


def build_policy(
    settings: PlannerSettings, model: ForecastModel, robots: int, rng: np.random.Generator
) -> Policy:
    renyi = Renyi(alpha_of(settings) or settings.alpha, settings.search_weight)
    if settings.policy in ("renyi", "kl"):
        return Greedy(renyi)
    if settings.policy == "lookahead":
        return Lookahead(renyi, settings)
    if settings.policy == "random":
        return RandomChoice(rng)
    if settings.policy == "lawnmower":
        return Lawnmower(model, settings.step, robots)
    reward = pent if settings.policy == "pent" else import_named("planner.policy", settings.policy)
    if not callable(reward) or isinstance(reward, type):
        raise ConfigError(f"planner.policy: {settings.policy} must be a function of one WhatIf")
    return Greedy(reward)
