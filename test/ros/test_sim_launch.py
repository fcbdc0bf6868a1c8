"""sim.launch.py under the real launch system."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rig import PATIENCE

from phd_sensor_control.ros import processes

pytest.importorskip("launch_ros", reason="needs an installed ROS 2; the wheels have no launch")


def run(*command):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=240
    )
    return result.returncode, result.stdout


def test_from_start_to_a_clean_shutdown():
    check = Path(__file__).with_name("sim_launch_check.py")
    status, output = run(sys.executable, "-m", "launch_testing.launch_test", str(check))
    assert status == 0, output
    assert output.count("Ran 1 test") == 2
    assert "Running headless" in output


def test_a_wrong_setting_is_refused_before_any_node_starts():
    status, output = run("ros2", "launch", "phd_sensor_control", "sim.launch.py", "policy:=renyl")
    assert status != 0
    assert "the nearest is 'renyi'" in output
    assert "process started" not in output
    assert "Traceback" not in output


def test_earlier_results_are_replaced_only_when_asked(tmp_path):
    (tmp_path / "summary.json").write_text("earlier")
    launch = ["ros2", "launch", "phd_sensor_control", "sim.launch.py", "rviz:=false", "steps:=2"]
    assert run(*launch, f"out:={tmp_path}")[0] != 0
    assert (tmp_path / "summary.json").read_text() == "earlier"
    status, output = run(*launch, f"out:={tmp_path}", "overwrite:=true")
    assert status == 0, output
    assert '"complete": true' in (tmp_path / "summary.json").read_text()
    assert not list(tmp_path.glob("unfinished*"))


def test_a_simulator_that_dies_fails_the_launch(rig, tmp_path):
    rig.configure({})
    with (tmp_path / "log").open("w") as log:
        command = ["ros2", "launch", "phd_sensor_control", "sim.launch.py", "rviz:=false"]
        launch = processes.start(command, stdout=log, stderr=subprocess.STDOUT)
    try:
        started = r"simulator_node-\d+\]: process started with pid \[(\d+)"
        found = rig.wait(lambda: re.search(started, (tmp_path / "log").read_text()))
        os.kill(int(found[1]), signal.SIGKILL)
        assert launch.wait(PATIENCE) == 1
    finally:
        processes.stop([launch], patience=15.0)
