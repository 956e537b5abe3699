"""What precedes any training: resolving the settings, cutting windows, and the audit."""

from pathlib import Path

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.options import Cutting
from kinetrust.data.windows import Windows
from kinetrust.datasets.loading import load_with
from kinetrust.preprocessing.windowing import NoWindowsError, window
from kinetrust.reporting.summary import Json, summarise_data, summarise_findings
from kinetrust.runtime.errors import InputError
from kinetrust.tasks.registry import choose_task
from kinetrust.tasks.regression import Regression
from kinetrust.workflow.settings import Settings
from kinetrust.workflow.study_file import is_study_file, override, read_study_file


def resolve(given: Settings) -> Settings:
    """Where the data is a study file, take its settings, with the given options on top."""
    if not is_study_file(given.data):
        return given
    study = read_study_file(Path(given.data))
    return Settings(
        study.data,
        override(study.reading, given.reading),
        override(study.cutting, given.cutting),
        override(study.analysis, given.analysis),
    )


def cut(data: Dataset, cutting: Cutting, task: str | None = None) -> Windows:
    return window(
        data,
        length_s=cutting.window,
        overlap=cutting.overlap,
        boundaries=cutting.boundaries or "drop",
        turns=bool(cutting.turns),
        amounts=None if task is None else task == Regression.name,
    )


def inspect_data(settings: Settings) -> Json:
    """Give the `task`, `data` and `findings` of a run's summary, even where no window fits."""
    data = load_with(settings.data, settings.reading)
    analysis, windows, task = settings.analysis, None, None
    try:
        windows = cut(data, settings.cutting, analysis.task)
        findings = windows.findings
    except NoWindowsError as error:
        findings = (*data.findings, Finding("no-windows", "critical", str(error)))
        task = Regression(data.origin.outcome) if data.label_kind == "amounts" else None
    if windows and any(windows.classes):
        try:
            order = ",".join(analysis.order).split(",") if analysis.order else ()
            task = choose_task(analysis.task or "auto", windows, analysis.positive, order)
        except InputError as error:
            findings = (*findings, Finding("task-unclear", "warning", str(error)))
    rate_hz = data[0].rate_hz if data.recordings else None
    return {
        "task": task and task.name,
        "data": summarise_data(data.audit, data.origin, windows, rate_hz, task=task),
        "findings": summarise_findings(findings),
    }
