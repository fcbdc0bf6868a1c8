"""The `phd-sensor-control` command: `replay`, `experiment` and `settings`."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import yaml

from . import __version__
from .config import ConfigError, load_config, shipped_configs
from .errors import OutputError, RecordingError, WorkerError
from .settings.planning import POLICIES
from .settings.tracking import FILTERS

_PAPER_POLICIES = ("renyi", "kl", "pent", "random")
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_FAILED, _REFUSED, _INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # BLAS reads these as it loads, which is why the commands import NumPy only after this line.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    # A shell starts a background job with SIGINT ignored, so that one is set too.
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = {stop: signal.signal(stop, signal.default_int_handler) for stop in stops}
    try:
        return _run(options)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)


def _run(options: argparse.Namespace) -> int:
    try:
        return int(options.command(options))
    except (ConfigError, RecordingError, OutputError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _REFUSED
    except (WorkerError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _FAILED


def _replay(options: argparse.Namespace) -> int:
    from .evaluation.replay import replay
    from .evaluation.run_report import describe

    flags = {"seed": options.seed, "filter.type": options.filter}
    config = load_config(options.config, once_each(options.set, flags))
    summary = replay(
        options.recording, config, options.out, overwrite=options.overwrite, animate=options.gif
    )
    return _finish(describe(summary), summary["complete"], options.out)


def _experiment(options: argparse.Namespace) -> int:
    from .evaluation.experiment import experiment
    from .evaluation.experiment_report import describe

    fixed = once_each(options.set, {"seed": options.seed, "world.steps": options.steps})
    flags = {"filter.type": options.filter, "planner.policy": options.policy}
    sweeps = once_each(options.sweep, flags)
    once_each([*fixed.items(), *sweeps.items()], {})
    if "planner.policy" not in fixed:
        sweeps.setdefault("planner.policy", _PAPER_POLICIES)
    summary = experiment(
        load_config(options.config, fixed),
        sweeps,
        options.runs,
        options.out,
        jobs=options.jobs,
        scheduler=options.scheduler,
        overwrite=options.overwrite,
    )
    return _finish(describe(summary), summary["complete"], options.out)


def _settings(_: argparse.Namespace) -> int:
    from .evaluation.settings_page import settings_page

    print(settings_page(), end="")
    return 0


def _finish(description: str, complete: bool, out: str) -> int:
    print(f"{description}\n\nResults are in {out}")
    return 0 if complete else _INTERRUPTED


def once_each(pairs: Sequence[tuple[str, Any]], flags: dict[str, Any]) -> dict[str, Any]:
    """KEY=VALUE arguments, joined with those flags for settings that were given."""
    values = {key: value for key, value in flags.items() if value is not None}
    for key, value in pairs:
        if key in values:
            raise ConfigError(f"{key}: is given twice on the command line")
        values[key] = value
    return values


def assignment(text: str) -> tuple[str, Any]:
    """The key and the value of a KEY=VALUE argument."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    try:
        # Values stay text, and each setting reads its own as the type that it declares.
        return key.lower(), yaml.load(value, yaml.BaseLoader) if value.startswith("[") else value
    except yaml.YAMLError:
        raise argparse.ArgumentTypeError(f"{key}: cannot read {value} as a list") from None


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

    replay = add_command("replay", _replay, "Track a recording; score it if it has a truth file.")
    replay.add_argument("recording", help="a folder with poses.csv and detections.csv")
    _add_shared_options(replay)
    replay.add_argument("--filter", metavar="F", help=", ".join(FILTERS))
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
    add("--overwrite", action="store_true", help="replace earlier results in that folder")
    add("--seed", metavar="S", help="(default: as configured)")
    add_set_option(parser)


def add_set_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=assignment,
        action="append",
        default=[],
        help="change one setting; may be repeated",
    )


if __name__ == "__main__":
    sys.exit(main())
