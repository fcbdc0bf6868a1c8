"""Agreeing on what has been searched: ground is as well searched as any robot knows it to be."""

from __future__ import annotations

import math

import numpy as np

from ..filters.belief import UndetectedGrid
from ..filters.undetected import UndetectedTargets
from ..models.geometry import TINY
from .packet import MAX_CELLS_ACROSS

_LEVELS = 20


def coarse(grid: UndetectedGrid) -> UndetectedGrid:
    """In few cells and levels, rounded towards unsearched."""
    stride = math.ceil(max(grid.mass.shape) / MAX_CELLS_ACROSS)
    mass = np.pad(grid.mass, [(0, -side % stride) for side in grid.mass.shape])
    blocks = mass.reshape(len(mass) // stride, stride, -1, stride).max(axis=(1, 3))
    levels = np.ceil(blocks / grid.ceiling * _LEVELS)
    # A cell with no mass at all is a wall on this robot's map, which need not be the others'.
    levels = np.where(levels > 0, np.minimum(levels, _LEVELS), _LEVELS)
    return UndetectedGrid(grid.origin, grid.resolution * stride, levels, _LEVELS)


def merge(ours: UndetectedTargets, theirs: UndetectedGrid) -> None:
    """Takes the lesser mass, not the product, so a look that both know of counts once."""
    own, (rows, columns) = ours.grid(), theirs.mass.shape
    column, row = np.floor((ours.centres.T - theirs.origin).T / theirs.resolution)
    inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    shares = theirs.mass.take((inside * (row * columns + column)).astype(np.intp)) / theirs.ceiling
    kept = shares * own.ceiling / np.maximum(own.mass.ravel(), TINY)
    ours.wear(inside * np.maximum(1 - kept, 0.0))
