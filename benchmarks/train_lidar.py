"""Fit the classifier that tells people from the rest, and write its weights into the package.

    python benchmarks/train_lidar.py DATA/bags

It also writes, to out/held_out, one network for each place, which has seen no bag from there. The
scoreboard's rows `lidar/held-out/*` use those. docs/results.md credits the bags.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import json
from itertools import pairwise
from pathlib import Path

import numpy as np
from lidar_examples import nobody, read_recordings, scenes
from scipy.special import expit
from score_lidar import HELD_OUT, PLACES

from phd_sensor_control.sensing.lidar.classifier import WEIGHTS, Network
from phd_sensor_control.sensing.lidar.people import PeopleFinder
from phd_sensor_control.settings.lidar import LaserSettings

SEED, HIDDEN = 1000, (48, 24)
MEMBERS = 4
"""Of the committee. One network's verdict on a doubtful thing depends much on its seed."""
STEPS, BATCH, RATE = 10000, 512, 4e-3
DECAY, JITTER = 0.1, 0.25
"""Weight decay, and noise on the cues in their standard deviations. Both keep the verdicts smooth
on lidars that it never saw."""
PRIOR = -0.7
"""Added to every log-odds, since a false track lasts and a late one costs a scan or two."""
REAL_PEOPLE = 600
"""What the real people of each bag weigh together, however plainly they show."""
LEAST_OF_A_PLACE = 40_000
"""Examples. A short bag's clutter weighs as if it had this many."""
EASY, EASY_SHARE = -3.5, 0.35
"""Of the clutter whose place has changed less than this, this share is kept, and weighs more."""


def plainness(cues):
    """What an example of a person weighs: much if they plainly show as one, and else hardly at all.

    People are far rarer in the world than in these scenes. At equal weights, the network would
    learn that whatever it cannot tell from a person at rest is one.
    """

    def rising(name, low, high):
        values = np.exp(cues[name]) if "log " in name else cues[name]
        return np.clip((values - low) / (high - low), 0, 1)

    walks = rising("log gone", 0.25, 0.8) * rising("log speed", 0.4, 1.0)
    walks *= rising("straightness", 0.5, 0.9) * rising("mean change of both", -2.5, -0.5)
    is_on_free_floor = rising("mean log free", 2, 6) * rising("mean change of both", 0, 2)
    is_on_free_floor *= 0.3 + rising("log gone", 0.1, 0.5)
    stands = rising("mean log room to clutter", 0.8, 1.5) * cues["mean two legs"]
    stands = (stands * rising("root age", 0, 1)) ** 2
    is_by_the_robot = rising("mean log room", 0.8, 1.5) ** 2 * rising("log distance", 1.8, 1.0)
    weights = 0.01 + 3 * walks + is_on_free_floor + 10 * stands + 4 * is_by_the_robot
    return weights * (0.8 + 0.5 * rising("mean log returns", 3, 6))


class Collector(PeopleFinder):
    """Keeps rows of a label, a weight and the cues, from a detector that knows nobody yet."""

    def __init__(self, rng):
        super().__init__(LaserSettings(), nobody)
        self.examples, self._rng = [], rng

    def run(self, frames):
        for time, sweep, pose in frames:
            beams = sweep.beams
            self._marks = sweep.marks[beams.hits]
            self.find(beams, np.zeros(len(beams.hits), dtype=bool), pose, time)
        return self.examples

    def _judge(self, cues, owners):
        marks = np.bincount(owners + 1, self._marks)[1:] / np.bincount(owners + 1)[1:]
        is_person = marks > 0.4
        chances = np.where(~is_person & (cues["change"] < EASY), EASY_SHARE, 1.0)
        kept = (is_person | (marks < -0.7)) & (self._rng.random(len(marks)) < chances)
        weights = np.where(is_person, plainness(cues), 1 / chances)
        self.examples.append(np.array([is_person, weights, *cues.values()], "f4").T[kept])
        return super()._judge(cues, owners)


def collect(named_scenes, rng):
    """Examples by their bag, and by whether the people among them are real."""
    examples = {}
    for name, are_real, frames in named_scenes:
        examples.setdefault((name, are_real), []).extend(Collector(rng).run(frames))
    examples = {key: np.concatenate(rows) for key, rows in examples.items()}
    for (name, are_real), rows in examples.items():
        if are_real:
            rows[:, 1] += REAL_PEOPLE * rows[:, 0] / rows[:, 0].sum()
        elif name in PLACES:
            rows[:, 1] *= max(LEAST_OF_A_PLACE / len(rows), 1)
    return examples


def fit(examples):
    weights, biases = zip(*(fit_member(examples, SEED + k) for k in range(MEMBERS)), strict=True)
    return Network(
        [np.array(layer) for layer in zip(*weights, strict=True)],
        [np.array(layer)[:, None] for layer in zip(*biases, strict=True)],
    )


def fit_member(examples, seed):
    """The weights and biases of least cross-entropy, by AdamW (Loshchilov and Hutter, 2019)."""
    rows, rng = np.concatenate(examples), np.random.default_rng(seed)
    labels, shares, cues = rows[:, 0], rows[:, 1] / rows[:, 1].mean() / BATCH, rows[:, 2:]
    mean, std = cues.mean(axis=0, dtype=float), cues.std(axis=0, dtype=float) + 1e-6
    inputs = ((cues - mean) / std).astype("f4")
    shapes = list(pairwise([len(mean), *HIDDEN, 1]))
    weights = [rng.normal(0, shape[0] ** -0.5, shape).astype("f4") for shape in shapes]
    biases = [np.zeros(shape[1], "f4") for shape in shapes]
    moments = [np.zeros((2, *values.shape), "f4") for values in weights + biases]
    jitter = rng.normal(0, JITTER, (50 * BATCH, len(mean))).astype("f4")
    for step in range(STEPS):
        batch, start = rng.integers(len(rows), size=BATCH), rng.integers(len(jitter) - BATCH)
        layers = [inputs[batch] + jitter[start : start + BATCH]]
        for own, bias in zip(weights[:-1], biases, strict=False):
            layers.append(np.maximum(layers[-1] @ own + bias, 0))
        odds = layers[-1] @ weights[-1] + biases[-1]
        errors = (expit(odds) - labels[batch, None]) * shares[batch, None]
        of_weights, of_biases = [], []
        for own, layer in zip(weights[::-1], layers[::-1], strict=True):
            of_weights.insert(0, layer.T @ errors)
            of_biases.insert(0, errors.sum(axis=0))
            errors = (errors @ own.T) * (layer > 0) if own is not weights[0] else None
        rate = RATE * min(step / 200, 1 - step / STEPS)
        slopes = of_weights + of_biases
        for values, slope, (first, second) in zip(weights + biases, slopes, moments, strict=True):
            first += 0.1 * (slope - first)
            second += 0.01 * (slope**2 - second)
            values -= rate * (first / (np.sqrt(second) + 1e-7) + DECAY * (values.ndim - 1) * values)
    weights[0] = weights[0] / std[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    biases[-1] += PRIOR
    return weights, biases


def save(network, path):
    layers = network._asdict().items()
    rounded = {name: [np.round(a.astype(float), 4).tolist() for a in own] for name, own in layers}
    path.write_text(json.dumps(rounded) + "\n", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    rng = np.random.default_rng(SEED)
    examples = collect(scenes(read_recordings(parser.parse_args().folder), rng), rng)
    for (name, are_real), rows in examples.items():
        kind = "real" if are_real else "set in"
        print(f"{name}: {len(rows)} examples, {rows[:, 0].mean():.0%} of them of people ({kind})")
    save(fit(list(examples.values())), WEIGHTS)
    HELD_OUT.mkdir(parents=True, exist_ok=True)
    for where in sorted(set(PLACES.values())):
        others = [rows for (name, _), rows in examples.items() if PLACES.get(name) != where]
        save(fit(others), HELD_OUT / f"{where}.json")


if __name__ == "__main__":
    main()
