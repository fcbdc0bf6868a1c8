"""What becomes of the goals that a navigator is sent."""

import numpy as np
import pytest
from driven_robot import Robot
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from phd_sensor_control.msg import Decision
from rclpy.action import ActionClient
from rig import AREA, values

from phd_sensor_control.ros.conversions import from_pose, to_header
from phd_sensor_control.ros.diagnostics import ERROR, WARN
from phd_sensor_control.ros.routes import to_path

STEADY = {**AREA, "planner.replan_period": 1000.0}
GOAL = "phd_planner: goal"


def test_a_goal_is_sent_once_while_the_robot_moves_and_again_to_a_late_reader(rig):
    robot = Robot(rig, "goal_pose", STEADY)
    robot.set_off()
    rig.linger(0.5, robot.tick)
    (goal,) = robot.goals
    assert goal.header.frame_id == "map"
    late = rig.record(PoseStamped, "goal_pose")
    assert robot.until(lambda: late)[0].pose == goal.pose


def test_goals_that_are_ignored_are_repeated_and_reported(rig):
    robot = Robot(rig, "goal_pose", STEADY)
    robot.rocking = 0.0
    robot.set_off()
    assert robot.reports(GOAL, "does not move the robot").level == ERROR
    assert len(robot.goals) >= 3
    assert "does not move the robot" in robot.decisions[-1].status


def test_a_plan_that_leaves_the_area_stops_the_robot(rig):
    robot = Robot(rig, "goal_pose", {**STEADY, "area.y": [-1.0, 10.0]})
    robot.set_off()
    sent, waypoint = len(robot.goals), from_pose(robot.goals[-1].pose)
    detour = np.array([(0.0, 0.0), (0.0, -1.5), waypoint[:2]])
    robot.pose = robot.pose._replace(y=-0.2)
    rig.publish("plan", to_path(detour, 0.0, to_header(rig.time, "map")))
    assert robot.reports(GOAL, "led out of the area").level == WARN
    assert any(from_pose(goal.pose).distance_to(robot.pose) < 0.25 for goal in robot.goals[sent:])


@pytest.mark.parametrize("kind", [Twist, TwistStamped])
def test_a_frozen_pose_stops_nav2_too(rig, kind):
    robot = Robot(rig, "goal_pose", {**STEADY, "ros.cmd_vel_topic": "nav_vel"})
    velocities, command = rig.node.create_publisher(kind, "nav_vel", 1), kind()
    getattr(command, "twist", command).linear.x = 0.5
    robot.set_off()
    robot.rocking = 0.0
    robot.reports(GOAL, "the pose is frozen", lambda: (robot.tick(), velocities.publish(command)))
    assert not robot.is_moving()
    robot.rocking = 0.03
    robot.until(robot.is_moving)


def test_it_waits_for_activation_and_then_uses_the_action_alone(rig):
    robot = Robot(rig, "action", STEADY)
    robot.navigation.is_active = False
    robot.drive()
    assert robot.reports(GOAL, "not active yet").level == ERROR
    robot.navigation.is_active = True
    robot.until(robot.is_moving)
    assert robot.navigation.goals[-1].request.pose.header.frame_id == "map"
    assert not robot.goals


def test_a_goal_that_succeeds_at_the_old_place_is_sent_again(rig):
    robot = Robot(rig, "action", STEADY)
    robot.set_off()
    lost = robot.navigation.goals[-1].request.pose.pose
    robot.navigation.end("succeed")
    robot.until(robot.is_moving)
    assert robot.navigation.goals[-1].request.pose.pose == lost


def test_an_aborted_goal_is_reported_and_given_up_for_another(rig):
    robot = Robot(rig, "action", STEADY)
    robot.set_off()
    aborted = tuple(robot.decisions[-1].goal)
    robot.navigation.end("abort")
    status = robot.reports(GOAL, "Nav2 aborted the goal")
    assert (status.level, values(status)["goals aborted"]) == (WARN, "1")
    robot.until(lambda: robot.is_moving() and tuple(robot.decisions[-1].goal) != aborted)


def test_a_users_own_goal_is_neither_replaced_nor_cancelled(rig):
    robot = Robot(rig, "action", STEADY)
    robot.set_off()
    kind = robot.navigation.kind
    client = ActionClient(rig.node, kind, "navigate_to_pose")
    rig.wait(client.server_is_ready)
    client.send_goal_async(kind.Goal(behavior_tree="the user's"))
    robot.reports(GOAL, "a goal that is not ours")
    assert robot.decisions[-1].state == Decision.HELD
    robot.drive(False)
    rig.remove(robot.nodes["planner"])
    rig.linger(1.2, robot.tick)
    assert robot.navigation.goals[-1].request.behavior_tree == "the user's"
    assert robot.is_moving()
