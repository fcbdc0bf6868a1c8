"""Serves pip: the library, the CLI and the configurations. colcon builds from CMakeLists.txt."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["phd_sensor_control*"]), "phd_sensor_control.configs"],
    package_dir={"phd_sensor_control.configs": "config"},
    package_data={
        "phd_sensor_control": ["py.typed"],
        "phd_sensor_control.configs": ["*.yaml"],
        "phd_sensor_control.sensing.lidar": ["*.json"],
    },
    # A colcon build in the checkout owns build/.
    options={"build": {"build_base": "build/pip"}},
)
