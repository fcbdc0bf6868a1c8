"""What the simulator's tests share."""

import csv
import os
from pathlib import Path

import numpy as np

from phd_sensor_control.config import load_config, with_overrides
from phd_sensor_control.ros.arguments import parameter_arguments, typed
from phd_sensor_control.ros.conversions import from_stamp
from phd_sensor_control.ros.simulator.setup import simulation_overrides


def configure(rig, name, settings=None, gazebo=False, lidar=False):
    """Give the rig's nodes the settings that sim.launch.py would. Returns the configuration."""
    config = load_config(name, settings)
    overrides = {**(settings or {}), **simulation_overrides(config, gazebo, lidar)}
    config = with_overrides(config, overrides)
    own = {"phd_planner:drive": True, "phd_simulator:use_sim_time": False}
    rig.configure({"config": name, **typed(overrides, config)}, *parameter_arguments(own))
    return config


def spawn(rig, name, **options):
    return rig.spawn(name, *parameter_arguments(options))


def time_of(message):
    return from_stamp(message.header.stamp)


def positions(tracks):
    """Rows of x, y."""
    return np.reshape([(track.position.x, track.position.y) for track in tracks.tracks], (-1, 2))


def read_rows(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def descendants(pid):
    children = [
        int(child)
        for listing in Path(f"/proc/{pid}/task").glob("*/children")
        for child in listing.read_text().split()
    ]
    return children + [further for child in children for further in descendants(child)]


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
