import mmap

import numpy as np
import pytest

from kinetrust.runtime.spill import allocate, take_rows


@pytest.mark.parametrize("step", [1, 40])
def test_rows_of_a_file_are_taken_and_stay(step):
    expected = np.random.default_rng(0).random((9000, 7))
    # It does not begin on a page.
    allocate((3,), float, spill=True)
    table = allocate(expected.shape, float, spill=True)
    table[:] = expected
    rows = np.arange(5, len(table), step)
    np.testing.assert_array_equal(take_rows(table, rows), expected[rows])
    np.testing.assert_array_equal(table, expected)


def test_changes_to_a_users_private_map_stay(tmp_path):
    (tmp_path / "table").write_bytes(bytes(8 * 9000))
    with (tmp_path / "table").open("rb") as file:
        table = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    table[:] = 1
    assert take_rows(table, np.arange(0, 9000, 40)).all()
    assert table.all()
