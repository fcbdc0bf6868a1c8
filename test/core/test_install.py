"""From ROS 2 Lyrical on, rosidl may leave an empty __init__.py in place of ours."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_command_runs_with_an_empty_init_file(tmp_path):
    package = tmp_path / "phd_sensor_control"
    shutil.copytree(ROOT / package.name, package)
    shutil.copytree(ROOT / "config", package / "configs")
    (package / "__init__.py").write_text("")
    arguments = ["--config", "default", "--runs", "1", "--set", "world.steps=2", "--out", "out"]
    command = [sys.executable, "-m", "phd_sensor_control.cli", "experiment", *arguments]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out" / "summary.json").is_file()
