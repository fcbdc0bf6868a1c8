"""From a tracklet's cues to the log-odds that it is a person.

The weights beside this file come from benchmarks/train_lidar.py. They were fitted in part to
public recordings, which docs/results.md credits.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array
from .cues import Cues

WEIGHTS = Path(__file__).with_name("classifier.json")


class Network(NamedTuple):
    """A committee of perceptrons with rectified hidden layers. The members are the first axis."""

    weights: list[Array]
    biases: list[Array]

    def log_odds(self, cues: Cues) -> Array:
        layer = np.array(list(cues.values())).T
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            layer = np.maximum(layer @ weights + biases, 0.0)
        return np.asarray(layer @ self.weights[-1] + self.biases[-1]).mean(axis=0).ravel()


@cache
def read_network(path: Path = WEIGHTS) -> Network:
    layers = json.loads(path.read_text(encoding="utf-8"))
    return Network(**{name: list(map(np.array, values)) for name, values in layers.items()})
