"""Counts what was repaired or dropped across files, and words one finding for each kind."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from kinetrust.data.channels import Channel
from kinetrust.data.column_use import ColumnUse, channel_use, unused
from kinetrust.data.findings import Finding
from kinetrust.preprocessing.messages import MESSAGES
from kinetrust.runtime.text import count, listing, natural_key


class Tally:
    """Gathers counts, and what each column was taken for, while files are read."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, float]] = {}
        self._clocks: dict[str, set[str]] = {}
        self.columns: dict[str, ColumnUse] = {}
        # By option: each value that some file was taken to have.
        self.guesses: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, code: str, where: str, amount: float = 1) -> None:
        if amount > 0:
            places = self._counts.setdefault(code, {})
            places[where] = places.get(where, 0) + amount

    def has(self, code: str, where: str | None = None) -> bool:
        return code in self._counts and (where is None or where in self._counts[code])

    @property
    def codes(self) -> set[str]:
        return {*self._counts}

    def total(self, code: str) -> float:
        return sum(self._counts.get(code, {}).values())

    def ignore_column(self, name: str, reason: str) -> None:
        self.columns[name] = unused(reason)

    def describe_columns(self, uses: Mapping[str, ColumnUse]) -> None:
        for name, use in uses.items():
            # A column that is empty in one file is still used in the others.
            if name not in self.columns or self.columns[name].is_unused:
                self.columns[name] = use

    def redescribe(self, before: Channel, after: Channel) -> None:
        """Show what a column turned out to measure."""
        for name in (before.name, f"{before.name} ({before.source})"):
            if name in self.columns:
                self.columns[name] = channel_use(after)

    def describe_clock(self, column: str, meaning: str) -> None:
        """Show every unit that a time column was found in, since files may differ."""
        if meaning not in (meanings := self._clocks.setdefault(column, set())):
            meanings.add(meaning)
            units = listing(sorted(meanings), last="or")
            self.columns[column] = ColumnUse(f"time, as {units}", "time")

    def absorb(self, other: "Tally") -> None:
        for code, places in other._counts.items():
            for where, amount in places.items():
                self.add(code, where, amount)
        self.describe_columns(other.columns)
        for option, values in other.guesses.items():
            self.guesses[option] |= values
        for column, meanings in other._clocks.items():
            for meaning in meanings:
                self.describe_clock(column, meaning)

    def findings(self) -> Iterator[Finding]:
        ignored = {name: 1.0 for name, use in self.columns.items() if use.is_unused}
        counts = self._counts | {"column-ignored": ignored}
        for code, (severity, noun, message) in MESSAGES.items():
            if total := round(sum(counts.get(code, {}).values())):
                where = listing(sorted(counts[code], key=natural_key), most=3)
                yield Finding(code, severity, message.format(n=count(total, noun), where=where))
