"""A table whose rows a cluster's workers keep. Each sums its own, as a federation's site does."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from kinetrust.models.linear.scatter import Scatter, Sums, Table
from kinetrust.runtime.arrays import Floats, Ints, rows_by_code
from kinetrust.runtime.kept import are_kept, merged_on_workers, on_workers, select


@dataclass(frozen=True, eq=False)
class _Part(Table):
    """All rows of some people, who may lack some of the whole table's classes."""

    n_classes: int = 0

    def summand(self, rows: Ints) -> Sums:
        """A few rows take less room than their sums."""
        if len(rows) * self.n_versions < self.x.shape[1]:
            return self._centre([self._rows(rows)])
        return self.scatter(rows)


class KeptTable(Table):
    def _summed(self, rows: Ints) -> Scatter:
        calls = (partial(part.summand, places) for part, _, places in self._shared_out(rows))
        return merged_on_workers(calls, Scatter.merge)

    def means(self, rows: Ints, codes: Ints) -> tuple[Ints, Floats]:
        shares = self._shared_out(rows)
        found = [*on_workers(partial(part.means, some, codes[its]) for part, its, some in shares)]
        firsts = np.concatenate(
            [s[1][places] for s, (places, _) in zip(shares, found, strict=True)]
        )
        order = np.argsort(codes[firsts])
        return firsts[order], np.concatenate([means for _, means in found])[order]

    @cached_property
    def _homes(self) -> Ints:
        assert are_kept(self.x)
        return self.x.homes

    @cached_property
    def _rows_by_home(self) -> dict[int, Ints]:
        return {self._homes[rows[0]]: rows for rows in rows_by_code(self._homes)}

    def _shared_out(self, rows: Ints) -> list[tuple[_Part, Ints, Ints]]:
        """For each home of some rows, give its table and rows, and their places among those."""
        groups = [rows[places] for places in rows_by_code(self._homes[rows])]
        owned = [self._rows_by_home[self._homes[some[0]]] for some in groups]
        return [
            (self._part(every), every, np.searchsorted(every, some))
            for every, some in zip(owned, groups, strict=True)
        ]

    def _part(self, rows: Ints) -> _Part:
        return _Part(
            select(self.x, rows),
            self.y[rows],
            None if self.people is None else self.people[rows],
            by_person=self.by_person,
            augmented=self.augmented and self.augmented.only(rows),
            single=self.single,
            n_classes=self.n_classes,
        )
