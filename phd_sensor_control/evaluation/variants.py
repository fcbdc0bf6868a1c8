"""The combinations of filter, policy and swept settings that an experiment compares."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..config import Config, ConfigError, declared_settings, flatten, with_overrides
from ..settings.declaration import OwnObject

FILTER_KEY = "filter.type"
POLICY_KEY = "planner.policy"
MAX_VARIANTS = 1000


@dataclass(frozen=True)
class Variant:
    choices: dict[str, Any]
    """`filter`, `policy`, and each swept key, with its value here."""
    name: str
    """The choices in which the experiment's variants differ, in words."""
    config: Config


def build_variants(config: Config, sweeps: Mapping[str, Sequence[object]]) -> list[Variant]:
    """Every combination of the values under these dotted keys, each checked as a configuration."""
    sweeps = {FILTER_KEY: [config.filter.type], POLICY_KEY: [config.planner.policy], **sweeps}
    count = math.prod(map(len, sweeps.values()))
    if not 0 < count <= MAX_VARIANTS:
        raise ConfigError(f"the sweeps make {count} combinations; it must be 1 to {MAX_VARIANTS}")
    for key, rule in declared_settings(config.sensors).items():
        if rule.importable and key in sweeps:
            sweeps[key] = _told_apart([rule.parse(key, value) for value in sweeps[key]])
    varied = [key for key, values in sweeps.items() if len(values) > 1] or [POLICY_KEY]
    short = {FILTER_KEY: "filter", POLICY_KEY: "policy"}
    variants: dict[str, Variant] = {}
    for values in itertools.product(*sweeps.values()):
        own = with_overrides(config, dict(zip(sweeps, values, strict=True)))
        settings = flatten(own)
        name = ", ".join(settings[k] if k in short else f"{k}={settings[k]}" for k in varied)
        choices = {short.get(key, key): settings[key] for key in sweeps}
        variants.setdefault(name, Variant(choices, name, own))
    return list(variants.values())


def _told_apart(names: list[str]) -> list[str]:
    """Numbers the objects that share a name, such as two instances of one class."""
    return [
        OwnObject.of(name.value, f"#{names[:place].count(name) + 1}")
        if isinstance(name, OwnObject) and name in names[:place]
        else name
        for place, name in enumerate(names)
    ]
