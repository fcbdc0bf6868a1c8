"""Three peers in network namespaces of their own, with packet loss, a partition and a restart.

sudo ./run.sh exec python benchmarks/team_network.py      (needs iproute2 and nftables)

The namespaces have no link to the host. The simulator runs in a fourth, from which nothing is
lost, as it stands for each robot's own hardware.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import rclpy
from phd_sensor_control.msg import Decision, Tracks
from std_msgs.msg import UInt8MultiArray

from phd_sensor_control.config import load_config
from phd_sensor_control.ros import processes, topics
from phd_sensor_control.ros.arguments import parameter_arguments, typed
from phd_sensor_control.ros.simulator import setup
from phd_sensor_control.team.packet import Packet, decode

ROBOTS = (1, 2, 3)
LOSS = 30  # percent
PARTITION = 30.0  # s; longer than DDS remembers a silent participant
SUBNET = "10.77.0"


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def in_new_namespaces() -> int:
    prefix = f"phd{os.getpid()}_"
    hub = f"{prefix}0"
    with ExitStack() as made:
        for host in (0, *ROBOTS):
            run(f"ip netns add {prefix}{host}")
            made.callback(run, f"ip netns delete {prefix}{host}")
        run(f"ip -n {hub} link add wire type bridge mcast_snooping 0")
        for robot in ROBOTS:
            run(f"ip -n {hub} link add to{robot} type veth peer name wire netns {prefix}{robot}")
            run(f"ip -n {hub} link set to{robot} master wire up")
        for host in (0, *ROBOTS):
            run(f"ip -n {prefix}{host} address add {SUBNET}.{10 + host}/24 dev wire")
            run(f"ip -n {prefix}{host} link set wire up")
            run(f"ip -n {prefix}{host} link set lo up")
            run(f"ip -n {prefix}{host} route add 224.0.0.0/4 dev wire")
        # Shared memory would bypass the network.
        dds = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
        command = ["ip", "netns", "exec", hub, sys.executable, __file__, prefix]
        return subprocess.run(command, env=os.environ | dds, check=False).returncode


class Trial:
    def __init__(self, prefix: str) -> None:
        self._prefix, self.running = prefix, {}
        changes: dict[str, Any] = {"robot.count": 3, "team.fusion": "peer", "simulator.speed": 1.0}
        changes |= setup.simulation_overrides(load_config("room", changes), False, False)
        self._config = load_config("room", changes)
        self._parameters = {"config": "room", **typed(changes, self._config)}
        self.packets: dict[int, Packet] = {}
        self.ids: dict[int, set[int]] = {}
        self.states: dict[int, int] = {}
        self.stops: Counter[tuple[int, str]] = Counter()
        self._node = node = rclpy.create_node("observer")
        node.create_subscription(UInt8MultiArray, "/sim/team", self._overhear, topics.SENSOR)
        for robot in ROBOTS:
            for kind, name, take in (
                (Decision, "decision", self._decide),
                (Tracks, "tracks", self._see),
            ):
                node.create_subscription(
                    kind, f"/sim/robot{robot}/{name}", partial(take, robot), 10
                )

    def start(self, host: int) -> None:
        simulator = (
            "simulator",
            {"use_sim_time": False},
            setup.onlooker_arguments(self._config, "sim"),
        )
        own = [
            n for n in setup.robot_nodes(self._config, "sim") if f"__ns:=/sim/robot{host}" in n[2]
        ]
        enter = ["ip", "netns", "exec", f"{self._prefix}{host}", sys.executable]
        self.running[host] = [
            processes.start(
                [*enter, "-m", "phd_sensor_control.ros", name, "--ros-args", *remaps]
                + parameter_arguments(self._parameters | extra),
                stderr=subprocess.DEVNULL,
            )
            for name, extra, remaps in own or [simulator]
        ]

    def spoil_links(self, cut_off: int = 0) -> None:
        for robot in ROBOTS:
            rules = "".join(
                f"ip saddr {SUBNET}.{10 + other} "
                f"{'' if cut_off in (robot, other) else f'numgen random mod 100 < {LOSS}'} drop\n"
                for other in set(ROBOTS) - {robot}
            )
            chain = f"chain c {{ type filter hook prerouting priority -500\n{rules}}}"
            command = ["ip", "netns", "exec", f"{self._prefix}{robot}", "nft", "-f", "-"]
            script = f"flush ruleset\ntable ip t {{\n{chain}\n}}\n"
            subprocess.run(command, input=script, text=True, check=True)

    def wait(self, condition: Callable[[], bool], limit: float = 120.0) -> str:
        start = time.monotonic()
        while not condition():
            if time.monotonic() > start + limit:
                return f"not within {limit:g} s"
            rclpy.spin_once(self._node, timeout_sec=0.05)
        return f"after {time.monotonic() - start:.1f} s"

    def is_caught_up(self) -> bool:
        """Whether each robot's last summary knows of what both others saw within the last 2 s."""
        return len(self.packets) == len(ROBOTS) and all(
            sum(then > packet.time - 2 for then in packet.summary.known.values()) == len(ROBOTS) - 1
            for packet in self.packets.values()
            if packet.summary
        )

    def _overhear(self, message: UInt8MultiArray) -> None:
        if (packet := decode(bytes(message.data))).summary:
            self.packets[int(packet.robot[-1])] = packet

    def _see(self, robot: int, message: Tracks) -> None:
        self.ids[robot] = {track.id for track in message.tracks}

    def _decide(self, robot: int, decision: Decision) -> None:
        if self.states.get(robot) == Decision.DRIVING != decision.state:
            self.stops[robot, decision.status] += 1
        self.states[robot] = decision.state


def observe(trial: Trial) -> None:
    def report(event: str) -> None:
        print(f"{event}: caught up {trial.wait(trial.is_caught_up)}", flush=True)
        trial.wait(lambda: False, 2.0)
        print("  ids:", *(sorted(trial.ids.get(robot, ())) for robot in ROBOTS), flush=True)

    trial.spoil_links()
    for host in (0, *ROBOTS):
        trial.start(host)
    trial.wait(lambda: list(trial.states.values()) == [Decision.DRIVING] * len(ROBOTS))
    report(f"All drive, at {LOSS}% loss")
    trial.stops.clear()
    trial.wait(lambda: False, 15.0)

    trial.spoil_links(cut_off=3)
    trial.wait(lambda: False, PARTITION)
    assert not trial.is_caught_up(), "packets bypass the partition"
    trial.spoil_links()
    report(f"robot3 was cut off for {PARTITION:g} s")

    for process in trial.running[2]:
        process.kill()
    trial.wait(lambda: False, 5.0)
    del trial.packets[2], trial.states[2], trial.ids[2]
    trial.start(2)
    report("robot2 was killed and is started again")
    trial.wait(lambda: False, 5.0)
    print("Stops:", dict(trial.stops) or "none")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(in_new_namespaces())
    rclpy.init()
    made = Trial(sys.argv[1])
    try:
        observe(made)
    finally:
        processes.stop([process for own in made.running.values() for process in own], 10.0)
