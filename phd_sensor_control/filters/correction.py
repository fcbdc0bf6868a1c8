"""One real scan's update, filled in by the steps of a filter."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from ..models.geometry import Array
from ..models.sensor import View
from .cloud import Cloud
from .innovations import Expected, Innovations
from .likelihood import Likelihood
from .look import Look
from .outliers import Outliers
from .update import Association, Pairs, Update


@dataclass
class Correction:
    look: Look
    prior: Cloud
    view: View
    """Of the prior's particles."""
    birth_density: Array
    likelihood: Likelihood = field(init=False)
    outliers: Outliers = field(init=False)
    """Only where the filter learns."""
    update: Update = field(init=False)
    association: Association = field(init=False)

    @property
    def pairs(self) -> Pairs:
        return self.likelihood.pairs

    @cached_property
    def expected(self) -> Expected:
        return Expected.of(self.prior, self.view, self.look.scan)

    @cached_property
    def innovations(self) -> Innovations:
        return Innovations.of(self.expected, self.look.scan, self.pairs)

    @cached_property
    def detected(self) -> Array:
        """(K,) The expected number of detections that each group made."""
        return self.pairs.by_group(self.association.probabilities)
