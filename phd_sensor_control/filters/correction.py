"""One real scan's update, filled in by the steps of a filter."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from ..models.geometry import Array
from ..models.sensor import View
from .cloud import Cloud
from .conditions import Outliers
from .innovations import Innovations
from .likelihood import Likelihood
from .look import Look
from .update import Association, Update


@dataclass
class Correction:
    look: Look
    prior: Cloud
    view: View
    """Of the prior's particles."""
    birth_density: Array
    wild_share: float
    """Of a target's readings, those that say nothing of where it is."""
    likelihood: Likelihood = field(init=False)
    update: Update = field(init=False)
    association: Association = field(init=False)

    @cached_property
    def innovations(self) -> Innovations:
        return Innovations.of(self.prior, self.view, self.look.scan)

    @cached_property
    def outliers(self) -> Outliers:
        noise = self.view.bearing_std
        return Outliers.of(self.prior, self.innovations, self.look, noise, self.wild_share)
