"""The tracks in types that other packages read. Each is made only while something subscribes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, PoseArray, PoseStamped, Vector3
from std_msgs.msg import Header

from ..filters.belief import Estimate
from . import topics
from .conversions import to_quaternion
from .node import ConfiguredNode

_UNKNOWN = 1e6
"""The variance of what is not estimated."""
_BOX = (0.5, 0.5, 0.5)  # m; no size is estimated, and viewers draw nothing of a box without one

_Make = Callable[[Any, Sequence[Estimate], Header], Any]


class StandardTracks:
    def __init__(self, node: ConfiguredNode) -> None:
        self._outputs: list[tuple[Any, Any, _Make]] = []
        for package, kind, topic, make in (
            ("geometry_msgs", "PoseArray", topics.TRACK_POSES, _poses),
            ("vision_msgs", "Detection3DArray", topics.TRACK_DETECTIONS, _detections),
            ("people_msgs", "People", topics.PEOPLE, _people),
        ):
            with suppress(ImportError):
                types = import_module(f"{package}.msg")
                publisher = node.create_publisher(getattr(types, kind), topic, topics.RELIABLE)
                self._outputs.append((publisher, types, make))
        self._followed = [
            node.create_publisher(
                PoseStamped, topics.robot_name(node.config, robot, topics.FOLLOWED), topics.RELIABLE
            )
            for robot in range(node.config.robot.count)
        ]

    def publish(
        self, estimates: Sequence[Estimate], followed: Mapping[int, int | None], header: Header
    ) -> None:
        """`followed` has the id of the track that each robot follows."""
        for publisher, types, make in self._outputs:
            if publisher.get_subscription_count():
                publisher.publish(make(types, estimates, header))
        for robot, number in followed.items():
            if number is not None and self._followed[robot].get_subscription_count():
                for estimate in (each for each in estimates if each.id == number):
                    self._followed[robot].publish(PoseStamped(header=header, pose=_pose(estimate)))


def _pose(estimate: Estimate) -> Pose:
    """It faces along its velocity, and along x if it has none."""
    (x, y), (vx, vy) = estimate.position.tolist(), estimate.velocity.tolist()
    place = Point(x=x, y=y, z=float(estimate.height))
    return Pose(position=place, orientation=to_quaternion(math.atan2(vy + 0.0, vx + 0.0)))


def _poses(_: Any, estimates: Sequence[Estimate], header: Header) -> PoseArray:
    return PoseArray(header=header, poses=[_pose(estimate) for estimate in estimates])


def _detections(types: Any, estimates: Sequence[Estimate], header: Header) -> Any:
    message = types.Detection3DArray(header=header)
    for estimate in estimates:
        result, covariance = types.ObjectHypothesisWithPose(), _UNKNOWN * np.eye(6)
        covariance[:2, :2] = estimate.covariance[:2, :2]
        result.pose.pose, result.pose.covariance = _pose(estimate), covariance.ravel()
        result.hypothesis.class_id, result.hypothesis.score = (
            estimate.tag,
            float(estimate.existence),
        )
        size = Vector3(**dict(zip("xyz", _BOX, strict=True)))
        box = types.BoundingBox3D(center=result.pose.pose, size=size)
        own = {"header": header, "results": [result], "bbox": box, "id": str(estimate.id)}
        message.detections.append(types.Detection3D(**own))
    return message


def _people(types: Any, estimates: Sequence[Estimate], header: Header) -> Any:
    people = [
        types.Person(
            name=str(estimate.id),
            position=_pose(estimate).position,
            velocity=Point(x=float(estimate.velocity[0]), y=float(estimate.velocity[1])),
            reliability=float(estimate.existence),
            tagnames=["tag"] * bool(estimate.tag),
            tags=[estimate.tag] * bool(estimate.tag),
        )
        for estimate in estimates
    ]
    return types.People(header=header, people=people)
