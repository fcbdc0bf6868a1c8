"""The launch_testing test of sim.launch.py. test_sim_launch.py runs it under `launch_test`."""

import time
import unittest

import launch_testing.actions
import launch_testing.asserts
import rclpy
import tf2_ros
from ament_index_python.packages import get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from phd_sensor_control.msg import Tracks
from rclpy.time import Time
from visualization_msgs.msg import MarkerArray

from phd_sensor_control.ros.arguments import isolating_arguments


def generate_test_description():
    path = get_package_share_path("phd_sensor_control") / "launch" / "sim.launch.py"
    arguments = {"robots": "2", "rviz": "false", "set": "simulator.speed=10"}
    simulation = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(path)), launch_arguments=arguments.items()
    )
    return LaunchDescription([simulation, launch_testing.actions.ReadyToTest()])


class TestWhileRunning(unittest.TestCase):
    def setUp(self):
        rclpy.init(args=["--ros-args", *isolating_arguments("sim")])
        self.addCleanup(rclpy.shutdown)
        self.node = rclpy.create_node("observer")
        self.addCleanup(self.node.destroy_node)

    def wait(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            rclpy.spin_once(self.node, timeout_sec=0.1)

    def test_two_robots_find_the_targets_and_touch_no_topic_outside_the_namespace(self):
        tracks, drawings, frames = [], [], tf2_ros.Buffer()
        self.node.create_subscription(Tracks, "tracks", tracks.append, 10)
        self.node.create_subscription(MarkerArray, "view/estimates", drawings.append, 10)
        self.listener = tf2_ros.TransformListener(frames, self.node)

        self.wait(lambda: tracks and len(tracks[-1].tracks) == 5)
        self.wait(lambda: drawings and len(drawings[-1].markers) > 5)
        self.wait(lambda: frames.can_transform("robot1/main_1", "robot2/main_1", Time()))
        names = {name for name, _ in self.node.get_topic_names_and_types()}
        outside = {name for name in names if not name.startswith("/sim/")}
        self.assertLessEqual(outside, {"/rosout", "/parameter_events"})


@launch_testing.post_shutdown_test()
class TestAfterCtrlC(unittest.TestCase):
    def test_every_node_exits_cleanly(self, proc_info):
        self.assertEqual(len(proc_info.process_names()), 4)
        launch_testing.asserts.assertExitCodes(proc_info)
