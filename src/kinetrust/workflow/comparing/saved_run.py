"""What a comparison needs of one run, from its folder or from an `Evaluation`."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from kinetrust.data.findings import Finding
from kinetrust.reporting.packing import Json
from kinetrust.reporting.safe_csv import plain_text
from kinetrust.reporting.summary import FORMAT, summarise
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import duration, listing, rate
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.events import Events
from kinetrust.tasks.levels import Level
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.registry import TASKS
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task
from kinetrust.validation.evaluation import GUESSING, Evaluation
from kinetrust.validation.external import EXTERNAL
from kinetrust.validation.protocols import NEW_SUBJECT
from kinetrust.workflow.folder import PREDICTIONS, SETTINGS, SUMMARY

_UNIT_KEYS = {"recording": ["subject", "recording"], "person": ["subject"]}
# The summary holds the value that these came to, whether or not they were given.
_SETTLED = ("format", "task", "model", "features", "window", "overlap", "rate", "folds", "seed")
# Earlier versions wrote some defaults out.
_DEFAULTS = {"boundaries": "drop", "explain": True, "learning_curve": False, "tune": False}


@dataclass(frozen=True, eq=False)
class SavedRun:
    """A run's test on new people.

    Attributes
    ----------
    windows
        Each one's `subject`, `recording`, `label` and `predicted`, which are numbers for amounts
        and grades; its `middle` in seconds; and for classes, the `confidence`.
    answers
        Where the label belongs to the person, the class that each was given.
    events
        By `subject`: the `count` of events, those `found`, the `false_alarms` and the `hours`.
    """

    name: str
    task: Task
    level: Level
    windows: pl.DataFrame
    window_s: float
    classes: tuple[str, ...]
    n_folds: int
    settings: Mapping[str, str]
    findings: tuple[Finding, ...]
    answers: Mapping[str, str | None]
    events: pl.DataFrame

    @property
    def beats_guessing(self) -> bool:
        return all(finding.code != GUESSING for finding in self.findings)

    def distinct(self, column: str) -> set[str]:
        return set(self.windows[column].unique())

    def where(self, column: str, kept: set[str]) -> "SavedRun":
        return replace(self, windows=self.windows.filter(pl.col(column).is_in(list(kept))))

    def has_one_label_each(self, level: Level) -> bool:
        return level == "window" or _one_label_each(self.windows, level)

    def units(self, level: Level) -> pl.DataFrame:
        """Give the `subject`, `label` and `predicted` of each window, recording or person."""
        if level == "window":
            return self.windows
        keys = _UNIT_KEYS[level]
        if isinstance(self.task, Regression):
            means = pl.col("label").first(), pl.col("predicted").mean()
            return self.windows.group_by(keys, maintain_order=True).agg(means)
        if level == "person" and self.answers:
            given = pl.col("subject").replace_strict(self.answers, return_dtype=pl.String)
            return self.windows.unique(keys, maintain_order=True).with_columns(predicted=given)
        # Only the chosen class's probability was kept, so the others share the rest equally.
        sure = pl.col("confidence")
        lead = (sure - (1 - sure) / max(len(self.classes) - 1, 1)).clip(1e-6).fill_null(0)
        votes = self.windows.group_by(*keys, "label", "predicted").agg(vote=lead.sum())
        return votes.sort("vote", "predicted").unique(keys, keep="last")


def read_run(folder: Path, name: str) -> SavedRun:
    if lacking := [file for file in (SUMMARY, PREDICTIONS) if not (folder / file).is_file()]:
        cause = f"it has no {listing(lacking, last='or')}" if folder.is_dir() else "it is no folder"
        raise InputError(
            f"{folder} is not a run that can be compared: {cause}. Give the folders that "
            "`kinetrust run` or `score` wrote."
        )
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        if summary["format"] > FORMAT:
            raise InputError(f"{folder} holds a run of a newer Kinetrust. Upgrade to compare it.")
        settings = folder / SETTINGS
        given = tomllib.loads(settings.read_text("utf-8")) if settings.exists() else {}
        table = pl.read_csv((folder / PREDICTIONS).read_bytes(), infer_schema=False)
        return _saved_run(name, summary, plain_text(table), given)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise InputError(
            f"The files of the run {folder} are damaged or were edited ({cause}). Run it again."
        ) from None


def run_of(result: Evaluation, name: str) -> SavedRun:
    summary = summarise(result, None, None, None)
    return _saved_run(name, summary, result.table("predictions").cast(pl.String), {})


def _saved_run(name: str, summary: Json, table: pl.DataFrame, given: Json) -> SavedRun:
    test = next((p for p in (NEW_SUBJECT, EXTERNAL) if p.name in summary["scores"]), None)
    if test is None:
        raise InputError(f"{name} was not tested on new people, so it has nobody to pair.")
    task, scores, data = _task(name, summary), summary["scores"][test.name], summary["data"]
    table = table.filter(pl.col("protocol") == test.name)
    if len(table) != scores["windows"]:
        raise ValueError(f"{len(table):,} of its {scores['windows']:,} predictions are there")
    window_s, classes = data.get("window_s", 0), tuple(summary["model"]["classes"])
    windows = _windows(table, task, window_s)
    (events,) = summary.get("events", {"": {"by_subject": {}}}).values()
    return SavedRun(
        name=name,
        task=task,
        # Runs that name no level scored windows, also where each person had one label.
        level=summary.get("level", "person" if _one_label_each(windows, "person") else "window"),
        windows=windows,
        window_s=window_s,
        classes=classes,
        n_folds=scores["folds"],
        settings=_settings(summary, given) | {"test": test.title, "folds": str(scores["folds"])},
        findings=tuple(Finding(**finding) for finding in summary["findings"]),
        answers=scores.get("predicted_by_subject", {}),
        events=pl.DataFrame([{"subject": k, **v} for k, v in events["by_subject"].items()]),
    )


def _task(name: str, summary: Json) -> Task:
    kind = summary.get("task", Classification.name)
    if kind not in TASKS:
        raise InputError(f"{name} has the task {kind}, and only {listing(TASKS)} can be compared.")
    if kind == Events.name:
        return Events(positive=summary["model"]["positive"])
    if kind == Classification.name:
        return Classification()
    amount = summary["data"]["amount"]
    if kind == Ordinal.name:
        return Ordinal(amount["name"], amount["unit"], grades=amount["grades"])
    return Regression(amount["name"], amount["unit"])


def _windows(table: pl.DataFrame, task: Task, window_s: float) -> pl.DataFrame:
    names = pl.col("subject", "recording").fill_null("")
    start = (pl.col("start_s") if "start_s" in table.columns else pl.lit(0)).cast(float)
    label, predicted = pl.col("label"), pl.col("predicted")
    if isinstance(task, Ordinal):
        numbers = {name: str(number) for name, number in task.grades.items()}
        label, predicted = label.replace(numbers), pl.col("estimate").alias("predicted")
    if isinstance(task, Regression):
        label, predicted = label.cast(float), predicted.cast(float)
    confidence = pl.col("^confidence$").cast(float)
    windows = table.select(
        names, (start + window_s / 2).alias("middle"), label, predicted, confidence
    )
    if windows["label"].has_nulls() or windows["predicted"].has_nulls():
        raise ValueError("some predictions are empty")
    return windows


def _one_label_each(windows: pl.DataFrame, level: Level) -> bool:
    keys = _UNIT_KEYS[level]
    return windows.n_unique([*keys, "label"]) == windows.n_unique(keys)


def _settings(summary: Json, given: Json) -> dict[str, str]:
    model, data = summary["model"], summary["data"]
    settled = {
        "model": model["name"],
        "features": model["feature_set"],
        "window": data.get("window_s") and duration(data["window_s"]),
        "overlap": data.get("overlap"),
        "rate": data.get("rate_hz") and rate(data["rate_hz"]),
        "data": data["name"],
        "seed": model["seed"],
        "version": summary["kinetrust"],
    }
    options = {
        key.replace("_", "-"): value
        for key, value in given.items()
        if key not in _SETTLED and value != _DEFAULTS.get(key)
    }
    return {key: _shown(value) for key, value in (settled | options).items() if value is not None}


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)
