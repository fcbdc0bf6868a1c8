"""What sim.launch.py and robot.launch.py share."""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_path, get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from ..config import Config, ConfigError, load_parameters, shipped_configs
from ..overrides import assignment, once_each
from ..settings.declaration import Setting, nearest
from ..settings.planning import POLICIES
from ..settings.tracking import FILTERS
from .arguments import parameter_arguments, typed
from .main import CANNOT_START
from .parameter_files import settings_in
from .processes import has_display
from .view.rviz import fitted_view

PACKAGE = "phd_sensor_control"

_LOG_LEVEL = ["--log-level", LaunchConfiguration("log_level")]
_SHORTHANDS = {
    "filter": ("filter.type", f"One of {', '.join(FILTERS)}."),
    "policy": ("planner.policy", f"One of {', '.join(POLICIES)}, or module:name."),
    "seed": ("seed", "Of all random draws."),
    "robots": ("robot.count", "How many robots feed the filter."),
}


def common_arguments(default_config: str = "") -> list[DeclareLaunchArgument]:
    """Without a default, `config` or `params_file` must be given."""
    return [
        argument(
            "config", default_config, f"A YAML file, or one of {', '.join(shipped_configs())}."
        ),
        argument("params_file", "", "A ROS parameter file, whose settings go on top of `config`."),
        argument("log_level", "info", "debug, info, warn, error or fatal."),
        *(
            argument(name, "", f"{description} Empty: as configured.")
            for name, (_, description) in _SHORTHANDS.items()
        ),
        argument("set", "", "Other settings, such as 'planner.alpha=0.9 filter.survival=0.95'."),
        argument("rviz", "true", "Open RViz, if there is a display."),
    ]


def argument(name: str, default: str, description: str) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(name, default_value=default, description=description)


def flag(context: LaunchContext, name: str) -> bool:
    return bool(Setting(False, "", "", bool).parse(name, context.launch_configurations[name]))


def describe(
    path: str,
    arguments: Sequence[DeclareLaunchArgument],
    start: Callable[[LaunchContext], Sequence[Action]],
) -> LaunchDescription:
    """The launch file at `path`. A wrong argument or setting ends it with one line."""

    def run(context: LaunchContext) -> Sequence[Action]:
        try:
            # When another file includes this one, the command line's arguments are that file's.
            if any(Path(word).name == Path(path).name for word in sys.argv):
                _refuse_unknown(context.argv, [declared.name for declared in arguments])
            return start(context)
        except ConfigError as error:
            # Launch logs the message, starts nothing more, and exits with 1.
            raise RuntimeError(str(error)) from None

    return LaunchDescription([*arguments, OpaqueFunction(function=run)])


def _refuse_unknown(typed_arguments: Sequence[str], names: Sequence[str]) -> None:
    for name in (text.partition(":=")[0] for text in typed_arguments):
        if name not in names and not name.startswith("launch-prefix"):
            advice = (
                f"write set:={name}=..."
                if "." in name
                else f"the nearest is {nearest(name, names)}"
            )
            raise ConfigError(f"{name}: no such launch argument; {advice}")


def end_launch(event: ProcessExited, context: LaunchContext) -> Action | None:
    """For the `on_exit` of a node that the others cannot do without."""
    if context.is_shutdown:
        return None
    if event.returncode:
        # Only an exception makes `ros2 launch` exit with 1.
        raise RuntimeError(f"{event.process_name} failed with exit code {event.returncode}")
    return Shutdown(reason=f"{event.process_name} has finished")


def read_arguments(
    context: LaunchContext, overrides: Mapping[str, Any] | None = None
) -> tuple[Config, dict[str, Any]]:
    """The checked configuration, and the parameters that give a node the same one."""
    given = context.launch_configurations
    texts = re.split(r"\s+(?=[\w.]+\s*=)", given["set"].strip())
    try:
        pairs = [assignment(text) for text in texts if text]
    except argparse.ArgumentTypeError as error:
        raise ConfigError(f"set: {error}") from None
    flags = {key: given[name] or None for name, (key, _) in _SHORTHANDS.items()}
    in_file = settings_in(given["params_file"]) if given["params_file"] else {}
    source = given["config"] or in_file.get("config", "")
    if not (source or in_file):
        raise ConfigError(f"config: give a YAML file, or one of {', '.join(shipped_configs())}")
    values = {**in_file, **once_each(pairs, flags), **(overrides or {}), "config": source}
    config = load_parameters(values)
    # ROS cannot read an empty text.
    return config, {
        key: value for key, value in typed(values, config).items() if key != "config" or source
    }


def node(
    name: str, parameters: Mapping[str, Any], ros_arguments: Sequence[str] = (), **options: Any
) -> Node:
    """One of this package's nodes: `filter`, `planner`, and so on."""
    return Node(
        package=PACKAGE,
        executable=f"{name}_node",
        ros_arguments=[*parameter_arguments(parameters), *ros_arguments, *_LOG_LEVEL],
        **{"output": "screen", **options},
    )


def end_if_refused(event: ProcessExited, context: LaunchContext) -> Action | None:
    """For a node that is respawned. One that cannot start would be respawned for ever."""
    return end_launch(event, context) if event.returncode == CANNOT_START else None


def why_no_rviz(context: LaunchContext) -> str:
    """Empty if RViz will open."""
    if not flag(context, "rviz"):
        return "rviz is false"
    if not has_display():
        return "there is no display"
    return "" if "rviz2" in get_packages_with_prefixes() else "rviz2 is not installed"


def viewer(
    context: LaunchContext,
    config: Config,
    parameters: Mapping[str, Any],
    view: str,
    ros_arguments: Sequence[str] = (),
) -> list[Action]:
    """The marker node, which is idle until someone looks, and RViz with a view from rviz/."""
    markers = node("markers", {**parameters, "use_sim_time": False}, ros_arguments)
    if reason := why_no_rviz(context):
        return [markers, LogInfo(msg=f"Running headless, without RViz: {reason}.")]
    folder = tempfile.TemporaryDirectory(prefix="phd_rviz_")
    path = Path(folder.name, f"{view}.rviz")
    shipped = get_package_share_path(PACKAGE) / "rviz" / path.name
    given = context.launch_configurations
    namespace = given["namespace"] or given.get("ros_namespace", "")
    path.write_text(fitted_view(shipped, config, namespace), encoding="utf-8")
    clock = parameter_arguments({"use_sim_time": parameters.get("use_sim_time", False)})
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(path)],
        ros_arguments=[*clock, *ros_arguments],
    )
    tidy = OnProcessExit(target_action=rviz, on_exit=lambda *_: folder.cleanup())
    return [markers, rviz, RegisterEventHandler(tidy)]
