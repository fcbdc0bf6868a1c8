"""ROS applies a parameter file only to the nodes that it names, and says nothing about the rest."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..config import is_ours, read_yaml
from ..settings.declaration import ConfigError
from ..settings.text import parse_yaml

_OUR_NODES = r"(\*|(^|[./])phd_(filter|planner|follower|markers|simulator))$"


def unused_files(arguments: Sequence[str], node: str) -> list[str]:
    """The files on a command line that hold nothing for the node of this full name.

    One that names this node, but in another namespace, is a mistake and raises ConfigError.
    """
    unused, name = [], node.rpartition("/")[2]
    for path in (path for flag, path in pairwise(arguments) if flag == "--params-file"):
        try:
            owners = sorted(_owners(Path(path).read_text(encoding="utf-8-sig")))
        except (ValueError, OSError):
            continue  # ROS has read it, and it is ROS's reading that counts.
        namesakes = [owner for owner in owners if owner.endswith(f"/{name}")]
        if namesakes and not any(_matches(owner, node) for owner in namesakes):
            raise ConfigError(
                f"{path}: its settings are for {namesakes[0]}, and this node is {node}; "
                "put them under '/**:'"
            )
        if not any(_matches(owner, node) for owner in owners):
            unused.append(path)
    return unused


def settings_in(path: str) -> dict[str, Any]:
    """What a file that may serve a whole robot holds for any of our nodes. They all share it."""
    try:
        written = read_yaml(Path(path).expanduser())
    except (ValueError, OSError) as error:
        raise ConfigError(f"params_file: {path}: {error}") from None
    values: dict[str, Any] = {}
    for full_key, value in written.items() if isinstance(written, dict) else ():
        owner, _, key = full_key.partition(".ros__parameters.")
        is_set = re.search(_OUR_NODES, owner) and is_ours(key) and value not in (None, "")
        if is_set and values.setdefault(key, value) != value:
            raise ConfigError(f"params_file: {key} has two values, and all nodes share it")
    return values


def _owners(text: str) -> set[str]:
    """The full names, perhaps with wildcards, of the nodes that a file speaks to."""
    keys = (key.partition(".ros__parameters")[0] for key in parse_yaml(text) or ())
    return {"/" + "/".join(re.findall(r"[^./]+", key)) for key in keys}


def _matches(owner: str, node: str) -> bool:
    pattern = re.escape(owner).replace(r"/\*\*", r"(/\w+)*").replace(r"/\*", r"/\w+")
    return bool(re.fullmatch(pattern, node, re.IGNORECASE))
