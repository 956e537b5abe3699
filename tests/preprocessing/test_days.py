"""Local days, against the standard library's calendar."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import kinetrust as kt
from kinetrust.preprocessing.days import day_findings, local_days

SPRING, AUTUMN = datetime(2024, 3, 29, 9, tzinfo=UTC), datetime(2024, 10, 25, 9, tzinfo=UTC)
TIME = pl.col("time")


def minutes_from(start, n=4 * 1440):
    times = [start + timedelta(minutes=minute) for minute in range(n)]
    return pl.DataFrame({"time": times, "activity": np.random.default_rng(0).poisson(200, n)})


def on_the_wall(zone):
    return TIME.dt.convert_time_zone(zone).dt.replace_time_zone(None)


def sizes(days):
    return {day.date: sum(part.stop - part.start for part in day.parts) for day in days}


def true_sizes(frame, zone):
    return Counter(time.astimezone(ZoneInfo(zone)).date() for time in frame["time"])


@pytest.mark.parametrize(("start", "hours"), [(SPRING, 23), (AUTUMN, 25)])
@pytest.mark.parametrize(
    ("clock", "zone"),
    [
        ("wall", None),
        ("offsets", None),
        ("wall", "Europe/Oslo"),
        ("unix", "Europe/Oslo"),
        ("never changed", "Europe/Oslo"),
    ],
)
def test_a_day_with_a_clock_change_has_23_or_25_hours(write, start, hours, clock, zone):
    frame = minutes_from(start)
    frame = pl.concat([frame[:4000], frame[4010:]])
    first_offset = start.astimezone(ZoneInfo("Europe/Oslo")).utcoffset()
    spelled = {
        "wall": on_the_wall("Europe/Oslo"),
        "offsets": TIME.dt.convert_time_zone("Europe/Oslo").dt.strftime("%FT%T%:z"),
        "unix": TIME.dt.epoch("s"),
        "never changed": TIME.dt.replace_time_zone(None) + first_offset,
    }
    data = kt.load(write("a.csv", frame.with_columns(spelled[clock])), time_zone=zone)
    days = local_days(data.recordings)
    assert sizes(days) == true_sizes(frame, "Europe/Oslo")
    assert [(day.number, day.hours) for day in days] == [*enumerate([24, 24, hours, 24, 24], 1)]
    assert not list(day_findings(data.recordings, days))


@pytest.mark.parametrize(
    ("zone", "start"),
    [
        ("America/Santiago", datetime(2024, 4, 5, tzinfo=UTC)),
        ("America/Santiago", datetime(2024, 9, 6, tzinfo=UTC)),
        ("Australia/Lord_Howe", datetime(2024, 4, 5, tzinfo=UTC)),
        ("Asia/Kathmandu", SPRING),
    ],
)
def test_clocks_may_change_at_midnight_or_by_half_an_hour(zone, start):
    frame = minutes_from(start)
    days = local_days(kt.load(frame.with_columns(TIME.dt.epoch("s")), time_zone=zone).recordings)
    assert sizes(days) == true_sizes(frame, zone)
    assert all(sizes(days)[day.date] == 60 * day.hours for day in days[1:-1])


def test_days_in_utc_are_said_to_be():
    data = kt.load(minutes_from(SPRING).with_columns(TIME.dt.epoch("s")))
    (finding,) = day_findings(data.recordings, local_days(data.recordings))
    assert finding.code == "days-in-utc"


def test_without_dates_days_are_only_numbered():
    data = kt.load(minutes_from(SPRING, 3000).with_columns(time=60 * pl.int_range(3000)))
    days = local_days(data.recordings)
    assert [(day.date, day.parts[0].start) for day in days] == [(None, n) for n in (0, 1440, 2880)]


def test_time_that_two_files_share_counts_once(write):
    start = datetime(2024, 5, 14)
    write("ann/a.csv", minutes_from(start, 1000))
    later = minutes_from(start + timedelta(minutes=900), 540).with_columns(pl.col("activity") + 1)
    data = kt.load(write("ann/b.csv", later).parents[1], pattern="{subject}/*.csv")
    days = local_days(data.recordings)
    assert sizes(days) == {date(2024, 5, 14): 1440}
    assert [f.code for f in day_findings(data.recordings, days)] == ["days-overlap"]
