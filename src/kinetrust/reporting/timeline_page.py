"""A timeline as one HTML file that needs no network."""

from collections.abc import Sequence

import polars as pl

from kinetrust._version import __version__
from kinetrust.data.findings import Finding
from kinetrust.reporting.page import class_colours, render

# How every such page begins.
TIMELINE_MARK = b"<!doctype html><!-- Kinetrust timeline -->"
_GREY = "#b4bdc5"


def timeline_page(
    bouts: pl.DataFrame,
    totals: pl.DataFrame,
    findings: Sequence[Finding],
    *,
    title: str,
    classes: Sequence[str],
    abstention: str,
    score: float | None,
    about_score: str,
    method: str,
    people: pl.DataFrame | None,
) -> str:
    """`totals` are the activities over all recordings, the longest first."""
    colours = class_colours(classes) | {abstention: _GREY}
    lanes = [label for label in colours if label in totals["label"]]
    recordings = [
        {
            "name": f"{subject}: {name}" if subject and subject not in name else name,
            "clock": _clock_ms(frame),
            "lanes": frame["label"].replace_strict(lanes, range(len(lanes))).to_list(),
            **{key: frame[key].round(3).to_list() for key in ("start", "end", "confidence")},
            "reasons": frame["reason"].to_list(),
        }
        for (subject, name), frame in bouts.group_by("subject", "recording", maintain_order=True)
    ]
    in_time, is_known = "minutes" in totals, pl.col("label") != abstention
    seconds = pl.col("end") - pl.col("start")
    reasons = bouts.group_by("reason").agg(seconds.sum()).drop_nulls().sort("end", descending=True)
    whole = bouts.select(seconds.sum()).item()
    return render(
        "timeline.html",
        ["figure.js", "timeline.js"],
        mark=TIMELINE_MARK.decode(),
        title=title,
        version=__version__,
        in_time=in_time,
        amount=duration(whole) if in_time else f"{whole:,.0f} rows",
        totals=totals.to_dicts(),
        leaders=totals.filter(is_known).head(2).to_dicts(),
        reasons={reason: seconds / whole for reason, seconds in reasons.rows()},
        names=[recording["name"] for recording in recordings],
        n_bouts=len(bouts),
        findings=findings,
        colours=colours,
        abstention=abstention,
        score=score,
        about_score=about_score,
        method=method,
        people=None if people is None else people.to_dicts(),
        duration=duration,
        payload={
            "summary": {"model": {"classes": lanes}},
            "colours": [colours[label] for label in lanes],
            "recordings": recordings,
            "inTime": in_time,
        },
    )


def _clock_ms(bouts: pl.DataFrame) -> float | None:
    """Give the date and time of second zero, in milliseconds since 1970."""
    if "start_time" not in bouts or (first := bouts["start_time"].dt.epoch("ms")[0]) is None:
        return None
    return first - 1000 * bouts["start"][0]


def duration(seconds: float) -> str:
    """Write `4.5 s`, `3 min 20 s` or `26 h 5 min`."""
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    step, large, small = (1, "min", "s") if seconds < 3599.5 else (60, "h", "min")
    whole, rest = divmod(round(seconds / step), 60)
    return f"{whole:,} {large}{f' {rest} {small}' if rest else ''}"
