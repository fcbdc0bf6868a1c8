import math

import numpy as np
import pytest
from scipy import stats

from phd_sensor_control.config import ConfigError, config_from_flat
from phd_sensor_control.evaluation.comparison import paired_differences, summarise_variant
from phd_sensor_control.evaluation.safety import SafetyCheck
from phd_sensor_control.evaluation.scoring import SCORES
from phd_sensor_control.evaluation.variants import build_variants

CONFIG = config_from_flat({"world.steps": 4, "score.settled_from": 3, "score.cutoff": 100})
RENYI, KL = build_variants(CONFIG, {"planner.policy": ["renyi", "kl"]})


def runs(**curves):
    blank = dict.fromkeys([*SCORES, "bound"], np.zeros(4))
    blank |= dict.fromkeys(SafetyCheck(RENYI.config).figures(), np.array(1))
    return {
        run: blank | {name: np.array(rows[run], dtype=float) for name, rows in curves.items()}
        for run in range(len(curves["ospa"]))
    }


def figure(mean, standard_error):
    return pytest.approx({"mean": mean, "standard_error": standard_error}, abs=1e-9)


def test_errors_are_between_runs_and_shares_are_pooled():
    result = summarise_variant(
        RENYI,
        runs(
            ospa=[[100, 60, 30, 10], [100, 60, 50, 30]],
            expected_count=[[0, 0, 4, 6], [0, 0, 2, 8]],
            covered=[[0, 0, 1, 1], [0, 0, 1, 2]],
            paired=[[0, 0, 1, 1], [0, 0, 4, 4]],
        ),
    )
    assert result["whole"]["ospa"] == figure(55, 5)
    assert result["settled"]["ospa"] == figure(30, 10)
    assert result["settled"]["expected_count_variance"] == figure(5, 4)
    assert result["settled"]["coverage"] == figure(0.5, 0.2)
    assert result["unsafe_goals"] == 2
    half, quarter = result["convergence_step"].values()
    assert half == pytest.approx({"estimate": 2.5, "low": 2 + 1 / 3, "high": 3})
    assert quarter == pytest.approx({"estimate": 3.75, "low": 3.25, "high": math.inf})


def test_pairing_removes_what_two_policies_share():
    early = np.array([90, 60, 30, 0]) + np.random.default_rng(0).uniform(0, 10, (30, 1))
    (entry,) = paired_differences([(RENYI, runs(ospa=early)), (KL, runs(ospa=early[:20] + 3))])
    assert (entry["name"], entry["baseline"], entry["runs"]) == ("kl", "renyi", 20)
    assert [entry[part]["ospa"] for part in ("whole", "settled")] == [figure(3, 0)] * 2
    assert entry["whole"]["ospa_percent"]["mean"] == pytest.approx(300 / early[:20].mean())
    assert list(entry["convergence_step"]["half_cutoff"].values()) == pytest.approx([0.1] * 3)


def test_the_interval_of_the_convergence_step_holds_the_true_one_95_times_in_100():
    rng = np.random.default_rng(0)
    held, trials = 0, 400
    for _ in range(trials):
        curves = np.array([95, 65, 35, 5]) + rng.normal(0, 15, (40, 1))
        step = summarise_variant(RENYI, runs(ospa=curves))["convergence_step"]["half_cutoff"]
        held += step["low"] <= 2.5 <= step["high"]
    # A percentile interval of 40 runs covers like a normal one where Student's t is right.
    expected = 2 * stats.t(39).cdf(1.96 * math.sqrt(39 / 40)) - 1
    assert held / trials == pytest.approx(expected, abs=4.5 * math.sqrt(0.94 * 0.06 / trials))


def test_variants_are_all_distinct_combinations_and_pairs_differ_in_one_choice():
    sweeps = {"filter.type": ["phd", "LMB", "lmb"], "planner.alpha": ["0.25", 1]}
    variants = build_variants(CONFIG, sweeps)
    assert [variant.name for variant in variants] == [
        f"{kind}, planner.alpha={alpha}" for kind in ("phd", "lmb") for alpha in (0.25, 1.0)
    ]
    assert variants[2].config.planner.alpha == 0.25
    one_run = runs(ospa=[[4, 3, 2, 1]])
    assert len(paired_differences([(variant, one_run) for variant in variants])) == 4
    with pytest.raises(ConfigError, match="1000000 combinations"):
        build_variants(CONFIG, {"seed": range(1000), "world.steps": range(1000)})
