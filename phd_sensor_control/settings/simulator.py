"""Settings of the simulator node."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import setting


@dataclass(frozen=True)
class SimulatorSettings:
    lockstep: bool = setting(
        False,
        "",
        "Whether to wait for the planner after each scan, so that a seed always gives the same "
        "run. It is always on with `robot.motion: jump`, and never in Gazebo.",
    )
    speed: float = setting(
        2.0,
        "",
        "Simulated seconds per second, at most. In lockstep, 0 is as fast as the nodes go.",
        minimum=0,
        maximum=1000,
    )
