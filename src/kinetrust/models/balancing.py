"""Evens out the classes of a fold's training rows."""

import numpy as np
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.evaluation import Estimator


def sampler(kind: str, seed: int) -> Estimator:
    if kind == "smote":
        return FunctionSampler(func=_smote, kw_args={"seed": seed})
    return {"over": RandomOverSampler, "under": RandomUnderSampler}[kind]()


def _smote(x: Floats, codes: Ints, seed: int) -> tuple[Floats, Ints]:
    """SMOTE with neighbours found on standardised features, for classes of any size."""
    classes, counts = np.unique(codes, return_counts=True)
    # A lone row has no neighbour but itself.
    rows = np.r_[np.arange(len(x)), np.flatnonzero(np.isin(codes, classes[counts == 1]))]
    scale = x.std(axis=0)
    scale[scale == 0] = 1
    smote = SMOTE(k_neighbors=int(np.clip(counts.min() - 1, 1, 5)), random_state=seed)
    scaled, balanced = smote.fit_resample(x[rows] / scale, codes[rows])
    return np.vstack([x[rows], scaled[len(rows) :] * scale]), balanced
