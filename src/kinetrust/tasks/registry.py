"""The tasks by name, and the one that some labels call for."""

from collections.abc import Sequence
from dataclasses import replace

from kinetrust.data.windows import Windows
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.events import Events
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task

TASKS: dict[str, Task] = {
    task.name: task for task in [Classification(), Regression(), Ordinal(), Events()]
}


def usual_task(windows: Windows) -> str:
    """Name the task that the labels call for, or ask where they may be either."""
    if windows.events:
        return Events.name
    if windows.label_kind != "doubtful":
        return (Regression if windows.label_kind == "amounts" else Classification).name
    column = windows.origin.column
    raise InputError(
        f"The labels of {windows.origin.title}{f' (`{column}`)' * bool(column)} are the numbers "
        f"{listing(windows.classes, most=7)}{', one a person' * windows.one_label_each}. Are they "
        "amounts, grades in order, or the codes of classes? Say --task regression, --task ordinal "
        "or --task classification."
    )


def choose_task(
    task: str | Task,
    windows: Windows,
    positive: str | None = None,
    order: Sequence[str] = (),
    false_alarms: float | None = None,
) -> Task:
    if windows.events and task in ("auto", Events.name) and positive == windows.events.label:
        positive = None
    if task == "auto":
        named = Ordinal.name if order else None if positive is None else Classification.name
        task = named or usual_task(windows)
    if not isinstance(task, Task):
        if task not in TASKS:
            raise InputError(f"task must be {listing(TASKS, last='or')}; got {task!r}.")
        task = TASKS[task]
    if positive is not None:
        if not isinstance(task, Classification):
            raise InputError(f"positive names one of two classes, and the task is {task.name}.")
        task = replace(task, positive=positive)
    if order:
        if not isinstance(task, Ordinal):
            raise InputError(f"--order lists grades, and the task is {task.name}.")
        task = replace(task, order=tuple(name.strip() for name in order))
    if false_alarms is not None:
        if not isinstance(task, Events):
            raise InputError(
                f"--false-alarms is for events, and the task is {task.name}. Name the class to "
                "find with --events."
            )
        task = replace(task, false_alarms=false_alarms)
    return task.prepare(windows)
