"""The tasks by name, and the one that some labels call for."""

from dataclasses import replace

from kinetrust.data.windows import Windows
from kinetrust.runtime.errors import InputError
from kinetrust.runtime.text import listing
from kinetrust.tasks.amounts import holds_amounts
from kinetrust.tasks.classification import Classification
from kinetrust.tasks.ordinal import Ordinal
from kinetrust.tasks.regression import Regression
from kinetrust.tasks.task import Task

TASKS: dict[str, Task] = {task.name: task for task in [Classification(), Regression(), Ordinal()]}


def choose_task(task: str | Task, windows: Windows, positive: str | None = None) -> Task:
    if task == "auto":
        task = (Regression if positive is None and holds_amounts(windows) else Classification).name
    if not isinstance(task, Task):
        if task not in TASKS:
            raise InputError(f"task must be {listing(TASKS, last='or')}; got {task!r}.")
        task = TASKS[task]
    if positive is not None:
        if not isinstance(task, Classification):
            raise InputError(f"positive names one of two classes, and the task is {task.name}.")
        task = replace(task, positive=positive)
    return task.prepare(windows)
