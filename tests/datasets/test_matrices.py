import numpy as np
import pytest

import kinetrust as kt
from kinetrust.datasets.matrices import read_matrix


def as_matlab_saves(rows, ending="\r\n"):
    def cell(value):
        digits, exponent = f"{value:.7e}".split("e")
        return f"{digits}e{int(exponent):+04}".rjust(16)

    return "".join("".join(map(cell, row)) + ending for row in rows).encode()


@pytest.mark.parametrize("ending", ["\r\n", "\n"])
def test_matlabs_fixed_width_gives_what_numpy_parses(tmp_path, ending):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 40)) * 10.0 ** rng.integers(-20, 20, (300, 40))
    rows[0, 0] = 0
    (path := tmp_path / "x.txt").write_bytes(as_matlab_saves(rows, ending))
    np.testing.assert_array_equal(read_matrix(path), np.loadtxt(path, np.float32))


@pytest.mark.parametrize("damage", [b" -2.5000x00e+000", b" #2.5000000e+000", b" -2.5000000e,000"])
def test_a_damaged_number_of_the_right_width_is_refused(tmp_path, damage):
    text = as_matlab_saves([[1, 2], [3, -2.5]]).replace(b" -2.5000000e+000", damage)
    (path := tmp_path / "x.txt").write_bytes(text)
    with pytest.raises(kt.InputError, match="damaged"):
        read_matrix(path)
