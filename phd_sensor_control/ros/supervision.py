"""Feeds one robot's supervisor from a node's clocks and poses."""

from __future__ import annotations

import time

from ..control.driving.supervisor import Supervisor
from ..sensing.frames import PoseUnknown
from .node import ConfiguredNode
from .poses import Poses


class Supervision(Supervisor):
    def __init__(self, node: ConfiguredNode, poses: Poses, robot: int) -> None:
        super().__init__(node.config, time.monotonic())
        self._node, self._poses, self._robot = node, poses, robot

    def update(self) -> None:
        try:
            latest = self._poses.robot(self._robot)
        except PoseUnknown as error:
            fix, problem = None, str(error)
        else:
            fix, problem = (latest.time, latest.pose), self._poses.refusal(self._robot)
        self.observe(self._node.now(), time.monotonic(), fix, problem)
