"""Every prediction of every protocol, as a CSV that is safe to open in a spreadsheet."""

import polars as pl

from kinetrust.core.evaluation import Evaluation, Predictions

# A spreadsheet runs a cell that starts like this as a formula, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+\-]?\d+(\.\d+)?$"


def predictions_csv(result: Evaluation) -> str:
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
    return safe_csv(pl.concat(frames))


def _tests(result: Evaluation) -> dict[str, Predictions]:
    tests = dict(result.predictions)
    if (parts := result.inflation_parts) and parts.without_overlap is not tests["mixed"]:
        tests["mixed without overlap"] = parts.without_overlap
    extras = {own.name: own.predictions for own in result.ranking}
    extras |= {f"{n} training people": own for n, own in result.learning_curve.items()}
    main = tests[result.headline]
    return tests | {f"new_subject: {name}": own for name, own in extras.items() if own is not main}


def safe_csv(frame: pl.DataFrame) -> str:
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    quoted = pl.when(risky).then("'" + text).otherwise(text).name.keep()
    return frame.with_columns(quoted).write_csv(float_precision=4)
