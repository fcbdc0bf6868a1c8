"""One run as a map beside its error and count over time: a still, or an animation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from ...models.geometry import TAU, Array
from ...models.scan import Scan
from ...models.sensor import Sensor
from ...recordings.output import replacing
from ...simulation.scenery import Scenery
from ..moments import Moment, trails
from ..scoring import ELLIPSE_95
from .style import AMBER, BLUE, GREEN, GREY, INK, RED, SKY, dress, literal, new_figure, save

_ANIMATION_SECONDS = 10.0
_MOST_LABELS = 40  # of anchors; more would hide the tracks
_NO_POINTS = np.empty((2, 0))
_TURN = np.linspace(0, TAU, 121)
_CIRCLE = np.stack([np.cos(_TURN), np.sin(_TURN)])


class RunPicture:
    def __init__(
        self,
        moments: Sequence[Moment],
        anchors: Sequence[Scan],
        scenery: Scenery,
        sensors: Mapping[str, Sensor],
        filter_type: str,
        cutoff: float,
    ) -> None:
        """`anchors` holds one scan of each."""
        self._moments, self._anchors, self._sensors = moments, anchors, sensors
        first, last = moments[0].time, moments[-1].time
        # Clock times such as 1.7e9 s would make the axis unreadable.
        self._origin = first if first > last - first + 100 else 0.0
        self._scored = bool(moments[0].scores)
        self._robots = trails(moments, Moment.sensors)
        self._targets = trails(moments, Moment.targets)
        # A line across a time when a track was not reported would claim a path that it never had.
        times = [moment.time for moment in moments]
        self._tracks = [
            piece
            for path in trails(moments, lambda m: m.located(cutoff))
            for piece in np.split(
                path, 1 + np.flatnonzero(np.diff(np.searchsorted(times, path[:, 0])) > 1)
            )
        ]
        self._figure = new_figure(11.5, 6.2)
        grid = self._figure.add_gridspec(1 + self._scored, 2, width_ratios=(1.2, 1))
        self._map = self._figure.add_subplot(grid[:, 0])
        self._charts = [self._figure.add_subplot(grid[row, 1]) for row in range(grid.nrows)]
        dress(self._map, f"Map ({filter_type.upper()} filter)", "x (m)", "y (m)")
        self._draw_ground(scenery)
        self._draw_charts(cutoff)

    def save(self, path: Path) -> None:
        """The end of the run."""
        artists = self._draw_moment(self._moments[-1])
        save(self._figure, path)
        for artist in artists:
            artist.remove()

    def animate(self, path: Path, moments: Sequence[Moment]) -> None:
        # What never changes is drawn once, and each frame only adds to a copy of it.
        self._figure.set_dpi(80)
        canvas = self._figure.canvas
        canvas.draw()
        background = canvas.copy_from_bbox(self._figure.bbox)
        frames = []
        for moment in moments:
            canvas.restore_region(background)
            artists = self._draw_moment(moment)
            artists += [
                chart.axvline(moment.time - self._origin, color=INK, linewidth=1)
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

    def _draw_ground(self, scenery: Scenery) -> None:
        axes, walls = self._map, scenery.walls.reshape(-1, 2, 2)
        corners = (scenery.area.corners if scenery.area else _NO_POINTS).T
        axes.fill(*corners.T, facecolor="none", edgecolor=GREY, linestyle=":")
        axes.add_collection(LineCollection(list(walls), colors=INK, linewidths=2.5))
        scans = [scan for moment in self._moments for scan in moment.scans]
        returns = np.hstack([_NO_POINTS, *(s.obstacles for s in scans if s.obstacles is not None)])
        axes.plot(*returns, ".", color=GREY, ms=2.5, mew=0, alpha=0.35, rasterized=True)
        anchors = np.reshape([scan.pose[:2] for scan in self._anchors], (-1, 2))
        axes.plot(*anchors.T, "^", color=GREEN, ms=9, mec="white", zorder=2.2)
        # An anchor with no id is named by its place, which the map shows already.
        named = [scan for scan in self._anchors if not scan.anchor.startswith("(")]
        for scan in named if len(named) <= _MOST_LABELS else ():
            label = {"textcoords": "offset points", "color": GREEN, "fontsize": 7, "ha": "center"}
            axes.annotate(literal(scan.anchor), scan.pose[:2], (0, 7), **label)
        # Lost tracks can drift far, so they set the frame only where no truth does.
        paths = self._robots + (self._targets or self._tracks)
        points = np.vstack(
            [
                *(path[:, 1:] for path in paths),
                walls.reshape(-1, 2),
                anchors,
                # A few returns through a door or a window should not set it either.
                np.percentile(returns, (2, 98), axis=1) if returns.size else returns.T,
                (_NO_POINTS if self._targets else self._moments[-1].tracks.positions).T,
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
            "sensor": {"color": GREEN, "marker": "o"},
            "anchor": {"color": GREEN, "marker": "^", "linestyle": ""},
            "last scan": {"color": AMBER, "linewidth": 1},
            "track, 95% ellipse": {"color": RED, "marker": "+", "markersize": 9},
        }
        if not self._robots:
            del keys["sensor"]
        if not self._anchors:
            del keys["anchor"]
        if returns.size:
            keys["returns"] = {"color": GREY, "marker": ".", "linestyle": ""}
        if self._moments[-1].cloud is not None:
            keys["intensity"] = {"color": SKY, "marker": ".", "linestyle": ""}
        if self._scored:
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

    def _draw_charts(self, cutoff: float) -> None:
        moments, counts = self._moments, self._charts[-1]
        times = [moment.time - self._origin for moment in moments]
        dress(
            counts,
            "Number of targets",
            f"time after {self._origin:.3f} s" if self._origin else "time (s)",
        )
        expected = [moment.tracks.expected_count for moment in moments]
        counts.plot(times, expected, color=SKY, linewidth=1, label="expected")
        found = [len(moment.tracks.ids) for moment in moments]
        counts.step(times, found, where="post", color=RED, linewidth=1.4, label="estimates")
        counts.yaxis.set_major_locator(MaxNLocator(integer=True))
        if self._scored:
            scores = {name: [m.scores[name] for m in moments] for name in moments[0].scores}
            counts.step(times, scores["true_count"], "--", where="post", color=INK, label="true")
            errors = self._charts[0]
            dress(errors, f"OSPA error, cutoff {cutoff:g} m", y_label="m")
            errors.fill_between(
                times, scores["cardinality"], color=GREY, alpha=0.25, lw=0, label="cardinality part"
            )
            errors.plot(times, scores["ospa"], color=BLUE, linewidth=1.4, label="total")
        for chart in self._charts:
            chart.set_ylim(0, 1.15 * max(chart.get_ylim()[1], 1e-3))
            chart.margins(x=0)
            chart.legend(loc="upper right", ncol=3, frameon=False, fontsize=8.5)

    def _draw_moment(self, moment: Moment) -> list[Any]:
        """Add the state at one time to the map, and return what was added."""
        axes, time, tracks = self._map, moment.time, moment.tracks

        def draw_lines(lines: Iterable[Array], **look: Any) -> Any:
            return axes.add_collection(LineCollection(list(lines), **look), autolim=False)

        def so_far(paths: list[Array]) -> list[Array]:
            return [path[path[:, 0] <= time, 1:] for path in paths if path[0, 0] <= time]

        artists = [
            draw_lines(self._scan_marks(moment), colors=AMBER, linewidths=0.8, alpha=0.7),
            draw_lines(so_far(self._targets), colors=INK, linewidths=0.7, alpha=0.4),
            draw_lines(so_far(self._tracks), colors=RED, linewidths=1, alpha=0.55, zorder=2.1),
        ]
        if moment.cloud is not None:
            artists += axes.plot(*moment.cloud, ".", color=SKY, ms=3, mew=0, alpha=0.4, zorder=1.9)
        for path in so_far(self._robots):
            artists += axes.plot(*path.T, color=GREEN, linewidth=1.1, alpha=0.65)
            artists += axes.plot(*path[-1], "o", color=GREEN, ms=9, mec="white")
        artists += axes.plot(*moment.truth, "o", color=INK, mfc="none", ms=8, mew=1.2)
        for track, tag, centre, covariance in zip(
            tracks.ids, tracks.tags, tracks.positions.T, tracks.covariances, strict=True
        ):
            variances, directions = np.linalg.eigh(covariance)
            outline = directions * np.sqrt(ELLIPSE_95 * variances.clip(0)) @ _CIRCLE
            artists += axes.plot(*(centre[:, None] + outline), color=RED, linewidth=1)
            artists += axes.plot(*centre, "+", color=RED, ms=8, mew=1.4)
            label = {"textcoords": "offset points", "color": RED, "fontsize": 8}
            artists.append(axes.annotate(literal(tag or str(track)), centre, (6, 5), **label))
        clock = f"t = {time - self._origin:.1f} s"
        artists.append(axes.text(1, 1.015, clock, transform=axes.transAxes, ha="right", color=INK))
        return artists

    def _scan_marks(self, moment: Moment) -> Iterator[Array]:
        """An arc for each range measured at this time, or a ray where it has a bearing."""
        for scan in moment.scans:
            sensor = self._sensors[scan.sensor or next(iter(self._sensors))]
            for number, reach in enumerate(sensor.distance(scan.ranges)):
                if scan.bearings is None:
                    angles = scan.pose.yaw + sensor.field_of_view * (_TURN / TAU - 0.5)
                else:
                    angles = np.full(2, scan.pose.yaw + scan.bearings[number])
                    reach = np.array([0.0, reach])
                yield scan.pose[:2] + (reach * np.stack([np.cos(angles), np.sin(angles)])).T
