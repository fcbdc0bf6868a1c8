"""Tasks change while the planner runs, and its route and its reasons are published."""

import subprocess
import sys

import numpy as np
import pytest
from driven_robot import Robot
from geometry_msgs.msg import Point, PointStamped, PolygonStamped
from nav_msgs.msg import Path
from phd_sensor_control.msg import Decision, Reasons, Tracks
from phd_sensor_control.srv import SetTask
from rig import AREA

from phd_sensor_control.ros import topics
from phd_sensor_control.ros.conversions import to_header
from phd_sensor_control.ros.routes import from_path


def set_task(rig, **fields):
    return rig.call(SetTask, "phd_planner/set_task", **fields)


def click(rig, x, y):
    point = Point(x=float(x), y=float(y))
    rig.publish("task_point", PointStamped(header=to_header(rig.time, "map"), point=point))


def test_each_decision_comes_with_its_route_and_reasons(rig):
    robot = Robot(rig, "goal_pose")
    routes, reasons = rig.record(Path, "planned_route"), rig.record(Reasons, "reasons")
    robot.until(lambda: routes and reasons and robot.decisions and robot.decisions[-1].has_goal)
    rig.wait(lambda: routes[-1].header == reasons[-1].header == robot.decisions[-1].header)
    decision, route, why = robot.decisions[-1], from_path(routes[-1], "map"), reasons[-1]
    assert route[[0, -1]] == pytest.approx(np.array([decision.start[:2], decision.goal[:2]]))
    assert [bool(text) for text in why.refusals] == list(np.isinf(decision.rewards))
    assert dict(zip(why.part_names, why.parts, strict=True))["search"] > 0


def test_the_command_line_pauses_a_robot_and_sends_it_to_a_polygon(rig):
    robot = Robot(rig, "cmd_vel")
    robot.set_off()

    def command(*words):
        module = "phd_sensor_control.ros.task_command"
        process = subprocess.Popen([sys.executable, "-m", module, *words])
        robot.until(lambda: process.poll() is not None)
        return process.returncode

    assert command("pause", "--robot", "1", "--ros-args", "-r", "__node:=mine") == 0
    robot.assert_stops()
    assert robot.decisions[-1].state == Decision.PAUSED
    assert command("search", "-9", "-9", "-6", "-9", "-6", "-6") == 0
    robot.until(lambda: robot.is_moving() and max(robot.decisions[-1].goal[:2]) < -1)


def test_a_wrong_task_is_refused_with_its_reason(rig):
    Robot(rig, "goal_pose", nodes=("planner",))
    for fields, words in [
        ({"kind": "serch"}, "search"),
        ({"kind": "pause", "robot": 2}, "there is no robot 2"),
        ({"kind": "follow", "track": 7}, "there is no track 7"),
        ({"kind": "search", "polygon": [0.0, 0.0, 1.0]}, "polygon"),
        ({"kind": "search", "polygon": [0.0, 0.0, 1.0, 0.0, np.nan, 1.0]}, "polygon"),
    ]:
        answer = set_task(rig, **fields)
        assert not answer.success
        assert words in answer.message


def test_clicks_follow_a_track_pause_the_robot_and_draw_a_polygon(rig):
    robot = Robot(rig, "goal_pose", {**AREA, "sensors.main.bearings": True})
    tracks, reasons = rig.record(Tracks, "tracks"), rig.record(Reasons, "reasons")
    outlines = rig.record(PolygonStamped, "search_polygon", topics.LATCHED)
    robot.ranges, robot.bearings = [2.5], [0.0]
    robot.drive()
    robot.until(lambda: tracks and tracks[-1].tracks and reasons)
    click(rig, 2.4, 0.2)
    robot.until(lambda: reasons[-1].is_following)
    assert reasons[-1].followed == tracks[-1].tracks[0].id

    corners = [(5, 5), (9, 5), (9, 9)]
    for corner in [*corners, (5.1, 5)]:
        click(rig, *corner)
    robot.until(lambda: "polygon" in reasons[-1].task and outlines)
    # The topic keeps only its newest outline, so some of the earlier ones may never arrive.
    robot.until(lambda: [(point.x, point.y) for point in outlines[-1].polygon.points] == corners)

    click(rig, 0, 0)
    robot.until(lambda: robot.decisions[-1].state == Decision.PAUSED)
    click(rig, 0, 0)
    robot.until(lambda: robot.decisions[-1].state == Decision.DRIVING)
