"""Ensemble learning for skeleton-based body mass index classification.

Limb lengths over a walk's segments, one k-NN for each, and a vote: under the study's five folds,
which share people, and with one person left out at a time.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from kinetrust.attribution.explain import explain
from kinetrust.attribution.verify import verify
from kinetrust.data.amounts import number_labels
from kinetrust.data.features import FeatureTable
from kinetrust.data.options import Reading
from kinetrust.data.splits import split_official
from kinetrust.data.windows import Windows
from kinetrust.datasets.loading import load_with
from kinetrust.datasets.skeleton_sets import BMI
from kinetrust.features.extract import compute_table
from kinetrust.features.skeleton.limbs import LimbFeatures
from kinetrust.models.named import MODELS, NamedModel
from kinetrust.models.segment_ensemble import SegmentEnsemble
from kinetrust.preprocessing.windowing import window
from kinetrust.recipes.bmi_ensemble.tables import SIZES, appendix
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.predictions import Predictions
from kinetrust.validation.evaluate import evaluate
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.runner import Runner
from kinetrust.workflow.run import Run

CLASSIFIERS = {
    "C-SVM": replace(MODELS["svm"], settings={"C": 10}),
    "nu-SVM": NamedModel(
        "a nu-SVM", "sklearn.svm.NuSVC", {"nu": 0.2}, {"nu": [0.1, 0.2, 0.5]}, scaled=True
    ),
    "k-NN": replace(
        MODELS["knn"],
        settings={"n_neighbors": 1, "p": 1},
        grid={"n_neighbors": [1, 3, 5], "p": [1, 2]},
    ),
    "naive Bayes": MODELS["naive-bayes"],
    "decision tree": MODELS["decision-tree"],
}


def reproduce(data: Sequence[str], *, tune: bool = False, seed: int = 0) -> Run:
    if len(data) != 1:
        raise InputError(
            "bmi-ensemble takes one folder: the Kinect gait set, from "
            "github.com/Vortander/KinectGait."
        )
    windows = window(load_with(data[0], Reading()))
    layout = windows.signal and windows.signal.layout
    if not layout or not split_official(windows) or BMI not in windows.metadata:
        raise InputError(
            f"{windows.origin.title} is not the Kinect gait set, with five walks a person."
        )

    # The study counts walks, and not people.
    task = Classification(by_window=True)
    run = partial(evaluate, task=task, folds=len(windows.people), tune=tune, seed=seed)
    main = run(windows, "ensemble", features="limbs", protocols=["official", "mixed"])
    # Six divisions give the 21 segments of the largest ensemble; the first is the whole walk.
    limbs = LimbFeatures(layout, divisions=6)
    table = compute_table(windows, limbs, None)
    width = len(table.features) // len(limbs.segments)
    whole_walks = replace(
        windows, table=FeatureTable(table.values[:, :width], table.features[:width])
    )
    singles = {
        (name, balance): run(
            whole_walks, model, features="ready", protocols=["official"], balance=balance
        )
        for (name, model), balance in product(CLASSIFIERS.items(), ("under", "smote"))
    }
    sizes: dict[int, tuple[Predictions, float]] = {}
    for size in SIZES:
        runner = Runner(windows, table.values[:, : size * width], seed, task=task)
        start = time.perf_counter()
        ensemble = SegmentEnsemble(size, tune=tune, random_state=seed)
        tested = runner.predict(ensemble, split_official(windows), "Testing ensembles by size")
        sizes[size] = tested, time.perf_counter() - start
    amounts = _as_amount(windows, whole_walks, seed)
    why, tables = explain(main), appendix(main, singles, sizes, amounts, limbs, tune)
    return Run(main, why, verify(why), appendix=tables)


def _as_amount(windows: Windows, whole_walks: Windows, seed: int) -> dict[str, Evaluation]:
    """Estimate BMI itself for new people, from the study's features and from Kinetrust's."""
    labels, origin = number_labels(windows.metadata[BMI]), replace(windows.origin, column=BMI)
    inputs = {"limb lengths": (whole_walks, "ready"), "motion": (windows, "motion")}
    return {
        name: evaluate(
            replace(walks, labels=labels, origin=origin),
            "linear",
            task="regression",
            features=features,
            protocols=[],
            seed=seed,
        )
        for name, (walks, features) in inputs.items()
    }
