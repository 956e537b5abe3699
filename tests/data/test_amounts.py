import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from kinetrust.data.amounts import label_kind, label_numbers, name_and_unit

RNG = np.random.default_rng(0)


def everyone(labels, people=12):
    return [(f"p{person}", str(label)) for person in range(people) for label in labels]


def one_each(labels):
    return [(f"p{person}", str(label)) for person, label in enumerate(labels)]


def several_each(values):
    return [(f"p{person}", str(value)) for person, row in enumerate(values) for value in row]


@pytest.mark.parametrize(
    ("pairs", "column", "kind"),
    [
        (everyone(range(1, 28)), "", "classes"),
        (everyone(range(120)), "y", "classes"),
        (everyone([1, 2, 3, 4, 5, 6, 7, 12, 13, 16, 17, 24]), "label", "classes"),
        (everyone([101, 102, 103, 104, 105, 201, 202, 301]), "", "classes"),
        (everyone([1.1, 1.2, 1.3, 2.1, 2.2, 3.1]), "", "classes"),
        (everyone([404505, 404508, 404511, 405506, 406505, 406508, 407521, 408512]), "", "classes"),
        (several_each(RNG.integers(1, 28, (20, 4))), "", "doubtful"),
        (one_each([1, 2] * 20), "score", "classes"),
        (one_each([1, 2, 3] * 10), "group", "classes"),
        (one_each([101, 102, 201] * 10), "", "classes"),
        (one_each(["001", "002", "003"] * 5), "", "classes"),
        (everyone(["sit", "1", "2", "3"]), "", "classes"),
        (one_each([12, 18, 24, 26, 29]), "madrs", "doubtful"),
        (one_each([12, 18, 24, 26, 29] * 3), "", "doubtful"),
        (one_each([0, 1, 2, 3, 4] * 8), "", "doubtful"),
        (one_each([2, 2.5, 3] * 8), "HoehnYahr", "doubtful"),
        (one_each(range(1, 21)), "", "doubtful"),
        (everyone(range(5)), "tremor_score", "doubtful"),
        (one_each(RNG.integers(5, 45, 40)), "", "amounts"),
        (one_each([1.13, 0.97, 1.42, 1.2, 0.8]), "", "amounts"),
        (everyone([0.5, 0.75, 1, 1.25, 1.5]), "", "amounts"),
        (everyone([1.1, 1.2, 1.3]), "speed", "amounts"),
        (everyone(range(50, 260, 25)), "load (W)", "amounts"),
        (several_each(RNG.integers(60, 180, (12, 20))), "", "amounts"),
        (several_each(RNG.normal(size=(12, 30))), "activity", "amounts"),
    ],
)
def test_amounts_are_told_from_codes(pairs, column, kind):
    assert label_kind(pairs, column) == kind


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (("1,5", "−2", " 0,987", "1,234"), [1.5, -2, 0.987, 1.234]),
        (("1,234", "987", "1,200.5"), [1234, 987, 1200.5]),
        (("inf", "mild", "1e-3"), [np.nan, np.nan, 0.001]),
    ],
)
def test_numbers_are_read_as_they_were_typed(labels, numbers):
    np.testing.assert_array_equal(label_numbers(labels), numbers)


def test_a_column_gives_a_name_and_a_unit():
    columns = ["Speed (m/s)", "speed_m_s", "metabolic_w", "Speed_01", "label", "target [kg]"]
    assert [*map(name_and_unit, columns)] == [
        *[("Speed", "m/s"), ("speed", "m/s"), ("metabolic", "W")],
        *[("Speed_01", ""), ("", ""), ("", "kg")],
    ]


def test_arrays_leave_out_what_has_no_amount():
    labels = pl.Series("mass_kg", [*RNG.uniform(50, 90, 18), np.nan, None])
    x = RNG.normal(size=(20, 1, 16))
    windows = kt.Windows.from_arrays(x, labels=labels, subjects=np.arange(20) // 4, rate_hz=8)
    np.testing.assert_array_equal(windows.amounts, labels[:18])
    assert "Left out 2 windows" in windows.findings[-1].message
    assert "mass from" in windows._repr_html_()
