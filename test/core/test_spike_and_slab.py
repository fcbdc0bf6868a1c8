"""A tag's own offset and a radio's delay: their priors against quadrature, and located tags."""

import numpy as np
import pytest
from scipy.stats import norm

from phd_sensor_control import Pose, Scan, Tracker, load_config
from phd_sensor_control.filters.learning.calibration import Calibration
from phd_sensor_control.filters.learning.spike_and_slab import OffsetPrior
from phd_sensor_control.filters.learning.still_fit import Information
from phd_sensor_control.models.sensor import build_sensors

USUAL, LARGE = 0.05, 0.5
GRID = np.linspace(-4, 4, 80_001)
TAGS = np.array([(4.0, 1.0), (-3.0, 3.0), (1.0, -4.0), (-2.0, -3.0)])


def chosen(prior, measured, std, precision=4.0):
    variance = 1 / (std**-2 + precision)
    posterior = np.array([[measured * variance / std**2], [variance], [precision]])
    return prior.choose(*posterior)


def evidence(measured, std, large_share):
    """Over the grid, for the usual offsets and for the large ones."""
    cases = [(1 - large_share) * norm.pdf(GRID, 0, USUAL), large_share * norm.pdf(GRID, 0, LARGE)]
    return cases * np.exp(-(((measured - GRID) / std) ** 2) / 2 + (measured / std) ** 2 / 2)


@pytest.mark.parametrize(("measured", "std"), [(0.0, 0.1), (0.5, 0.3), (0.3, 0.08), (-0.8, 0.05)])
def test_the_offset_and_its_evidence_are_those_of_the_exact_posterior(measured, std):
    choice = chosen(OffsetPrior(USUAL, LARGE, 0.0), measured, std)
    cases = evidence(measured, std, 0.9 * 0.01 + 0.1 * 0.5)
    assert choice.mean == pytest.approx(cases.sum(axis=0) @ GRID / cases.sum(), abs=1e-6)
    assert choice.is_large == pytest.approx(cases[1].sum() / cases.sum())
    assert chosen(OffsetPrior(USUAL, LARGE, 0.0), measured, std, choice.precision[0]).mean == (
        pytest.approx(measured / (1 + choice.precision * std**2))
    )
    variance = 1 / (std**-2 + choice.precision)
    spread = cases.sum(axis=0) @ (GRID - choice.mean) ** 2 / cases.sum()
    assert variance + choice.doubt == pytest.approx(spread)
    # The fit's own Laplace evidence under the chosen precision, less the cost, is the whole.
    laplace = np.log(variance) / 2 + (measured / std**2) ** 2 * variance / 2
    assert laplace - choice.cost == pytest.approx(np.log(cases.sum() * (GRID[1] - GRID[0])))


@pytest.mark.parametrize("others", [-5.0, 0.0, 5.0])
def test_a_tag_s_testimony_is_its_bayes_factor_whatever_the_others_say(others):
    prior = OffsetPrior(USUAL, LARGE, others)
    ratio = evidence(0.3, 0.1, 0.5).sum() / evidence(0.3, 0.1, 0.01).sum()
    assert prior.testimony(chosen(prior, 0.3, 0.1).is_large[0]) == pytest.approx(np.log(ratio))


def test_a_target_that_cannot_have_a_large_offset_bears_no_witness():
    prior = OffsetPrior(USUAL, 0.0, 3.0)
    assert prior.testimony(chosen(prior, 0.3, 0.1).is_large[0]) == pytest.approx(0.0)


def test_a_doubtful_offset_is_believed_only_if_other_tags_have_one_too():
    alone, among_others = (chosen(OffsetPrior(USUAL, LARGE, said), 0.5, 0.2) for said in (-3, 8))
    assert alone.mean < 0.1 < 0.3 < among_others.mean


def delays_after(measured, covariance):
    """Their means and covariance, for one radio on each robot, once one target has spoken."""
    calibration, (radio,) = Calibration(), build_sensors(load_config("radio").sensors).values()
    for robot in range(len(measured)):
        calibration.index("radio", robot, radio)
    matrix = np.kron(np.linalg.inv(covariance), np.diag([0, 0, 1]))
    calibration.hear(0, Information(matrix, matrix @ np.kron(measured, [0, 0, 1])))
    found = calibration.without(1)
    spread = np.linalg.inv(found.matrix)
    return (spread @ found.vector)[2::3], spread[2::3, 2::3]


@pytest.mark.parametrize(("measured", "std"), [(0.01, 0.009), (0.16, 0.013), (-0.05, 0.1)])
def test_a_delay_has_the_exact_mean_and_the_doubt_of_a_late_driver(measured, std):
    on_time, late = 0.0021, 0.07
    (mean,), spread = delays_after([measured], [[std**2]])
    posterior = norm.pdf(GRID, 0, [[on_time], [late]]).sum(axis=0) * norm.pdf(measured, GRID, std)
    assert mean == pytest.approx(posterior @ GRID / posterior.sum())
    assert spread == pytest.approx(1 / (std**-2 + late**-2))


def test_delays_that_err_together_shrink_no_further_than_to_zero():
    means, _ = delays_after([0.01] * 5, 0.01**2 * (0.9 + 0.1 * np.eye(5)))
    assert ((means > 0) & (means < 0.005)).all()


@pytest.mark.parametrize("offsets", [[0, 0, 0, 0], [-0.2, -0.6, -0.2, -0.8], [0, 0, 0.4, 0]])
def test_tags_are_located_whatever_their_offsets(offsets):
    rng = np.random.default_rng(10)
    tracker = Tracker(load_config("radio"), rng)
    for poll in range(480):
        time, tag = poll / 6, poll % 4
        place = 3 * np.array([np.cos(time / 6), 0.8 * np.sin(time / 6) + 0.3 * np.sin(time / 2.3)])
        reading = rng.normal(np.hypot(*(TAGS[tag] - place)) + offsets[tag], 0.05, 1)
        estimates = tracker.process(Scan(time, Pose(*place), reading, tags=(str(tag),)))
    errors = [np.hypot(*(estimate.position - TAGS[int(estimate.tag)])) for estimate in estimates]
    assert len(errors) == 4 and max(errors) < 0.12
