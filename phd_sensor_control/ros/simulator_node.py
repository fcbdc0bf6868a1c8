"""Stands in for the robot, its sensors and the targets."""

from __future__ import annotations

import time

from ..config import ConfigError, flatten
from ..settings.declaration import Setting
from .node import ConfiguredNode
from .simulator.lockstep import Lockstep
from .simulator.real_time import BuiltIn, InGazebo
from .simulator.setup import claim_results_folder, simulation_overrides
from .simulator.stage import Stage

_OPTIONS = {
    "steps": Setting(0, "", "End after this many scan periods. 0: never.", int, minimum=0),
    "out": Setting("", "", "A folder for the recording, scores and pictures.", str),
    "gazebo": Setting("none", "", "How to run Gazebo.", str, choices=("none", "headless", "gui")),
    "await_viewer": Setting(False, "", "Begin when RViz is showing the run.", bool),
}
_VIEWER_PATIENCE = 30.0  # s


class SimulatorNode(ConfiguredNode):
    is_on_board = False

    def __init__(self) -> None:
        super().__init__("phd_simulator", _OPTIONS)
        gazebo = self.options["gazebo"]
        needed = simulation_overrides(self.config, gazebo != "none", lidar=False)
        for key, value in flatten(self.config).items():
            if key.endswith(("lockstep", ".input")) and needed.get(key, value) != value:
                raise ConfigError(f"{key}: must be {needed[key]} in this simulation, in all nodes")

        folder = claim_results_folder(self.options["out"]) if self.options["out"] else None
        self._stage = Stage(self, folder)
        self._pacer: Lockstep | BuiltIn | InGazebo
        if gazebo != "none":
            self._pacer = InGazebo(self, self._stage, gui=gazebo == "gui")
        else:
            self._pacer = (Lockstep if self.config.simulator.lockstep else BuiltIn)(
                self, self._stage
            )
        self._latest_start = time.monotonic() + _VIEWER_PATIENCE * self.options["await_viewer"]
        self._starter = self.create_wall_timer(0.1, self._start_when_watched)

    def close(self) -> None:
        self._pacer.close()
        self._stage.referee.close(complete=self.finished or not self.options["steps"])

    def _start_when_watched(self) -> None:
        if self._stage.outlet.is_watched or time.monotonic() >= self._latest_start:
            self._starter.cancel()
            self._pacer.start()
