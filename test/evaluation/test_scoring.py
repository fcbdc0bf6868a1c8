import math
from dataclasses import replace

import numpy as np
import pytest

from phd_sensor_control.config import config_from_flat
from phd_sensor_control.evaluation.bound import KnownAssociationBound
from phd_sensor_control.evaluation.safety import COUNTED, SafetyCheck
from phd_sensor_control.evaluation.scoring import Scorer, Tracks
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import RangeSensor
from phd_sensor_control.settings.scoring import ScoreSettings


def tracks(positions, covariance=((1, 0), (0, 1)), expected=0.0):
    points = np.array(list(positions.values()), dtype=float).reshape(-1, 2).T
    covariances = np.tile(np.array(covariance, dtype=float), (len(positions), 1, 1))
    return Tracks(list(positions), points, 0 * points, covariances, expected, [], [])


def figures(steps, truth, first=0):
    scorer = Scorer(ScoreSettings(cutoff=2.0))
    for step in steps:
        scorer.add(step, truth, np.array(list(truth.values()), dtype=float).T)
    return scorer.summary(first)


def test_id_switches_are_counted_across_gaps_but_not_for_far_tracks():
    truth = {"a": (0, 0), "b": (10, 0)}
    steps = [
        tracks({1: (0, 0), 2: (10, 0)}),
        tracks({}),
        tracks({2: (10, 0), 1: (0, 0)}),
        tracks({2: (0, 0), 1: (10, 0)}),
        tracks({9: (0, 50)}),
        tracks({3: (0, 0)}),
    ]
    whole, end = figures(steps, truth), figures(steps, truth, first=4)
    assert (whole["id_switches"], whole["ids_used"]) == (3, 4)
    assert (end["id_switches"], end["ids_used"]) == (1, 2)


def test_far_pairs_count_against_coverage_and_missed_targets_are_shown_apart():
    truth = {"a": (0, 0), "b": (10, 0), "c": (-50, 0)}
    result = figures([tracks({1: (0.5, 0), 2: (18, 0)})], truth)
    assert result["coverage"] == 1 / 2
    assert result["coverage_of_all_targets"] == 1 / 3


def test_an_honest_gaussian_covers_95_percent_however_wide_it_is():
    covariance = [[9.0, -5.0], [-5.0, 4.0]]
    scorer = Scorer(ScoreSettings(cutoff=2.0))
    for point in np.random.default_rng(0).multivariate_normal([0, 0], covariance, 2000):
        scorer.add(tracks({1: (0, 0)}, covariance), [0], point[:, None])
    standard_error = math.sqrt(0.95 * 0.05 / 2000)
    assert scorer.scores["covered"].mean() == pytest.approx(0.95, abs=5 * standard_error)


def test_a_flat_ellipse_covers_nothing():
    assert figures([tracks({1: (1, 0)}, np.zeros((2, 2)))], {"a": (0, 0)})["coverage"] == 0


def test_counts():
    steps = [tracks({}, expected=1.0), tracks({1: (0, 0)}, expected=5.0)]
    result = figures(steps, {"a": (0, 0)})
    assert (result["count"], result["true_count"], result["ospa"]) == (0.5, 1, 1)
    assert (result["expected_count"], result["expected_count_variance"]) == (3, 4)


def bound_after(looks, settings, time=1.0, present=(0,), model=RangeSensor):
    defaults = {"motion.model": "static", "sensors.main.max_range": 1e3, "score.cutoff": 50}
    config = config_from_flat({**defaults, **settings})
    sensors = {"main": model(config.sensors["main"])}
    bound = KnownAssociationBound(sensors, build_motion(config.motion), config.score)
    for x, y, source in looks:
        bound.add(Scan(1.0, Pose(x, y), np.ones(1)), [source], {0: np.zeros(2)})
    return bound.value(time, present)


def test_the_bound_of_crossed_ranges_is_the_inverse_of_their_information():
    looks = [(10, 0, 0)] * 4 + [(0, 20, 0), (5, 5, -1)]
    noise = {"sensors.main.range_std": 1, "sensors.main.range_std_growth": 0.01}
    assert bound_after(looks, noise) == pytest.approx(math.sqrt(2**2 / 4 + 5**2), rel=1e-4)
    scaled = bound_after(looks, {**noise, "sensors.main.range_scale": 2})
    assert scaled == pytest.approx(bound_after(looks, noise) / 2, rel=1e-4)


def test_the_bound_with_a_bearing_and_with_motion():
    settings = {"sensors.main.bearings": True, "sensors.main.bearing_std": 0.02}
    at_once = 0.1**2 + (10 * 0.02) ** 2
    assert bound_after([(6, 8, 0)], settings) ** 2 == pytest.approx(at_once, rel=1e-4)
    straight_behind = bound_after([(10, 0, 0)], settings)
    assert straight_behind**2 == pytest.approx(at_once, rel=1e-4)
    settings |= {"motion.model": "constant_velocity", "motion.noise": 0.3, "motion.speed_std": 2}
    drift = 2 * (2**2 * 3**2 + 0.3 * 3**3 / 3)
    assert bound_after([(6, 8, 0)], settings, 4.0) ** 2 == pytest.approx(at_once + drift, rel=1e-4)


def test_the_bound_follows_a_users_own_sensor():
    class Overhead(RangeSensor):
        def view(self, *arguments):
            level = super().view(*arguments)
            return replace(level, range=np.hypot(level.range, 4), range_std=2 * level.range_std)

    # From 3 m away and 4 m up, a metre on the ground changes the reading by 0.6 m.
    found = bound_after([(3, 0, 0), (0, 3, 0)], {}, model=Overhead)
    assert found == pytest.approx(math.sqrt(2) * 0.2 / 0.6, rel=1e-3)


def test_a_target_that_is_unseen_or_on_a_ring_costs_the_cutoff():
    assert bound_after([(10, 0, 0)] * 3, {}, present=(0, 1)) == pytest.approx(50)
    assert bound_after([], {}, present=()) == 0


def safety_from(start):
    """An L-shaped area with one wall, which the robot touches from 0.5 m."""
    settings = {
        "area.polygon": [0, 0, 10, 0, 10, 5, 5, 5, 5, 10, 0, 10],
        "world.walls": [3, 0, 3, 3],
        "world.wall_thickness": 0.4,
        "robot.radius": 0.3,
        "world.starts": [*start, 0],
    }
    return SafetyCheck(config_from_flat(settings))


@pytest.mark.parametrize(
    ("start", "end", "unsafe"),
    [
        ((1, 1), (2.49, 1), False),
        ((1, 1), (2.51, 1), True),
        ((1, 1), (8, 1), True),
        ((1, 3.51), (8, 3.51), False),
        ((1, 3.49), (8, 3.49), True),
        ((0, 1), (0, 10), False),
        ((1, 1), (-0.01, 1), True),
        ((9, 4), (4, 9), True),
        ((10, 5), (5, 10), True),
        ((6, 4), (4, 6), False),
    ],
)
def test_moves_are_checked_along_their_whole_length(start, end, unsafe):
    check = safety_from(start)
    check.add([Pose(*end)], [None])
    assert (check.unsafe_moves, check.unsafe_goals) == (unsafe, 0)


def test_each_unsafe_goal_counts_once():
    check = safety_from((1, 1))
    for goal in (Pose(3, 1), Pose(3, 1), None, Pose(8, 8), Pose(8, 1)):
        check.add([Pose(1, 1)], [goal])
    assert (check.unsafe_goals, check.unsafe_moves) == (2, 0)
    assert check.wall_clearance == pytest.approx(1.5)
    check.add([Pose(1.3, 1.4)], [None])
    assert check.figures()["distance"] == pytest.approx(0.5)


def test_contacts_exits_and_standstills_are_counted_by_kind():
    settings = {"area.x": [0, 10], "area.y": [0, 10], "scan_period": 2, "robot.count": 2}
    settings |= {"world.boxes": [3, 1, 0.2, 1, 0], "world.starts": [1, 1, 0, 9, 9, 0]}
    check, person = SafetyCheck(config_from_flat(settings)), np.array([[5.0], [5.0]])
    # Through the box; twice too near the person; out of the area; at the other robot.
    for place in [(4, 1), (5, 4.47), (5, 4.49), (5, 4.5), (11, 4), (9, 8.39), (9, 8.41)]:
        check.add([Pose(*place), Pose(9, 9)], [None, None], person)
    figures = check.figures()
    assert [figures[name] for name in COUNTED] == [0, 6, 0, 1, 1, 1, 1]
    assert figures["longest_standstill"] == 14
    assert figures["obstacle_clearance"] == pytest.approx(-0.4)
