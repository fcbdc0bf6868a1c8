"""The messages of a bag, sent over real topics into the filter node."""

import re
import sys
from importlib import import_module
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from rig import DEEP
from sensor_msgs.msg import Range
from test_filter_inputs import Filter

from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.ros import topics, transforms
from phd_sensor_control.ros.conversions import from_stamp

sys.path.append(str(Path(__file__).resolve().parents[1] / "evaluation"))
import bag_support as bags

STORE = bags.type_store(bags.Stores["ROS2_JAZZY" if hasattr(Range, "variance") else "ROS2_HUMBLE"])
POSE_SOURCES = [
    "odometry",
    pytest.param("tf", marks=pytest.mark.skipif(not transforms.AVAILABLE, reason="needs tf2_msgs")),
]
NO_TYPE = () if transforms.AVAILABLE else ("/tf", "/tf_static")
UNREAD = {"odometry": (*NO_TYPE, "/amcl_pose"), "tf": ("/odom",)}


def send(rig, rows, pose_source):
    for _, topic, (kind, values) in rows:
        if topic not in UNREAD[pose_source]:
            package, _, name = kind.split("/")
            qos = topics.LATCHED if topic in ("/map", "/tf_static") else DEEP
            publisher = rig.publisher(getattr(import_module(f"{package}.msg"), name), topic, qos)
            publisher.publish(bytes(STORE.serialize_cdr(bags.build(kind, values, STORE), kind)))


def rounds(rows):
    """The rows of each tenth of a second."""
    return [list(group) for _, group in groupby(rows, lambda row: round(row[0], 1))]


@pytest.mark.parametrize("pose_source", POSE_SOURCES)
def test_the_node_and_replay_give_the_same_tracks(rig, tmp_path, pose_source):
    rows, settings = bags.every_input()
    # These apply from when they arrive, which between topics is a matter of chance.
    rows = [row for row in rows if row[1] not in ("/map", "/amcl_pose", *NO_TYPE)]
    live = Filter(rig, {**settings, "ros.pose_source": pose_source})
    for messages in rounds(rows)[:-1]:
        rig.set_clock(messages[0][0])
        send(rig, messages, pose_source)
        live.result()
    replayed = {}

    def watch(scan, estimates):
        replayed[scan.time] = [(estimate.id, *estimate.state) for estimate in estimates]

    replay(bags.write_bag(tmp_path / "bag", rows), live.node.config, tmp_path / "out", watch=watch)
    published = [[(track.id, *track.state) for track in message.tracks] for message in live.tracks]
    assert published == list(replayed.values())
    assert published[-1]


@pytest.mark.parametrize("pose_source", POSE_SOURCES)
def test_the_node_lives_through_arbitrary_field_values_and_tracks_again(rig, pose_source):
    rows, settings = bags.every_input(60)
    live = Filter(rig, {**settings, "ros.pose_source": pose_source, "ros.max_latency": 600.0})
    rng = np.random.default_rng(0)
    for index, messages in enumerate(rounds(rows)[:-1]):
        rig.set_clock(messages[0][0])
        send(rig, bags.arbitrary(messages, rng) if 0 < index < 40 else messages, pose_source)
        rig.spin(0.01)
    last = rig.time
    # The clock runs on, so that a scan whose pose was spoilt stops waiting for it.
    rig.wait(
        lambda: live.tracks and from_stamp(live.tracks[-1].header.stamp) == last,
        lambda: rig.set_clock(rig.time + 0.3),
    )
    assert not re.search(r"\b(nan|inf)\b", repr(live.tracks))
    assert live.tracks[-1].tracks
