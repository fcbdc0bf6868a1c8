"""From a 2-D lidar's sweeps to detections of people."""

from .detector import Detector, LidarDetector, Track, build_detector
from .sweep import MAX_BEAMS, Sweep

__all__ = ["MAX_BEAMS", "Detector", "LidarDetector", "Sweep", "Track", "build_detector"]
