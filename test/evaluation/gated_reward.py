"""A user's reward that lets a test hold an experiment midway, however fast the machine is."""

import os
import time
from pathlib import Path

from phd_sensor_control.control.rewards import Renyi


def reward(what_if):
    """Waits while the folder in GATED_OUT has both a finished run and a file called `gate`."""
    if "GATED_OUT" in os.environ:
        out = Path(os.environ["GATED_OUT"])
        while (out / "gate").exists() and any(out.glob("runs/[!.]*.npz")):
            time.sleep(0.02)
    return Renyi()(what_if)
