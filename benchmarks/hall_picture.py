"""Draws the README's animation: the first half minute of `hall`, with its default seed."""

from pathlib import Path

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.moments import sample_cloud
from phd_sensor_control.evaluation.plots.style import AMBER, GREEN, INK, RED, SKY
from phd_sensor_control.simulation.closed_loop import run_closed_loop

STEPS, TRAIL = 300, 120
SLOW = 40
"""The first steps are all shown, since the rings shrink within seconds. Then every third is."""


def draw(axes, step, trail, config):
    axes.clear()
    cloud = sample_cloud(step.belief.states, step.belief.weights)
    axes.plot(*cloud, ".", color=SKY, ms=3, mew=0, label="where people may be")
    for sensed in step.scans:
        for reading in sensed.scan.ranges:
            axes.add_patch(Circle(sensed.scan.pose[:2], reading, fill=False, color=AMBER, lw=0.6))
    axes.plot([], [], color=AMBER, lw=0.8, label="ranges")
    axes.plot(*np.transpose(trail), color=GREEN, lw=1.2)
    axes.plot(*step.decisions[0].route.T, ":", color=GREEN, lw=1.6)
    axes.plot(*trail[-1], "o", color=GREEN, ms=11, mec="white", label="robot and its next arc")
    axes.plot(*step.truth.positions, "o", color=INK, mfc="none", ms=11, mew=1.4, label="people")
    places = np.reshape([estimate.position for estimate in step.estimates], (-1, 2))
    axes.plot(*places.T, "+", color=RED, ms=9, mew=1.6, label="tracks")
    axes.set(xlim=config.area.x, ylim=config.area.y, aspect="equal", xticks=[], yticks=[])
    axes.text(0.01, 0.985, f"14 x 10 m, {step.time:.1f} s", va="top", transform=axes.transAxes)
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncol": 5, "columnspacing": 1}
    axes.legend(frameon=False, fontsize=9, handletextpad=0.3, **place)


def picture(path):
    config, figure, trail = load_config("hall"), Figure(figsize=(7, 5.3)), []
    axes, writer = figure.add_axes((0.01, 0.07, 0.98, 0.92)), PillowWriter(fps=10)
    with writer.saving(figure, path, dpi=90):
        for step in run_closed_loop(config, config.seed, STEPS):
            trail = [*trail[-TRAIL:], step.poses[0][:2]]
            if step.number <= SLOW or step.number % 3 == 0:
                draw(axes, step, trail, config)
                writer.grab_frame()


if __name__ == "__main__":
    picture(Path(__file__).parents[1] / "docs" / "images" / "hall.gif")
