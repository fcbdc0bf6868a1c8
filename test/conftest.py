"""How the tests share the processor."""

import os

import pytest

# BLAS reads these as NumPy loads. Its idle threads spin, and would slow every test down.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file shares its fixtures, and the nodes' tests, which wait on clocks, take turns."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        path = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("ros" if "/ros/" in path else path))
