"""Results as small tables and figures for a notebook. They hold no script."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kinetrust.attribution.explanation import Explanation
from kinetrust.attribution.verification import Verification
from kinetrust.data.dataset import Dataset
from kinetrust.data.windows import Windows
from kinetrust.reporting import wording
from kinetrust.reporting.page import templates
from kinetrust.reporting.summary import levels
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.text import count
from kinetrust.validation.evaluation import Evaluation

_MOST_ROWS = 12


@dataclass(frozen=True)
class _Bars:
    """A table whose rows are a name, a bar's length from 0 to 1, and a text."""

    title: str
    rows: list[tuple[str, float, str]]


def as_html(shown: object) -> str:
    columns: Mapping[str, str] = {}
    title, bars, checks, findings = repr(shown), [], {}, getattr(shown, "findings", ())
    match shown:
        case Dataset():
            people, columns = sum(map(bool, shown.audit.people)), shown.columns
            whose = count(people, "person", "people") if people else "no subjects"
            title = f"{shown.origin.title}: {whose}, {count(shown.audit.n_recordings, 'recording')}"
            bars = [
                _amounts(
                    shown.audit.unit, [*shown.audit.classes, ""], shown.audit.amounts.sum(axis=0)
                )
            ]
        case Windows():
            bars = [
                _amounts(
                    "windows", list(shown.classes), np.bincount(shown.class_codes).astype(float)
                )
            ]
        case Evaluation():
            title, bars = wording.headline(shown), _scores(shown)
        case Explanation():
            title = f"{wording.relies_on(shown)} {shown.note}"
            bars = [_shares(shown, by) for by in levels(shown)]
        case Verification():
            title = (
                f"{wording.VERDICT_NAMES[shown.verdict]}. {shown.reason}{wording.by_edges(shown)}"
            )
            checks = {"Groups of features replaced": shown}
            checks |= {"Key points perturbed": shown.edges.check} if shown.edges else {}
    page = templates().get_template("notebook.html")
    return page.render(
        title=title, bars=bars, checks=checks, columns=columns, findings=findings, most=_MOST_ROWS
    )


def _amounts(unit: str, classes: list[str], amounts: Floats) -> _Bars:
    rows = [
        (name or "no label", amount / amounts.max(), f"{round(amount, 1):,g}")
        for name, amount in zip(classes, amounts.tolist(), strict=True)
        if amount
    ]
    return _Bars(unit.capitalize(), rows)


def _scores(result: Evaluation) -> list[_Bars]:
    named = {wording.protocol_name(result, name): own for name, own in result.scores.items()}
    named |= {f"{own.name}, new person": own.predictions.scores for own in result.ranking}
    tests = [
        (
            name,
            value,
            f"{value:.1%}" + f" ({wording.interval(own.accuracy)})" * (len(own.people) > 1),
        )
        for name, own in (named | {"Always the commonest class": result.baseline}).items()
        for value in [own.accuracy.value]
    ]
    recalls = zip(
        result.windows.classes,
        result.scores[result.headline].per_class["recall"].tolist(),
        strict=True,
    )
    found = sorted((recall, name) for name, recall in recalls if not np.isnan(recall))
    return [
        _Bars("Accuracy (95% interval)", tests),
        _Bars(
            "Share of each class that is found", [(name, own, f"{own:.1%}") for own, name in found]
        ),
    ]


def _shares(why: Explanation, by: str) -> _Bars:
    names, shares = wording.source_names(why.evaluation.windows), why.importance(by).shares
    largest = max(shares.values()) or 1
    rows = [(names.get(name, name), own / largest, f"{own:.0%}") for name, own in shares.items()]
    return _Bars(f"Evidence by {by}", rows)
