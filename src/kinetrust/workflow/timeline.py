"""A timeline: its tables, its page, and the files that hold them."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kinetrust.data.findings import Finding
from kinetrust.data.modality import Cut
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.daily import VALID_HOURS
from kinetrust.deployment.heads.head import Tables
from kinetrust.deployment.wearing import AS_TRAINED
from kinetrust.preprocessing.days import WallClock
from kinetrust.readers.result_files import TIMELINE_HEADERS
from kinetrust.reporting.rendering import in_frame
from kinetrust.reporting.safe_csv import safe_csv
from kinetrust.reporting.timeline_page import TIMELINE_MARK, TimelinePage
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import numbered, replace_whole
from kinetrust.runtime.text import count
from kinetrust.workflow.timeline_views import as_html


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """What `kinetrust.predict` returns. Times are seconds from a recording's first sample.

    Attributes
    ----------
    bouts
        One row for each stretch of one label: `subject`, `recording`, `start`, `end`, `label`,
        `confidence`, the `reason` for an abstention, and `start_time` where the data has dates.
        A file with an offset from UTC, or with times of day and no dates, adds `local_time`.
        An abstention is labelled ``unknown``, or ``no answer`` if a class is named so.
        For an amount, a row for each window's own stretch, with `amount`, `low` and `high` in
        place of `confidence`. Its `label` is the nearest grade, or the amount as text.
    activities, totals
        For classes, each label's `bouts`, `minutes`, `share` and `longest_bout_s`: by recording,
        and over all.
    windows
        Each window's decision, and any unsmoothed probabilities in the columns ``p(class)``.
    recordings
        For an amount, each one's mean, and the share of it that could be `judged`.
    people
        Likewise for an amount, or where the class belongs to the person, as a diagnosis does.
    days
        Where the data has dates or lasts over a day, a row for each person and local day: its
        `date`, number and `hours`, the minutes recorded and worn, whether it is `valid`, and the
        columns ``minutes(class)`` or the mean `amount`.
    wearing
        A row for each stretch in which a `device` was worn one way. `wearing` is ``as trained``, a
        turn that was undone, or why no way fits: ``somewhere else`` or ``too smooth``.
    clocks
        What ties each recording's seconds to the time of day, where its file shows that.
    findings
        What was repaired or dropped while reading, and what was not recognised.

    Examples
    --------
    >>> data = kt.simulate(people=3, seconds_per_class=12)
    >>> kt.predict(kt.evaluate(kt.window(data), features="turn"), data).bouts.columns[:5]
    ['subject', 'recording', 'start', 'end', 'label']
    """

    bouts: pl.DataFrame
    windows: pl.DataFrame
    findings: tuple[Finding, ...]
    title: str
    model_name: str
    contract: Contract
    decoding: str
    activities: pl.DataFrame | None = None
    totals: pl.DataFrame | None = None
    recordings: pl.DataFrame | None = None
    people: pl.DataFrame | None = None
    days: pl.DataFrame | None = None
    wearing: pl.DataFrame | None = None
    clocks: tuple[WallClock, ...] = ()

    @property
    def tables(self) -> Tables:
        return Tables._make(getattr(self, name) for name in Tables._fields)

    @property
    def _unusual_wearing(self) -> pl.DataFrame | None:
        """The stretches that were not worn as in training, if there are any."""
        if self.wearing is None:
            return None
        unusual = self.wearing.filter(pl.col("wearing") != AS_TRAINED)
        return unusual if len(unusual) else None

    @property
    def html(self) -> str:
        contract, head = self.contract, self.contract.head
        score = contract.about.get("new_subject", {}).get(head.score_key)
        description = f"It is {contract.about['model']}. " if "model" in contract.about else ""
        page = TimelinePage(
            bouts=self.bouts,
            clocks=self.clocks,
            days=self.days,
            wearing=self._unusual_wearing,
            valid_hours=VALID_HOURS,
            findings=self.findings,
            title=self.title,
            in_time=contract.cutting is not Cut.ROWS,
            abstention=contract.abstention,
            score=None if score is None else head.metric.show(score),
            about_score=contract.score_in_words,
            method=f"{self.model_name} takes {contract.in_words}. {description}{self.decoding}",
        )
        return as_html(head, self.tables, page)

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write the bouts to a CSV file, and beside it a page and the other tables."""
        contents = [self.bouts, self.activities, self.html, self.people, self.recordings, self.days]
        contents.append(None if self._unusual_wearing is None else self.wearing)
        written = []
        for file, content in zip(timeline_paths(Path(path)).values(), contents, strict=True):
            if content is None:
                # An earlier timeline's table would pass for this one's.
                file.unlink(missing_ok=True)
            else:
                text = content if isinstance(content, str) else safe_csv(content)
                written.append(replace_whole(file, text))
        return written

    def __repr__(self) -> str:
        bouts, findings = count(len(self.bouts), "bout"), count(len(self.findings), "finding")
        return f"Timeline({self.title!r}, {bouts}, {findings})"

    def _repr_html_(self) -> str:
        return in_frame(self.html)


def unused_timeline() -> Path:
    """Give `timeline.csv`, or `timeline-2.csv` and so on where that is taken."""
    return next(name for name in numbered("timeline", ".csv") if not name.exists())


def timeline_paths(out: Path) -> dict[str, Path]:
    """Give the files by title, unless one would replace something that is not a timeline."""
    if out.suffix.casefold() != ".csv":
        raise InputError(f"{out} is no name for a timeline. Give one such as timeline.csv.")
    paths = {
        "Timeline": out,
        "Activities": out.with_stem(f"{out.stem}-activities"),
        "Page": out.with_suffix(".html"),
        "People": out.with_stem(f"{out.stem}-people"),
        "Recordings": out.with_stem(f"{out.stem}-recordings"),
        "Days": out.with_stem(f"{out.stem}-days"),
        "Wearing": out.with_stem(f"{out.stem}-wearing"),
    }
    for path in paths.values():
        if path.exists():
            with path.open("rb") as file:
                if (start := file.read(100)) and not start.startswith(
                    (*TIMELINE_HEADERS, TIMELINE_MARK)
                ):
                    raise InputError(f"{path} exists and is not a timeline. Choose another name.")
    return paths
