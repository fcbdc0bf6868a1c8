"""Runs our nodes beside a node that plays the robot: its clock, its odometry and its sensor."""

import subprocess
import sys
import time

import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from phd_sensor_control.msg import RangeScan
from rclpy.action import ActionClient, ActionServer
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import processes
from phd_sensor_control.ros.conversions import to_floats, to_header, to_pose, to_stamp

PATIENCE = 60.0
DEEP = QoSProfile(depth=1000)
ORIGIN = Pose(0.0, 0.0)
SMALL = {
    "use_sim_time": True,
    "ros.pose_source": "odometry",
    "filter.particles_per_target": 200,
    "filter.birth_particles": 200,
}
AREA = {"area.x": [-10, 10], "area.y": [-10, 10]}


class Rig:
    def __init__(self, folder):
        self.time = 100.0
        self._folder = folder
        self._publishers, self._nodes, self._processes, self._arguments = {}, [], [], []
        self._running = []
        self.node = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        processes.stop(self._processes, patience=10.0)
        if self.node is not None:
            self._executor.shutdown()
            for node in self._nodes:
                # A node leaves its action servers and clients standing.
                for action in list(node.waitables):
                    if isinstance(action, ActionServer | ActionClient):
                        action.destroy()
                node.destroy_node()
            rclpy.shutdown()

    def configure(self, settings, *arguments):
        """Write the parameter file that all nodes get, and bring up the robot's node."""
        path = self._folder / "parameters.yaml"
        path.write_text(yaml.safe_dump({"/**": {"ros__parameters": settings}}))
        self._arguments = ["--ros-args", "--params-file", str(path), *arguments]
        rclpy.init(args=self._arguments, signal_handler_options=rclpy.SignalHandlerOptions.NO)
        self._executor = SingleThreadedExecutor()
        self.node = self.add(rclpy.create_node("robot", use_global_arguments=False))
        self._diagnostics = self.record(DiagnosticArray, "/diagnostics")

    def add(self, node):
        """Run a node in this process, which saves starting Python for it."""
        self._nodes.append(node)
        self._running.append(node)
        self._executor.add_node(node)
        return node

    def freeze(self, node):
        self._executor.remove_node(node)
        self._running.remove(node)

    def remove(self, node):
        """End it with no last word, as a crash would."""
        self.freeze(node)
        self._nodes.remove(node)
        # A future's callback belongs to no node, and would run after this one is destroyed.
        for _ in range(20):
            self._executor.spin_once(timeout_sec=0)
        node.destroy_node()

    def spawn(self, name, *arguments):
        """Run a node as a process of its own."""
        command = [sys.executable, "-m", "phd_sensor_control.ros", name]
        log = self._folder / f"{name}{len(self._processes)}.log"
        with log.open("w") as output:
            process = processes.start(
                [*command, *(self._arguments or ["--ros-args"]), *arguments],
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        process.log = log
        self._processes.append(process)
        return process

    def record(self, kind, topic, qos=DEEP):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def publisher(self, kind, topic, qos=DEEP):
        """Returns once someone listens."""
        if topic not in self._publishers:
            self._publishers[topic] = publisher = self.node.create_publisher(kind, topic, qos)
            self.wait(publisher.get_subscription_count)
        return self._publishers[topic]

    def publish(self, topic, message, qos=DEEP):
        self.publisher(type(message), topic, qos).publish(message)

    def wait(self, condition, meanwhile=None, period=0.05):
        """Spin until the condition holds, and return its value."""
        deadline, due = time.monotonic() + PATIENCE, 0.0
        while not (value := condition()):
            assert time.monotonic() < deadline, f"timed out; last diagnostics: {self._summary()}"
            if meanwhile and time.monotonic() >= due:
                meanwhile()
                due = time.monotonic() + period
            self._executor.spin_once(timeout_sec=0.01)
        return value

    def spin(self, seconds):
        """Until the time is up, and no longer."""
        end = time.monotonic() + seconds
        self._executor.spin_once(timeout_sec=seconds)
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def linger(self, seconds, meanwhile=None):
        """For showing that something does not happen."""
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end, meanwhile)

    def call(self, kind, service, /, **fields):
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done)
        return future.result()

    def status(self, name, condition=lambda status: True, meanwhile=None):
        """The next diagnostic status of this name that meets the condition."""
        self._diagnostics.clear()

        def find():
            statuses = (status for array in self._diagnostics for status in array.status)
            return next((s for s in statuses if s.name == name and condition(s)), None)

        return self.wait(find, meanwhile)

    def last_status(self, name):
        statuses = [status for array in self._diagnostics for status in array.status]
        return next(status for status in reversed(statuses) if status.name == name)

    def set_clock(self, seconds):
        self.time = round(seconds, 9)
        self.publish("/clock", Clock(clock=to_stamp(self.time)))
        ours = [node for node in self._running if getattr(node, "uses_sim_time", False)]
        self.wait(lambda: all(node.now() == self.time for node in ours))

    def send_pose(self, pose=ORIGIN, topic="odom", stamp=None, frame="map"):
        message = Odometry(header=to_header(stamp or self.time, frame))
        message.pose.pose = to_pose(pose)
        self.publish(topic, message)

    def advance(self, pose=ORIGIN, dt=0.1):
        self.set_clock(self.time + dt)
        self.send_pose(pose)

    def scan(self, ranges=(), bearings=(), stamp=None, frame=""):
        header = to_header(self.time if stamp is None else stamp, frame)
        return RangeScan(header=header, ranges=to_floats(ranges), bearings=to_floats(bearings))

    def _summary(self):
        return {s.name: s.message for array in self._diagnostics for s in array.status}


def values(status):
    return {item.key: item.value for item in status.values}
