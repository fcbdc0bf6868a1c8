"""Keeps tests and benchmarks on this computer, in a ROS domain of their own."""

import fcntl
import os
import tempfile
from pathlib import Path

_locks = []


def isolate():
    """Call before rclpy.init. Child processes inherit the result."""
    os.environ.update(ROS_DOMAIN_ID=_claim_domain(), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for variable in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(variable, None)


def _claim_domain():
    """One that no other run is using, and never the user's own: the nodes publish cmd_vel."""
    for domain in map(str, range(80, 102)):
        if domain == os.environ.get("ROS_DOMAIN_ID"):
            continue
        lock = Path(tempfile.gettempdir(), f"phd_domain_{os.getuid()}_{domain}.lock").open("w")  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
        else:
            _locks.append(lock)
            return domain
    raise RuntimeError("too many runs at once: no ROS domain is free")
