"""The benchmarks of the nodes drive them with the tests' rig, in a ROS domain of their own."""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test" / "ros"))

from isolation import isolate
from rig import Rig, values

__all__ = ["open_rig", "values"]


@contextmanager
def open_rig(settings):
    isolate()
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        rig.configure(settings)
        yield rig
