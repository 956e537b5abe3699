"""Evens out the classes of a fold's training rows."""

import numpy as np
from imblearn import FunctionSampler
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from kinetrust.models.smote import smote
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.predictions import Estimator


def sampler(kind: str, seed: int) -> Estimator:
    if kind == "smote":
        return FunctionSampler(func=_smote, kw_args={"seed": seed})
    return {"over": RandomOverSampler, "under": RandomUnderSampler}[kind]()


def _smote(x: Floats, codes: Ints, seed: int) -> tuple[Floats, Ints]:
    mean, scale = x.mean(axis=0), x.std(axis=0)
    scale[scale == 0] = 1
    (rows,), balanced = smote(((x - mean) / scale)[None], codes, seed)
    return np.vstack([x, rows[len(x) :] * scale + mean]), balanced
