"""Output folders, and files that are either whole or absent."""

from __future__ import annotations

import csv
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import __version__
from ..config import Config, flatten
from ..errors import OutputError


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


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers are written in full, so that they read back bit for bit."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_plain(value) for value in row] for row in rows)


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
    return value
