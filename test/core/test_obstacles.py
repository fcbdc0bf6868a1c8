"""What a lidar and a sonar on one robot may forget of each other's returns."""

from dataclasses import replace

import numpy as np
import pytest
from planner_support import HERE, coverage_of

from phd_sensor_control.control.obstacles import Obstacles

BEAMS = {"lidar": 180, "sonar": 1}
POINT, NOTHING = np.array([[0.6], [0.0]]), np.zeros((2, 0))


def shown(obstacles, sensor, points, time):
    obstacles.see(replace(coverage_of(points, time, beams=BEAMS[sensor]), sensor=sensor), HERE)
    return obstacles.clearance(HERE) < 1


@pytest.mark.parametrize(("first", "other"), [("lidar", "sonar"), ("sonar", "lidar")])
def test_a_sensor_that_may_look_past_an_obstacle_clears_it_only_after_seconds(first, other):
    obstacles = Obstacles(0.3, 0.02)
    assert shown(obstacles, first, POINT, 0.0)
    assert all(shown(obstacles, other, NOTHING, time) for time in (0.05, 1.0, 4.0))
    assert not shown(obstacles, other, NOTHING, 6.0)
    assert shown(obstacles, first, POINT, 7.0)
    assert not shown(obstacles, first, NOTHING, 8.0)


def test_a_walker_does_not_seem_to_stay_where_something_was_seen_long_ago():
    obstacles = Obstacles(0.3, 0.05)
    for time in (0.0, 700.0):
        obstacles.see(coverage_of(POINT, time), HERE)
    assert obstacles.lasting.size
    obstacles.see(coverage_of(NOTHING, 704.0, yaw=np.pi), HERE)
    assert not obstacles.lasting.size
