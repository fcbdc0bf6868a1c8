"""Keeps each finished run of an experiment on disk, so that none is ever repeated."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..config import flatten
from ..errors import OutputError
from ..recordings.output import claim_folder, replacing, write_json
from .trial import Trial, code_fingerprint
from .variants import Variant

_PLAN = "runs/plan.json"
_RESULTS = ("steps.csv", "summary.json", "ospa.png")
_TRIALS = "runs/????????????????-*.npz"


class RunStore:
    """Takes up an earlier experiment in the folder only if this one includes all of it."""

    def __init__(
        self, out: str | Path, variants: Sequence[Variant], runs: int, overwrite: bool
    ) -> None:
        folder = Path(out).expanduser()
        settings = [flatten(variant.config) for variant in variants]
        self._keys = [
            hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
            for values in settings
        ]
        plan = {"code": code_fingerprint(), "runs": runs, "variants": settings}
        stored = [str(path.relative_to(folder)) for path in folder.glob(_TRIALS)]
        if stored and not overwrite:
            conflict = _conflict(folder / _PLAN, plan)
            if conflict:
                raise OutputError(
                    f"{folder} holds earlier results that this experiment cannot resume: "
                    f"{conflict}. Choose another --out, or add --overwrite to replace them"
                )
            self.folder = claim_folder(folder, ())
        else:
            self.folder = claim_folder(folder, [*_RESULTS, *stored], overwrite)
        (self.folder / _PLAN).parent.mkdir(exist_ok=True)
        write_json(self.folder / _PLAN, plan)

    def load(self, variant: int, run: int) -> Trial | None:
        """None for a run that is still to do, or whose file a power cut has torn."""
        try:
            with self._path(variant, run).open("rb") as stream:
                return dict(np.load(stream))
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            return None

    def save(self, variant: int, run: int, trial: Trial) -> None:
        arrays: dict[str, Any] = trial
        with replacing(self._path(variant, run)) as partial:
            np.savez_compressed(partial, **arrays)

    def _path(self, variant: int, run: int) -> Path:
        return self.folder / "runs" / f"{self._keys[variant]}-{run}.npz"


def _conflict(path: Path, plan: dict[str, Any]) -> str:
    """Why the plan in this file is no part of the new one; empty if it is."""
    try:
        earlier = json.loads(path.read_text(encoding="utf-8"))
        code, runs, variants = (earlier[key] for key in ("code", "runs", "variants"))
    except (OSError, ValueError, KeyError):
        return f"{_PLAN} is missing or damaged"
    for old in variants:
        if old not in plan["variants"]:
            changes = [
                [
                    f"{key} was {old.get(key)} and is now {new.get(key)}"
                    for key in {**old, **new}
                    if old.get(key) != new.get(key)
                ]
                for new in plan["variants"]
            ]
            return "; ".join(min(changes, key=len)[:5])
    if runs > plan["runs"]:
        return f"it had {runs} runs and this has {plan['runs']}"
    if code != plan["code"]:
        return "the package's code has changed since"
    return ""
