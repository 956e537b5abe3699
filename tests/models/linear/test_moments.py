import numpy as np
import pytest

from kinetrust.models.linear.moments import Moments
from kinetrust.models.linear.scatter import Table


def table():
    """Unlike units, a constant, a column that only the first rows have, and a class they own."""
    rng = np.random.default_rng(0)
    x = rng.normal([0, 1e4, 0, 0.1, 0], [1e-9, 1, 1e9, 0, 1], (90, 5))
    x[30:, 4] = 7
    return Table(x.astype(np.float32), np.r_[np.arange(30) % 3, np.arange(60) % 2])


@pytest.mark.parametrize("first", [0, 30])
def test_totals_and_differences_are_the_sums_of_their_rows(first):
    data, rows = table(), np.arange(90)
    spread = data.x.std(axis=0, dtype=float)
    moments = Moments(data.x.mean(axis=0, dtype=float), np.where(spread > 1e-12, spread, 1), 3)
    parts = [moments.pack(data.scatter(some)) for some in np.split(rows, 3)]
    assert len(parts[0]) == moments.size
    found = moments.unpack(sum(parts) - parts[0] * bool(first))
    expected, units = data.scatter(rows[first:]), np.outer(moments.scale, moments.scale)
    np.testing.assert_array_equal(found.counts, expected.counts)
    np.testing.assert_allclose(found.means[:2], expected.means[:2], rtol=1e-9)
    np.testing.assert_allclose(found.within.full / units, expected.within.full / units, atol=1e-9)
    np.testing.assert_array_equal(found.squares == 0, expected.squares == 0)
