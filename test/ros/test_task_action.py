"""A behaviour tree asks for a task, hears how it goes, and gets what was found."""

import pytest
from action_msgs.msg import GoalStatus
from driven_robot import Robot
from geometry_msgs.msg import PoseArray, PoseStamped
from phd_sensor_control.action import Task
from phd_sensor_control.msg import Decision, Tracks
from phd_sensor_control.srv import SetTask
from rclpy.action import ActionClient
from rig import AREA

from phd_sensor_control.ros.conversions import from_pose

SEEING = {**AREA, "sensors.main.bearings": True, "sensors.main.bearing_std": 0.02}
FAR = [6.0, 6.0, 9.0, 6.0, 9.0, 9.0]


class Goal:
    def __init__(self, rig, **fields):
        client, self.feedback = ActionClient(rig.node, Task, "phd_planner/task"), []
        rig.wait(client.server_is_ready)
        sent = client.send_goal_async(
            Task.Goal(**fields), lambda m: self.feedback.append(m.feedback)
        )
        rig.wait(sent.done)
        self.handle = sent.result()
        self.ending = self.handle.get_result_async()

    def result(self, robot, status):
        robot.until(self.ending.done)
        assert self.ending.result().status == status
        return self.ending.result().result


def test_a_search_ends_with_what_it_found_and_gives_back_the_driving(rig):
    robot = Robot(rig, "cmd_vel", SEEING)
    robot.ranges, robot.bearings = [1.5, 2.5], [0.0, 3.0]
    goal = Goal(rig, kind="search", polygon=[0.0, -1.5, 2.5, -1.5, 2.5, 1.5, 0.0, 1.5], drive=True)
    (track,) = goal.result(robot, GoalStatus.STATUS_SUCCEEDED).tracks
    assert (track.position.x, track.position.y) == pytest.approx((1.5, 0), abs=0.2)
    assert goal.feedback[-1].searched > 0.95
    assert Decision.DRIVING in {decision.state for decision in robot.decisions}
    robot.assert_stops()
    assert robot.nodes["planner"].get_parameter("drive").value is False


def test_a_goal_moves_the_robot_only_if_it_asks_to_and_a_cancel_stops_it(rig):
    robot = Robot(rig, "cmd_vel")
    first = Goal(rig, kind="search", polygon=FAR)
    robot.until(lambda: first.feedback)
    robot.assert_untouched()
    second = Goal(rig, kind="search", polygon=FAR, drive=True)
    assert "another task" in first.result(robot, GoalStatus.STATUS_ABORTED).message
    robot.until(robot.is_moving)
    second.handle.cancel_goal_async()
    second.result(robot, GoalStatus.STATUS_CANCELED)
    robot.assert_stops()
    # A later task must not find the robot still allowed to drive.
    assert rig.call(SetTask, "phd_planner/set_task", kind="search").success
    robot.assert_stops()


def test_a_wrong_goal_is_aborted_with_the_services_reason(rig):
    robot = Robot(rig, "goal_pose", {})
    for fields, words in [
        ({"kind": "follow", "track": 7}, "there is no track 7"),
        ({"kind": "follow", "drive": True}, "without an area"),
        ({"kind": "search"}, "only with an area"),
    ]:
        assert words in Goal(rig, **fields).result(robot, GoalStatus.STATUS_ABORTED).message


def test_a_followed_target_is_published_in_standard_types(rig):
    robot = Robot(rig, "goal_pose", SEEING)
    poses, followed = rig.record(PoseArray, "track_poses"), rig.record(PoseStamped, "followed")
    tracks, robot.ranges, robot.bearings = rig.record(Tracks, "tracks"), [1.0], [1.0]
    goal = Goal(rig, kind="follow")

    def walk():
        robot.ranges = [min(robot.ranges[0] + 0.04, 2.9)]
        robot.tick()

    rig.wait(lambda: robot.ranges[0] > 2.2 and followed and goal.feedback[-1].tracks, walk)
    rig.wait(lambda: poses[-1].header == followed[-1].header == tracks[-1].header, walk, 0.2)
    assert poses[-1].poses == [followed[-1].pose]
    assert poses[-1].poses[0].position == tracks[-1].tracks[0].position
    assert from_pose(followed[-1].pose).yaw == pytest.approx(1.0, abs=0.4)


def test_a_tag_is_followed_by_its_name(rig):
    tags = {"sensors.main.topics": ["keys", "detections"], "sensors.main.tags": ["keys", "cat"]}
    robot = Robot(rig, "goal_pose", SEEING | tags)
    robot.ranges, robot.bearings = [2.0], [0.0]

    def hear_both():
        robot.tick()
        rig.publish("keys", rig.scan([2.0], [1.5]))

    for name, place in (("cat", (2, 0)), ("keys", (0, 2))):
        goal = Goal(rig, kind="follow", tag=name)
        rig.wait(lambda goal=goal: goal.feedback and goal.feedback[-1].tracks, hear_both)
        (track,) = goal.feedback[-1].tracks
        assert goal.feedback[-1].tags == [name]
        assert (track.position.x, track.position.y) == pytest.approx(place, abs=0.5)


@pytest.mark.parametrize("package", ["vision_msgs", "people_msgs"])
def test_tracks_are_published_in_other_packages_types_where_those_are_installed(rig, package):
    types = pytest.importorskip(f"{package}.msg", reason=f"needs {package}")
    robot = Robot(rig, "goal_pose", SEEING, nodes=("filter",))
    robot.ranges, robot.bearings = [2.0], [0.0]
    if package == "people_msgs":
        heard = rig.record(types.People, "people")
        (person,) = robot.until(lambda: heard and heard[-1].people)
        name, place, score = person.name, person.position, person.reliability
    else:
        heard = rig.record(types.Detection3DArray, "track_detections")
        (found,) = robot.until(lambda: heard and heard[-1].detections)
        name, place, score = found.id, found.bbox.center.position, found.results[0].hypothesis.score
    assert (name, place.x, place.y) == ("0", pytest.approx(2, abs=0.2), pytest.approx(0, abs=0.2))
    assert 0.5 < score <= 1
