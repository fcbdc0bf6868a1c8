"""The signals that stop a command, and messages to a terminal that may be gone."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn, TextIO


def stop_signals() -> list[signal.Signals]:
    """Ctrl-C, `kill` and a closed terminal, but not one that is ignored, as under `nohup`.

    A shell starts every background job with SIGINT ignored, so that one always counts.
    """
    others = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
    return [signal.SIGINT, *(n for n in others if signal.getsignal(n) != signal.SIG_IGN)]


@contextmanager
def handling(numbers: Iterable[signal.Signals], handler: Any) -> Iterator[None]:
    """Does nothing outside the main thread, which alone gets signals."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                undo.callback(signal.signal, number, signal.signal(number, handler))
        yield


def interrupt(*_: object) -> NoReturn:
    """Stops as Ctrl-C does. A terminal that closes sends SIGHUP twice, so only Ctrl-C repeats."""
    for number in set(stop_signals()) - {signal.SIGINT}:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A stop waits for the end of this block, unless Ctrl-C is pressed twice in it."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with handling((n for n in stop_signals() if callable(signal.getsignal(n))), note):
        yield
    if received:
        signal.raise_signal(received[0])


def say(text: str, stream: TextIO | None = None) -> None:
    """Print, by default to stderr. A closed terminal or pipe changes no result nor exit status."""
    stream = stream or sys.stderr
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Python would fail again as it exits, on what is left in the buffer.
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
