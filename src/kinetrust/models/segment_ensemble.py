"""One nearest-neighbour classifier for each segment of a clip, and a majority vote."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from kinetrust.data.splits import split_inside
from kinetrust.models.capabilities import ModelTags, model_tags
from kinetrust.models.smote import smote
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError

_WEIGHTS = {"equal": 0, "inverse": 1, "squared inverse": 2}
_METRICS = [
    ("cityblock", 1.0),
    ("euclidean", 2.0),
    ("cosine", 2.0),
    ("correlation", 2.0),
    ("minkowski", 0.5),
    ("minkowski", 1.5),
]
_VOTING = [(1, "equal"), *product((3, 5), _WEIGHTS)]
_CHUNK_VALUES = 2**18


class Neighbours(NamedTuple):
    """The five settings of one member. `exponent` is that of the Minkowski distance."""

    k: int = 1
    metric: str = "cityblock"
    weights: str = "equal"
    exponent: float = 1.0
    standardise: bool = True


class SegmentEnsemble(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A vote of k-NN classifiers, each on its own equal block of columns, balanced by SMOTE.

    A row with empty cells, as from a hidden joint, is compared on the cells that it has.

    Parameters
    ----------
    neighbours
        The members' settings; by default, the nearest standardised row by city-block distance.
    tune
        Choose each member's settings in three inner folds of the training people.

    Attributes
    ----------
    settings_
        Each member's `Neighbours`.
    """

    def __init__(
        self,
        n_members: int = 15,
        neighbours: Neighbours | None = None,
        tune: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.n_members, self.neighbours = n_members, neighbours
        self.tune, self.random_state = tune, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, subjects: Ints | None = None) -> Self:
        x, labels = validate_data(self, X, y, dtype=np.float32, ensure_all_finite="allow-nan")
        self.classes_, codes = np.unique(labels, return_inverse=True)
        views = self._views(x)
        self.settings_ = [self.neighbours or Neighbours()] * self.n_members
        if self.tune:
            if subjects is None:
                raise InputError("Tuning needs the subjects, to keep people apart in its folds.")
            self.settings_ = self._tuned(views, codes, subjects)
        self.memory_ = _Memory(views, codes, self.random_state)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give each class's share of the votes."""
        check_is_fitted(self)
        views = self._views(
            validate_data(self, X, dtype=np.float32, ensure_all_finite="allow-nan", reset=False)
        )
        votes = np.zeros((views.shape[1], len(self.classes_)))
        for member, (view, settings) in enumerate(zip(views, self.settings_, strict=True)):
            for rows, distances in self.memory_.distances(member, view, settings):
                votes[rows, _vote(distances, self.memory_.codes, settings.k, settings.weights)] += 1
        # With nothing to compare, no member votes and no class is preferred.
        votes[~votes.any(axis=1)] = 1
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> Ints:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _views(self, x: Floats) -> Floats:
        if x.shape[1] % self.n_members:
            raise InputError(f"{x.shape[1]} features do not divide among {self.n_members} members.")
        return np.ascontiguousarray(x.reshape(len(x), self.n_members, -1).transpose(1, 0, 2))

    def _tuned(self, views: Floats, codes: Ints, subjects: Ints) -> list[Neighbours]:
        hits: list[dict[Neighbours, int]] = [{} for _ in views]
        for train, test in split_inside(codes, subjects, 3, self.random_state or 0):
            memory = _Memory(views[:, train], codes[train], self.random_state)
            for member, standardise, (metric, exponent) in product(
                range(len(views)), (True, False), _METRICS
            ):
                measure = Neighbours(1, metric, "equal", exponent, standardise)
                for rows, distances in memory.distances(member, views[member, test], measure):
                    for k, weights in _VOTING:
                        right = int(
                            np.sum(_vote(distances, memory.codes, k, weights) == codes[test[rows]])
                        )
                        settings = measure._replace(k=k, weights=weights)
                        hits[member][settings] = hits[member].get(settings, 0) + right
        return [max(scores, key=scores.__getitem__, default=Neighbours()) for scores in hits]


@model_tags.register(SegmentEnsemble)
def _tags(model: SegmentEnsemble) -> ModelTags:
    # BLAS compares a neighbour about 30 times as fast.
    cost = 30 * model.memory_.rows.size if hasattr(model, "memory_") else 0
    return ModelTags(predicts_likeliest=True, keeps_rows=cost > 0, prediction_cost=cost)


class _Memory:
    """The standardised and balanced training rows of all members. An empty cell is the mean."""

    def __init__(self, views: Floats, codes: Ints, seed: int | None) -> None:
        empty = np.isnan(views)
        # Sums over the rows are matrix products, which are far faster than a reduction.
        ones = np.ones(views.shape[1], dtype=np.float32)
        counts = len(ones) - ones @ empty if empty.any() else np.full_like(views[:, 0], len(ones))
        self.seen = counts > 0
        self.mean = ones @ np.where(empty, 0, views) / np.maximum(counts, 1)
        centred = views - self.mean[:, None]
        centred[empty] = 0
        self.scale = np.sqrt(ones @ np.square(centred) / len(ones))
        self.scale[self.scale <= 1e-6 * np.abs(self.mean)] = 1
        self.rows, self.codes = smote(centred / self.scale[:, None], codes, seed)

    def distances(
        self, member: int, x: Floats, settings: Neighbours
    ) -> Iterator[tuple[Ints, Floats]]:
        """Yield some rows of `x` and their distances to the training rows, until all are done."""
        known = self.rows[member]
        if settings.standardise:
            x = (x - self.mean[member]) / self.scale[member]
        else:
            known = known * self.scale[member] + self.mean[member]
        patterns: dict[bytes, list[int]] = {}
        for row, present in enumerate(~np.isnan(x) & self.seen[member]):
            patterns.setdefault(present.tobytes(), []).append(row)
        size = max(1, _CHUNK_VALUES // known.size)
        for packed, alike in patterns.items():
            if not (cells := np.frombuffer(packed, dtype=bool)).any():
                continue
            shared = known if cells.all() else known[:, cells]
            step = size if settings.metric == "minkowski" else 64 * size
            for rows in (
                np.array(alike[first : first + step]) for first in range(0, len(alike), step)
            ):
                yield rows, _distances(x[rows][:, cells], shared, settings)


def _distances(x: Floats, known: Floats, settings: Neighbours) -> Floats:
    if settings.metric in ("cosine", "correlation"):
        return np.nan_to_num(cdist(x, known, settings.metric), nan=1.0)
    if settings.metric != "minkowski":
        return cdist(x, known, settings.metric)
    # In single precision, NumPy's power is many times faster than SciPy's distance.
    gaps = np.abs(x[:, :, None] - known.T)
    return (gaps ** np.float32(settings.exponent)).sum(axis=1) ** (1 / settings.exponent)


def _vote(distances: Floats, codes: Ints, k: int, weights: str) -> Ints:
    if k == 1:
        return codes[distances.argmin(axis=1)]
    nearest = np.argpartition(distances, min(k, len(codes)) - 1, axis=1)[:, :k]
    strength = (
        1
        / (np.take_along_axis(distances, nearest, axis=1).astype(float) + 1e-12)
        ** _WEIGHTS[weights]
    )
    return np.stack(
        [(strength * (codes[nearest] == c)).sum(axis=1) for c in range(codes.max() + 1)]
    ).argmax(axis=0)
