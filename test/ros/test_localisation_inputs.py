"""What AMCL and a map server publish, however they publish it."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from test_filter_inputs import Filter

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import topics
from phd_sensor_control.ros.conversions import to_grid, to_header
from phd_sensor_control.ros.diagnostics import OK, WARN
from phd_sensor_control.ros.node import ConfiguredNode
from phd_sensor_control.ros.poses import Poses
from phd_sensor_control.sensing.rigid import Transform


@pytest.mark.parametrize(
    ("durability", "reliability"),
    [
        (DurabilityPolicy.TRANSIENT_LOCAL, ReliabilityPolicy.RELIABLE),
        (DurabilityPolicy.TRANSIENT_LOCAL, ReliabilityPolicy.BEST_EFFORT),
        (DurabilityPolicy.VOLATILE, ReliabilityPolicy.RELIABLE),
        (DurabilityPolicy.VOLATILE, ReliabilityPolicy.BEST_EFFORT),
    ],
)
def test_the_error_of_the_pose_is_heard_from_any_publisher(rig, capfd, durability, reliability):
    rig.configure({})
    offer = QoSProfile(depth=1, durability=durability, reliability=reliability)
    publisher = rig.node.create_publisher(PoseWithCovarianceStamped, "amcl_pose", offer)
    message = PoseWithCovarianceStamped(header=to_header(90.0, "map"))
    message.pose.covariance = np.diag([0.04, 0.04, 0, 0, 0, 0.01]).ravel()
    publisher.publish(message)
    poses = Poses(rig.add(ConfiguredNode("reader")))
    poses.tree(0).add("map", "base_link", 100.0, Transform())
    # AMCL says nothing more while the robot stands.
    is_amcl = offer == topics.LATCHED
    rig.wait(
        lambda: poses.robot(0).position_std, None if is_amcl else lambda: publisher.publish(message)
    )
    placement = poses.robot(0)
    assert (placement.position_std, placement.yaw_std) == pytest.approx((0.2, 0.1))
    rig.linger(0.7)
    assert "incompatible" not in capfd.readouterr().err


def test_a_map_whose_origin_has_a_yaw_is_named_for_as_long_as_it_holds(rig):
    Filter(rig)
    for yaw, level, words in ((0.5, WARN, "yaw of 28.6 degrees"), (0.0, OK, "received")):
        grid = to_grid(np.zeros((10, 10)), 0.1, Pose(0.0, 0.0, yaw), to_header(0.0, "map"))
        rig.publish("map", grid, topics.LATCHED)
        status = rig.status("phd_filter: map", lambda s, words=words: words in s.message)
        assert (status.level, "AMCL" in status.message) == (level, bool(yaw))
