"""One cycle of a filter in steady state, for this package, for Stone Soup and for bare NumPy.

All three get the same particles and the same scan: targets scattered over a square kilometre,
each a blob of particles and each detected, and one detection in ten a false alarm that gives
birth. Detection probability and noise are constant, as Stone Soup's updater requires.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain, count
from typing import Any

import numpy as np

from phd_sensor_control.config import Config, config_from_flat, load_config
from phd_sensor_control.control.planner import Planner
from phd_sensor_control.filters.gaussians.tracks import FIRST_PATH, Gaussians, Tracks
from phd_sensor_control.filters.particles.cloud import Cloud
from phd_sensor_control.filters.particles.resampling import resample
from phd_sensor_control.filters.random_sets import phd
from phd_sensor_control.filters.random_sets.groups import TILE
from phd_sensor_control.filters.random_sets.likelihood import Likelihood
from phd_sensor_control.filters.random_sets.weights import Weights
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Array, Pose
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import RangeSensor
from phd_sensor_control.randomness import stream
from phd_sensor_control.simulation.closed_loop import run_closed_loop

Stages = dict[str, Callable[[], object]]
"""Called in order; one pass is one cycle, from the same prior each time."""

SIDE, REACH, OBSERVER = 1000.0, 1414.2, Pose(200.0, 200.0)
RANGE_STD, DETECTION, NOISE, BLOB_STD = 2.0, 0.9, 0.05, 3.0


@dataclass(frozen=True)
class Scene:
    config: Config
    prior: Cloud
    scan: Scan


def build_scene(particles: int, detections: int, filter_type: str = "phd", rings: int = 2) -> Scene:
    rng = np.random.default_rng(0)
    false_alarms = math.ceil(detections / 10)
    targets = detections - false_alarms
    sizes = TILE * np.array([len(t) for t in np.array_split(range(particles // TILE), targets)])
    centres = np.vstack([rng.uniform(0, SIDE, (2, targets)), rng.normal(0, 0.5, (2, targets))])
    spread = np.array([BLOB_STD, BLOB_STD, 0.5, 0.5])[:, None]
    states = centres.repeat(sizes, axis=1) + spread * rng.standard_normal((4, particles))
    sure = np.full(targets, 0.99)
    lifespans = np.array([sure / 99, sure, np.full(targets, np.inf)])
    prior = Cloud.of(states, sizes, sure, lifespans, -1 - np.arange(targets))
    ranges = np.hypot(*(centres[:2] + centres[2:] - np.array(OBSERVER[:2])[:, None]))
    ranges = np.append(rng.normal(ranges, RANGE_STD), rng.uniform(0, REACH, false_alarms))
    per_target = int(sizes.min())
    settings = {
        "scan_period": 1.0,
        "sensors.main.max_range": REACH,
        "sensors.main.range_std": RANGE_STD,
        "sensors.main.detection_probability": DETECTION,
        "sensors.main.clutter": false_alarms,
        "motion.noise": NOISE,
        "filter.type": filter_type,
        "filter.birth": "uniform",
        "filter.particles_per_target": int(sizes.max()),
        "filter.birth_particles": per_target,
        "filter.max_particles": 2 * particles,
        "filter.max_detections": detections,
        "robot.motion": "jump",
        "planner.step": 100.0 / rings,
        "planner.rings": rings,
        "planner.standoff": 0.0,
        # The planner is handed every particle, and not just the 5,000 that it gets by default.
        "planner.max_particles": 2 * particles,
    }
    scan = Scan(1.0, OBSERVER, np.sort(ranges))
    return Scene(config_from_flat(settings), prior, scan)


def our_stages(scene: Scene) -> Stages:
    """A whole scan, and then a plan."""
    tracker = Tracker(scene.config, stream(0, "filter"))
    planner = Planner(scene.config, stream(0, "planner"))
    own, prior = tracker.table.untagged, scene.prior
    counts = np.eye(len(prior.sizes) + 1)[-1] if len(own.counts) else own.counts
    means, covariances = prior.at_height(0.0).gaussians()
    conditions = np.pad(prior.conditions.T, ((0, 0), (0, FIRST_PATH - len(prior.conditions))))
    gaussians = Gaussians(prior.presence, means, covariances, conditions)
    tracks, times = Tracks(gaussians, 0 * prior.sizes + 1, prior.labels, prior.lifespans), count()

    def scan() -> None:
        own.cloud, own.tracks, own.counts = prior, tracks, counts
        tracker.process(replace(scene.scan, time=next(times)))

    return {"scan": scan, "plan": lambda: planner.plan(tracker.belief(), [OBSERVER], 0.0)}


def paper_stages() -> Stages:
    """One step of `paper` in closed loop: the world, the filter and the plan."""
    config = load_config("paper")
    steps = chain.from_iterable(run_closed_loop(config, seed) for seed in count())
    return {"paper": lambda: next(steps)}


def plain_step_stages(scene: Scene) -> Stages:
    """Predict, update and resample, with no births, estimates, roughening or learning."""
    rng, motion = stream(0, "filter"), build_motion(scene.config.motion)
    sensor, prior = RangeSensor(scene.config.sensors["main"]), scene.prior
    ranges, known = (
        scene.scan.ranges[None],
        Weights(prior.weights[None], prior.sizes, np.zeros((1, 0))),
    )
    background = np.full(ranges.shape, sensor.clutter_intensity(False))

    def step() -> object:
        states = motion.propagate(prior.states, 1.0, rng)
        view = sensor.view(np.array([OBSERVER]), states[:2], None)
        update = phd.update(known, Likelihood(view, prior.sizes, ranges, None, background))
        weights = update.posterior.particles[0]
        return resample(replace(prior, states=states, weights=weights), prior.sizes, rng)

    return {"step": step}


def floor_stages(scene: Scene) -> Stages:
    """A step's random draws, and one pass over the particles."""
    rng, states = stream(0, "filter"), scene.prior.states
    return {"floor": lambda: states + rng.standard_normal(states.shape, dtype=np.float32)}


def stone_soup_stages(scene: Scene) -> Stages:
    """Its SMC-PHD, put together as in its own example, with a range-only measurement model."""
    from stonesoup.hypothesiser.simple import SimpleHypothesiser
    from stonesoup.models.measurement.nonlinear import NonLinearGaussianMeasurement
    from stonesoup.models.transition import linear
    from stonesoup.predictor.particle import SMCPHDPredictor
    from stonesoup.resampler.particle import SystematicResampler
    from stonesoup.types.array import StateVectors
    from stonesoup.types.detection import Detection
    from stonesoup.types.state import ParticleState
    from stonesoup.updater.particle import SMCPHDUpdater

    class Range(NonLinearGaussianMeasurement):
        ndim_meas = 1

        def function(self, state: Any, noise: object = False, **_: object) -> Array:
            vectors = state.state_vector
            return StateVectors([np.hypot(vectors[0] - OBSERVER.x, vectors[2] - OBSERVER.y)])

    particles = len(scene.prior.weights)
    sensor = Range(ndim_state=4, mapping=(0, 2), noise_covar=np.array([[RANGE_STD**2]]))
    motion = linear.CombinedLinearGaussianTransitionModel([linear.ConstantVelocity(NOISE)] * 2)
    # No births: its step is set against our predict, update and resample, which have none.
    predictor = SMCPHDPredictor(
        transition_model=motion,
        death_probability=0.01,
        birth_probability=0.0,
        birth_rate=0.0,
        birth_sampler=None,
        birth_scheme="mixture",
    )
    updater = SMCPHDUpdater(
        measurement_model=sensor,
        prob_detect=DETECTION,
        clutter_intensity=scene.config.sensors["main"].clutter / REACH,
        resampler=SystematicResampler(),
        num_samples=particles,
    )
    hypothesiser = SimpleHypothesiser(predictor)
    start = datetime(2011, 1, 1)
    later = start + timedelta(seconds=1)
    detections = {Detection([z], later, measurement_model=sensor) for z in scene.scan.ranges}
    states, log_weights = scene.prior.states[[0, 2, 1, 3]], np.log(scene.prior.weights)

    def step() -> object:
        # A new prior each time, or the predictor would answer from its cache.
        prior = ParticleState(StateVectors(states), log_weight=log_weights, timestamp=start)
        return updater.update(hypothesiser.hypothesise(prior, detections, later))

    return {"stone_soup": step}
