"""How a setting is declared, and how a user's value is checked against the declaration."""

from __future__ import annotations

import difflib
import inspect
import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

Floats = tuple[float, ...]
Strings = tuple[str, ...]

_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")
# Where a setting states no bounds. The product of three such numbers still fits a float32.
_SMALLEST, _LARGEST = 1e-12, 1e12
_LONGEST = 1e8  # m: more than twice round the Earth.
_MOST = 10_000_000  # Of anything that is counted.


class ConfigError(ValueError):
    """A configuration that cannot be used. The message names the key and the reason."""


def nearest(word: str, valid: Iterable[str]) -> str:
    return difflib.get_close_matches(word, list(valid), n=1, cutoff=0.0)[0]


class OwnObject(str):
    """A Python object as a setting's value. It reads as `module:name` wherever it is written."""

    value: Any

    @classmethod
    def of(cls, value: Any, suffix: str = "") -> OwnObject:
        named = value if hasattr(value, "__qualname__") else type(value)
        name = cls(f"{named.__module__}:{named.__qualname__}{suffix}")
        name.value = value
        return name


def import_named(key: str, name: str) -> Any:
    """What `module:name`, the value of this setting, stands for."""
    try:
        return name.value if isinstance(name, OwnObject) else resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        hint = "; is its folder on PYTHONPATH?" * isinstance(error, ModuleNotFoundError)
        raise ConfigError(f"{key}: cannot import {name}: {error}{hint}") from None


def build_named(key: str, name: str, *arguments: Any) -> Any:
    """The part that a class or function makes of these arguments, or a copy of a finished part."""
    named = import_named(key, name)
    if not callable(named):
        return deepcopy(named)
    try:
        inspect.signature(named).bind(*arguments)
    except TypeError as error:
        given = ", ".join(type(argument).__name__ for argument in arguments)
        raise ConfigError(f"{key}: {name} must take ({given}): {error}") from None
    return named(*arguments)


@dataclass(frozen=True)
class Setting:
    default: Any
    unit: str
    description: str
    kind: type
    """bool, int, float or str: the type of the value, or of each item of a list."""
    minimum: float | None = None
    above: float | None = None
    maximum: float | None = None
    choices: Strings = ()
    importable: bool = False
    """Whether `module:name`, or from Python an object, may stand in place of a choice."""
    columns: int = 1
    """A list holds rows of this many numbers, one after another."""

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, tuple)

    @property
    def allowed(self) -> str:
        """The valid values in words; empty where any value of the type will do."""
        limits = (("at least", self.minimum), ("above", self.above), ("at most", self.maximum))
        bounds = [f"{words} {limit:.10g}" for words, limit in limits if limit is not None]
        return ", ".join([*self.choices, *["module:name"] * self.importable, *bounds])

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest number that is allowed."""
        largest = _MOST if self.kind is int else _LONGEST if self.unit == "m" else _LARGEST
        low = -largest if self.minimum is None else self.minimum
        high = largest if self.maximum is None else self.maximum
        return low if self.above is None else self.above + _SMALLEST, high

    def parse(self, key: str, value: object) -> Any:
        """The value in the declared type, or a ConfigError."""
        if not self.is_list:
            return self._parse_item(key, value)
        value = value.tolist() if hasattr(value, "tolist") else value
        rows = value if isinstance(value, (list, tuple)) else [value]
        items: list[object] = []
        for row in rows:
            if not isinstance(row, (list, tuple)):
                items.append(row)
            elif len(row) == self.columns:
                items.extend(row)
            else:
                raise ConfigError(f"{key}: the row {list(row)} must hold {self.columns} values")
        if len(items) % self.columns:
            raise ConfigError(
                f"{key}: needs rows of {self.columns} values, got {len(items)} values"
            )
        return tuple(self._parse_item(key, item) for item in items)

    def _parse_item(self, key: str, value: object) -> Any:
        if self.kind is str:
            return self._parse_text(key, value)
        if self.kind is not bool:
            return self._parse_number(key, value)
        word = str(value).strip().lower()
        if word not in _YES + _NO:
            raise ConfigError(f"{key}: must be true or false, got {value!r}")
        return word in _YES

    def _parse_text(self, key: str, value: object) -> str:
        if self.importable and not isinstance(value, (str, int, float, list, dict, type(None))):
            return OwnObject.of(value)
        if not isinstance(value, str):
            raise ConfigError(f"{key}: must be text, got {value!r}")
        if not self.choices or (self.importable and ":" in value):
            return value
        choice = value.strip().lower()
        if choice not in self.choices:
            raise ConfigError(
                f"{key}: {value!r} is not one of {self.allowed}; "
                f"the nearest is {nearest(choice, self.choices)!r}"
            )
        return choice

    def _parse_number(self, key: str, value: object) -> float:
        try:
            # Through text, so that True does not pass as 1.
            number = float(str(value))
        except ValueError:
            raise ConfigError(f"{key}: must be a number such as 0.5, got {value!r}") from None
        if not math.isfinite(number):
            raise ConfigError(f"{key}: must be finite, got {value!r}")
        if self.kind is int and not number.is_integer():
            raise ConfigError(f"{key}: must be a whole number, got {value!r}")
        if self.above is not None and number <= self.above:
            raise ConfigError(f"{key}: must be {self.allowed}, got {value}")
        low, high = self.bounds
        if not low <= number <= high:
            limit = f"at least {low:.10g}" if number < low else f"at most {high:.10g}"
            raise ConfigError(f"{key}: must be {limit} {self.unit}".rstrip() + f", got {value}")
        return int(number) if self.kind is int else number


def setting(default: Any, unit: str, description: str, **rules: Any) -> Any:
    """A dataclass field that carries its `Setting`. Without `kind`, an empty list holds floats."""
    example = (default or (0.0,))[0] if isinstance(default, tuple) else default
    rules.setdefault("kind", type(example))
    return field(
        default=default, metadata={"setting": Setting(default, unit, description, **rules)}
    )
