"""Real sensors. Each recording's README gives its source and credit."""

from pathlib import Path

import pytest

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.replay import replay

RECORDINGS = Path(__file__).resolve().parents[3] / "shared" / "recordings"


@pytest.fixture
def second_half(tmp_path):
    def score(recording, config, filter_type, cutoff):
        if not (RECORDINGS / recording).is_dir():
            pytest.skip(f"the recording is not in ../shared/recordings/{recording}")
        settings = load_config(config, {"filter.type": filter_type})
        assert (settings.score.cutoff, settings.score.order) == (cutoff, 2)
        assert not settings.world.targets
        return replay(RECORDINGS / recording, settings, tmp_path)["scores"]["second_half"]

    return score


def test_phd_finds_the_plaza_beacons(second_half):
    assert second_half("plaza2", "plaza", "phd", cutoff=10)["ospa"] <= 0.5


def test_lmb_finds_the_plaza_beacons_and_keeps_their_ids(second_half):
    scores = second_half("plaza2", "plaza", "lmb", cutoff=10)
    assert scores["ospa"] <= 0.25
    assert (scores["ids_used"], scores["id_switches"]) == (4, 0)


def test_lmb_tracks_robots_and_landmarks_through_a_narrow_camera(second_half):
    assert second_half("mrclam6_robot3", "mrclam", "lmb", cutoff=1)["ospa"] <= 0.5


def test_lmb_is_honest_where_targets_are_barely_observable(second_half):
    scores = second_half("murp16", "murp", "lmb", cutoff=2)
    assert scores["coverage"] >= 0.85
    # Reporting nothing must not pass as honesty.
    assert scores["coverage_of_all_targets"] >= 0.85
