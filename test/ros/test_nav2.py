"""What becomes of the goals that a navigator is sent."""

import numpy as np
import pytest
from action_msgs.msg import GoalInfo, GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from driven_robot import Navigation, Robot
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from phd_sensor_control.msg import Decision, Reasons
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rig import AREA, values
from unique_identifier_msgs.msg import UUID

from phd_sensor_control.config import ConfigError, config_from_flat
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import topics
from phd_sensor_control.ros.conversions import from_pose, to_header, to_pose, to_stamp
from phd_sensor_control.ros.diagnostics import ERROR, WARN
from phd_sensor_control.ros.follower_node import FollowerNode
from phd_sensor_control.ros.routes import from_path, speed_of, to_path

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
    robot.until(lambda: robot.decisions[-1].state == Decision.PAUSED)
    robot.drive(False)
    rig.remove(robot.nodes["planner"])
    rig.linger(1.2, robot.tick)
    assert robot.navigation.goals[-1].request.behavior_tree == "the user's"
    assert robot.is_moving()


def list_goal(rig, action, status, accepted=None, name=1):
    """What Nav2 publishes when a goal of someone else's changes its state."""
    stamp = to_stamp(accepted or rig.time)
    goal = GoalStatus(
        goal_info=GoalInfo(goal_id=UUID(uuid=[name] * 16), stamp=stamp), status=status
    )
    rig.publish(f"{action}/_action/status", GoalStatusArray(status_list=[goal]), topics.LATCHED)


def assert_paused_until_asked(robot, words):
    status = robot.reports(GOAL, words)
    assert status.level == WARN
    assert "call /phd_planner/drive" in status.message
    sent = values(status)["goals sent"]
    robot.rig.linger(1.0, robot.tick)
    assert robot.decisions[-1].state == Decision.PAUSED
    assert values(robot.reports(GOAL, words))["goals sent"] == sent
    assert robot.drive().success
    robot.rig.status(GOAL, lambda status: values(status)["goals sent"] != sent, robot.tick)


@pytest.mark.parametrize("action", ["navigate_through_poses", "follow_waypoints"])
def test_a_users_goal_that_came_and_went_unseen_pauses_driving(rig, action):
    robot = Robot(rig, "goal_pose", STEADY)
    robot.set_off()
    list_goal(rig, action, GoalStatus.STATUS_ABORTED)
    assert_paused_until_asked(robot, f"{action} was sent a goal that is not ours")


def test_a_users_goal_on_goal_pose_pauses_driving_and_is_not_replaced_by_a_stop(rig):
    robot = Robot(rig, "goal_pose", STEADY)
    robot.set_off()
    theirs = PoseStamped(header=to_header(rig.time, "map"), pose=to_pose(Pose(7.0, 7.0)))
    rig.publish("goal_pose", theirs)
    robot.reports(GOAL, "goal_pose was sent a goal that is not ours")
    robot.drive(False)
    rig.remove(robot.nodes["planner"])
    rig.linger(1.5, robot.tick)
    assert robot.goals[-1] == theirs


def test_our_own_ear_on_goal_pose_is_not_taken_for_a_navigator(rig):
    robot = Robot(rig, "goal_pose", STEADY)
    (reader,) = (s for s in rig.node.subscriptions if s.topic_name == "/goal_pose")
    rig.node.destroy_subscription(reader)
    robot.drive()
    assert robot.reports(GOAL, "nothing reads goal_pose").level == ERROR


def test_driving_is_refused_while_a_users_goal_runs_and_allowed_once_its_nav2_is_gone(rig):
    robot = Robot(rig, "goal_pose", {**STEADY, "ros.nav2_action": "nav/go"})
    list_goal(rig, "nav/follow_waypoints", GoalStatus.STATUS_EXECUTING)
    rig.linger(0.3, robot.tick)
    answer = robot.drive()
    assert not answer.success
    assert "nav/follow_waypoints is busy" in answer.message
    robot.assert_untouched()
    rig.node.destroy_publisher(
        rig.publisher(GoalStatusArray, "nav/follow_waypoints/_action/status")
    )
    robot.reports(GOAL, "was sent a goal that is not ours")
    robot.set_off()


def test_goals_that_ended_before_the_start_do_not_pause_it(rig):
    robot = Robot(rig, "goal_pose", STEADY, nodes=("filter",))
    rig.record(GoalStatusArray, "navigate_to_pose/_action/status")
    list_goal(rig, "navigate_to_pose", GoalStatus.STATUS_SUCCEEDED, accepted=90.0)
    rig.spawn("planner", "-p", "drive:=true")
    robot.until(robot.is_moving)


def test_a_users_goal_pauses_only_the_robot_that_got_it(rig):
    robot = Robot(rig, "goal_pose", {**STEADY, "robot.count": 2}, nodes=("planner",))
    first, second = (rig.record(Decision, f"robot{number}/decision") for number in (1, 2))
    assert robot.drive().success
    list_goal(rig, "robot2/navigate_to_pose", GoalStatus.STATUS_EXECUTING)
    rig.status("phd_planner: robot2/goal", lambda status: "not ours" in status.message)
    assert (first[-1].state, second[-1].state) == (Decision.HELD, Decision.PAUSED)


def test_a_cancel_by_someone_else_pauses_driving(rig):
    robot = Robot(rig, "action", STEADY)
    robot.set_off()
    assert rig.call(CancelGoal, "navigate_to_pose/_action/cancel_goal").goals_canceling
    robot.navigation.end("canceled")
    assert_paused_until_asked(robot, "cancelled by someone else")


def test_a_cancel_by_our_follower_does_not(rig):
    robot = Robot(rig, "action", STEADY)
    robot.set_off()
    robot.until(lambda: robot.decisions[-1].state == Decision.DRIVING)
    cancelled, heard = robot.navigation.goals[-1], len(robot.decisions)
    robot.nodes["follower"].close()
    rig.remove(robot.nodes["follower"])
    rig.add(FollowerNode())
    robot.until(lambda: cancelled.is_cancel_requested)
    robot.navigation.end("canceled")
    robot.until(lambda: robot.is_moving() and robot.decisions[-1].state == Decision.DRIVING)
    assert Decision.PAUSED not in [decision.state for decision in robot.decisions[heard:]]


def test_goals_go_to_the_action_that_the_setting_names(rig):
    robot = Robot(rig, "action", {**STEADY, "ros.nav2_action": "/nav/go"})
    kind, asked = robot.navigation.kind.Impl.SendGoalService, []
    rig.node.create_service(
        kind, "/nav/go/_action/send_goal", lambda goal, answer: asked.append(goal) or answer
    )
    robot.drive()
    robot.until(lambda: asked)
    assert not robot.navigation.goals


@pytest.mark.parametrize("name", ["", "go/", "go to", "9lives"])
def test_an_action_name_that_ros_would_refuse_is_refused_by_its_key(name):
    with pytest.raises(ConfigError, match=r"ros\.nav2_action"):
        config_from_flat({"ros.nav2_action": name})


@pytest.mark.parametrize("speed", [0.35, np.inf])
def test_a_path_carries_its_speed_in_its_stamps(speed):
    path = to_path(np.array([(0, 0), (1, 0), (1, 2.5)]), 0.0, to_header(1.8e9, "map"), speed)
    assert speed_of(path, from_path(path, "map")) == pytest.approx(speed)


@pytest.mark.parametrize("is_the_users", [False, True])
def test_a_pause_stops_a_path_that_an_aborted_goal_left_running(rig, is_the_users):
    robot = Robot(rig, "action")
    rig.node.set_parameters([Parameter("use_sim_time", value=True)])  # It stamps the goals.
    controller = Navigation(rig.node, "FollowPath", "follow_path")
    robot.set_off()
    navigator, user = (
        ActionClient(rig.node, server.kind, name)
        for server, name in ((controller, "follow_path"), (robot.navigation, "navigate_to_pose"))
    )
    robot.until(lambda: navigator.server_is_ready() and user.server_is_ready())
    if is_the_users:
        user.send_goal_async(robot.navigation.kind.Goal())
        robot.reports(GOAL, "not ours")
    navigator.send_goal_async(controller.kind.Goal())
    robot.until(lambda: controller.is_under_way)
    robot.drive(False)
    if is_the_users:
        rig.linger(1.0, robot.tick)
        assert controller.is_under_way
    else:
        robot.navigation.end(
            "canceled" if robot.navigation.goals[-1].is_cancel_requested else "abort"
        )
        robot.until(lambda: not controller.is_under_way)


def among_walkers(rig):
    """A robot with a target in view that may move, so that it drives arcs."""
    robot = Robot(rig, "action", {**AREA, "motion.noise": 0.5, "sensors.main.bearings": True})
    controller = Navigation(rig.node, "FollowPath", "follow_path")
    robot.ranges, robot.bearings = (2.5,), (0.3,)
    reasons = rig.record(Reasons, "reasons")
    robot.until(lambda: reasons and "room" in reasons[-1].part_names)  # Only arcs have that term.
    assert robot.drive().success
    robot.until(lambda: controller.is_under_way)
    return robot, controller


def test_arcs_go_to_the_controller_and_a_pause_takes_them_back(rig):
    robot, controller = among_walkers(rig)
    path = from_path(controller.goals[-1].request.path, "map")
    assert np.hypot(*path[0]) < 0.1 and np.hypot(*np.diff(path, axis=0).T).max() <= 0.05
    assert not robot.navigation.is_under_way
    robot.drive(False)
    robot.until(lambda: not controller.is_under_way)


def test_the_follower_takes_a_dead_planners_path_back(rig):
    robot, controller = among_walkers(rig)
    rig.freeze(robot.nodes["planner"])
    robot.until(lambda: not controller.is_under_way)


def test_a_cancel_of_our_path_pauses_the_robot(rig):
    robot, controller = among_walkers(rig)
    rig.linger(0.3)
    rig.call(CancelGoal, "follow_path/_action/cancel_goal")
    controller.end("canceled")
    assert robot.reports(GOAL, "cancelled by someone else").level == WARN
    assert not controller.is_under_way
