"""Every use of asyncio's private names. Check this file against each new version of Python."""

import asyncio
from asyncio.tasks import _enter_task as enter_task
from asyncio.tasks import _leave_task as leave_task
from collections.abc import Callable, Iterable
from typing import Any

__all__ = ["enter_task", "leave_task"]

running_loop = asyncio._get_running_loop
set_running_loop = asyncio._set_running_loop


class FutureLike:
    """A base for what a task may wait on, though it is no `Future`."""

    _asyncio_future_blocking = True


def accept_awaited(future: "asyncio.Future[Any]") -> None:
    """Does what a task does with the future that its coroutine has yielded."""
    future._asyncio_future_blocking = False


def has_unseen_exception(future: "asyncio.Future[Any]") -> bool:
    return future._log_traceback


def allow_unfinished(task: "asyncio.Task[Any]") -> None:
    """Keeps asyncio from complaining if the task is destroyed before it is done."""
    task._log_destroy_pending = False  # type: ignore[attr-defined]


def gathered(future: object) -> "list[asyncio.Future[Any]]":
    """What a future from `asyncio.gather` waits for."""
    return getattr(future, "_children", [])


def replace_sets(make: Callable[[Iterable[Any]], set[Any]]) -> None:
    """Has `wait` and `as_completed` call `make` in place of `set`."""
    vars(asyncio.tasks)["set"] = make
