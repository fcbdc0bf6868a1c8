"""The simulator node, over real topics."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped, PoseWithCovarianceStamped, Twist, Vector3
from nav_msgs.msg import OccupancyGrid, Odometry
from phd_sensor_control.msg import Decision, Tracks
from sensor_msgs.msg import LaserScan, Range
from sim_support import configure, positions, time_of
from std_msgs.msg import Float64

from phd_sensor_control.config import ConfigError, load_config
from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.ros import topics
from phd_sensor_control.ros.conversions import from_pose, to_header
from phd_sensor_control.ros.filter_node import FilterNode
from phd_sensor_control.ros.follower_node import FollowerNode
from phd_sensor_control.ros.planner_node import PlannerNode
from phd_sensor_control.ros.simulator.setup import simulation_overrides
from phd_sensor_control.ros.simulator_node import SimulatorNode
from phd_sensor_control.sensing.messages import read_grid
from phd_sensor_control.simulation.closed_loop import run_closed_loop
from phd_sensor_control.simulation.scenery import build_scenery

LOCKSTEP = {"simulator.lockstep": True, "simulator.speed": 0}
OWN_DRIVER = {
    "sensors.main.message_type": "my_uwb/msg/Ranging",
    "sensors.main.range_field": "nodes.distance",
    "sensors.main.range_unit": "mm",
    "sensors.main.tag_field": "nodes.id",
    "sensors.main.max_range": 20.0,
}
SMALL_FLOOR = {"area.x": [0.0, 8.0], "area.y": [0.0, 6.0], "world.starts": [2.0, 2.0, 0.0]}
EMPTY_ROOM = {"world.wanderers": 0, "simulator.speed": 10, "world.starts": [2, 2, 0]}


def wait_for_time(rig, messages, seconds):
    """Each message must come in good time, however long the whole takes."""
    while not messages or time_of(messages[-1]) < seconds - 1e-6:
        count = len(messages)
        rig.wait(lambda count=count: len(messages) > count)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("paper", {"seed": 1}),
        ("default", {"seed": 2, "filter.type": "lmb", "robot.count": 2}),
        ("room", {"seed": 3, "robot.count": 2}),
        ("radio", {"seed": 4, "world.tags": True, "world.people": 2, **SMALL_FLOOR}),
        ("room", {"seed": 5, "sensors.main.bearings": True, **OWN_DRIVER}),
    ],
)
def test_lockstep_gives_the_offline_run_whichever_node_starts_first(rig, name, settings):
    steps = 12
    config = configure(rig, name, {**LOCKSTEP, **settings})
    tracks, errors = rig.record(Tracks, "tracks"), rig.record(Float64, "ospa")
    nodes = [SimulatorNode, FilterNode, PlannerNode]
    for kind in np.roll(nodes, config.seed):
        rig.add(kind())
        rig.linger(0.3)
    wait_for_time(rig, tracks, (steps + 1) * config.scan_period)

    live = {round(time_of(message), 6): positions(message) for message in tracks}
    offline = list(run_closed_loop(config, config.seed, steps))
    for step in offline:
        expected = np.reshape([estimate.position for estimate in step.estimates], (-1, 2))
        np.testing.assert_array_equal(live[round(step.time, 6)], expected)
    assert len(expected) > 0
    score = ospa(expected.T, step.truth.positions, config.score.cutoff, config.score.order).total
    assert any(error.data == pytest.approx(score) for error in errors)


def test_a_restarted_simulator_runs_the_same_run_again(rig):
    configure(rig, "paper", LOCKSTEP)
    tracks = rig.record(Tracks, "tracks")
    rig.add(FilterNode())
    rig.add(PlannerNode())
    runs = []
    for _ in range(2):
        simulator = rig.add(SimulatorNode())
        rig.wait(lambda: any(time_of(message) == 6 for message in tracks))
        runs.append(next(positions(message) for message in tracks if time_of(message) == 6))
        rig.remove(simulator)
        rig.linger(0.3)
        tracks.clear()
    assert len(runs[0]) > 0
    np.testing.assert_array_equal(*runs)


def test_the_robot_obeys_cmd_vel_up_to_its_speed_and_stops_when_commands_do(rig):
    config = configure(rig, "room", EMPTY_ROOM)
    odometry = rig.record(Odometry, "odom")
    rig.add(SimulatorNode())
    rig.wait(
        lambda: odometry and odometry[-1].pose.pose.position.x > 3,
        lambda: rig.publish("cmd_vel", Twist(linear=Vector3(x=99.0))),
        period=0.01,
    )
    last_command = time_of(odometry[-1])
    wait_for_time(rig, odometry, last_command + 3)

    times = np.array([time_of(message) for message in odometry])
    x = np.array([message.pose.pose.position.x for message in odometry])
    assert (np.diff(x) / np.diff(times)).max() == pytest.approx(config.robot.speed)
    assert np.ptp(x[times > last_command + 2]) == 0


def test_in_real_time_the_follower_drives_through_the_published_map(rig):
    config = configure(rig, "room", {"simulator.speed": 4})
    odometry, maps = rig.record(Odometry, "odom"), rig.record(OccupancyGrid, "map", topics.LATCHED)
    decisions = rig.record(Decision, "decision")
    for kind in (SimulatorNode, FilterNode, PlannerNode, FollowerNode):
        rig.add(kind())
    rig.wait(lambda: decisions and decisions[-1].state == Decision.DRIVING)

    def path():
        return np.array([from_pose(message.pose.pose)[:2] for message in odometry])

    rig.wait(lambda: math.dist(path()[0], path()[-1]) > 1.5)
    walls = read_grid(maps[0])
    assert walls.occupied(np.reshape(config.world.walls, (-1, 2)).T).all()
    assert walls.wall_distance(path().T).min() > config.robot.radius


def test_a_clicked_point_becomes_a_target_unless_no_target_can_be_there(rig):
    config = configure(rig, "room", {**EMPTY_ROOM, "world.speed": 0})
    truth = rig.record(Tracks, "truth")
    rig.add(SimulatorNode())
    in_a_wall = config.world.walls[-2:]
    clicks = [("map", *in_a_wall), ("map", -5, 3), ("map", math.nan, 3), ("odom", 3, 3)]
    for frame, x, y in [*clicks, ("map", 4, 3)]:
        point = Point(x=float(x), y=float(y))
        rig.publish("clicked_point", PointStamped(header=to_header(0, frame), point=point))
    rig.wait(lambda: truth and truth[-1].tracks)
    assert positions(truth[-1]).tolist() == [[4, 3]]

    pose = PoseWithCovarianceStamped(header=to_header(0, "map"))
    pose.pose.pose.position = Point(x=2.0, y=3.0)
    rig.publish("new_target", pose)
    rig.wait(lambda: positions(truth[-1]).tolist() == [[4, 3], [2, 3]])


def test_the_lidar_and_the_pose_are_published_as_a_flawed_driver_would(rig):
    flaws = {"world.lidar_driver": "urg", "world.jumps": [0.1, 0, 0, 1], "world.pose_std": 0.01}
    config = configure(rig, "building", {**flaws, "world.people": 0})
    sweeps, odometry = rig.record(LaserScan, "scan"), rig.record(Odometry, "odom")
    rig.add(SimulatorNode())
    rig.wait(lambda: sweeps and odometry and time_of(odometry[-1]) > 0.5)
    ranges, sweep = np.array(sweeps[-1].ranges), sweeps[-1]
    bearings = np.linspace(sweep.angle_min, sweep.angle_max, len(ranges))
    true = build_scenery(config).solids.cast(np.array([[1.5], [7.0]]), bearings)
    assert np.nanmedian(np.abs(ranges - true)) < 0.02
    assert np.isnan(ranges[true > 8.1]).all()
    assert sweep.time_increment * len(ranges) == pytest.approx(config.scan_period)
    assert from_pose(odometry[-1].pose.pose).yaw == pytest.approx(1)
    assert odometry[-1].pose.covariance[0] == pytest.approx(1e-4)


def test_a_sonar_is_published_as_range_messages_in_its_own_frame(rig):
    sonar = {
        "input": "range",
        "returns": "nearest",
        "topics": ["ahead", "behind"],
        "mounts": [0, 0, 0, 0, 0, math.pi],
        "field_of_view": 0.5,
        "range_std": 0.001,
        "detection_probability": 1,
        "clutter": 0,
    }
    settings = {f"sensors.main.{key}": value for key, value in sonar.items()}
    configure(
        rig, "room", {**EMPTY_ROOM, **settings, "world.targets": [4, 2, 0, 0], "world.walls": []}
    )
    ahead, behind = rig.record(Range, "ahead"), rig.record(Range, "behind")
    rig.add(SimulatorNode())
    rig.wait(lambda: ahead and behind)
    assert ahead[0].range == pytest.approx(2, abs=0.01)
    assert behind[0].range == math.inf
    assert (ahead[0].header.frame_id, behind[0].header.frame_id) == ("main_1", "main_2")


@pytest.mark.parametrize(
    ("name", "settings", "gazebo", "lidar", "message"),
    [
        ("default", {}, True, False, "cannot jump"),
        ("room", {"simulator.speed": 0}, False, False, "simulator.speed"),
        ("room", {"robot.count": 8}, False, False, "world.starts"),
    ],
)
def test_what_cannot_be_simulated_is_refused(name, settings, gazebo, lidar, message):
    with pytest.raises(ConfigError, match=message):
        simulation_overrides(load_config(name, settings), gazebo, lidar)


def test_without_gazebo_one_sentence_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match="install Gazebo Harmonic or newer"):
        simulation_overrides(load_config("room"), gazebo=True, lidar=False)


def test_a_real_robots_absolute_topics_stay_in_the_simulations_namespace():
    config = load_config("room", {"ros.cmd_vel_topic": "/cmd_vel", "sensors.main.topics": "/uwb"})
    overrides = simulation_overrides(config, gazebo=False, lidar=False)
    assert overrides["ros.cmd_vel_topic"] == "cmd_vel"
    assert overrides["sensors.main.topics"] == ["uwb"]
