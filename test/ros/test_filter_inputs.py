"""What real drivers publish, over real topics, into the filter node."""

import math
import re
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import OccupancyGrid, Odometry
from phd_sensor_control.msg import FusedScan, Intensity, RangeScan, Tracks, TrackTags
from rclpy.qos import qos_profile_sensor_data
from rig import AREA, DEEP, SMALL, values
from sensor_msgs.msg import ChannelFloat32, LaserScan, PointCloud2, Range
from std_srvs.srv import Trigger

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros import topics
from phd_sensor_control.ros.companions import CompanionInput
from phd_sensor_control.ros.conversions import (
    from_intensity,
    from_stamp,
    to_grid,
    to_header,
    to_points,
)
from phd_sensor_control.ros.filter_node import FilterNode

OK, ERROR = DiagnosticStatus.OK, DiagnosticStatus.ERROR
BEARINGS = {"sensors.main.bearings": True}
RADIO = {"sensors.main.input": "range", "sensors.main.returns": "one"}
SONAR = {**RADIO, "sensors.main.returns": "nearest", "sensors.main.field_of_view": 0.5}
TWO_TOPICS = {"sensors.main.topics": ["left", "right"]}
INPUT = "phd_filter: detections"


class Filter:
    def __init__(self, rig, settings=()):
        rig.configure({**SMALL, **dict(settings)})
        self.rig, self.node = rig, rig.add(FilterNode())
        self.tracks = rig.record(Tracks, "tracks")
        self.fused = rig.record(FusedScan, "fused_scan")

    def result(self, stamp=None):
        stamp = stamp or self.rig.time
        self.rig.wait(lambda: self.tracks and from_stamp(self.tracks[-1].header.stamp) == stamp)
        self.rig.wait(lambda: self.fused and from_stamp(self.fused[-1].header.stamp) == stamp)
        return self.tracks[-1]

    def feed(self, make_message, times=1, qos=DEEP):
        for _ in range(times):
            self.rig.advance()
            self.rig.publish("detections", make_message(), qos)
            result = self.result()
        return result

    def see(self, ranges=(), bearings=(), times=1):
        return self.feed(lambda: self.rig.scan(ranges, bearings), times)

    def range(self, reading, **fields):
        header = to_header(self.rig.time, "sonar")
        return Range(header=header, range=reading, **{"max_range": 8.0, **fields})

    def stamps(self):
        return [from_stamp(scan.header.stamp) for scan in self.fused]


def positions(tracks):
    return np.array([(track.position.x, track.position.y) for track in tracks.tracks])


def wall_at_x_3(frame="map"):
    cells = np.zeros((100, 100))
    cells[:, 80] = 100
    return to_grid(cells, 0.1, Pose(-5.0, -5.0), to_header(0.0, frame))


@pytest.mark.parametrize("qos", [qos_profile_sensor_data, DEEP], ids=["best effort", "reliable"])
def test_either_kind_of_publisher_is_received(rig, qos):
    tracks = Filter(rig, BEARINGS).feed(lambda: rig.scan([3.0], [math.pi / 2]), 8, qos)
    np.testing.assert_allclose(positions(tracks), [(0, 3)], atol=0.2)


@pytest.mark.parametrize("nothing", [math.inf, 9.0, 8.0, 0.0])
def test_no_return_is_an_empty_scan_so_a_departed_target_fades(rig, nothing):
    # A moving target could have slipped out of the cone, and would rightly be kept.
    sonar = Filter(rig, {**SONAR, "motion.model": "static"})
    assert len(sonar.feed(lambda: sonar.range(2.0), 10).tracks) == 1
    after = sonar.feed(lambda: sonar.range(nothing), 25)
    assert not sonar.fused[-1].ranges
    assert not after.tracks


@pytest.mark.parametrize("settings", [SONAR, RADIO], ids=["sonar", "radio"])
def test_invalid_readings_are_no_evidence_either_way(rig, settings):
    sensor = Filter(rig, settings)
    sensor.feed(lambda: sensor.range(2.0), 3)
    for reading in (math.nan, -math.inf, -1.0, 0.01):
        rig.advance()
        rig.publish("detections", sensor.range(reading, min_range=0.02))
    sensor.feed(lambda: sensor.range(2.0))
    assert [list(scan.ranges) for scan in sensor.fused] == [[2.0]] * 4


def test_invalid_ranges_in_a_scan_leave_the_valid_ones(rig):
    sensor = Filter(rig, BEARINGS)
    sensor.see([math.nan, 0.0, 2.0, -math.inf, math.inf, 3.0], [0, 0, 0.5, 0, 0, math.nan])
    assert (list(sensor.fused[0].ranges), list(sensor.fused[0].bearings)) == ([2.0], [0.5])


@pytest.mark.parametrize(("variance", "expected"), [(None, 0.1), (0.0, 0.1), (0.16, 0.4)])
def test_range_variance_is_used_only_where_positive(rig, variance, expected):
    if variance is not None and not hasattr(Range, "variance"):
        pytest.skip("this ROS's Range has no variance")
    exact = {"filter.learning": False, "filter.heights": [0.0], "sensors.main.clutter": 0}
    radio = Filter(rig, {**RADIO, **exact, "filter.particles_per_target": 2000})
    intensities = rig.record(Intensity, "intensity")
    radio.feed(lambda: radio.range(4.0, **({} if variance is None else {"variance": variance})))
    (intensity,) = rig.wait(lambda: intensities)
    x, y = np.reshape(intensity.states, (intensity.dimension, -1))[:2]
    assert np.hypot(x, y).std() == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
def test_a_late_target_is_found_after_empty_scans_that_publish_no_nan(rig, kind):
    sensor = Filter(rig, {**BEARINGS, **AREA, "filter.type": kind})
    empty = sensor.see(times=30)
    assert not empty.tracks
    assert 0 <= empty.expected_count < 0.1
    found = sensor.see([3.0], [0.0], times=10)
    np.testing.assert_allclose(positions(found), [(3, 0)], atol=0.2)
    assert not re.search(r"\b(nan|inf)\b", repr(sensor.tracks))
    if kind == "cphd":
        assert np.argmax(found.count_distribution) == 1
        assert sum(found.count_distribution) == pytest.approx(1)
    else:
        assert not found.count_distribution


@pytest.mark.parametrize("clutter", [0, 0.5, 50])
def test_clutter_is_a_count_per_scan(rig, clutter):
    settings = {"sensors.main.clutter": clutter, "sensors.main.range_std": 0.03}
    sensor = Filter(rig, {**BEARINGS, **settings, "sensors.main.bearing_std": 0.01})
    rng = np.random.default_rng(1)

    def cluttered():
        count = rng.poisson(clutter)
        return rig.scan([3, *rng.uniform(0, 10, count)], [0, *rng.uniform(-3.14, 3.14, count)])

    np.testing.assert_allclose(positions(sensor.feed(cluttered, 20)), [(3, 0)], atol=0.2)


def test_a_scan_waits_for_its_pose_which_is_interpolated(rig):
    sensor = Filter(rig, {"sensors.main.mounts": [0.5, 0.0, 0.0]})
    rig.advance(Pose(0.0, 0.0, 3.0))
    stamp = rig.time + 0.05
    rig.set_clock(stamp)
    rig.publish("detections", rig.scan([2.0]))
    # The node answers meanwhile, so the wait does not block it.
    rig.status("phd_filter: filter", lambda status: values(status)["queued scans"] == "1")
    rig.advance(Pose(2.0, 0.0, -3.0), dt=0.05)
    sensor.result(round(stamp, 9))
    x, y, yaw = sensor.fused[0].pose
    assert (x, y, abs(yaw)) == pytest.approx((0.5, 0, math.pi), abs=1e-6)


def test_a_scan_whose_pose_never_comes_is_dropped_and_reported(rig):
    sensor = Filter(rig)
    rig.set_clock(rig.time)
    rig.publish("detections", rig.scan([2.0]))
    rig.linger(0.1)
    rig.set_clock(rig.time + 0.3)
    status = rig.status(INPUT, lambda status: values(status)["dropped: no pose"] == "1")
    assert status.level == DiagnosticStatus.WARN
    assert "no data on /odom: nothing publishes it" in status.message
    assert not sensor.tracks


def test_scans_slightly_out_of_order_are_used_and_a_much_older_one_is_dropped(rig):
    sensor = Filter(rig, TWO_TOPICS)
    start = rig.time
    rig.send_pose(stamp=start - 0.5)
    rig.advance()
    rig.publish("left", rig.scan([2.0], stamp=start + 0.08))
    rig.linger(0.05)
    rig.publish("right", rig.scan([2.0], stamp=start + 0.05))
    rig.linger(0.05)
    rig.advance(dt=0.2)
    sensor.result(start + 0.08)
    rig.publish("right", rig.scan([2.0], stamp=start - 3))
    rig.status("phd_filter: right", lambda status: values(status)["dropped: too old"] == "1")
    assert sensor.stamps() == [start + 0.05, start + 0.08]


def test_sensors_of_different_kinds_are_fused_in_one_filter(rig):
    radio = {"input": "range", "returns": "one", "topics": ["tag"], "mounts": [0, 4, 0]}
    settings = {f"sensors.radio.{key}": value for key, value in radio.items()}
    sensor = Filter(rig, {**settings, **BEARINGS})
    for _ in range(10):
        rig.advance()
        rig.publish("tag", sensor.range(5.0))
        rig.publish("detections", rig.scan([3.0], [0.0]))
        tracks = sensor.result()
    np.testing.assert_allclose(positions(tracks), [(3, 0)], atol=0.2)
    rig.wait(lambda: len(sensor.fused) == 20)
    assert [scan.sensor for scan in sensor.fused] == ["main", "radio"] * 10
    assert len(sensor.tracks) == 10


def test_a_paused_clock_changes_nothing_and_a_rewind_resets(rig):
    sensor = Filter(rig, BEARINGS)
    start = rig.time
    first = sensor.see([3.0], [0.0], times=6)
    assert len(first.tracks) == 1
    rig.linger(1.2)
    assert rig.status(INPUT).level == DiagnosticStatus.OK
    assert sensor.see([3.0], [0.0]).tracks[0].id == first.tracks[0].id
    rig.set_clock(start)
    rig.wait(lambda: not sensor.tracks[-1].tracks)
    assert sensor.see([3.0], [0.0], times=6) == first


def test_stamps_that_jump_back_without_a_clock_reset_the_filter(rig):
    sensor = Filter(rig, {"use_sim_time": False})

    def play():
        rig.time += 0.05
        rig.send_pose()
        rig.publish("detections", rig.scan([2.0]))

    rig.time = 1000.0
    rig.wait(lambda: sensor.fused, play)
    rig.time = 10.0
    rig.wait(lambda: sensor.stamps()[-1] < 1000, play)
    assert sensor.stamps()[0] > 1000


def test_the_reset_service_forgets_every_target(rig):
    sensor = Filter(rig, BEARINGS)
    assert sensor.see([3.0], [0.0], times=8).tracks
    assert rig.call(Trigger, "phd_filter/reset").success
    assert sensor.see().expected_count == 0


def test_malformed_messages_are_dropped_and_counted(rig):
    sensor = Filter(rig, BEARINGS)
    before = sensor.see([3.0], [0.0], times=8)
    for make in (
        lambda: rig.scan([1.0, 2.0], [0.0]),
        lambda: rig.scan([1.0]),
        lambda: rig.scan([1.0], [0.0], stamp=0.0),
        lambda: rig.scan([1.0], [0.0], stamp=2e9),
        lambda: rig.scan([1.0] * 501, [0.0] * 501),
    ):
        rig.advance(dt=0.01)
        rig.publish("detections", make())
    broken = Odometry(header=to_header(rig.time + 0.01, "map"))
    broken.pose.pose.position.x = math.nan
    rig.publish("odom", broken)
    rig.publish("map", OccupancyGrid(data=[0, 0, 0]), topics.LATCHED)
    assert sensor.see([3.0], [0.0]).tracks[0].id == before.tracks[0].id
    assert values(rig.status(INPUT))["dropped: malformed"] == "5"
    assert values(rig.last_status("phd_filter: filter"))["malformed poses"] == "1"
    assert "do not agree" in rig.last_status("phd_filter: map").message


def test_an_exact_repeat_is_not_evidence_but_another_tag_at_the_same_stamp_is(rig):
    radio = Filter(rig, RADIO)
    rig.advance()
    for reading in (2.0, 2.0, 3.0):
        rig.publish("detections", radio.range(reading))
    radio.feed(lambda: radio.range(4.0))
    assert [scan.ranges[0] for scan in radio.fused] == [2.0, 3.0, 4.0]


def test_overload_drops_the_oldest_scans_and_says_so(rig):
    limits = {"ros.max_latency": 0.002, "ros.pose_wait": 0.001, "ros.reorder_window": 0.0}
    sensor = Filter(rig, {**limits, "use_sim_time": False, "filter.birth_particles": 5000})
    rig.send_pose(stamp=1.0)
    rig.send_pose(stamp=2.0)
    rig.linger(0.1)
    for k in range(1, 101):
        rig.publish("detections", rig.scan(np.linspace(1, 9, 20), stamp=1 + k / 100))
    sensor.result(2.0)
    status = rig.status(INPUT)
    assert "cannot keep up" in status.message
    assert int(values(status)["dropped: overload"]) == 100 - len(sensor.fused) > 0


def test_overload_starves_no_unit_of_a_ring(rig):
    sensor = Filter(rig, {**TWO_TOPICS, "use_sim_time": False})
    rig.send_pose(stamp=1.0)
    rig.linger(0.1)
    process = sensor.node._tracker.process
    # Filtering one scan now outlasts ros.max_latency, on any machine.
    sensor.node._tracker.process = lambda scan: (time.sleep(0.55), process(scan))
    left, right = (rig.publisher(RangeScan, topic) for topic in ("left", "right"))
    for publisher, stamp in ((left, 1.0), (right, 1.0), (left, 1.1)):
        publisher.publish(rig.scan(stamp=stamp))
    rig.wait(lambda: [scan.unit for scan in sensor.fused] == [0, 1])


def test_units_that_fire_in_turn_give_tracks_each_time_but_fewer_intensities(rig):
    sensor = Filter(rig, {**TWO_TOPICS, "ros.reorder_window": 0.0})
    intensities = rig.record(Intensity, "intensity")
    for topic in ("left", "right") * 5:
        rig.advance(dt=0.02)
        rig.publish(topic, rig.scan([2.0]))
        sensor.result()
    rig.wait(lambda: len(intensities) == 4)
    stamps = [from_stamp(message.header.stamp) for message in intensities]
    assert stamps == pytest.approx([100.02, 100.08, 100.14, 100.2])


def test_a_silent_topic_and_one_of_the_wrong_type_are_explained(rig):
    rig.configure({**SMALL, "sensors.main.topics": ["absent", "mute", "wrong"]})
    # In a process of its own, since one DDS participant cannot give a topic two types.
    rig.spawn("filter")
    rig.node.create_publisher(LaserScan, "wrong", 1)
    rig.node.create_publisher(RangeScan, "mute", 1)
    rig.status(
        "phd_filter: wrong", lambda status: "sensor_msgs/msg/LaserScan, not" in status.message
    )
    assert rig.last_status("phd_filter: absent").message.endswith("/absent: nothing publishes it")
    assert "/clock is silent" in rig.last_status("phd_filter: filter").message
    rig.status("phd_filter: mute", lambda status: "its publisher is silent" in status.message)


def test_odometry_and_a_map_in_another_frame_are_refused(rig):
    Filter(rig, {"use_sim_time": False})
    rig.send_pose(frame="odom")
    rig.publish("map", wall_at_x_3("world"), topics.LATCHED)
    rig.publish("detections", rig.scan([2.0]))
    rig.status(INPUT, lambda status: "frame odom, and ros.map_frame is map" in status.message)
    assert "frame world" in rig.last_status("phd_filter: map").message


def test_a_sonar_echo_from_a_mapped_wall_is_no_target(rig):
    sonar = Filter(rig, {**SONAR, "ros.require_map": True})
    rig.publish("map", wall_at_x_3(), topics.LATCHED)
    assert sonar.feed(lambda: sonar.range(2.95), 10).expected_count == 0
    assert len(sonar.feed(lambda: sonar.range(2.0), 10).tracks) == 1


def test_the_last_of_several_later_maps_takes_effect(rig):
    sonar = Filter(rig, {**SONAR, "ros.require_map": True})
    for side in (100, 1500, 101):
        empty = to_grid(np.zeros((side, side)), 0.1, Pose(-5.0, -5.0), to_header(0.0, "map"))
        rig.publish("map", empty, topics.LATCHED)
    assert len(sonar.feed(lambda: sonar.range(2.95), 10).tracks) == 1
    rig.publish("map", wall_at_x_3(), topics.LATCHED)
    rig.wait(lambda: not sonar.feed(lambda: sonar.range(2.95), 1).tracks)


def test_a_view_narrower_than_configured_is_used_and_reported(rig):
    sonar = Filter(rig, {**RADIO, "sensors.main.returns": "nearest"})
    tracks = sonar.feed(lambda: sonar.range(2.0, field_of_view=0.25), 5)
    np.testing.assert_allclose(positions(tracks), [(2, 0)], atol=0.2)
    assert rig.status(INPUT).message == "set sensors.main.field_of_view to its 0.25 rad"


def test_a_target_behind_a_nearer_echo_is_not_counted_as_missed(rig):
    sonar = Filter(rig, {**SONAR, "motion.model": "static"})
    sonar.feed(lambda: sonar.range(4.0), 10)
    tracks = sonar.feed(lambda: sonar.range(1.0), 20)
    np.testing.assert_allclose(sorted(positions(tracks)[:, 0]), [1, 4], atol=0.2)


def test_the_undetected_grid_shows_where_the_sensor_has_looked(rig):
    sensor = Filter(rig, {**AREA, "sensors.main.max_range": 4.0})
    grids = rig.record(OccupancyGrid, "undetected", topics.LATCHED)
    sensor.see()
    grid = rig.wait(lambda: grids)[0]
    cells = np.reshape(grid.data, (grid.info.height, grid.info.width))
    assert (grid.header.frame_id, grid.info.origin.position.x) == ("map", -10)
    assert cells[grid.info.height // 2, grid.info.width // 2] == pytest.approx(10, abs=1)
    assert cells[0, 0] == 100


def test_a_fixed_sensor_needs_no_pose_and_no_tf(rig):
    sensor = Filter(rig, {**BEARINGS, "ros.pose_source": "tf"})
    for _ in range(8):
        rig.set_clock(rig.time + 0.1)
        rig.publish("detections", rig.scan([3.0], [0.0], frame="map"))
        tracks = sensor.result()
    np.testing.assert_allclose(positions(tracks), [(3, 0)], atol=0.2)


def test_a_zero_quaternion_is_no_pose_and_is_named(rig):
    sensor = Filter(rig)
    rig.set_clock(rig.time)
    broken = Odometry(header=to_header(rig.time, "map"))
    broken.pose.pose.orientation.w = 0.0
    rig.publish("odom", broken)
    rig.publish("detections", rig.scan([2.0]))
    rig.status("phd_filter: filter", lambda status: "quaternion has length 0" in status.message)
    assert not sensor.fused
    rig.advance(dt=0.3)
    sensor.see([2.0])


def test_a_refused_update_of_the_map_is_a_problem_until_a_good_one_comes(rig):
    Filter(rig)
    for frame, level in (("map", OK), ("world", ERROR), ("map", OK)):
        rig.publish("map", wall_at_x_3(frame), topics.LATCHED)
        rig.status(
            "phd_filter: map", lambda s, level=level: s.level == level and s.message != "none"
        )


def exact_points(cloud):
    offsets = [field.offset for field in cloud.fields if field.name in ("x64", "y64")]
    return [np.ndarray(cloud.width, "<f8", cloud.data, at, cloud.point_step) for at in offsets]


def test_obstacles_keep_their_centimetres_in_a_utm_frame():
    points = np.array([[500_000.01, 500_000.02], [9_300_000.26, 9_300_000.27]])
    cloud = to_points(points, to_header(0.0, "map"))
    np.testing.assert_array_equal(exact_points(cloud), points)
    # What RViz and Nav2 read.
    assert [(field.name, field.offset) for field in cloud.fields[:2]] == [("x", 0), ("y", 4)]
    rows = np.frombuffer(cloud.data, "<f4").reshape(2, cloud.point_step // 4)
    np.testing.assert_array_equal(rows[:, :2], points.T.astype(np.float32))


def test_every_return_is_an_obstacle_in_the_map_frame_even_on_a_wall(rig):
    sensor = Filter(rig, {"sensors.main.input": "laser", "ros.require_map": True})
    clouds = rig.record(PointCloud2, "obstacles")
    rig.publish("map", wall_at_x_3(), topics.LATCHED)
    limits = {"angle_min": -math.pi / 2, "angle_increment": math.pi / 2, "range_max": 9.0}
    # The lidar faces the wall, and then away from it.
    for yaw, ranges in ((math.pi / 2, [2.0, math.inf]), (-math.pi / 2, [math.inf] * 2)):
        rig.advance(Pose(1.0, 1.0, yaw))
        rig.publish(
            "detections", LaserScan(header=to_header(rig.time, ""), ranges=ranges, **limits)
        )
        sensor.result()
    rig.wait(lambda: len(clouds) == 2)
    np.testing.assert_allclose(exact_points(clouds[0]), [[3], [1]], atol=1e-5)
    assert (clouds[1].width, clouds[1].header) == (0, sensor.tracks[-1].header)


@pytest.mark.parametrize("step", [0.01, -0.01], ids=["anticlockwise", "clockwise"])
def test_each_sweep_is_passed_on_without_its_targets(rig, step):
    sensor = Filter(rig, {"sensors.main.input": "laser", "laser.detector": "objects"})
    copies = rig.record(LaserScan, "detections_without_people")
    rig.wait(lambda: sensor.node.count_subscribers("detections_without_people"))
    ranges = np.full(200, 4.0)
    ranges[140:150], ranges[20] = 2.0, math.inf
    limits = {"angle_min": -100 * step, "angle_increment": step, "range_max": 9.0}
    rig.advance()
    sweep = LaserScan(header=to_header(rig.time, ""), ranges=ranges.tolist(), **limits)
    rig.publish("detections", sweep)
    rig.wait(lambda: copies)
    ranges[140:150] = math.nan
    np.testing.assert_array_equal(copies[0].ranges, ranges)
    assert (copies[0].header, copies[0].angle_increment) == (sweep.header, pytest.approx(step))


def test_a_drivers_own_message_with_no_header_gives_a_track_with_its_tag(rig):
    own = {
        "message_type": "sensor_msgs/ChannelFloat32",
        "range_field": "values",
        "tag_field": "name",
    }
    radio = Filter(rig, {**RADIO, **{f"sensors.main.{key}": value for key, value in own.items()}})
    tags = rig.record(TrackTags, "track_tags")
    result = radio.feed(lambda: ChannelFloat32(name="A7", values=[2.0]), 8)
    rig.wait(lambda: tags and tags[-1].header == result.header)
    assert (list(tags[-1].ids), tags[-1].tags) == ([result.tracks[0].id], ["A7"])


def test_a_slow_sensor_is_not_called_silent(rig):
    sensor = Filter(rig)
    for _ in range(3):
        rig.advance(dt=1.9)
        rig.publish("detections", rig.scan([2.0]))
        sensor.result()
    rig.set_clock(rig.time + 1.8)
    rig.linger(1.1)
    assert rig.status(INPUT).level == OK


def test_a_robot_with_a_wrong_clock_is_named_and_a_late_one_is_used(rig):
    sensor = Filter(rig, {"robot.count": 3})
    for step in range(1, 4):
        rig.set_clock(rig.time + 0.1)
        for robot, lead in ((2, 2.0), (1, 0.0), (3, -0.4)):
            rig.send_pose(topic=f"robot{robot}/odom", stamp=rig.time + lead)
            rig.publish(f"robot{robot}/detections", rig.scan([2.0], stamp=rig.time + lead))
        rig.wait(lambda step=step: len(sensor.fused) == 2 * step)
    assert sorted(scan.robot for scan in sensor.fused) == [0] * 3 + [2] * 3
    rig.status("phd_filter: robot2/detections", lambda s: "robot2's clock is ahead" in s.message)
    assert [rig.last_status(f"phd_filter: robot{k}/detections").level for k in (1, 3)] == [OK] * 2
    assert from_stamp(sensor.tracks[-1].header.stamp) == rig.time


def test_learned_values_reach_diagnostics_and_pair_with_their_intensity(rig):
    sensor = Filter(rig, BEARINGS)
    companions, intensities = CompanionInput(sensor.node), rig.record(Intensity, "intensity")
    first, last = (sensor.see([3.0], [0.0], times=times).header for times in (1, 8))
    rig.wait(lambda: intensities and not companions.is_awaited(last))
    before, clutter = (
        companions.completed(from_intensity(intensities[-1]), header).learned["main"]["clutter"]
        for header in (first, last)
    )
    assert clutter < before
    assert values(rig.status("phd_filter: model"))["sensors.main.clutter"] == f"{clutter:.4g}"
    assert companions.is_awaited(to_header(rig.time + 1, "map"))
