"""Settings of scoring."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import setting


@dataclass(frozen=True)
class ScoreSettings:
    cutoff: float = setting(2.0, "m", "c of OSPA and GOSPA.", above=0)
    order: float = setting(2.0, "", "p of OSPA and GOSPA.", minimum=1, maximum=10)
    settled_from: int = setting(
        1, "", "First step of the settled part of a simulated run.", minimum=1
    )
