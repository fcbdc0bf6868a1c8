"""Tracks as Gaussian sums, against closed forms and against posteriors worked out on a grid."""

from dataclasses import replace

import numpy as np
import pytest
from core_support import configured, exact_scan, tracker_for
from scipy.stats import multivariate_normal, norm

from phd_sensor_control.filters.gaussians import pieces
from phd_sensor_control.filters.gaussians.errors import LookErrors
from phd_sensor_control.filters.gaussians.modes import Modes
from phd_sensor_control.filters.gaussians.readings import read
from phd_sensor_control.filters.gaussians.tracks import Gaussians, Tracks
from phd_sensor_control.filters.kalman import Mixture
from phd_sensor_control.filters.learned_sensor import LearnedSensor
from phd_sensor_control.filters.look import Look
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.motion import LinearMotion, build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import RangeSensor
from phd_sensor_control.models.terrain import Terrain

HERE, PLACE, NO_ERRORS = Pose(0, 0), np.arange(3), np.zeros(0, dtype=int)
PLAIN = {"filter__type": "lmb", "filter__learning": False, "motion__model": "static"}


def blobs(weights, places, spread, sizes=None):
    count = len(weights)
    means = np.column_stack([places, np.zeros(count)])
    covariances = np.tile(spread**2 * np.eye(3), (count, 1, 1))
    gaussians = Gaussians(np.array(weights, float), means, covariances, np.zeros((count, 5)))
    sizes = np.array(sizes or [1] * count)
    return Tracks(gaussians, sizes, np.arange(len(sizes)), np.tile([[0], [1], [99.0]], len(sizes)))


def look_at(*ranges):
    return Look(
        Scan(0, HERE, np.array(ranges)),
        LearnedSensor(RangeSensor(configured().sensors["main"])),
        Terrain(),
        1.0,
    )


PATHS = {
    "ring": [(0, 0)] * 6,
    "mirror": [(x, 0) for x in np.linspace(-1.5, 1.5, 6)],
    "blob": [(x, x * x / 2) for x in np.linspace(-1.5, 1.5, 6)],
}


@pytest.mark.parametrize("shape", PATHS)
@pytest.mark.parametrize("seed", range(3))
def test_a_tags_density_has_the_moments_of_the_exact_posterior(shape, seed):
    tracker = tracker_for(filter__heights=0.0, filter__particles_per_target=5000, **PLAIN)
    rng, axis = np.random.default_rng(seed), np.linspace(-7, 7, 701)
    grid = np.reshape(np.meshgrid(axis, axis), (2, -1))
    logs = np.zeros(grid.shape[1])
    for step, (x, y) in enumerate(PATHS[shape]):
        reading = np.hypot(3 - x, 4 - y) + rng.normal(0, 0.1)
        tracker.process(Scan(step / 10, Pose(x, y), np.array([reading]), tags=("a",)))
        logs += norm.logpdf(reading, np.hypot(grid[0] - x, grid[1] - y), 0.1)
    weights, points = np.exp(logs - logs.max()), tracker.belief().states
    spread = np.sqrt(np.diag(np.cov(grid, aweights=weights, ddof=0)))
    assert (
        np.abs(points.mean(axis=1) - np.average(grid, axis=1, weights=weights)) < 0.3 * spread
    ).all()
    np.testing.assert_allclose(points.std(axis=1), spread, rtol=0.25)


@pytest.mark.parametrize("reading", [8.8, 9.2])
def test_a_range_says_nothing_of_a_turn_about_its_sensor(reading):
    """The prior is tilted, so the reading moves the track along its ring, by half a metre."""
    own = (tracker := tracker_for(filter__birth="uniform", **PLAIN)).table.untagged
    own.tracks = blobs([1.0], [(9.0, 0.0)], 0.0)
    own.tracks.gaussians.covariances[0, :2, :2] = [[0.02, 0.07], [0.07, 0.25]]

    def information_on_a_turn():
        _, means, covariances, _ = own.tracks.gaussians
        turn = np.array([-means[0, 1], means[0, 0]])
        return turn @ np.linalg.solve(covariances[0, :2, :2], turn)

    before = information_on_a_turn()
    tracker.process(Scan(0, HERE, np.array([reading])))
    assert abs(own.tracks.gaussians.means[0, 1]) > 0.4
    assert information_on_a_turn() == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize("readings", [[], [50.1], [49.9, 50.3]])
def test_a_lone_track_is_the_bernoulli_filter_with_probabilistic_data_association(readings):
    sensor = {"max_range": 100, "detection_probability": 0.8, "clutter": 50}
    settings = {f"sensors__s__{key}": value for key, value in sensor.items()}
    tracker = tracker_for(filter__birth_rate=1e-12, filter__birth="uniform", **PLAIN, **settings)
    own = tracker.table.untagged
    own.tracks = blobs([0.4], [(50.0, 0.0)], 0.2)
    tracker.process(Scan(0, HERE, np.array(readings)))

    x = np.linspace(48, 52, 4001)
    ratio = 0.2 + sum(0.8 * norm.pdf(z, x, 0.1) / 0.5 for z in readings)
    density = 0.4 * norm.pdf(x, 50, 0.2) * ratio * 0.001
    weights, means, covariances, _ = own.tracks.gaussians
    assert weights[0] == pytest.approx(density.sum() / (0.6 + density.sum()), rel=2e-3)
    assert means[0, 0] == pytest.approx(np.average(x, weights=density), abs=1e-3)
    assert covariances[0, 0, 0] == pytest.approx(np.cov(x, aweights=density, ddof=0), rel=5e-3)


def test_a_reading_with_its_whole_bend_has_the_moments_that_sampling_gives(monkeypatch):
    monkeypatch.setattr("phd_sensor_control.filters.gaussians.readings._FRESH_BEND", 1.0)
    gaussians = blobs([1.0], [(4.0, 0.0)], 0.6).gaussians
    found = read(gaussians, PLACE, LookErrors(NO_ERRORS, [], look_at(4.0))).expected
    count = 1_000_000
    ranges = np.hypot(*np.random.default_rng(0).normal([[4], [0]], 0.6, (2, count)))
    assert found.range[0] == pytest.approx(ranges.mean(), abs=5 * 0.6 / np.sqrt(count))
    assert found.range_variance[0] == pytest.approx(ranges.var(), rel=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_splitting_and_merging_keep_each_tracks_weight_mean_and_covariance(seed):
    rng, look = np.random.default_rng(seed), look_at(4.0)
    tracks = blobs(rng.uniform(0.05, 0.2, 7), rng.normal([4, 0], 0.15, (7, 2)), 1.5, [3, 4])
    readings = read(tracks.gaussians, PLACE, LookErrors(NO_ERRORS, [], look))
    finer, coarser = pieces.split(tracks, readings, look, 1, 100), pieces.merged(tracks, look, 1)
    assert finer.sizes.sum() > 7 > coarser.sizes.sum()
    for other in (finer, coarser):
        parts = zip(
            other.gaussians.pooled(other.owners),
            tracks.gaussians.pooled(tracks.owners),
            strict=True,
        )
        for ours, theirs in parts:
            np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_doubtful_tracks_of_one_target_become_one_and_sure_neighbours_do_not():
    tracks = blobs(
        [0.35, 0.45, 1.0, 1.0], [(0, 0), (0, 0.1), (5, 5), (5.1, 5)], 0.1
    ).without_rivals()
    assert tracks.labels.tolist() == [1, 2, 3]
    np.testing.assert_allclose(tracks.existence, [0.8, 1.0, 1.0])


@pytest.mark.parametrize("model", ["stop_and_go", "learned"])
def test_the_modes_predict_the_moments_that_particles_have(model):
    settings = configured(motion__model=model, motion__switch_rate=0.3).motion
    motion, rng, count = build_motion(settings), np.random.default_rng(0), 100_000
    modes, states = (
        Modes(motion, settings, False, True),
        motion.new_states(np.zeros((2, count)), rng),
    )
    gaussians = modes.newborn(Mixture(np.ones(1), np.zeros((1, 3)), np.zeros((1, 3, 3))), 0.5)
    for _ in range(100):
        states, gaussians = (
            motion.propagate(states, 0.02, rng),
            modes.predict(gaussians, 0.02, np.zeros(0), [], rng),
        )
    _, mean, covariance, _ = modes.shown(gaussians).pooled(np.zeros(modes.count, int))
    # The particles' noise comes in mirrored pairs, which halves their number.
    margin, offsets = 5 / np.sqrt(count / 2), states - states.mean(axis=1, keepdims=True)
    products = offsets[:, None] * offsets
    assert (np.abs(mean[0, :5] - states.mean(axis=1)) < margin * states.std(axis=1)).all()
    assert (np.abs(covariance[0, :5, :5] - products.mean(2)) < margin * products.std(2)).all()


def test_a_motion_model_that_is_not_linear_moves_gaussians_too():
    class Drifting(LinearMotion):
        def propagate(self, states, dt, rng):
            return super().propagate(states, dt, rng) + np.array([[dt], [0]])

    config = configured(filter__type="lmb", sensors__s__bearings=True)
    tracker = Tracker(
        config, np.random.default_rng(0), motion=Drifting(np.zeros((2, 2)), [1e-3] * 2, [])
    )
    for step in range(20):
        tracker.process(exact_scan(step / 10, HERE, [(step / 10, 3.0)], True))
    (estimate,) = tracker.process(Scan(4.0, Pose(99, 0), np.zeros(0), np.zeros(0)))
    assert estimate.position == pytest.approx([4.0, 3.0], abs=0.1)


def test_errors_that_last_are_not_averaged_away():
    """A camera's errors of 0.1 m change slowly, and only 0.01 m of them is new in each scan."""
    inside = []
    for seed in range(4):
        camera = {"sensors__s__bearings": True, "sensors__s__bearing_std": 0.02}
        tracker, rng = (
            tracker_for(filter__type="lmb", motion__noise=1e-3, **camera),
            np.random.default_rng(seed),
        )
        errors, kept = rng.standard_normal(2), np.exp(-0.1 / 3)
        for step in range(400):
            errors = kept * errors + np.sqrt(1 - kept**2) * rng.standard_normal(2)
            place, (along, across) = (5.0, 0.1 * (step / 10 - 20)), errors + rng.normal(0, 0.1, 2)
            scan = exact_scan(step / 10, HERE, [place], True)
            scan = replace(
                scan, ranges=scan.ranges + 0.1 * along, bearings=scan.bearings + 0.02 * across
            )
            estimates = tracker.process(scan)
            if step >= 100:
                density = multivariate_normal(
                    estimates[0].position, estimates[0].covariance[:2, :2]
                )
                inside.append(density.logpdf(density.mean) - density.logpdf(place) < 5.99 / 2)
    # The errors are drawn anew about 20 times, so the share has a standard error of 0.05.
    assert np.mean(inside) > 0.95 - 3 * 0.05


def test_more_units_than_there_are_states_for_their_errors():
    topics = [f"anchor{unit}" for unit in range(50)]
    tracker = tracker_for(
        filter__heights=0.0,
        sensors__s__topics=topics,
        sensors__s__returns="one",
        sensors__s__range_std=0.3,
    )
    rng = np.random.default_rng(0)
    for step in range(400):
        anchor = Pose(7 * np.cos(step % 50), 4 * np.sin(2.3 * (step % 50)))
        reading = np.hypot(anchor.x - 1, anchor.y - 2) + rng.normal(0, 0.03, 1)
        (estimate,) = tracker.process(Scan(step / 50, anchor, reading, tags=("a",), unit=step % 50))
    assert tracker.table.filters[1].tracks.gaussians.means.shape[1] == 5 + 44
    assert estimate.position == pytest.approx([1, 2], abs=0.05)


def test_a_late_scan_that_sees_nothing_moves_no_track_that_circles():
    circling = {
        "motion__model": "linear",
        "motion__matrix": [0, -0.3, 0.3, 0],
        "motion__state_noise": [0, 0],
    }
    tracker = tracker_for(filter__type="lmb", **circling)
    tracker.table.untagged.tracks = blobs([1.0], [(4.0, 0.0)], 0.1)
    for time in (5.0, 4.0):
        (estimate,) = tracker.process(Scan(time, Pose(99, 0), np.zeros(0)))
    assert estimate.position == pytest.approx([4.0, 0.0])


def test_anchors_whose_ranges_come_late_do_not_deny_a_walkers_turns():
    def place(time):
        return np.array([5 + 2 * np.cos(0.7 * time), 5 + 2 * np.sin(0.7 * time)])

    anchors, delays = np.array([(0, 0), (10, 0), (10, 10), (0, 10)]), (0, 0, 1.0, 1.0)
    tracker, rng, errors = tracker_for(preset="radio"), np.random.default_rng(0), []
    for _, poll in sorted((poll / 20 + delays[poll % 4], poll) for poll in range(600)):
        time, unit = poll / 20, poll % 4
        reading = rng.normal(np.hypot(*(place(time) - anchors[unit])), 0.1, 1)
        names = {"tags": ("a",), "unit": unit, "anchor": str(unit), "sensor": "radio"}
        estimates = tracker.process(Scan(time, Pose(*anchors[unit]), reading, height=1.0, **names))
        errors += [np.hypot(*(e.position - place(tracker.time))) for e in estimates]
    # A straight line back misses this circle by half a metre.
    assert np.mean(errors[200:]) < 0.25
    assert not tracker.misfits()


@pytest.mark.parametrize("lag", [0.5, 1.0, 2.0])
def test_the_way_back_is_the_regression_of_a_past_place_on_the_swerve(lag):
    settings = configured(motion__model="constant_velocity", motion__noise=1.0).motion
    modes, swerve = Modes(build_motion(settings), settings, False, True), [5, 6]
    gaussians = Gaussians(np.ones(1), np.zeros((1, 7)), np.zeros((1, 7, 7)), np.zeros((1, 9)))
    for _ in range(100):
        gaussians = modes.predict(gaussians, 0.1, np.exp([-0.2, -0.2]), swerve, None)
    # Of a past place less the straight line, with white accelerations s seconds ago.
    s, step = np.linspace(0, 10, 100_001, retstep=True)
    stray, swerves = np.maximum(lag - s, 0), np.exp(-s / 0.5)
    assert gaussians.covariances[0, 5, 5] == pytest.approx(swerves @ swerves * step, rel=1e-3)
    unit = gaussians._replace(means=np.eye(7)[5:6])
    bend = modes.rewound(unit, lag, swerve).means[0, 0]
    assert bend == pytest.approx(stray @ swerves / (swerves @ swerves), rel=1e-3)
    assert bend * (stray @ swerves) > 0.8 * stray @ stray
