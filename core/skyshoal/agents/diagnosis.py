"""Says what went wrong with an agent, in terms of the user's own code."""

import asyncio
import linecache
from typing import Any

from skyshoal.agents.loop import Blocked
from skyshoal.scenario.agents import is_users, user_traceback


def explain(
    vehicle: int, time: float, error: BaseException, main: asyncio.Task[Any] | None, patience: float
) -> str:
    who, when = f"the agent of vehicle {vehicle}", f"at t = {time:.3f} s"
    if not isinstance(error, Blocked):
        return f"{who} failed {when}:\n{user_traceback(error)}"
    why = str(error) or (
        f"it ran for {patience:g} s without an await. Use `await asyncio.sleep`, never "
        "`time.sleep`, and raise `clock.patience` for long computations"
    )
    place = user_traceback(error).rpartition("\n")[0] or where(main)
    return f"{who} blocks the loop {when}: {why}.\n{place}"


def where(task: asyncio.Task[Any] | None) -> str:
    """The innermost line of the user's own code at which a task is suspended."""
    place = "its start"
    waiting: Any = task and task.get_coro()
    while frame := getattr(waiting, "cr_frame", None):
        file, line = frame.f_code.co_filename, frame.f_lineno
        if is_users(file):
            place = f"{file}:{line}: {linecache.getline(file, line).strip()}"
        waiting = waiting.cr_await
    return place
