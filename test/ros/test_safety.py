"""Nothing moves unasked, and every stop works, both for Nav2 and through cmd_vel."""

import math
import signal
import time

import numpy as np
import pytest
from action_msgs.srv import CancelGoal
from driven_robot import NODES, SEARCH, Robot, both_drivers, every_base
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from phd_sensor_control.msg import Decision
from rclpy.executors import SingleThreadedExecutor
from rig import AREA

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import topics, transforms
from phd_sensor_control.ros.conversions import from_pose, to_grid, to_header, to_pose
from phd_sensor_control.ros.diagnostics import ERROR, WARN
from phd_sensor_control.ros.follower_node import FollowerNode
from phd_sensor_control.ros.planner_node import PlannerNode

DRIVER, GOAL = "phd_follower: driver", "phd_planner: goal"


def order_ahead(rig, distance=2.0):
    fields = {"state": Decision.DRIVING, "has_goal": True, "goal": [distance, 0.0, 0.0]}
    rig.publish("decision", Decision(header=to_header(rig.time, "map"), **fields))


@both_drivers
def test_the_goal_is_only_shown_until_driving_is_asked_for(rig, base):
    robot = Robot(rig, base)
    robot.until(lambda: robot.decisions and robot.decisions[-1].has_goal)
    assert robot.drive(False).success
    robot.assert_untouched()
    assert robot.decisions[-1].state == Decision.PAUSED
    for node in robot.nodes.values():
        node.close()
    robot.assert_untouched()


@both_drivers
def test_it_refuses_to_drive_without_an_area(rig, base):
    robot = Robot(rig, base, {}, nodes=("filter", "follower"))
    rig.spawn("planner", "-p", "drive:=true")
    robot.until(lambda: robot.decisions and robot.decisions[-1].has_start)
    answer = robot.drive()
    assert not answer.success
    assert "without an area" in answer.message
    # A pose may reach it before the first tick of the clock, and it then names that at first.
    refusal = "paused: will not drive without an area"
    robot.until(lambda: robot.decisions[-1].status.startswith(refusal))
    robot.assert_untouched()


@every_base
def test_a_pause_stops_the_robot_and_driving_resumes_when_asked(rig, base):
    robot = Robot(rig, base)
    robot.set_off()
    assert robot.drive(False).success
    robot.assert_stops()
    robot.set_off()
    assert not (robot.goals if base == "cmd_vel" else robot.commands), "one driver at a time"


@pytest.mark.parametrize(
    ("base", "reason"),
    [
        ("cmd_vel", "scans"),
        ("action", "scans"),
        ("goal_pose", "scans"),
        ("cmd_vel", "pose"),
        ("action", "pose"),
    ],
)
def test_stale_input_stops_the_robot_until_it_is_back(rig, base, reason):
    robot, lost = Robot(rig, base), f"has_{reason}"
    robot.set_off()
    setattr(robot, lost, False)
    robot.assert_stops()
    assert robot.decisions[-1].state == Decision.HELD
    assert reason in robot.decisions[-1].status
    setattr(robot, lost, True)
    robot.until(robot.is_moving)


@pytest.mark.parametrize("is_planner_dead", [False, True])
def test_a_stop_by_goal_pose_waits_for_a_fresh_pose(rig, is_planner_dead):
    robot = Robot(rig, "goal_pose", {**AREA, "planner.replan_period": 1000.0})
    robot.set_off()
    if is_planner_dead:
        rig.remove(robot.nodes["planner"])
    robot.has_pose = False
    rig.set_clock(rig.time + 5.0)
    if is_planner_dead:
        robot.reports(DRIVER, "the planner is not running")
    else:
        robot.reports(GOAL, "the pose is stale")
        robot.drive(False)
    rig.linger(0.3, robot.tick)
    assert robot.is_moving(), "it was sent back to where it was last seen"
    robot.pose, robot.has_pose = Pose(0.7, 0.3), True
    robot.assert_stops()


def test_one_silent_sensor_among_several_stops_the_robot(rig):
    robot = Robot(rig, "goal_pose", {**AREA, "sensors.main.topics": ["detections", "rear"]})
    assert robot.drive().success

    def both():
        robot.tick()
        rig.publish("rear", rig.scan())

    rig.wait(robot.is_moving, both)
    robot.assert_stops()
    assert "a sensor's scans are stale" in robot.decisions[-1].status


@every_base
@pytest.mark.parametrize("name", ["filter", "planner"])
def test_a_dead_node_stops_the_robot_and_rejoins_when_restarted(rig, base, name):
    robot = Robot(rig, base)
    robot.set_off()
    rig.remove(robot.nodes[name])
    robot.has_scans = name == "planner"
    robot.assert_stops()
    rig.add(NODES[name]())
    robot.has_scans = True
    robot.set_off()


@every_base
def test_a_planner_that_restarts_at_once_leaves_no_goal_running(rig, base):
    robot = Robot(rig, base, {**AREA, "ros.timeout": 100.0})
    robot.set_off()
    rig.linger(0.1, robot.tick)
    rig.remove(robot.nodes["planner"])
    rig.add(PlannerNode())
    robot.assert_stops()


@both_drivers
def test_a_dead_planner_is_noticed_while_the_clock_stands_still(rig, base):
    robot = Robot(rig, base)
    robot.set_off()
    rig.linger(0.1, robot.tick)
    rig.remove(robot.nodes["planner"])
    rig.wait(lambda: not robot.is_moving())


@pytest.mark.parametrize(
    ("base", "name", "number"),
    [
        ("cmd_vel", "follower", signal.SIGINT),
        ("cmd_vel", "follower", signal.SIGTERM),
        ("cmd_vel", "planner", signal.SIGINT),
        ("action", "planner", signal.SIGINT),
        ("goal_pose", "planner", signal.SIGTERM),
        ("goal_pose", "filter", signal.SIGTERM),
    ],
)
def test_a_signal_while_driving_stops_the_robot_and_exits_cleanly(rig, base, name, number):
    # With Nav2 and no follower, only the planner can be what stops the robot.
    wanted = [other for other in NODES if other != "follower" or base == "cmd_vel"]
    robot = Robot(rig, base, nodes=[other for other in wanted if other != name])
    process = rig.spawn(name)
    robot.set_off()
    process.send_signal(number)
    robot.has_scans = name != "filter"
    robot.until(lambda: process.poll() is not None)
    robot.assert_stops()
    assert process.returncode == 0
    assert "Traceback" not in process.log.read_text()


@pytest.mark.parametrize("meanwhile", ["paused", "held", "planner killed"])
def test_a_killed_follower_rejoins_and_first_stops_the_base(rig, meanwhile):
    robot = Robot(rig, "cmd_vel", nodes=("filter", "planner"))
    process = rig.spawn("follower")
    robot.set_off()
    process.kill()
    robot.has_scans = meanwhile != "held"
    robot.drive(meanwhile == "held")
    robot.until(lambda: robot.decisions[-1].state != Decision.DRIVING)
    if meanwhile == "planner killed":
        rig.remove(robot.nodes["planner"])
    assert robot.is_moving()
    rig.add(FollowerNode())
    robot.assert_stops()
    if meanwhile == "planner killed":
        rig.add(PlannerNode())
    robot.has_scans = True
    robot.set_off()


def test_a_restarted_follower_does_not_act_on_an_old_goal(rig):
    robot = Robot(rig, "cmd_vel")
    robot.set_off()
    # A planner that hangs keeps its publishers, and whatever they have stored.
    rig.freeze(robot.nodes["planner"])
    rig.remove(robot.nodes["follower"])
    rig.linger(0.2)
    robot.commands.clear()
    rig.add(FollowerNode())
    robot.assert_untouched()


def test_the_follower_ignores_goals_that_the_planner_did_not_clear(rig):
    robot = Robot(rig, "cmd_vel", nodes=("follower",))
    robot.has_scans = False
    goals = rig.node.create_publisher(PoseStamped, "goal_pose", 1)
    goal = PoseStamped(header=to_header(rig.time, "map"), pose=to_pose(Pose(2.0, 0.0)))
    rig.linger(0.3, lambda: (robot.tick(), goals.publish(goal)))
    assert all(command == Twist() for command in robot.commands)

    def decide():
        robot.tick()
        order_ahead(rig)

    rig.wait(robot.is_moving, decide)
    assert robot.commands[-1].linear.x == pytest.approx(0.2)
    robot.pose = Pose(1.0, 1.0)
    rig.status("phd_follower: driver", lambda status: "off the line" in status.message, decide)
    assert not robot.is_moving()


def test_the_follower_leaves_cmd_vel_to_a_running_nav2(rig):
    robot = Robot(rig, "cmd_vel")
    rig.node.create_service(CancelGoal, "navigate_to_pose/_action/cancel_goal", lambda _, no: no)
    rig.linger(0.2, robot.tick)
    robot.drive()
    rig.status("phd_follower: driver", lambda s: "Nav2 is running" in s.message, robot.tick)
    robot.assert_untouched()


def test_the_base_gets_the_type_that_it_reads(rig):
    rig.configure({**SEARCH, "ros.driver": "follower"})
    # One process cannot hold a topic with two types.
    rig.spawn("follower")

    def order():
        rig.advance(Pose(0.03 * (round(rig.time * 10) % 2), 0.0))
        order_ahead(rig)

    assert rig.status(DRIVER, lambda s: "nothing reads /cmd_vel" in s.message, order).level == ERROR
    commands = rig.record(TwistStamped, "cmd_vel")
    rig.wait(lambda: commands and commands[-1].twist.linear.x > 0, order)
    assert commands[-1].header.frame_id == "base_link"
    assert commands[-1].header.stamp.sec >= 100


def test_the_follower_stops_short_of_a_panel_in_its_scan_and_drives_on_when_it_is_gone(rig):
    lidar = {"sensors.main.input": "laser", "robot.speed": 0.5, "ros.area_is_clear": False}
    robot = Robot(rig, "cmd_vel", lidar, nodes=("filter", "follower"))
    angles, panels = np.linspace(-math.pi, math.pi, 180, endpoint=False), [1.5]
    noise = np.random.default_rng(0)

    def scan():
        ranges = (panels[0] - robot.pose.x) / np.cos(angles)
        ranges[(ranges < 0) | ~(np.abs(ranges * np.sin(angles)) < 0.5)] = np.inf
        robot.sweep(np.minimum(ranges, noise.normal(8.5, 0.01, 180)))
        order_ahead(rig, 4.0)

    robot.scan = scan
    robot.reports(DRIVER, "an obstacle is in the way", robot.roll)
    # Its radius and gap, its last creep, and two cells that the panel may hide: 0.69 m at most.
    assert 0.45 < panels[0] - robot.pose.x < 0.7
    panels[0] = 8.0
    rig.wait(lambda: robot.pose.x > 1.6, robot.roll)
    robot.scan = lambda: order_ahead(rig, 4.0)
    robot.reports(DRIVER, "no working lidar or sonar looks ahead", robot.roll)
    # The command was sent before the diagnostic, but on another topic, which may be read later.
    rig.wait(lambda: not robot.is_moving())


@pytest.mark.parametrize(
    ("fault", "words"),
    [("too near", "too near for the sensor"), ("masked", "no working"), ("hung", "no working")],
)
def test_the_follower_stops_when_its_lidar_no_longer_shows_the_way(rig, fault, words):
    lidar = {"sensors.main.input": "laser", "robot.speed": 0.5, "ros.area_is_clear": False}
    robot = Robot(rig, "cmd_vel", lidar, nodes=("filter", "follower"))
    noise, ranges, faults = np.random.default_rng(0), np.zeros(180), []

    def scan():
        if "hung" not in faults:
            ranges[:] = noise.normal(8.0, 0.01, 180)
        if faults and "hung" not in faults:
            ranges[60:120] = -math.inf if "too near" in faults else 0.2
        robot.sweep(ranges)
        order_ahead(rig, 50.0)

    robot.scan = scan
    rig.wait(lambda: robot.pose.x > 0.3, robot.roll)
    faults.append(fault)
    assert robot.reports(DRIVER, words, robot.roll).level in (WARN, ERROR)
    assert not robot.is_moving()
    stopped_at = robot.pose.x
    faults.clear()
    rig.wait(lambda: robot.pose.x > stopped_at + 0.3, robot.roll)


def test_a_robot_that_can_go_nowhere_says_so_as_a_warning(rig):
    robot = Robot(rig, "goal_pose", {"area.x": [5, 9], "area.y": [5, 9]})
    robot.drive()
    assert robot.reports(GOAL, "outside the area").level == WARN
    robot.assert_untouched()


def test_the_follower_does_not_drive_blind(rig):
    robot = Robot(rig, "cmd_vel", {**AREA, "ros.area_is_clear": False})
    robot.drive()
    assert robot.reports(GOAL, "ros.area_is_clear").level == ERROR
    assert all(command == Twist() for command in robot.commands)


@pytest.mark.parametrize(
    ("base", "blank"), [("cmd_vel", math.inf), ("cmd_vel", math.nan), ("goal_pose", 0.0)]
)
def test_a_lidar_must_have_seen_something_before_the_robot_drives(rig, base, blank):
    robot = Robot(rig, base, {**AREA, "sensors.main.input": "laser", "ros.area_is_clear": False})
    ranges = np.full(180, blank)
    robot.scan = lambda: robot.sweep(ranges)
    robot.until(lambda: robot.decisions and robot.decisions[-1].has_goal)
    robot.drive()
    rig.linger(1.6, robot.tick)
    assert not robot.is_moving()
    assert "blank" in robot.decisions[-1].status
    assert robot.reports("phd_filter: detections", "covered or broken").level == WARN
    ranges[:3] = 8.0
    robot.until(robot.is_moving)
    ranges[:] = blank
    rig.linger(0.8, robot.tick)
    assert robot.decisions[-1].state == Decision.DRIVING


def test_a_busy_planner_catches_up_with_a_fast_pose_topic_in_one_round(rig):
    robot = Robot(rig, "goal_pose", nodes=("planner",))
    rig.advance()
    rig.freeze(planner := robot.nodes["planner"])
    for step in range(1, 101):
        rig.send_pose(Pose(0.01 * step, 0.0), stamp=rig.time + 0.001 * step)
    rig.spin(0.3)
    rounds = SingleThreadedExecutor()
    rounds.add_node(planner)
    for _ in range(20):
        rounds.spin_once(timeout_sec=0.1)
    assert planner._poses.robot(0).pose.x == pytest.approx(1.0)
    rounds.shutdown()


def test_a_frozen_pose_stops_the_robot_until_it_moves_again(rig):
    robot = Robot(rig, "cmd_vel")
    robot.set_off()
    robot.rocking = 0.0
    assert robot.reports(DRIVER, "the pose is frozen").level == ERROR
    assert not robot.is_moving()
    robot.rocking = 0.03
    robot.until(robot.is_moving)


@pytest.mark.parametrize("base", ["cmd_vel", "action"])
def test_a_zero_quaternion_stops_the_robot_and_is_named(rig, base):
    robot = Robot(rig, base)
    robot.set_off()
    robot.has_pose = False

    def tick():
        robot.tick()
        message = Odometry(header=to_header(rig.time, "map"))
        message.pose.pose.orientation.w = 0.0
        rig.publish("odom", message)

    assert robot.reports(GOAL, "quaternion", tick).level == ERROR
    assert not robot.is_moving()
    robot.has_pose = True
    robot.until(robot.is_moving)


@both_drivers
def test_a_clock_that_stops_stops_the_robot_until_it_runs_again(rig, base):
    robot = Robot(rig, base)
    robot.set_off()
    assert robot.reports(GOAL, "the clock has stopped", lambda: None).level == ERROR
    rig.wait(lambda: not robot.is_moving())
    robot.until(robot.is_moving)


def test_a_wall_clock_that_steps_back_stops_the_robot_for_a_moment(rig):
    robot = Robot(rig, "cmd_vel", {**AREA, "use_sim_time": False})
    shift = [0.0]

    def now():
        return time.time() + shift[0]

    for node in robot.nodes.values():
        node.now = now
    rig.set_clock = lambda _: setattr(rig, "time", now())
    robot.set_off()
    shift[0] = -3600.0
    robot.until(lambda: "stepped back" in robot.decisions[-1].status and not robot.is_moving())
    robot.until(robot.is_moving)


@pytest.mark.skipif(not transforms.AVAILABLE, reason="needs tf2_msgs")
def test_one_transform_from_the_future_does_not_stop_the_robot_for_good(rig):
    robot = Robot(rig, "cmd_vel", {**AREA, "ros.pose_source": "tf"})
    frames = transforms.TransformWriter(rig.node)
    rig.send_pose = lambda pose: frames.send(rig.time, [("map", "base_link", pose)])
    robot.set_off()
    frames.send(rig.time + 3600, [("map", "base_link", Pose(0.0, 0.0))])
    rig.linger(0.3, robot.tick)
    robot.commands.clear()
    robot.until(robot.is_moving)


def test_it_waits_for_a_map_that_is_on_its_way_keeps_inside_its_walls_and_stops_for_a_bad_one(rig):
    robot = Robot(rig, "goal_pose")
    maps = rig.node.create_publisher(OccupancyGrid, "map", topics.LATCHED)
    robot.drive()
    robot.until(lambda: robot.decisions and robot.decisions[-1].has_goal)
    robot.assert_untouched()
    corridor = np.full((200, 200), 100)
    corridor[92:108, 92:] = 0
    maps.publish(to_grid(corridor, 0.1, Pose(-10.0, -10.0), to_header(0.0, "map")))
    robot.until(robot.is_moving)
    goal = from_pose(robot.goals[0].pose)
    assert goal.x > 0
    assert abs(goal.y) <= 0.5

    maps.publish(to_grid(corridor, 0.1, Pose(-10.0, -10.0), to_header(0.0, "elsewhere")))
    robot.assert_stops()
    assert "dropped the map" in robot.decisions[-1].status
    maps.publish(to_grid(corridor, 0.1, Pose(-10.0, -10.0), to_header(0.0, "map")))
    robot.until(robot.is_moving)


def test_the_follower_brings_the_robot_to_its_goal_within_the_speed_limits(rig):
    robot = Robot(rig, "cmd_vel", {**AREA, "robot.speed": 1.0, "planner.replan_period": 1000.0})
    robot.set_off()
    goal = Pose(*robot.decisions[-1].goal)
    rig.wait(lambda: robot.pose.distance_to(goal) < 0.4, robot.roll)
    assert max(command.linear.x for command in robot.commands) == 1.0
    assert max(abs(command.angular.z) for command in robot.commands) <= 1.0
