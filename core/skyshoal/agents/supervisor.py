"""Starts and ends agents on one loop, and turns whatever they raise into a named failure."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Sequence
from heapq import heappush
from typing import Any

from skyshoal.agents.diagnosis import explain, where
from skyshoal.agents.loop import AgentFailed, Timer, VirtualLoop
from skyshoal.agents.watchdog import Watchdog
from skyshoal.backend import Context
from skyshoal.errors import BackendError
from skyshoal.json_values import to_json_value
from skyshoal.messages import NEVER


class Supervisor:
    def __init__(
        self, context: Context, vehicles: Sequence[int], release: Callable[[int, str], None]
    ) -> None:
        """`release(vehicle, why)` is called as an agent ends, before its tasks are cancelled."""
        self.loop = VirtualLoop()  # type: ignore[abstract]
        self.entries: dict[int, dict[str, Any]] = {vehicle: {} for vehicle in vehicles}
        """For the summary, by vehicle."""
        self._context, self._release = context, release
        self._mains: dict[int, asyncio.Task[Any]] = {}
        self._running = False
        self._outer_loop = asyncio._get_running_loop()  # a notebook has one
        self._outer_task: asyncio.Task[Any] | None = None
        self._watchdog: Watchdog | None = None

    @property
    def finished(self) -> bool:
        return len(self.loop.ended) == len(self.entries)

    def start(self) -> None:
        # From Python 3.14 a thread has one current task, whatever its loop.
        if self._outer_loop and (task := asyncio.current_task()):
            asyncio.tasks._leave_task(self._outer_loop, task)
            self._outer_task = task
        self._watchdog = Watchdog(
            self._context.plan.clock.patience,
            lambda: (self.loop.now, self.loop.owner) if self._running else None,
        )

    def close(self) -> None:
        self.loop.closed = True
        if self._outer_task:
            asyncio.tasks._enter_task(self._outer_task.get_loop(), self._outer_task)
        for tasks in self.loop.tasks.values():
            for task in list(tasks):
                with contextlib.suppress(Exception):
                    task.get_coro().close()
        if self._watchdog:
            self._watchdog.close()

    def guarded(self, work: Callable[..., None], *args: Any) -> None:
        """Every call that can reach agents' code goes through here."""
        asyncio._set_running_loop(self.loop)
        self._running = True
        try:
            work(*args)
        except AgentFailed as failure:
            raise self._failure(failure.vehicle, failure.error) from None
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            raise self._failure(self.loop.owner, error) from None
        finally:
            self._running = False
            asyncio._set_running_loop(self._outer_loop)

    def call_at(self, time_ns: int, vehicle: int, callback: Callable[..., Any], *args: Any) -> None:
        """Calls back as that vehicle's code, if its agent is hosted here and has not ended."""
        if vehicle in self.entries:
            # Ahead of the agent's own timers at that instant, whenever the frame came in.
            order = next(self.loop.order) - NEVER
            timer = Timer(callback, args, vehicle)
            heappush(self.loop.timers, (max(time_ns, self.loop.now), order, timer))

    def launch(
        self, vehicle: int, agent: Callable[[Any], Coroutine[Any, Any, Any]], me: object
    ) -> None:
        task = self._mains[vehicle] = self.loop.create_task(agent(me))
        task.add_done_callback(self._returned)

    def end(self, vehicle: int, why: str = "") -> None:
        loop = self.loop
        if vehicle in loop.ended:
            return
        loop.owner = vehicle
        loop.ended.add(vehicle)
        if why:
            self.entries[vehicle]["ended"] = why
            self._context.notes.logs.append((loop.now, vehicle, "INFO", f"agent stopped: {why}"))
        self._release(vehicle, why)
        for task in list(loop.tasks[vehicle]):
            task.cancel()
        loop.drain()
        loop.raise_unnoticed(vehicle)
        if self.finished:
            loop.limit = min(loop.limit, loop.now + 1)

    def end_all(self) -> None:
        for vehicle in self.entries:
            self.guarded(self.end, vehicle)

    def waiting(self) -> list[str]:
        """Where the first few unfinished agents stand."""
        unfinished = [vehicle for vehicle in sorted(self._mains) if vehicle not in self.loop.ended]
        return [f"vehicle {v} waits at {where(self._mains[v])}" for v in unfinished[:10]]

    def _returned(self, task: asyncio.Task[Any]) -> None:
        vehicle = self.loop.owner
        if vehicle not in self.loop.ended or not task.cancelled():
            result = task.result()
            try:
                self.entries[vehicle]["result"] = to_json_value(result)
            except TypeError as error:
                raise TypeError(f"its result cannot go into summary.json: {error}") from None
        self.end(vehicle)

    def _failure(self, vehicle: int, error: BaseException) -> BackendError:
        main, patience = self._mains.get(vehicle), self._context.plan.clock.patience
        return BackendError(explain(vehicle, self.loop.time(), error, main, patience))
