"""The bytes that a peer sends, in teams of several sizes."""

import numpy as np

from phd_sensor_control.config import load_config
from phd_sensor_control.models.geometry import TAU, Pose
from phd_sensor_control.models.scan import Horizon, Scan
from phd_sensor_control.simulation.peers import Peers
from phd_sensor_control.team.peer import PERIOD


def byte_rate(robots: int, seconds: float = 6.0) -> float:
    """Of a robot whose lidar sees ten targets at 10 Hz, and whose route has 20 corners."""
    config = load_config("building", {"team.fusion": "peer", "scan_period": 0.1})
    team, rng = Peers(config, robots, 0, None), np.random.default_rng(0)
    sender, pose = team.peers[0], Pose(12.0, 6.5)
    ranges, bearings = rng.uniform(2, 6, 10), np.arange(10) * TAU / 10 - 3
    sender.route = rng.uniform(0, 13, (20, 2))
    # The others send all but scans, which change nothing in what this one sends.
    for time in np.arange(1, 10 * seconds) / 10:
        here = Pose(*(np.array(pose) + rng.normal(0, 0.001, 3)))
        seen = ranges + rng.normal(0, 0.05, 10), bearings + rng.normal(0, 0.02, 10)
        horizon = Horizon(-np.pi, TAU / 720, rng.uniform(6.5, 8, 720))
        sender.process(Scan(time, here, *seen, horizon=horizon, evidence=rng.uniform(1, 50, 10)))
        team.talk(time, lambda robot, _: Pose(12.0, 6.5 + 20 * robot))
    assert len(sender.estimates) == 10
    return team.byte_rates[0]


if __name__ == "__main__":
    print(f"robots  kB/s, in {1 / PERIOD:g} packets")
    for robots in (2, 4, 8, 16):
        print(f"{robots:6}  {byte_rate(robots) / 1000:.1f}", flush=True)
