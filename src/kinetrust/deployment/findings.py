"""What to distrust in a timeline."""

from collections.abc import Iterator

import polars as pl

from kinetrust.data.findings import Finding
from kinetrust.deployment.contract import Contract
from kinetrust.deployment.heads.head import TOO_SHORT, UNFAMILIAR
from kinetrust.deployment.tables import SECONDS, WHOSE
from kinetrust.runtime.text import duration, listing

_MUCH_UNFAMILIAR = 0.1


def timeline_findings(bouts: pl.DataFrame, contract: Contract) -> Iterator[Finding]:
    share = SECONDS.filter(pl.col("reason") == UNFAMILIAR).sum() / SECONDS.sum()
    odd = bouts.group_by(WHOSE, maintain_order=True).agg(share=share)
    if len(odd := odd.filter(pl.col("share") > _MUCH_UNFAMILIAR)):
        where = listing((f"{part:.0%} of {name}" for _, name, part in odd.rows()), most=3)
        yield Finding(
            "unfamiliar-input",
            "warning",
            f"Much of the input is unlike the training data, and is marked "
            f"“{contract.abstention}”: {where}. Check {contract.modality.advice}.",
        )
    if len(brief := bouts.filter(pl.col("reason") == TOO_SHORT)):
        yield Finding(
            "short-recording",
            "warning" if len(brief) == len(bouts) else "info",
            f"Marked as “{contract.abstention}” what is shorter than one window of "
            f"{duration(contract.window_samples / contract.rate_hz)}, in "
            f"{listing(brief['recording'].unique(maintain_order=True), most=3)}.",
        )
