"""The look that all pictures share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ...recordings.output import replacing

# Okabe and Ito's colours, which stay apart with colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195", "#8C6D31")
BLUE, RED, GREEN, _, AMBER, SKY = COLOURS[:6]
INK = "#22272E"
GREY = "#7B848F"


def new_figure(width: float, height: float) -> Any:
    figure = Figure(figsize=(width, height), facecolor="white", constrained_layout=True)
    FigureCanvasAgg(figure)
    return figure


def dress(axes: Any, title: str = "", x_label: str = "", y_label: str = "") -> None:
    axes.set_title(title, loc="left", fontsize=11, color=INK)
    axes.set_xlabel(x_label, color=INK)
    axes.set_ylabel(y_label, color=INK)
    axes.grid(color="#E8EBEE", linewidth=0.8)
    axes.set_axisbelow(True)
    axes.tick_params(colors=GREY, labelcolor=INK, labelsize=9)
    for side, spine in axes.spines.items():
        spine.set(visible=side in ("left", "bottom"), color=GREY)


def literal(text: str) -> str:
    """Text that Matplotlib will not take for a formula."""
    return text.replace("$", r"\$")


def save(figure: Any, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=130)
