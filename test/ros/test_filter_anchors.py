"""Fixed anchors over real topics, with no robot and beside one."""

import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from phd_sensor_control.msg import FusedScan, Intensity, Tracks
from rig import AREA, SMALL, values
from sensor_msgs.msg import ChannelFloat32, Range
from visualization_msgs.msg import MarkerArray

from phd_sensor_control.config import ConfigError
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import transforms
from phd_sensor_control.ros.conversions import from_stamp, to_header
from phd_sensor_control.ros.filter_node import FilterNode
from phd_sensor_control.ros.planner_node import PlannerNode

PLACES = [(0.0, 0.0, 2.5), (8.0, 0.0, 0.5), (8.0, 6.0, 2.5), (0.0, 6.0, 0.5)]
LISTED = [f"{name} {x} {y} {z}" for name, (x, y, z) in enumerate(PLACES)]
DISTANCES = [math.dist(place, (3.0, 2.0, 1.0)) for place in PLACES]
RADIO = {"input": "range", "returns": "one"}


def sensor(name, **settings):
    return {f"sensors.{name}.{key}": value for key, value in settings.items()}


def send_range(rig, topic, frame):
    rig.publish(topic, Range(header=to_header(rig.time, frame), range=2.0))


def test_a_tags_own_message_is_tracked_and_drawn_with_no_robot(rig):
    own = {"range_field": "values", "anchor_field": "INDEX", "tag_field": "name"}
    own |= {"message_type": "sensor_msgs/ChannelFloat32", "anchors": LISTED}
    rig.configure({"config": "anchors", **sensor("radio", **own)})
    rig.add(FilterNode())
    tracks, drawings = rig.record(Tracks, "tracks"), rig.record(MarkerArray, "view/anchors")

    def send(*more):
        rig.publish("range", ChannelFloat32(name="badge", values=[*DISTANCES, *more]))

    rig.wait(lambda: len(tracks) > 15 and drawings, send)
    (track,) = tracks[-1].tracks
    assert (track.position.x, track.position.y) == pytest.approx((3, 2), abs=0.2)
    triangles = [marker.points for marker in drawings[-1].markers if marker.ns == "anchors"]
    centres = np.mean([[(point.x, point.y) for point in each] for each in triangles], axis=1)
    np.testing.assert_allclose(centres, np.array(PLACES)[:, :2], atol=1e-9)
    assert [marker.text for marker in drawings[-1].markers if marker.text] == list("0123")

    rig.status("phd_filter: filter", meanwhile=send)
    for name in ("range", "map", "filter"):
        assert rig.last_status(f"phd_filter: {name}").level == DiagnosticStatus.OK
    status = rig.status("phd_filter: range", lambda s: s.message != "receiving", lambda: send(4.0))
    assert "sensors.radio.anchors has no '4'" in status.message
    assert int(values(status)["dropped: unknown anchor"]) > 0
    with pytest.raises(ConfigError, match="no robot to drive"):
        PlannerNode()


def test_an_anchors_scan_is_no_sign_that_the_robots_own_radio_works(rig):
    fixed = sensor("fixed", **RADIO, topics=["fixed"], anchors=LISTED)
    own = sensor("own", **RADIO, topics=["own"])
    rig.configure({**SMALL, **fixed, **own, "ros.reorder_window": 0.0})
    rig.add(FilterNode())
    fused, beliefs = rig.record(FusedScan, "fused_scan"), rig.record(Intensity, "intensity")
    for topic, frame, last_scan in (("fixed", "2", 0), ("own", "", 102), ("fixed", "1", 102)):
        rig.advance(Pose(1.0, 1.0), dt=1.0)
        send_range(rig, topic, frame)
        rig.wait(lambda: beliefs and from_stamp(beliefs[-1].header.stamp) == rig.time)
        assert from_stamp(beliefs[-1].last_scans[0]) == last_scan
    rig.wait(lambda: len(fused) == 3)
    assert [(s.unit, *s.pose[:2]) for s in fused] == [(2, 8, 6), (0, 1, 1), (1, 8, 0)]


@pytest.mark.skipif(not transforms.AVAILABLE, reason="needs tf2_msgs, which the wheels lack")
def test_the_planner_is_told_of_antennas_in_tf_and_of_no_anchor(rig):
    radios = sensor("fixed", **RADIO, topics=["fixed"]) | sensor("own", **RADIO, topics=["own"])
    rig.configure({**SMALL, **AREA, **radios, "ros.reorder_window": 0.0})
    rig.add(FilterNode())
    planner = rig.add(PlannerNode())
    left, right = Pose(0.0, 0.3), Pose(0.0, -0.3)
    frames = transforms.TransformWriter(rig.node)
    frames.send_static(
        [
            ("base_link", "left", left),
            ("base_link", "right", right),
            ("map", "roof", Pose(5.0, 5.0)),
        ]
    )

    def robot():
        rig.advance()
        for topic, frame in (("own", "left"), ("own", "right"), ("fixed", "roof")):
            send_range(rig, topic, frame)

    payload = {left, right}
    rig.wait(lambda: {mount for _, mount in planner._planner._model.payload} == payload, robot)
    rig.status("phd_planner: planner", lambda status: status.message == "running", robot)
