"""Which totals may be seen. The coordinator keeps to these rules, and every site enforces them."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kinetrust.data.spelling import spelling_key
from kinetrust.federation.messages import MIN_SITES, Declined, Failure, hides_rows
from kinetrust.federation.options import Risk
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.runtime.text import listing


def check_sites(sites: Collection[str], allowed: Collection[Risk]) -> None:
    """Refuse a federation that is too small to mask before anyone waits for it."""
    if len(sites) < MIN_SITES and Risk.UNMASKED not in allowed:
        raise InputError(
            f"Masks need {MIN_SITES} sites, and there are only {listing(sites)}: each could take "
            "its own sums from the total and have the other’s. Invite another, or give `--allow "
            "unmasked` to the coordinator and every site, which shows the coordinator their sums."
        )


def in_whole_groups(sites: Collection[str], members: Collection[str]) -> list[str]:
    """Give those of `sites` whose whole group is among them.

    The `members` of the first total are divided into fixed groups of three to five, and a later
    total holds all of a group or none of it. So no difference of totals isolates fewer sites.
    This is the batch partitioning of So and others (2023).
    """
    last = max(len(members) // MIN_SITES - 1, 0)
    group = {site: min(place // MIN_SITES, last) for place, site in enumerate(sorted(members))}
    broken = {group[site] for site in members if site not in sites}
    return [site for site in sites if site in group and group[site] not in broken]


def check_rows(rows: Collection[int], n_features: int) -> None:
    if not hides_rows(rows, n_features):
        raise Declined(
            Failure.FEW_ROWS_IN_TOTAL,
            f"Without the largest site there are {sum(rows) - max(rows):,} rows for {n_features:,} "
            "features. A total of no more rows than features shows whether a given row is in it, "
            "so none was unmasked. Add sites or data, join with fewer --features, or give "
            "`--allow few-rows` to the coordinator and every site.",
        )


@dataclass(eq=False)
class Membership:
    """The sites of the first total that held this site's data. `path` keeps them between runs.

    `classes` are those of the last total that held its measurements.
    """

    sites: tuple[str, ...] = ()
    path: Path | None = None
    classes: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            kept = json.loads(path.read_bytes()) if path.exists() else {"sites": [], "classes": []}
            membership = cls(path=path)
            # Fail now, rather than when the other sites are waiting.
            membership.record([*map(str, kept["sites"])], [*map(str, kept["classes"])])
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"Cannot keep the sites of earlier totals in {path}: {error}. No total is joined "
                "without it. Restore it, or move the invitation to a folder that can be written."
            ) from None
        return membership

    def record(self, sites: Sequence[str], classes: Sequence[str]) -> None:
        if self.path:
            replace_whole(self.path, json.dumps({"sites": sites, "classes": classes}))
        self.sites, self.classes = tuple(sites), tuple(classes)

    def check_classes(self, classes: Sequence[str]) -> None:
        """Refuse some of the earlier classes, or those and more. Others are of another label."""
        before, now = ({*map(spelling_key, names)} for names in (self.classes, classes))
        if before and (before < now or now < before):
            raise Declined(
                Failure.OTHER_CLASSES,
                f"This site’s data was in a total of {listing(self.classes, most=20)}, and the "
                f"coordinator asked for one of {listing(classes, most=20)}. The difference would "
                "expose the windows that are in only one, so it stays masked. Keep the classes, "
                "or give `--allow other-classes`.",
            )
