"""Tags are found by the strength of their signal, with a path loss that nobody has stated."""

from dataclasses import replace

import numpy as np
import pytest

from phd_sensor_control.config import ConfigError, config_from_flat, load_config
from phd_sensor_control.control import homing
from phd_sensor_control.control.forecast_model import ForecastModel
from phd_sensor_control.filters.belief import Belief
from phd_sensor_control.filters.gaussians.ground import confined
from phd_sensor_control.filters.gaussians.tracks import Gaussians, Tracks
from phd_sensor_control.filters.kalman import squared_distance
from phd_sensor_control.filters.learned_sensor import LearnedSensor
from phd_sensor_control.filters.look import Look
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import build_sensors
from phd_sensor_control.models.terrain import Terrain
from phd_sensor_control.randomness import stream
from phd_sensor_control.simulation.closed_loop import run_closed_loop

CONFIG = load_config("rssi")
SENSOR = build_sensors(CONFIG.sensors)["radio"]
HERE = Pose(0.0, 0.0)
RECEIVERS = [Pose(x, y) for x in (0, 8, 16) for y in (0, 6, 12)]


def test_each_tenfold_distance_loses_ten_times_the_exponent():
    readings = SENSOR.view(np.zeros((1, 3)), np.array([[10.0, 100.0], [0, 0]]), None).range[0]
    assert readings == pytest.approx([-70, -90], abs=0.02)
    assert SENSOR.distance(readings[:1]) == pytest.approx(10, rel=0.01)


def test_the_model_without_first_guesses_is_refused_with_them():
    with pytest.raises(ConfigError, match="range_offset: -50"):
        config_from_flat({"sensors.ble.model": "rssi"})


@pytest.mark.parametrize(("power", "exponent"), [(-65, 1.6), (-30, 3.0)])
@pytest.mark.parametrize("tagged", [True, False])
def test_fixed_receivers_find_a_tag_and_its_path_loss(power, exponent, tagged):
    tracker, rng, place = Tracker(CONFIG, stream(0, "filter")), np.random.default_rng(0), (13, 2)
    for step in range(450):
        pose = RECEIVERS[unit := step % 9]
        reading = power - 10 * exponent * np.log10(np.hypot(*np.subtract(place, pose[:2])))
        scan = Scan(
            step / 20, pose, np.round(rng.normal([reading], 4)), unit=unit, anchor=str(unit)
        )
        estimates = tracker.process(replace(scan, tags=("a",) * tagged or None))
    (estimate,) = estimates
    # Anywhere among the receivers would be a spread of 5.8 m.
    assert np.sqrt(estimate.covariance[:2, :2].trace()) < 4
    assert squared_distance(estimate.position - place, estimate.covariance[:2, :2]) < 9.2
    if tagged:
        learned = tracker.learned()["radio"]
        at_8_m = learned["range_offset"] - 9 * learned["range_scale"]
        assert at_8_m == pytest.approx(power - 9 * exponent, abs=3)


def test_a_gaussian_beyond_the_ground_keeps_the_moments_of_its_part_inside():
    covariance = np.array([[400.0, 150.0], [150.0, 200.0]])
    means = np.array([[25.0, 0.0], [0.0, 0.0]])
    both = Gaussians(np.full(2, 0.5), means, np.array([covariance] * 2), np.zeros((2, 5)))
    look = Look(Scan(0, HERE, np.zeros(0)), LearnedSensor(SENSOR), Terrain(), 1.0)
    tracks = Tracks(both, np.array([2]), np.array([0]), np.zeros((3, 1)))
    after = confined(tracks, look._replace(ground=(-15, -20, 15, 20))).gaussians
    rng = np.random.default_rng(0)
    draws = rng.multivariate_normal(means[0], covariance, 400_000)
    inside = draws[draws[:, 0] < rng.normal(17.5, 2.5, len(draws))]
    assert after.weights[0] / after.weights[1] == pytest.approx(len(inside) / len(draws), rel=0.01)
    assert after.means[0] == pytest.approx(inside.mean(axis=0), abs=0.15)
    assert after.covariances[0] == pytest.approx(np.cov(inside.T), rel=0.03)
    assert (after.means[1] == 0).all() and (after.covariances[1] == covariance).all()


def test_a_tag_and_its_mirror_image_are_worth_one_bit_to_a_way_that_tells_them_apart():
    sensors, motion = {"radio": SENSOR}, build_motion(CONFIG.motion)
    model = ForecastModel(sensors, motion, Terrain(), CONFIG.filter, CONFIG.scan_period)
    model.note_poses([Pose(x, 0.0) for x in range(-9, 1)])
    states = np.zeros((5, 100))
    states[1] = np.repeat([8.0, -8.0], 50)
    belief = Belief(0.0, "lmb", states, np.full(100, 0.01), np.array([100]), np.zeros(0), (), None)
    goals = np.array([(9.0, 0.0, 0.0), (0.0, 7.0, 0.0)])
    gains = homing.information(belief, model, HERE, goals, np.full(2, 100.0))
    assert gains == pytest.approx([0, np.log(2)], abs=1e-3)


def test_a_robot_homes_on_two_collars():
    places = np.array([(80.0, 20.0), (30.0, 85.0)])
    world = {
        "area.x": [0, 100],
        "area.y": [0, 100],
        "scan_period": 0.5,
        "sensors.radio.max_range": 150,
        "robot.speed": 3.0,
        "world.starts": [5, 5, 0],
        "world.targets": np.hstack([places, 0 * places]).ravel(),
        "world.tags": True,
        "world.range_offset": -35,
        "world.range_scale": 2.5,
    }
    errors = []
    for seed in range(4):
        *_, last = run_closed_loop(load_config("rssi", world), seed, 200)
        found = {estimate.tag: estimate.position for estimate in last.estimates}
        errors += [np.hypot(*(found[str(tag)] - places[tag])) for tag in (0, 1)]
    # A run is 10.4 m off, with a deviation of 4.1 m. The middle of the area is 40 m from each.
    assert np.mean(errors) < 10.4 + 3 * 4.1 / np.sqrt(4)
