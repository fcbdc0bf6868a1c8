"""Fit the classifier that tells people from the rest, and write its weights into the package.

    python benchmarks/train_lidar.py FOLDER_OF_BAGS

It reads leg_training/, by A. Leigh, J. Pineau, N. Olmedo and H. Zhang (ICRA 2015), from
github.com/angusleigh/leg_tracker under the BSD 3-clause licence: a cluttered room with nobody in
it, and people's legs. Simulated buildings and drawn-in walkers make up the rest. None of the
bags that the detector is scored on is read.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from lidar_scenes import as_another_lidar, furnished_building, read_sweeps, with_glass_and_doors
from lidar_walkers import Look, draw, keep_company, plan_walks
from scipy.optimize import minimize
from scipy.special import expit

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.recordings.bag import Bag
from phd_sensor_control.sensing.lidar.classifier import WEIGHTS, Network
from phd_sensor_control.sensing.lidar.odometry import LidarOdometry
from phd_sensor_control.sensing.lidar.people import PeopleFinder
from phd_sensor_control.sensing.lidar.plane import seen_from
from phd_sensor_control.sensing.lidar.sweep import Beams
from phd_sensor_control.settings.lidar import LaserSettings

SEED, ROUNDS, HIDDEN = 1000, 3, 24
DECAY = 3e-4
"""The penalty on squared weights, which keeps the verdicts smooth on lidars that it never saw."""
ON_A_PERSON, CLEAR_OF_PEOPLE = 0.4, 0.6  # m
STILL, BODY_RADIUS = Pose(0.0, 0.0), 0.3


def matched(frames, people=None):
    """The frames as (time, beams, pose), with the poses that scan matching finds."""
    odometry, result = LidarOdometry(), []
    for index, (time, sweep, pose) in enumerate(frames):
        beams = Beams.read(sweep, STILL, BODY_RADIUS).timed(0, 0)
        odometry.follow(beams, time, pose, STILL)
        gaps = np.abs(beams.points[:, None] - (people[index] if people else np.empty(0)))
        odometry.remember(beams.points[(gaps > CLEAR_OF_PEOPLE).all(axis=1)], time)
        result.append((time, beams, odometry.pose))
    return result


def with_walkers(frames, rng):
    """A scene for `collect`. Whatever is not a drawn walker is no person."""
    look = Look(
        torso=rng.random() < 0.25,
        noise=rng.uniform(0.005, 0.03),
        dropouts=rng.uniform(0, 0.35),
        fade=rng.choice([np.inf, np.inf, 7, 4]),
    )
    frames = with_glass_and_doors(frames, rng, rng.choice([0, 2, 4]))
    walks = plan_walks(
        frames, rng, spacing=8, least=3, paces=(0.15, 1.7), roaming=rng.choice([4, 10])
    ).reshape(-1, len(frames))
    if rng.random() < 0.3:
        company = keep_company(frames, *rng.choice([(1.0, 0), (2.0, 0), (0.2, 0.7), (0.5, -0.7)]))
        walks = np.vstack([walks, company])
    if rng.random() < 0.3:
        walks = np.vstack([walks, walks[:1] + 0.55 * np.exp(2j * np.pi * rng.random())])
    drawn, _ = draw(frames, walks, look, rng)
    people = [seen_from(walks[:, k], pose) for k, (_, _, pose) in enumerate(frames)]
    return matched(drawn, people), people, True


def scenes(folder, rooms, rng):
    for frames in rooms:
        for _ in range(4):
            start = rng.integers(len(frames) // 2)
            part = frames[start : start + len(frames) // 2][:: rng.choice([1, 1, 2])]
            if rng.random() < 0.5:
                part = [(-time, sweep, pose) for time, sweep, pose in part[::-1]]
            yield with_walkers(as_another_lidar(part, rng, (1, 1, 2, 3)), rng)
    for _ in range(20):
        period = rng.choice([0.05, 0.1, 0.13, 0.2])
        world = {"beams": 1080, "walking_speed": rng.uniform(0.2, 1.2), "lidar_driver": "instant"}
        world["pause"] = rng.choice([1, 1, 1, 3, 1000])
        world |= rng.choice([{}, {}, {"rooms": 0, "furniture": 25}, {"rooms": 2}])
        frames = furnished_building(
            rng.integers(1000, 10**6), 200 * period, period, rng.choice([5, 12, 15]), **world
        )
        yield with_walkers(as_another_lidar(frames, rng, (1, 1, 2, 3, 3)), rng)
    for path in sorted(folder.glob("positive_*.bag")):
        with Bag(path) as bag:
            frames = as_another_lidar(read_sweeps(bag, "/training_scan"), rng, (1, 2, 3))
            labels = map(bag.message, bag.records(["/leg_cluster_positions"]))
            legs = [
                np.array([complex(p.position.x, p.position.y) for p in m.poses]) for m in labels
            ]
        legs = [found if frames[0][1].angle_increment > 0 else found.conj() for found in legs]
        # Only the people in one region are labelled, so the rest may be people too.
        yield matched(frames, legs), legs, False


def collect(scene, classifier):
    """Rows of a label and its cues, from the detector as it runs with this classifier."""
    frames, people, is_complete = scene
    finder = PeopleFinder(LaserSettings(), classifier)
    for (time, beams, pose), present in zip(frames, people, strict=True):
        finder.find(beams, None, pose, time)
        for candidate in finder.walkers.candidates:
            if candidate.seen == time and (candidate.on_new_ground or not candidate.is_walker):
                gap = np.abs(present - seen_from(candidate.position, pose)).min(initial=np.inf)
                if gap < ON_A_PERSON or (is_complete and gap > CLEAR_OF_PEOPLE):
                    yield np.append(gap < ON_A_PERSON, candidate.cues)


def fit(labels, cues, rng):
    """The network of least cross-entropy."""
    mean, std = cues.mean(axis=0), cues.std(axis=0) + 1e-6
    inputs = ((cues - mean) / std).astype(np.float32)
    ends = np.cumsum([len(mean) * HIDDEN, HIDDEN, HIDDEN])

    def unpack(values):
        weights, *others = np.split(values, ends)
        return Network(weights.reshape(-1, HIDDEN), *others)

    def loss(values):
        network = unpack(values.astype(np.float32))
        hidden = network.hidden(inputs)
        log_odds = hidden @ network.output_weights + network.output_bias
        errors = ((expit(log_odds) - labels) / len(labels)).astype(np.float32)
        inner = errors[:, None] * network.output_weights * (1 - hidden**2)
        slopes = [(inputs.T @ inner).ravel(), inner.sum(axis=0), errors @ hidden, [errors.sum()]]
        entropy = np.mean(np.logaddexp(0, log_odds) - labels * log_odds)
        return entropy + DECAY * values @ values / 2, np.concatenate(slopes) + DECAY * values

    start = rng.normal(0, 0.1, ends[-1] + 1)
    best = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x)
    weights = best.hidden_weights / std[:, None]
    return best._replace(hidden_weights=weights, hidden_biases=best.hidden_biases - mean @ weights)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder, rng = parser.parse_args().folder / "leg_training", np.random.default_rng(SEED)
    with Bag(folder / "negative_2.bag") as bag:
        rooms = [read_sweeps(bag, topic) for topic in sorted(bag.types)]
    rooms = [
        [(time, sweep, pose) for (time, sweep, _), (_, _, pose) in zip(f, matched(f), strict=True)]
        for f in rooms
    ]
    # What the detector remembers depends on its verdicts, so each round runs with the last one's.
    classifier, rows = lambda cues: cues[:, 0] - 3, []
    for number in range(ROUNDS):
        new = np.array([row for s in scenes(folder, rooms, rng) for row in collect(s, classifier)])
        wrong = (classifier(new[:, 1:]) > 0) != new[:, 0]
        print(
            f"round {number}: {len(new)} new examples, {new[:, 0].mean():.0%} of people; misses "
            f"{wrong[new[:, 0] == 1].mean():.1%} of them, takes {wrong[new[:, 0] == 0].mean():.1%} "
            "of the rest"
        )
        rows.append(new)
        examples = np.concatenate(rows)
        network = fit(examples[:, 0], examples[:, 1:], rng)
        classifier = network.log_odds
    weights = {name: np.round(values, 4).tolist() for name, values in network._asdict().items()}
    WEIGHTS.write_text(json.dumps(weights) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
