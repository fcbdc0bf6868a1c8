"""Settings given on a command line, and the thread limits. Nothing here loads NumPy."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from typing import Any

from .settings.declaration import ConfigError
from .settings.text import parse_yaml

THREAD_LIMITS = {
    f"{name}_THREADS": "1" for name in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")
}


def limit_threads() -> None:
    """BLAS reads these as NumPy loads. Its idle threads spin, and starve other processes."""
    os.environ.update(THREAD_LIMITS)


def add_set_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=assignment,
        action="append",
        default=[],
        help="change one setting; may be repeated",
    )


def assignment(text: str) -> tuple[str, Any]:
    """The key and the value of a KEY=VALUE argument."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    try:
        return key.lower(), parse_yaml(value) if value.startswith("[") else value
    except ConfigError as error:
        raise argparse.ArgumentTypeError(f"{key}: cannot read the list: {error}") from None


def once_each(pairs: Sequence[tuple[str, Any]], flags: dict[str, Any]) -> dict[str, Any]:
    """KEY=VALUE arguments, joined with those flags for settings that were given."""
    values = {key: value for key, value in flags.items() if value is not None}
    for key, value in pairs:
        if key in values:
            raise ConfigError(f"{key}: is given twice on the command line")
        values[key] = value
    return values
