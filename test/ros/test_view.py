"""The marker node over real topics, and the RViz views that show it."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Point
from nav_msgs.msg import Path as PathMessage
from phd_sensor_control.msg import Decision, FusedScan, Intensity, Reasons, Track, Tracks, TrackTags
from sensor_msgs.msg import PointCloud2
from sim_support import configure
from visualization_msgs.msg import Marker, MarkerArray

from phd_sensor_control.config import load_config, shipped_configs
from phd_sensor_control.ros import topics
from phd_sensor_control.ros.conversions import to_header
from phd_sensor_control.ros.filter_node import FilterNode
from phd_sensor_control.ros.markers_node import MarkersNode
from phd_sensor_control.ros.planner_node import PlannerNode
from phd_sensor_control.ros.routes import to_path
from phd_sensor_control.ros.simulator_node import SimulatorNode
from phd_sensor_control.ros.view.rviz import fitted_view

VIEWS = Path(__file__).parents[2] / "rviz"


def named(drawings, name):
    return [marker for marker in drawings[-1].markers if marker.ns == name] if drawings else []


def points(marker):
    return np.array([(point.x, point.y) for point in marker.points])


def shown(view, config):
    manager = yaml.safe_load(fitted_view(VIEWS / f"{view}.rviz", config))["Visualization Manager"]
    return [display for display in manager["Displays"] if display["Enabled"]], manager


def test_nothing_is_listened_to_until_someone_looks(rig):
    configure(rig, "default")
    intensity = rig.node.create_publisher(Intensity, "intensity", topics.LATCHED)
    rig.add(MarkersNode())
    estimates = rig.record(MarkerArray, "view/estimates")
    rig.wait(lambda: estimates)
    assert not intensity.get_subscription_count()

    looking = rig.node.create_subscription(PointCloud2, "view/particles", lambda _: None, 1)
    rig.wait(intensity.get_subscription_count)
    rig.node.destroy_subscription(looking)
    rig.wait(lambda: not intensity.get_subscription_count())


@pytest.mark.parametrize(("name", "side"), [("default", 1000), ("room", 20)])
def test_an_ellipse_holds_95_percent_scales_with_the_area_and_vanishes(rig, name, side):
    configure(rig, name)
    drawings = rig.record(MarkerArray, "view/estimates")
    rig.add(MarkersNode())
    track = Track(id=7, position=Point(x=5.0, y=6.0), position_covariance=[4.0, 0.0, 0.0, 1.0])
    rig.publish("tracks", Tracks(tracks=[track]))

    [ellipse] = rig.wait(lambda: named(drawings, "95% ellipses"))
    distances = (((points(ellipse) - (5, 6)) / (2, 1)) ** 2).sum(axis=1)
    np.testing.assert_allclose(distances, 5.991, rtol=1e-3)
    assert ellipse.scale.x == pytest.approx(side / 400)
    assert [label.text for label in named(drawings, "ids")] == ["7"]

    rig.publish("track_tags", TrackTags(ids=[7], tags=["keys"]))
    rig.wait(lambda: named(drawings, "ids")[0].text == "7: keys")

    rig.publish("tracks", Tracks())
    rig.wait(lambda: [marker.action for marker in drawings[-1].markers] == [Marker.DELETEALL])


def test_clutter_is_drawn_apart_from_detections(rig):
    configure(rig, "room")
    drawings = rig.record(MarkerArray, "view/measurements")
    rig.add(MarkersNode())
    for topic, ranges in (("clutter", [3.0]), ("fused_scan", [2.0, 3.0])):
        pose = [10.0, 10.0, 0.0]
        scan = FusedScan(header=to_header(1, "map"), sensor="main", pose=pose, ranges=ranges)
        rig.publish(topic, scan)

    rig.wait(lambda: named(drawings, "clutter"))
    for name, radius in (("detections", 2), ("clutter", 3)):
        [ring] = named(drawings, name)
        np.testing.assert_allclose(np.linalg.norm(points(ring) - 10, axis=1), radius)


def test_the_route_the_refusals_and_the_task_are_shown(rig):
    configure(rig, "room")
    drawings = rig.record(MarkerArray, "view/plan")
    rig.add(MarkersNode())
    route = np.array([(1.0, 1.0), (1.0, 4.0), (3.0, 4.0)])
    routes = rig.node.create_publisher(PathMessage, "planned_route", topics.LATCHED)
    routes.publish(to_path(route, 0.0, to_header(1, "map")))
    # One heading is refused at the first place, and the only one at the second.
    candidates = [3.0, 4.0, 0.0, 3.0, 4.0, 1.0, 7.0, 2.0, 0.0]
    rewards, refusals = [4.0, -math.inf, -math.inf], ["", "failed lately", "too near a wall"]
    rig.publish("reasons", Reasons(task="search", refusals=refusals))
    rig.publish("decision", Decision(has_goal=True, candidates=candidates, rewards=rewards))

    rig.wait(lambda: [len(line.points) for line in named(drawings, "route")] == [4])
    [cross] = rig.wait(lambda: named(drawings, "refused: too near a wall"))
    assert points(named(drawings, "route")[0])[[0, 1, 3]].tolist() == route.tolist()
    assert points(cross).mean(axis=0) == pytest.approx((7, 2))
    assert [text.text for text in named(drawings, "refusals")] == ["1 x too near a wall"]
    assert named(drawings, "task")[0].text == "task: search"


@pytest.mark.parametrize(("name", "view"), [("paper", "paper"), ("building", "room")])
def test_every_display_of_a_view_gets_data_that_rviz_accepts(rig, name, view):
    config = configure(rig, name, {"simulator.lockstep": True, "simulator.speed": 10})
    for kind in (SimulatorNode, FilterNode, PlannerNode, MarkersNode):
        rig.add(kind())
    displays, _ = shown(view, config)
    wanted = [display["Topic"]["Value"] for display in displays]
    rig.wait(lambda: all(map(rig.node.count_publishers, wanted)))
    layers = [
        rig.record(MarkerArray, display["Topic"]["Value"])
        for display in displays
        if display["Class"].endswith("MarkerArray")
    ]
    clouds = rig.record(PointCloud2, "view/particles")
    rig.wait(lambda: all(layer and len(layer[-1].markers) > 1 for layer in layers))
    rig.wait(lambda: clouds and clouds[-1].width)

    assert np.isfinite(np.frombuffer(clouds[-1].data, "<f4")).all()
    corners = {Marker.LINE_LIST: 2, Marker.TRIANGLE_LIST: 3}
    for drawing in (drawing for layer in layers for drawing in layer):
        assert len({(marker.ns, marker.id) for marker in drawing.markers}) == len(drawing.markers)
        for marker in drawing.markers[1:]:
            assert marker.header.frame_id == "map"
            assert marker.scale.x > 0
            assert marker.text or marker.points
            assert len(marker.points) % corners.get(marker.type, 1) == 0
            assert np.isfinite(points(marker)).all()


@pytest.mark.parametrize("name", shipped_configs())
def test_the_camera_frames_the_area(name):
    config = load_config(name)
    displays, manager = shown("robot", config)
    camera, corners = manager["Views"]["Current"], np.reshape(config.area.corners, (-1, 2))
    assert manager["Global Options"]["Fixed Frame"] == config.ros.map_frame
    assert ("Map" in [display["Name"] for display in displays]) == config.ros.require_map
    if len(corners):
        pixels = np.abs(corners - (camera["X"], camera["Y"])).max(axis=0) * camera["Scale"]
        assert (pixels < (600, 410)).all()
        assert math.hypot(*pixels) > 300


@pytest.mark.parametrize("path", sorted(VIEWS.iterdir()), ids=lambda path: path.stem)
def test_no_two_tools_share_a_name(path):
    kinds = [tool["Class"] for tool in shown(path.stem, load_config("room"))[1]["Tools"]]
    assert len(set(kinds)) == len(kinds)


def test_with_no_area_the_floor_the_legend_and_the_status_go_with_the_robot(rig):
    rig.configure({"config": "lidar"})
    floors, plans = rig.record(MarkerArray, "view/area"), rig.record(MarkerArray, "view/plan")
    rig.add(MarkersNode())
    robot = np.array([500.0, -200.0])
    rig.publish("decision", Decision(status="paused", has_start=True, start=[*robot, 0.0]))

    def offsets(drawings, name):
        texts = [marker.pose.position for marker in named(drawings, name) if marker.text]
        return np.reshape([(text.x, text.y) for text in texts], (-1, 2)) - robot

    def is_near(drawings, name):
        return len(found := offsets(drawings, name)) and (np.abs(found) < 10).all()

    rig.wait(lambda: is_near(floors, "legend") and is_near(plans, "status"))
    assert (offsets(floors, "legend")[:, 0] > 6).all()
    assert offsets(plans, "status")[0, 1] < -6
    corners = points(named(floors, "floor")[0]) - robot
    assert (corners.min(axis=0) < -15).all() and (corners.max(axis=0) > 15).all()
    camera = shown("robot", load_config("lidar"))[1]["Views"]["Current"]
    assert camera["Target Frame"] == "phd_view"
    assert camera["Scale"] * 8 > 400  # pixels across a room of 8 m
