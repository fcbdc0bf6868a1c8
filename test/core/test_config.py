from pathlib import Path

import pytest
import yaml

from phd_sensor_control.config import (
    Config,
    ConfigError,
    config_from_flat,
    declared_settings,
    flatten,
    load_config,
    shipped_configs,
    with_overrides,
)
from phd_sensor_control.settings.sensing import SensorSettings
from phd_sensor_control.settings.text import parse_yaml

CLEAN = """\
/**:
  ros__parameters:
    seed: 10
    area:
      x: [0.0, 5.0]
      y: [-1.0, 1.0]
    sensors:
      radio:
        range_std_growth: 5.0e-5
        bearings: true
    filter:
      type: lmb
"""


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "robot.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "robot.yaml")

    return load_text


def test_a_file_changes_only_what_it_names(load):
    config = load(CLEAN)
    assert (config.seed, config.area.x, config.filter.type) == (10, (0.0, 5.0), "lmb")
    assert list(config.sensors) == ["radio"]
    assert config.sensors["radio"].range_std_growth == 5e-5
    assert config.sensors["radio"].bearings is True
    assert config.planner == Config().planner


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("/**", "\ufeff/**"),
        (": ", ":\xa0"),
        ("5.0e-5", "5e-5"),
        ("10", "010"),
        ("10", "10.0"),
        ("10", "'10'"),
        ("true", "Yes"),
        ("[0.0, 5.0]", "[0, 5]"),
        ("[0.0, 5.0]", "[[0, 5]]"),
        ("type: lmb", "Type: LMB"),
        ("filter:\n      type", "filter.type"),
        ("/**:\n  ros__parameters:\n", ""),
        ("    seed", "    planner:\n      # alpha: 0.9\n    use_sim_time: true\n    seed"),
    ],
)
def test_other_spellings_give_the_same_settings(load, old, new):
    assert load(CLEAN.replace(old, new)) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("type:", "tpye:", r"filter\.tpye: no such setting; the nearest is filter\.type"),
        ("lmb", "lbm", r"filter\.type: 'lbm' is not one of .*the nearest is 'lmb'"),
        ("seed: 10", "preset: laser", "preset: 'laser' is not one of lidar, radio, sonar"),
        ("seed: 10", "presets: radio", "the nearest is preset"),
        ("10", "-1", "seed: must be at least 0"),
        ("10", "1.5", "seed: must be a whole number"),
        ("10", "true", "seed: must be a number"),
        ("10", "1:30", "seed: must be a number"),
        ("10", "", "seed has no value"),
        ("5.0e-5", "0,5", "range_std_growth: must be a number such as 0.5, got '0,5'"),
        ("5.0e-5", "nan", "range_std_growth: must be finite"),
        ("true", "maybe", "bearings: must be true or false"),
        ("[0.0, 5.0]", "[5.0, 0.0]", r"area\.x: must be \[lowest, highest\]"),
        ("[0.0, 5.0]", "[0.0]", r"area\.x: needs rows of 2 values"),
        ("[0.0, 5.0]", "[0.0, 5.0", "line 6: .*it starts on line 5"),
        ("bearings: true", "min_range: 50", r"sensors\.radio\.min_range: must be below max_range"),
        ("bearings: true", "<<: {clutter: 1}", "line 10: ROS parameter files have no '<<'"),
        ("    seed: 10", "    seed: 1\n    seed: 2", "line 4: seed is given twice"),
        ("    seed", "\tseed", "line 3: has a tab"),
        ("filter:\n      type", "filter", "filter: is a section"),
        ("/**", "phd_filter", "put seed under '/\\*\\*:'"),
        (CLEAN, "", "holds no settings"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place_and_the_reason(load, old, new, message):
    with pytest.raises(ConfigError, match=f"robot.yaml: .*{message}"):
        load(CLEAN.replace(old, new))


def test_another_encoding_is_named(load):
    with pytest.raises(ConfigError, match="line 13: is not UTF-8"):
        load(CLEAN + "# 30°\n", "latin-1")


def test_names_stay_text(load):
    config = load("ros: {map_frame: 007, base_frame: no}")
    assert (config.ros.map_frame, config.ros.base_frame) == ("007", "no")


def test_a_sensor_with_only_defaults_is_kept(load):
    assert list(load(CLEAN.replace("sensors:", "sensors:\n      spare:")).sensors) == [
        "radio",
        "spare",
    ]


def test_overrides_are_checked_and_add_no_sensor(load):
    config = load(CLEAN)
    assert with_overrides(config, {"Sensors.Radio.clutter": "2"}).sensors["radio"].clutter == 2
    with pytest.raises(ConfigError, match=r"the nearest is sensors\.radio\.clutter"):
        with_overrides(config, {"sensors.raido.clutter": 2})
    with pytest.raises(ConfigError, match=r"planner\.alpha: must be"):
        with_overrides(config, {"planner.alpha": 0})


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(ConfigError, match="neither a file nor one of .*paper"):
        load_config("papre")


@pytest.mark.parametrize("name", shipped_configs())
def test_shipped_configurations_load_and_survive_a_round_trip(name, load):
    config = load_config(name)
    assert config_from_flat(flatten(config)) == config
    assert load(yaml.safe_dump(flatten(config))) == config


@pytest.mark.parametrize("name", ["radio", "roof"])
def test_a_preset_fills_in_what_a_file_leaves_out(load, name):
    config = load(f"preset: Radio\nsensors.{name}.clutter: 3\nfilter.type: cphd")
    assert list(config.sensors) == [name]
    assert (config.sensors[name].returns, config.motion.model) == ("one", "learned")
    assert (config.sensors[name].clutter, config.filter.type) == (3, "cphd")


def test_the_default_preset_changes_nothing(load):
    assert load('preset: ""') == Config()


def test_a_preset_describes_one_of_several_sensors(load):
    text = "preset: lidar\nsensors: {lidar: , radar: {topics: [radar]}}"
    assert [sensor.input for sensor in load(text).sensors.values()] == ["laser", "scan"]
    with pytest.raises(ConfigError, match="which of front, radar is the lidar"):
        load(text.replace("{lidar", "{front"))


@pytest.mark.parametrize("name", ["lidar", "radio", "sonar"])
def test_an_example_means_the_same_as_ros_parameters(name):
    parameters = parse_yaml(shipped_configs()[name].read_text())
    flat = {key.removeprefix("/**.ros__parameters."): value for key, value in parameters.items()}
    blank = Config(sensors={name: SensorSettings()})
    assert config_from_flat(flat) == with_overrides(blank, flat) == load_config(name)


def test_every_default_meets_its_own_declaration():
    for key, rule in declared_settings().items():
        assert rule.parse(key, rule.default) == rule.default
        assert rule.description


def doubling(first, later):
    lines = [
        f"a{level}: &a{level} {later}".replace("*", f"*a{level - 1}") for level in range(1, 40)
    ]
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling("[]", "[*, *]"), "with its aliases written out"),
        (doubling("{x: 1}", "{p: *, q: *}"), "with its aliases written out"),
        ("area: &a {x: *a}", "line 1: an alias refers to itself"),
        ("area.x: &a [*a]", "line 1: an alias refers to itself"),
        ("seed: " + "[" * 1000, "nested too deeply"),
        ("#" * 2_000_000, "too long"),
        ("sensors.main.max_range: 1e300", "max_range: must be at most"),
        ("robot.speed: 1e-300", "speed: must be at least"),
        ("seed: \0", "special characters"),
    ],
    ids=range(9),
)
def test_what_is_past_the_limits_is_refused(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_an_alias_may_repeat_a_value_or_a_section(load):
    config = load("area: {x: &s [0, 5], y: *s}\nsensors: {a: &r {clutter: 2}, b: *r}")
    assert (config.area.y, config.sensors["b"].clutter) == ((0, 5), 2)


def test_the_configurations_of_the_first_release_still_open():
    folder = Path(__file__).resolve().parents[3] / "shared" / "released" / "0.1.0" / "config"
    if not folder.is_dir():
        pytest.skip(f"needs {folder}")
    sensors = {path.stem: list(load_config(path).sensors) for path in folder.glob("*.yaml")}
    assert len(sensors) == 9
    assert sensors == {name: list(load_config(name).sensors) for name in sensors}
