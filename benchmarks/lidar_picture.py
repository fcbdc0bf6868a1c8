"""Draws the picture in docs/sensors.md. Give it the folder of the bags."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from score_lidar import CORRIDORS, track

from phd_sensor_control.config import load_config
from phd_sensor_control.sensing.lidar.plane import as_rows

STATIONARY = "demo_stationary_simple_environment.bag"


def picture(folder):
    figure = Figure(figsize=(11, 6), layout="constrained")
    titles = {STATIONARY: "A lidar that stands still", CORRIDORS: "Driving through a building"}
    for axes, (name, title) in zip(
        figure.subplots(1, 2, width_ratios=(2, 3)), titles.items(), strict=True
    ):
        results, _ = track(folder / name, load_config("lidar"))
        axes.plot(*np.hstack([scan.obstacles for scan, _ in results]), ",", color="0.6", zorder=0)
        axes.plot(*np.array([scan.pose[:2] for scan, _ in results]).T, "k.", ms=2, label="lidar")
        ids, places = zip(*(track for _, found in results for track in found.items()), strict=True)
        colours = {"c": np.array(ids) % 10, "cmap": "tab10", "label": "tracks, coloured by id"}
        axes.scatter(*as_rows(np.array(places)), s=5, **colours)
        axes.set(title=title, xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", adjustable="datalim")
    axes.legend(loc="upper right")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "lidar.png", dpi=100)


if __name__ == "__main__":
    picture(Path(sys.argv[1]))
