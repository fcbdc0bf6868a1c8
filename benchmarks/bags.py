"""Play two real lidar bags into the filter node, in real time through tf2, and score the tracks.

    python benchmarks/bags.py FOLDER_OF_BAGS --picture bags.png

Needs a sourced ROS 2 with this package, and `pip install rosbags`. docs/node_results.md says where
the bags come from. The settings are config/lidar.yaml as shipped, in the odom frame with no map.
"""

import argparse
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from live import open_rig, values
from matplotlib.figure import Figure
from phd_sensor_control.msg import FusedScan, Tracks
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from rosgraph_msgs.msg import Clock
from scipy.optimize import linear_sum_assignment
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from phd_sensor_control.ros.conversions import from_stamp, to_stamp

LABELLED_BAG, UNLABELLED_BAG = "general_tracking_moving_1.bag", "person_follower_demo"
LABELS = "/ground_truth_people_tracks"
KINDS = {"/scan": LaserScan, "/tf": TFMessage, "/tf_static": TFMessage}
LABELLED_BEARINGS = np.radians([-80, 12])
MATCH_DISTANCE = 0.75


@dataclass
class Frame:
    """One scan, with everything in the laser's frame as (N, 2) arrays."""

    scan: LaserScan
    people: list = field(default_factory=list)
    pose: np.ndarray | None = None
    detections: np.ndarray | None = None
    tracks: np.ndarray | None = None
    ids: list = field(default_factory=list)


def read_bag(path):
    """Serialised messages with the times they were recorded, and the frames by stamp."""
    store, messages, frames = get_typestore(Stores.ROS2_HUMBLE), [], {}
    with AnyReader([path], default_typestore=store) as reader:
        wanted = [c for c in reader.connections if c.topic in (*KINDS, LABELS)]
        for connection, recorded, raw in reader.messages(wanted):
            if connection.topic == LABELS:
                position = reader.deserialize(raw, connection.msgtype).pose.position
                next(reversed(frames.values())).people.append((position.x, position.y))
                continue
            data = bytes(raw if reader.is2 else store.ros1_to_cdr(raw, connection.msgtype))
            messages.append((recorded / 1e9, connection.topic, data))
            if connection.topic == "/scan":
                scan = deserialize_message(data, LaserScan)
                frames[from_stamp(scan.header.stamp)] = Frame(scan)
    return messages, frames


def play(path):
    messages, frames = read_bag(path)
    with open_rig({"config": "lidar", "ros.map_frame": "odom", "use_sim_time": True}) as rig:
        rig.spawn("filter")
        tracks, fused = rig.record(Tracks, "tracks"), rig.record(FusedScan, "fused_scan")
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        publishers = {topic: rig.publisher(kind, topic, latched) for topic, kind in KINDS.items()}
        clock = rig.publisher(Clock, "/clock")
        rig.status("phd_filter: filter")
        lead, next_tick = messages[0][0] - time.monotonic(), 0.0
        for recorded, topic, data in messages:
            rig.spin(max(0.0, recorded - lead - time.monotonic()))
            if recorded >= next_tick:
                clock.publish(Clock(clock=to_stamp(recorded)))
                next_tick = recorded + 0.025
            publishers[topic].publish(data)
        clock.publish(Clock(clock=to_stamp(recorded + 0.3)))
        rig.linger(0.5)
        health = values(rig.status("phd_filter: scan"))
        health |= values(rig.last_status("phd_filter: filter"))

    for scan in fused:
        frame = frames[from_stamp(scan.header.stamp)]
        frame.pose, frame.detections = scan.pose, to_points(scan.ranges, scan.bearings)
    for message in tracks:
        frame = frames[from_stamp(message.header.stamp)]
        in_map = np.reshape([(t.position.x, t.position.y) for t in message.tracks], (-1, 2))
        frame.tracks = rotate(in_map - frame.pose[:2], -frame.pose[2])
        frame.ids = [track.id for track in message.tracks]
    drops = {key[9:]: int(count) for key, count in health.items() if key.startswith("dropped")}
    print(
        f"{path.name}: {health['used']} of {len(frames)} scans used, dropped {drops}; "
        f"median cycle {health['median cycle time (ms)']} ms; "
        f"{np.mean([len(message.tracks) for message in tracks]):.1f} tracks a scan"
    )
    return list(frames.values())


def to_points(ranges, bearings):
    return np.stack([ranges * np.cos(bearings), ranges * np.sin(bearings)], axis=1)


def rotate(points, angle):
    return points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


def score(frames, what):
    """Errors of the labels that were matched one to one, and the count of false reports."""
    errors, false = [], 0
    for frame in frames:
        found = getattr(frame, what)
        if found is None:
            continue
        distances = np.linalg.norm(np.reshape(frame.people, (-1, 1, 2)) - found, axis=2)
        people, matches = linear_sum_assignment(np.minimum(distances, MATCH_DISTANCE))
        is_near = distances[people, matches] < MATCH_DISTANCE
        errors.extend(distances[people, matches][is_near])
        spare = np.delete(found, matches[is_near], axis=0)
        bearings = np.arctan2(spare[:, 1], spare[:, 0])
        false += np.sum((bearings >= LABELLED_BEARINGS[0]) & (bearings <= LABELLED_BEARINGS[1]))
    return np.array(errors), false


def print_scores(frames):
    labelled = [frame for frame in frames if frame.people]
    people = sum(len(frame.people) for frame in labelled)
    print(f"\n{people} labelled positions in {len(labelled)} of {len(frames)} scans\n")
    print("| | Recall | Precision, scans with a label | Precision, all scans | Mean error |")
    print("|---|---|---|---|---|")
    for what in ("detections", "tracks"):
        (errors, false), (_, all_false) = score(labelled, what), score(frames, what)
        hits = len(errors)
        print(
            f"| {what.capitalize()} | {hits / people:.2f} | {hits / (hits + false):.2f} "
            f"| {hits / (hits + all_false):.2f} | {errors.mean():.2f} m |"
        )


def draw(axes, frames, title):
    frames = [frame for frame in frames if frame.tracks is not None]
    returns, people, tracks = [], [], []
    for frame in frames:
        scan, pose = frame.scan, frame.pose
        ranges = np.asarray(scan.ranges)
        beams = np.flatnonzero((ranges > 0.25) & (ranges < scan.range_max))
        hits = to_points(ranges[beams], scan.angle_min + scan.angle_increment * beams)
        for kept, points in ((returns, hits), (people, frame.people), (tracks, frame.tracks)):
            kept.append(rotate(np.reshape(points, (-1, 2)), pose[2]) + pose[:2])
    ids = np.concatenate([frame.ids for frame in frames])
    axes.plot(*np.concatenate(returns).T, ",", color="0.7", zorder=0)
    axes.plot(*np.transpose([frame.pose[:2] for frame in frames]), "k-", lw=1, label="lidar's path")
    colours = {"c": ids % 10, "cmap": "tab10"}
    axes.scatter(*np.concatenate(tracks).T, s=7, **colours, label="tracks, coloured by id")
    if len(labels := np.concatenate(people)):
        axes.plot(*labels.T, "ko", mfc="none", ms=6, mew=0.6, label="labelled people")
    axes.set(title=title, xlabel="x (m)", ylabel="y (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(loc="upper left", fontsize="small")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
    following = play(arguments.folder / UNLABELLED_BAG)
    crowd = play(arguments.folder / LABELLED_BAG)
    print_scores(crowd)
    if arguments.picture:
        figure = Figure(figsize=(12, 6), layout="constrained")
        left, right = figure.subplots(1, 2)
        last = max(index for index, frame in enumerate(crowd) if frame.people)
        draw(left, crowd[last - 200 : last + 1], "Driving among people: 27 s of the bag")
        draw(right, following, "Following a person: no labels")
        figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
