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


class _ModuleWithoutRos(pytest.Module):
    def collect(self):
        pytest.skip(_MISSING, allow_module_level=True)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path, parent):
    return _ModuleWithoutRos.from_parent(parent, path=module_path) if _MISSING else None


@pytest.fixture
def rig(tmp_path):
    from rig import Rig

    with Rig(tmp_path) as made:
        yield made
