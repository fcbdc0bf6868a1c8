"""A still tag's own offset: its prior against quadrature, and tags that a robot locates."""

import numpy as np
import pytest
from scipy.stats import norm

from phd_sensor_control import Pose, Scan, Tracker, load_config
from phd_sensor_control.filters.learning.own_offset import OffsetPrior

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
    assert choice.offset == pytest.approx(cases.sum(axis=0) @ GRID / cases.sum(), abs=1e-6)
    assert choice.is_large == pytest.approx(cases[1].sum() / cases.sum())
    assert chosen(OffsetPrior(USUAL, LARGE, 0.0), measured, std, choice.precision[0]).offset == (
        pytest.approx(measured / (1 + choice.precision * std**2))
    )
    variance = 1 / (std**-2 + choice.precision)
    spread = cases.sum(axis=0) @ (GRID - choice.offset) ** 2 / cases.sum()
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
    assert alone.offset < 0.1 < 0.3 < among_others.offset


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
