"""The whole chain: read, cut, validate, explain, check, and write a run folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tomli_w

from kinetrust.attribution.explain import explain
from kinetrust.attribution.exploring import can_explore, explore
from kinetrust.attribution.verify import verify
from kinetrust.core.cluster import on_cluster
from kinetrust.core.errors import InputError
from kinetrust.core.evaluation import PROTOCOLS, Evaluation
from kinetrust.core.explanation import Explanation, Verification
from kinetrust.core.exploration import Exploration
from kinetrust.core.extras import require
from kinetrust.core.parallel import at_most
from kinetrust.core.progress import announce
from kinetrust.core.settings import Analysis, Cutting, Settings
from kinetrust.core.shift import Shift
from kinetrust.datasets.loading import load_with, names_a_set
from kinetrust.deployment.final import final_model
from kinetrust.deployment.stored import MODEL_FILE, dump_model
from kinetrust.models.linear import LinearDiscriminant
from kinetrust.models.named import model_name
from kinetrust.models.resuming import resumable
from kinetrust.readers.files import is_table
from kinetrust.readers.study_file import FORMAT, override
from kinetrust.reporting.appendix import Appendix
from kinetrust.reporting.page import report
from kinetrust.reporting.predictions_table import predictions_csv, safe_csv
from kinetrust.signal.windowing import DEFAULT_LENGTH_S, DEFAULT_OVERLAP, uses_whole_clips
from kinetrust.study.folder import REPORT, check_folder, write_folder
from kinetrust.study.inspection import cut
from kinetrust.study.network_files import network_files
from kinetrust.study.shift import check_shift, explanation_shift
from kinetrust.validation.evaluate import evaluate

_ANALYSIS = Analysis(model=["auto"], features="auto", explain=True, seed=0)
_CUTTING = Cutting(window=DEFAULT_LENGTH_S, overlap=DEFAULT_OVERLAP, boundaries="drop")


@dataclass(frozen=True)
class Run:
    result: Evaluation
    why: Explanation | None = None
    check: Verification | None = None
    shift: Shift | None = None
    appendix: Appendix | None = None
    explorer: Exploration | None = None


def run_study(settings: Settings, out: Path, cluster: str | None = None) -> Run:
    """A cluster is no setting, so that a study file from someone else cannot send data away."""
    check_folder(out)
    with at_most(settings.analysis.jobs), on_cluster(cluster), resumable(out):
        return _run(settings, out)


def _run(settings: Settings, out: Path) -> Run:
    analysis = override(_ANALYSIS, settings.analysis)
    models, jobs = [model_name(name) for name in analysis.model or []], analysis.jobs
    if analysis.shift and "mixed" not in (analysis.protocols or PROTOCOLS):
        raise InputError(
            "--shift compares new_subject with mixed, so --protocols must include mixed."
        )
    if "gru" in models[:1] and analysis.explain:
        require("nets", "The GRU's explorer")
    if analysis.shift:
        check_shift(models[0] if models else "auto")
    data = load_with(settings.data, settings.reading)
    result = evaluate(
        cut(data, settings.cutting),
        models,
        features=analysis.features or "auto",
        protocols=analysis.protocols,
        folds=analysis.folds,
        balance=analysis.balance,
        positive=analysis.positive,
        tune=bool(analysis.tune),
        epochs=analysis.epochs,
        learning_curve=bool(analysis.learning_curve),
        seed=analysis.seed or 0,
        jobs=jobs,
    )
    why = explain(result, jobs=jobs) if analysis.explain else None
    check = verify(why, jobs=jobs) if why else None
    explorer = explore(result) if why and can_explore(result) else None
    # The shift fits every fold again, which only the linear model does in no time.
    cheap = (
        why and "mixed" in result.scores and isinstance(result.model.estimator, LinearDiscriminant)
    )
    shift = (
        explanation_shift(result, jobs=jobs)
        if (cheap if analysis.shift is None else analysis.shift)
        else None
    )
    cutting = (
        settings.cutting
        if data.ready or settings.cutting.turns or uses_whole_clips(data)
        else override(_CUTTING, settings.cutting)
    )
    resolved = replace(settings, cutting=cutting, analysis=replace(analysis, jobs=None))
    return save_run(Run(result, why, check, shift, explorer=explorer), out, settings_toml(resolved))


def save_run(run: Run, out: Path, settings: str) -> Run:
    announce("Writing the report", 0, 1)
    page = report(
        run.result,
        run.why,
        run.check,
        shift=run.shift,
        explorer=run.explorer,
        appendix=run.appendix,
    )
    tables = run.appendix.tables if run.appendix else ()
    files: dict[str, str | bytes] = {
        REPORT: page.html,
        "predictions.csv": predictions_csv(run.result),
        "settings.toml": settings,
        MODEL_FILE: dump_model(final_model(run.result)),
        **network_files(run.result, run.explorer),
        **{f"{table.name}.csv": safe_csv(table.frame) for table in tables},
    }
    write_folder(out, files, page.summary)
    announce("Writing the report", 1, 1)
    return run


def settings_toml(settings: Settings) -> str:
    """Write a study file that repeats the run from any working folder."""
    reading = settings.reading
    if reading.spans:
        reading = replace(reading, spans=_absolute(reading.spans))
    if reading.layout and is_table(reading.layout):
        reading = replace(reading, layout=_absolute(reading.layout))
    options = vars(reading) | vars(settings.cutting) | vars(settings.analysis)
    given = {key: value for key, value in options.items() if value is not None}
    return tomli_w.dumps({"format": FORMAT, "data": _absolute(settings.data), **given})


def recipe_toml(recipe: str, data: Sequence[str], seed: int, tune: bool = False) -> str:
    return tomli_w.dumps(
        {
            "format": FORMAT,
            "recipe": recipe,
            "data": [*map(_absolute, data)],
            "seed": seed,
            "tune": tune,
        }
    )


def _absolute(data: str) -> str:
    return data if names_a_set(data) else str(Path(data).expanduser().resolve())
