"""The result of comparing runs: its sentences, its tables and its page."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from kinetrust._version import __version__
from kinetrust.data.findings import Finding
from kinetrust.readers.result_files import COMPARISON_HEADER
from kinetrust.reporting.rendering import distinct_colours, in_frame, render
from kinetrust.reporting.safe_csv import safe_csv
from kinetrust.runtime.arrays import Floats
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.text import count, json_numbers, listing
from kinetrust.tasks.intervals import Estimate
from kinetrust.tasks.levels import Level
from kinetrust.tasks.task import Metric, Task

Verdict = Literal["better", "worse", "unclear"]
_PAGE_MARK = b"<!doctype html>\n<!-- A Kinetrust comparison -->"
_NUMBERS = ("value", "low", "high", "difference", "difference_low", "difference_high")
_VERDICTS = {"better": "better", "worse": "worse", "unclear": "no reliable difference"}


class ComparedScore(NamedTuple):
    """A run's score, in one class if there is a `label`. The `difference` is less the first's."""

    key: str
    metric: Metric
    label: str | None
    run: str
    score: Estimate
    difference: Estimate | None = None
    verdict: Verdict | None = None

    @property
    def size(self) -> str:
        """The difference as ``+1.2 points``."""
        if self.difference is None or np.isnan(self.difference.value):
            return ""
        return "+" * (self.difference.value > 0) + self.metric.difference_parts(self.difference)[0]

    @property
    def interval(self) -> str:
        """The difference's, as ``0.3 to 2.1``. A class that one person has gives none."""
        if self.difference is None or np.isnan(self.difference.low):
            return ""
        return self.metric.difference_parts(self.difference)[1]

    @property
    def change(self) -> str:
        return f"{self.size} ({self.interval})" if self.interval else self.size

    @property
    def judgement(self) -> str:
        return _VERDICTS[self.verdict] if self.verdict else ""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `kinetrust.compare` returns.

    Attributes
    ----------
    runs
        Their names. The first is the reference.
    task, level, people
        What is predicted, whether windows, recordings or people are scored, and who is compared.
    scores
        For each metric and run, the `score`; after the first run also the paired `difference` and
        the `verdict`, which is ``better``, ``worse`` or ``unclear``.
    by_person
        Each run's headline metric for each of `people`.
    guessing
        The runs that are not reliably better than guessing. None of them is ever ``better``.
    settings
        Each run's value of the settings that differ.
    findings
        What limits the comparison, and each run's critical findings.

    Examples
    --------
    >>> result = kt.evaluate(kt.window(kt.simulate(people=4, seconds_per_class=8)), protocols=[])
    >>> kt.compare(result, result).table().select("metric", "difference", "verdict").row(1)
    ('accuracy', 0.0, 'unclear')
    """

    runs: tuple[str, ...]
    task: Task
    level: Level
    people: tuple[str, ...]
    scores: tuple[ComparedScore, ...]
    by_person: Mapping[str, Floats]
    guessing: tuple[str, ...]
    settings: Mapping[str, tuple[str, ...]]
    findings: tuple[Finding, ...]

    @property
    def overall(self) -> list[ComparedScore]:
        """The `scores` that are not of one class."""
        return [score for score in self.scores if score.label is None]

    @property
    def headline(self) -> list[ComparedScore]:
        """Each run's score in the task's first metric."""
        return self.overall[: len(self.runs)]

    @property
    def in_words(self) -> str:
        """The answer in one sentence."""
        reference, *others = self.runs
        people = f"On the same {count(len(self.people), 'person', 'people')}"
        if self.guessing == self.runs:
            return f"{people}, no run is reliably better than guessing, so none is ahead."
        clear = [score for score in self.headline if score.verdict in ("better", "worse")]
        title = self.task.metric.title.lower()
        claims = [f"{s.run} is {s.verdict} than {reference}{self._despite(s.run)}" for s in clear]
        if unclear := [run for run in others if run not in {score.run for score in clear}]:
            named = listing((f"{run}{self._despite(run)}" for run in unclear), last="or")
            claims.append(f"there is no reliable difference between {reference} and {named}")
        return f"{people}, by {title}, {'; '.join(claims)}."

    def _despite(self, run: str) -> str:
        """Name a metric that tells another story than the headline, as false alarms may."""
        first, *rest = (score for score in self.overall if score.run == run)
        odd = next((s for s in rest if s.verdict not in ("unclear", first.verdict)), None)
        if odd is None:
            return ""
        return f" (though {run} is {odd.verdict} in {odd.metric.title})"

    def table(self, of: str = "scores") -> pl.DataFrame:
        """Give the comparison as a Polars frame.

        Parameters
        ----------
        of
            ``scores``, ``people`` for the headline metric of each, or ``settings``.

        Returns
        -------
        polars.DataFrame
            A row for each metric and run, person and run, or setting and run.
        """
        if of == "scores":
            return self._score_table()
        if of == "people":
            return pl.concat(
                pl.DataFrame({"run": run, "subject": self.people, self.scores[0].key: values})
                for run, values in self.by_person.items()
            ).fill_nan(None)
        if of == "settings":
            cells = [
                (run, key, value)
                for key, values in self.settings.items()
                for run, value in zip(self.runs, values, strict=True)
            ]
            return pl.DataFrame(
                cells, dict.fromkeys(("run", "setting", "value"), str), orient="row"
            )
        raise InputError(f"A table is of scores, people or settings; got {of!r}.")

    def _score_table(self) -> pl.DataFrame:
        rows = []
        for each in self.scores:
            names = each.run, self.runs[0], each.key, each.label, each.metric.unit or None
            numbers = *each.score, *(each.difference or [None] * 3)
            rows.append((*names, *numbers, each.verdict, len(self.people)))
        texts = dict.fromkeys(("run", "reference", "metric", "label", "unit"), str)
        schema = texts | dict.fromkeys(_NUMBERS, float) | {"verdict": str, "people": int}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    @property
    def html(self) -> str:
        """A page that needs no network."""
        colours = distinct_colours(len(self.runs))
        payload = {
            "summary": {"model": {"classes": []}},
            "colours": colours,
            "runs": self.runs,
            "people": self.people,
            "by_person": [json_numbers(values) for values in self.by_person.values()],
            "metric": self.scores[0].key,
            "metrics": {score.key: score.metric._asdict() for score in self.overall},
            "differences": [
                {"run": s.run, "metric": s.key, "size": s.size, "verdict": s.verdict}
                | {"estimate": json_numbers(s.difference)}
                for s in self.overall
                if s.difference
            ],
        }
        return render(
            "comparison.html",
            ["figure.js", "validation.js", "comparison.js"],
            version=__version__,
            comparison=self,
            colours=dict(zip(self.runs, colours, strict=True)),
            payload=payload,
        )

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write the page and the table of scores.

        Parameters
        ----------
        path
            A name that ends in ``.html`` or ``.csv``, which both files then share, or a folder.

        Returns
        -------
        list of Path
            The page, and the CSV file.
        """
        stem = Path(path)
        if stem.suffix.casefold() not in (".html", ".csv"):
            stem /= "comparison.html"
        page, table = stem.with_suffix(".html"), stem.with_suffix(".csv")
        for file, start in ((page, _PAGE_MARK), (table, COMPARISON_HEADER)):
            if file.exists():
                with file.open("rb") as earlier:
                    if earlier.read(len(start)) not in (start, b""):
                        raise InputError(
                            f"{file} exists and is no comparison. Choose another name."
                        )
        csv = safe_csv(self.table(), scale=self.headline[0].score.value)
        return [replace_whole(page, self.html), replace_whole(table, csv)]

    def __repr__(self) -> str:
        return f"Comparison({self.in_words})"

    def _repr_html_(self) -> str:
        return in_frame(self.html)
