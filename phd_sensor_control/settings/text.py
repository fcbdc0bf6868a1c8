"""Settings as YAML text."""

from __future__ import annotations

from typing import Any

import yaml

from .declaration import ConfigError

MAX_CHARACTERS = 1_000_000
"""With all aliases written out. A building of 2,000 walls takes a fifth of this."""
_CHARACTERS_PER_VALUE = 10  # What a value counts besides its text, so that empty ones count too.


class _Loader(yaml.BaseLoader):  # type: ignore[misc]
    """Gives mappings with dotted, lower-case keys, and None where no value is written.

    Values stay text until their setting reads them, or YAML would take 010 for 8.
    """

    _size = 0

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        # Forgetting what was built makes each use of an alias count in full.
        self.constructed_objects.clear()
        self._size += len(node.value) + _CHARACTERS_PER_VALUE
        if self._size > MAX_CHARACTERS:
            raise ConfigError("is too long for a configuration with its aliases written out")
        if node in self.recursive_objects:
            raise ConfigError(f"line {node.start_mark.line + 1}: an alias refers to itself")
        return super().construct_object(node, deep)

    def construct_scalar(self, node: Any) -> Any:
        return node.value if node.value or node.style else None

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        flat: dict[str, Any] = {}
        for key, member in node.value:
            name, line = str(self.construct_object(key)).lower(), key.start_mark.line + 1
            if name == "<<":
                raise ConfigError(f"line {line}: ROS parameter files have no '<<'; write it out")
            value = self.construct_object(member)
            for inner, item in value.items() if isinstance(value, dict) else [("", value)]:
                dotted = f"{name}.{inner}" if inner else name
                self._size += len(name)
                if flat.get(dotted) is not None:
                    raise ConfigError(f"line {line}: {dotted} is given twice")
                flat[dotted] = item
        return flat


def parse_yaml(text: str) -> Any:
    # Before parsing, which would take many seconds over half a million short values.
    if len(text) + _CHARACTERS_PER_VALUE * (text.count(",") + text.count("\n")) > MAX_CHARACTERS:
        raise ConfigError("is too long for a configuration")
    try:
        # Text pasted from a web page has no-break spaces, which YAML would take as part of a key.
        return yaml.load(text.replace("\xa0", " "), _Loader)
    except RecursionError:
        raise ConfigError("is nested too deeply") from None
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if text.startswith("\t", mark.index):
            cause = "has a tab, where YAML allows only spaces"
        elif start and start.line != mark.line:
            cause += f" (it starts on line {start.line + 1})"
        raise ConfigError(f"line {mark.line + 1}: {cause}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(" ".join(str(error).split())) from None
