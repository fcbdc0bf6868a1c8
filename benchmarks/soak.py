"""An hour of a world at 20 Hz through the three nodes, and then a kill of each in turn.

    python benchmarks/soak.py

Simulated time runs as fast as the nodes answer. The robot moves only by the follower's cmd_vel.
Each scan is timed from its publication to the planner's decision on it.
Needs rclpy and the built messages. It exits with 1 if a node's memory grew or a scan was lost.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Twist
from live import open_rig, values
from phd_sensor_control.msg import Decision

from phd_sensor_control.config import load_config
from phd_sensor_control.ros.conversions import from_stamp
from phd_sensor_control.ros.node import ConfiguredNode
from phd_sensor_control.ros.simulator.outlet import Outlet
from phd_sensor_control.simulation.simulation import Simulation

OVERRIDES = {
    "scan_period": 0.05,
    "ros.driver": "follower",
    "ros.pose_source": "odometry",
    "ros.require_map": True,
}
ARGUMENTS = {"filter": (), "planner": ("-p", "drive:=true"), "follower": ()}
REPORTS = 6
ALLOWED_GROWTH = 1.05  # from the second report to the last


class Loop:
    def __init__(self, rig):
        node = rig.add(ConfiguredNode("world"))
        self._rig, self.world = rig, Simulation(node.config, seed=0)
        self._outlet = Outlet(node, self.world.walls)
        self.processes = {name: rig.spawn(name, *extra) for name, extra in ARGUMENTS.items()}
        self._decision, self._command, self.distance = Decision(), Twist(), 0.0
        self.latencies = {"checks its route": [], "scores its goals": []}
        rig.node.create_subscription(Decision, "decision", self._on_decision, 1)
        rig.node.create_subscription(Twist, "cmd_vel", self._on_command, 1)
        self.world.advance(self.world.tick)  # A stamp of zero would be refused.

    def _on_decision(self, decision):
        self._decision = decision

    def _on_command(self, command):
        self._command = command

    def step(self):
        world, rig, before = self.world, self._rig, self.world.poses[0]
        world.drive(0, self._command.linear.x, self._command.angular.z, world.tick)
        world.advance(world.tick)
        self.distance += before.distance_to(world.poses[0])
        (reading,) = world.read()

        def send():
            # A node that has just started needs the pose at the start of a sweep too.
            rig.send_pose(before, stamp=world.time - world.tick - 1e-6)
            self._outlet.poses(world.time, world.poses)
            self._outlet.reading(reading)

        start, scores = time.perf_counter(), self._decision.rewards
        rig.wait(
            lambda: from_stamp(self._decision.header.stamp) > reading.time - 1e-6, send, period=0.5
        )
        work = "checks its route" if self._decision.rewards == scores else "scores its goals"
        self.latencies[work].append(1000 * (time.perf_counter() - start))

    def restart(self, name):
        """Kill a node outright, start another, and run until the robot has driven a metre."""
        self.processes[name].kill()
        self.processes[name].wait()
        self._rig.spin(0.2)
        self._command = Twist()
        self.processes[name] = self._rig.spawn(name, *ARGUMENTS[name])
        self._rig.status(f"phd_{name}: {'driver' if name == 'follower' else name}")
        start, target = self.world.time, self.distance + 1
        while self.distance < target:
            self.step()
            if self.world.time > start + 300:
                sys.exit(f"The robot did not drive on after the {name} was restarted.")
        print(f"Killed and restarted the {name}: 1 m driven {self.world.time - start:.1f} s later")


def resident_megabytes(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=60.0)
    parser.add_argument("--config", default="building", help="a world with a map and one sensor")
    options = parser.parse_args()
    steps = round(options.minutes * 60 / OVERRIDES["scan_period"] / REPORTS)
    with open_rig({"config": options.config, "use_sim_time": True, **OVERRIDES}) as rig:
        loop, memory = Loop(rig), []
        print("| Minutes | Driven | Filter | Planner | Follower |\n|---|---|---|---|---|")
        for _ in range(REPORTS):
            for _ in range(steps):
                loop.step()
            memory.append([resident_megabytes(process) for process in loop.processes.values()])
            sizes = " | ".join(f"{size:.1f} MB" for size in memory[-1])
            print(f"| {loop.world.time / 60:.3g} | {loop.distance:.0f} m | {sizes} |", flush=True)
        (sensor,) = load_config(options.config).sensors.values()
        used = int(values(rig.status(f"phd_filter: {sensor.topics[0]}"))["used"])
        print(f"\n{used} of {steps * REPORTS} scans used")
        print("\n| The planner | Scans | Median (ms) | 99th percentile (ms) |\n|---|---|---|---|")
        for work, times in loop.latencies.items():
            median, tail = np.percentile(times, [50, 99])
            print(f"| {work} | {len(times)} | {median:.1f} | {tail:.1f} |")
        for name in ARGUMENTS:
            loop.restart(name)
    if any(end > ALLOWED_GROWTH * start for start, end in zip(memory[1], memory[-1], strict=True)):
        sys.exit("Memory grew.")
    if used != steps * REPORTS:
        sys.exit("Scans were lost.")


if __name__ == "__main__":
    main()
