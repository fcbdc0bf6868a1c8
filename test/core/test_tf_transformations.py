"""Our rigid motions against ROS's own. The package has its own because `replay` needs no ROS."""

import numpy as np
import pytest

from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.sensing.rigid import Transform

tf = pytest.importorskip("tf_transformations", reason="needs tf_transformations")


def matrix_of(transform):
    return tf.translation_matrix(transform[:3]) @ tf.quaternion_matrix(transform[3:])


@pytest.mark.parametrize("seed", range(20))
def test_transforms_agree(seed):
    rng = np.random.default_rng(seed)
    angles, points = rng.uniform(-np.pi, np.pi, (2, 3)), rng.normal(size=(3, 4))
    first, second = (Transform(*rng.normal(size=3), *tf.quaternion_from_euler(*a)) for a in angles)
    matrix = matrix_of(first)
    assert matrix_of(first.compose(second)) == pytest.approx(matrix @ matrix_of(second))
    assert matrix_of(first.inverse()) == pytest.approx(tf.inverse_matrix(matrix))
    assert first.apply(points) == pytest.approx(matrix[:3, :3] @ points + matrix[:3, 3:])
    assert first.pose.yaw == pytest.approx(tf.euler_from_quaternion(first[3:])[2])
    assert first.is_upside_down == (matrix[2, 2] < 0)
    between = tf.quaternion_slerp(first[3:], second[3:], 0.3)
    assert first.towards(second, 0.3).rotation == pytest.approx(
        tf.quaternion_matrix(between)[:3, :3]
    )
    yaw = angles[0, 2]
    assert Transform.of(Pose(0, 0, yaw))[3:] == pytest.approx(tf.quaternion_from_euler(0, 0, yaw))
