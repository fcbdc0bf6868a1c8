"""Tests in this folder run on real rclpy, and skip where there is none."""

import pytest
from isolation import isolate

isolate()

try:
    import phd_sensor_control.msg  # noqa: F401
    import rclpy  # noqa: F401
except ImportError as error:
    _MISSING = f"needs rclpy and the built messages ({error}); ./run.sh test sets them up"
else:
    _MISSING = ""


def pytest_collectstart(collector):
    """Skips each file before it is imported, by a hook that pytest 6 and 9 share."""
    if _MISSING and isinstance(collector, pytest.Module):
        collector.collect = lambda: pytest.skip(_MISSING, allow_module_level=True)


@pytest.fixture
def rig(tmp_path):
    from rig import Rig

    with Rig(tmp_path) as made:
        yield made
