"""Evens out the classes of a fold's training rows."""

from imblearn import FunctionSampler
from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from kinetrust.core.arrays import Floats, Ints
from kinetrust.core.evaluation import Estimator
from kinetrust.models.smote import smote


def sampler(kind: str, seed: int) -> Estimator:
    if kind == "smote":
        return FunctionSampler(func=_smote, kw_args={"seed": seed})
    return {"over": RandomOverSampler, "under": RandomUnderSampler}[kind]()


def _smote(x: Floats, codes: Ints, seed: int) -> tuple[Floats, Ints]:
    (rows,), balanced = smote(x[None], codes, seed)
    return rows, balanced
