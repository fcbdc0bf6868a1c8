"""The simulator in lockstep waits for a node that has died, and goes on once it is back."""

import pytest
from phd_sensor_control.msg import Tracks
from sim_support import configure, time_of

from phd_sensor_control.ros.filter_node import FilterNode
from phd_sensor_control.ros.planner_node import PlannerNode
from phd_sensor_control.ros.simulator_node import SimulatorNode


@pytest.mark.parametrize("kind", [FilterNode, PlannerNode])
def test_a_restarted_node_rejoins_and_no_scan_is_skipped(rig, kind):
    configure(rig, "paper", {"simulator.lockstep": True, "simulator.speed": 0})
    tracks = rig.record(Tracks, "tracks")
    nodes = {each: rig.add(each()) for each in (FilterNode, PlannerNode, SimulatorNode)}
    rig.wait(lambda: len(tracks) >= 3)
    rig.remove(nodes[kind])
    rig.linger(0.5)
    stopped_at = time_of(tracks[-1])
    rig.add(kind())
    rig.wait(lambda: time_of(tracks[-1]) >= stopped_at + 4)
    times = sorted({time_of(message) for message in tracks})
    assert times == list(range(1, len(times) + 1))
