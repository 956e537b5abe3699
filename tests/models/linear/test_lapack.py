import numpy as np
import pytest

from kinetrust.models.linear.lapack import Symmetric


@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 1e-3), ("f8", 1e-10)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("size", [2, 3, 8, 9])
def test_agrees_with_numpy(dtype, rtol, order, size):
    rng = np.random.default_rng(0)
    rows = np.array(rng.normal(size=(30, size)), dtype, order=order)
    total = Symmetric.total([Symmetric.gram(rows[:9].T)], [rows[9:], rows[:0]], dtype)
    expected = rows.T @ rows
    np.testing.assert_allclose(total.full, expected, rtol=rtol)
    np.testing.assert_array_equal(total.diagonal(), np.diag(total.full))
    ridge, targets = rng.random(size - 1), rng.normal(size=(size - 1, 3))
    solved = np.linalg.solve(expected[:-1, :-1] + np.diag(ridge), targets).T
    np.testing.assert_allclose(total.corner(size - 1).divider(ridge)(targets.T), solved, rtol=rtol)


def test_refuses_what_is_not_positive_definite():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        Symmetric.of(np.diag([1.0, -1.0])).divider(np.zeros(2))
