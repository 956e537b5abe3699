"""What precedes any training: resolving the settings, cutting windows, and the audit."""

from dataclasses import replace
from pathlib import Path

from kinetrust.data.dataset import Dataset
from kinetrust.data.findings import Finding
from kinetrust.data.options import Cutting
from kinetrust.data.windows import Windows
from kinetrust.datasets.loading import load_with
from kinetrust.preprocessing.windowing import NoWindowsError, window
from kinetrust.reporting.data_summary import summarise_data, summarise_findings
from kinetrust.reporting.packing import Json
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.saving import replace_whole
from kinetrust.tasks.events import Events
from kinetrust.tasks.registry import choose_task
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task
from kinetrust.workflow.guesses import guessed_study, save_study
from kinetrust.workflow.settings import Settings, split_commas
from kinetrust.workflow.study_file import is_study_file, override, read_study_file
from kinetrust.workflow.unnamed_files import with_file_format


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


def cut(
    data: Dataset, cutting: Cutting, task: str | None = None, *, finds_events: bool = True
) -> Windows:
    if cutting.events and not finds_events:
        raise InputError("A federation classifies windows. Leave out --events.")
    events = None if task is None and finds_events else task == Events.name
    return window(
        data,
        length_s=cutting.window,
        overlap=cutting.overlap,
        boundaries=cutting.boundaries or "drop",
        whole=bool(cutting.whole),
        turns=bool(cutting.turns),
        amounts=None if task is None else task == Regression.name,
        events=cutting.events or events,
    )


def load_study(settings: Settings, *, on_workers: bool = False) -> Dataset:
    """A column that the analysis names is kept as metadata."""
    analysis, reading = settings.analysis, settings.reading
    named = split_commas([*(reading.metadata or ()), analysis.hold_out or ""])
    named += [*(analysis.covariates or ()), *(analysis.inputs or ())]
    reading = replace(reading, metadata=[*filter(None, named)] or None)
    return with_file_format(load_with(settings.data, reading, on_workers=on_workers), reading)


def inspect_data(settings: Settings, out: Path | None = None) -> tuple[Json, list[Path]]:
    """Give the `task`, `data` and `findings` of a run's summary, and the files written."""
    if out and out.suffix.casefold() not in (".html", ".toml"):
        raise InputError(f"--out names a page (.html) or a study file (.toml); got {out.name}.")
    data = load_study(settings)
    analysis, windows = settings.analysis, None
    task: Task | None = None
    try:
        windows = cut(data, settings.cutting, analysis.task)
        findings = windows.findings
    except NoWindowsError as error:
        findings = (*data.findings, Finding("no-windows", "critical", str(error)))
        task = Regression(data.origin.outcome) if data.label_kind == "amounts" else None
    if windows and any(windows.classes):
        try:
            order = analysis.order or ()
            task = choose_task(analysis.task or "auto", windows, analysis.positive, order)
        except InputError as error:
            findings = (*findings, Finding("task-unclear", "warning", str(error)))
    rate_hz = data[0].rate_hz if data.recordings else None
    summary = {
        "task": task and task.name,
        "data": summarise_data(data.audit, data.origin, windows, rate_hz, task=task),
        "findings": summarise_findings(findings),
    }
    if not out:
        return summary, []
    written = [save_study(guessed_study(settings, data, windows, task), out.with_suffix(".toml"))]
    if out.suffix.casefold() == ".html":
        from kinetrust.reporting.inspection_page import inspection_page

        written.insert(0, replace_whole(out, inspection_page(data, summary, task, written[0].name)))
    return summary, written
