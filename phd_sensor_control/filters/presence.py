"""How many targets each group of a PHD's particles holds.

The PHD's own mass is a poor guide. It falls to 1 - pD at one miss, however sure the target was,
and flows between targets at one range. So each group is also treated as one or two targets that
make at most one detection each. This decides only what is reported; the intensity is untouched.
"""

from __future__ import annotations

import numpy as np

from ..models.geometry import Array
from .cloud import Cloud
from .likelihood import Likelihood
from .lmb import associate
from .look import Look
from .update import sum_groups

_SURE = 1 - 1e-6
_SECOND_TARGET = 1e-3
"""The least chance that a target has a neighbour in its group. One false alarm does not prove it."""


def updated_presence(prior: Cloud, likelihood: Likelihood, look: Look) -> Array:
    """(K,) The expected number of targets in each group after the scan."""
    shares = prior.shares
    first = np.minimum(prior.presence, _SURE)
    second = np.clip(prior.presence - 1, _SECOND_TARGET * first, _SURE)
    existence = np.array([first, second])
    detection = np.minimum(sum_groups(shares * likelihood.detection[0], prior.sizes), 1.0)
    if not likelihood.detection.all():
        # A few particles always stray out of view. They must not keep a target alive when the
        # place where it should be is seen to be empty.
        centres = sum_groups(prior.states[:2] * shares, prior.sizes)
        detection = np.maximum(detection, look.view(centres).detection[0])
    silence = 1 - existence * detection
    ratios = likelihood.support_by_group(shares[None]) / likelihood.background
    odds = ((existence / silence)[:, :, None] * ratios).reshape(1, existence.size, ratios.shape[2])
    detected = (odds * associate(odds)[0]).sum(axis=2).reshape(existence.shape)
    return ((existence * (1 - detection) / silence + detected) / (1 + detected)).sum(axis=0)
