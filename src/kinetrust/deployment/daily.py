"""A timeline's totals for each person and local day."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np
import polars as pl

from kinetrust.data.recording import Recording
from kinetrust.deployment.heads.amounts import Amounts
from kinetrust.deployment.heads.events import Detector
from kinetrust.deployment.heads.head import Head
from kinetrust.preprocessing.days import Day, clipped

# A day is valid if the device was worn for this long.
VALID_HOURS = 16
_MINUTES = pl.col("minutes")


def day_table(
    head: Head, bouts: pl.DataFrame, recordings: Sequence[Recording], days: Sequence[Day]
) -> pl.DataFrame | None:
    """Give nothing where there are neither dates nor more than a day of any recording."""
    if not any(day.date or day.number > 1 for day in days):
        return None
    recorded, worn = np.array([_minutes(day, recordings) for day in days]).T
    table = pl.DataFrame(
        {
            "subject": [day.person for day in days],
            "date": pl.Series([day.date for day in days], dtype=pl.Date),
            "day": [day.number for day in days],
            "hours": [day.hours for day in days],
            "recorded_minutes": recorded,
            "worn_minutes": worn,
            "valid": worn.round(3) >= 60 * VALID_HOURS,
        }
    )
    totals = _divided(bouts, recordings, days).group_by("row").agg(daily_totals(head))
    table = table.with_row_index("row").join(totals, "row", "left", maintain_order="left")
    return table.drop("row").with_columns(pl.col(r"^minutes\(.*$").fill_null(0))


@singledispatch
def daily_totals(head: Head) -> list[pl.Expr]:
    """Give the columns that sum up a day's bouts, each of which has its `minutes` in that day."""
    return [
        _MINUTES.filter(pl.col("label") == label).sum().alias(f"minutes({label})")
        for label in (*head.labels, head.abstention)
    ]


@daily_totals.register
def _mean_amount(head: Amounts) -> list[pl.Expr]:
    judged = _MINUTES.filter(pl.col("amount").is_not_null()).sum()
    mean = ((pl.col("amount") * _MINUTES).sum() / judged).fill_nan(None)
    return [mean.alias("amount"), judged.alias("judged_minutes")]


@daily_totals.register
def _alarms(head: Detector) -> list[pl.Expr]:
    return [(pl.col("label") == head.event).sum().alias("alarms")]


def _minutes(day: Day, recordings: Sequence[Recording]) -> tuple[float, float]:
    """Give the time recorded, and the time worn."""
    recorded = worn = 0.0
    for part in day.parts:
        recording, n_samples = recordings[part.place], part.stop - part.start
        n_unworn = sum(stop - start for start, stop in clipped(recording.unworn, part))
        recorded += n_samples / recording.rate_hz / 60
        worn += (n_samples - n_unworn) / recording.rate_hz / 60
    return recorded, worn


def _divided(
    bouts: pl.DataFrame, recordings: Sequence[Recording], days: Sequence[Day]
) -> pl.DataFrame:
    """Cut the bouts where days end. Each piece has its day's `row`, and its `minutes`."""
    starts, ends = bouts["start"].to_numpy(), bouts["end"].to_numpy()
    grouped = bouts.with_row_index().group_by("subject", "recording").agg("index")
    by_file = {(subject or "", name): np.array(found) for subject, name, found in grouped.rows()}
    rows, picked, seconds = [], [], []
    for row, day in enumerate(days):
        for part in day.parts:
            r = recordings[part.place]
            first, last = (r.start + part.start) / r.rate_hz, (r.start + part.stop) / r.rate_hz
            found = by_file.get((r.subject, r.name), np.empty(0, int))
            found = found[(starts[found] < last) & (ends[found] > first)]
            rows.append(np.full(len(found), row))
            picked.append(found)
            seconds.append(ends[found].clip(max=last) - starts[found].clip(min=first))
    return bouts[np.concatenate(picked)].with_columns(
        row=pl.Series(np.concatenate(rows), dtype=pl.UInt32), minutes=np.concatenate(seconds) / 60
    )
