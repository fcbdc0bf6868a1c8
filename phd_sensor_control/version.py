"""The version is not in `__init__.py`, which some ROS builds replace with an empty file."""

__version__ = "0.3.7"
