"""`./run.sh sim`: one simulated run through the real nodes, with its results in a folder."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import shutil
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config import Config, ConfigError, load_config, shipped_configs, with_overrides
from ..errors import OutputError
from ..overrides import add_set_option, once_each
from ..recordings.output import claim_folder, new_folder
from ..settings.planning import POLICIES
from ..settings.tracking import FILTERS
from ..terminal import say, stop_signals
from . import processes
from .arguments import parameter_arguments, typed

_FAILED, _REFUSED, _INTERRUPTED = 1, 2, 130
_TIME_TO_DRAW = 150.0  # s


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # Until a node is started, Ctrl-C has nothing to tidy. The slow imports wait until after this.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from ..evaluation.run_report import SIM_FILES, settle_sim
    from .simulator.setup import onlooker_arguments, robot_nodes

    can_launch = bool(shutil.which("ros2") and importlib.util.find_spec("launch_ros"))
    windows = processes.has_display() and not options.headless
    rviz = windows and can_launch and bool(shutil.which("rviz2"))
    try:
        config, settings = _configure(options, is_watched=rviz)
        out = options.out or new_folder(Path("out", "sim"))
        folder = claim_folder(out, SIM_FILES, options.overwrite)
    except (ConfigError, OutputError, OSError) as error:
        say(f"error: {error}")
        return _REFUSED

    is_endless = options.steps is None and (rviz or (windows and options.gazebo))
    steps = 0 if is_endless else config.world.steps
    # Its own namespace keeps this run apart from any other on the machine.
    namespace = f"sim_{os.getpid()}"
    say(
        f"Running {options.config}, seed {config.seed}, "
        f"{'until Ctrl-C' if is_endless else f'for {steps} steps'}; topics are under /{namespace}.",
        sys.stdout,
    )
    if can_launch:
        given = {
            "config": options.config,
            "set": " ".join(f"{key}={_as_text(value)}" for key, value in settings.items()),
            "steps": steps,
            "out": folder,
            "rviz": windows,
            "gazebo": options.gazebo,
            "gui": windows,
            "namespace": namespace,
        }
        words = [f"{name}:={value}" for name, value in given.items()]
        commands = [["ros2", "launch", "phd_sensor_control", "sim.launch.py", *words]]
    else:
        if not options.headless:
            say("Running headless: RViz needs an installed ROS 2.", sys.stdout)
        gazebo = ("gui" if windows else "headless") if options.gazebo else "none"
        own = {"use_sim_time": False, "steps": steps, "out": str(folder), "gazebo": gazebo}
        simulator = ("simulator", own, onlooker_arguments(config, namespace))
        commands = [
            _node_command(name, {"config": options.config, **settings, **extra}, remaps)
            for name, extra, remaps in (simulator, *robot_nodes(config, namespace))
        ]
    is_interrupted = _supervise(commands)
    if settle_sim(folder, out, config):
        return 0
    if is_interrupted:
        return _INTERRUPTED
    say("error: a node ended before the run did; its message is above")
    return _FAILED


def _configure(options: argparse.Namespace, is_watched: bool) -> tuple[Config, dict[str, Any]]:
    from .simulator.setup import simulation_overrides

    flags = {
        "seed": options.seed,
        "world.steps": options.steps,
        "filter.type": options.filter,
        "planner.policy": options.policy,
        "robot.count": options.robots,
    }
    settings = once_each(options.set, flags)
    has_peers = load_config(options.config, settings).team.has_peers
    in_real_time = is_watched or options.gazebo or has_peers
    if not in_real_time and settings.get("simulator.lockstep") is None:
        settings = {"simulator.lockstep": True, "simulator.speed": 0, **settings}
    config = load_config(options.config, settings)
    settings |= simulation_overrides(config, options.gazebo, options.lidar)
    config = with_overrides(config, settings)
    return config, typed(settings, config)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _node_command(name: str, parameters: Mapping[str, Any], remaps: Sequence[str]) -> list[str]:
    ros_arguments = [*parameter_arguments(parameters), *remaps]
    return [sys.executable, "-m", "phd_sensor_control.ros", name, "--ros-args", *ros_arguments]


def _supervise(commands: Sequence[Sequence[str]]) -> bool:
    """Run the commands until one ends, then end the rest. Returns whether a signal came first."""
    interrupted = threading.Event()
    for number in stop_signals():
        signal.signal(number, lambda *_: interrupted.set())
    environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "{message}", **os.environ}
    running = [processes.start(command, env=environment) for command in commands]
    while all(process.poll() is None for process in running) and not interrupted.wait(0.1):
        pass
    processes.stop(running, _TIME_TO_DRAW)
    return interrupted.is_set()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run.sh sim",
        description="Run the simulator, filter and planner as ROS 2 nodes, and keep the results.",
    )
    add, names = parser.add_argument, ", ".join(shipped_configs())
    add("--config", metavar="NAME|FILE", default="default", help=f"a YAML file, or one of {names}")
    add("--headless", action="store_true", help="open no window, and run at full speed")
    add("--steps", metavar="N", help="(default: world.steps, or with a window until Ctrl-C)")
    add("--seed", metavar="S", help="(default: as configured)")
    add("--out", metavar="DIR", help="the folder for the results (default: a new out/sim-N)")
    add("--overwrite", action="store_true", help="on success, replace earlier results there")
    add("--filter", metavar="F", help=", ".join(FILTERS))
    add("--policy", metavar="P", help=f"{', '.join(POLICIES)} or module:name")
    add("--robots", metavar="N", help="how many feed the filter")
    add("--gazebo", action="store_true", help="let Gazebo own the clock and the robots")
    add("--lidar", action="store_true", help="make every sensor a lidar")
    add_set_option(parser)
    return parser


if __name__ == "__main__":
    sys.exit(main())
