"""Starts and ends agents on one loop, and turns whatever they raise into a named failure."""

import asyncio
import contextlib
import contextvars
import ctypes
import re
import sys
from collections.abc import Callable, Coroutine, Sequence
from heapq import heappop, heappush
from threading import get_ident
from typing import Any

from skyshoal.agents.diagnosis import explain, where
from skyshoal.agents.generators import Generators
from skyshoal.agents.loop import AgentFailed, Blocked, Entry, Timer, VirtualLoop
from skyshoal.agents.watchdog import Watchdog
from skyshoal.asyncio_private import enter_task, leave_task, running_loop, set_running_loop
from skyshoal.backend import Context
from skyshoal.errors import BackendError
from skyshoal.json_values import to_json_value
from skyshoal.messages import NEVER
from skyshoal.process import seed_global_generators
from skyshoal.scenario.modules import UserModules

_MOST_OVERTIME_TIMERS = 1000
_MOST_CANCELLATIONS = 3
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")


class Supervisor:
    def __init__(
        self,
        context: Context,
        vehicles: Sequence[int],
        release: Callable[[int, str], None],
        modules: UserModules,
    ) -> None:
        """`release(vehicle, why)` is called as an agent ends, before its tasks are cancelled."""
        loop = self.loop = VirtualLoop()  # type: ignore[abstract]
        self.returned: dict[int, Any] = {}
        """What each agent returned, before it was turned into JSON."""
        self.entries: dict[int, dict[str, Any]] = {vehicle: {} for vehicle in vehicles}
        """For the summary, by vehicle."""
        self.skip_command: Callable[[int], bool] = lambda vehicle: False
        """Lets the command that an ended agent awaits return. Says whether there was one."""
        self._context, self._release, self._modules = context, release, modules
        self._mains: dict[int, asyncio.Task[Any]] = {}
        self._generators = Generators(loop)
        self._hooks = self._generators.started, self._generators.dropped
        self._variables = contextvars.Context()
        """Agents see none of the caller's context variables, as they would not in a worker."""
        self._windows = 0
        self._watchdog = Watchdog(
            context.plan.clock.patience,
            lambda: loop.owner and (self._windows, loop.now, loop.owner),
        )
        modules.monitor.vehicle = lambda: loop.owner
        modules.monitor.on_report = context.not_reproducible

    @property
    def finished(self) -> bool:
        return len(self.loop.ended) == len(self.entries)

    def start(self) -> None:
        seed_global_generators(self._context.seed("global generators"))
        self._watchdog.start()

    def close(self) -> None:
        """After a failure, agents' `finally` blocks still run, and their errors add nothing."""
        loop = self.loop
        loop.ended.update(self.entries)
        try:
            for vehicle in [vehicle for vehicle, tasks in loop.tasks.items() if tasks]:
                with contextlib.suppress(BackendError):
                    self.guarded(self._wind_down, vehicle)
        finally:
            for vehicle in list(loop.tasks):
                self._abandon(vehicle)
            loop.closed = True
            self._modules.flush_files()
            self._generators.close()
            self._watchdog.close()

    def guarded(self, work: Callable[..., None], *args: Any) -> None:
        """Every call that can reach agents' code goes through here.

        What belongs to the process or the thread is the agents' for this long, and no longer.
        """
        outer_loop = running_loop()  # a notebook has one
        # From Python 3.14 a thread has one current task, whatever its loop.
        if outer_task := outer_loop and asyncio.current_task(outer_loop):
            leave_task(outer_loop, outer_task)
        outer_hooks, outer_trace = sys.get_asyncgen_hooks(), sys.gettrace()
        try:
            with self._modules:
                set_running_loop(self.loop)
                sys.set_asyncgen_hooks(*self._hooks)
                self._windows += 1
                self._watchdog.thread = get_ident()
                try:
                    self._variables.run(work, *args)
                finally:
                    self._watchdog.thread = None
        except AgentFailed as failure:
            raise self._failure(failure.vehicle, failure.error) from None
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if isinstance(error, Blocked):
                sys.settrace(outer_trace)  # the watchdog may have set its own
            raise self._failure(self.loop.owner, error) from None
        finally:
            sys.set_asyncgen_hooks(*outer_hooks)
            set_running_loop(outer_loop)
            if outer_task:
                enter_task(outer_task.get_loop(), outer_task)
        if len(self._variables):
            self._modules.monitor.give_reason(
                "a library sets a context variable in a packet callback, where other vehicles see "
                "it. Add `import contextvars` to the agent's file to give each callback its own"
            )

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
        if not self._mains and len(self._context.plan.vehicles) > 1:
            self._modules.watch_globals()
        self.loop.isolates_callbacks = self._modules.monitor.uses_context_variables
        task = self._mains[vehicle] = self.loop.create_task(agent(me))
        task.add_done_callback(self._returned)

    def end(self, vehicle: int, why: str = "") -> None:
        loop = self.loop
        if vehicle in loop.ended:
            return
        loop.owner = vehicle
        if not loop.ended:  # the others may yet undo what they have changed
            self._modules.monitor.check_globals()
        loop.ended.add(vehicle)
        if why:
            self.entries[vehicle]["ended"] = why
            self._context.notes.logs.append((loop.now, vehicle, "INFO", f"agent stopped: {why}"))
        self._release(vehicle, why)
        self._wind_down(vehicle)
        loop.raise_unnoticed(vehicle)
        if self.finished:
            loop.limit = min(loop.limit, loop.now + 1)

    def end_all(self) -> None:
        if late := sorted(self.entries.keys() - self._mains.keys() - self.loop.ended):
            text = (
                f"the run ended before {len(late)} of the agents had started, so they have no "
                "result. Each starts at its own moment within the first 0.1 s"
            )
            self._warn(0, text)
        for vehicle in late:
            self.entries[vehicle]["ended"] = "the run ended before it started"
        for vehicle in self.entries:
            self.guarded(self.end, vehicle)
        self._modules.monitor.check_globals()

    def waiting(self) -> list[str]:
        """Where the first few unfinished agents stand."""
        unfinished = [vehicle for vehicle in sorted(self._mains) if vehicle not in self.loop.ended]
        return [f"vehicle {v} waits at {where(self._mains[v])}" for v in unfinished[:10]]

    def _wind_down(self, vehicle: int) -> None:
        """Cancels an agent's tasks, and runs their clean-up to its end in no simulated time."""
        loop, tasks = self.loop, self.loop.tasks[vehicle]
        outer = loop.overtime, loop.overtime_ns
        loop.overtime = []
        try:
            for attempt in range(_MOST_CANCELLATIONS):
                loop.owner = vehicle
                for task in list(tasks):
                    task.cancel()
                self._run_overtime(vehicle, loop.overtime)
                if not tasks and self._generators.close_those_of(vehicle):
                    self._run_overtime(vehicle, loop.overtime)
                if not tasks:
                    return
                if attempt == 0:
                    self._warn(vehicle, self._why_unfinished(vehicle))
            self._abandon(vehicle)
        finally:
            loop.overtime, loop.overtime_ns = outer

    def _run_overtime(self, vehicle: int, timers: list[Entry]) -> None:
        loop = self.loop
        for _ in range(_MOST_OVERTIME_TIMERS):
            loop.drain()
            loop.owner = vehicle
            if not loop.tasks[vehicle]:
                return
            if self.skip_command(vehicle):
                self._warn(vehicle, "it had ended, so the command that it awaited was not obeyed")
            elif timers:
                due_ns, _, timer = heappop(timers)
                if not timer.cancelled():
                    loop.overtime_ns = due_ns - loop.now
                    loop.ready.append(timer)
            else:
                return
        loop.drain()

    def _why_unfinished(self, vehicle: int) -> str:
        place = where(next(iter(self.loop.tasks[vehicle])))
        return (
            f"its agent did not end when cancelled, and waits at {place}. Let "
            "`asyncio.CancelledError` pass: a bare `except` swallows it"
        )

    def _warn(self, vehicle: int, text: str) -> None:
        line = self.loop.now, vehicle, "WARNING", text
        if line not in self._context.notes.logs[-2:]:
            self._context.notes.logs.append(line)

    def _abandon(self, vehicle: int) -> None:
        """Python closes a coroutine as it frees it, and one that swallows that spins for ever."""
        for task in self.loop.tasks.pop(vehicle, ()):
            if not task.done():
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(task.get_coro()))

    def _returned(self, task: asyncio.Task[Any]) -> None:
        vehicle = self.loop.owner
        if vehicle not in self.loop.ended or not task.cancelled():
            result = task.result()
            try:
                self.entries[vehicle]["result"] = to_json_value(result)
            except TypeError as error:
                raise TypeError(f"its result cannot go into summary.json: {error}") from None
            self.returned[vehicle] = result
            if _ADDRESS.search(str(self.entries[vehicle]["result"])):
                self._modules.monitor.give_reason(
                    "an agent's result holds an object's address. Give its class a `__repr__`"
                )
        self.end(vehicle)

    def _failure(self, vehicle: int, error: BaseException) -> BackendError:
        main, patience = self._mains.get(vehicle), self._context.plan.clock.patience
        return BackendError(explain(vehicle, self.loop.time(), error, main, patience))
