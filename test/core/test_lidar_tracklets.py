"""Which legs go to which person."""

from types import SimpleNamespace

import numpy as np
import pytest

from phd_sensor_control.sensing.lidar.tracklets import Tracklets


@pytest.mark.parametrize(
    ("legs", "bodies"),
    [([-0.1, 0.15], {0: {0, 1}}), ([-0.1, 0.55], {0: {0}, 1: {1}})],
    ids=["one is hidden", "each shows a leg"],
)
def test_a_leg_goes_to_the_nearer_of_two_people(legs, bodies):
    tracklets, legs = Tracklets(merge_distance=0.6), np.array(legs, dtype=complex)
    people = np.zeros(2, tracklets.rows.dtype)
    people["position"] = 0.0, 0.6
    parts = SimpleNamespace(novelty=np.ones(2), widths=np.full(2, 0.1))
    takers, taken = tracklets._take(parts, legs, people, people["position"], np.full(2, 0.64))
    assert dict(zip(takers.tolist(), map(set, taken.tolist()), strict=True)) == bodies
