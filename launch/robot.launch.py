"""Track targets on a real robot. It moves only with drive:=true, or once the service is called."""

from launch import LaunchDescription

from phd_sensor_control.ros.launching import (
    argument,
    checked,
    common_arguments,
    flag,
    node,
    read_arguments,
    viewer,
)


def start_nodes(context):
    config, parameters = read_arguments(context, {"use_sim_time": flag(context, "use_sim_time")})
    remaps = ["-r", f"__ns:=/{context.launch_configurations['namespace'].strip('/')}"]
    if not context.launch_configurations["namespace"]:
        remaps = []  # An including launch file may have pushed one.
    if flag(context, "namespaced_tf"):
        remaps += ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
    return [
        node("filter", parameters, remaps, respawn=True, respawn_delay=1.0),
        # Not respawned: with drive:=true it would undo a pause that was asked for since.
        node("planner", {**parameters, "drive": flag(context, "drive")}, remaps),
        node("follower", parameters, remaps, respawn=True, respawn_delay=1.0),
        *viewer(context, config, parameters, "robot", remaps),
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            *common_arguments(),
            argument("drive", "false", "Move the robot from the start."),
            argument("use_sim_time", "false", "Follow /clock, for a bag or a simulator."),
            argument("namespace", "", "Of the nodes and all their topics."),
            argument("namespaced_tf", "false", "Read NAMESPACE/tf, as a namespaced Nav2 does."),
            checked(start_nodes),
        ]
    )
