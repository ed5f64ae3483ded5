"""The bundled tasks."""

from collections.abc import Mapping
from typing import Any

from skyshoal.errors import ScenarioError, suggest
from skyshoal_learn.task import Task
from skyshoal_learn.tasks.connect import Connect
from skyshoal_learn.tasks.navigate import Navigate

TASKS: dict[str, type[Task]] = {"navigate": Navigate, "connect": Connect}


def make_task(task: str | Task | type[Task], options: Mapping[str, Any]) -> Task:
    if isinstance(task, Task):
        if options:
            raise TypeError(f"{min(options)}: give the task's own keywords to its constructor")
        return task
    if isinstance(task, str):
        if task not in TASKS:
            raise ScenarioError(f"no task {task!r}. {suggest(task, TASKS)}")
        task = TASKS[task]
    return task(**options)
