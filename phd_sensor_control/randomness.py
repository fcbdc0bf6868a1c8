"""Separate random streams from one seed, so that every policy meets the same targets."""

from __future__ import annotations

from typing import Literal

import numpy as np

Purpose = Literal["targets", "measurements", "filter", "planner"]
_PURPOSES = ("targets", "measurements", "filter", "planner")


def stream(seed: int, purpose: Purpose) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed, _PURPOSES.index(purpose)]))
