"""Features of changed copies of windows, from which a fold learns beside its training windows."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kinetrust.data.features import (
    Augmentation,
    Copies,
    Extractor,
    FeaturePlan,
    FeatureSet,
    FeatureTable,
)
from kinetrust.data.kept_windows import kept_table
from kinetrust.data.windows import Windows
from kinetrust.features.extract import STEP, build_extractor, fill_features, plan_features
from kinetrust.runtime.arrays import Bools, Floats, Ints, rows_by_code
from kinetrust.runtime.spill import allocate
from kinetrust.runtime.text import count


def usual_augmentations(feature_set: FeatureSet, windows: Windows) -> list[Augmentation]:
    signal = windows.signal
    return [each for each in feature_set.augmentations if signal and each.suits(signal.channels)]


def with_augmented(
    table: FeatureTable,
    windows: Windows,
    augmentations: Sequence[Augmentation],
    seed: int,
    jobs: int | None,
    extractor: Extractor | None = None,
) -> FeatureTable:
    """Each augmentation changes the windows, and also the copies that those before it made.

    Together they copy as many windows as the one that copies most.
    """
    plan = plan_features(windows, table.feature_set) if augmentations else None
    if not plan:
        return table
    extractor = extractor or build_extractor(plan, windows)
    is_copied = _one_in(min(augmentation.every for augmentation in augmentations), windows)
    windows, shape = windows if is_copied.all() else windows.only(is_copied), table.values.shape
    compute = partial(_of_copies, plan, extractor, augmentations, seed, jobs, shape[1:])
    values, n_measured = kept_table(compute, windows, STEP), len(extractor.features)
    if n_measured < shape[1]:
        # Covariates come after the features, and stay as they are.
        values[:, :, n_measured:] = table.values[is_copied, None, n_measured:]
    return replace(table, augmented=Copies(values, np.where(is_copied, is_copied.cumsum() - 1, -1)))


def _of_copies(
    plan: FeaturePlan,
    extractor: Extractor,
    augmentations: Sequence[Augmentation],
    seed: int,
    jobs: int | None,
    row_shape: tuple[int, ...],
    windows: Windows,
) -> Floats:
    n_copies = _count_copies(augmentations)
    draws = _draws(windows, (n_copies, max(a.n_draws for a in augmentations)), seed)

    def take(rows: Ints) -> Floats:
        versions = [windows.take(rows)]
        for augmentation in augmentations:
            for x in versions * augmentation.copies:
                numbers = draws[rows, len(versions) - 1, : augmentation.n_draws]
                kept = np.isin(windows.labels[rows], augmentation.except_for)[:, None, None]
                versions.append(np.where(kept, x, augmentation.change(x, plan, numbers)))
        return np.stack(versions[1:], axis=1, dtype=x.dtype).reshape(-1, *x.shape[1:])

    values = allocate((len(windows), n_copies, *row_shape), np.float32)
    fill_features(values[:, :, : len(extractor.features)], windows, extractor, take, jobs, n_copies)
    return values


def describe_augmentations(augmentations: Sequence[Augmentation]) -> str:
    """Give the end of a model's description."""
    every = min((augmentation.every for augmentation in augmentations), default=1)
    which = "each window" if every == 1 else f"one window in {every}"
    return "".join(
        f", learning also from {count(a.copies, 'copy', 'copies')} of {which}, {a.description}"
        for a in augmentations
    )


def _one_in(every: int, windows: Windows) -> Bools:
    chosen = np.zeros(len(windows), bool)
    for rows in rows_by_code(windows.person_codes):
        chosen[rows[::every]] = True
    return chosen


def _count_copies(augmentations: Sequence[Augmentation]) -> int:
    return math.prod(1 + augmentation.copies for augmentation in augmentations) - 1


def _draws(windows: Windows, shape: tuple[int, int], seed: int) -> Floats:
    """Draw person by person, so that nobody's copies depend on who else is in the data."""
    draws = np.empty((len(windows), *shape), np.float32)
    for rows in rows_by_code(windows.person_codes):
        name = windows.people[windows.person_codes[rows[0]]].encode(errors="replace")
        rng = np.random.default_rng([seed, zlib.crc32(name)])
        draws[rows] = rng.uniform(-1, 1, (len(rows), *shape))
    return draws
