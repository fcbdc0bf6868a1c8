"""A real radio's recording, published as its driver would, into the filter node."""

import csv
from pathlib import Path

import numpy as np
import pytest
from phd_sensor_control.msg import Tracks
from sensor_msgs.msg import Range

from phd_sensor_control.evaluation.metrics import ospa
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.ros.conversions import to_header
from phd_sensor_control.ros.filter_node import FilterNode

PLAZA = Path(__file__).resolve().parents[3] / "shared" / "recordings" / "plaza2"
START = 1_700_000_000.0


def read(name, *columns):
    with (PLAZA / name).open() as stream:
        return np.array([[float(row[key]) for key in columns] for row in csv.DictReader(stream)])


@pytest.mark.skipif(not PLAZA.is_dir(), reason="needs the recording ../shared/recordings/plaza2")
def test_the_four_beacons_of_plaza2_are_found_to_half_a_metre(rig):
    rig.configure({"config": "plaza", "ros.pose_source": "odometry"})
    (sensor,) = rig.add(FilterNode()).config.sensors.values()
    results = rig.record(Tracks, "tracks")
    poses, sent = read("poses.csv", "time", "x", "y", "yaw"), 0
    for count, (time, distance) in enumerate(read("detections.csv", "time", "range"), start=1):
        header = to_header(START + time, "radio")
        while sent < len(poses) and (sent == 0 or poses[sent - 1, 0] < time):
            rig.send_pose(Pose(*poses[sent, 1:]), stamp=START + poses[sent, 0])
            sent += 1
        as_range = Range(header=header, range=distance, max_range=200.0)
        as_scan = rig.scan([distance], stamp=START + time)
        rig.publish(sensor.topics[0], as_range if sensor.input == "range" else as_scan)
        rig.wait(lambda count=count: len(results) == count)

    beacons = np.unique(read("truth.csv", "x", "y"), axis=0).T
    errors = []
    for result in results[len(results) // 2 :]:
        found = np.reshape([(t.position.x, t.position.y) for t in result.tracks], (-1, 2)).T
        errors.append(ospa(found, beacons, 10.0, 2.0).total)
    print(f"OSPA over the second half: {np.mean(errors):.2f} m")
    assert np.mean(errors) <= 0.5
