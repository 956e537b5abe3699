"""Results as small tables and figures for a notebook. They hold no script."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinetrust.runtime.arrays import Floats


class Bars(NamedTuple):
    """A table whose rows are a name, a bar's length, and a text."""

    title: str
    rows: Sequence[tuple[str, float, str]]


def amount_bars(title: str, names: Iterable[str], amounts: Iterable[float]) -> Bars:
    pairs = zip(names, amounts, strict=True)
    return Bars(title, [(name or "no label", x, f"{round(x, 1):,g}") for name, x in pairs if x])


def histogram_bars(title: str, values: Floats, weights: Floats | None = None) -> Bars:
    known = ~np.isnan(values)
    sizes, edges = np.histogram(values[known], weights=None if weights is None else weights[known])
    return amount_bars(title, (f"{a:.3g} to {b:.3g}" for a, b in pairwise(edges)), sizes.tolist())


def as_html(
    title: str,
    bars: Sequence[Bars] = (),
    *,
    checks: Mapping[str, object] | None = None,
    columns: Mapping[str, str] | None = None,
    findings: Sequence[object] = (),
) -> str:
    from jinja2 import Template

    source = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        title=title, bars=bars, checks=checks or {}, columns=columns, findings=findings
    )
