"""Decisions as tables: by window, by bout and by activity."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kinetrust.data.findings import Finding
from kinetrust.data.modality import Cut
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.deciding import REASONS
from kinetrust.deployment.scanning import Scan
from kinetrust.preprocessing.raw import DATED_NS, NS_PER_S
from kinetrust.runtime.arrays import Floats, Ints, runs
from kinetrust.runtime.text import listing

_WHOSE = ("subject", "recording")
_MUCH_UNFAMILIAR = 0.1


def window_table(scans: Sequence[Scan], contract: Contract) -> pl.DataFrame:
    table = _table(scans, [(s.windows, s.codes, s.confidence) for s in scans], contract)
    chances = np.concatenate([scan.probabilities for scan in scans])
    names = [f"p({name})" for name in contract.classes]
    return table.hstack(pl.DataFrame(chances, names, orient="row").fill_nan(None))


def bout_table(scans: Sequence[Scan], contract: Contract) -> pl.DataFrame:
    """Join neighbours of one label. Rows and turns stay apart, since they do not touch."""

    def bouts(scan: Scan) -> tuple[Floats, Ints, Floats]:
        if contract.cutting in (Cut.ROWS, Cut.TURNS):
            return scan.spans, scan.codes, scan.confidence
        firsts, stops = runs(scan.codes)
        spans = np.column_stack([scan.spans[firsts, 0], scan.spans[stops - 1, 1]])
        return (
            spans,
            scan.codes[firsts],
            np.add.reduceat(scan.confidence, firsts) / (stops - firsts),
        )

    table = _table(scans, parts := [*map(bouts, scans)], contract)
    origins = [
        o if (o := scan.origin_ns) and DATED_NS[0] < o < DATED_NS[1] else None for scan in scans
    ]
    if not any(origins):
        return table
    owners = np.repeat(np.arange(len(scans)), [len(codes) for _, codes, _ in parts])
    stamps = pl.Series(origins, dtype=pl.Int64)[owners] + (table["start"] * NS_PER_S).cast(pl.Int64)
    milliseconds = (stamps + 500_000) // 10**6
    return table.with_columns(start_time=milliseconds.cast(pl.Datetime("ms")))


def _table(
    scans: Sequence[Scan], parts: Sequence[tuple[Floats, Ints, Floats]], contract: Contract
) -> pl.DataFrame:
    times, codes, confidence = map(np.concatenate, zip(*parts, strict=True))
    owners = np.repeat(np.arange(len(scans)), [len(codes) for _, codes, _ in parts])
    return pl.DataFrame(
        {
            "subject": pl.Series([scan.subject or None for scan in scans], dtype=pl.String)[owners],
            "recording": pl.Series([scan.name for scan in scans])[owners],
            "start": times[:, 0],
            "end": times[:, 1],
            "label": pl.Series([*contract.classes, *[contract.abstention] * len(REASONS)])[codes],
            "confidence": pl.Series(confidence.astype(float), nan_to_null=True),
            "reason": pl.Series([*[None] * len(contract.classes), *REASONS], dtype=pl.String)[
                codes
            ],
        }
    )


def activity_table(bouts: pl.DataFrame, contract: Contract) -> pl.DataFrame:
    seconds = pl.col("end") - pl.col("start")
    table = (
        bouts.group_by(*_WHOSE, "label", maintain_order=True)
        .agg(bouts=pl.len(), minutes=seconds.sum() / 60, longest_bout_s=seconds.max())
        .with_row_index()
        .with_columns(share=pl.col("minutes") / pl.col("minutes").sum().over(_WHOSE))
        .sort(pl.col("index").min().over(_WHOSE), -pl.col("minutes"), maintain_order=True)
    )
    in_time = [] if contract.cutting is Cut.ROWS else ["minutes", "longest_bout_s"]
    return table.select(*_WHOSE, "label", "bouts", *in_time[:1], "share", *in_time[1:])


def people_table(bouts: pl.DataFrame) -> pl.DataFrame:
    """For bouts that share their person's label. One who was never judged gets no answer."""
    named = bouts.with_columns(pl.coalesce("subject", "recording"))
    surest = pl.col("label", "confidence").sort_by("confidence", nulls_last=True).first()
    seconds = pl.col("end") - pl.col("start")
    judged = seconds.filter(pl.col("confidence").is_not_null()).sum() / seconds.sum()
    return named.group_by("subject", maintain_order=True).agg(surest, judged=judged)


def timeline_findings(bouts: pl.DataFrame, contract: Contract) -> Iterator[Finding]:
    seconds = pl.col("end") - pl.col("start")
    share = seconds.filter(pl.col("reason") == "unfamiliar").sum() / seconds.sum()
    odd = bouts.group_by(_WHOSE, maintain_order=True).agg(share=share)
    if len(odd := odd.filter(pl.col("share") > _MUCH_UNFAMILIAR)):
        where = listing((f"{part:.0%} of {name}" for _, name, part in odd.rows()), most=3)
        yield Finding(
            "unfamiliar-input",
            "warning",
            f"Much of the input is unlike the training data, and is marked "
            f"“{contract.abstention}”: {where}. Check {contract.modality.advice}.",
        )
    if len(brief := bouts.filter(pl.col("reason") == "too short")):
        yield Finding(
            "short-recording",
            "warning" if len(brief) == len(bouts) else "info",
            f"Marked as “{contract.abstention}” what is shorter than one window of "
            f"{contract.window_samples / contract.rate_hz:.3g} s, in "
            f"{listing(brief['recording'].unique(maintain_order=True), most=3)}.",
        )
