"""Beliefs to plan on, and a robot that glides along its routes."""

from dataclasses import replace

import numpy as np
from core_support import exact_scan

from phd_sensor_control.control.planner import Planner
from phd_sensor_control.control.routing.paths import points_along
from phd_sensor_control.filters.belief import Belief, Estimate
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.filters.undetected import cell_centres
from phd_sensor_control.models.geometry import Pose, distance_to_segments
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.randomness import stream
from phd_sensor_control.sensing.coverage import Coverage

HERE = Pose(0, 0)
YARD = {"area__x": [-10, 10], "area__y": [-10, 10], "sensors__s__max_range": 3.0}


def planner_for(config, walls=None, **own):
    return Planner(config, stream(0, "planner"), walls, **own)


def coverage_of(points, time, yaw=0.0, beams=180):
    """What a sensor at the origin, with a view of 2 rad, makes of returns (2, N) in that view."""
    eye, width, depths = Pose(0.0, 0.0, yaw), 2.0 / beams, np.full(beams, np.inf)
    x, y = eye.inverse().apply(points)
    np.minimum.at(depths, ((np.arctan2(y, x) + 1) / width).astype(int), np.hypot(x, y))
    return Coverage(time, "s", 0, eye, HERE, -1.0, width, 0.0, 3.0, True, depths, points)


def belief_after(config, targets=(), pose=HERE):
    tracker = Tracker(config, stream(0, "filter"))
    for step in range(6):
        tracker.process(exact_scan(step / 10, pose, targets, bearings=True))
    return tracker.belief()


def unsearched_only_near(belief, x, y):
    grid = belief.undetected
    near = np.hypot(*(cell_centres(grid) - [[x], [y]])).reshape(grid.mass.shape) < 1.5
    return replace(belief, undetected=replace(grid, mass=near * grid.ceiling))


def belief_of(clouds, kind="phd", undetected=None, time=0.0, ids=None, tags=None):
    """One sure target for each cloud of particles (D, n), estimated at its first particle."""
    sizes = np.array([cloud.shape[1] for cloud in clouds], dtype=int)
    estimates = tuple(
        Estimate(
            ids[k] if ids else k,
            cloud[:, 0],
            np.eye(len(cloud)),
            np.zeros(2),
            1.0,
            tag=tags[k] if tags else "",
        )
        for k, cloud in enumerate(clouds)
    )
    counts = np.eye(len(clouds) + 1)[-1] if kind == "cphd" else np.zeros(0)
    states = np.hstack(clouds) if clouds else np.zeros((4, 0))
    return Belief(
        time, kind, states, np.repeat(1 / sizes, sizes), sizes, counts, estimates, undetected
    )


def blob(state, spread=0.03, count=100, seed=0):
    cloud = np.tile(np.array(state, dtype=float)[:, None], count)
    cloud[:2, 1:] += np.random.default_rng(seed).normal(0, spread, (2, count - 1))
    return cloud


def map_of(walls, bounds=(-10.2, -10.2, 10.2, 10.2), resolution=0.05):
    return OccupancyMap.from_walls(np.array(walls, dtype=float), 0.1, bounds, resolution)


def gap_to_points(route, points):
    return distance_to_segments(np.reshape(points, (-1, 2)).T, route[:-1].T, route[1:].T).min()


def gap_to_walls(route, walls):
    ends = np.array(walls, dtype=float).T
    points = points_along(route, np.arange(0, 200, 0.02))
    return distance_to_segments(points.T, ends[:2], ends[2:]).min()


def glide(pose, decision, distance):
    if decision.goal is None:
        return pose
    x, y = points_along(decision.route, np.array([distance]))[0]
    if np.hypot(x - decision.goal.x, y - decision.goal.y) < 1e-9:
        return decision.goal
    return Pose(x, y, np.arctan2(y - pose.y, x - pose.x))


def search_empty_ground(config, planner, poses, steps, walls=None):
    """Yields the poses and the belief after each round of empty scans."""
    tracker, period = Tracker(config, stream(0, "filter"), walls), config.scan_period
    for step in range(steps):
        for robot, pose in enumerate(poses):
            tracker.process(Scan(step * period, pose, np.zeros(0), robot=robot))
        belief = tracker.belief()
        decisions = planner.plan(belief, poses, belief.time)
        poses = [
            glide(p, d, config.robot.speed * period) for p, d in zip(poses, decisions, strict=True)
        ]
        yield poses, belief
