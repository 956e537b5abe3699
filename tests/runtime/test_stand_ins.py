import numpy as np
import pytest

from kinetrust.runtime.stand_ins import patched

ROWS, MASK = np.array([7, 0, 3, 3, -1]), np.arange(10) % 3 == 0


@pytest.mark.parametrize(
    "key",
    [
        *(3, -1, ROWS, ROWS[:0], MASK, np.s_[:], np.s_[2:8:2], np.s_[3, 1], np.s_[ROWS, 1:]),
        *(
            np.s_[:, [0, 2]],
            np.s_[:, MASK[:4]],
            np.s_[ROWS[:, None], [0, 2]],
            np.s_[ROWS, ROWS % 4],
        ),
        np.s_[MASK, None, 2:],
    ],
)
def test_is_indexed_like_the_array_that_it_stands_for(key):
    table = np.arange(80.0).reshape(10, 4, 2)
    expected = np.where(MASK[:, None, None], -table, table)
    expected[[1, 3]] = 0
    once = patched(table, MASK, -table[MASK])
    twice = patched(once, np.isin(np.arange(10), [1, 3]), np.zeros((2, 4, 2)))
    np.testing.assert_array_equal(twice[key], expected[key], strict=True)
    np.testing.assert_array_equal(twice.take([3, 1], axis=1), expected[:, [3, 1]])
    assert table.min() == 0
