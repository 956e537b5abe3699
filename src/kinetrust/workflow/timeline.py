"""A timeline: its tables, its page, and the files that hold them."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kinetrust.data.findings import Finding
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.tables import activity_table
from kinetrust.preprocessing.model_input import TIMELINE_HEADERS
from kinetrust.reporting.page import in_frame
from kinetrust.reporting.safe_csv import safe_csv
from kinetrust.reporting.timeline_page import TIMELINE_MARK, timeline_page
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import numbered, replace_whole
from kinetrust.runtime.text import count


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """What `kinetrust.predict` returns. Times are seconds from a recording's first sample.

    Attributes
    ----------
    bouts
        One row for each stretch of one label: `subject`, `recording`, `start`, `end`, `label`,
        `confidence`, the `reason` for an abstention, and `start_time` where the data has dates.
        An abstention is labelled ``unknown``, or ``no answer`` if a class is named so.
    activities
        For each recording and label: `bouts`, `minutes`, `share` and `longest_bout_s`.
    windows
        Each window's decision, and its unsmoothed probabilities in the columns ``p(class)``.
    people
        Where the label belongs to the person, as a diagnosis does: one row for each, with the share
        of their data that could be `judged`.
    findings
        What was repaired or dropped while reading, and what was not recognised.

    Examples
    --------
    >>> data = kt.simulate(people=3, seconds_per_class=12)
    >>> kt.predict(kt.evaluate(kt.window(data), features="turn"), data).bouts.columns[:5]
    ['subject', 'recording', 'start', 'end', 'label']
    """

    bouts: pl.DataFrame
    activities: pl.DataFrame
    windows: pl.DataFrame
    findings: tuple[Finding, ...]
    title: str
    model_name: str
    contract: Contract
    smooth: bool
    threshold: float
    people: pl.DataFrame | None = None

    @property
    def totals(self) -> pl.DataFrame:
        """The `activities` of all recordings together."""
        together = self.bouts.with_columns(subject=pl.lit(""), recording=pl.lit(""))
        return activity_table(together, self.contract).drop("subject", "recording")

    @property
    def html(self) -> str:
        contract = self.contract
        return timeline_page(
            self.bouts,
            self.totals,
            self.findings,
            title=self.title,
            classes=contract.classes,
            abstention=contract.abstention,
            score=contract.about.get("new_subject", {}).get("accuracy"),
            about_score=contract.score_in_words,
            method=self._method,
            people=self.people,
        )

    @property
    def _method(self) -> str:
        about = self.contract.about
        sentences = [
            f"{self.model_name} takes {self.contract.in_words}.",
            f"It is {about['model']}." if "model" in about else "",
            "Its probabilities are "
            + ("calibrated." if about.get("calibrated") else "not calibrated."),
            "They were smoothed over time, never across a gap." * self.smooth,
            "Each person gets the label with the highest mean probability."
            * (self.people is not None),
            f"A label is “{self.contract.abstention}” where the confidence is under "
            f"{self.threshold:.0%}, or the input is unlike the training data.",
        ]
        return " ".join(filter(None, sentences))

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write the bouts to a CSV file, and beside it the activities, a page and any people."""
        paths = timeline_paths(Path(path))
        contents = [safe_csv(self.bouts), safe_csv(self.activities), self.html]
        if self.people is None:
            # The people of an earlier timeline would pass for this one's.
            paths.pop().unlink(missing_ok=True)
        else:
            contents.append(safe_csv(self.people))
        return [replace_whole(*file) for file in zip(paths, contents, strict=True)]

    def __repr__(self) -> str:
        bouts, findings = count(len(self.bouts), "bout"), count(len(self.findings), "finding")
        return f"Timeline({self.title!r}, {bouts}, {findings})"

    def _repr_html_(self) -> str:
        return in_frame(self.html)


def unused_timeline() -> Path:
    """Give `timeline.csv`, or `timeline-2.csv` and so on where that is taken."""
    return next(name for name in numbered("timeline", ".csv") if not name.exists())


def timeline_paths(out: Path) -> list[Path]:
    """Give the files' paths, unless one would replace something that is not a timeline."""
    if out.suffix.casefold() != ".csv":
        raise InputError(f"{out} is no name for a timeline. Give one such as timeline.csv.")
    paths = [
        out,
        out.with_stem(f"{out.stem}-activities"),
        out.with_suffix(".html"),
        out.with_stem(f"{out.stem}-people"),
    ]
    for path in paths:
        if path.exists():
            with path.open("rb") as file:
                if (start := file.read(100)) and not start.startswith(
                    (*TIMELINE_HEADERS, TIMELINE_MARK)
                ):
                    raise InputError(f"{path} exists and is not a timeline. Choose another name.")
    return paths
