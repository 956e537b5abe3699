"""“How Validation Methodology Influences Human Activity Recognition Mobile Systems”.

Four classifiers under three protocols on classic accelerometer features, and how a forest's SHAP
values differ between a hold-out and cross-validation.
"""

from collections.abc import Sequence

from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from kinetrust.attribution.compare_explanations import explanation_shift
from kinetrust.attribution.explain import explain
from kinetrust.attribution.shift import Shift
from kinetrust.attribution.verify import verify
from kinetrust.data.windows import Windows
from kinetrust.recipes.validation_bias.data import study_windows
from kinetrust.recipes.validation_bias.tables import FOREST, STUDY_PROTOCOLS, appendix
from kinetrust.runtime.errors import InputError
from kinetrust.validation.evaluate import evaluate
from kinetrust.validation.evaluation import Evaluation
from kinetrust.validation.protocols import USUAL
from kinetrust.workflow.run import Run

CLASSIFIERS = {
    FOREST: "forest",
    "Naive Bayes": "naive-bayes",
    # WEKA's nearest neighbour scales each feature to its range.
    "1-NN": make_pipeline(MinMaxScaler(), KNeighborsClassifier(1)),
    "Logistic": "logistic",
}
_SHOWN_SUBJECT = "9"


def reproduce(data: Sequence[str], *, tune: bool = False, seed: int = 0) -> Run:
    """Run the study on each data set. The report's main model is the first set's forest."""
    if tune:
        raise InputError("The validation-bias study tuned nothing. Leave out --tune.")
    sets = [study_windows(name) for name in data or ["uci-har"]]
    results: dict[tuple[str, str], Evaluation] = {}
    for number, windows in enumerate(sets, start=1):
        titles = [other.origin.title for other in sets]
        title = windows.origin.title + (
            f" ({number})" if titles.count(windows.origin.title) > 1 else ""
        )
        for name, model in CLASSIFIERS.items():
            is_main = not results
            results[title, name] = evaluate(
                windows,
                model,
                features="classic",
                calibrate=is_main,
                protocols=[*STUDY_PROTOCOLS, *(USUAL if is_main else ["official"])],
                folds=len(windows.people),
                inflation_parts=is_main,
                seed=seed,
            )
    main = next(iter(results.values()))
    forests = [result for (_, name), result in results.items() if name == FOREST]
    shift = _shift(next((forest for forest in forests if "official" in forest.scores), main))
    why = explain(main)
    return Run(main, why, verify(why), shift, appendix(results, shift))


def _shift(forest: Evaluation) -> Shift:
    """Compare the hold-out with cross-validation, on the set's own features where it has them."""
    windows: Windows = forest.windows
    holdout = "official" if "official" in forest.scores else "new_subject"
    if windows.table:
        protocols = [holdout, "mixed"]
        forest = evaluate(
            windows,
            "forest",
            features="ready",
            protocols=protocols,
            folds=2,
            inflation_parts=False,
            calibrate=False,
            seed=forest.seed,
        )
    subject = _SHOWN_SUBJECT if _SHOWN_SUBJECT in forest.scores[holdout].people else None
    return explanation_shift(forest, protocols=(holdout, "mixed"), subject=subject, of="outputs")
