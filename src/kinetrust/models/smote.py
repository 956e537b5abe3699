"""SMOTE: new rows of the smaller classes, on the lines between neighbours."""

import numpy as np

from kinetrust.runtime.arrays import Floats, Ints, rows_by_code

_NEIGHBOURS = 5
_CHUNK_DISTANCES = 2**22


def smote(views: Floats, codes: Ints, seed: int | None) -> tuple[Floats, Ints]:
    """Fill every class up to the largest, in each of `views`, shaped (views, rows, features).

    The views should be standardised, since neighbours are found on them as they are.
    A class of one row is repeated.
    """
    rng, classes = np.random.default_rng(seed), rows_by_code(codes)
    each, grown, grown_codes = np.arange(len(views))[:, None], [views], [codes]
    for rows in classes:
        if not (n_new := max(map(len, classes)) - len(rows)):
            continue
        members = views.take(rows, axis=1)
        nearest = _neighbours(members)
        starts, picks = (rng.integers(n, size=(len(views), n_new)) for n in nearest.shape[1:])
        flat, offsets = members.reshape(-1, members.shape[2]), each * len(rows)
        here, there = (
            flat.take(at + offsets, axis=0) for at in (starts, nearest[each, starts, picks])
        )
        there -= here
        there *= rng.random((len(views), n_new, 1), dtype=np.float32)
        grown.append(np.add(here, there, out=here))
        grown_codes.append(np.full(n_new, codes[rows[0]]))
    return np.concatenate(grown, axis=1), np.concatenate(grown_codes)


def _neighbours(points: Floats) -> Ints:
    n_views, n_rows, _ = points.shape
    halves, size = (
        np.vecdot(points, points)[:, None] / 2,
        max(1, _CHUNK_DISTANCES // (n_views * n_rows)),
    )
    across, each = np.ascontiguousarray(points.transpose(0, 2, 1)), np.arange(n_views)[:, None]
    nearest = np.zeros((n_views, n_rows, max(1, min(_NEIGHBOURS, n_rows - 1))), dtype=int)
    for first in range(0, n_rows, size):
        rows = np.arange(first, min(first + size, n_rows))
        # Half the squared distance, less what is the same along a row.
        distances = -points[:, first : first + size] @ across
        distances += halves
        distances[:, rows - first, rows] = np.inf
        # A few passes for the minimum are faster than partitioning every row.
        for rank in range(nearest.shape[2]):
            nearest[:, rows, rank] = closest = distances.argmin(axis=2)
            distances[each, rows - first, closest] = np.inf
    return nearest
