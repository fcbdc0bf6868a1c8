"""Whatever value a setting is given, it is refused by name, or the closed loop runs with it."""

import resource
import sys
from pathlib import Path

import numpy as np
import pytest

from phd_sensor_control.config import (
    ConfigError,
    declared_settings,
    flatten,
    load_config,
    with_overrides,
)
from phd_sensor_control.simulation.closed_loop import run_closed_loop

BASES = ("default", "room", "radio", "sonar", "lidar")
NUMBERS = [0, 1, -1, 0.5, 2, *(sign * 10.0**power for power in range(-12, 13) for sign in (1, -1))]
JUNK = [None, "", "x", "a:b", "1,5", True, [], [[]], [None], {"a": 1}, b"1", 1j, 10**400]
JUNK += ["nan", "inf", 1e300, -1e300, 1e-300, ["x", 1], [1e300] * 12, [[1, 2], [3]], "9" * 5000]
KEYS = [key for key in declared_settings() if not key.startswith("simulator.")]


@pytest.fixture(scope="module")
def bases():
    return [load_config(name) for name in BASES]


@pytest.fixture
def two_more_gigabytes():
    """Turns a huge allocation into a MemoryError."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    if sys.platform == "linux" and before[0] == resource.RLIM_INFINITY:
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


def own_key(key, config):
    return key.replace("NAME", next(iter(config.sensors)))


def well_formed(rule, present, rng):
    """Values of the right type, from the least to the greatest."""
    if rule.kind in (str, bool):
        return [*rule.choices] or ["", "x"] if rule.kind is str else [False, True]
    bounds = [bound for bound in (rule.minimum, rule.maximum) if bound is not None]
    numbers = sorted([*NUMBERS, *bounds])
    if not rule.is_list:
        return numbers
    rows = list(present) or rng.uniform(0, 5, rule.columns).tolist()
    place = rng.integers(len(rows))
    return [[*rows[:place], number, *rows[place + 1 :]] for number in numbers]


def accepted(key, base, rng):
    """Overrides with the least and the greatest accepted value, and one between."""
    key = own_key(key, base)
    rule, found = declared_settings(base.sensors)[key], []
    for value in well_formed(rule, flatten(base)[key], rng):
        try:
            rule.parse(key, value)
        except ConfigError:
            continue
        found.append(value)
    for index in sorted({0, len(found) - 1, rng.integers(len(found))}) if found else ():
        choices = {"filter.type": str(rng.choice(["phd", "cphd", "lmb"]))}
        yield {**choices, key: found[index]}


def run(base, changes):
    try:
        steps = list(run_closed_loop(with_overrides(base, changes), seed=0, steps=2))
    except ConfigError:
        return
    assert np.isfinite(steps[-1].belief.weights).all()
    assert np.isfinite([estimate.position for estimate in steps[-1].estimates]).all()
    assert np.isfinite(steps[-1].poses).all()


def test_junk_is_refused_by_name_or_read_as_the_declared_type():
    for key, rule in declared_settings().items():
        for junk in JUNK:
            try:
                value = rule.parse(key, junk)
            except ConfigError as error:
                assert str(error).startswith(key)
                continue
            for item in value if rule.is_list else [value]:
                assert isinstance(item, rule.kind)
                assert rule.kind is str or abs(item) <= 1e12


@pytest.mark.parametrize("key", KEYS)
def test_the_closed_loop_runs_with_an_accepted_value(key, bases, two_more_gigabytes):
    rng = np.random.default_rng(list(key.encode()))
    base = bases[rng.integers(len(bases))]
    for changes in accepted(key, base, rng):
        run(base, changes)
