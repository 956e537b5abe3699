"""CSV that is safe to open in a spreadsheet."""

import polars as pl

# A spreadsheet runs a cell that starts like this as a formula, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+\-]?\d+(\.\d+)?$"


def safe_csv(frame: pl.DataFrame) -> str:
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    quoted = pl.when(risky).then("'" + text).otherwise(text).name.keep()
    return frame.with_columns(quoted).write_csv(float_precision=4)
