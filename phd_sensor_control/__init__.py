"""Find and follow an unknown number of moving targets with a range sensor."""

from importlib import import_module
from pkgutil import extend_path
from typing import Any

from .version import __version__ as __version__

# The generated `msg` package is in the install space, even when this folder is imported in place.
__path__ = extend_path(__path__, __name__)

# Imported on first use, so that a program can limit BLAS's threads before NumPy loads.
_MODULES = {
    "Config": "config",
    "ConfigError": "config",
    "load_config": "config",
    "Pose": "models.geometry",
    "Scan": "models.scan",
    "RangeSensor": "models.sensor",
    "MotionModel": "models.motion",
    "Belief": "filters.belief",
    "Estimate": "filters.belief",
    "Tracker": "filters.tracker",
    "Planner": "control.planner",
    "WhatIf": "control.forecast",
    "experiment": "evaluation.experiment",
    "replay": "evaluation.replay",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
