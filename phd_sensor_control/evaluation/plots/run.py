"""One run as a map beside its error and count over time: a still, or an animation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from ...config import Config
from ...models.geometry import TAU, Array
from ...recordings.output import replacing
from ...recordings.paths import targets_at
from ...recordings.recording import Recording
from ..scoring import ELLIPSE_95, Scores, Tracks
from .style import AMBER, BLUE, GREEN, GREY, INK, RED, SKY, dress, new_figure, save

_MAX_FRAMES = 80
_ANIMATION_SECONDS = 10.0
_TURN = np.linspace(0, TAU, 121)
_CIRCLE = np.stack([np.cos(_TURN), np.sin(_TURN)])


class RunPicture:
    def __init__(
        self,
        config: Config,
        recording: Recording,
        times: Array,
        tracks: Sequence[Tracks],
        scores: Scores | None,
        clouds: Mapping[float, Array],
    ) -> None:
        self._config, self._recording, self._clouds = config, recording, clouds
        self._times, self._tracks = times, tracks
        self._scan_times = np.array([scan.time for scan in recording.scans])
        # Clock times such as 1.7e9 s would make the axis unreadable.
        self._origin = times[0] if times[0] > times[-1] - times[0] + 100 else 0.0
        self._figure = new_figure(11.5, 6.2)
        grid = self._figure.add_gridspec(1 if scores is None else 2, 2, width_ratios=(1.2, 1))
        self._map = self._figure.add_subplot(grid[:, 0])
        self._charts = [self._figure.add_subplot(grid[row, 1]) for row in range(grid.nrows)]
        self._draw_ground()
        self._draw_charts(scores)

    def save(self, path: Path) -> None:
        """The end of the run."""
        artists = self._draw_moment(len(self._times) - 1)
        save(self._figure, path)
        for artist in artists:
            artist.remove()

    def animate(self, path: Path) -> None:
        shown = np.flatnonzero(np.isin(self._times, list(self._clouds)))
        if len(shown) < 2:
            shown = np.arange(len(self._times))
        shown = np.union1d(shown[:: -(-len(shown) // _MAX_FRAMES)], len(self._times) - 1)
        # What never changes is drawn once, and each frame only adds to a copy of it.
        self._figure.set_dpi(80)
        canvas = self._figure.canvas
        canvas.draw()
        background = canvas.copy_from_bbox(self._figure.bbox)
        frames = []
        for index in shown.tolist():
            canvas.restore_region(background)
            artists = self._draw_moment(index)
            artists += [
                chart.axvline(self._times[index] - self._origin, color=INK, linewidth=1)
                for chart in self._charts
            ]
            for artist in artists:
                self._figure.draw_artist(artist)
                artist.remove()
            frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
        # One palette for all frames keeps the file small and its colours steady.
        sample = np.vstack([np.asarray(frames[i]) for i in (0, len(frames) // 2, -1)])
        palette = Image.fromarray(sample).quantize(255)
        no_dither: Any = 0
        first, *rest = (frame.quantize(palette=palette, dither=no_dither) for frame in frames)
        pace = int(min(1e3 * _ANIMATION_SECONDS / len(frames), 300))
        durations = [pace] * len(rest) + [2000]
        with replacing(path) as partial:
            first.save(
                partial,
                save_all=True,
                append_images=rest,
                duration=durations if rest else pace,
                loop=0,
            )

    def _draw_ground(self) -> None:
        axes, recording = self._map, self._recording
        dress(axes, f"Map ({self._config.filter.type.upper()} filter)", "x (m)", "y (m)")
        corners = np.reshape(self._config.area.corners, (-1, 2))
        walls = np.reshape(self._config.world.walls, (-1, 2, 2))
        axes.fill(*corners.T, facecolor="none", edgecolor=GREY, linestyle=":")
        axes.add_collection(LineCollection(list(walls), colors=INK, linewidths=2.5))
        points = np.vstack(
            [
                *(path.poses[:, :2] for path in recording.robots.values()),
                *(path.positions.T for path in recording.truth or ()),
                [scan.pose[:2] for scan in recording.scans] or np.empty((0, 2)),
                walls.reshape(-1, 2),
                # Lost tracks can drift far, so they set the frame only where no truth does.
                np.empty((0, 2)) if recording.truth else self._tracks[-1].positions.T,
            ]
        )
        # The area is shown whole unless the run took place in a small part of it.
        if len(corners) and (
            not len(points) or np.ptp(points, axis=0).max() > 0.4 * np.ptp(corners, axis=0).max()
        ):
            points = np.vstack([points, corners])
        low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else np.zeros((2, 2))
        (x, y), half = (low + high) / 2, 0.55 * max((high - low).max(), 1.0)
        axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal")
        keys: dict[str, dict[str, Any]] = {
            "robot": {"color": GREEN, "marker": "o"},
            "last scan": {"color": AMBER, "linewidth": 1},
            "estimate, 95% ellipse": {"color": RED, "marker": "+", "markersize": 9},
        }
        if self._clouds:
            keys["intensity"] = {"color": SKY, "marker": ".", "linestyle": ""}
        if recording.truth is not None:
            keys["true target"] = {"color": INK, "marker": "o", "markerfacecolor": "none"}
        axes.legend(
            handles=[Line2D([], [], label=label, **look) for label, look in keys.items()],
            loc="upper center",
            bbox_to_anchor=(0.5, -0.09),
            ncol=len(keys),
            frameon=False,
            fontsize=8.5,
            columnspacing=1.0,
            handlelength=1.5,
        )

    def _draw_charts(self, scores: Scores | None) -> None:
        times, counts = self._times - self._origin, self._charts[-1]
        dress(
            counts,
            "Number of targets",
            f"time after {self._origin} s" if self._origin else "time (s)",
        )
        expected = [step.expected_count for step in self._tracks]
        counts.plot(times, expected, color=SKY, linewidth=1, label="expected")
        found = [len(step.ids) for step in self._tracks]
        counts.step(times, found, where="post", color=RED, linewidth=1.4, label="estimates")
        counts.yaxis.set_major_locator(MaxNLocator(integer=True))
        if scores is not None:
            counts.step(times, scores["true_count"], "--", where="post", color=INK, label="true")
            errors = self._charts[0]
            dress(errors, f"OSPA error, cutoff {self._config.score.cutoff:g} m", y_label="m")
            errors.fill_between(
                times, scores["cardinality"], color=GREY, alpha=0.25, lw=0, label="cardinality part"
            )
            errors.plot(times, scores["ospa"], color=BLUE, linewidth=1.4, label="total")
        for chart in self._charts:
            chart.set_ylim(0, 1.15 * max(chart.get_ylim()[1], 1e-3))
            chart.margins(x=0)
            chart.legend(loc="upper right", ncol=3, frameon=False, fontsize=8.5)

    def _draw_moment(self, index: int) -> list[Any]:
        """Add the state at one time to the map, and return what was added."""
        axes, time, tracks = self._map, self._times[index], self._tracks[index]
        artists = []
        if time in self._clouds:
            artists += axes.plot(*self._clouds[time], ".", color=SKY, ms=3, mew=0, alpha=0.4)
        marks = LineCollection(self._scan_marks(time), colors=AMBER, linewidths=0.8, alpha=0.7)
        artists.append(axes.add_collection(marks))
        for robot in self._recording.robots.values():
            trail = robot.poses[robot.times <= time, :2].T
            artists += axes.plot(*trail, color=GREEN, linewidth=1.1, alpha=0.65)
            artists += axes.plot(*trail[:, -1:], "o", color=GREEN, ms=9, mec="white")
        truth = self._recording.truth or []
        for target in truth:
            if target.times[0] <= time <= target.times[-1]:
                trail = target.positions[:, target.times <= time]
                artists += axes.plot(*trail, color=INK, linewidth=0.7, alpha=0.4)
        _, positions = next(targets_at(truth, np.array([time])))
        artists += axes.plot(*positions, "o", color=INK, mfc="none", ms=8, mew=1.2)
        for track, centre, covariance in zip(
            tracks.ids, tracks.positions.T, tracks.covariances, strict=True
        ):
            variances, directions = np.linalg.eigh(covariance)
            outline = directions * np.sqrt(ELLIPSE_95 * variances.clip(0)) @ _CIRCLE
            artists += axes.plot(*(centre[:, None] + outline), color=RED, linewidth=1)
            artists += axes.plot(*centre, "+", color=RED, ms=8, mew=1.4)
            label = {"textcoords": "offset points", "color": RED, "fontsize": 8}
            artists.append(axes.annotate(str(track), centre, (6, 5), **label))
        clock = f"t = {time - self._origin:.1f} s"
        artists.append(axes.text(1, 1.015, clock, transform=axes.transAxes, ha="right", color=INK))
        return artists

    def _scan_marks(self, time: float) -> list[Array]:
        """An arc for each range measured at this time, or a ray where it has a bearing."""
        first, end = (np.searchsorted(self._scan_times, time, side) for side in ("left", "right"))
        marks = []
        for scan in self._recording.scans[first:end]:
            sensors = self._config.sensors
            sensor = sensors[scan.sensor or next(iter(sensors))]
            centre = np.array(scan.pose[:2])
            for number, measured in enumerate(scan.ranges):
                reach = (measured - sensor.range_offset) / sensor.range_scale
                if scan.bearings is None:
                    angles = scan.pose.yaw + sensor.field_of_view * (_TURN / TAU - 0.5)
                else:
                    angles = np.full(2, scan.pose.yaw + scan.bearings[number])
                    reach = np.array([0.0, reach])
                marks.append(centre + (reach * np.stack([np.cos(angles), np.sin(angles)])).T)
        return marks
