"""The values of a model's second input, from what is known of new people."""

from collections.abc import Sequence

import numpy as np

from kinetrust.data.covariates import input_values
from kinetrust.data.metadata import Metadata
from kinetrust.deployment.runtime import Model
from kinetrust.runtime.arrays import Floats, Texts
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing, words


def covariates_for(
    model: Model, known: Metadata, whose: Sequence[str] | Texts, advice: str
) -> Floats:
    """Give a row for each of `whose`. A value may be missing only where some were in training."""
    contract = model.contract
    if not contract.covariates:
        return np.zeros((len(whose), 0))
    given = [words(column) for column in known]
    if absent := [f"`{c}`" for c in contract.covariate_columns if words(c) not in given]:
        raise InputError(f"{model.name} needs each person’s {listing(absent)}. {advice}")
    values = input_values(known, contract.covariates)
    optional = contract.about.get("trained_on", {}).get("incomplete_covariates", ())
    for column in contract.covariate_columns:
        places = [i for i, feature in enumerate(contract.covariates) if column in feature.sources]
        names, cells = [contract.covariates[i].name for i in places], values[:, places]
        faults = {
            "is missing": np.isnan(cells).any(axis=1) & (column not in optional),
            f"is not {listing(names, last='or')}": (cells == 0).all(axis=1) & (names != [column]),
        }
        for fault, rows in faults.items():
            if rows.any():
                people = listing(dict.fromkeys(np.asarray(whose)[rows].tolist()))
                raise InputError(f"`{column}`, which {model.name} needs, {fault} for {people}.")
    return values
