"""Small problems, and a plain dense float64 statement of the likelihood to check against."""

import numpy as np
from scipy.stats import norm

from phd_sensor_control.config import config_from_flat
from phd_sensor_control.filters.random_sets.likelihood import Likelihood
from phd_sensor_control.filters.random_sets.weights import Weights
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import View
from phd_sensor_control.randomness import stream

NO_COUNTS = np.zeros((1, 0))


def view_of(detection, ranges, stds, bearings=None, bearing_std=0.0):
    def rows(values):
        return np.broadcast_to(values, np.atleast_2d(ranges).shape).astype(np.float32)

    bearings = None if bearings is None else rows(bearings)
    return View(rows(detection), rows(ranges), rows(stds), bearings, bearing_std)


def dense_likelihood(view, look, ranges, bearings=None):
    """(M, N): pD g(z|x), with no gate, tile or float32."""
    mean, std = view.range[look].astype(float), view.range_std[look].astype(float)
    table = view.detection[look] * norm.pdf(np.asarray(ranges)[:, None], mean, std)
    if bearings is not None:
        turn = np.angle(np.exp(1j * (bearings[:, None] - view.bearing[look].astype(float))))
        table = table * norm.pdf(turn, 0, view.bearing_std)
    return table


def run_update(rule, view, weights, ranges, background, sizes=None, counts=None, bearings=None):
    sizes = np.array([len(weights)] if sizes is None else sizes)
    ranges = np.atleast_2d(np.asarray(ranges, dtype=float))
    likelihood = Likelihood(view, sizes, ranges, bearings, np.full(ranges.shape, background))
    counts = NO_COUNTS if counts is None else np.array([counts])
    return rule(Weights(np.array([weights], dtype=float), sizes, counts), likelihood)


def configured(**settings):
    """A configuration from keywords, with `__` for the dots."""
    return config_from_flat({key.replace("__", "."): value for key, value in settings.items()})


def tracker_for(seed=0, walls=None, **settings):
    return Tracker(configured(**settings), stream(seed, "filter"), walls)


def exact_scan(time, pose, targets, bearings=False, extra=()):
    offsets = np.reshape(targets, (-1, 2)) - pose[:2]
    ranges = np.append(np.hypot(*offsets.T), extra)
    angles = np.arctan2(offsets[:, 1], offsets[:, 0]) - pose.yaw if bearings else None
    return Scan(time, pose, ranges, angles)


def on_circle(step, radius=2.0):
    return Pose(radius * np.cos(step / 3), radius * np.sin(step / 3))


def distances_to(estimates, targets):
    """From each target to the nearest estimate."""
    positions = np.array([estimate.position for estimate in estimates])
    return np.linalg.norm(positions[:, None] - np.reshape(targets, (-1, 2)), axis=2).min(axis=0)
