"""Where robots and their sensors are, from tf or from odometry. Nothing here waits."""

from __future__ import annotations

import bisect
from collections import deque
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from ..models.geometry import Pose
from ..settings.inputs import InputSettings
from .clocks import Restamper
from .drops import Drops
from .frames import KEPT, History, Placement, PoseUnknown, TransformTree
from .messages import check_frame, frame_name, read_pose_error, read_transform, seconds
from .rigid import Transform

_EXACT = (0.0, 0.0)
_STILL_THERE = 1.0  # s for which a team-mate is taken to be at its latest pose


def robot_name(robots: int, robot: int, name: str) -> str:
    """A topic or frame of one robot, counted from 0. With several, it starts `robot1/`, ..."""
    return name if robots == 1 else f"robot{robot + 1}/{name.lstrip('/')}"


VIEW_FRAME = "phd_view"
"""Our own RViz camera hangs this from the map, which says nothing of whether there is one."""


class PoseBuffer:
    """Lookups raise PoseUnknown. A malformed message is dropped and counted."""

    def __init__(
        self,
        settings: InputSettings,
        robots: int,
        clock: Callable[[], float],
        explain_silence: Callable[[int], str] = lambda robot: "there is no odometry yet",
    ) -> None:
        """`explain_silence` says why a robot's source of poses has given none."""
        self._settings, self._robots, self._explain_silence = settings, robots, explain_silence
        self._clock = clock
        self._uses_tf = settings.pose_source == "tf"
        self.drops = [Drops("malformed") for _ in range(robots)]
        self._shared_tree = TransformTree()
        self._own_trees = [TransformTree() for _ in range(robots)]
        self._bases = [self._name(robot, settings.base_frame) for robot in range(robots)]
        self._odometry_children = [""] * robots
        self.clear()

    def clear(self) -> None:
        """Forget all but static transforms."""
        for tree in (self._shared_tree, *self._own_trees):
            tree.clear()
        robots = range(self._robots)
        self._restampers: dict[tuple[int | None, str], Restamper] = {}
        self._leads: dict[tuple[int | None, str], float] = {}
        """By robot and child frame, how far the latest stamp was ahead of our clock."""
        self._odometry = [History(self._name(r, self._settings.odometry_topic)) for r in robots]
        self._errors: list[deque[tuple[float, tuple[float, float]]]] = [
            deque(maxlen=KEPT) for _ in robots
        ]

    def add_transforms(self, message: Any, robot: int | None, is_static: bool = False) -> None:
        """A TFMessage, from a robot's own tf topic or for None from the one that all share."""
        tree = self._shared_tree if robot is None else self._own_trees[robot]
        for link in message.transforms:
            parent, child = frame_name(link.header.frame_id), frame_name(link.child_frame_id)
            if child.endswith(VIEW_FRAME):
                continue
            try:
                value = read_transform(link.transform.translation, link.transform.rotation)
                tree.add(
                    parent, child, None if is_static else self._time(link, robot, child), value
                )
            except ValueError as error:
                for owner in self._owners(child) if robot is None else [robot]:
                    reason = f"dropped a transform from {parent} to {child}: {error}"
                    self.drops[owner].add("malformed", reason)

    def add_odometry(self, message: Any, robot: int) -> None:
        history, pose = self._odometry[robot], message.pose.pose
        try:
            check_frame(message, self._settings.map_frame)
            value = read_transform(pose.position, pose.orientation)
            self.add_covariance(message, robot)
            self._odometry_children[robot] = frame_name(message.child_frame_id)
            history.add(self._time(message, robot, ""), value)
        except ValueError as error:
            self.drops[robot].add("malformed", f"dropped odometry on {history.name}: {error}")

    def add_covariance(self, message: Any, robot: int) -> None:
        """Of a PoseWithCovarianceStamped or an Odometry. It holds until the next one."""
        if frame_name(message.header.frame_id) in ("", self._settings.map_frame):
            errors, time = self._errors[robot], seconds(message.header.stamp)
            time = time if self._settings.pose_stamps == "header" else self._clock()
            while errors and errors[-1][0] >= time:
                errors.pop()
            errors.append((time, read_pose_error(message.pose.covariance)))

    def lead(self, robot: int, frame: str) -> float | None:
        """How far the stamps of the poses that place a frame are ahead of our clock, at worst."""
        line = self.tree(robot).ancestry(self._known_as(robot, frame or self._bases[robot]))
        own = (
            {*line[:-1], *self.tree(robot).ancestry(self._base(robot))[:-1]}
            if self._uses_tf
            else {""}
        )
        leads = (
            lead for (r, child), lead in self._leads.items() if r in (robot, None) and child in own
        )
        return max(leads, key=abs, default=None)

    def refusal(self, robot: int) -> str:
        """Why a pose of this robot was dropped in the last few seconds, if one was."""
        return self.drops[robot].recent

    def robot(self, robot: int, time: float | None = None) -> Placement:
        """At a time, or the latest known."""
        if self._uses_tf:
            return self._look_up(robot, self._bases[robot], time)
        history = self._odometry[robot]
        if not history.times:
            raise PoseUnknown(self.refusal(robot) or self._explain_silence(robot))
        time = history.times[-1] if time is None else time
        return Placement.of(time, history.at(time), self._error(robot, time))

    def sensor(self, robot: int, frame: str, mount: Pose | None, time: float) -> Placement:
        """A configured mount comes before tf. With neither, the sensor is at the robot's centre."""
        if frame == self._settings.map_frame:
            return Placement(time, mount or Pose(0.0, 0.0))
        if self._uses_tf and frame and mount is None:
            return self._look_up(robot, frame, time)
        placement = self.robot(robot, time)
        if mount is None and self.is_in_tf(robot, frame):
            return self._on_odometry(robot, frame, time)
        return placement.carrying(mount) if mount else placement

    def off_board(self, robot: int, frame: str, time: float) -> Placement | None:
        """The frame's placement, if it is the map's or one like odom, that the robot moves in."""
        if frame == self._settings.map_frame:
            return Placement(time, Pose(0.0, 0.0))
        if self._uses_tf and frame in self.tree(robot).ancestry(self._base(robot))[1:]:
            return self._look_up(robot, frame, time)
        return None

    def has_robot(self, robot: int) -> bool:
        """Whether any pose of it has come."""
        if not self._uses_tf:
            return bool(self._odometry[robot].times)
        return self._settings.map_frame in self.tree(robot).ancestry(self._base(robot))[1:]

    def anchor(self, robot: int, frame: str) -> tuple[Transform, bool]:
        """Where tf last put a frame that is not on the robot, and whether by static links alone."""
        tree = self._shared_tree if frame in self._shared_tree else self.tree(robot)
        if frame == self._settings.map_frame or self._base(robot) in tree.ancestry(frame):
            raise PoseUnknown(f"{frame} is the map's frame or on the robot, so it is no anchor")
        time, value = tree.lookup(self._settings.map_frame, frame)
        return value, not time

    def is_static_anchor(self, robot: int, frame: str) -> bool:
        try:
            return self.anchor(robot, frame)[1]
        except PoseUnknown:
            return False

    def is_in_tf(self, robot: int, frame: str) -> bool:
        return self._known_as(robot, frame) in self.tree(robot)

    def lately(self, robot: int, time: float) -> Pose | None:
        """The pose at a time, or one from just before it, for a caller that cannot wait."""
        try:
            latest = self.robot(robot)
            if latest.time > time:
                return self.robot(robot, time).pose
        except PoseUnknown:
            return None
        return latest.pose if latest.time > time - _STILL_THERE else None

    def mount(self, robot: int, frame: str) -> Pose | None:
        """Where tf puts a frame on the robot, if it does."""
        try:
            return self.tree(robot).lookup(self._base(robot), self._known_as(robot, frame))[1].pose
        except PoseUnknown:
            return None

    def tree(self, robot: int) -> TransformTree:
        """The robot's own, unless that is empty or only the shared one has the map frame."""
        own, shared, map_frame = self._own_trees[robot], self._shared_tree, self._settings.map_frame
        needs_shared = self._uses_tf and map_frame in shared and map_frame not in own
        return own if own and not needs_shared else shared

    def _time(self, message: Any, robot: int | None, child: str) -> float:
        """Of a transform, or for no `child` of odometry. Each link may have a clock of its own."""
        time, now, link = seconds(message.header.stamp), self._clock(), (robot, child)
        if len(self._leads) > KEPT:
            self._leads.clear()
            self._restampers.clear()
        if self._settings.pose_stamps == "arrival":
            time = self._restampers.setdefault(link, Restamper()).time(time, now)
        self._leads[link] = time - now
        return time

    def _base(self, robot: int) -> str:
        """The frame whose pose is the robot's, by the name that tf has for it."""
        child = self._odometry_children[robot]
        return self._known_as(robot, child if self.is_in_tf(robot, child) else self._bases[robot])

    def _on_odometry(self, robot: int, frame: str, time: float) -> Placement:
        """Odometry places the robot, and tf the sensor on it."""
        tree, base, frame = self.tree(robot), self._base(robot), self._known_as(robot, frame)
        value = self._odometry[robot].at(time).compose(tree.lookup(base, frame, time)[1])
        return Placement.of(time, value, self._error(robot, time))

    def _look_up(self, robot: int, frame: str, time: float | None) -> Placement:
        tree, map_frame = self.tree(robot), self._settings.map_frame
        if not tree:
            cause = self.refusal(robot) or self._explain_silence(robot)
            raise PoseUnknown(f"no transform from {map_frame} to {frame}: {cause}")
        time, value = tree.lookup(map_frame, self._known_as(robot, frame), time)
        return Placement.of(time, value, self._error(robot, time))

    def _known_as(self, robot: int, frame: str) -> str:
        """On a robot's own tf topic, as Nav2 sets it up, frames need no prefix."""
        tree = self.tree(robot)
        is_unprefixed = tree is not self._shared_tree and frame not in tree
        return frame.removeprefix(self._name(robot, "")) if is_unprefixed else frame

    def _error(self, robot: int, time: float) -> tuple[float, float]:
        errors = self._errors[robot]
        count = bisect.bisect(errors, time, key=itemgetter(0))
        return errors[count - 1][1] if count else _EXACT

    def _owners(self, frame: str) -> list[int]:
        return [robot for robot in range(self._robots) if frame.startswith(self._name(robot, ""))]

    def _name(self, robot: int, name: str) -> str:
        return robot_name(self._robots, robot, name)
