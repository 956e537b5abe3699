"""Results as data frames, with people and classes by name."""

import polars as pl

from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing
from kinetrust.tasks.predictions import Predictions
from kinetrust.validation.evaluation import Evaluation


def evaluation_table(result: Evaluation, of: str) -> pl.DataFrame:
    makers = {
        "scores": _scores,
        "people": _people,
        "classes": _classes,
        "predictions": _predictions,
    }
    if of not in makers:
        raise InputError(f"A table is of {listing(makers, last='or')}; got {of!r}.")
    return makers[of](result).fill_nan(None)


def _scores(result: Evaluation) -> pl.DataFrame:
    tests = {name: own.scores for name, own in _tests(result).items()}
    return pl.DataFrame(
        {"protocol": name, "metric": metric, **estimate._asdict()}
        for name, scores in (tests | {"baseline": result.baseline}).items()
        for metric, estimate in scores.overall.items()
    )


def _people(result: Evaluation) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame({"protocol": name, "subject": own.people, **own.per_person})
        for name, own in result.scores.items()
    )


def _classes(result: Evaluation) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame({"protocol": name, "label": result.windows.classes, **own.per_class})
        for name, own in result.scores.items()
    )


def _predictions(result: Evaluation) -> pl.DataFrame:
    windows, frames = result.windows, []
    classes = pl.Series(windows.classes)
    signal = windows.signal
    calibrated = pl.Series(result.reliability.confidence) if result.reliability else None
    where = {"start_s": windows.starts / signal.rate_hz} if signal else {}
    rows = pl.DataFrame(
        {
            "subject": windows.subjects,
            "recording": windows.recordings,
            **where,
            "label": windows.labels,
        }
    ).with_row_index("window")
    for protocol, own in _tests(result).items():
        frames.append(
            rows[own.rows].select(
                pl.lit(protocol).alias("protocol"),
                pl.Series("fold", own.fold_codes + 1),
                pl.all(),
                classes[own.predicted].alias("predicted"),
                pl.Series("confidence", own.probabilities[range(len(own.rows)), own.predicted]),
                pl.lit(calibrated if protocol == result.headline else None, pl.Float32).alias(
                    "calibrated"
                ),
            )
        )
    return pl.concat(frames)


def _tests(result: Evaluation) -> dict[str, Predictions]:
    tests = dict(result.predictions)
    if (parts := result.inflation_parts) and parts.without_overlap is not tests["mixed"]:
        tests["mixed without overlap"] = parts.without_overlap
    extras = {own.name: own.predictions for own in result.ranking}
    extras |= {f"{n} training people": own for n, own in result.learning_curve.items()}
    main = tests[result.headline]
    return tests | {f"new_subject: {name}": own for name, own in extras.items() if own is not main}
