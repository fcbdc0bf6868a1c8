"""Settings change while the nodes run, and one change on the planner binds them all."""

import math

import pytest
from driven_robot import Robot
from nav_msgs.msg import OccupancyGrid
from phd_sensor_control.msg import Decision, Tracks
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rig import AREA

from phd_sensor_control.ros import topics
from phd_sensor_control.ros.planner_node import PlannerNode


def change(rig, key, value, node="phd_planner"):
    """Returns the reason for a refusal, or None."""
    parameters = [Parameter(key, value=value).to_parameter_msg()]
    (result,) = rig.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results
    return None if result.successful else result.reason


def test_a_lower_speed_on_the_planner_binds_the_follower_until_the_planner_starts_anew(rig):
    robot = Robot(rig, "cmd_vel")
    follower = robot.nodes["follower"]
    assert change(rig, "drive", True) is None
    rig.wait(lambda: robot.commands and robot.commands[-1].linear.x > 0.15, robot.roll)
    assert change(rig, "robot.speed", 0.05) is None
    rig.wait(lambda: follower.get_parameter("robot.speed").value == 0.05, robot.roll)
    rig.linger(0.2, robot.roll)
    robot.commands.clear()
    rig.wait(lambda: sum(command.linear.x > 0 for command in robot.commands) > 10, robot.roll)
    assert max(command.linear.x for command in robot.commands) <= 0.05

    rig.remove(robot.nodes["planner"])
    rig.add(PlannerNode())
    rig.wait(lambda: follower.config.robot.speed == 0.2)


def test_an_area_that_is_given_side_by_side_reaches_the_filter_and_lets_the_robot_drive(rig):
    robot = Robot(rig, "cmd_vel", {})
    grids = rig.record(OccupancyGrid, "undetected", topics.LATCHED)
    assert "without an area" in change(rig, "drive", True)
    assert change(rig, "area.x", [-1, 9]) is change(rig, "area.y", [-1.0, 2.0]) is None
    robot.until(lambda: grids)
    assert grids[-1].info.width * grids[-1].info.resolution == pytest.approx(10, abs=0.2)
    assert change(rig, "drive", True) is None
    robot.until(robot.is_moving)
    assert robot.decisions[-1].goal[0] > -1

    assert change(rig, "planner.fence", [-3.0, -3.0, 0.5, -3.0, 0.5, 0.5, -3.0, 0.5]) is None
    robot.until(lambda: robot.decisions[-1].has_goal and max(robot.decisions[-1].goal[:2]) < 0.5)
    assert robot.drive(False).success
    assert robot.nodes["planner"].get_parameter("drive").value is False


def test_a_wrong_value_is_refused_with_its_reason_and_changes_nothing(rig):
    planner = Robot(rig, "goal_pose").nodes["planner"]
    before = planner.config
    for key, value, words, node in [
        ("robot.speed", -1.0, "range", "phd_planner"),
        ("robot.speed", math.nan, "range", "phd_planner"),
        ("planner.standoff", "far", "must be a number", "phd_planner"),
        ("planner.policy", "reny", "the nearest is 'renyi'", "phd_planner"),
        ("planner.policy", "my_reward:sharpness", "only at launch", "phd_planner"),
        ("planner.fence", [0.0, 0.0, 1.0, 1.0], "three or more corners", "phd_planner"),
        ("area.x", [5.0, 1.0], "[lowest, highest]", "phd_planner"),
        ("planner.alpha", 0.3, "read-only", "phd_planner"),
        ("planner.standoff", 2.0, "set it on phd_planner", "phd_follower"),
    ]:
        assert words in change(rig, key, value, node)
    assert planner.config == before


def test_a_new_threshold_policy_and_standoff_leave_the_tracks_as_they_are(rig):
    robot = Robot(rig, "goal_pose", {**AREA, "sensors.main.bearings": True})
    tracks, robot.ranges, robot.bearings = rig.record(Tracks, "tracks"), [2.5], [0.0]
    robot.until(lambda: tracks and tracks[-1].tracks)
    number = tracks[-1].tracks[0].id
    assert change(rig, "planner.policy", "random") is change(rig, "planner.standoff", 2) is None
    assert change(rig, "area.polygon", [-9.0, -9.0, 9.0, -9.0, 0.0, 30.0]) is None
    rig.linger(0.3, robot.tick)
    robot.until(lambda: robot.decisions[-1].has_goal)
    assert math.dist(robot.decisions[-1].goal[:2], (2.5, 0)) > 2
    assert robot.decisions[-1].state == Decision.PAUSED
    assert [track.id for track in tracks[-1].tracks] == [number]
    robot.ranges = robot.bearings = []
    assert change(rig, "filter.threshold", 1.0, "phd_filter") is None
    robot.until(lambda: not tracks[-1].tracks)
    assert tracks[-1].expected_count > 0.5
