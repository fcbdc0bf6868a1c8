"""One robot's filter in a team with no centre: its own scans and the others' packets go in.

Peers share scans, so that each filter knows what a central one would. A peer that has missed
some, because it was cut off or has restarted, asks for the picture of one that has not.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ..config import Config
from ..filters.belief import Belief, Estimate
from ..filters.tracker import Tracker
from ..models.geometry import Array, Pose
from ..models.scan import Scan
from ..sensing.ordering import MAX_LATE
from . import searched
from .names import Names
from .packet import MAX_BYTES, MAX_POINTS, MAX_ROBOTS, Packet, Picture, Summary, encode
from .roster import Roster, Trail
from .scans import Inbox, Outbox, describe
from .tracks import TeamTracks

PERIOD = 0.2
"""Seconds between two packets."""
_SUMMARY_PERIOD = 0.99  # s; every fifth packet


class Peer:
    def __init__(
        self, name: str, epoch: int, config: Config, tracker: Tracker, rng: np.random.Generator
    ) -> None:
        """`name` is unique in the team, and `epoch` to this start of the robot."""
        self.tracker, self.roster = tracker, Roster(name, config.ros.map_frame)
        robot, frame = config.robot, config.ros.map_frame
        self._header = Packet(name, epoch, 0.0, frame, robot.radius, speed=robot.speed)
        self.route: Array = np.zeros((0, 2))
        """Where the robot means to go."""
        self._sensors = {name: describe(own) for name, own in config.sensors.items()}
        self._outbox, self._inbox = Outbox(), Inbox(tracker, self._sensors)
        names = Names(zlib.crc32(f"{name} {epoch}".encode()))
        self._tracks = TeamTracks(tracker, names, config.motion.model, rng)
        self._recent_trail, self._long_trail = Trail(), Trail(MAX_POINTS)
        self._known: dict[str, float] = {}
        """For each other robot, the time up to which we know what it has seen."""
        self._wanted: set[str] = set()
        self._is_asked, self._last_summary, self._taken_up_to = False, -math.inf, -math.inf
        self._trails: dict[str, tuple[Array, float]] = {}

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        return self._tracks.estimates

    def belief(self) -> Belief:
        return replace(self._tracks.belief(), learned=self.learned())

    def keep(self, ids: Collection[int | None]) -> None:
        self._tracks.keep(ids)

    def learned(self) -> dict[str, dict[str, float]]:
        """Of the robot's own sensors."""
        return {name: own for name, own in self.tracker.learned().items() if name in self._sensors}

    def process(self, scan: Scan) -> None:
        """Take in one of the robot's own scans. Raises ScanError if it is unusable."""
        scan = replace(scan, sensor=scan.sensor or next(iter(self._sensors)), robot=0)
        self._fuse(scan, self.roster.name)
        self._outbox.add(scan, self.tracker.sensors[scan.sensor])

    def packet(self, now: float, pose: Pose | None) -> bytes:
        """To be sent to all, every PERIOD."""
        if pose:
            self._recent_trail.add(now, *pose[:2])
        route, summary = self.route, None
        if abs(now - self._last_summary) > _SUMMARY_PERIOD:
            if pose:
                self._long_trail.add(now, *pose[:2])
            self._last_summary, summary = now, self._summary()
        first, scans = self._outbox.take()
        self._wanted &= self.roster.present(now).keys()
        packet = replace(
            self._header,
            time=now,
            pose=pose,
            route=route[np.linspace(0, len(route) - 1, min(len(route), MAX_POINTS)).astype(int)],
            sensors={scan.sensor: self._sensors[scan.sensor] for scan in scans},
            first_scan=first,
            scans=scans,
            wants=sorted(self._wanted),
            summary=summary,
        )
        while len(data := encode(packet)) > MAX_BYTES and packet.scans:
            cut = (len(packet.scans) + 1) // 2
            packet = replace(packet, first_scan=packet.first_scan + cut, scans=packet.scans[cut:])
        return data

    def receive(self, data: bytes, now: float) -> bool:
        """Take in anyone's packet. Returns whether the filter has moved on."""
        packet, scans = self.roster.receive(data, now), []
        if packet is None:
            return False
        sender, known = packet.robot, self._known.get(packet.robot, -math.inf)
        self._is_asked |= self.roster.name in packet.wants
        try:
            # Older scans may be part of a track that was taken over.
            scans = [s for s in self._inbox.new_scans(packet, now) if s.time > self._taken_up_to]
            for scan in scans:
                if scan.time >= (self.tracker.time or scan.time) - MAX_LATE:
                    self._fuse(scan, sender)
        except ValueError as error:
            self.roster.drops.add("malformed", f"dropped {sender}'s scans: {error}")
        else:
            if packet.time - known <= MAX_LATE:
                self._known[sender] = max(known, packet.time)
        if self._known.get(sender, -math.inf) < packet.time - MAX_LATE:
            self._wanted.add(sender)
        if packet.summary:
            self._compare(packet, packet.summary, now)
        return bool(scans)

    def _fuse(self, scan: Scan, seer: str) -> None:
        robots = [(m.trail, m.latest.radius) for n, m in self.roster.members.items() if n != seer]
        if seer != self.roster.name:
            robots.append((self._recent_trail, self._header.radius))
        places = [(trail.at(scan.time), radius) for trail, radius in robots if len(scan.ranges)]
        rows = [(*place, radius) for place, radius in places if place is not None]
        self.tracker.process(replace(scan, teammates=np.array(rows) if rows else None))
        self._tracks.follow_tracker()

    def _summary(self) -> Summary:
        tracks, undetected, picture = self._tracks, self.tracker.undetected, None
        if self._is_asked:
            self._is_asked = False
            picture = Picture(
                tracks.motion,
                tracks.details(),
                np.reshape(tracks.names.ended, (-1, 3)),
                np.reshape(self._long_trail.rows, (-1, 3)).round(2),
                searched.coarse(undetected.grid()) if undetected else None,
            )
        known = {name: round(time, 1) for name, time in self._known.items()}
        return Summary(self.tracker.time or 0.0, tracks.tracks, known, picture)

    def _compare(self, packet: Packet, summary: Summary, now: float) -> None:
        """A peer also speaks for the robots that we do not hear ourselves."""
        heard = {self.roster.name, *self.roster.present(now)}
        theirs = {
            name: min(t, packet.time) for name, t in summary.known.items() if name not in heard
        }
        theirs[packet.robot] = packet.time
        missed = [
            ours
            for name, time in theirs.items()
            if (ours := self._known.get(name, -math.inf)) < time - MAX_LATE
        ]
        self._wanted.discard(packet.robot)
        if missed and summary.picture and self.tracker.time is not None:
            self._catch_up(packet, summary, summary.picture, min(missed))
            self._note_known(theirs)
        elif missed:
            self._wanted.add(packet.robot)
        self._tracks.agree(summary.tracks)

    def _catch_up(self, packet: Packet, summary: Summary, picture: Picture, since: float) -> None:
        if self._tracks.catch_up(summary, picture, since):
            self._taken_up_to = max(self._taken_up_to, min(summary.time, packet.time))
        if picture.unsearched and self.tracker.undetected:
            searched.merge(self.tracker.undetected, picture.unsearched)
        # Robots that could not hear each other have tracked each other.
        self._trails = {n: own for n, own in self._trails.items() if n in self.roster.members}
        self._trails[packet.robot] = picture.trail, packet.radius
        own = np.reshape(self._long_trail.rows, (-1, 3)), self._header.radius
        for trail, radius in (own, *self._trails.values()):
            self._tracks.drop_sightings_of(trail, radius, since)

    def _note_known(self, times: Mapping[str, float]) -> None:
        for name, time in times.items():
            self._known[name] = max(time, self._known.get(name, time))
        newest = sorted(self._known.items(), key=lambda item: -item[1])
        self._known = dict(newest[:MAX_ROBOTS])
