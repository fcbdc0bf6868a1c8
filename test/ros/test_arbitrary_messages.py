"""Whatever values stand in the messages that they read, the planner and follower live."""

import array
import copy
import math

import numpy as np
import pytest
from driven_robot import Robot
from geometry_msgs.msg import PointStamped, Twist
from nav_msgs.msg import Path
from phd_sensor_control.msg import Coverage, Decision, Intensity, SensorMounts, Track
from phd_sensor_control.srv import SetTask
from rig import AREA, values

from phd_sensor_control.ros import topics
from phd_sensor_control.ros.conversions import from_stamp, to_header

FLOATS = [0.0, -1.0, 0.5, 1e-300, 1e7, 1e30, -1e300, math.nan, math.inf]
WHOLE = [0, 1, 2, 3, 200]
TEXTS = ["", "map", "main", "search", "follow", "lmb", "ü" * 300]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def spoil(message, rng):
    """Give one field, at any depth, an arbitrary value of its type."""
    name = rng.choice(list(message.get_fields_and_field_types()))
    value = getattr(message, name)
    if isinstance(value, array.array | np.ndarray | list):
        if not isinstance(value, np.ndarray) and (rng.random() < 0.3 or not len(value)):
            setattr(message, name, (value * 2)[: rng.integers(2 * len(value) + 1)])
        elif isinstance(value, list):
            spoil(value[rng.integers(len(value))], rng)
        else:
            kept = FLOATS if np.asarray(value).dtype.kind == "f" else WHOLE
            value[rng.integers(len(value))] = kept[rng.integers(len(kept))]
    elif hasattr(value, "get_fields_and_field_types"):
        spoil(value, rng)
    else:
        kept = {float: FLOATS, int: WHOLE, str: TEXTS, bool: [False, True]}[type(value)]
        setattr(message, name, kept[rng.integers(len(kept))])
    return message


@pytest.mark.parametrize(("base", "seed"), [("cmd_vel", 0), ("goal_pose", 1)])
def test_arbitrary_values_end_no_node_and_no_command_breaks_the_limits(rig, base, seed):
    rng = np.random.default_rng(seed)
    sensor = {"sensors.main.bearings": True, "sensors.main.returns": "nearest"}
    robot = Robot(rig, base, {**AREA, **sensor, "planner.replan_period": 0.1})
    kinds = {
        "intensity": Intensity,
        "decision": Decision,
        "planned_route": Path,
        "coverage": Coverage,
    }
    heard = {topic: rig.record(kind, topic) for topic, kind in kinds.items()}
    robot.ranges, robot.bearings = [2.5], [0.0]
    robot.set_off()
    robot.until(lambda: all(heard.values()) and heard["intensity"][-1].tracks)
    examples = {topic: messages[-1] for topic, messages in heard.items()}
    examples["task_point"] = PointStamped(header=to_header(0.0, "map"))
    if base == "goal_pose":
        examples |= {"plan": examples.pop("planned_route"), "cmd_vel": Twist()}
    for _ in range(100):
        robot.tick()
        for topic, example in examples.items():
            message = copy.deepcopy(example)
            if hasattr(message, "header"):
                message.header = to_header(rig.time, "map")
            rig.publish(topic, spoil(message, rng), topics.LATCHED)
        rig.spin(0.02)
    for _ in range(20):
        task = spoil(SetTask.Request(kind="search", polygon=[0.0, 0.0, 5.0, 0.0, 5.0, 5.0]), rng)
        fields = {name: getattr(task, name) for name in task.get_fields_and_field_types()}
        rig.call(SetTask, "phd_planner/set_task", **fields)
        robot.tick()

    assert rig.call(SetTask, "phd_planner/set_task", kind="search").success
    robot.drive(False)
    # The record of commands lags after such a flood, and an old stop in it is not this one.
    robot.until(lambda: robot.decisions[-1].state == Decision.PAUSED)
    rig.linger(1.0, robot.tick)
    robot.assert_stops()
    robot.set_off()
    if base == "cmd_vel":
        assert all(0 <= c.linear.x <= 0.2 and abs(c.angular.z) <= 1 for c in robot.commands)


def test_the_planner_counts_malformed_intensities_and_plans_on(rig):
    robot = Robot(rig, "goal_pose")
    intensities = rig.record(Intensity, "intensity")
    robot.set_off()
    faults = [
        {"weights": [math.nan], "group_sizes": [1]},
        {"weights": [1.0], "group_sizes": [1]},
        {"group_sizes": [-1, 1]},
        {"states": [0.0] * 200, "weights": [1e7] * 50, "group_sizes": [50]},
        {"dimension": 3},
        {"filter": "lmb"},
        {"tracks": [Track(state=[1.0], covariance=[1.0])]},
        {"undetected_columns": 0},
        {"undetected_resolution": 0.0},
        {"last_scans": []},
        {"mounts": [SensorMounts(sensor="main", poses=[1.0])]},
    ]
    # The topic keeps only its newest message, so each is sent once the last has been counted.
    planner = robot.nodes["planner"]
    rig.remove(robot.nodes["filter"])
    for count, fault in enumerate(faults, 1):
        message = copy.deepcopy(intensities[0])
        message.header = to_header(rig.time, "map")
        for name, value in fault.items():
            setattr(message, name, value)
        rig.publish("intensity", message, topics.LATCHED)
        rig.wait(lambda count=count: planner.drops.counts["malformed"] == count)
    assert values(rig.status("phd_planner: planner"))["dropped: malformed"] == str(len(faults))
    rig.add(type(robot.nodes["filter"])())
    stamp = rig.time
    robot.until(lambda: from_stamp(robot.decisions[-1].header.stamp) > stamp and robot.is_moving())
