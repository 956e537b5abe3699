"""The whole chain: read, cut, validate, explain, check, and write a run folder."""

from dataclasses import dataclass, replace
from pathlib import Path

import tomli_w

from kinetrust.attribution.explain import explain
from kinetrust.attribution.verify import verify
from kinetrust.core.evaluation import PROTOCOLS, Evaluation
from kinetrust.core.explanation import Explanation, Verification
from kinetrust.core.progress import announce
from kinetrust.core.settings import Analysis, Cutting, Settings
from kinetrust.datasets.loading import load_with, names_a_set
from kinetrust.models.choosing import check_model
from kinetrust.readers.study_file import FORMAT, override
from kinetrust.reporting.page import report
from kinetrust.reporting.predictions_table import predictions_csv
from kinetrust.signal.windowing import DEFAULT_LENGTH_S, DEFAULT_OVERLAP
from kinetrust.study.folder import check_folder, write_folder
from kinetrust.study.inspection import cut
from kinetrust.validation.evaluate import evaluate

REPORT = "report.html"
_DEFAULTS = Analysis(model="auto", features="auto", protocols=list(PROTOCOLS), explain=True, seed=0)


@dataclass(frozen=True)
class Run:
    result: Evaluation
    why: Explanation | None
    check: Verification | None
    report_path: Path


def run_study(settings: Settings, out: Path) -> Run:
    analysis = override(_DEFAULTS, settings.analysis)
    check_model(analysis.model)
    check_folder(out)
    data = load_with(settings.data, settings.reading)
    windows = cut(data, settings.cutting)
    result = evaluate(
        windows,
        analysis.model,
        features=analysis.features or "auto",
        protocols=analysis.protocols or (),
        folds=analysis.folds,
        seed=analysis.seed or 0,
        jobs=analysis.jobs,
    )
    why = explain(result, jobs=analysis.jobs) if analysis.explain else None
    check = verify(why, jobs=analysis.jobs) if why else None
    announce("Writing the report", 0, 1)
    page = report(result, why, check)
    cutting = settings.cutting
    if not data.ready:
        cutting = override(
            Cutting(window=DEFAULT_LENGTH_S, overlap=DEFAULT_OVERLAP, boundaries="drop"), cutting
        )
    resolved = replace(settings, cutting=cutting, analysis=replace(analysis, jobs=None))
    files = {
        REPORT: page.html,
        "predictions.csv": predictions_csv(result),
        "settings.toml": settings_toml(resolved),
    }
    write_folder(out, files, page.summary)
    announce("Writing the report", 1, 1)
    return Run(result, why, check, out / REPORT)


def settings_toml(settings: Settings) -> str:
    """Write a study file that repeats the run from any working folder."""
    reading = settings.reading
    if reading.spans:
        reading = replace(reading, spans=str(Path(reading.spans).resolve()))
    options = vars(reading) | vars(settings.cutting) | vars(settings.analysis)
    data = (
        settings.data
        if names_a_set(settings.data)
        else str(Path(settings.data).expanduser().resolve())
    )
    given = {key: value for key, value in options.items() if value is not None}
    return tomli_w.dumps({"format": FORMAT, "data": data, **given})
