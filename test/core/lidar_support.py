"""Scenes for the lidar detector, in which places are complex numbers."""

import cmath
import math
from dataclasses import dataclass, fields

import numpy as np

from phd_sensor_control.config import load_config
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.sensing.lidar import Sweep, build_detector
from phd_sensor_control.settings.world import LidarSettings
from phd_sensor_control.simulation.lidar import SimulatedLidar
from phd_sensor_control.simulation.shapes import Shapes

PERIOD = 0.15
ORIGIN = Pose(0.0, 0.0)
WALLS = np.array([(-5, -4, 5, -4), (5, -4, 5, 4), (5, 4, -5, 4), (-5, 4, -5, -4)], dtype=float)
ROOM = Shapes.of_walls(WALLS, 0.02)
CHAIR = [(-2 + x, -2 + y, 0.02) for x in (0, 0.45) for y in (0, 0.45)]
FURNITURE = Shapes(
    np.array([(3.5, 3, 1.2, 0.5, 0.3), (-3.5, 2.5, 0.4, 0.4, 0)]),
    np.array([(1.5, -2.5, 0.18), (-1, 3.2, 0.07), *CHAIR]),
)


def discs(centres, radius):
    return Shapes(discs=np.array([(z.real, z.imag, radius) for z in centres]).reshape(-1, 3))


@dataclass
class Walker:
    start: complex
    velocity: complex
    stops_at: float = math.inf
    radius: float = 0.0
    """Of a round body; 0 for two legs."""

    def at(self, time):
        return self.start + self.velocity * min(time, self.stops_at)

    def shapes(self, time):
        if self.radius:
            return discs([self.at(time)], self.radius)
        swing = 0.25 * math.sin(5 * time + self.start.imag) * (time < self.stops_at)
        foot = complex(swing, 0.11) * cmath.exp(1j * cmath.phase(self.velocity))
        return discs([self.at(time) + foot, self.at(time) - foot], 0.06)


class Run:
    """Sweeps through the shipped example's detector and filter."""

    def __init__(
        self,
        duration,
        walkers=(),
        *,
        solids=ROOM,
        path=lambda time: ORIGIN,
        reported=None,
        others=lambda time: Shapes(),
        walls=None,
        settings=(),
        period=PERIOD,
        **lidar,
    ):
        config, rng = load_config("lidar", dict(settings)), np.random.default_rng(0)
        self.detector = build_detector(config.laser, "lidar", config.sensors["lidar"], 0.3)
        tracker = Tracker(config, np.random.default_rng(1), walls)
        lidar = SimulatedLidar(LidarSettings(**{"beams": 720, **lidar}), period, limits=(0.1, 12))
        reported = reported or path
        self.walkers, self.scans, self.tracks = walkers, [], []

        def moving(time):
            return sum((walker.shapes(time) for walker in walkers), others(time))

        for end in period * np.arange(1, round(duration / period) + 1):
            poses = (path(end - lidar.duration), path(end))
            message = lidar.sweep(end, poses, solids, moving, rng)
            self.sweep = sweep = Sweep(**{f.name: getattr(message, f.name) for f in fields(Sweep)})

            def pose_at(time, stamp=message.stamp):
                return reported(time) if time <= stamp else None

            time = message.stamp
            scan = self.detector.read(sweep, time, reported(time), ORIGIN, pose_at, walls)
            self.scans.append(scan)
            self.estimates = tracker.process(scan)
            self.detector.recognise(self.estimates)
            self.tracks.append({e.id: complex(*e.position) for e in self.estimates})

    def after(self, time):
        return [(s, t) for s, t in zip(self.scans, self.tracks, strict=True) if s.time >= time]

    def share_right(self, since, tolerance=0.4):
        """Of the scans from then on, those with a track on each walker and no other."""
        return np.mean(
            [
                len(tracks) == len(self.walkers)
                and all(
                    min(abs(track - walker.at(scan.time)) for track in tracks.values()) < tolerance
                    for walker in self.walkers
                )
                for scan, tracks in self.after(since)
            ]
        )

    @property
    def ids(self):
        return set().union(*self.tracks)
