"""Settings of the simulator node."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import setting


@dataclass(frozen=True)
class SimulatorSettings:
    lockstep: bool = setting(
        False, "", "Wait for the planner after each scan, so that a seed gives one run."
    )
