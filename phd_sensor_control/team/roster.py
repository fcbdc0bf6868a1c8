"""Who else is in the team, where they are and mean to go, and whose packets cannot be used."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ..control.routing.teammate import Teammate
from ..models.geometry import Array, Pose
from ..sensing.drops import Drops
from ..sensing.ordering import MAX_LATE
from .packet import MAX_ROBOTS, Packet, decode

CLAIM = 3.0
"""Seconds after its last packet for which a peer counts as present, and its route as taken."""
_MAX_AHEAD = 0.25  # s; a scan from further ahead would make all our own scans late
_MAX_BEHIND = 1.5  # s; its scans are older still, and the filter takes none beyond MAX_LATE
_SILENCE = 1.0  # s; five packets, and as long again goes by before the next plan takes effect
_POSES_KEPT = 30


class Trail:
    """Where a robot has lately been."""

    def __init__(self, length: int = _POSES_KEPT) -> None:
        self.rows: deque[tuple[float, float, float]] = deque(maxlen=length)

    def add(self, time: float, x: float, y: float) -> None:
        if not self.rows or time > self.rows[-1][0]:
            self.rows.append((time, x, y))

    def at(self, time: float) -> Array | None:
        """Past its end the robot is taken to drive on, for as long as a claim lasts."""
        if not (self.rows and self.rows[0][0] - CLAIM < time < self.rows[-1][0] + CLAIM):
            return None
        times, *path = np.array(self.rows).T
        beyond = max(time - times[-1], 0.0)
        now, before = ([np.interp(t, times, x) for x in path] for t in (time, times[-1] - beyond))
        return np.array(now) + (np.array(path)[:, -1] - before)


@dataclass
class Member:
    latest: Packet
    heard: float
    """When `latest` arrived, by our clock."""
    fault: str = ""
    """Why its scans and tracks are not used."""
    trail: Trail = field(default_factory=Trail)


class Roster:
    def __init__(self, name: str, frame: str) -> None:
        self.name, self._frame = name, frame
        self.members: dict[str, Member] = {}
        self.drops = Drops("malformed", "wrong clock")

    def receive(self, data: bytes, now: float) -> Packet | None:
        """The packet, if it is a peer's and what it has seen can be used."""
        try:
            packet = decode(data)
            if packet.robot == self.name:
                return None
            if packet.frame != self._frame:
                raise ValueError(f"{packet.robot}'s map frame is {packet.frame}, not {self._frame}")
            member = self._member(packet, now)
        except ValueError as error:
            self.drops.add("malformed", f"dropped a packet: {error}")
            return None
        lead, latest = packet.time - now, member.latest
        is_in_step = -_MAX_BEHIND <= lead <= _MAX_AHEAD
        # The route of a robot with a wrong clock is still to be kept clear of.
        if packet.time > latest.time or packet is latest or now > member.heard + CLAIM:
            member.latest, member.heard = packet, now
            member.fault = "" if is_in_step else _clock_fault(packet.robot, lead)
            if packet.pose:
                member.trail.add(packet.time if is_in_step else now, *packet.pose[:2])
        if not is_in_step:
            self.drops.add("wrong clock", _clock_fault(packet.robot, lead))
        return packet if is_in_step else None

    def present(self, now: float) -> dict[str, Member]:
        return {name: m for name, m in self.members.items() if abs(now - m.heard) <= CLAIM}

    def teammates(self, now: float) -> list[Teammate]:
        """The peers' claims, and how far each may have strayed whose place is no longer known."""
        packets = (member.latest for member in self.present(now).values())
        found = [Teammate(p.pose, None, p.route, p.radius) for p in packets if p.pose]
        for name, member in self.members.items():
            if member.trail.rows:
                (time, x, y), latest = member.trail.rows[-1], member.latest
                if now - time > _SILENCE:
                    stray = latest.speed * (now - time + _SILENCE)
                    found.append(Teammate(Pose(x, y), radius=latest.radius, stray=stray, name=name))
        return found

    def problem(self, now: float) -> str:
        """For people; empty if there is none."""
        present = self.present(now).values()
        leads = [member.latest.time - member.heard for member in present if member.fault]
        if len(leads) == len(present) > 1 and max(leads) - min(leads) < MAX_LATE:
            way = "behind" if leads[0] > 0 else "ahead of"
            return f"{self.name}'s own clock is {abs(leads[0]):.1f} s {way} all the others'"
        return "; ".join(m.fault for m in present if m.fault) or self.drops.recent

    def _member(self, packet: Packet, now: float) -> Member:
        if packet.robot not in self.members:
            if len(self.members) >= MAX_ROBOTS:
                self.members = self.present(now)
            if len(self.members) >= MAX_ROBOTS:
                raise ValueError(f"there are already {MAX_ROBOTS} peers")
            self.members[packet.robot] = Member(packet, -math.inf)
        return self.members[packet.robot]


def _clock_fault(robot: str, lead: float) -> str:
    if lead > 0:
        return f"{robot}'s clock is {lead:.1f} s ahead"
    return f"{robot}'s clock is {-lead:.1f} s behind, or its link slow"
