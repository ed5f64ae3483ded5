"""A task that waits for packets.

A step of an asyncio task costs several times what a packet does. So the task waits on one `Reader`
for as long as packets are all that it awaits, and the inbox resumes its coroutine directly.
"""

import asyncio
from collections.abc import Callable, Generator
from typing import Any

from skyshoal.agents.loop import VirtualLoop
from skyshoal.asyncio_private import FutureLike, accept_awaited


class _More:
    """What a directly resumed coroutine awaits to get another packet. It yields itself."""

    __await__: Any


MORE = _More()
_More.__await__ = (MORE,).__iter__  # several times quicker than a generator


class Reader(FutureLike):
    """To the task, a future. It finishes a step in the task's place when that leads elsewhere."""

    def __init__(self, loop: VirtualLoop, waiting: "list[Reader]") -> None:
        self._loop, self._waiting = loop, waiting
        task: Any = asyncio.current_task(loop)
        self.task, self.send = task, task.get_coro().send
        self.result: Callable[[], Any] = bool
        self._instead: asyncio.Future[Any] | None = None

    def __await__(self) -> Generator["Reader", None, None]:
        yield self

    def get_loop(self) -> VirtualLoop:
        return self._loop

    def add_done_callback(self, wake: Callable[[Any], None], *, context: Any) -> None:
        self._wake, self._context, self.run = wake, context, context.run
        self._waiting.append(self)

    def cancel(self, msg: object = None) -> bool:
        if asyncio.current_task(self._loop) is self.task:  # it takes effect at the next await
            self._loop.call_soon(self.cancel, msg)
            return True
        if self._instead is not None:
            return self._instead.cancel(msg)

        def cancelled() -> None:
            raise asyncio.CancelledError(*(() if msg is None else (msg,)))

        self.result = cancelled
        if self in self._waiting:
            self.hand_back(None)
        return True

    def hand_back(self, awaited: "asyncio.Future[Any] | None") -> None:
        """The coroutine now awaits something else, or just a turn of the loop."""
        self._waiting.remove(self)
        if awaited is None:
            self._loop.call_soon(self._wake, self, context=self._context)
        else:
            self._instead = awaited
            accept_awaited(awaited)
            awaited.add_done_callback(self._wake, context=self._context)

    def end(self, how: BaseException) -> None:
        """The coroutine has returned or raised. Only the base of `Task` allows these calls."""
        self._waiting.remove(self)
        if isinstance(how, StopIteration):
            asyncio.Future.set_result(self.task, how.value)
        elif isinstance(how, asyncio.CancelledError):
            asyncio.Future.cancel(self.task, *how.args[:1])
        else:
            asyncio.Future.set_exception(self.task, how)
            if isinstance(how, KeyboardInterrupt | SystemExit):
                raise how
