"""One real scan's update, for the steps that follow it."""

from __future__ import annotations

from dataclasses import dataclass

from ..models.geometry import Array
from .cloud import Cloud
from .conditions import Outliers
from .innovations import Innovations
from .likelihood import Likelihood
from .look import Look
from .update import Association, Update


@dataclass(frozen=True)
class Correction:
    look: Look
    prior: Cloud
    likelihood: Likelihood
    update: Update
    association: Association
    birth_density: Array
    innovations: Innovations
    outliers: Outliers
    bearing_noise: float
