"""Federated System for Transport Mode Detection.

Three clients train a small network on the features of turns, for two rounds, beside five
centralised models, in ten shuffled splits.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import ShuffleSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from kinetrust.attribution.explain import explain
from kinetrust.attribution.verify import verify
from kinetrust.data.findings import Finding, most_severe_first
from kinetrust.data.options import Reading
from kinetrust.data.splits import Split, original_rows
from kinetrust.datasets.loading import load_with
from kinetrust.datasets.turn_table import ORIGIN
from kinetrust.federation.estimator import Federated
from kinetrust.models.choosing import ModelChoice
from kinetrust.models.nets.mlp import MLP
from kinetrust.models.nets.network import Network
from kinetrust.models.nets.plan import Plan
from kinetrust.preprocessing.windowing import window
from kinetrust.recipes.fed_transport import tables
from kinetrust.runtime.arrays import Floats, Ints
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.progress import track
from kinetrust.tasks.metrics import commonest_class, score_predictions
from kinetrust.tasks.predictions import Estimator, Predictions
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.location import check_location, position_columns
from kinetrust.validation.runner import Runner
from kinetrust.workflow.run import Run

N_SPLITS, EPOCHS, RATE, TIMED_ROWS = 10, 40, 0.01, 99
BY_EPOCHS = (1, 2, 5, 10, 20)
BY_SIZE = (30, 40, 50, 60, 70, 80, 90)
BY_CLIENTS = (3, 5, 10, 15, 20, 25, 30)
_NO_DRIVERS = (
    "The table does not say who drove, and each of its five drivers drove one kind of vehicle. "
    "Turns of one driver and one route are on both sides of every split."
)
_INFLATED = (
    "Every score here comes from shuffled turns, so a model may be recognising drivers, phones and "
    "routes. Expect less on a new driver."
)


def study_models(seed: int, epochs: int) -> dict[str, Estimator]:
    """The study's Table 4, its network in one place, and the same network federated."""
    central = {
        "RF": RandomForestClassifier(10, max_depth=5),
        "GBM": GradientBoostingClassifier(learning_rate=1.0),
        "SVM": SVC(C=10, gamma=0.1),
        "DT": DecisionTreeClassifier(max_features=16),
        "network": Network(MLP(), Plan(epochs=epochs, batch_size=32, learning_rate=RATE)),
    }
    return {
        name: make_pipeline(
            StandardScaler(),
            RandomOverSampler(random_state=seed),
            model.set_params(random_state=seed),
        )
        for name, model in central.items()
    } | {
        "FedTM": Federated(
            sites=3, rounds=2, epochs=epochs, learning_rate=RATE, oversample=True, random_state=seed
        )
    }


def reproduce(data: Sequence[str], *, tune: bool = False, seed: int = 0) -> Run:
    if len(data) != 1 or tune:
        raise InputError(
            "fed-transport takes one folder and no --tune: the FedTM table, from "
            "github.com/carvalhoiago/FedTM."
        )
    windows = window(load_with(data[0], Reading(channels=["*"])))
    if windows.origin.credit != ORIGIN.credit or not (table := windows.table):
        raise InputError(
            f"{data[0]} is not the FedTM table: train1.csv to train3.csv and test.csv."
        )
    rows = original_rows(windows)
    shuffled = ShuffleSplit(N_SPLITS, test_size=0.25, random_state=seed).split(rows)
    splits = [Split(rows[train], rows[test]) for train, test in shuffled]

    def test(
        model: Estimator, step: str, size: int | None = None, columns: list[int] | None = None
    ) -> Predictions:
        x = table.values if columns is None else table.values[:, columns]
        chosen = [Split(train[:size], test) for train, test in splits]
        return Runner(windows, x, seed).predict(model, chosen, step, keep_models=True)

    models, places = study_models(seed, EPOCHS), position_columns(table.features)
    ours = {
        "pooled": Network(MLP(), random_state=seed),
        "federated": Federated(sites=3, random_state=seed),
    }
    others = [i for i, f in enumerate(table.features) if not f.name.startswith(("lat", "lon"))]
    measured = tables.Measured(
        windows,
        models={name: test(model, "Testing the six models") for name, model in models.items()},
        ours={name: test(model, "Testing Kinetrust’s defaults") for name, model in ours.items()},
        location={
            name: test(models["RF"], "Testing the location", columns=columns)
            for name, columns in [("position alone", places), ("no location", others)]
        },
        by_epochs={
            n: {name: test(study_models(seed, n)[name], "By epochs") for name in tables.NETWORKS}
            for n in BY_EPOCHS
        },
        by_size={
            n: {name: test(model, "By training size", size=n) for name, model in models.items()}
            for n in BY_SIZE
        },
        times=[
            _time(models, table.values, windows.class_codes, rows, n_clients, n_rows, seed)
            for n_clients, n_rows in track(
                [(3, TIMED_ROWS // 3), *((n, TIMED_ROWS) for n in BY_CLIENTS)],
                "Timing",
                len(BY_CLIENTS) + 1,
            )
        ],
    )
    measured.by_epochs[EPOCHS] = {name: measured.models[name] for name in tables.NETWORKS}
    measured.by_size[len(splits[0].train)] = measured.models
    main = measured.models["FedTM"]
    main = replace(main, scores=tables.scores_over_splits(windows, main))
    alone = tables.accuracy(windows, measured.location["position alone"]).mean()
    evidence = f"Here the study’s forest scores {alone:.1%} on mean latitude and longitude alone. "
    findings = [
        Finding("inflated-by-mixing", "critical", _INFLATED),
        *check_location(table.features, evidence),
        *windows.findings,
    ]
    guesses = np.full(len(main.rows), commonest_class(windows, rows))
    described = f"{MLP().in_words}, {models['FedTM'].training_in_words}"
    result = Evaluation(
        windows=windows,
        feature_set="ready",
        features=table,
        model=ModelChoice("FedTM", described, models["FedTM"]),
        predictions={"mixed": main},
        skipped={"new_subject": _NO_DRIVERS},
        baseline=score_predictions(windows, main.rows, guesses, seed),
        inflation=None,
        findings=most_severe_first(findings),
        seed=seed,
    )
    why = explain(result)
    return Run(result, why, verify(why), appendix=tables.appendix(measured))


def _time(
    models: dict[str, Estimator],
    x: Floats,
    codes: Ints,
    rows: Ints,
    n_clients: int,
    n_rows: int,
    seed: int,
) -> tables.Timing:
    """As in the study, clients draw from the one table, and pooled training takes all of it."""
    rng = np.random.default_rng(seed)
    drawn = np.concatenate([rng.choice(rows, n_rows, replace=False) for _ in range(n_clients)])
    federated = clone(models["FedTM"]).set_params(sites=None)
    start = time.perf_counter()
    federated.fit(x[drawn], codes[drawn], np.arange(len(drawn)) // n_rows)
    between = time.perf_counter()
    clone(models["network"]).fit(x[drawn], codes[drawn])
    pooled, clients = time.perf_counter() - between, sum(federated.client_seconds_.values())
    return tables.Timing(n_clients, n_rows, between - start - clients, clients / n_clients, pooled)
