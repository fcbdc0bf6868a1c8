"""The `phd-sensor-control` command: `replay`, `experiment` and `settings`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from .config import ConfigError, declared_settings, load_config, shipped_configs
from .errors import OutputError, RecordingError, WorkerError
from .overrides import add_set_option, assignment, limit_threads, once_each
from .recordings.output import FIGURE_FORMATS
from .settings.page import settings_page
from .settings.planning import POLICIES
from .settings.tracking import FILTERS
from .terminal import handling, interrupt, say, stop_signals
from .version import __version__

_PAPER_POLICIES = ("renyi", "kl", "pent", "random")
_FAILED, _REFUSED, _INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    limit_threads()  # The commands import NumPy after this, and after any quick refusal.
    with handling(stop_signals(), interrupt):
        try:
            return _run(options)
        except KeyboardInterrupt:
            say("Interrupted.")
            return _INTERRUPTED


def _run(options: argparse.Namespace) -> int:
    try:
        return int(options.command(options))
    except (ConfigError, RecordingError, OutputError) as error:
        say(f"error: {error}")
        return _REFUSED
    except (WorkerError, OSError) as error:
        say(f"error: {error}")
        return _FAILED
    except MemoryError as error:
        say(f"error: out of memory. {error}")
        return _FAILED


def _replay(options: argparse.Namespace) -> int:
    flags = {"seed": options.seed, "filter.type": options.filter}
    config = load_config(options.config, once_each(options.set, flags))

    from .evaluation.replay import replay
    from .evaluation.run_report import describe

    summary = replay(
        options.recording,
        config,
        options.out,
        truth=options.truth,
        overwrite=options.overwrite,
        animate=options.gif,
        figure=options.figure,
    )
    return _finish(describe(summary), summary)


def _experiment(options: argparse.Namespace) -> int:
    fixed = once_each(options.set, {"seed": options.seed, "world.steps": options.steps})
    flags = {"filter.type": options.filter, "planner.policy": options.policy}
    sweeps = once_each(options.sweep, flags)
    once_each([*fixed.items(), *sweeps.items()], {})
    if "planner.policy" not in fixed:
        sweeps.setdefault("planner.policy", _PAPER_POLICIES)
    config = load_config(options.config, fixed)

    from .evaluation.experiment import experiment
    from .evaluation.experiment_report import describe

    summary = experiment(
        config,
        sweeps,
        options.runs,
        options.out,
        jobs=options.jobs,
        scheduler=options.scheduler,
        overwrite=options.overwrite,
        figure=options.figure,
    )
    return _finish(describe(summary), summary)


def _settings(_: argparse.Namespace) -> int:
    print(settings_page(declared_settings()), end="")
    return 0


def _finish(description: str, summary: dict[str, Any]) -> int:
    say(f"{description}\n\nResults are in {summary['folder']}", sys.stdout)
    return 0 if summary["complete"] else _INTERRUPTED


def _sweep(text: str) -> tuple[str, Any]:
    key, _, values = text.partition("=")
    if not values.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=A,B,...")
    return assignment(f"{key}=[{values}]")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="phd-sensor-control",
        description="Find and follow an unknown number of moving targets with a range sensor.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, command: Any, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.set_defaults(command=command)
        return added

    replay = add_command("replay", _replay, "Track a bag or a recording, and score the tracks.")
    replay.add_argument(
        "recording",
        metavar="BAG|RECORDING",
        help="a ROS 1 or ROS 2 bag, or a folder with detections.csv and perhaps poses.csv",
    )
    _add_shared_options(replay)
    replay.add_argument("--filter", metavar="F", help=", ".join(FILTERS))
    replay.add_argument(
        "--truth",
        metavar="FILE",
        help="score against this CSV file of time,id,x,y (default: the recording's truth.csv)",
    )
    replay.add_argument("--gif", action="store_true", help="also write an animation")

    experiment = add_command(
        "experiment", _experiment, "Compare filters, policies and settings over simulated runs."
    )
    _add_shared_options(experiment)
    add = experiment.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--filter", metavar="F", **several, help=f"{', '.join(FILTERS)} (default: as configured)")
    add(
        "--policy",
        metavar="P",
        **several,
        help=f"{', '.join(POLICIES)} or module:name (default: {' '.join(_PAPER_POLICIES)})",
    )
    add(
        "--sweep",
        metavar="KEY=A,B,...",
        type=_sweep,
        action="append",
        default=[],
        help="try each of these values of a setting; may be repeated",
    )
    add("--runs", metavar="N", type=_positive, default=200, help="of each variant (default: 200)")
    add("--steps", metavar="N", help="in each run (default: world.steps)")
    where = experiment.add_mutually_exclusive_group().add_argument
    where("--jobs", metavar="J", type=_positive, help="processes (default: one for each core)")
    where("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")

    add_command("settings", _settings, "Print the reference of all settings.")
    return parser


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    names = ", ".join(shipped_configs())
    add("--config", metavar="NAME|FILE", required=True, help=f"a YAML file, or one of {names}")
    add("--out", metavar="DIR", required=True, help="the folder for the results")
    add("--overwrite", action="store_true", help="on success, replace earlier results there")
    add("--seed", metavar="S", help="(default: as configured)")
    add("--figure", choices=FIGURE_FORMATS, default="png", help="its format (default: png)")
    add_set_option(parser)


if __name__ == "__main__":
    sys.exit(main())
