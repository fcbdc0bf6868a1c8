"""How many targets each group of a PHD's particles holds.

The PHD's own mass is a poor guide. It falls to 1 - pD at one miss, however sure the target was,
and flows between targets at one range. So each group is also treated as one or two targets that
make at most one detection each. This decides what is reported.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...models.geometry import Array
from .. import teammates
from ..outcome import Association
from ..random_sets.groups import sum_groups
from ..random_sets.likelihood import Likelihood
from ..random_sets.weights import Pairs
from .cloud import Cloud

_SURE = 1 - 1e-6
_SECOND_TARGET = 1e-3
"""The least chance of a second target in a group; too low for one false alarm to prove it."""


def associate_groups(
    prior: Cloud, likelihood: Likelihood, mates: Array, can_count: bool
) -> tuple[Association, Array, Array]:
    """Which group made each detection, and the targets in each after the scan.

    Also returns the density with which team-mates explain each detection, given their support.
    Only a sensor that `can_count`, by detecting two at once, can show a second target in a group.
    """
    presence = prior.presence
    least = _SECOND_TARGET * can_count * np.minimum(presence, 1)
    second = np.minimum(np.maximum(presence - 1, least), _SURE)
    existence = np.array([np.minimum(presence - second, _SURE), second])
    detection = np.minimum(sum_groups(prior.shares * likelihood.detection[0], prior.sizes), 1.0)
    silence = 1 - existence * detection
    pairs, support = likelihood.pairs, likelihood.support(prior.shares[None])
    background = likelihood.background[0, pairs.detection]
    odds = ((existence / silence)[:, pairs.group] * (support / background)).ravel()
    targets = Pairs(
        np.concatenate([pairs.group, pairs.group + pairs.groups]),
        np.concatenate([pairs.detection, pairs.detection]),
        existence.size,
        pairs.detections,
    )
    free, by_mates = teammates.associate(odds, targets, mates, likelihood.background[0])
    odds *= free
    total = 1 + targets.by_group(odds)
    made = (odds / total[targets.group]).reshape(2, -1).sum(axis=0)
    total = total.reshape(2, -1)
    presence = ((existence * (1 - detection) / silence + total - 1) / total).sum(axis=0)
    return Association(made, support, free[: len(made)] / background), presence, by_mates.density


def without_hidden_copies(cloud: Cloud, detection: Array, detected: Array) -> Cloud:
    """Mends the PHD at the edge of a limited view.

    Mass that drifts out of view is never missed, while each detection adds a new unit, so one
    target in a narrow cone would grow into many. A group that was just detected is not also out of
    view. Weights in view stay exactly the PHD's.
    """
    hidden = detection == 0
    if not hidden.any():
        return cloud
    kept = np.clip(1 - detected / np.maximum(cloud.presence, 1.0), 0.0, 1.0)
    return replace(cloud, weights=cloud.weights * np.where(hidden, cloud.per_particle(kept), 1.0))
