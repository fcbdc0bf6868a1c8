"""learned.yaml holds the user's own settings and what was learned of the sensor, and no more."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from bag_support import drive_past_a_post, write_bag

from phd_sensor_control.config import (
    config_from_flat,
    load_config,
    own_settings,
    shipped_configs,
    with_overrides,
)
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.recordings.learned import write_learned

RELEASED = Path(__file__).resolve().parents[3] / "shared" / "released" / "0.2.0"
OF_THE_ROOM = {"clutter": 0.005, "max_range": 4.5, "field_of_view": 3.0}


def written(folder):
    return yaml.safe_load((folder / "learned.yaml").read_text())["/**"]["ros__parameters"]


def test_it_holds_the_file_the_preset_the_overrides_and_what_changed_of_the_sensor(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "preset: radio\nsensors.uwb: {max_range: 30, tags: []}\nfilter.learning: true\n"
    )
    config = load_config(tmp_path / "mine.yaml", {"seed": "0", "sensors.uwb.topics": ["a"]})
    learned = {"range_std": np.float32(0.25), "range_scale": 1.07, "range_offset": 0.0}
    write_learned(tmp_path, config, {"uwb": learned | OF_THE_ROOM})
    changes = {"sensors.uwb.range_std": 0.25, "sensors.uwb.range_scale": 1.07}
    assert written(tmp_path) == {
        "preset": "radio",
        "seed": 0,
        "sensors.uwb.topics": ["a"],
        "sensors.uwb.max_range": 30,
        "filter.learning": True,
        **changes,
    }
    assert load_config(tmp_path / "learned.yaml") == with_overrides(config, changes)


def test_a_small_and_crowded_room_leaves_a_lidar_as_it_was(tmp_path):
    config = load_config("lidar")
    crowded = {"clutter": 9.0, "detection_probability": 0.4, "falloff": 0.1, "range_std": 0.3}
    write_learned(tmp_path, config, {"lidar": OF_THE_ROOM | crowded})
    assert load_config(tmp_path / "learned.yaml") == config


def test_what_was_chosen_to_fit_one_bag_is_not_kept(tmp_path):
    bag = write_bag(tmp_path / "bag", drive_past_a_post(frame="odom"))
    summary = replay(bag, config_from_flat({"sensors.main.bearings": True}), tmp_path)
    assert summary["settings"]["ros.map_frame"] == "odom"
    assert all(key.startswith("sensors.main.") for key in written(tmp_path))


@pytest.mark.parametrize(
    "config",
    [
        *map(load_config, shipped_configs()),
        load_config("default", {"preset": "radio"}),
        load_config("sonar", {"preset": "Radio", "filter.type": "phd"}),
        with_overrides(config_from_flat({}), {"preset": "lidar"}),
        config_from_flat({"preset": "lidar"}),
        config_from_flat({"sensors.a.tags": [], "sensors.b.clutter": 1}),
        replace(load_config("lidar"), seed=4, sensors=load_config("sonar").sensors),
    ],
)
def test_the_users_own_settings_give_the_whole_configuration_back(config):
    assert config_from_flat(own_settings(config)) == config


@pytest.mark.skipif(not RELEASED.is_dir(), reason="needs the data in ../shared")
def test_every_configuration_that_release_0_2_0_stored_opens_and_is_written_whole(tmp_path):
    configs = {path.stem: load_config(path) for path in (RELEASED / "config").iterdir()}
    assert len(configs) == 12
    assert configs["learned_lidar"].sensors["lidar"].max_range == 5
    for config in configs.values():
        write_learned(tmp_path, config, {})
        assert load_config(tmp_path / "learned.yaml") == config
