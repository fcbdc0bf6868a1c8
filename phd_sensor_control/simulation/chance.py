"""A random stream for each part of the world, so that changing one leaves the others alone."""

from __future__ import annotations

import numpy as np


def world_stream(seed: int, part: str, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, index, *part.encode()])
