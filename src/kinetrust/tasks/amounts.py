"""Labels as numbers, and whether they are amounts or the codes of classes."""

from functools import lru_cache

import numpy as np
import polars as pl

from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats


@lru_cache(maxsize=4)
def class_amounts(classes: tuple[str, ...]) -> Floats:
    """Give each label's number, or NaN."""
    texts = pl.Series(classes).str.strip_chars().str.replace(",", ".", literal=True)
    numbers = texts.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def holds_amounts(windows: Windows) -> bool:
    amounts = class_amounts(windows.classes)
    if len(amounts) < 3 or np.isnan(amounts).any():
        return False
    return bool((amounts % 1).any() or (windows.one_label_each and len(amounts) > 6))
