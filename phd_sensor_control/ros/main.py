"""The life of a node's process. It imports nothing heavy until signals and threads are set up."""

from __future__ import annotations

import importlib
import signal
import sys
import traceback
from typing import NoReturn

from ..overrides import limit_threads
from ..terminal import stop_signals

CANNOT_START = 1  # Python's own exit code for an error
_CRASHED = 70


def run(name: str) -> NoReturn:
    """Run class `NameNode` of module `name_node` until a signal, or until it sets `finished`."""
    signals: list[int] = []
    for number in stop_signals():
        signal.signal(number, lambda received, _: signals.append(received))
    limit_threads()

    import rclpy
    from rclpy.exceptions import InvalidTopicNameException
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    from ..config import ConfigError

    module = importlib.import_module(f"{__package__}.{name}_node")
    try:
        # rclpy's own handlers would close the context before a last command could stop the robot.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        sys.exit(
            f"{name}: {error}\nROS reads no nested list, nor one that mixes 1 and 1.5; "
            "a file given as `-p config:=FILE` may hold both."
        )
    try:
        node = getattr(module, f"{name.capitalize()}Node")()
    except (ConfigError, InvalidTopicNameException) as error:
        sys.exit(f"{name}: {error}")
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not signals and not node.finished:
            executor.spin_once(timeout_sec=0.1)
    except Exception:
        traceback.print_exc()
        sys.exit(_CRASHED)
    finally:
        # Python restores the default handlers as it exits, and launch repeats a terminal's Ctrl-C.
        for number in stop_signals():
            signal.signal(number, signal.SIG_IGN)
        node.close()
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
    sys.exit(0)
