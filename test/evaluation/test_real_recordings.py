"""Real sensors. Each recording's README gives its source and credit."""

from pathlib import Path

import numpy as np
import pytest

from phd_sensor_control.config import load_config
from phd_sensor_control.evaluation.replay import replay
from phd_sensor_control.filters.kalman import squared_distance
from phd_sensor_control.recordings.paths import targets_at
from phd_sensor_control.recordings.recording import read_truth

RECORDINGS = Path(__file__).resolve().parents[3] / "shared" / "recordings"


@pytest.fixture
def second_half(tmp_path):
    def score(recording, config, **settings):
        if not (RECORDINGS / recording).is_dir():
            pytest.skip(f"the recording is not in ../shared/recordings/{recording}")
        overrides = {key.replace("__", "."): value for key, value in settings.items()}
        summary = replay(RECORDINGS / recording, load_config(config, overrides), tmp_path)
        return summary["scores"]["second_half"]

    return score


def test_phd_finds_the_plaza_beacons(second_half):
    assert second_half("plaza2", "plaza", filter__type="phd")["ospa"] <= 0.5


@pytest.mark.parametrize(
    ("recording", "reach", "cutoff", "tags"),
    [("plaza2", 100, 10, 4), ("hanyang_a1", 60, 2, 4), ("isas_walk1", 10, 2, 5)],
)
def test_the_radio_example_finds_real_beacons_out_of_the_box(
    second_half, recording, reach, cutoff, tags
):
    given = {"sensors__radio__max_range": reach, "motion__model": "static"}
    scores = second_half(recording, "radio", score__cutoff=cutoff, **given)
    assert scores["ospa"] <= 0.3
    assert scores["ids_used"] == tags
    # One tag of five outside its ellipse throughout would give 0.8.
    assert scores["coverage"] >= 0.7


def test_still_beacons_are_found_without_being_told_that_they_are_still(second_half):
    scores = second_half("hanyang_a1", "radio", sensors__radio__max_range=60)
    assert scores["ospa"] <= 0.15


@pytest.mark.parametrize(
    ("recording", "reach", "noise", "most"),
    [("star_a", 30, 0.15, 0.07), ("isas1", 30, 0.15, 0.13), ("plaza2", 100, 1.5, 1.0)],
)
def test_the_radio_example_follows_real_tags_that_move(second_half, recording, reach, noise, most):
    given = {"sensors__radio__max_range": reach, "sensors__radio__range_std": noise}
    scores = second_half(f"moving/{recording}", "radio", score__cutoff=10, **given)
    assert scores["ospa"] <= most
    assert scores["coverage"] >= 0.8


def test_learning_leaves_a_marine_radars_ellipses_honest(second_half):
    assert second_half("moving/ferry2", RECORDINGS / "moving/ferry.yaml")["coverage"] >= 0.65


def test_lmb_tracks_robots_and_landmarks_through_a_narrow_camera(second_half):
    assert second_half("mrclam6_robot3", "mrclam", filter__type="lmb")["ospa"] <= 0.39


def test_lmb_is_honest_where_targets_are_barely_observable(second_half):
    scores = second_half("murp16", "murp", filter__type="lmb")
    assert scores["coverage"] >= 0.85
    # Reporting nothing must not pass as honesty.
    assert scores["coverage_of_all_targets"] >= 0.85


def replayed(recording, config, out, source=None):
    if not (RECORDINGS / recording).is_dir():
        pytest.skip(f"the recording is not in ../shared/recordings/{recording}")
    frames, source = [], source() if source else RECORDINGS / recording
    summary = replay(source, load_config(config), out, watch=lambda _, found: frames.append(found))
    return summary, frames


@pytest.mark.parametrize("as_bag", [False, True])
def test_a_real_radar_gives_one_track_of_one_walker(tmp_path, as_bag):
    def bag():
        import bag_support as bags

        rows = np.loadtxt(RECORDINGS / "moving/gait_a/detections.csv", delimiter=",", skiprows=1)
        points = rows[:, 1:2] * np.column_stack(
            [np.cos(rows[:, 2]), np.sin(rows[:, 2]), 0 * rows[:, 2]]
        )
        clouds = [
            (100 + time, "/radar", bags.cloud(100 + time, "radar", points[rows[:, 0] == time]))
            for time in np.unique(rows[:, 0])
        ]
        return bags.write_bag(tmp_path / "bag", clouds)

    summary, frames = replayed("moving/gait_a", "radar", tmp_path / "out", bag if as_bag else None)
    assert np.mean([len(frame) == 1 for frame in frames]) >= 0.9
    assert len({estimate.id for frame in frames for estimate in frame}) <= 5
    assert not summary["misfits"]


def test_real_bluetooth_receivers_follow_a_tag_with_no_path_loss_given(tmp_path):
    summary, frames = replayed("moving/ble_straight", "rssi", tmp_path)
    truth = read_truth(RECORDINGS / "moving/ble_straight/truth.csv")
    times = np.loadtxt(
        RECORDINGS / "moving/ble_straight/detections.csv", delimiter=",", skiprows=1
    )[:, 0]
    pairs = [
        (f[0], targets_at(truth, t)[1]) for f, t in zip(frames, times, strict=True) if 5 < t < 58
    ]
    errors = np.array([estimate.position - place[:, 0] for estimate, place in pairs])
    covariances = np.array([estimate.covariance[:2, :2] for estimate, _ in pairs])
    assert np.sqrt((errors**2).sum(axis=1).mean()) <= 3
    assert (squared_distance(errors, covariances) < 5.99).mean() >= 0.8
    assert not summary["notes"]
