"""From a candidate's cues to the log-odds that it is a person.

The weights beside this file come from benchmarks/train_lidar.py. They were fitted in part to
recordings by A. Leigh, J. Pineau, N. Olmedo and H. Zhang (leg_tracker, BSD 3-clause licence).
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array

Classifier = Callable[[Array], Array]
WEIGHTS = Path(__file__).with_name("classifier.json")


class Network(NamedTuple):
    """A perceptron with one hidden layer."""

    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_bias: Array

    def hidden(self, cues: Array) -> Array:
        return np.asarray(np.tanh(cues @ self.hidden_weights + self.hidden_biases))

    def log_odds(self, cues: Array) -> Array:
        return np.asarray(self.hidden(cues) @ self.output_weights + self.output_bias)


@cache
def shipped_network() -> Network:
    weights = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return Network(**{name: np.array(values) for name, values in weights.items()})
