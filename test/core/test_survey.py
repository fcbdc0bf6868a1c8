"""Tracks of still tags with no ids, which were given each other's detections."""

import numpy as np
import pytest

from phd_sensor_control.config import load_config
from phd_sensor_control.filters.learned_sensor import LearnedSensor
from phd_sensor_control.filters.learning.still_fit import Information
from phd_sensor_control.filters.learning.survey import Survey
from phd_sensor_control.filters.look import Look
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import build_sensors
from phd_sensor_control.models.terrain import Terrain

RADIO = LearnedSensor(build_sensors(load_config("radio").sensors)["radio"])
TAGS, POLLS = np.array([5 + 3j, 5 - 3j]), 60
SWAPPED = range(30, 50)


def looks(rng, at_once=False, noise=0.15):
    """For each poll, the look and the detection of each tag. Their ranges cross on the x axis."""
    for poll in range(POLLS):
        robot = 2.5 * np.exp(2j * np.pi * poll / POLLS)
        pose, ranges = Pose(robot.real, robot.imag), rng.normal(np.abs(TAGS - robot), noise)
        scans = [Scan(poll, pose, ranges if at_once else ranges[[tag]]) for tag in range(2)]
        yield [(Look(s, RADIO, Terrain(None, None), 1.0), k * at_once) for k, s in enumerate(scans)]


def refitted(polls, swapped, rng):
    """The surveys, and their places as x + iy."""
    surveys, calibrated = [Survey(), Survey()], Information(1e12 * np.eye(3), np.zeros(3))
    for poll, both in enumerate(polls):
        for tag, (look, detection) in enumerate(both):
            surveys[tag ^ (poll in swapped)].add(look, detection, 0, 0.0)
    places = np.zeros(2, complex)
    for k in [0, 1] * 12:
        surveys[k].pass_on(surveys, rng)
        found = surveys[k].refit(look, calibrated, 1.0).places()
        places[k] = found.means[found.weights.argmax(), :2] @ [1, 1j]
    return surveys, places


def error(places):
    return min(np.abs(places - TAGS).max(), np.abs(places[::-1] - TAGS).max())


@pytest.mark.parametrize("seed", range(5))
def test_tracks_that_had_each_others_tags_for_a_third_of_the_time_are_put_right(seed):
    rng = np.random.default_rng(seed)
    surveys, places = refitted(list(looks(rng)), SWAPPED, rng)
    # With no swap, a place is off by 0.05 m along each axis.
    assert error(places) < 4 * 0.05
    assert sum(map(len, surveys)) == 2 * POLLS


def test_detections_that_came_in_one_scan_stay_with_their_tracks():
    rng = np.random.default_rng(0)
    assert error(refitted(list(looks(rng, at_once=True)), SWAPPED, rng)[1]) > 1


def test_a_track_that_fits_well_keeps_its_detections():
    rng = np.random.default_rng(0)
    polls, before = list(looks(rng, noise=0.1)), rng.bit_generator.state
    refitted(polls, [], rng)
    assert rng.bit_generator.state == before
