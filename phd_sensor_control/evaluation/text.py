"""Figures and tables for the terminal."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence


def format_figure(value: object) -> str:
    """Text, a number, or a mean with its standard error, to the digits that the error allows."""
    if isinstance(value, Mapping):
        mean, error = value["mean"], value["standard_error"]
        if mean is None or not error:
            return format_figure(mean)
        decimals = min(max(1 - math.floor(math.log10(error)), 0), 4)
        return f"{mean:.{decimals}f} ± {error:.{decimals}f}"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "-" if value is None else str(value)


def format_table(
    header: Sequence[object], rows: Sequence[Sequence[object]], labels: int = 1
) -> str:
    """The first `labels` columns are aligned left and the rest right."""
    cells = [[format_figure(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < labels else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
