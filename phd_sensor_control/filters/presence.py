"""How many targets each group of a PHD's particles holds.

The PHD's own mass is a poor guide. It falls to 1 - pD at one miss, however sure the target was,
and flows between targets at one range. So each group is also treated as one or two targets that
make at most one detection each. This decides what is reported.

It also mends the PHD at the edge of a limited view. Mass that drifts out of view is never missed,
while each detection adds a new unit, so one target in a narrow cone would grow into many. A group
that was just detected is not also out of view. Weights in view stay exactly the PHD's.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .cloud import Cloud
from .likelihood import Likelihood
from .lmb import associate
from .look import Look
from .update import sum_groups

_MOST_PRESENCE_PER_MASS = 1e3
_STRAYS_ONLY = 0.25
_SURE = 1 - 1e-6
_SECOND_TARGET = 1e-3
"""The least chance of a second target in a group; too low for one false alarm to prove it."""


def with_presence(prior: Cloud, posterior: Cloud, likelihood: Likelihood, look: Look) -> Cloud:
    """The posterior, with the expected number of targets in each group after the scan."""
    shares = prior.shares
    presence = prior.presence
    second = np.minimum(np.maximum(presence - 1, _SECOND_TARGET * np.minimum(presence, 1)), _SURE)
    first = np.minimum(presence - second, _SURE)
    existence = np.array([first, second])
    detection = np.minimum(sum_groups(shares * likelihood.detection[0], prior.sizes), 1.0)
    hidden = likelihood.detection[0] == 0
    limited = hidden.any()
    if limited:
        # A few particles always stray out of view. When they are all that is left, they must not
        # keep a target alive while the place where it should be is seen to be empty.
        centres = sum_groups(prior.states[:2] * shares, prior.sizes)
        at_centre = look.view(centres).detection[0]
        detection = np.where(detection < _STRAYS_ONLY * at_centre, at_centre, detection)
    silence = 1 - existence * detection
    ratios = likelihood.support_by_group(shares[None]) / likelihood.background
    odds = ((existence / silence)[:, :, None] * ratios).reshape(1, existence.size, ratios.shape[2])
    detected = (odds * associate(odds)[0]).sum(axis=2).reshape(existence.shape)
    presence = ((existence * (1 - detection) / silence + detected) / (1 + detected)).sum(axis=0)
    presence = np.minimum(presence, _MOST_PRESENCE_PER_MASS * posterior.masses)
    if not limited:
        return replace(posterior, presence=presence)
    undetected = (existence / (silence * (1 + detected))).sum(axis=0)
    kept = np.minimum(undetected / np.maximum(existence.sum(axis=0), 1e-300), 1.0)
    weights = posterior.weights * np.where(hidden, prior.per_particle(kept), 1.0)
    return replace(posterior, weights=weights, presence=presence)
