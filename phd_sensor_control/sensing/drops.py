"""What became of messages that could not be used."""

from __future__ import annotations

import time

_MEMORY = 5.0  # s for which a reason counts as recent


class Drops:
    """Counts dropped messages by cause, and remembers why."""

    def __init__(self, *causes: str) -> None:
        self.counts = dict.fromkeys(causes, 0)
        self.reasons: dict[str, str] = {}
        """The latest, for each cause."""
        self._reason, self._until = "", 0.0

    def add(self, cause: str, reason: str) -> None:
        self.counts[cause] += 1
        self.reasons[cause] = self._reason = reason
        self._until = time.monotonic() + _MEMORY

    @property
    def recent(self) -> str:
        return self._reason if time.monotonic() < self._until else ""
