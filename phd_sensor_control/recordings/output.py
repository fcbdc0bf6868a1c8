"""Output folders, and files that are either whole or absent."""

from __future__ import annotations

import csv
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from ..config import Config, flatten
from ..errors import OutputError
from ..terminal import say, uninterrupted
from ..version import __version__

FIGURE_FORMATS = ("png", "svg", "pdf")
UNFINISHED = "unfinished"
Rows = Iterable[Sequence[object]]
_FORMULA = ("=", "+", "-", "@")


def figure_name(stem: str, figure: str) -> str:
    if figure not in FIGURE_FORMATS:
        raise OutputError(f"figure: must be one of {', '.join(FIGURE_FORMATS)}, got {figure!r}")
    return f"{stem}.{figure}"


def claim_folder(path: str | Path, names: Iterable[str], overwrite: bool = False) -> Path:
    """Where to write files of these names: the folder, or a new one in it if it has some already.

    `settle_folder` then decides between the old and the new. Nothing is deleted before that.
    """
    folder = Path(path).expanduser()
    earlier = [name for name in names if os.path.lexists(folder / name)]
    if earlier and not overwrite:
        raise OutputError(
            f"{folder} holds earlier results ({', '.join(earlier)}); "
            "choose another --out, or add --overwrite to replace them"
        )
    if folders := [name for name in earlier if (folder / name).is_dir()]:
        raise OutputError(f"{folder / folders[0]} is a folder, where a result must go")
    try:
        if earlier:
            return new_folder(folder / UNFINISHED)
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot write to the folder {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise OutputError(f"cannot write to the folder {folder}: Permission denied")
    return folder


def settle_folder(
    claimed: Path,
    path: str | Path,
    names: Iterable[str],
    inputs: Iterable[Path | None],
    complete: bool,
) -> Path:
    """Let a complete run replace the earlier results, but no input. Returns where the run's are."""
    folder = Path(path).expanduser()
    if claimed == folder:
        return folder
    kept = [file for file in inputs if file and file.exists()]
    # All change at once, so that a stop leaves no mixture of old and new.
    with uninterrupted():
        for name in names if complete else ():
            old, new = folder / name, claimed / name
            is_input = old.exists() and any(map(old.samefile, kept))
            if new.exists() and is_input:
                beside = new.rename(next(p for p in _numbered(old) if not os.path.lexists(p)))
                say(f"{old} is an input of this run, so it stays, and the new one is {beside}")
            elif new.exists():
                old.parent.mkdir(exist_ok=True)
                new.replace(old)
            elif not is_input:
                old.unlink(missing_ok=True)
        for empty in (*claimed.iterdir(), claimed):
            with suppress(OSError):
                empty.rmdir()
    if complete or not claimed.exists():
        return folder
    say(f"The run did not finish, so {folder} keeps its earlier results. The new are in {claimed}")
    return claimed


def new_folder(stem: Path) -> Path:
    """The first of stem-1, stem-2 and so on that is free, even if two runs ask at once."""
    stem.parent.mkdir(exist_ok=True)
    names = _numbered(stem)
    while True:
        with suppress(FileExistsError):
            (folder := next(names)).mkdir()
            return folder


def _numbered(path: Path) -> Iterator[Path]:
    return (path.with_stem(f"{path.stem}-{number}") for number in count(1))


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
        yield lambda rows: writer.writerows([plain(value) for value in row] for row in rows)


def write_csv(path: Path, header: Sequence[str], rows: Rows) -> None:
    with open_csv(path, header) as add:
        add(rows)


def as_text(value: object) -> object:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA) else value


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    text = json.dumps(plain(content), indent=2, ensure_ascii=False, allow_nan=False)
    with replacing(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def write_summary(folder: Path, config: Config, figures: Mapping[str, Any]) -> dict[str, Any]:
    """Write summary.json: the figures, and what is needed to get them again."""
    provenance = {"seed": config.seed, "version": __version__, "settings": flatten(config)}
    summary: dict[str, Any] = plain({**figures, **provenance})
    write_json(folder / "summary.json", summary)
    return summary


def plain(value: Any) -> Any:
    """Built-in types only, with None for a figure that does not exist."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, str) else value
