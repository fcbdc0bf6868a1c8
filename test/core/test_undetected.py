import numpy as np
import pytest
from core_support import configured
from planner_support import map_of
from scipy.integrate import solve_ivp

from phd_sensor_control.filters.tracker import Tracker


def undetected_for(**settings):
    config = configured(area__x=[-8, 8], area__y=[-8, 8], sensors__s__max_range=3.0, **settings)
    return Tracker(config, np.random.default_rng(0)).undetected


@pytest.mark.parametrize("survival", [0.9, 1.0])
@pytest.mark.parametrize("steps", [1, 50])
def test_the_total_follows_the_equation_of_births_and_deaths(survival, steps):
    undetected = undetected_for(filter__survival=survival, filter__birth_rate=0.2)
    undetected.wear(undetected.centres[0] < 0)
    for _ in range(steps):
        undetected.regrow(10 / steps)
    exact = solve_ivp(lambda _, n: 0.2 + np.log(survival) * n, (0, 10), [1.5], rtol=1e-9).y[0, -1]
    assert undetected.grid().mass.sum() == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "wall", "moves"),
    [
        ("constant_velocity", False, True),
        ("constant_velocity", True, False),
        ("static", False, False),
    ],
)
def test_targets_cross_into_searched_ground_at_their_own_speed_but_not_through_walls(
    model, wall, moves
):
    quiet = {"filter__survival": 1.0, "filter__birth_rate": 1e-12}
    undetected = undetected_for(motion__model=model, motion__speed_std=0.5, **quiet)
    undetected.set_map(map_of([(0, -10, 0, 10)]) if wall else None)
    searched = undetected.centres[0] < 0
    undetected.wear(searched)
    undetected.regrow(0.2)
    # The flux of a gas: density, times the length of the line, times the mean of max(v, 0).
    crossed = 3 / 16**2 * 16 * 0.5 / np.sqrt(2 * np.pi) * 0.2 * moves
    assert undetected.grid().mass.ravel()[searched].sum() == pytest.approx(
        crossed, rel=0.05, abs=1e-9
    )
