"""Runs the programs in the manual as a user would: from files, in a process of their own."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import phd_sensor_control
from phd_sensor_control import Pose, load_config
from phd_sensor_control.cli import main
from phd_sensor_control.config import ConfigError
from phd_sensor_control.evaluation.variants import build_variants
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.sensor import RangeSensor, build_sensors
from phd_sensor_control.sensing.lidar import Sweep, build_detector
from phd_sensor_control.simulation.closed_loop import run_closed_loop

MANUAL = Path(__file__).parents[2] / "docs" / "extending.md"
RELEASED = Path(__file__).with_name("programs_of_0_1_0.md")
SHORT = ["--runs", "1", "--steps", "3", "--jobs", "1"]


def block(page, holding):
    blocks = re.findall(r"```\w+\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return next(text for text in blocks if holding in text)


def arguments(page, holding):
    return shlex.split(block(page, holding).replace("\\\n", ""))[2:]


def python(*words):
    folders = [".", str(Path(phd_sensor_control.__file__).parents[1]), os.getenv("PYTHONPATH", "")]
    # Python would take a file edited within the second for the one that it has cached.
    command, path = [sys.executable, "-B", *words], os.pathsep.join(folders)
    return subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )


def results(folder):
    return json.loads(Path(folder, "summary.json").read_text())["results"]


@pytest.fixture(autouse=True)
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda name, text: Path(name).write_text(text, encoding="utf-8")
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.mark.parametrize("page", [MANUAL, RELEASED], ids=["manual", "0.1.0"])
def test_the_reward_the_library_and_the_pendulum(page, save):
    save("my_reward.py", block(page, "def sharpness"))
    assert main([*arguments(page, "out/sharpness"), *SHORT]) == 0
    assert results("out/sharpness")[1]["policy"] == "my_reward:sharpness"

    names = {}
    exec(block(page, "planner.plan("), names)
    assert isinstance(names["goal"], Pose)

    save("pendulum.yaml", block(page, "model: linear"))
    half_swing, _ = build_motion(load_config("pendulum.yaml").motion).discretise(np.pi)
    np.testing.assert_allclose(half_swing, -np.eye(4), atol=1e-9)


def test_the_slant_range_sensor_finds_every_target(save):
    source = block(MANUAL, "class SlantRange")
    assert len(source.splitlines()) < 20
    save("my_sensor.py", source)
    save("field.yaml", block(MANUAL, "my_sensor:SlantRange"))
    assert main([*arguments(MANUAL, "out/slant"), "--runs", "3", "--jobs", "1"]) == 0
    settled = results("out/slant")[0]["settled"]
    # Recall is 0.997, with a standard error of 0.005 over 3 runs. One lost target leaves 8/9.
    assert settled["recall"]["mean"] > 0.92
    assert settled["motp"]["mean"] < 0.3


@pytest.mark.parametrize("kind", ["phd", "lmb"])
def test_the_direction_finder_finds_every_target(kind, save):
    save("my_finder.py", block(MANUAL, "class DirectionFinder"))
    save(
        "field.yaml", block(MANUAL, "my_sensor:SlantRange").replace("my_sensor:SlantRange", "range")
    )
    assert (
        main([*arguments(MANUAL, "out/finder"), "--filter", kind, "--runs", "3", "--jobs", "1"])
        == 0
    )
    settled = results("out/finder")[0]["settled"]
    # One lost target leaves a recall of 8/9. Runs are 0.15 m off, with a deviation of 0.1 m.
    assert settled["recall"]["mean"] > 0.92
    assert settled["motp"]["mean"] < 0.15 + 4 * 0.1 / np.sqrt(3)


def test_the_motion_model(save):
    save("my_motion.py", block(MANUAL, "class Limited"))
    config = load_config("default", {"motion.model": "my_motion:Limited", "motion.speed_std": 50})
    *_, step = run_closed_loop(config, seed=0, steps=4)
    speeds = np.abs(step.belief.states[2:])
    assert np.median(speeds) < 5


def test_the_detector(save):
    save("my_detector.py", block(MANUAL, "class Ahead"))
    config = load_config("lidar", {"laser.detector": "my_detector:Ahead"})
    ((name, sensor),) = config.sensors.items()
    detector, here = build_detector(config.laser, name, sensor, 0.2), Pose(0, 0, 0)
    for step in range(20):
        ranges = np.full(720, 6.0)
        ranges[[*range(100, 112), *range(380, 392)]] = (
            3.0 - 0.1 * step
        )  # Behind and ahead, at 1 m/s.
        sweep = Sweep(
            ranges=ranges,
            angle_min=-np.pi,
            angle_increment=np.pi / 360,
            range_min=0.1,
            range_max=8.0,
        )
        scan = detector.read(sweep, 0.1 * step, here, here, lambda _: here, None)
    assert scan.bearings == pytest.approx([25.5 * np.pi / 360], abs=0.05)


def test_a_notebook_with_several_jobs():
    done = python("-c", block(MANUAL, "out/notebook"))
    assert done.stdout.startswith("__main__:explore "), done.stderr
    assert Path("out/notebook/ospa.pdf").read_bytes().startswith(b"%PDF")


SCRIPT = """
from phd_sensor_control import RangeSensor, experiment, load_config
from phd_sensor_control.errors import OutputError

class Dim(RangeSensor):
    def clutter_intensity(self, with_bearings):
        return GAIN * super().clutter_intensity(with_bearings)

class Tiring:
    calls = 0
    def __call__(self, what_if):
        self.calls += 1
        return what_if.poses[:, self.calls % 2]

GAIN = 2
config = load_config("default", {"world.steps": 3, "sensors.main.model": Dim})
sweeps = {"planner.policy": [Tiring()]}
here, apart = (experiment(config, sweeps, 2, f"out{jobs}", jobs=jobs) for jobs in (1, 2))
assert here["results"] == apart["results"]
print(here["resumed_runs"], experiment(config, sweeps, 2, "out1", jobs=1)["resumed_runs"])
GAIN = 3
try:
    experiment(config, sweeps, 2, "out1", jobs=1)
except OutputError as error:
    print(error)
"""


def test_a_script_s_objects_give_the_same_runs_anywhere_and_resume_until_they_change(save):
    for resumed, comment in (("0 2\n", ""), ("2 2\n", "# A comment changes no result.\n")):
        save("script.py", comment + SCRIPT)
        done = python("script.py")
        assert done.stdout.startswith(resumed), done.stderr
        assert "your own code has changed since (__main__:Dim)" in done.stdout


def test_an_edit_to_a_reward_s_helper_is_not_resumed_over(save, capsys):
    save("my_gain.py", "AXIS = 0\n")
    save("my_pull.py", "from my_gain import AXIS\ndef pull(w):\n    return w.poses[:, AXIS]\n")
    command = ["experiment", "--config", "default", "--policy", "my_pull:pull", "--out", "out"]
    assert main([*command, *SHORT]) == main([*command, *SHORT]) == 0
    assert "Resumed: 1 runs" in capsys.readouterr().out
    save("my_gain.py", "AXIS = 1\n")
    assert main([*command, *SHORT]) == 2
    assert "your own code has changed since (my_gain)" in capsys.readouterr().err


def test_objects_of_one_name_are_variants_of_their_own():
    rewards = [lambda what_if: 0, lambda what_if: 1]
    variants = build_variants(load_config("default"), {"planner.policy": rewards})
    assert [variant.config.planner.policy.value for variant in variants] == rewards


def test_a_finished_object_is_copied_and_a_misfit_is_named():
    own = RangeSensor(load_config("room").sensors["main"])
    built = build_sensors(load_config("default", {"sensors.main.model": own}).sensors)["main"]
    assert built is not own and built.reach == own.reach
    with pytest.raises(ConfigError, match=r"sensors\.main\.model: .* must take \(SensorSettings\)"):
        build_sensors(load_config("default", {"sensors.main.model": lambda: own}).sensors)


def test_the_common_names_load_only_when_they_are_used():
    done = python("-c", "import sys, phd_sensor_control.cli; print('numpy' in sys.modules)")
    assert done.stdout == "False\n"
    for name in phd_sensor_control.__all__:
        assert getattr(phd_sensor_control, name).__name__ == name
        assert f"`{name}`" in MANUAL.read_text(encoding="utf-8")
