"""An asyncio event loop whose clock is the scenario's, and that knows whose code is running."""

import asyncio
import contextvars
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from heapq import heapify, heappop, heappush, heapreplace
from itertools import count
from operator import call
from typing import Any

from skyshoal import asyncio_private
from skyshoal.agents.tasks import Future, OrderedSet, Task
from skyshoal.messages import NEVER, SECOND

_OWNER = contextvars.ContextVar("vehicle", default=0)
_MOST_TURNS_AN_INSTANT = 1_000_000
_SLEEP = asyncio.sleep.__code__
_EAGER_FACTORY = getattr(asyncio, "eager_task_factory", None)  # from Python 3.12


class AgentFailed(BaseException):
    """Carries an agent's exception out of the loop. Agents' own handlers never see it."""

    def __init__(self, vehicle: int, error: BaseException) -> None:
        self.vehicle, self.error = vehicle, error


class Blocked(SystemExit):
    """An agent keeps time from passing. A `SystemExit`, because asyncio lets those through."""


class Timer:
    """A scheduled call."""

    __slots__ = ("args", "callback", "context", "due_ns", "owner", "period_ns", "round")
    due_ns: int

    def __init__(
        self,
        callback: Callable[..., Any],
        args: tuple[Any, ...],
        owner: int,
        context: contextvars.Context | None = None,
        period_ns: int = 0,
    ) -> None:
        self.callback: Callable[..., Any] | None = callback
        self.args, self.owner, self.context, self.period_ns = args, owner, context, period_ns
        self.round: deque[Entry] | None = None
        """Timers of one period fire in turn, so they queue, and only the first is in the heap."""

    def cancel(self) -> None:
        self.callback, self.args = None, ()

    def cancelled(self) -> bool:
        return self.callback is None

    def when(self) -> float:
        return self.due_ns / SECOND


Entry = tuple[int, int, Timer]


class VirtualLoop(asyncio.AbstractEventLoop):
    """After every timer and every packet, whatever became ready runs before anything else.

    So the order in which one agent's code runs never depends on who shares its process.
    """

    def __init__(self) -> None:
        self.now = 0
        self.limit = 0
        """Where the window ends. Code that runs in it may bring this nearer."""
        self.owner = 0
        """The vehicle whose code is running."""
        self.ended: set[int] = set()
        self.ready: deque[Timer] = deque()
        self.timers: list[Entry] = [(NEVER, 0, Timer(int, (), 0))]
        self.order = count(1)
        self.tasks: defaultdict[int, dict[asyncio.Task[Any], None]] = defaultdict(dict)
        self.closed = False
        self.isolates_callbacks = False
        """Whether each packet callback needs a context of its own, which costs time."""
        self.overtime: list[Entry] | None = None
        """While an agent is being ended, the timers that it sets go here."""
        self.overtime_ns = 0
        """How far those have moved asyncio's clock past the scenario's."""
        self._made: defaultdict[int, int] = defaultdict(int)
        self._task_factories: dict[int, Any] = {}
        self._raised: defaultdict[int, list[weakref.ref[asyncio.Task[Any]]]] = defaultdict(list)
        self._tidy_at = 1024
        self._rounds: dict[int, deque[Entry]] = {}

    def schedule(self, time_ns: int, timer: Timer) -> Timer:
        """A periodic timer runs in a copy of the context that set it, as other timers do."""
        if timer.period_ns and timer.context is None:
            timer.context = self.context_of(timer.owner)
        timer.due_ns = time_ns
        heappush(self.timers, (time_ns, next(self.order), timer))
        return timer

    def run(
        self,
        slots: dict[int, list[Any]],
        slot_times: list[int],
        handlers: list[Callable[[Any], Any]],
    ) -> None:
        """Delivers packets and fires timers up to `limit`. At one instant, packets go first."""
        timers, ready, ended = self.timers, self.ready, self.ended
        while True:
            time_ns, _, timer = timers[0]
            if slot_times[0] <= time_ns:
                if slot_times[0] >= self.limit:
                    return
                time_ns = heappop(slot_times)
                if time_ns > self.now:  # a wall-clock network may report late
                    self.now = time_ns
                due = slots.pop(time_ns)
                due.sort()
                for _, _, _, receiver, receivers, packet in due:
                    if receivers is None:
                        self.owner = receiver
                        if (result := handlers[receiver](packet)) is not None:
                            self.adopt(result)
                    elif type(packet) is list:
                        for receiver, own in zip(receivers, packet, strict=False):
                            self.owner = receiver
                            if (result := handlers[receiver](own)) is not None:
                                self.adopt(result)
                    else:
                        for receiver in receivers:
                            self.owner = receiver
                            if (result := handlers[receiver](packet)) is not None:
                                self.adopt(result)
                    if ready:
                        self.drain()
            elif time_ns >= self.limit:
                return
            elif (callback := timer.callback) is None or timer.owner in ended:
                self._pop_timer()
            else:
                self.now, self.owner = time_ns, timer.owner
                if timer.period_ns:
                    again = time_ns + timer.period_ns, next(self.order), timer
                    if (turns := timer.round) is None:
                        self._join_round(again)
                    else:
                        turns.append(again)
                        turns.popleft()
                        heapreplace(timers, turns[0])
                    context: Any = timer.context
                    if (result := context.run(callback)) is not None:
                        context.run(self.adopt, result)
                else:
                    heappop(timers)
                    (timer.context.run if timer.context is not None else call)(
                        callback, *timer.args
                    )
                if ready:
                    self.drain()

    def drain(self) -> None:
        ready, turns = self.ready, 0
        while ready:
            job = ready.popleft()
            if job.callback is not None:
                self.owner = job.owner
                job.context.run(job.callback, *job.args)  # type: ignore[union-attr]
            turns += 1
            if turns > _MOST_TURNS_AN_INSTANT:
                raise Blocked("it spins without letting time pass. Sleep for more than 0 s")

    def next_timer_ns(self) -> int:
        timers = self.timers
        if len(timers) > self._tidy_at:
            # Long timeouts that were cancelled would otherwise pile up until they expire.
            timers[:] = [entry for entry in timers if entry[2].round or not entry[2].cancelled()]
            heapify(timers)
            self._tidy_at = 1024 + 2 * len(timers)
        while timers[0][2].callback is None or timers[0][2].owner in self.ended:
            self._pop_timer()
        return timers[0][0]

    def _join_round(self, again: Entry) -> None:
        """For a periodic timer that has fired for the first time."""
        timer = heappop(self.timers)[2]
        turns = timer.round = self._rounds.setdefault(timer.period_ns, deque())
        turns.append(again)
        if len(turns) == 1:
            heappush(self.timers, again)

    def _pop_timer(self) -> None:
        timer = heappop(self.timers)[2]
        if turns := timer.round:
            turns.popleft()
            if turns:
                heappush(self.timers, turns[0])
            else:
                del self._rounds[timer.period_ns]

    def adopt(self, result: object) -> None:
        """Runs what an `async` callback returned."""
        if asyncio.iscoroutine(result):
            self.create_task(result)

    def context_of(self, vehicle: int) -> contextvars.Context:
        """A copy of the current context. A session's caller may act for any vehicle."""
        context = contextvars.copy_context()
        context.run(_OWNER.set, vehicle)
        return context

    def isolated(self, callback: Callable[[Any], Any], vehicle: int) -> Callable[[Any], Any]:
        """A packet callback that keeps its context variables from other vehicles' callbacks."""
        context = self.context_of(vehicle)
        if len(context) == 1 and not self.isolates_callbacks:
            return callback

        def call_in_context(packet: Any) -> None:
            if (result := context.run(callback, packet)) is not None:
                context.run(self.adopt, result)

        return call_in_context

    def raise_unnoticed(self, vehicle: int) -> None:
        """Raises the exception of any task of this agent's that nobody looked at."""
        for reference in self._raised.pop(vehicle, ()):
            task = reference()
            if task is not None and asyncio_private.has_unseen_exception(task):
                raise AgentFailed(vehicle, task.exception())  # type: ignore[arg-type]

    def _owned(self, context: contextvars.Context | None) -> contextvars.Context:
        if context is None or _OWNER not in context:
            context = contextvars.copy_context() if context is None else context
            context.run(_OWNER.set, self.owner)
        return context

    def _task_done(self, task: asyncio.Task[Any]) -> None:
        self.tasks[self.owner].pop(task, None)
        if asyncio_private.has_unseen_exception(task):
            raised = self._raised[self.owner]
            raised[:] = [reference for reference in raised if reference() is not None]
            raised.append(weakref.ref(task))
            task.owner = self.owner  # type: ignore[attr-defined]

    def _next_number(self) -> int:
        """Depends on this vehicle's past alone, and differs from other vehicles' numbers."""
        self._made[self.owner] = made = self._made[self.owner] + 1
        return self.owner * 0x9E3779B97F + made

    def time(self) -> float:
        return (self.now + self.overtime_ns) / SECOND

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        context = self._owned(context)
        job = Timer(callback, args, context[_OWNER], context)
        self.ready.append(job)
        return job

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        context = self._owned(context)
        timer = Timer(callback, args, context[_OWNER], context)
        if delay > 1e9:
            timer.due_ns = NEVER
            return timer
        due_ns = self.now + (round(delay * SECOND) or 1 if delay > 0 else 0)
        if self.overtime is None:
            timer.due_ns = due_ns
            heappush(self.timers, (due_ns, next(self.order), timer))
        else:
            timer.due_ns = due_ns + self.overtime_ns
            heappush(self.overtime, (timer.due_ns, next(self.order), timer))
        return timer

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        return self.call_later(when - self.time(), callback, *args, context=context)

    def create_future(self) -> asyncio.Future[Any]:
        # Tasks wait faster on the exact class, and a sleep's future can reach no set.
        if sys._getframe(1).f_code is _SLEEP:
            return asyncio.Future(loop=self)
        future = Future(loop=self)
        future.number = self._next_number()
        return future

    def create_task(self, coro: Any, *, context: Any = None, **options: Any) -> asyncio.Task[Any]:
        owner, factory = self.owner, self._task_factories.get(self.owner)
        options = {key: value for key, value in options.items() if value is not None}
        options["context"] = self._owned(context)
        if factory is None or factory is _EAGER_FACTORY:
            if factory:
                options.setdefault("eager_start", True)
            task = Task.__new__(Task)
            task.number = self._next_number()  # first, since `__init__` hashes the task
            options.setdefault("name", f"Task-{self._made[owner]}")
            Task.__init__(task, coro, loop=self, **options)
        else:
            task = factory(self, coro, **options)
        asyncio_private.allow_unfinished(task)
        self.tasks[owner][task] = None
        task.add_done_callback(self._task_done)
        return task

    def set_task_factory(self, factory: Any) -> None:
        self._task_factories[self.owner] = factory

    def get_task_factory(self) -> Any:
        return self._task_factories.get(self.owner)

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        """Runs at once, in no simulated time: a thread's timing could not be repeated."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        """asyncio calls this from a destructor, where raising would be ignored."""
        vehicle = getattr(context.get("future"), "owner", None)
        if vehicle is not None and "never retrieved" in context["message"] and not self.closed:
            self.call_soon(_raise, AgentFailed(vehicle, context["exception"]))

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return not self.closed

    def is_closed(self) -> bool:
        return self.closed


def _raise(error: BaseException) -> None:
    raise error


def _set_for_asyncio(members: Iterable[Any] = ()) -> set[Any]:
    """`as_completed` starts coroutines in the order of a set, which would follow addresses."""
    ours = isinstance(asyncio_private.running_loop(), VirtualLoop)
    return OrderedSet(members) if ours else set(members)


asyncio_private.replace_sets(_set_for_asyncio)
