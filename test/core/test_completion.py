"""A search ends, with the targets that it found."""

import numpy as np
import pytest

from phd_sensor_control.config import load_config
from phd_sensor_control.control.planner import Planner, Task
from phd_sensor_control.randomness import stream
from phd_sensor_control.simulation.closed_loop import run_closed_loop

WORLD = {
    "scan_period": 0.5,
    "area.x": [0, 14],
    "area.y": [0, 6],
    "sensors.radio.max_range": 4,
    "robot.speed": 1.0,
    "world.starts": [1, 1, 0],
    "world.tags": True,
    "world.targets": [3, 4.5, 0, 0, 11, 2, 0, 0],
}


def searched(task, settings):
    config = load_config("radio", WORLD | settings)
    progress = Planner(config, stream(0, "planner")).progress_of(task)
    for step in run_closed_loop(config, 0, 1000, [task]):
        progress.update(step.belief, None, True)
        if progress.ending:
            return progress
    raise AssertionError("the search did not end")


def test_it_goes_on_until_the_polygon_is_searched_and_its_tag_is_placed():
    progress = searched(Task(polygon=(8, 0, 14, 0, 14, 6, 8, 6)), {})
    assert progress.ending == (True, "searched, and found 1")
    assert np.array([each.position for each in progress.found]) == pytest.approx(
        np.array([[11, 2]]), abs=0.4
    )


def test_it_gives_up_on_ground_that_cannot_be_reached():
    progress = searched(Task(), {"planner.fence": [0, 0, 4, 0, 4, 6, 0, 6]})
    assert not progress.ending[0] and 0.5 < progress.searched < 0.8
