"""The BMI study's tables and figures, with its published results beside the measured ones."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from kinetrust.features.skeleton.limbs import LimbFeatures
from kinetrust.recipes.bmi_ensemble.joint_occlusion import accuracy_with_hidden_joints
from kinetrust.reporting.appendix import Appendix, AppendixTable
from kinetrust.tasks.metrics import score_predictions
from kinetrust.tasks.predictions import Predictions, Scores
from kinetrust.validation.evaluation import Evaluation

Row = dict[str, object]
Singles = Mapping[tuple[str, str], Evaluation]
_PROTOCOLS = {"official": "five-fold", "new_subject": "new person"}
_RATES = {"TPR": "recall", "PPV": "precision", "F1": "f1"}
# Published accuracies in percent: Table 2, and for five folds and new people Tables 7 and 12.
SIZES = {
    3: 94.41,
    6: 96.4,
    10: 97.48,
    15: 98.2,
    16: 97.3,
    17: 97.3,
    18: 97.66,
    19: 97.3,
    20: 97.66,
    21: 97.84,
}
_ENSEMBLE = (98.2, 73.0)
_SINGLES = {
    "C-SVM": {"under": (71.35, 38.37), "smote": (92.61, 55.6)},
    "nu-SVM": {"under": (74.59, 37.66), "smote": (92.43, 57.19)},
    "k-NN": {"under": (54.59, 34.1), "smote": (92.97, 57.9)},
    "naive Bayes": {"under": (40.54, 33.93), "smote": (68.29, 51.87)},
    "decision tree": {"under": (41.98, 34.1), "smote": (66.85, 50.62)},
}
_DEPARTURES = (
    "The study tuned every model, and does not say that its tuning kept people apart. Here the "
    "settings are fixed unless --tune is given, which uses inner folds of the training people.",
    "It used MATLAB and LIBSVM. These are scikit-learn’s models on standardised features, and "
    "SMOTE finds its neighbours on standardised features too.",
    "A walk that appears twice is kept in the five folds, as published, and left out elsewhere.",
    "It does not say which walk is in which fold. Here fold k holds each person’s k-th walk.",
    "Its Figure 7 shows the spread of features falling with shorter segments. The figure here "
    "follows its equation 16, the spread between walks.",
    "Hidden joints are not in the study. They are hidden in the tested walks only.",
)


def appendix(
    main: Evaluation,
    singles: Singles,
    sizes: Mapping[int, tuple[Predictions, float]],
    amounts: Mapping[str, Evaluation],
    limbs: LimbFeatures,
    tuned: bool,
) -> Appendix:
    hidden = {
        f"{name} (%)": 100 * accuracy_with_hidden_joints(main, protocol)
        for protocol, name in _PROTOCOLS.items()
    }
    by_size = [
        {
            "members": size,
            **_macro(tested.scores),
            "published accuracy (%)": SIZES[size],
            "seconds": seconds,
        }
        for size, (tested, seconds) in sizes.items()
    ]
    tables = [
        AppendixTable(
            "published",
            "Published and measured",
            "The ensemble of 15. The five folds have the same people on both sides.",
            _headline(main),
        ),
        AppendixTable(
            "amount",
            "BMI as an amount, on new people",
            "Ridge regression, scored by person in kg/m², with a 95% interval. The study has none.",
            pl.DataFrame([_amount(name, result) for name, result in amounts.items()]),
        ),
        AppendixTable(
            "per_class",
            "The ensemble, by fold and class",
            "As the study’s Table 8, and for new people.",
            pl.DataFrame(_per_class(main)),
        ),
        AppendixTable(
            "classifiers",
            "Single classifiers on whole walks",
            "As its Tables 7 and 12.",
            pl.DataFrame(_singles(singles)),
        ),
        AppendixTable(
            "sizes",
            "Ensembles of 3 to 21 members",
            "Five folds, as its Table 2; the time is for all five.",
            pl.DataFrame(by_size),
        ),
        AppendixTable(
            "hidden_joints",
            "With joints hidden for a whole walk",
            "Accuracy, as a mean over five random choices of the joints.",
            pl.DataFrame({"hidden joints": range(6), **hidden}),
        ),
        AppendixTable(
            "height",
            "One walk’s height, frame by frame",
            "The estimate wavers, which is why the study averages it over segments.",
            _height(main, limbs),
            axis="Height (m)",
        ),
        AppendixTable(
            "spread",
            "The spread of each feature, by segment length",
            "The standard deviation between walks, averaged over the segments of one length.",
            _spread(main),
            axis="Standard deviation (m)",
        ),
        AppendixTable(
            "confusions", "Confusion matrices", "", pl.DataFrame(_confusions(main)), shown=False
        ),
        AppendixTable(
            "classifiers_by_class",
            "Single classifiers by fold and class",
            "",
            pl.DataFrame(
                {"classifier": name, "balancing": balance, **row}
                for (name, balance), result in singles.items()
                for row in _per_class(result)
            ),
            shown=False,
        ),
    ]
    if tuned:
        chosen = [
            {"fold": fold, "member": member, **settings._asdict()}
            for fold, fitted in enumerate(main.predictions["official"].folds, start=1)
            for member, settings in enumerate(fitted.estimator.settings_, start=1)
        ]
        tables.append(
            AppendixTable(
                "knn_settings", "The chosen k-NN settings", "As its Table 4.", pl.DataFrame(chosen)
            )
        )
    return Appendix(
        "Ensemble Learning for Skeleton-Based Body Mass Index Classification",
        tuple(tables),
        _DEPARTURES,
    )


def _amount(features: str, result: Evaluation) -> Row:
    scores = result.tested.scores.overall
    return {
        "features": features,
        **dict(zip(("mean error", "low", "high"), result.score, strict=True)),
        "always the mean": result.baseline.headline.value,
        "reliably better": "yes" if result.beats_guessing else "no",
        "R²": scores["r2"].value,
        "ICC": scores["icc"].value,
    }


def _headline(main: Evaluation) -> pl.DataFrame:
    official, new = (main.scores[protocol].overall for protocol in _PROTOCOLS)
    rows = [
        ("Five-fold accuracy (%)", _ENSEMBLE[0], 100 * official["accuracy"].value),
        ("New-person accuracy (%)", _ENSEMBLE[1], 100 * new["accuracy"].value),
        ("New-person balanced accuracy (%)", 64.22, 100 * new["balanced_accuracy"].value),
        ("Always the commonest class (%)", None, 100 * main.baseline.accuracy.value),
    ]
    return pl.DataFrame(rows, ["figure", "published", "measured"], orient="row")


def _macro(scores: Scores) -> Row:
    means = {f"{name} (%)": f"macro_{metric}" for name, metric in _RATES.items()}
    metrics = means | {"accuracy (%)": "accuracy"}
    return {name: 100 * scores.overall[metric].value for name, metric in metrics.items()}


def _by_fold(result: Evaluation) -> Iterator[tuple[str, Scores]]:
    official = result.predictions["official"]
    for fold in range(official.n_folds):
        tested = official.fold_codes == fold
        rows, predicted = official.rows[tested], official.predicted[tested]
        yield f"fold {fold + 1}", score_predictions(result.windows, rows, predicted, result.seed)
    yield "new person", result.scores["new_subject"]


def _per_class(result: Evaluation) -> Iterator[Row]:
    for test, scores in _by_fold(result):
        for code, label in enumerate(result.windows.classes):
            values = {f"{k} (%)": 100 * float(scores.per_class[m][code]) for k, m in _RATES.items()}
            yield {"test": test, "class": label, **values, "accuracy (%)": None}
        yield {"test": test, "class": "all", **_macro(scores)}


def _confusions(result: Evaluation) -> Iterator[Row]:
    for test, scores in _by_fold(result):
        for label, counts in zip(result.windows.classes, scores.confusion.tolist(), strict=True):
            yield {
                "test": test,
                "label": label,
                **dict(zip(result.windows.classes, counts, strict=True)),
            }


def _singles(singles: Singles) -> Iterator[Row]:
    for side, (protocol, test) in enumerate(_PROTOCOLS.items()):
        for (name, balance), result in singles.items():
            kind = {"under": "undersampling", "smote": "SMOTE"}[balance]
            measured = _macro(result.scores[protocol])
            yield {
                "test": test,
                "classifier": name,
                "balancing": kind,
                **measured,
                "published accuracy (%)": _SINGLES[name][balance][side],
            }


def _height(main: Evaluation, limbs: LimbFeatures) -> pl.DataFrame:
    heights = limbs.per_frame(main.windows.take([0]))[0, :, -1].astype(float).round(4)
    return pl.DataFrame({"frame": np.arange(len(heights)) + 1, "height (m)": heights}).fill_nan(
        None
    )


def _spread(main: Evaluation) -> pl.DataFrame:
    names = list(dict.fromkeys(feature.signal for feature in main.features.features))
    spreads = np.nanstd(main.features.values, axis=0, ddof=1, dtype=float).reshape(-1, len(names))
    by_length = np.split(spreads, np.cumsum(range(1, 5)))
    lines = {
        "whole walk" if n == 1 else f"1/{n} of it": segments.mean(axis=0)
        for n, segments in enumerate(by_length, 1)
    }
    return pl.DataFrame({"feature": names, **lines})
