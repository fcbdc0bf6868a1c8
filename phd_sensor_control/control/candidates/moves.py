"""The paper's moves (28): staying, or going straight to a point on one of a few rings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...models.geometry import TAU, Array, Pose, wrap_angle
from ...settings.declaration import ConfigError
from ...settings.planning import PlannerSettings
from ..decision import refuse
from ..routing.free_space import FreeSpace, Hazard

_MOST_MOVES = 7500  # every ring and direction that the settings allow, with one heading


class Moves:
    def __init__(self, planner: PlannerSettings, choose_headings: bool) -> None:
        """Without `choose_headings`, the robot ends each move facing the way it went."""
        self.choose_headings = choose_headings
        self._headings = planner.headings if choose_headings else 1
        if (count := planner.rings * planner.directions * self._headings) > _MOST_MOVES:
            raise ConfigError(
                f"planner.rings: with planner.directions and planner.headings it makes {count} "
                f"moves to score in every plan; at most {_MOST_MOVES} are allowed"
            )
        angles = np.tile(np.arange(planner.directions) * (TAU / planner.directions), planner.rings)
        radii = np.repeat(np.arange(1, planner.rings + 1) * planner.step, planner.directions)
        rings = np.column_stack(
            [radii * np.cos(angles), radii * np.sin(angles), wrap_angle(angles)]
        )
        self._offsets = np.vstack([np.zeros(3), rings])
        self.reach = planner.rings * planner.step

    def goals(self, pose: Pose) -> Array:
        """(C, 3) poses. The first is `pose` itself."""
        poses = self._offsets + (pose.x, pose.y, 0.0)
        poses[0, 2] = pose.yaw
        if not self.choose_headings:
            return poses
        turns = np.tile(np.arange(self._headings) * (TAU / self._headings), len(poses))
        poses = poses.repeat(self._headings, axis=0)
        poses[:, 2] = wrap_angle(poses[:, 2] + turns)
        return poses


def in_the_way(pose: Pose, goals: Array, free_space: FreeSpace, hazards: Sequence[Hazard]) -> Array:
    """Why the robot may not go straight to each goal (C, 3); "" where it may."""
    refusals, here = free_space.obstructions(pose, goals), np.array(pose[:2])[:, None]
    for hazard in hazards:
        refuse(refusals, ~hazard.allows(here, goals[:, :2].T, hazard.usual), hazard.refusal)
    return refusals
