"""Settings of scoring."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import setting


@dataclass(frozen=True)
class ScoreSettings:
    cutoff: float = setting(
        2.0, "m", "An estimate that is further than this from a target counts as a miss.", above=0
    )
    order: float = setting(
        2.0, "", "The power to which OSPA and GOSPA raise each error.", minimum=1, maximum=10
    )
    settled_from: int = setting(
        1, "", "The `settled` scores of a simulated run start at this step.", minimum=1
    )
