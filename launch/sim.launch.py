"""The whole loop in simulation: simulator, filter, planner, follower and RViz."""

from __future__ import annotations

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import LogInfo
from launch.events.process import ProcessExited

from phd_sensor_control.ros import launching
from phd_sensor_control.ros.processes import has_display
from phd_sensor_control.ros.simulator.setup import (
    claim_results_folder,
    onlooker_arguments,
    robot_nodes,
    simulation_overrides,
)
from phd_sensor_control.settings.declaration import Setting

_STEPS = Setting(0, "", "End after this many scan periods. 0: never.", int, minimum=0)
_TIME_TO_DRAW = "120"  # s that the simulator may take over its pictures after Ctrl-C


def generate_launch_description() -> LaunchDescription:
    return launching.describe(
        __file__,
        [
            *launching.common_arguments("default"),
            launching.argument("gazebo", "false", "Let Gazebo own the clock and the robots."),
            launching.argument("gui", "true", "Open Gazebo's window, if there is a display."),
            launching.argument("lidar", "false", "Make every sensor a lidar."),
            launching.argument("steps", "0", _STEPS.description),
            launching.argument("out", "", "A folder for the recording, scores and pictures."),
            launching.argument("overwrite", "false", "On success, replace earlier results there."),
            launching.argument(
                "namespace", "sim", "Holds every topic, so no real robot hears one."
            ),
        ],
        _actions,
    )


def _actions(context: LaunchContext) -> list[Action]:
    given, gazebo = context.launch_configurations, launching.flag(context, "gazebo")
    config, _ = launching.read_arguments(context)
    overrides = simulation_overrides(config, gazebo, launching.flag(context, "lidar"))
    config, parameters = launching.read_arguments(context, overrides)
    isolated = onlooker_arguments(config, given["namespace"])
    gui = launching.flag(context, "gui") and has_display()
    steps = _STEPS.parse("steps", given["steps"])
    out = given["out"]
    claimed = claim_results_folder(out, launching.flag(context, "overwrite")) if out else None

    def end_simulation(event: ProcessExited, context: LaunchContext) -> Action | None:
        if claimed:
            # Matplotlib takes a second to load, and most runs draw nothing.
            from phd_sensor_control.evaluation.run_report import settle_sim

            settle_sim(claimed, out, config)
        return launching.end_launch(event, context)

    own = {
        "use_sim_time": False,
        "steps": steps,
        "out": str(claimed or ""),
        "gazebo": ("gui" if gui else "headless") if gazebo else "none",
        "await_viewer": not launching.why_no_rviz(context),
    }
    end_all = launching.end_launch
    view = "paper" if config.robot.motion == "jump" else "room"
    return [
        *([LogInfo(msg="Gazebo runs headless.")] if gazebo and not gui else []),
        launching.node(
            "simulator",
            parameters | own,
            isolated,
            on_exit=end_simulation,
            sigterm_timeout=_TIME_TO_DRAW,
        ),
        # In an endless run, a node may be killed and started again by hand.
        *(
            launching.node(name, parameters | extra, remaps, on_exit=end_all if steps else None)
            for name, extra, remaps in robot_nodes(config, given["namespace"])
        ),
        *launching.viewer(context, config, parameters, view, isolated),
    ]
