"""Nothing moves unasked, and every stop works, both for Nav2 and through cmd_vel."""

import copy
import math
import signal

import numpy as np
import pytest
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid
from phd_sensor_control.msg import Decision, Intensity, SensorMounts, Track
from rig import AREA, ORIGIN, SMALL, values
from std_srvs.srv import SetBool

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import topics
from phd_sensor_control.ros.conversions import from_pose, from_stamp, to_grid, to_header, to_pose
from phd_sensor_control.ros.filter_node import FilterNode
from phd_sensor_control.ros.follower_node import FollowerNode
from phd_sensor_control.ros.planner_node import PlannerNode

CANCEL = "navigate_to_pose/_action/cancel_goal"
NODES = {"filter": FilterNode, "planner": PlannerNode, "follower": FollowerNode}
# The robot of these tests never makes progress, and its goal must not change for that.
SEARCH = {**SMALL, "sensors.main.max_range": 3.0, "planner.stall_time": 1e6, "planner.step": 2.0}


class Robot:
    """Sees nothing, and records what it is told. `base` is what would move it."""

    def __init__(self, rig, base, settings=AREA, nodes=tuple(NODES)):
        self.rig, self.base = rig, base
        self.has_pose = self.has_scans = True
        self.pose = ORIGIN
        driver = "follower" if base == "cmd_vel" else "nav2"
        rig.configure({**SEARCH, "ros.driver": driver, **settings})
        self.nodes = {name: rig.add(NODES[name]()) for name in nodes}
        self.decisions = rig.record(Decision, "decision")
        self.goals = rig.record(PoseStamped, "goal_pose")
        stamped = settings.get("ros.stamped_cmd_vel")
        self.commands = rig.record(TwistStamped if stamped else Twist, "cmd_vel")
        self.goals_at_cancel = []
        if base == "nav2":
            self.offer_cancel()

    def offer_cancel(self):
        def cancel(request, response):
            assert request == CancelGoal.Request(), "only an empty request cancels every goal"
            self.goals_at_cancel.append(len(self.goals))
            return response

        self.rig.node.create_service(CancelGoal, CANCEL, cancel)

    def tick(self):
        self.rig.set_clock(self.rig.time + 0.1)
        if self.has_pose:
            self.rig.send_pose(self.pose)
        if self.has_scans:
            self.rig.publish("detections", self.rig.scan())

    def until(self, condition):
        return self.rig.wait(condition, self.tick)

    def drive(self, wanted=True):
        return self.rig.call(SetBool, "phd_planner/drive", data=wanted)

    def set_off(self):
        self.until(lambda: self.decisions and self.decisions[-1].has_goal)
        assert self.drive().success
        self.until(self.is_moving)

    def is_moving(self):
        if self.base == "cmd_vel":
            return bool(self.commands) and self.commands[-1] != Twist()
        if not self.goals or len(self.goals) in self.goals_at_cancel:
            return False
        return from_pose(self.goals[-1].pose).distance_to(self.pose) > 1e-6

    def assert_stops(self):
        self.until(lambda: not self.is_moving())
        self.rig.linger(0.2, self.tick)
        assert not self.is_moving()

    def assert_untouched(self):
        self.rig.linger(0.6, self.tick)
        assert (self.goals, self.commands, self.goals_at_cancel) == ([], [], [])


# "goal_pose" is a navigator other than Nav2: it reads goals, but has nothing to cancel them with.
every_base = pytest.mark.parametrize("base", ["cmd_vel", "nav2", "goal_pose"])
both_drivers = pytest.mark.parametrize("base", ["cmd_vel", "nav2"])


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
    robot.assert_untouched()


@every_base
def test_a_pause_stops_the_robot_and_driving_resumes_when_asked(rig, base):
    robot = Robot(rig, base)
    robot.set_off()
    assert robot.drive(False).success
    robot.assert_stops()
    robot.set_off()
    assert not (robot.goals if base == "cmd_vel" else robot.commands), "one driver at a time"


@every_base
@pytest.mark.parametrize(("lost", "reason"), [("has_scans", "scans"), ("has_pose", "pose")])
def test_stale_input_stops_the_robot_until_it_is_back(rig, base, lost, reason):
    robot = Robot(rig, base)
    robot.set_off()
    setattr(robot, lost, False)
    robot.assert_stops()
    assert robot.decisions[-1].state == Decision.HELD
    assert reason in robot.decisions[-1].status
    setattr(robot, lost, True)
    robot.until(robot.is_moving)


def test_one_silent_sensor_among_several_stops_the_robot(rig):
    robot = Robot(rig, "nav2", {**AREA, "sensors.main.topics": ["detections", "rear"]})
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


@both_drivers
def test_a_planner_that_restarts_at_once_leaves_no_goal_running(rig, base):
    robot = Robot(rig, base, {**AREA, "ros.timeout": 1000.0})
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
        ("nav2", "planner", signal.SIGINT),
        ("goal_pose", "planner", signal.SIGTERM),
        ("nav2", "filter", signal.SIGTERM),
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


def test_a_killed_follower_rejoins_and_first_stops_the_base(rig):
    robot = Robot(rig, "cmd_vel", nodes=("filter", "planner"))
    process = rig.spawn("follower")
    robot.set_off()
    process.kill()
    robot.has_scans = False
    robot.until(lambda: robot.decisions[-1].state == Decision.HELD)
    assert robot.is_moving()
    rig.add(FollowerNode())
    robot.assert_stops()
    robot.has_scans = True
    robot.until(robot.is_moving)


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
    assert not robot.commands

    def decide():
        robot.tick()
        fields = {"state": Decision.DRIVING, "has_goal": True, "goal": [2.0, 0.0, 0.0]}
        rig.publish("decision", Decision(header=to_header(rig.time, "map"), **fields))

    rig.wait(robot.is_moving, decide)
    assert robot.commands[-1].linear.x == pytest.approx(0.2)
    robot.pose = Pose(1.0, 1.0)
    rig.status("phd_follower: driver", lambda status: "off the line" in status.message, decide)
    assert not robot.is_moving()


def test_the_follower_leaves_cmd_vel_to_a_running_nav2(rig):
    robot = Robot(rig, "cmd_vel")
    robot.offer_cancel()
    rig.linger(0.2, robot.tick)
    robot.drive()
    rig.status("phd_follower: driver", lambda s: "Nav2 is running" in s.message, robot.tick)
    robot.assert_untouched()


def test_nav2_gets_each_goal_once_and_again_if_it_starts_late(rig):
    robot = Robot(rig, "nav2", {**AREA, "planner.replan_period": 1e6})
    robot.set_off()
    rig.linger(0.5, robot.tick)
    (goal,) = robot.goals
    assert goal.header.frame_id == "map"
    assert from_pose(goal.pose)[:2] == pytest.approx(robot.decisions[-1].goal[:2])
    late = rig.record(PoseStamped, "goal_pose")
    assert robot.until(lambda: late)[0].pose == goal.pose


def test_the_planner_drops_a_malformed_intensity_and_lives(rig):
    robot = Robot(rig, "nav2")
    intensities = rig.record(Intensity, "intensity")
    robot.set_off()
    faults = [
        {"weights": [math.nan], "group_sizes": [1]},
        {"weights": [1.0], "group_sizes": [1]},
        {"group_sizes": [-1, 1]},
        {"dimension": 3},
        {"filter": "lmb"},
        {"tracks": [Track(state=[1.0], covariance=[1.0])]},
        {"undetected_columns": 0},
        {"undetected_resolution": 0.0},
        {"last_scans": []},
        {"mounts": [SensorMounts(sensor="main", poses=[1.0])]},
    ]
    for fault in faults:
        message = copy.deepcopy(intensities[0])
        message.header = to_header(rig.time, "map")
        for name, value in fault.items():
            setattr(message, name, value)
        rig.publish("intensity", message, topics.LATCHED)
        rig.linger(0.05)
    assert values(rig.status("phd_planner: planner"))["dropped: malformed"] == str(len(faults))
    robot.until(lambda: from_stamp(robot.decisions[-1].header.stamp) > 101.5 and robot.is_moving())


def test_a_base_may_ask_for_stamped_commands(rig):
    robot = Robot(rig, "cmd_vel", {**AREA, "ros.stamped_cmd_vel": True})
    robot.drive()
    robot.until(lambda: robot.commands and robot.commands[-1].twist != Twist())
    assert robot.commands[-1].header.frame_id == "base_link"
    assert robot.commands[-1].header.stamp.sec >= 100


def test_it_waits_for_a_map_that_is_on_its_way_and_then_keeps_inside_its_walls(rig):
    robot = Robot(rig, "nav2")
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


def test_the_follower_brings_the_robot_to_its_goal_within_the_speed_limits(rig):
    robot = Robot(rig, "cmd_vel", {**AREA, "robot.speed": 1.0, "planner.replan_period": 1e6})
    robot.set_off()
    goal = Pose(*robot.decisions[-1].goal)

    def roll():
        (x, y, yaw), command = robot.pose, robot.commands[-1]
        step = 0.1 * command.linear.x
        turned = yaw + 0.1 * command.angular.z
        robot.pose = Pose(x + step * math.cos(yaw), y + step * math.sin(yaw), turned)
        robot.tick()

    rig.wait(lambda: robot.pose.distance_to(goal) < 0.4, roll, period=0.02)
    assert max(command.linear.x for command in robot.commands) == 1.0
    assert max(abs(command.angular.z) for command in robot.commands) <= 1.0
