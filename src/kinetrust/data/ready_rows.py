"""Works out how the rows of a feature table relate: which are copies, and which overlap."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kinetrust.data.amounts import are_measured
from kinetrust.data.copies import DUPLICATE, Items, leave_out_copies
from kinetrust.data.recording import Span
from kinetrust.data.shared_stretches import Shared
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code

# Rows that agree in fewer values than this may do so by chance.
_TELLING_VALUES = 8
_FEWEST_FEATURES = 4
_SEARCHED_DIMENSIONS = 6
_TRIED_ROWS = 2000
# A row's distance to its copy, as a share of that to its third-nearest row.
_NEAR, _CERTAIN = 0.2, 0.02
_LONGEST_OVERLAP = 100  # rows


def with_copies_marked(windows: Windows) -> Windows:
    assert windows.table
    values, subjects, labels = windows.table.values, windows.subjects, windows.labels
    items = Items(
        noun="row",
        plural="rows",
        subjects=subjects,
        lengths=np.ones(len(values), dtype=int),
        name=lambda row: f"row {row + 1}" + f" of {subjects[row]}" * bool(subjects[row]),
        spans=lambda row: [Span(0, 1, labels[row])] if labels[row] else [],
    )
    pairs = [*_equal_rows(values), *_near_rows(values, windows.person_codes)]
    left_out = leave_out_copies(items, (Shared(first, second, 0, 0, 1) for first, second in pairs))
    others = (finding for finding in windows.findings if finding.code != DUPLICATE)
    return replace(windows, copies=left_out.whole, findings=(*others, *left_out.findings))


def with_overlap_measured(windows: Windows, *, by_clock: bool) -> Windows:
    """Judge from the values whether the rows are in order, and how far a row's window reaches.

    Rows of overlapping windows grow steadily less alike with each step, until they share nothing.
    Shuffled rows are as unlike their neighbours as any others.
    """
    assert windows.table
    classes = 0 if are_measured(windows.classes) else windows.class_codes
    group = windows.recording_codes * len(windows.classes) + classes
    order = np.lexsort((windows.starts, group))[: 10 * _TRIED_ROWS]
    group = group[order]
    if np.count_nonzero(np.diff(group) == 0) < 20:
        return windows
    columns = windows.table.values[order, :: windows.table.values.shape[1] // 32 + 1]
    ranks = _ranks(columns)
    shuffled = ranks[np.lexsort((np.random.default_rng(0).random(len(group)), group))]
    by_chance = _variogram(shuffled, group, 1)
    if not (varies := by_chance > 0).any():
        return windows

    def unlike(lag: int) -> float:
        return float(np.median(_variogram(ranks, group, lag)[varies] / by_chance[varies]))

    first = last = unlike(1)
    if not by_clock and (first > 0.8 or _is_sorted(windows.table.values[order], group)):
        return replace(windows, adjacency_known=False)
    reach = 1
    # Slow drift also makes far rows unlike, but adds less with each step than overlap does.
    if unlike(2) >= 1.7 * first:
        while reach < _LONGEST_OVERLAP and (further := unlike(reach + 1)) - last > first / 3:
            reach, last = reach + 1, further
    # A clock that restarts with each label puts other labels' rows between two neighbours.
    step = int(np.median(np.diff(windows.starts[order])[np.diff(group) == 0]))
    # Some features forget sooner than the windows part, and any neighbours may overlap by half.
    return replace(windows, lengths=np.full(len(windows), step * (2 if reach <= 2 else 2 * reach)))


def _ranks(columns: Floats) -> Floats:
    ranks = np.stack([np.searchsorted(np.sort(column), column) for column in columns.T], axis=1)
    return np.where(np.isnan(columns), np.nan, ranks).astype(np.float32)


def _variogram(ranks: Floats, group: Ints, lag: int) -> Floats:
    """For each column, the mean squared difference of one group's rows that lie `lag` apart."""
    squares = (ranks[lag:] - ranks[:-lag])[group[lag:] == group[:-lag]] ** 2
    return np.asarray(np.nansum(squares, axis=0) / np.isfinite(squares).sum(axis=0).clip(min=1))


def _is_sorted(values: Floats, group: Ints) -> bool:
    """Sorting by a feature makes neighbours alike, and says nothing of time."""
    steps = np.diff(values, axis=0)[np.diff(group) == 0]
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    return bool(((np.minimum(rises, falls) == 0) & (rises + falls > len(steps) / 2)).any())


def _equal_rows(values: Floats) -> Iterator[tuple[int, int]]:
    whole_rows = np.ascontiguousarray(values).view(f"V{values.shape[1] * values.itemsize}").ravel()
    _, firsts, kinds = np.unique(whole_rows, return_index=True, return_inverse=True)
    for row in np.flatnonzero(firsts[kinds] != np.arange(len(values))).tolist():
        if len(np.unique(values[row][~np.isnan(values[row])])) >= _TELLING_VALUES:
            yield int(firsts[kinds[row]]), row


def _near_rows(values: Floats, person: Ints) -> Iterator[tuple[int, int]]:
    """Pair the rows of two people that are nearly equal: as they are, or in another unit."""
    people = rows_by_code(person)
    if values.shape[1] < _FEWEST_FEATURES or len(people) < 2:
        return
    columns = values[:, :: values.shape[1] // 64 + 1]
    yield from _near_points(_standardised(columns), person, people)
    by_person = np.empty_like(columns)
    for rows in people:
        # A few rows look like any other few once they are standardised.
        by_person[rows] = _standardised(columns[rows]) if len(rows) >= 10 else 0
    yield from _near_points(by_person, person, people)


def _standardised(columns: Floats) -> Floats:
    seen = np.isfinite(columns)
    counts = seen.sum(axis=0).clip(min=1)
    centred = np.where(
        seen, columns - np.where(seen, columns, 0).sum(axis=0, dtype=float) / counts, 0
    )
    spread = np.sqrt((centred**2).sum(axis=0) / counts)
    return np.asarray(centred / np.where(spread > 0, spread, 1), dtype=np.float32)


def _near_points(points: Floats, person: Ints, people: list[Ints]) -> Iterator[tuple[int, int]]:
    """Try some rows of everyone, and then all rows of those who have a copied one."""
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    usable = np.flatnonzero(np.count_nonzero(points, axis=1) >= _FEWEST_FEATURES)
    if len(usable) < 20:
        return
    projected = points @ rng.normal(size=(points.shape[1], _SEARCHED_DIMENSIONS)).astype(np.float32)
    tree = KDTree(projected[usable], balanced_tree=False)

    def nearest(rows: Ints) -> tuple[Ints, Ints, Floats]:
        """Give the rows whose neighbour is someone else's and near, those neighbours, how near."""
        found = usable[tree.query(projected[rows], k=4, eps=1)[1]]
        distances = np.linalg.norm(points[found] - points[rows, None], axis=2)
        ratios = distances / np.median(np.sort(distances)[:, -2:], axis=1)[:, None].clip(min=1e-9)
        telling = distances.max(axis=1, keepdims=True) > 1e-3
        hits = np.nonzero((ratios < _NEAR) & telling & (person[found] != person[rows, None]))
        return rows[hits[0]], found[hits], ratios[hits]

    each = max(4, _TRIED_ROWS // len(people))
    tried = np.concatenate([rng.permutation(rows)[:each] for rows in people])
    suspects = person[np.concatenate(nearest(tried)[:2])]
    rows, others, ratios = nearest(np.flatnonzero(np.isin(person, suspects)))
    pairs = list(zip(person[rows].tolist(), person[others].tolist(), strict=True))
    n_near = Counter(pairs)
    for row, other, ratio, pair in zip(rows.tolist(), others.tolist(), ratios, pairs, strict=True):
        # One near row may be chance, unless many values agree; a third of a person is not.
        many = n_near[pair] >= max(5, min(len(people[code]) for code in pair) / 3)
        if many or (ratio < _CERTAIN and len(np.unique(points[row])) >= _TELLING_VALUES):
            yield row, other
