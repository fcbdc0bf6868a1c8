"""A robot that our nodes drive, through cmd_vel, goal_pose or the navigate_to_pose action."""

import math

import pytest
from geometry_msgs.msg import PoseStamped, Twist
from phd_sensor_control.msg import Decision
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from rig import AREA, ORIGIN, SMALL
from sensor_msgs.msg import LaserScan
from std_srvs.srv import SetBool

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros.conversions import from_pose, to_header
from phd_sensor_control.ros.filter_node import FilterNode
from phd_sensor_control.ros.follower_node import FollowerNode
from phd_sensor_control.ros.planner_node import PlannerNode

NODES = {"filter": FilterNode, "planner": PlannerNode, "follower": FollowerNode}
SEARCH = {
    **SMALL,
    "sensors.main.max_range": 3.0,
    "ros.area_is_clear": True,
    # A robot that makes no progress must not be given another goal for that.
    "planner.stall_time": 1000.0,
    "planner.step": 2.0,
}
every_base = pytest.mark.parametrize("base", ["cmd_vel", "action", "goal_pose"])
both_drivers = pytest.mark.parametrize("base", ["cmd_vel", "goal_pose"])


class Navigation:
    """A server of one of Nav2's actions. As in Nav2, a new goal aborts the one before."""

    def __init__(self, node, kind="NavigateToPose", name="navigate_to_pose"):
        actions = pytest.importorskip("nav2_msgs.action", reason="needs Nav2's messages")
        self.kind, self.is_active, self.goals, self._ending = getattr(actions, kind), True, [], {}
        self.server = ActionServer(
            node,
            self.kind,
            name,
            self._execute,
            goal_callback=lambda _: GoalResponse.ACCEPT if self.is_active else GoalResponse.REJECT,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    @property
    def is_under_way(self):
        return (
            bool(self.goals) and self.goals[-1].is_active and not self.goals[-1].is_cancel_requested
        )

    def end(self, how, **result):
        handle = self.goals[-1]
        getattr(handle, how)()
        self._ending.pop(id(handle)).set_result(self.kind.Result(**result))

    async def _execute(self, handle):
        if self.goals and self.goals[-1].is_active:
            self.end("canceled" if self.goals[-1].is_cancel_requested else "abort")
        self.goals.append(handle)
        ending = self._ending[id(handle)] = Future()
        return await ending


class Robot:
    """Records what it is told. It rocks on the spot, which shows that its pose is alive."""

    def __init__(self, rig, base, settings=AREA, nodes=tuple(NODES)):
        self.rig, self.base = rig, base
        self.has_pose = self.has_scans = True
        self.pose, self.rocking, self.ranges, self.bearings = ORIGIN, 0.015, (), ()
        driver = "follower" if base == "cmd_vel" else "nav2"
        rig.configure({**SEARCH, "ros.driver": driver, **settings})
        self.navigation = Navigation(rig.node) if base == "action" else None
        self.nodes = {name: rig.add(NODES[name]()) for name in nodes}
        self.decisions = rig.record(Decision, "decision")
        self.goals = rig.record(PoseStamped, "goal_pose")
        self.commands = rig.record(Twist, "cmd_vel")

    def tick(self):
        self.rig.set_clock(self.rig.time + 0.1)
        self.rocking = -self.rocking
        if self.has_pose:
            self.rig.send_pose(self.pose._replace(x=self.pose.x + self.rocking))
        if self.has_scans:
            self.scan()

    def scan(self):
        self.rig.publish("detections", self.rig.scan(self.ranges, self.bearings))

    def sweep(self, ranges):
        """A whole turn of a lidar, from behind the robot."""
        fields = {"angle_min": -math.pi, "angle_increment": math.tau / len(ranges)}
        fields |= {"range_min": 0.45, "range_max": 9.0, "ranges": ranges.tolist()}
        self.rig.publish("detections", LaserScan(header=to_header(self.rig.time, ""), **fields))

    def roll(self):
        """One tick, in which it obeys the last command."""
        command = self.commands[-1] if self.commands else Twist()
        self.rocking = 0.0
        self.pose = self.pose.compose(Pose(0.1 * command.linear.x, 0.0, 0.1 * command.angular.z))
        self.tick()

    def until(self, condition):
        return self.rig.wait(condition, self.tick)

    def reports(self, name, words, meanwhile=None):
        return self.rig.status(name, lambda s: words in s.message, meanwhile or self.tick)

    def drive(self, wanted=True):
        return self.rig.call(SetBool, "phd_planner/drive", data=wanted)

    def set_off(self):
        self.until(lambda: self.decisions and self.decisions[-1].has_goal)
        assert self.drive().success
        self.until(self.is_moving)

    def is_moving(self):
        if self.base == "cmd_vel":
            return bool(self.commands) and self.commands[-1] != Twist()
        if self.navigation:
            return self.navigation.is_under_way
        return (
            bool(self.goals) and math.dist(from_pose(self.goals[-1].pose)[:2], self.pose[:2]) > 0.1
        )

    def assert_stops(self):
        self.until(lambda: not self.is_moving())
        self.rig.linger(0.2, self.tick)
        assert not self.is_moving()

    def assert_untouched(self):
        self.rig.linger(0.6, self.tick)
        assert not self.goals
        # A follower that starts stops the base, and then leaves cmd_vel alone.
        assert self.commands == [Twist()] * min(len(self.commands), 5 * (self.base == "cmd_vel"))
        assert not (self.navigation and self.navigation.goals)
