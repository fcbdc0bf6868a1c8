"""The share of a core that the nodes take, and what large inputs cost.

    python benchmarks/load.py [CHECKOUT ...] [--only WORK ...]

Name other checkouts, such as an earlier release, to run them beside this one on the same inputs.
Needs rclpy and the built messages.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from geometry_msgs.msg import Twist
from live import open_rig, values
from nav_msgs.msg import OccupancyGrid
from phd_sensor_control.msg import Tracks
from sensor_msgs.msg import Range

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.ros import conversions, topics
from phd_sensor_control.ros.node import ConfiguredNode
from phd_sensor_control.ros.simulator.outlet import Outlet
from phd_sensor_control.simulation.floor_plan import floor_plan
from phd_sensor_control.simulation.simulation import Simulation

ROBOT = {"scan_period": 0.1, "ros.driver": "follower", "ros.pose_source": "odometry"}
SONAR_WORLD = {"area.x": [0, 8], "area.y": [0, 6], "world.people": 2, "world.starts": [1, 1, 0]}
POSE_PERIOD, WARMING, MEASURED = 0.02, 4.0, 12.0  # s
MAPS = 6
READ = """
import re, sys, time
from phd_sensor_control.config import load_config
from phd_sensor_control.recordings import recording
start, read = time.process_time(), getattr(recording, "open_recording", recording.read_recording)
for scan in read(sys.argv[1], load_config("radio")).scans:
    pass
# getrusage would report the peak of the process that started this one.
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.process_time() - start, int(peak) / 1000)
"""


def cpu_seconds(processes):
    stats = (Path(f"/proc/{each.pid}/stat").read_text().split() for each in processes)
    return np.array([int(stat[13]) + int(stat[14]) for stat in stats]) / os.sysconf("SC_CLK_TCK")


def start(rig, names):
    processes = [rig.spawn(name, *["-p", "drive:=true"] * (name == "planner")) for name in names]
    for name in names:
        rig.status(f"phd_{name}: {'driver' if name == 'follower' else name}")
    return processes


def share_of_a_core(settings, names):
    """In real time. The sensors of a ring fire one after another."""
    with open_rig(ROBOT | settings) as rig:
        node = rig.add(ConfiguredNode("world"))
        world, commands = Simulation(node.config, seed=0), rig.record(Twist, "cmd_vel")
        outlet, processes = Outlet(node, world.walls), start(rig, names)
        began, before, waiting = time.time(), None, []
        ticks = round(world.tick / POSE_PERIOD)
        for tick in range(round((WARMING + MEASURED) / POSE_PERIOD)):
            rig.spin(max(began + tick * POSE_PERIOD - time.time(), 0.0))
            if before is None and tick * POSE_PERIOD >= WARMING:
                before = cpu_seconds(processes)
            command = commands[-1] if commands else Twist()
            world.drive(0, command.linear.x, command.angular.z, POSE_PERIOD)
            outlet.poses(now := began + tick * POSE_PERIOD, world.poses)
            if tick % ticks == 0:
                world.advance(world.tick)
                waiting = list(world.read())
            for late in range(-(-len(waiting) // (ticks - tick % ticks)), 0, -1):
                outlet.reading(waiting.pop(0)._replace(time=now - late * POSE_PERIOD / 4))
        shares = 100 * (cpu_seconds(processes) - before) / MEASURED
        topic = next(iter(node.config.sensors.values())).topics[0]
        counts = values(rig.status(f"phd_filter: {topic}"))
    parts = " + ".join(f"{share:.1f}" for share in shares)
    return f"{shares.sum():.1f}% ({parts}); {counts['used']} of {counts['received']} scans used"


def lidar():
    """Three nodes, a 10 Hz lidar and 50 Hz odometry"""
    return share_of_a_core({"config": "building"}, ("filter", "planner", "follower"))


def sonars():
    """The filter, with eight sonars at 10 Hz"""
    return share_of_a_core({"config": "sonar", **SONAR_WORLD}, ("filter",))


def changed_map(growth=0):
    """A map of 2000 x 2000 cells in which one room has changed, in the filter and the planner"""
    rng, bounds = np.random.default_rng(0), (0.0, 0.0, 100.0, 100.0)
    walls = floor_plan(150, bounds, 1.5, np.zeros((2, 0)), rng)
    cells = OccupancyMap.from_walls(walls, 0.2, bounds, 0.05).cells
    settings = {"config": "radio", "area.x": [0, 100], "area.y": [0, 100]}
    with open_rig(ROBOT | settings) as rig:
        processes, costs, waits = start(rig, ("filter", "planner")), [], []
        maps, tracks = (
            rig.publisher(OccupancyGrid, "map", topics.LATCHED),
            rig.record(Tracks, "tracks"),
        )

        def send():
            header = conversions.to_header(time.time(), "map")
            rig.publish("range", Range(header=header, range=np.inf, max_range=30.0))

        def time_a_scan():
            tracks.clear()
            sent = time.time()
            rig.wait(lambda: tracks, send, period=2.0)
            return 1000 * (time.time() - sent)

        time_a_scan()
        for row, column in rng.integers(0, 1840, (MAPS, 2)):
            cells[row : row + 160, column : column + 160][rng.random((160, 160)) < 0.002] = 100
            cells = np.pad(cells, (0, growth), constant_values=-1)
            before, header = cpu_seconds(processes), conversions.to_header(0.0, "map")
            maps.publish(conversions.to_grid(cells, 0.05, Pose(0.0, 0.0), header))
            rig.spin(0.03)
            waits.append(time_a_scan())
            rig.spin(2.0)
            costs.append(1000 * (cpu_seconds(processes) - before))
    of_nodes = " and ".join(f"{cost:.0f} ms" for cost in np.median(costs[1:], axis=0))
    return f"{of_nodes}; a scan meanwhile takes up to {max(waits[1:]):.0f} ms"


def grown_map():
    """The same, if the map has grown too"""
    return changed_map(growth=10)


def long_recording():
    """Reading an hour of 100 Hz ranges from CSV"""
    times, rng = np.arange(360_000) / 100, np.random.default_rng(0)
    x, y, tags = 5 * np.cos(times / 10), 5 * np.sin(times / 10), np.arange(len(times)) % 4
    ranges = np.hypot(x - tags, y - 7) + rng.normal(0, 0.1, len(times))
    files = {
        "detections": ("time,range,tag", np.column_stack([times, ranges, tags])),
        "poses": ("time,x,y,yaw", np.column_stack([times, x, y, 0 * x])[::10]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (header, rows) in files.items():
            np.savetxt(f"{folder}/{name}.csv", rows, "%.7g", ",", header=header, comments="")
        seconds, size = subprocess.check_output([sys.executable, "-c", READ, folder]).split()
    return f"{float(seconds):.1f} s and {float(size):.0f} MB"


def main():
    works = {
        work.__name__: work for work in (lidar, sonars, changed_map, grown_map, long_recording)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("others", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", choices=works, default=list(works))
    options = parser.parse_args()
    checkouts = [Path(__file__).resolve().parents[1], *(path.resolve() for path in options.others)]
    print("| Work |", *(f"{path.name} |" for path in checkouts))
    print("|---|" + "---|" * len(checkouts))
    for name in options.only:
        results = []
        for checkout in checkouts:
            os.chdir(checkout)  # Python takes the package from the folder in which it starts.
            results.append(works[name]())
        print(f"| {works[name].__doc__} |", " | ".join(results), "|", flush=True)


if __name__ == "__main__":
    main()
