"""Who took part, and how the model fares in each group of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinetrust.data.covariates import covariate_kind, covariate_values
from kinetrust.data.windows import Windows
from kinetrust.runtime.arrays import Bools, Ints
from kinetrust.runtime.text import encode, words
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.levels import unit_means
from kinetrust.tasks.outcomes import auc, log_odds
from kinetrust.tasks.predictions import Predictions
from kinetrust.tasks.task import Task

Covariates = Mapping[str, NDArray[Any]]
_MOST_CATEGORIES = 40


class Subgroup(NamedTuple):
    """The task's first metric in one group, and the AUC where there are two classes."""

    protocol: str
    covariate: str
    group: str
    people: int
    score: Estimate
    baseline: float
    auc: Estimate | None


def find_covariates(windows: Windows, named: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Give the named ones, and those of the usual ones that differ between windows."""
    outcome = windows.origin.outcome
    # Height and weight would give a body mass index away by its definition.
    defining = ("height", "weight") if "bmi" in words(outcome) else ()
    found = {}
    for column in windows.metadata:
        kind = covariate_kind(column)
        if column in named or (kind and column != outcome and kind not in defining):
            values = covariate_values(windows.metadata, column)
            n_values = len(np.unique(values[is_known(values)]))
            # A category of each person's own, such as their phone's number, explains nothing.
            is_shared = values.dtype.kind == "f" or n_values <= max(2, windows.n_people / 2)
            if n_values > 1 and (is_shared or column in named):
                found[column] = values
    return found


def is_known(values: NDArray[Any]) -> Bools:
    return ~np.isnan(values) if values.dtype.kind == "f" else values != ""


def score_subgroups(
    task: Task, windows: Windows, protocol: str, tested: Predictions, by: Covariates, seed: int
) -> Iterator[Subgroup]:
    for covariate, values in by.items():
        for group, members in _groups(values, windows.person_codes):
            if not members[tested.rows].any():
                continue
            kept = members[tested.rows]
            rows, chances = tested.rows[kept], tested.probabilities[kept]
            units = task.units(windows, rows, tested.predicted[kept], chances)
            truth = task.targets(windows)[units.rows]
            scores = task.score(windows, *units, seed, tested.n_folds)
            # A group in which nobody had an event has none to find.
            if np.isnan(scores.headline.value):
                continue
            area = None
            if chances.shape[1] == 2 and np.ptp(truth) and not windows.events:
                means = unit_means(windows, task.level(windows), rows, chances.astype(float))[1]
                area = auc(log_odds(means), truth, windows.person_codes[units.rows], seed)
            baseline = task.baseline_score(windows, replace(tested, units=units))
            yield Subgroup(
                protocol, covariate, group, len(scores.people), scores.headline, baseline, area
            )


def _groups(values: NDArray[Any], people: Ints) -> list[tuple[str, Bools]]:
    """Numbers are cut at the people's median."""
    if values.dtype.kind == "f":
        cut = float(f"{np.nanmedian(_by_person(values, people)):.3g}")
        groups = [(f"up to {cut:g}", values <= cut), (f"over {cut:g}", values > cut)]
    else:
        groups = [(name, values == name) for name in encode(values)[0][:_MOST_CATEGORIES] if name]
    return [*groups, ("not given", ~is_known(values))]


def _by_person(values: NDArray[Any], people: Ints) -> NDArray[Any]:
    """Give each person's mean of a number."""
    known = is_known(values)
    sizes = np.bincount(people[known])
    return np.bincount(people[known], values[known])[sizes > 0] / sizes[sizes > 0]


def describe_people(
    windows: Windows, covariates: Covariates, classes: Mapping[str, Bools]
) -> list[dict[str, str]]:
    """Give a paper's first table: means and SDs or counts, for all and for each class."""
    columns = {"All": ~windows.copies} | {k: v & ~windows.copies for k, v in classes.items()}
    people = windows.person_codes

    def counted(marked: Bools, members: Bools) -> str:
        some, every = (len(np.unique(people[rows])) for rows in (marked & members, members))
        return f"{some:,} ({some / every:.0%})"

    def spread(values: NDArray[Any], members: Bools) -> str:
        means = _by_person(values[members], people[members])
        if len(means) < 2:
            return f"{means[0]:.3g}" if len(means) else "–"
        return f"{means.mean():.3g} ({means.std(ddof=1):.2g})"

    rows = {"People": [f"{len(np.unique(people[members])):,}" for members in columns.values()]}
    for name, values in covariates.items():
        groups = _groups(values, people)
        if values.dtype.kind == "f":
            rows[f"{name}, mean (SD)"] = [spread(values, members) for members in columns.values()]
            groups = groups[-1:]
        for group, marked in groups:
            if (marked & ~windows.copies).any():
                rows[f"{name}: {group}"] = [
                    counted(marked, members) for members in columns.values()
                ]
    return [
        {"characteristic": name, **dict(zip(columns, cells, strict=True))}
        for name, cells in rows.items()
    ]
