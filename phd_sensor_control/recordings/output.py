"""Output folders, and files that are either whole or absent."""

from __future__ import annotations

import csv
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from ..config import Config, declared_settings, flatten, with_overrides
from ..errors import OutputError
from ..version import __version__

FIGURE_FORMATS = ("png", "svg", "pdf")
Rows = Iterable[Sequence[object]]
_FORMULA = ("=", "+", "-", "@")


def figure_name(stem: str, figure: str) -> str:
    if figure not in FIGURE_FORMATS:
        raise OutputError(f"figure: must be one of {', '.join(FIGURE_FORMATS)}, got {figure!r}")
    return f"{stem}.{figure}"


def claim_folder(path: str | Path, names: Iterable[str], overwrite: bool = False) -> Path:
    """Make the folder ready for files of these names. Nothing else in it is ever touched."""
    folder = Path(path).expanduser()
    earlier = [name for name in names if os.path.lexists(folder / name)]
    if earlier and not overwrite:
        raise OutputError(
            f"{folder} holds earlier results ({', '.join(earlier)}); "
            "choose another --out, or add --overwrite to replace them"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # All go at once, so that an interrupted run leaves no mixture of old and new.
        for name in earlier:
            (folder / name).unlink()
    except OSError as error:
        raise OutputError(f"cannot write to the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise OutputError(f"cannot write to the folder {folder}: Permission denied")
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name to write to, which becomes `path` once the writing has succeeded."""
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def open_csv(path: Path, header: Sequence[str]) -> Iterator[Callable[[Rows], None]]:
    """A function that adds rows. Numbers are written in full, so they read back bit for bit."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        yield lambda rows: writer.writerows([_plain(value) for value in row] for row in rows)


def write_csv(path: Path, header: Sequence[str], rows: Rows) -> None:
    with open_csv(path, header) as add:
        add(rows)


def as_text(value: object) -> object:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA) else value


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps(_plain(content), indent=2, ensure_ascii=False, allow_nan=False)
    with replacing(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def write_summary(folder: Path, config: Config, figures: Mapping[str, Any]) -> dict[str, Any]:
    """Write summary.json: the figures, and what is needed to get them again."""
    provenance = {"seed": config.seed, "version": __version__, "settings": flatten(config)}
    summary: dict[str, Any] = _plain({**figures, **provenance})
    write_json(folder / "summary.json", summary)
    return summary


def write_learned(folder: Path, config: Config, learned: Mapping[str, Mapping[str, float]]) -> None:
    """Write learned.yaml: the configuration with each sensor's learned values in place."""
    changes = {f"sensors.{n}.{key}": v for n, own in learned.items() for key, v in own.items()}
    values = _plain(flatten(with_overrides(config, changes)))
    # ROS cannot type an empty list, so one is written only where it is not the default.
    rules = declared_settings(config.sensors)
    given = {key: value for key, value in values.items() if value != [] or rules[key].default}
    document = {"/**": {"ros__parameters": given}}
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True)
    notes = [f"# Learned: {key} = {values[key]:.4g}\n" for key in changes]
    with replacing(folder / "learned.yaml") as partial:
        partial.write_text("".join(notes) + text, encoding="utf-8")


def _plain(value: Any) -> Any:
    """Built-in types only, with None for a figure that does not exist."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, str) else value
