"""`python -m phd_sensor_control.ros filter --ros-args ...` runs a node without `ros2 run`."""

import sys

from .main import run

if len(sys.argv) < 2 or not sys.argv[1].isidentifier():
    sys.exit("usage: python -m phd_sensor_control.ros NODE [--ros-args ...]")
run(sys.argv.pop(1))
