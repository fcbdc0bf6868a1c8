"""Track targets on a real robot. It moves only with drive:=true, or once the service is called."""

from phd_sensor_control.config import ConfigError
from phd_sensor_control.ros.arguments import namespace_arguments
from phd_sensor_control.ros.launching import (
    argument,
    common_arguments,
    describe,
    end_if_refused,
    flag,
    node,
    read_arguments,
    viewer,
)
from phd_sensor_control.sensing.units import NO_ROBOT, has_robot

RESPAWN = {"respawn": True, "respawn_delay": 1.0, "on_exit": end_if_refused}


def start_nodes(context):
    config, parameters = read_arguments(context, {"use_sim_time": flag(context, "use_sim_time")})
    namespace = context.launch_configurations["namespace"]
    # Without one, an including launch file may have pushed its own.
    remaps = namespace_arguments(namespace) if namespace else []
    if flag(context, "namespaced_tf"):
        remaps += ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
    if flag(context, "drive") and not has_robot(config):
        raise ConfigError(f"drive: {NO_ROBOT}")
    driving = [
        # Not respawned: with drive:=true it would undo a pause that was asked for since.
        node(
            "planner",
            {**parameters, "drive": flag(context, "drive")},
            remaps,
            on_exit=end_if_refused,
        ),
        node("follower", parameters, remaps, **RESPAWN),
    ]
    return [
        node("filter", parameters, remaps, **RESPAWN),
        *(driving if has_robot(config) else []),
        *viewer(context, config, parameters, "robot", remaps),
    ]


def generate_launch_description():
    return describe(
        __file__,
        [
            *common_arguments(),
            argument("drive", "false", "Move the robot from the start."),
            argument("use_sim_time", "false", "Follow /clock, for a bag or a simulator."),
            argument("namespace", "", "The namespace of the nodes and all their topics."),
            argument("namespaced_tf", "false", "Read NAMESPACE/tf, as a namespaced Nav2 does."),
        ],
        start_nodes,
    )
