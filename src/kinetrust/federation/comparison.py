"""What federating costs: the same new people, scored after several ways of training."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from kinetrust.federation.model_files import AnyModel
from kinetrust.federation.requests import Ledger
from kinetrust.reporting.appendix import AppendixTable
from kinetrust.reporting.packing import Json
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.agreement import estimate_metrics
from kinetrust.tasks.intervals import Estimate, estimate_json, share_over_people
from kinetrust.validation.evaluation import Evaluation

_TITLES = {
    "federated": "Federated",
    "pooled": "Pooled in one place",
    "new_site": "Federated, at a new site",
    "alone": "Each client alone, on average",
    "best_alone": "The best client alone",
}


class Simulated(NamedTuple):
    """A simulation's run, and what its report's section on the federation is made of."""

    result: Evaluation
    model: AnyModel
    ledger: Ledger
    lead: str
    tables: tuple[AppendixTable, ...]
    summary: Json


class Comparison(NamedTuple):
    """`cost` is how much better pooled training does than federated, paired by person."""

    result: Evaluation
    scores: dict[str, Estimate]
    cost: Estimate

    @property
    def in_words(self) -> str:
        metric = self.result.task.metric
        return f"Against pooled training, federating cost {metric.difference(self.cost)}."

    def table(self, caption: str) -> AppendixTable:
        metric = self.result.task.metric
        frame = pl.DataFrame(
            {
                "training": _TITLES[way],
                metric.title.lower(): metric.show(score.value),
                "95% interval": None if np.isnan(score.low) else metric.interval(score),
            }
            for way, score in self.scores.items()
        )
        return AppendixTable("federated", "Federated, pooled and alone", caption, frame)

    @property
    def summary(self) -> Json:
        values = {way: score.value for way, score in self.scores.items()}
        return {next(iter(self.result.task.metrics)): values, "cost": estimate_json(self.cost)}


def compare(result: Evaluation, rows: Ints, ways: Mapping[str, Floats]) -> Comparison:
    """Each way has a value for each of `rows`: whether it was right, or the size of its error."""
    task, windows, seed = result.task, result.windows, result.seed
    people = np.unique(windows.person_codes[rows], return_inverse=True)[1]

    def score(values: Floats) -> Estimate:
        if task.metric.is_share:
            return share_over_people(values, people, seed, one_label_each=windows.one_label_each)
        return estimate_metrics(people, 0 * values, values, seed)["mae"]

    gains = (ways["pooled"] - ways["federated"]) * (-1 if task.metric.lower_is_better else 1)
    scores = {way: score(values) for way, values in ways.items()}
    return Comparison(result, scores, task.mean_gain(windows, rows, gains, seed))
