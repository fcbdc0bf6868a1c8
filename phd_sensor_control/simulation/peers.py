"""Peers in one process, joined by a link that loses and delays their packets."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from ..config import Config
from ..filters.tracker import Tracker
from ..models.geometry import Pose
from ..models.occupancy import OccupancyMap
from ..randomness import stream
from ..settings.team import TeamSettings
from ..team.peer import PERIOD, Peer
from .chance import world_stream

_AFTERMATH = 30.0  # s at each end of a long gap between scans in which packets are simulated


class Link:
    """What reaches one robot. Robots count from 0, and time from the start of the run."""

    def __init__(self, settings: TeamSettings, robot: int, seed: int) -> None:
        self._settings, self._robot, self._rng = settings, robot, world_stream(seed, "link", robot)
        self._outages = np.reshape(settings.outages, (-1, 3)).tolist()
        self._on_the_way: deque[tuple[float, bytes]] = deque()

    def send(self, data: bytes, sender: int, time: float) -> None:
        ends = (0, sender + 1, self._robot + 1)
        is_out = any(start <= time < end and robot in ends for start, end, robot in self._outages)
        if self._rng.random() >= self._settings.loss and not is_out:
            self._on_the_way.append((time + self._settings.delay, data))

    def clear(self) -> None:
        self._on_the_way.clear()

    def arrivals(self, time: float) -> Iterator[tuple[float, bytes]]:
        while self._on_the_way and self._on_the_way[0][0] <= time:
            yield self._on_the_way.popleft()


class Peers:
    def __init__(
        self, config: Config, robots: int, seed: int, walls: OccupancyMap | None, start: float = 0.0
    ) -> None:
        self.peers = [
            Peer(
                f"robot{robot + 1}",
                0,
                config,
                Tracker(config, stream(seed, "filter"), walls),
                world_stream(seed, "peer", robot),
            )
            for robot in range(robots)
        ]
        self._links = [Link(config.team, robot, seed) for robot in range(robots)]
        self._start, self._rounds = start, 0
        self._bytes_sent = [0] * robots

    @property
    def byte_rates(self) -> list[float]:
        """Of each robot's packets, a second."""
        return [sent / (PERIOD * max(self._rounds, 1)) for sent in self._bytes_sent]

    @property
    def problems(self) -> list[str]:
        """The last reason of each kind for which the first robot dropped a packet."""
        return list(self.peers[0].roster.drops.reasons.values())

    def talk(self, until: float, pose: Callable[[int, float], Pose | None]) -> None:
        """Send and deliver all that is due. `pose` says where a robot is at a time."""
        until -= self._start - 1e-9
        quiet_from = self._rounds * PERIOD + _AFTERMATH
        while (time := self._rounds * PERIOD) <= until:
            if quiet_from < time < until - _AFTERMATH - PERIOD:
                self._rounds = int((until - _AFTERMATH) / PERIOD)
                continue
            self._rounds += 1
            self._deliver(time)
            for sender, peer in enumerate(self.peers):
                data = peer.packet(self._start + time, pose(sender, self._start + time))
                self._bytes_sent[sender] += len(data)
                for link in self._links[:sender] + self._links[sender + 1 :]:
                    link.send(data, sender, time)
        self._deliver(until)

    def _deliver(self, until: float) -> None:
        for peer, link in zip(self.peers, self._links, strict=True):
            for time, data in link.arrivals(until):
                peer.receive(data, self._start + time)
