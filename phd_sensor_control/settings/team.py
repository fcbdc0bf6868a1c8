"""How several robots share what they know."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import ConfigError, Floats, setting


@dataclass(frozen=True)
class TeamSettings:
    fusion: str = setting(
        "central",
        "",
        "With `central`, all robots feed one filter and planner. With `peer`, each runs its own.",
        choices=("central", "peer"),
    )
    loss: float = setting(
        0.0,
        "",
        "The share of packets that the simulated link between peers loses.",
        minimum=0,
        maximum=1,
    )
    delay: float = setting(
        0.0, "s", "How long a packet takes on the simulated link.", minimum=0, maximum=60
    )
    outages: Floats = setting(
        (),
        "s, s, robot",
        "The start and end of each outage of the simulated link, and the robot that it cuts off. "
        "Robots count from 1, and 0 means all of them.",
        minimum=0,
        columns=3,
    )

    @property
    def has_peers(self) -> bool:
        return self.fusion == "peer"

    def __post_init__(self) -> None:
        for start, end, robot in zip(*(self.outages[k::3] for k in range(3)), strict=True):
            if end <= start or robot % 1:
                raise ConfigError("outages: each needs a start, a later end and a robot's number")
