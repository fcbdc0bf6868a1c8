"""Settings reach the nodes from --params-file and -p, and wrong ones are refused."""

import pytest
from nav_msgs.msg import Odometry
from phd_sensor_control.msg import RangeScan, Tracks
from rcl_interfaces.srv import DescribeParameters
from rclpy.parameter import Parameter
from rig import PATIENCE, SMALL

from phd_sensor_control.config import ConfigError, is_ours, load_parameters, shipped_configs
from phd_sensor_control.ros.conversions import to_header
from phd_sensor_control.ros.node import ConfiguredNode
from phd_sensor_control.ros.parameter_files import settings_in, unused_files


def test_whole_numbers_are_accepted_for_floats(rig):
    rig.configure({"planner": {"step": 50}, "area": {"x": [0, 1000], "y": [0, 1], "polygon": []}})
    node = rig.add(ConfiguredNode("any"))
    assert node.config.planner.step == 50
    assert node.config.area.x == (0, 1000)
    assert node.get_parameter("planner.step").type_ == Parameter.Type.DOUBLE


def test_every_setting_is_a_described_parameter_with_its_range(rig):
    rig.configure({"config": "room", "planner.alpha": 0.25})
    node = rig.add(ConfiguredNode("any"))
    assert node.get_parameter("planner.alpha").value == 0.25
    assert node.get_parameter("sensors.main.max_range").value == 5
    answer = rig.call(DescribeParameters, "any/describe_parameters", names=["robot.speed"])
    assert answer.descriptors[0].description == "Top speed. [m/s]"
    (span,) = node.describe_parameter("robot.count").integer_range
    assert (span.from_value, span.to_value) == (1, 8)
    assert not node.set_parameters([Parameter("robot.speed", value=9.0)])[0].successful


def test_other_nodes_parameters_are_ignored_but_a_misspelt_setting_is_not(rig):
    rig.configure({"autostart": True, "global_costmap.width": 3, "robot_name": "x", "seed": 4})
    assert rig.add(ConfiguredNode("any")).config.seed == 4
    for key in ("planer.step", "scan_perod", "Robot.sped"):
        with pytest.raises(ConfigError, match="no such setting"):
            load_parameters({key: 1} if is_ours(key) else {})


def test_a_whole_robots_parameter_file_gives_only_our_settings(tmp_path):
    path, ours = tmp_path / "robot.yaml", "  ros__parameters:\n    robot: {speed: 0.4}\n"
    path.write_text(f"/r1/phd_planner:\n{ours}amcl:\n  ros__parameters:\n    seed: 3\n")
    assert settings_in(str(path)) == {"robot.speed": "0.4"}
    path.write_text(f"/**:\n{ours}phd_follower:\n{ours.replace('0.4', '0.9')}")
    with pytest.raises(ConfigError, match="robot.speed has two values"):
        settings_in(str(path))


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("planner.stp:=1", "planner.stp: no such setting; the nearest is planner.step"),
        ("planner.alpha:=2", "planner.alpha: must be at most 1"),
        ("area.x:=[0, 1.5]", "-p config:=FILE"),
    ],
)
def test_a_wrong_setting_ends_the_node_with_its_reason(rig, argument, words):
    process = rig.spawn("filter", "-p", argument)
    assert process.wait(PATIENCE) == 1
    assert words in process.log.read_text()
    assert "Traceback" not in process.log.read_text()


@pytest.mark.parametrize(
    ("owner", "namespace", "words"),
    [
        ("phd_filter", "/r1", "its settings are for /phd_filter, and this node is /r1/phd_filter"),
        ("filter_node", "/", "names other nodes"),
    ],
)
def test_a_parameter_file_that_misses_the_node_is_named(rig, tmp_path, owner, namespace, words):
    path = tmp_path / "mine.yaml"
    path.write_text(f"{owner}:\n  ros__parameters:\n    scan_period: 0.5\n")
    rig.configure(SMALL)
    process = rig.spawn("filter", "--params-file", str(path), "-r", f"__ns:={namespace}")
    rig.wait(lambda: words in process.log.read_text())


@pytest.mark.parametrize(
    "heading", ["/**:", "/**/phd_filter:", "/*/phd_filter:", "r1/phd_filter:", "/r1:\n phd_filter:"]
)
def test_each_way_to_name_a_node_is_understood(tmp_path, heading):
    path = tmp_path / "mine.yaml"
    body = "\n  ros__parameters:\n    seed: 1\n"
    path.write_text(f"{heading}{body}" + f"/r2/phd_filter:{body}" * ("phd" in heading))
    assert unused_files(["--params-file", str(path)], "/r1/phd_filter") == []


def test_two_sensors_cannot_share_a_topic(rig):
    rig.configure({**SMALL, "sensors.a.max_range": 5, "sensors.b.max_range": 9})
    process = rig.spawn("filter")
    assert process.wait(PATIENCE) == 1
    assert "/detections is read twice" in process.log.read_text()


def test_two_namespaces_with_the_shipped_file_do_not_cross(rig):
    rig.configure({"ros.pose_source": "odometry"})
    shipped = str(shipped_configs()["paper"])
    tracks = {}
    for name in ("robot1", "robot2"):
        rig.spawn("filter", "--params-file", shipped, "-r", f"__ns:=/{name}")
        tracks[name] = rig.record(Tracks, f"{name}/tracks")

    def scan():
        rig.time += 1
        for name, ranges in (("robot1", [300.0]), ("robot2", [])):
            header = to_header(rig.time, "map")
            rig.publish(f"{name}/odom", Odometry(header=header))
            rig.publish(f"{name}/detections", RangeScan(header=header, ranges=ranges))

    rig.wait(lambda: min(map(len, tracks.values())) >= 8, scan)
    # 300 m is within the file's range, and far beyond the default one.
    assert tracks["robot1"][-1].expected_count > 0.8
    assert tracks["robot2"][-1].expected_count < 0.2
