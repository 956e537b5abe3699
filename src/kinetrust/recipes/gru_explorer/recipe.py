"""Deconstructing neural networks: a GRU on UCI HAR, and a page on which to watch it learn."""

from collections.abc import Sequence

import polars as pl

from kinetrust.attribution.explain import explain
from kinetrust.attribution.exploration import Exploration
from kinetrust.attribution.exploring import explore
from kinetrust.attribution.verify import verify
from kinetrust.data.options import Reading
from kinetrust.datasets.loading import load_with
from kinetrust.models.nets.gru import GRU
from kinetrust.models.nets.network import Network
from kinetrust.models.nets.plan import Plan
from kinetrust.preprocessing.windowing import window
from kinetrust.reporting.appendix import Appendix, AppendixTable
from kinetrust.runtime.errors import InputError
from kinetrust.validation.evaluate import evaluate
from kinetrust.workflow.run import Run

SEED = 20261028
PLAN = Plan(
    epochs=20, batch_size=64, learning_rate=1e-3, weight_decay=1e-4, clip_norm=1.0, replay=True
)
# The study does not name its validation people. These come first when NumPy shuffles the 21
# training people with its seed, and they give its 1,399 windows, as only 40 of 5,985 sets do.
VALIDATION_PEOPLE = ["3", "15", "22", "25"]


def reproduce(data: Sequence[str], *, tune: bool = False, seed: int = 0) -> Run:
    """`seed` is added to the study's."""
    if len(data) > 1 or tune:
        raise InputError("gru-explorer takes one data set, UCI HAR, and no --tune.")
    data = data or ["uci-har"]
    windows = window(load_with(data[0], Reading()), events=False)
    if (
        windows.official_folds is None
        or not windows.signal
        or windows.take([0]).shape[1:] != (9, 128)
    ):
        raise InputError(
            f"{windows.origin.title} is not UCI HAR with its nine signals. For other data, use "
            "`kinetrust run DATA --model gru`."
        )
    network = Network(GRU(units=128), PLAN, validation=VALIDATION_PEOPLE)
    result = evaluate(windows, network, seed=SEED + seed)
    why, explorer = explain(result), explore(result)
    return Run(result, why, verify(why), appendix=_appendix(explorer), explorer=explorer)


def _appendix(explorer: Exploration) -> Appendix:
    fold = explorer.evaluation.folds[0]
    network, n_held = fold.estimator, len(fold.estimator.validation_rows_)
    cost = network.cost_
    rows = [
        ("weights", 54_150, sum(weight.numel() for weight in network.module_.parameters())),
        ("training windows", 5953, len(fold.train) - n_held),
        ("validation windows", 1399, n_held),
        ("test windows", 2947, len(fold.test)),
        ("chosen epoch", 15, explorer.chosen_epoch),
        *(
            (f"{model}, {people} {name} (%)", None, 100 * scores.overall[metric].value)
            for model in ("network", "baseline")
            for people, scores in getattr(explorer, model).items()
            for metric, name in [("accuracy", "accuracy"), ("macro_f1", "macro F1")]
        ),
        ("seconds of training", 11.5, cost.seconds),
        ("peak MiB: a GPU’s tensors, or on a CPU the whole process", 183, cost.peak_mib),
    ]
    columns = {"figure": pl.String, "published": pl.Float64, "measured": pl.Float64}
    table = AppendixTable(
        "published-and-measured",
        "Published and measured",
        f"The study trained on a laptop’s RTX 4050, and this run on {cost.device}. Its text gives "
        "no scores.",
        pl.DataFrame(rows, columns, orient="row"),
    )
    departures = (
        f"The study does not name its validation people. People {', '.join(VALIDATION_PEOPLE)} "
        "come first in a shuffle with its seed, and give its number of windows.",
        "The seed is the study’s, but the order in which its code draws random numbers is "
        "unknown, so the weights differ.",
        "The seconds include the validation at each checkpoint.",
        "Deep SHAP and its check are additions; the study has no attribution.",
    )
    return Appendix("Deconstructing neural networks", (table,), departures)
