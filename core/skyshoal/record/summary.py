"""Puts a run's summary together once everything has stopped, and completes its folder."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from skyshoal.backend import Block
from skyshoal.errors import ScenarioError
from skyshoal.kernel.clock import Clock
from skyshoal.messages import SECOND
from skyshoal.record.folder import (
    Unwritable,
    check_room,
    encode_summary,
    write_scenario,
    write_summary,
)
from skyshoal.record.recorder import Recorder
from skyshoal.record.result import Result


class Ending(NamedTuple):
    status: str
    error: str = ""
    deadlocked: bool = False


class UnrecordedResult(Result):
    """The summary of a run that kept no folder."""

    @cached_property
    def scenario(self) -> dict[str, Any]:
        raise _not_recorded()

    def blocks(self, *topics: str) -> Iterator[Block]:
        raise _not_recorded()

    def __repr__(self) -> str:
        return f"<Result {self.status}, {self.sim_time:g} s, not recorded>"


def conclude(
    recorder: Recorder, clock: Clock | None, ending: Ending, wall_time: float
) -> tuple[Result, OSError | None]:
    """The result, and the error if its folder could not be written."""
    run, now = recorder.context.run, clock.now if clock else 0
    error = "\n  ".join([ending.error, *recorder.waiting]) if ending.deadlocked else ending.error
    summary: dict[str, Any] = {
        "status": ending.status,
        **({"error": error} if error else {}),
        "sim_time": now / SECOND,
        "wall_time": wall_time,
        "reproducible": bool(clock) and not recorder.not_reproducible,
        **({"not_reproducible": why} if (why := recorder.not_reproducible) else {}),
        **({"lag": lag} if clock and (lag := clock.pacer.summary()) else {}),
        **recorder.summary(now),
    }
    if recorder.file is None:
        return UnrecordedResult(run.folder, msgspec.json.decode(encode_summary(summary))), None
    unwritable = recorder.file.unwritable
    try:
        if unwritable:
            summary |= _failed(error, unwritable)
        elif error:
            check_room(run.folder)
        if recorder.live_events:
            write_scenario(run, recorder.live_events)
        write_summary(run.folder, summary)
    except Unwritable as problem:
        unwritable = unwritable or problem
        summary |= _failed(error, unwritable)
    result = Result(run.folder, msgspec.json.decode(encode_summary(summary)))
    return result, unwritable.error if unwritable else None


def _failed(error: str, unwritable: Unwritable) -> dict[str, Any]:
    both = error if str(unwritable) in error else f"{error}\n{unwritable}".strip()
    return {"status": "failed", "error": both}


def _not_recorded() -> ScenarioError:
    return ScenarioError("this run has only a summary. For its tables, drop `record=False`.")
