"""Two robots' own nodes, as peers on real topics."""

from array import array

from phd_sensor_control.msg import Reasons, Tracks
from rig import AREA, SMALL, values
from std_msgs.msg import UInt8MultiArray

from phd_sensor_control.control.decision import Refusal
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import topics
from phd_sensor_control.team.packet import decode

SETTINGS = {
    **SMALL,
    **AREA,
    "team.fusion": "peer",
    "robot.count": 5,
    "sensors.main.bearings": True,
    "sensors.main.max_range": 4.0,
    "planner.step": 1.0,
    "motion.noise": 1e-4,
    "motion.speed_std": 0.02,
    "filter.survival": 0.999,
}
# They stand back to back, and each sees only what is ahead of it.
POSES = {"left": Pose(-0.5, 0.0, 3.14), "right": Pose(0.5, 0.0, 0.0)}


def start(rig, robot, *nodes):
    return [rig.spawn(node, "-r", f"__ns:=/{robot}") for node in nodes]


def stepper(rig, ranges, poses=POSES):
    def step():
        rig.set_clock(rig.time + 0.1)
        for robot, seen in ranges.items():
            rig.send_pose(poses[robot], f"/{robot}/odom")
            rig.publish(f"/{robot}/detections", rig.scan(seen, [0.0] * len(seen)))

    return step


def places(tracks):
    return {track.id: round(track.position.x) for track in tracks[-1].tracks} if tracks else {}


def test_peers_share_targets_ids_and_poses_and_one_that_restarts_catches_up(rig):
    rig.configure({**SETTINGS, "sensors.main.field_of_view": 2.0})
    crashing, _ = start(rig, "left", "filter", "planner")
    start(rig, "right", "filter")
    left, right = (rig.record(Tracks, f"/{robot}/tracks") for robot in POSES)
    reasons = rig.record(Reasons, "/left/reasons")
    packets = rig.record(UInt8MultiArray, "/team", topics.SENSOR)
    step = stepper(rig, {"left": [2.5], "right": [1.5]})

    def agree():
        return places(left) == places(right) and sorted(places(left).values()) == [-3, 2]

    rig.wait(agree, step, period=0.1)
    # A packet may overtake a node's first /clock, so its first status can be another.
    rig.status("left/phd_filter: team", lambda status: status.message == "with right", step)
    rig.wait(lambda: reasons and Refusal.ROBOT in reasons[-1].refusals, step, period=0.1)
    # The left robot has a goal, but is not driving there.
    assert not any(len(decode(bytes(packet.data)).route) for packet in packets)

    rig.status(
        "right/phd_filter: team",
        lambda status: values(status)["dropped: malformed"] != "0",
        lambda: rig.publish("/team", UInt8MultiArray(data=array("B", b"no packet"))),
    )

    before = places(right)
    crashing.kill()
    crashing.wait()
    start(rig, "left", "filter")
    rig.spin(0.2)
    left.clear()
    # It now looks the other way, so only its peer can tell it of its own old target.
    behind = {**POSES, "left": Pose(-0.5, 0.0, 1.57)}
    rig.wait(agree, stepper(rig, {"left": [], "right": [1.5]}, behind), period=0.1)
    assert places(left) == before
