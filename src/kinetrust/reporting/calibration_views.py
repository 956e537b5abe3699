"""How far confidence can be trusted, as plain data for the summary and the page."""

from kinetrust.reporting.packing import Json
from kinetrust.tasks.calibration import Calibration, Coverage, Curve, Reliability


def summarise_reliability(reliability: Reliability) -> Json:
    return {
        "calibrated": all(reliability.by_fold),
        "changed": any(fold not in (None, Calibration()) for fold in reliability.by_fold),
        "error": reliability.curve.error,
        "raw_error": reliability.raw_curve.error,
        "curve": _columns(reliability.curve),
        "raw_curve": _columns(reliability.raw_curve),
        "coverage": _columns(reliability.coverage),
    }


def _columns(table: Curve | Coverage) -> dict[str, list[float]]:
    return {name: column.round(5).tolist() for name, column in table._asdict().items()}
