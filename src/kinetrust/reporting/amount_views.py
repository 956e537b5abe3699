"""What the summary and the page show of an amount: its spread, its estimates, their intervals."""

from collections.abc import Iterator

import numpy as np

from kinetrust.data.splits import sample_evenly
from kinetrust.reporting.packing import Json
from kinetrust.tasks.intervals import estimate_json
from kinetrust.tasks.regression import Regression
from kinetrust.validation.evaluation import Evaluation

_MOST_POINTS = 3000


def summarise_conformal(result: Evaluation) -> Json:
    assert result.conformal
    widths, covered = result.conformal.half_widths, result.conformal.covered
    return {"coverage": result.conformal.coverage} | {
        f"by_{level}": {
            "half_width": widths.get(level),
            "covered": estimate_json(covered[level]) if level in covered else None,
        }
        for level in widths | covered
    }


def summary_lines(result: Evaluation) -> Iterator[str]:
    """Yield the other metrics and the prediction interval, for the terminal."""
    if not isinstance(result.task, Regression):
        return
    scores, (_, *others) = result.tested.scores.overall, result.task.metrics.items()
    yield "; ".join(f"{metric.title} {metric.show(scores[k].value)}" for k, metric in others) + "."
    conformal, level = result.conformal, result.level
    if conformal and level in conformal.covered and level in conformal.half_widths:
        yield (
            f"{conformal.coverage:.0%} prediction interval by {level}: "
            f"±{result.task.metric.show(conformal.half_widths[level])}. On new people it held the "
            f"truth {conformal.covered[level].value:.1%} of the time."
        )
    elif conformal:
        yield f"Too few people to test a prediction interval by {level}."


def estimates_view(result: Evaluation) -> Json | None:
    """Give the scored estimates, or as many from each person as a figure can show."""
    if not isinstance(result.task, Regression):
        return None
    windows, (rows, estimates) = result.windows, result.tested.units
    shown = sample_evenly(windows.person_codes[rows], _MOST_POINTS, np.random.default_rng(0))
    columns = {"truth": result.task.targets(windows)[rows], "estimate": estimates}
    if result.conformal:
        columns |= result.conformal.bounds(windows, result.tested, result.level)
    return {
        "total": len(rows),
        "person": windows.person_codes[rows[shown]].tolist(),
        **{name: [float(f"{x:.6g}") for x in values[shown]] for name, values in columns.items()},
    }
