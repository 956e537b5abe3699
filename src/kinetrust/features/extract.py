"""From windows to a table of features."""

from typing import TYPE_CHECKING

import numpy as np

from kinetrust.core.errors import InputError
from kinetrust.core.features import FeatureTable
from kinetrust.core.parallel import in_threads
from kinetrust.core.text import listing
from kinetrust.core.windows import Windows
from kinetrust.features.classic import classic_features
from kinetrust.features.rich import rich_features

if TYPE_CHECKING:
    import polars as pl

FEATURE_SETS = {"rich": rich_features, "classic": classic_features}
SHORTEST_WINDOW = 8
# Windows go through in chunks of about this many samples, small enough for the processor's cache.
_CHUNK_SAMPLES = 2**15


def extract_features(
    windows: Windows, *, features: str = "auto", jobs: int | None = None
) -> "pl.DataFrame":
    """Compute a table with one row a window and one column a feature.

    Parameters
    ----------
    features
        ``rich``, ``classic``, or ``ready`` for those that came with the data. ``auto`` is
        ``rich`` for signals and ``ready`` for a table.
    jobs
        Threads to use; all cores by default.

    See Also
    --------
    describe_features : What each column measures.
    """
    import polars as pl

    table = compute_features(windows, features, jobs)
    return pl.DataFrame(table.values, [feature.name for feature in table.features], orient="row")


def describe_features(windows: Windows, *, features: str = "auto") -> "pl.DataFrame":
    """List the columns of `extract_features`: name, description, sources, signal and family."""
    import polars as pl

    described = compute_features(windows, features, 1, n_rows=0).features
    return pl.DataFrame([vars(feature) | {"sources": [*feature.sources]} for feature in described])


def resolve_feature_set(windows: Windows, name: str) -> str:
    possible = [*(FEATURE_SETS if windows.signal else []), *(["ready"] if windows.table else [])]
    if name != "auto" and name not in possible:
        raise InputError(
            f"This data has no feature set {name!r}. Choose {listing(possible, last='or')}."
        )
    return possible[0] if name == "auto" else name


def compute_features(
    windows: Windows, name: str, jobs: int | None, n_rows: int | None = None
) -> FeatureTable:
    name = resolve_feature_set(windows, name)
    if windows.table and name == "ready":
        return windows.table
    assert windows.signal
    n_samples, rate_hz = int(windows.lengths[0]), windows.signal.rate_hz
    if n_samples < SHORTEST_WINDOW:
        raise InputError(
            f"The windows have {n_samples} samples ({n_samples / rate_hz:.3g} s), and features "
            f"need {SHORTEST_WINDOW} ({SHORTEST_WINDOW / rate_hz:.3g} s). Choose longer windows."
        )
    feature_set = FEATURE_SETS[name](windows.signal.channels, n_samples, rate_hz)
    n_rows = len(windows) if n_rows is None else n_rows
    values = np.empty((n_rows, len(feature_set.features)), dtype=np.float32)
    size = max(1, _CHUNK_SAMPLES // n_samples)

    def fill(first: int) -> None:
        rows = range(first, min(first + size, n_rows))
        with np.errstate(all="ignore"):
            values[first : rows.stop] = chunk = feature_set(windows.take(rows))
        if not np.isfinite(chunk).all():
            row = first + int(np.isfinite(chunk).all(axis=1).argmin())
            raise InputError(
                f"{windows.recordings[row]} has values up to "
                f"{np.abs(windows.take([row])).max():.3g}, too large for a sensor. Leave out that "
                "column, or rescale it."
            )

    list(in_threads(fill, range(0, n_rows, size), step="Computing features", jobs=jobs))
    return FeatureTable(values, feature_set.features)
