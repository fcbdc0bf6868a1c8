"""A bag's mounts and map are read as the filter node reads them."""

import math

import pytest
from bag_support import START, drive_past_a_post, write_bag
from test_bags import BEARINGS, assert_all_see_the_post, scans_of


@pytest.mark.parametrize("delay", [0.0, 0.5])
def test_with_odometry_the_mount_comes_from_tf_even_if_that_was_recorded_late(tmp_path, delay):
    (time, *mount), *rows = drive_past_a_post()
    bag = write_bag(tmp_path / "bag", [(time + delay, *mount), *rows])
    assert_all_see_the_post(scans_of(bag, BEARINGS | {"ros.pose_source": "odometry"})[0])


def test_a_map_whose_origin_has_a_yaw_is_named(tmp_path):
    origin = {"orientation": {"z": math.sin(0.25), "w": math.cos(0.25)}}
    info = {"resolution": 1.0, "width": 1, "height": 1, "origin": origin}
    grid = (START, "/map", ("nav_msgs/msg/OccupancyGrid", {"info": info, "data": [0]}))
    (note,) = scans_of(write_bag(tmp_path / "bag", [grid, *drive_past_a_post()]))[1].notes
    assert "yaw of 28.6 degrees" in note
