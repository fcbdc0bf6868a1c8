"""Digests of the code that decides a result, so that results of different code are never mixed."""

from __future__ import annotations

import hashlib
import io
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

from .errors import WorkerError
from .settings.declaration import OwnObject

_PACKAGE = Path(__file__).resolve().parent
# What Python itself notes on a class, some of it only once the class is used.
_BOOKKEEPING = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def package_fingerprint() -> str:
    """Of all our code that runs without ROS."""
    paths = sorted(path.relative_to(_PACKAGE) for path in _PACKAGE.rglob("*.py"))
    core = (p for p in paths if p.parts[0] not in ("ros", "msg", "__init__.py"))
    return digest("".join((_PACKAGE / p).read_text(encoding="utf-8") for p in core).encode())


def own_fingerprints(names: Iterable[str]) -> dict[str, str]:
    """Of the user's code behind these `module:name` settings, once it has been imported.

    That is every loaded module which is in a named package or is not installed, since any of them
    may be a helper; and each object that was given as such.
    """
    names = list(names)
    packages = {name.partition(":")[0].partition(".")[0] for name in names}
    prints = {str(name): _describe(name.value) for name in names if isinstance(name, OwnObject)}
    for name, module in list(sys.modules.items()) if names else ():
        package, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        if file and package not in (_PACKAGE.name, "__main__", "__mp_main__"):
            path = Path(file)
            if (package in packages or not _is_installed(path)) and path.is_file():
                prints[name] = digest(path.read_bytes())
    return prints


def changed(earlier: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name, value in earlier.items() if now.get(name, value) != value]


def by_value() -> Any:
    """cloudpickle, which unlike pickle can carry what a notebook or a script has defined."""
    try:
        import cloudpickle
    except ImportError:
        raise WorkerError("objects as settings need cloudpickle: pip install cloudpickle") from None
    return cloudpickle


def _is_installed(path: Path) -> bool:
    in_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _describe(value: object) -> str:
    """Follows an object's state, its code, and the globals that the code uses."""

    class Describer(by_value().CloudPickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            # Without what differs from one session to the next: file names, lines, class ids.
            if isinstance(part, CodeType):
                return tuple, ((part.co_code, part.co_consts, part.co_names),)
            if isinstance(part, type) and part.__module__ == "__main__":
                members = {k: v for k, v in vars(part).items() if k not in _BOOKKEEPING}
                return list, (), (part.__bases__, members)
            return super().reducer_override(part)

    stream = io.BytesIO()
    Describer(stream).dump(value)
    return digest(stream.getvalue())
