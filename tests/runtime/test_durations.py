"""Lengths of time are written as people write them."""

import pytest

from kinetrust.runtime.text import duration


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (2.56, "2.56 s"),
        (59.99, "1 min"),
        (200, "3 min 20 s"),
        (3599.7, "1 h"),
        (86_400, "24 h"),
        (7 * 86_400 + 7200, "7 days 2 h"),
    ],
)
def test_duration(seconds, text):
    assert duration(seconds) == text
