"""A timeline for new recordings: predicted, tabulated and saved."""

import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from kinetrust.core.dataset import Dataset
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import Evaluation
from kinetrust.core.findings import Finding, most_severe_first
from kinetrust.core.recording import Recording
from kinetrust.core.saving import replace_whole
from kinetrust.core.text import count, listing
from kinetrust.datasets.loading import load
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.deciding import DEFAULT_THRESHOLD, UNKNOWN, checked_threshold
from kinetrust.deployment.runtime import Model
from kinetrust.deployment.scanning import by_person, scan_recordings, scan_rows, target_of
from kinetrust.deployment.tables import (
    activity_table,
    bout_table,
    people_table,
    timeline_findings,
    window_table,
)
from kinetrust.reporting.page import in_frame
from kinetrust.reporting.safe_csv import safe_csv
from kinetrust.reporting.timeline_page import TIMELINE_MARK, timeline_page
from kinetrust.signal.target import TIMELINE_HEADERS, reading_for

# These speak of labels and of splits, which a prediction does not use.
_BESIDE_THE_POINT = (
    "unlabelled",
    "subject-unlabelled",
    "duplicate-recording",
    "similar-subjects",
    "spellings-merged",
)


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """What `kinetrust.predict` returns. Times are seconds from a recording's first sample.

    Attributes
    ----------
    bouts
        One row for each stretch of one label: `subject`, `recording`, `start`, `end`, `label`,
        `confidence`, the `reason` for an ``unknown``, and `start_time` where the data has dates.
    activities
        For each recording and label: `bouts`, `minutes`, `share` and `longest_bout_s`.
    windows
        Each window's decision, and its unsmoothed probabilities in the columns ``p(class)``.
    people
        Where the label belongs to the person, as a diagnosis does: one row for each, with the share
        of their data that could be `judged`.
    findings
        What was repaired or dropped while reading, and what was not recognised.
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
            unknown=UNKNOWN,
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
            f"A label is “{UNKNOWN}” where the confidence is under {self.threshold:.0%}, or the "
            "input is unlike the training data.",
        ]
        return " ".join(filter(None, sentences))

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write the bouts to a CSV file, and beside it the activities, a page and any people."""
        paths = timeline_paths(Path(path))
        contents = [safe_csv(self.bouts), safe_csv(self.activities), self.html]
        contents += [] if self.people is None else [safe_csv(self.people)]
        return [replace_whole(*own) for own in zip(paths, contents, strict=False)]

    def __repr__(self) -> str:
        bouts, findings = count(len(self.bouts), "bout"), count(len(self.findings), "finding")
        return f"Timeline({self.title!r}, {bouts}, {findings})"

    def _repr_html_(self) -> str:
        return in_frame(self.html)


def unused_timeline() -> Path:
    """Give `timeline.csv`, or `timeline-2.csv` and so on where that is taken."""
    names = (Path(f"timeline{f'-{number}' * (number > 1)}.csv") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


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
                    raise InputError(f"{path} exists and is not a timeline. Choose another --out.")
    return paths


def predict(
    model: str | os.PathLike[str] | Evaluation,
    data: Any,
    *,
    smooth: bool = True,
    threshold: float = DEFAULT_THRESHOLD,
    **reading: Any,
) -> Timeline:
    """Label new recordings with an exported model.

    The data is cleaned as in training, and brought to the model's rate and units.

    Parameters
    ----------
    model
        A file that `export` wrote, or the result of `evaluate`, which is exported first.
    data
        Whatever `load` reads or returns. It needs neither subjects nor labels.
    smooth
        Let each window's neighbours correct it, but never across a gap.
    threshold
        Below this confidence the label is ``unknown``, as it is for unfamiliar input.
    **reading
        The options of `load`. `rate_hz` is the rate of files that have no times.
    """
    threshold = checked_threshold(threshold)
    if isinstance(model, Evaluation):
        # Exporting needs scikit-learn, which takes as long to import as most predictions take.
        from kinetrust.deployment.export import export

        with TemporaryDirectory(prefix="kinetrust-") as folder:
            loaded = Model.load(
                export(model, Path(folder) / "model.onnx", include_training_rows=True)
            )
    else:
        loaded = Model.load(model)
    contract = loaded.contract
    if isinstance(data, Recording):
        data = Dataset((data,))
    elif isinstance(data, list | tuple) and {*map(type, data)} == {Recording}:
        data = Dataset(tuple(data))
    if not isinstance(data, Dataset):
        if contract.cutting == "rows":
            reading["kind"] = "features"
        with reading_for(target_of(loaded)):
            data = load(data, **reading)
    elif reading:
        raise InputError(f"This data is loaded already, so {', '.join(reading)} cannot apply.")
    if contract.cutting == "rows":
        scans = list(scan_rows(loaded, data, threshold=threshold))
    else:
        scans = scan_recordings(loaded, data, smooth=smooth, threshold=threshold)
    if not any(len(scan.codes) for scan in scans):
        raise InputError(f"{loaded.name} judges turns, and {data.origin.title} has none.")
    trained_on = contract.about.get("trained_on", {})
    # One table of rows that name no one is not known to be one person's.
    is_personal = (
        smooth
        and trained_on.get("one_label_each", False)
        and (contract.cutting != "rows" or len(scans) > 1 or bool(scans[0].subject))
    )
    scans = by_person(scans, threshold) if is_personal else scans
    bouts = bout_table(scans, contract)
    findings = [own for own in data.findings if own.code not in _BESIDE_THE_POINT]
    judged = {(scan.subject, scan.name) for scan in scans if len(scan.codes)}
    if straight := {own.name for own in scans if (own.subject, own.name) not in judged}:
        message = (
            f"Found no turn in {listing(sorted(straight), most=3)}, so the timeline has no "
            "row for it. If there should be, check --gyro-unit."
        )
        findings.append(Finding("no-turns", "warning", message))
    for place, finding in enumerate(findings):
        if finding.code == "date-order":
            findings[place] = replace(finding, severity="warning")
            bouts = bouts.drop("start_time", strict=False)
    return Timeline(
        bouts=bouts,
        activities=activity_table(bouts, contract),
        windows=window_table(scans, contract),
        findings=most_severe_first(
            [*contract.findings, *timeline_findings(bouts, contract), *findings]
        ),
        title=data.origin.title,
        model_name=loaded.name,
        contract=contract,
        smooth=smooth and contract.cutting == "sliding" and not is_personal,
        people=people_table(bouts) if is_personal else None,
        threshold=threshold,
    )
