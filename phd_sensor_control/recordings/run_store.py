"""Keeps each finished run of an experiment on disk, so that none is ever repeated."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..errors import OutputError
from ..fingerprints import changed, digest, package_fingerprint
from ..models.geometry import Array
from .output import UNFINISHED, claim_folder, replacing, settle_folder, write_json

_PLAN = "runs/plan.json"
_TRIALS = "runs/????????????????-*.npz"
_CHOICES = {"filter.type", "planner.policy"}

Settings = Mapping[str, Any]


class RunStore:
    """Takes up an earlier experiment in the folder only if this one includes all of it.

    With `overwrite` it takes up only a replacement that was left unfinished.
    """

    def __init__(
        self,
        out: str | Path,
        results: Sequence[str],
        variants: Sequence[Settings],
        own_code: Mapping[str, str],
        runs: int,
        overwrite: bool,
    ) -> None:
        """`results` names the files that the experiment will write beside its runs."""
        self._out = folder = Path(out).expanduser()
        self._results = results
        self._keys = [digest(json.dumps(values, sort_keys=True).encode()) for values in variants]
        plan = {"code": package_fingerprint(), "own_code": own_code, "runs": runs}
        stored, begun = _stored(folder), sorted(folder.glob(f"{UNFINISHED}-*"))
        if overwrite and (same := [own for own in begun if not _conflict(own, plan, variants)]):
            self.folder = same[-1]
        elif overwrite or not stored:
            self.folder = claim_folder(folder, [*results, *stored], overwrite)
        elif conflict := _conflict(folder, plan, variants):
            raise OutputError(
                f"{folder} holds earlier results that this experiment cannot resume: "
                f"{conflict}. Choose another --out, or add --overwrite to replace them"
            )
        else:
            self.folder = claim_folder(folder, ())
        (self.folder / _PLAN).parent.mkdir(exist_ok=True)
        write_json(self.folder / _PLAN, {**plan, "variants": variants})

    def load(self, variant: int, run: int) -> dict[str, Array] | None:
        """None for a run that is still to do, or whose file a power cut has torn."""
        try:
            with self._path(variant, run).open("rb") as stream:
                return dict(np.load(stream))
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            return None

    def save(self, variant: int, run: int, arrays: Mapping[str, Any]) -> None:
        with replacing(self._path(variant, run)) as partial:
            np.savez_compressed(partial, **arrays)

    def settle(self, inputs: Sequence[Path | None], complete: bool) -> Path:
        """Returns the folder that holds this experiment from now on."""
        if not _stored(self.folder):
            (self.folder / _PLAN).unlink()
        trials = sorted({*_stored(self._out), *_stored(self.folder)})
        names = [*trials, _PLAN, *self._results]
        return settle_folder(self.folder, self._out, names, inputs, complete)

    def _path(self, variant: int, run: int) -> Path:
        return self.folder / "runs" / f"{self._keys[variant]}-{run}.npz"


def _stored(folder: Path) -> list[str]:
    return [str(path.relative_to(folder)) for path in folder.glob(_TRIALS)]


def _conflict(folder: Path, plan: Mapping[str, Any], variants: Sequence[Settings]) -> str:
    """Why what is in the folder is no part of this experiment; empty if it is."""
    earlier, summary = _read_json(folder / _PLAN), folder / "summary.json"
    if summary.exists() and _read_json(summary).get("command") != "experiment":
        return "its summary.json was written by another command"
    if not earlier.keys() >= {"code", "runs", "variants"}:
        return f"{_PLAN} is missing or damaged"
    if missing := [old for old in earlier["variants"] if old not in variants]:
        old = missing[0]
        keys, new = min(
            (([k for k in {**old, **new} if old.get(k) != new.get(k)], new) for new in variants),
            key=lambda difference: len(difference[0]),
        )
        if new in earlier["variants"] or _CHOICES.issuperset(keys):
            choice = " and ".join(f"{key}={old.get(key)}" for key in keys)
            return f"it has runs with {choice}, which this one leaves out; add that to resume"
        return "; ".join(f"{k} was {old.get(k)} and is now {new.get(k)}" for k in keys[:5])
    if earlier["runs"] > plan["runs"]:
        return f"it had {earlier['runs']} runs and this has {plan['runs']}"
    if earlier["code"] != plan["code"]:
        return "the package's code has changed since"
    edited = changed(earlier.get("own_code", {}), plan["own_code"])
    return f"your own code has changed since ({', '.join(edited)})" if edited else ""


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}
