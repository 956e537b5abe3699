"""A study file with every guess filled in, for the user to correct."""

from pathlib import Path

import tomli_w

from kinetrust.data.dataset import Dataset
from kinetrust.data.layouts import LAYOUTS
from kinetrust.data.modality import Cut
from kinetrust.data.windows import Windows
from kinetrust.preprocessing.windowing import usual_overlap
from kinetrust.runtime.saving import numbered, replace_whole
from kinetrust.runtime.text import listing
from kinetrust.tasks.events import Events
from kinetrust.tasks.task import Task
from kinetrust.workflow.repeating import given_options, settings_toml
from kinetrust.workflow.settings import Settings

_ROLES = ("subject", "label", "time", "recording")
_MOST_COLUMNS = 200


def guessed_study(
    settings: Settings, data: Dataset, windows: Windows | None, task: Task | None
) -> str:
    """A guess that differs between files stays a comment, since one value would misread some."""
    guesses = _reading(data) | _analysis(windows, task)
    given = given_options(settings)
    lines = ["# As you gave it.", settings_toml(settings), "# Guessed. Correct whatever is wrong."]
    for option, values in guesses.items():
        known = sorted((value for value in values if value != ""), key=str)
        if option in given or not known:
            continue
        line = tomli_w.dumps({option: known[0]}).strip()
        seen = listing([*known, *["none"] * ("" in values)])
        lines.append(line if len(values) == 1 else _comment(f"{line}  (the files differ: {seen})"))
    if data.columns:
        lines += ["", "# What each column was taken for. `channels` or `ignore` changes it."]
        uses = list(data.columns.items())[:_MOST_COLUMNS]
        lines += [_comment(f"  {name}: {use}") for name, use in uses]
    return "\n".join([*lines, ""])


def _comment(text: str) -> str:
    """A column's name may hold a control character, which TOML forbids."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _reading(data: Dataset) -> dict[str, set[object]]:
    # A public set has its own reader, which takes none of these.
    if data.origin.credit or data.origin.simulated:
        return {}
    guesses: dict[str, set[object]] = {
        role: {name for name, use in data.columns.items() if use.role == role} for role in _ROLES
    }
    if data.recordings:
        guesses["rate"] = {data[0].rate_hz}
        if (layout := data[0].layout) and layout == LAYOUTS.get(layout.name):
            guesses["layout"] = {layout.name}
    return guesses | {option: {*values} for option, values in data.guesses.items()}


def _analysis(windows: Windows | None, task: Task | None) -> dict[str, set[object]]:
    guesses: dict[str, object] = {}
    if windows and windows.cut is Cut.SLIDING and windows.length_s and windows.audited.measured_hz:
        guesses |= {
            "window": round(windows.length_s, 4),
            "overlap": round(usual_overlap(windows), 4),
        }
    if task:
        option = "events" if isinstance(task, Events) else "positive"
        guesses |= {"task": task.name, option: task.positive or ""}
    return {option: {value} for option, value in guesses.items()}


def save_study(text: str, path: Path) -> Path:
    """A file that is there may hold the user's corrections, so a new one gets another name."""
    names = numbered(str(path.with_suffix("")), path.suffix)
    free = next(
        p for p in names if not p.exists() or (p.is_file() and p.read_bytes() == text.encode())
    )
    return replace_whole(free, text)
