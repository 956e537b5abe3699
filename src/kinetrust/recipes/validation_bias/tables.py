"""The validation-bias study's tables, with its published figures beside the measured ones."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product

import numpy as np
import polars as pl

from kinetrust.attribution.shift import Shift
from kinetrust.reporting.appendix import Appendix, AppendixTable
from kinetrust.validation.evaluation import Evaluation

Results = Mapping[tuple[str, str], Evaluation]
FOREST = "Random forest"
STUDY_PROTOCOLS = {
    "new_subject": "universal",
    "same_subject_mixed": "personalised",
    "mixed": "hybrid",
}
# The forest's accuracy in percent for SHOAIB's people 1 to 10: the study's Tables 4 and 5.
_SHOAIB = {
    "new_subject": [84.954, 90.0, 81.759, 84.815, 84.583, 81.019, 85.694, 89.676, 75.417, 83.241],
    "same_subject_mixed": [
        97.546,
        99.537,
        98.056,
        99.259,
        97.315,
        96.759,
        97.269,
        98.38,
        97.5,
        98.38,
    ],
}
_PER_PERSON = {
    "accuracy": "accuracy (%)",
    "macro_recall": "TP rate, or recall (%)",
    "macro_false_positive_rate": "FP rate (%)",
    "macro_precision": "precision (%)",
    "macro_f1": "F-measure (%)",
}
_DEPARTURES = (
    "The study used WEKA. These are Kinetrust’s forest, scikit-learn’s Gaussian naive Bayes and "
    "nearest neighbour, and L2-penalised logistic regression stands in for WEKA’s SimpleLogistic.",
    "Its Table 3 only names the features. They are computed here on x, y, z and the magnitude, by "
    "the definitions in Kinetrust’s manual.",
    "It gives no overlap. UCI HAR keeps its own windows of 2.56 s, which overlap by half; other "
    "data is cut into windows of 2.5 s that do not overlap.",
    "For SHOAIB it names six classes but also says that it removed two of the seven. Only biking "
    "is left out here, which matches the counts behind its tables.",
    "Its headline comes from three data sets. Each is evaluated apart here, and then the people "
    "are pooled. Its results by set and classifier are bar charts, so they are not quoted.",
    "Per-person precision, recall and F-measure are plain means over classes, where WEKA weights "
    "them by class size.",
    "It compares one hold-out with one cross-validation. Each is repeated here with another seed, "
    "to show how much of the difference is noise.",
)


def appendix(results: Results, shift: Shift) -> Appendix:
    on = f"{len(shift.features)} features of {shift.evaluation.windows.origin.title}"
    tables = (
        AppendixTable(
            "published",
            "Published and measured",
            f"The random forest. The explanations compare {on}.",
            _headline(results, shift),
        ),
        AppendixTable(
            "accuracy",
            "Four classifiers, three protocols",
            "Universal leaves one person out. Personalised shuffles each person’s own windows "
            "into 10 folds, and hybrid shuffles everyone’s; both are inflated.",
            _accuracy(results),
        ),
        AppendixTable(
            "per_person",
            "The forest, person by person",
            "As the study’s Tables 4 and 5.",
            pl.DataFrame(_per_person(results), infer_schema_length=None),
        ),
        AppendixTable(
            "confusions",
            "Every confusion matrix",
            "One row for each cell that is not empty.",
            pl.DataFrame(_confusions(results)),
            shown=False,
        ),
    )
    title = "How Validation Methodology Influences Human Activity Recognition Mobile Systems"
    return Appendix(title, tables, _DEPARTURES)


def _headline(results: Results, shift: Shift) -> pl.DataFrame:
    forests = {title: result for (title, name), result in results.items() if name == FOREST}

    def mean_of(protocol: str, chosen: Iterable[Evaluation] = forests.values()) -> float:
        tested = [result.scores[protocol] for result in chosen if protocol in result.scores]
        people = [scores.per_person["accuracy"] for scores in tested]
        return 100 * float(np.concatenate(people).mean()) if people else np.nan

    over = f"{sum(len(r.windows.people) for r in forests.values())} here, 59 in the study"
    rows = [
        (f"Hybrid accuracy, mean over people (%; {over})", 98.0, mean_of("mixed")),
        (f"Universal accuracy, mean over people (%; {over})", 85.37, mean_of("new_subject")),
    ]
    for protocol, published in _SHOAIB.items() if "SHOAIB" in forests else ():
        name = f"SHOAIB, {STUDY_PROTOCOLS[protocol]} accuracy (%)"
        rows.append((name, float(np.mean(published)), mean_of(protocol, [forests["SHOAIB"]])))
    noise = min(repeat.shared for repeat in shift.between_seeds.values())
    shared = f"Top {shift.top} features shared by"
    rows += [
        (f"{shared} hold-out and cross-validation", 17.0, shift.between_protocols.shared),
        (f"{shared} two seeds of one protocol", np.nan, noise),
    ]
    schema = {"figure": pl.String, "published": pl.Float64, "measured": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def _accuracy(results: Results) -> pl.DataFrame:
    rows = []
    for (title, name), result in results.items():
        row: dict[str, object] = {"data": title, "classifier": name}
        for protocol, called in STUDY_PROTOCOLS.items():
            scores = result.scores.get(protocol)
            row[f"{called} (%)"] = scores and 100 * scores.accuracy.value
        low, high = result.accuracy[1:]
        rows.append(row | {"universal, 95% interval": f"{100 * low:.1f} to {100 * high:.1f}"})
    return pl.DataFrame(rows)


def _per_person(results: Results) -> Iterator[dict[str, object]]:
    for ((title, name), result), protocol in product(results.items(), _SHOAIB):
        if name != FOREST or not (scores := result.scores.get(protocol)):
            continue
        published = {
            str(n): value for n, value in enumerate(_SHOAIB[protocol], 1) if title == "SHOAIB"
        }
        values = 100 * np.column_stack([scores.per_person[metric] for metric in _PER_PERSON])
        summaries = [("mean", values.mean(axis=0)), ("standard deviation", values.std(axis=0))]
        for person, figures in [*zip(scores.people, values, strict=True), *summaries]:
            yield {
                "data": title,
                "protocol": STUDY_PROTOCOLS[protocol],
                "subject": person,
                **dict(zip(_PER_PERSON.values(), figures.tolist(), strict=True)),
                **({"published accuracy (%)": published.get(person)} if published else {}),
            }


def _confusions(results: Results) -> Iterator[dict[str, object]]:
    for ((title, name), result), protocol in product(results.items(), STUDY_PROTOCOLS):
        if scores := result.scores.get(protocol):
            for true, predicted in np.argwhere(scores.confusion):
                yield {
                    "data": title,
                    "classifier": name,
                    "protocol": STUDY_PROTOCOLS[protocol],
                    "label": result.windows.classes[true],
                    "predicted": result.windows.classes[predicted],
                    "windows": int(scores.confusion[true, predicted]),
                }
