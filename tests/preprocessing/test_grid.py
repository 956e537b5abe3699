from dataclasses import replace

import numpy as np
import pytest

from kinetrust.data.channels import describe_channels
from kinetrust.preprocessing import grid
from kinetrust.preprocessing.clock import follow_clock
from kinetrust.preprocessing.even_times import EvenTimes
from kinetrust.preprocessing.raw import Stream
from kinetrust.preprocessing.tally import Tally


@pytest.mark.parametrize("rate_hz", [100, 50, 30, 12.5, 128, 51.2, 33.3])
@pytest.mark.parametrize("start", [0, 1.234])
def test_even_times_give_what_their_array_gives(monkeypatch, rate_hz, start):
    monkeypatch.setattr(grid, "_CHUNK_ROWS", 999)
    values = np.random.default_rng(0).normal(size=(2, 5000)).astype(np.float32)
    values[1] = 0.37
    times = EvenTimes(np.array([10**18]), np.array([0, 5000]), 100)
    stream = Stream(describe_channels(["a", "flat"]), values, times)
    wanted = grid.Grid.covering(start, 49.99, rate_hz)
    (even, is_exact), (spelled, is_also_exact) = (
        grid.values_on_grid(follow_clock(given, 10**18, "", Tally()), wanted)
        for given in (stream, replace(stream, times=np.asarray(times)))
    )
    # Where the filter reaches a whole number of rows, rounding may give it one more tap.
    np.testing.assert_allclose(even, spelled, atol=2e-5 if 1200 % rate_hz else 0.02)
    assert is_exact == is_also_exact == (rate_hz == 100 and not start)
    assert (even[1] == values[1, 0]).all()


@pytest.mark.parametrize("rows", [0, -1, 4, np.s_[2:5], np.s_[::-2], np.s_[:], np.array([1, 3])])
def test_even_times_are_indexed_as_their_array(rows):
    times = EvenTimes(np.array([100, 10**9]), np.array([0, 3, 5]), 10**8)
    assert np.array_equal(times[rows], np.array([100, 110, 120, 10**9, 10**9 + 10])[rows])
