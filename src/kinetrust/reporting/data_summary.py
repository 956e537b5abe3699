"""The `data` and `findings` of a summary. It imports no model, so that `inspect` starts quickly."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from kinetrust.data.audit import Audit
from kinetrust.data.findings import Finding, most_severe_first
from kinetrust.data.splits import original_rows
from kinetrust.data.windows import Origin, Windows
from kinetrust.preprocessing.windowing import usual_overlap
from kinetrust.reporting.packing import Json
from kinetrust.runtime.arrays import Floats
from kinetrust.tasks.levels import unit_means
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task

_MOST_BINS = 24


def summarise_data(
    audit: Audit,
    origin: Origin,
    windows: Windows | None,
    rate_hz: float | None = None,
    *,
    task: Task | None = None,
) -> Json:
    """For an amount, its distribution takes the place of the classes."""
    labelled: Json = {"classes": []}
    if isinstance(task, Regression):
        audit = audit.pooled(task.amount)
        if windows:
            level, rows = task.level(windows), original_rows(windows)
            rows = unit_means(windows, level, rows, np.zeros(len(rows)))[0]
            labelled["amount"] = _distribution(task, task.targets(windows)[rows], level)
    else:
        labelled["classes"] = list(audit.classes)
    cut = {"rate_hz": windows.signal.rate_hz if windows and windows.signal else rate_hz}
    if windows and windows.length_s:
        cut |= {"window_s": round(windows.length_s, 4), "overlap": round(usual_overlap(windows), 2)}
    layout = windows.layout if windows else None
    labels = [*audit.classes, ""]
    return {
        "name": origin.title,
        "simulated": origin.simulated,
        "subjects": sum(map(bool, audit.people)),
        "recordings": audit.n_recordings,
        "windows": len(windows) if windows else 0,
        **cut,
        "measured_hz": dict(zip(("lowest", "median", "highest"), audit.measured_hz, strict=False)),
        **labelled,
        **({"layout": {"name": layout.name, "joints": list(layout.joints)}} if layout else {}),
        "columns": dict(audit.columns),
        f"{audit.unit}_by_subject": {
            person: {
                label: round(amount, 3) for label, amount in zip(labels, row, strict=True) if amount
            }
            for person, row in zip(audit.people, audit.amounts.tolist(), strict=True)
        },
    }


def summarise_findings(findings: Iterable[Finding]) -> list[Json]:
    return [asdict(finding) for finding in most_severe_first(findings)]


def _distribution(task: Regression, values: Floats, level: str) -> Json:
    """Describe the labels of all windows, recordings or people, as `level` says."""
    quartiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
    found = {
        "name": task.amount,
        "unit": task.unit,
        "level": level,
        "mean": float(values.mean()),
        "sd": float(values.std(ddof=1)) if len(values) > 1 else 0.0,
        **dict(zip(("lowest", "q1", "median", "q3", "highest"), quartiles, strict=True)),
    }
    if isinstance(task, Ordinal):
        counts = np.bincount(task.nearest(values), minlength=len(task.grades))
        return found | {"grades": dict(task.grades), "counts": counts.tolist()}
    counts, edges = np.histogram(values, min(_MOST_BINS, int(np.sqrt(len(values))) + 1))
    return found | {"edges": edges.tolist(), "counts": counts.tolist()}
