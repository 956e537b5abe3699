"""Dates and times of day that are written out."""

import re
from collections.abc import Iterable
from datetime import datetime

import polars as pl

from kinetrust.preprocessing.raw import NS_PER_DAY, NS_PER_S
from kinetrust.readers.tables.table import Table

SWAPPABLE = "either"
_DAY_AND_MONTH = r"^\s*(\d{1,2})[-./ ](\d{1,2})[-./ ]\d{2}"
# Any two times within this range have a difference that fits 64 bits: 146 years each way.
LARGEST_NS = 2**62
_STAMP = (
    r"(?i)^(?:(?P<date>.*?)[T\s_,]+)??(?:(?P<hour>\d{1,2}):)?(?P<minute>\d{1,2}):(?P<second>\d{1,2})"
    r"(?:[.,:](?P<fraction>\d+))?\s*(?P<half>[AP]M)?\s*(?:Z|UTC|GMT)?"
    r"\s*(?:(?P<sign>[-+])(?P<zone_hour>\d{2}):?(?P<zone_minute>\d{2})?)?\s*$"
)
_WITHOUT_COLONS = r"(\d{4}[-_.]?\d\d[-_.]?\d\d)[T _-](\d\d)[-_.](\d\d)[-_.](\d\d)"
_SHOWS_TIME = re.compile(rf"\d:\d|{_WITHOUT_COLONS}")
_RESPELLINGS = {
    # As in a file's name, which cannot hold a colon.
    _WITHOUT_COLONS + r"[-_.](\d+)$": "${1} ${2}:${3}:${4}.${5}",
    _WITHOUT_COLONS: "${1} ${2}:${3}:${4}",
    # Java, C and JavaScript begin with the weekday, and the first two end with the year.
    r"^\w{3} (\w{3} +\d+) ([\d:.]{8,})(?: ((?:GMT|UTC)\S*)| [A-Z]{2,5})? (\d{4})$": (
        "${1} ${4} ${2} ${3}"
    ),
    r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? ([^(]*)(?:\(.*\))?$": "${1}",
}
_DATE_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%d %B %Y", "%B %d %Y", "%Y %b %d"),
)


def is_clock_text(table: Table, column: str) -> bool:
    series = table.frame.get_column(column)
    if series.dtype == pl.String:
        return any(_SHOWS_TIME.search(cell or "") for cell in series.head(20).to_list())
    return series.dtype.is_temporal()


def in_usual_order(text: pl.Series) -> pl.Series:
    """Respell times as a date, hours with colons, and an offset, where the first shows the need."""
    first = text.head(20).drop_nulls().to_list()
    for pattern, usual in _RESPELLINGS.items():
        if any(re.search(pattern, cell) for cell in first):
            text = text.str.replace(pattern, usual)
    return text


def date_order(table: Table, columns: Iterable[str | None]) -> str:
    """Give ``dmy`` or ``mdy`` where the dates show it, or `SWAPPABLE` where they would differ."""
    texts = [table.frame[c] for c in columns if c and table.frame[c].dtype == pl.String]
    for text in texts:
        if text.drop_nulls().head(20).str.contains(_DAY_AND_MONTH).any():
            pairs = text.str.head(12).unique().str.extract_groups(_DAY_AND_MONTH).struct.unnest()
            first, second = pairs.drop_nulls().cast(pl.Int32).to_numpy().T
            if max(first.max(), second.max()) > 12:
                return "dmy" if first.max() > 12 else "mdy"
            return SWAPPABLE * bool((first != second).any())
    return ""


def parse_stamps(table: Table, column: str, date_column: str | None) -> pl.Series:
    text = in_usual_order(table.frame[column].cast(pl.String).str.strip_chars())
    # Loggers leave words such as `None` or `error` where they had no time.
    text = text.set(~text.str.contains(r"\d").fill_null(True), None)
    for layout in ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z"):
        # Plain ISO text is the commonest, and several times faster this way.
        if text.head(1).str.to_datetime(layout, strict=False).count():
            stamps = text.str.to_datetime(layout, time_unit="ns", strict=False, cache=False)
            if stamps.count() == text.count():
                return stamps.dt.epoch("ns")
    parts = text.str.extract_groups(_STAMP).struct.unnest()
    if (unread := parts["second"].is_null() & text.is_not_null()).any():
        problem = "which is not a time. Write times as numbers, or as 2024-05-31 14:05:09.250."
        raise table.fault(column, int(unread.arg_max() or 0), problem)
    is_dated = parts["date"].count() or (date_column and not parts["fraction"].count())
    if is_dated and not parts["hour"].count():
        # Beside a date, 10:05 is hours and minutes: right for one row a minute, and no faster.
        if (text == text.shift()).sum() > 0.4 * len(text):
            problem = "which has no seconds. A spreadsheet may have cut them off."
            raise table.fault(column, 0, problem)
        parts = parts.with_columns(hour="minute", minute="second", second=pl.lit("0"))

    def number(name: str) -> pl.Series:
        return parts[name].cast(pl.Int64, strict=False).fill_null(0)

    half = parts["half"].str.to_lowercase()
    hours = (number("hour") % 12 + 12 * (half == "pm").cast(pl.Int64)).zip_with(
        half.is_not_null(), number("hour")
    )
    zone = (number("zone_hour") * 60 + number("zone_minute")) * (
        1 - 2 * (parts["sign"] == "-").fill_null(False).cast(pl.Int64)
    )
    ns = ((hours * 60 + number("minute") - zone) * 60 + number("second")) * NS_PER_S
    ns = _with_fraction(ns, parts["fraction"].fill_null(""))
    ns = ns.set(text.is_null(), None)
    if parts["date"].count():
        return ns + _days(table, column, parts["date"]) * NS_PER_DAY
    if date_column:
        dates = table.frame[date_column].cast(pl.String).str.replace(r"[T ]\d+:.*", "")
        return ns + _days(table, date_column, dates) * NS_PER_DAY
    # Without dates, a jump from just before midnight to just after it is the next day.
    cycle = NS_PER_DAY if parts["hour"].count() else NS_PER_DAY // 24
    steps = ns.fill_null(strategy="forward").diff().fill_null(0)
    turns = (steps < -0.9 * cycle).cast(pl.Int64) - (steps > 0.9 * cycle).cast(pl.Int64)
    return ns + turns.cum_sum() * cycle


def _with_fraction(ns: pl.Series, digits: pl.Series) -> pl.Series:
    """Some loggers print 20 ms as `.20`, without its zero, and their times would then step back."""
    longest = int(digits.str.len_chars().to_numpy().max(initial=0))
    spellings = [digits, digits.str.pad_start(3 if longest <= 3 else 6, "0")]
    as_written, padded = (
        ns + text.str.pad_end(9, "0").str.head(9).cast(pl.Int64, strict=False).fill_null(0)
        for text in spellings
    )
    n_back, n_left = (int((times.diff() < 0).sum()) for times in (as_written, padded))
    return padded if 2 * n_left < n_back else as_written


def _days(table: Table, column: str, dates: pl.Series) -> pl.Series:
    """Give days since 1970.

    Only which days follow each other matters, so where day and month could be swapped, the
    reading that keeps the dates closest together gives the right recordings either way.
    """
    distinct = dates.drop_nulls().unique(maintain_order=True).to_list()
    if distinct and all(re.fullmatch(r"\d{1,4} days?", date) for date in distinct):
        return dates.str.extract(r"(\d+)").cast(pl.Int64)
    readings, furthest = [], 0
    ruled_out = {"dmy": "%m %d", "mdy": "%d %m"}.get(table.date_order)
    for layout in (known for known in _DATE_FORMATS if known[:5] != ruled_out):
        days = []
        try:
            for date in distinct:
                spaced = " ".join(re.findall(r"[^\W_]+", date))
                days.append((datetime.strptime(spaced, layout) - datetime(1970, 1, 1)).days)
        except ValueError:
            furthest = max(furthest, len(days))
            continue
        if days and max(map(abs, days)) < LARGEST_NS // NS_PER_DAY - 2:
            readings.append(days)
    if not readings:
        row = int((dates == distinct[furthest]).arg_max() or 0) if distinct else 0
        raise table.fault(column, row, "whose date is not readable. Write dates as 2024-05-31.")
    closest = min(readings, key=lambda days: max(days) - min(days))
    return dates.replace_strict(distinct, closest, default=None, return_dtype=pl.Int64)
