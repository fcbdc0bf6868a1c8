"""The policy that `planner.policy` names."""

from __future__ import annotations

from pkgutil import resolve_name

import numpy as np

from ..config import Config, ConfigError
from .forecast import Reward
from .lawnmower import Lawnmower
from .lookahead import Lookahead
from .policies import Greedy, Policy, RandomChoice
from .rewards import Renyi, pent


def build_policy(config: Config, rng: np.random.Generator) -> Policy:
    settings = config.planner
    renyi = Renyi(1.0 if settings.policy == "kl" else settings.alpha, settings.search_weight)
    if settings.policy in ("renyi", "kl"):
        return Greedy(renyi)
    if settings.policy == "lookahead":
        return Lookahead(renyi, settings)
    if settings.policy == "random":
        return RandomChoice(rng)
    if settings.policy == "lawnmower":
        return Lawnmower(config)
    return Greedy(pent if settings.policy == "pent" else _import_reward(settings.policy))


def _import_reward(name: str) -> Reward:
    try:
        reward: Reward = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"planner.policy: cannot import {name}: {error}") from None
    if not callable(reward) or isinstance(reward, type):
        raise ConfigError(f"planner.policy: {name} must be a function of one WhatIf")
    return reward
