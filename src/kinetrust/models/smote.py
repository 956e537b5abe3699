"""SMOTE: new rows of the smaller classes, on the lines between neighbours."""

import numpy as np

from kinetrust.core.arrays import Floats, Ints, rows_by_code

_NEIGHBOURS = 5
_CHUNK_DISTANCES = 2**22


def smote(views: Floats, codes: Ints, seed: int | None) -> tuple[Floats, Ints]:
    """Fill every class up to the largest, in each of `views`, shaped (views, rows, features).

    Neighbours are found on standardised features. A class of one row is repeated.
    """
    rng, classes = np.random.default_rng(seed), rows_by_code(codes)
    scale = views.std(axis=1, keepdims=True)
    scale[scale == 0] = 1
    each, grown, grown_codes = np.arange(len(views))[:, None], [views], [codes]
    for rows in classes:
        if not (n_new := max(map(len, classes)) - len(rows)):
            continue
        own = views[:, rows]
        nearest = _neighbours((own - own.mean(axis=1, keepdims=True)) / scale)
        starts, picks = (rng.integers(n, size=(len(views), n_new)) for n in nearest.shape[1:])
        here, there = own[each, starts], own[each, nearest[each, starts, picks]]
        grown.append(here + rng.random((len(views), n_new, 1), dtype=np.float32) * (there - here))
        grown_codes.append(np.full(n_new, codes[rows[0]]))
    return np.concatenate(grown, axis=1), np.concatenate(grown_codes)


def _neighbours(points: Floats) -> Ints:
    n_views, n_rows, _ = points.shape
    halves, size = (
        np.vecdot(points, points)[:, None] / 2,
        max(1, _CHUNK_DISTANCES // (n_views * n_rows)),
    )
    nearest = np.zeros((n_views, n_rows, max(1, min(_NEIGHBOURS, n_rows - 1))), dtype=int)
    for first in range(0, n_rows, size):
        rows = np.arange(first, min(first + size, n_rows))
        # Half the squared distance, less what is the same along a row.
        distances = halves - points[:, rows] @ points.transpose(0, 2, 1)
        distances[:, rows - first, rows] = np.inf
        # A few passes for the minimum are faster than partitioning every row.
        for rank in range(nearest.shape[2]):
            nearest[:, rows, rank] = closest = distances.argmin(axis=2)
            np.put_along_axis(distances, closest[..., None], np.inf, axis=2)
    return nearest
