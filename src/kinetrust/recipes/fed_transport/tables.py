"""The FedTM study's tables, with its published figures beside the measured ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import ks_2samp, t

from kinetrust.data.windows import Windows
from kinetrust.reporting.appendix import Appendix, AppendixTable
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.metrics import class_metrics, overall_metrics, score_predictions
from kinetrust.tasks.predictions import Predictions, Scores

Tested = dict[str, Predictions]
NETWORKS = ("FedTM", "network")
# Accuracy in percent and kappa from the study's Table 5, and the p-values of its Table 6.
_PUBLISHED = {
    "RF": (99.4, 0.99, 6.24e-5),
    "GBM": (97.0, 0.951, 4.37e-3),
    "SVM": (90.9, 0.849, 0.21),
    "DT": (93.0, 0.887, 6.55e-4),
    "network": (90.9, 0.855, 0.21),
    "FedTM": (80.6, 0.701, np.nan),
}
_DEPARTURES = (
    "The authors’ four files hold 131 distinct turns, where the study counts 132. Copies are left "
    "out. The files do not say which vehicle each class is, so the published figures by class are "
    "not quoted.",
    "Each of the ten splits has its own test turns. The study’s intervals of zero for GBM and SVM "
    "suggest that it kept one test set. The ± here is Student’s 95% interval over splits, widened "
    "as Nadeau and Bengio advise because the splits overlap.",
    "The study gives no epochs or learning rate. Its authors’ code trains for 40 epochs at a rate "
    "that rises from 0.001 to 0.09; here it stays at 0.01, the geometric middle.",
    "The table was standardised over all turns before it was shared, which cannot be undone. It is "
    "standardised again from each split’s training turns, and in FedTM from the clients’ sums.",
    "Oversampling happens inside each client. Updates get no noise: the study mentions noise but "
    "describes plain FedAvg.",
    "The networks run on PyTorch rather than TensorFlow, and the clients take turns in one "
    "process, so times can be compared with each other but not with the study’s.",
    "The study does not list its training sizes. These start at 30, since a client with fewer than "
    "ten turns is refused.",
)


class Timing(NamedTuple):
    """Seconds, with `n_rows` turns at each client."""

    n_clients: int
    n_rows: int
    server: float
    client: float
    pooled: float


@dataclass(frozen=True, eq=False)
class Measured:
    windows: Windows
    models: Tested
    ours: Tested
    location: Tested
    by_epochs: dict[int, Tested]
    by_size: dict[int, Tested]
    times: list[Timing]


def confusions(windows: Windows, tested: Predictions) -> Ints:
    """Give counts shaped (splits, true class, predicted class)."""
    counts = np.zeros((tested.n_folds, len(windows.classes), len(windows.classes)), dtype=int)
    np.add.at(counts, (tested.fold_codes, windows.class_codes[tested.rows], tested.predicted), 1)
    return counts


def accuracy(windows: Windows, tested: Predictions) -> Floats:
    return overall_metrics(confusions(windows, tested))["accuracy"]


def half_width(values: Floats) -> float:
    """Of the 95% interval of a mean over 75/25 splits, by the corrected resampled t."""
    values = values[~np.isnan(values)]
    variance = values.var(ddof=1) * (1 / len(values) + 25 / 75)
    return float(t.ppf(0.975, len(values) - 1) * np.sqrt(variance))


def scores_over_splits(windows: Windows, tested: Predictions) -> Scores:
    overall = {
        name: Estimate(mean, mean - half_width(values), min(1.0, mean + half_width(values)))
        for name, values in overall_metrics(confusions(windows, tested)).items()
        for mean in [float(values.mean())]
    }
    return replace(score_predictions(windows, tested.rows, tested.predicted, 0), overall=overall)


def appendix(measured: Measured) -> Appendix:
    windows, (small, *growing) = measured.windows, measured.times
    by_size = _curves(windows, measured.by_size, "training turns")
    where = {"all 24 features": measured.models["RF"], **measured.location}
    tables = (
        AppendixTable(
            "published",
            "Published and measured",
            "Accuracy over ten shuffled 75/25 splits. The last rows use Kinetrust’s own settings.",
            pl.DataFrame(_headline(measured)),
        ),
        AppendixTable(
            "metrics", "Every metric", "As the study’s Table 5.", pl.DataFrame(_metrics(measured))
        ),
        AppendixTable(
            "confusions",
            "Confusion matrices",
            "Turns by their true class and what it was predicted as, summed over the splits, as "
            "the study’s Figure 5.",
            pl.DataFrame(_confusions(measured)),
        ),
        AppendixTable(
            "location",
            "What the location gives away",
            "The study’s forest, on some of the features.",
            pl.DataFrame(
                {"features": name, "accuracy (%)": _spread(100 * accuracy(windows, tested), 1)}
                for name, tested in where.items()
            ),
        ),
        AppendixTable(
            "by_epochs",
            "Accuracy by epochs",
            "FedTM trains for that many in each of its two rounds. As the study’s Figure 7.",
            _curves(windows, measured.by_epochs, "epochs"),
            axis="Accuracy (%)",
            distinct=True,
        ),
        AppendixTable(
            "by_size",
            "Accuracy by training size",
            "As the study’s Figure 9.",
            by_size,
            axis="Accuracy (%)",
            distinct=True,
        ),
        AppendixTable(
            "kolmogorov_smirnov",
            "Do the curves differ from FedTM’s?",
            "The Kolmogorov-Smirnov test on the curves above, as the study’s Table 6. A curve’s "
            "points are not independent, so the p-values only describe; a large one does not show "
            "that two models are the same.",
            pl.DataFrame(_tests(by_size)),
        ),
        AppendixTable(
            "times",
            "Server, client and pooled time",
            f"{small.n_clients} clients of {small.n_rows} turns, as the study’s Figure 6.",
            pl.DataFrame(
                {
                    "where": ["The server", "One client, both rounds", "Pooled training"],
                    "time (ms)": [round(1e3 * seconds) for seconds in small[2:]],
                }
            ),
        ),
        AppendixTable(
            "by_clients",
            "Time against clients",
            f"Each client has {growing[0].n_rows} turns, as in the study’s Figure 8, where a "
            "client took 1.82 s and pooled training 10.3 s at 30 clients.",
            pl.DataFrame(
                [
                    (timing.n_clients, timing.client, timing.pooled, timing.server)
                    for timing in growing
                ],
                ["clients", "one client", "pooled", "the server"],
                orient="row",
            ),
            axis="Seconds",
            distinct=True,
        ),
    )
    return Appendix("Federated System for Transport Mode Detection", tables, _DEPARTURES)


def _spread(values: Floats, digits: int) -> str:
    return f"{np.nanmean(values):.{digits}f} ± {half_width(values):.{digits}f}"


def _headline(measured: Measured) -> Iterator[dict[str, object]]:
    scores = {
        name: 100 * accuracy(measured.windows, tested)
        for name, tested in (measured.models | measured.ours).items()
    }
    rows = [
        *((name, _PUBLISHED[name][0], scores[name]) for name in measured.models),
        ("Lost by federating", 10.3, scores["network"] - scores["FedTM"]),
        ("Our defaults, pooled", None, scores["pooled"]),
        ("Our defaults, federated", None, scores["federated"]),
        ("Lost with our defaults", None, scores["pooled"] - scores["federated"]),
    ]
    for name, published, percent in rows:
        yield {
            "model": name,
            "published (%)": published and f"{published:.1f}",
            "measured (%)": _spread(percent, 1),
        }


def _metrics(measured: Measured) -> Iterator[dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for name, tested in measured.models.items():
        counts = confusions(measured.windows, tested)
        overall, by_class = overall_metrics(counts), class_metrics(counts)
        values = {"accuracy": overall["accuracy"]}
        for metric in ("precision", "recall", "f1"):
            for code, label in enumerate(measured.windows.classes):
                values[f"{metric}, class {label}"] = by_class[metric][:, code]
        for metric, by_split in (values | {"kappa": overall["kappa"]}).items():
            rows.setdefault(metric, {})[name] = _spread(by_split, 2)
        rows.setdefault("kappa, published", {})[name] = f"{_PUBLISHED[name][1]:.2f}"
    return ({"metric": metric, **cells} for metric, cells in rows.items())


def _confusions(measured: Measured) -> Iterator[dict[str, object]]:
    classes = measured.windows.classes
    for name, tested in measured.models.items():
        counts = np.ndenumerate(confusions(measured.windows, tested).sum(axis=0))
        yield {"model": name, **{f"{classes[i]} as {classes[j]}": int(n) for (i, j), n in counts}}


def _curves(windows: Windows, points: Mapping[int, Tested], along: str) -> pl.DataFrame:
    return pl.DataFrame(
        {along: n, **{name: 100 * accuracy(windows, run).mean() for name, run in tested.items()}}
        for n, tested in points.items()
    ).select(along, "FedTM", pl.exclude(along, "FedTM"))


def _tests(curves: pl.DataFrame) -> Iterator[dict[str, object]]:
    for name in curves.columns[2:]:
        test, published = ks_2samp(curves["FedTM"], curves[name]), _PUBLISHED[name][2]
        yield {
            "against": name,
            "distance": float(test.statistic),
            "p": f"{test.pvalue:.2g}",
            "differs at 5%": "yes" if test.pvalue < 0.05 else "no",
            "published p": f"{published:.2g}",
        }
