from dataclasses import replace

import numpy as np
import pytest
from core_support import distances_to, exact_scan, on_circle, tracker_for

from phd_sensor_control.filters.kalman import squared_distance
from phd_sensor_control.filters.particles.cloud import Cloud
from phd_sensor_control.filters.particles.resampling import resample
from phd_sensor_control.filters.random_sets.groups import sum_groups
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.occupancy import OccupancyMap
from phd_sensor_control.models.scan import Scan, ScanError

every_filter = pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
SLOW = {"motion__noise": 1e-4, "motion__speed_std": 0.05, "scan_period": 0.5}
AREA = {"area__x": [-10, 10], "area__y": [-10, 10]}
TARGETS = [(5.0, 1.0), (-4.0, 3.0)]
HERE = Pose(0, 0)


def circle_round(tracker, targets, steps):
    for step in steps:
        estimates = tracker.process(exact_scan(step / 2, on_circle(step), targets))
    return estimates


@every_filter
@pytest.mark.parametrize("area", [{}, AREA])
def test_finds_targets_from_ranges_and_keeps_their_ids_through_a_miss(kind, area):
    tracker = tracker_for(filter__type=kind, **SLOW, **area)
    before = circle_round(tracker, TARGETS, range(30))
    assert len(before) == 2
    assert distances_to(before, TARGETS).max() < 0.3
    missed = circle_round(tracker, [], [30])
    after = circle_round(tracker, TARGETS, range(31, 34))
    assert [e.id for e in before] == [e.id for e in missed] == [e.id for e in after]


@every_filter
def test_a_late_target_is_found_and_a_departed_one_fades(kind):
    tracker = tracker_for(filter__type=kind, **SLOW, **AREA)
    assert circle_round(tracker, [], range(100)) == ()
    assert distances_to(circle_round(tracker, TARGETS, range(100, 130)), TARGETS).max() < 0.3
    (left,) = circle_round(tracker, TARGETS[:1], range(130, 140))
    assert distances_to([left], TARGETS[:1]) < 0.3


@every_filter
def test_two_targets_at_one_range_stay_two(kind):
    tracker, targets = tracker_for(filter__type=kind, **SLOW), [(5.0, 0.0), (-5.0, 0.0)]
    circle_round(tracker, targets, range(30))
    for step in range(30, 50):
        estimates = tracker.process(exact_scan(step / 2, HERE, targets))
        assert len(estimates) == 2
    assert distances_to(estimates, targets).max() < 0.6


@every_filter
def test_an_unresolved_ring_is_reported_on_the_ring_with_an_ellipse_that_covers_it(kind):
    tracker = tracker_for(filter__type=kind, **SLOW)
    for step in range(8):
        estimates = tracker.process(Scan(step / 2, HERE, np.array([6.0])))
    (estimate,) = estimates
    assert np.hypot(*estimate.position) == pytest.approx(6, abs=0.5)
    angles = np.linspace(0, 2 * np.pi, 100)
    offsets = 6 * np.column_stack([np.cos(angles), np.sin(angles)]) - estimate.position
    assert (squared_distance(offsets, estimate.covariance[None, :2, :2]) < 5.99).mean() >= 0.9


@every_filter
def test_one_false_alarm_is_never_a_target(kind):
    tracker = tracker_for(filter__type=kind, **SLOW)
    for step, ranges in enumerate([[], [4.0], [], []]):
        assert tracker.process(Scan(step / 2, HERE, np.array(ranges))) == ()


def test_the_papers_filter_is_not_emptied_below_half_a_target():
    tracker = tracker_for(filter__extraction="paper", filter__birth="uniform")
    tracker.process(Scan(0, HERE, np.array([4.0])))
    mass = tracker.expected_count
    tracker.process(Scan(0, HERE, np.zeros(0)))
    assert 0 < mass < 0.5
    assert tracker.expected_count == pytest.approx(0.1 * mass, rel=0.01)


@every_filter
@pytest.mark.parametrize("hidden_by", ["wall", "range"])
def test_a_target_out_of_sight_is_not_counted_as_missed(kind, hidden_by):
    walls = OccupancyMap.from_walls(np.array([[7.0, -9, 7, 9]]), 0.2, (-20, -20, 20, 20), 0.1)
    tracker = tracker_for(walls=walls, filter__type=kind, **SLOW)
    circle_round(tracker, TARGETS[:1], range(30))
    away = Pose(9, 1) if hidden_by == "wall" else Pose(-9, 1)
    for step in range(30, 50):
        estimates = tracker.process(Scan(step / 2, away, np.zeros(0)))
    assert distances_to(estimates, TARGETS[:1]) < 0.5


@every_filter
def test_one_target_in_a_narrow_cone_stays_one(kind):
    tracker = tracker_for(filter__type=kind, sensors__s__field_of_view=0.5)
    for step in range(100):
        estimates = tracker.process(Scan(step / 10, HERE, np.array([2.0])))
    assert len(estimates) == 1
    assert tracker.expected_count == pytest.approx(1, abs=0.2)


def test_undetected_targets_wear_down_where_the_sensor_looks_and_regrow():
    tracker = tracker_for(sensors__s__max_range=4, **AREA)
    tracker.process(Scan(0, Pose(-5, -5), np.zeros(0)))
    grid = tracker.belief().undetected
    looked = (int(5 / grid.resolution),) * 2
    assert grid.mass[looked] == pytest.approx(0.1 * grid.ceiling)
    assert grid.mass[-1, -1] == pytest.approx(grid.ceiling)
    tracker.process(Scan(60, Pose(5, 5), np.zeros(0)))
    regrown = tracker.belief().undetected.mass[looked]
    assert 0.5 * grid.ceiling < regrown < tracker.belief().undetected.ceiling


@every_filter
def test_the_particle_limits_hold_in_heavy_clutter(kind):
    limits = {"filter__max_particles": 5000, "planner__max_particles": 4000}
    tracker = tracker_for(filter__type=kind, sensors__s__clutter=200, **limits)
    rng = np.random.default_rng(0)
    for step in range(10):
        tracker.process(Scan(step / 10, HERE, rng.uniform(0, 10, 200)))
        own = tracker.table.untagged
        size = (
            20 * (len(own.tracks.gaussians.weights) - own.tracks.sizes.max())
            if kind == "lmb"
            else len(own.cloud.weights)
        )
        assert 0 < size <= 5000
    assert tracker.belief().weights.sum() == pytest.approx(tracker.expected_count)


@every_filter
@pytest.mark.parametrize("model", ["static", "constant_acceleration", "stop_and_go"])
@pytest.mark.parametrize("seed", range(3))
def test_odd_scans_never_give_a_number_that_is_not_finite(kind, model, seed):
    rng = np.random.default_rng(seed)
    tracker = tracker_for(
        seed,
        filter__type=kind,
        motion__model=model,
        sensors__s__clutter=0,
        sensors__s__detection_probability=1,
        sensors__s__bearings=seed == 1,
        filter__particles_per_target=50,
        filter__birth_particles=50,
        filter__survival=1,
        **(AREA if seed else {}),
    )
    for time in np.cumsum(rng.choice([0, 0, 1e-6, 0.1, 0.1, 0.1, 1e7], 40)):
        ranges = rng.choice([0, 1e-9, 3, 3, 3.01, 10, -2, 1e30], rng.integers(0, 6))
        estimates = tracker.process(Scan(time, Pose(*rng.choice([0, 9.9], 2)), ranges, 0 * ranges))
        belief = tracker.belief()
        arrays = [belief.states, belief.weights, belief.count_distribution]
        assert all(np.isfinite(a).all() for a in arrays + [e.covariance for e in estimates])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": -1.5}, "older"),
        ({"ranges": np.array([np.nan])}, "finite"),
        ({"pose": Pose(np.inf, 0)}, "finite"),
        ({"ranges": np.ones(501)}, "max_detections"),
        ({"bearings": np.zeros(3)}, "bearings"),
        ({"sensor": "other"}, "other"),
    ],
)
def test_a_bad_scan_is_refused_and_changes_nothing(change, cause):
    tracker, untouched, good = tracker_for(), tracker_for(), Scan(1.0, HERE, np.array([3.0]))
    tracker.process(good), untouched.process(good)
    with pytest.raises(ScanError, match=cause):
        tracker.process(replace(good, **change))
    tracker.process(good), untouched.process(good)
    np.testing.assert_array_equal(tracker.belief().states, untouched.belief().states)


@pytest.mark.parametrize("seed", range(10))
def test_resampling_gives_each_particle_its_share_within_one_copy(seed):
    rng = np.random.default_rng(seed)
    sizes, wanted = rng.integers(1, 80, 5), rng.integers(1, 5, 5) * 50
    weights = rng.random(sizes.sum()) ** 4 * (10.0 ** rng.integers(-30, 1, 5)).repeat(sizes)
    cloud = Cloud(
        np.arange(sizes.sum())[None] * 1.0,
        weights,
        sizes,
        np.ones(5),
        np.ones((3, 5)),
        np.ones(5),
        np.zeros((4, 5)),
    )
    renewed = resample(cloud, wanted, rng)
    copies = np.bincount(renewed.states[0].astype(int), minlength=sizes.sum())
    assert (np.abs(copies - cloud.shares * wanted.repeat(sizes)) < 1).all()
    np.testing.assert_allclose(renewed.masses, cloud.masses)


@every_filter
def test_a_target_out_of_view_is_forgotten_at_the_survival_rate(kind):
    tracker = tracker_for(filter__type=kind, motion__model="static", filter__survival=0.9)
    circle_round(tracker, TARGETS[:1], range(20))
    for time in np.linspace(9.5, 14.5, 101):
        (estimate,) = tracker.process(Scan(time, Pose(50, 0), np.zeros(0)))
    assert estimate.existence == pytest.approx(0.9**5, abs=0.02)


@every_filter
def test_a_target_that_a_new_map_walls_in_is_given_up(kind):
    tracker = tracker_for(filter__type=kind, **SLOW)
    circle_round(tracker, TARGETS[:1], range(30))
    tracker.set_map(OccupancyMap.from_walls(np.array([[5.0, 0, 5, 2]]), 2, (-9, -9, 9, 9), 0.1))
    assert circle_round(tracker, [], range(30, 36)) == ()


@every_filter
def test_the_belief_has_a_group_for_each_estimate_in_its_order_with_its_existence(kind):
    tracker = tracker_for(filter__type=kind, **SLOW)
    circle_round(tracker, TARGETS[1:], range(10))
    circle_round(tracker, TARGETS, range(10, 40))
    tracker.process(replace(exact_scan(20.0, HERE, [(0, 7), (0, 2)]), tags=("a", "")))
    belief = tracker.belief()
    groups = np.split(belief.states[:2], belief.group_sizes.cumsum(), axis=1)
    masses = sum_groups(belief.weights, belief.group_sizes)
    assert [estimate.tag for estimate in belief.estimates] == ["", "", "a"]
    for estimate, group in zip(belief.estimates[:2], groups, strict=False):
        assert group.mean(axis=1) == pytest.approx(estimate.position, abs=0.1)
    assert np.hypot(*groups[2]).mean() == pytest.approx(7, abs=0.3)
    assert masses.sum() == pytest.approx(tracker.expected_count)
    if kind != "cphd":
        # Both untagged targets were just missed, which leaves a PHD a tenth of their mass.
        assert masses[:3] == pytest.approx([e.existence for e in belief.estimates], abs=0.01)


def test_the_papers_one_cloud_is_handed_on_as_a_group_for_each_estimate():
    tracker = tracker_for(filter__extraction="paper", sensors__s__bearings=True, **SLOW)
    for step in range(10):
        tracker.process(exact_scan(step / 2, HERE, TARGETS, True))
    belief = tracker.belief()
    groups = np.split(belief.states[:2], belief.group_sizes.cumsum(), axis=1)
    assert len(belief.estimates) == 2
    for estimate, group in zip(belief.estimates, groups, strict=False):
        assert np.median(group, axis=1) == pytest.approx(estimate.position, abs=0.2)


@every_filter
def test_asking_for_a_belief_changes_no_estimate(kind):
    asked, left = (tracker_for(filter__type=kind, **SLOW) for _ in range(2))
    for step in range(10):
        asked.belief()
        ours, theirs = (circle_round(tracker, TARGETS, [step]) for tracker in (asked, left))
    np.testing.assert_array_equal([e.state for e in ours], [e.state for e in theirs])
