"""Names and delivery guarantees of the topics that the nodes share."""

from __future__ import annotations

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from ..config import Config
from ..sensing import poses

INTENSITY = "intensity"
INTENSITY_TAGS = "intensity_tags"
LEARNED = "learned"
FUSED_SCAN = "fused_scan"
TRACKS = "tracks"
TRACK_TAGS = "track_tags"
TRACK_POSES = "track_poses"
TRACK_DETECTIONS = "track_detections"
PEOPLE = "people"
FOLLOWED = "followed"
TUNED = "tuned_settings"
OBSTACLES = "obstacles"
COVERAGE = "coverage"
BACKGROUND = "background"
WITHOUT_PEOPLE = "_without_people"  # After the name of each lidar's topic.
ANCHORS = "view/anchors"
UNDETECTED = "undetected"
DECISION = "decision"
ROUTE = "planned_route"  # Nav2 has a `route` of another type.
REASONS = "reasons"
SEARCH_POLYGON = "search_polygon"
TASK_POINT = "task_point"
GOAL = "goal_pose"
FOLLOW_PATH = "follow_path"
NAV2_PLAN = "plan"
WITHDRAWN_GOALS = "withdrawn_goals"
DRIVE = "~/drive"

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Volatile, so that a node which starts late is never handed an old command.
LATEST = QoSProfile(depth=1)
RELIABLE = QoSProfile(depth=10)
# A round of a sonar ring. A busy node skips older ones.
RECENT = QoSProfile(depth=16, reliability=ReliabilityPolicy.BEST_EFFORT)
FUSED = QoSProfile(depth=100)
# Best effort matches both kinds of publisher. It is deep so that what arrives during a long cycle
# reaches the node, which counts what it drops; the middleware would not.
SENSOR = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)


def robot_name(config: Config, robot: int, name: str) -> str:
    """A topic or frame of one robot, counted from 0. With several, it starts `robot1/`, ..."""
    return poses.robot_name(config.robot.count, robot, name)
