"""Where an agent's packets go: to its callbacks, to a waiting reader, or into a bounded queue."""

import asyncio
import types
from collections import deque
from collections.abc import Callable, Generator
from typing import Any

import msgspec

from skyshoal.agents.loop import VirtualLoop

Handler = Callable[["Packet"], Any]

discard: Handler = deque[object](maxlen=0).append


class Packet(msgspec.Struct, frozen=True, gc=False):
    source: int
    data: Any
    """Bytes, or the typed message that was sent."""
    network: str
    sent_at: float
    arrived_at: float
    rssi_dbm: float | None = None


class _Reader:
    """A future that resumes its task on the spot. A real one takes a trip round the loop for
    every packet, which is several times slower."""

    __slots__ = ("_asyncio_future_blocking", "_loop", "context", "queue", "result", "wake")

    def __init__(self, loop: VirtualLoop, queue: "list[_Reader]") -> None:
        self._loop, self.queue = loop, queue
        self._asyncio_future_blocking = False
        self.result: Callable[[], Any] = bool

    def add_done_callback(self, wake: Callable[[Any], None], *, context: Any) -> None:
        self.wake, self.context = wake, context
        self.queue.append(self)

    def cancel(self, msg: object = None) -> bool:
        if self not in self.queue:
            return False

        def cancelled() -> None:
            raise asyncio.CancelledError(*(() if msg is None else (msg,)))

        self.queue.remove(self)
        self.result = cancelled
        self._loop.call_soon(self.wake, self, context=self.context)
        return True


class Inbox:
    """Keeps `handlers[vehicle]` pointing at the least that a packet needs done."""

    def __init__(self, vehicle: int, size: int, loop: VirtualLoop, handlers: list[Handler]) -> None:
        self._vehicle, self._size, self._loop, self._handlers = vehicle, size, loop, handlers
        self.overflow = 0
        self.is_read = False
        self._queue: deque[Packet] = deque()
        self._readers: list[_Reader] = []
        self._spare: _Reader | None = None
        self._callbacks: tuple[tuple[Handler, type | None], ...] = ()
        self._route()

    def listen(self, callback: Handler, kind: type | None) -> None:
        self._callbacks += ((callback, kind),)
        self._route()
        if self._queue and not self.is_read:
            self._loop.call_soon(self._hand_over_backlog)

    def unlisten(self, callback: Handler, kind: type | None) -> None:
        self._callbacks = tuple(entry for entry in self._callbacks if entry != (callback, kind))
        self._route()

    def close(self) -> None:
        self._queue.clear()
        self._handlers[self._vehicle] = discard

    def __aiter__(self) -> "Inbox":
        return self

    @types.coroutine
    def __anext__(self) -> Generator[Any, None, Packet]:
        queue = self._queue
        if not self.is_read:
            self.is_read = True
            self._route()
        while not queue:
            reader, self._spare = self._spare or _Reader(self._loop, self._readers), None
            reader._asyncio_future_blocking = True
            yield reader
            self._spare = reader
        return queue.popleft()

    def _route(self) -> None:
        if self._vehicle in self._loop.ended:
            return
        self._takers: dict[type | None, list[Handler]] = {None: []}
        for callback, kind in self._callbacks:
            self._takers.setdefault(kind, []).append(callback)
        if not self._callbacks:
            self._handlers[self._vehicle] = self._store
        elif len(self._callbacks) == 1 and self._callbacks[0][1] is None and not self.is_read:
            self._handlers[self._vehicle] = self._callbacks[0][0]
        else:
            self._handlers[self._vehicle] = self._dispatch

    def _store(self, packet: Packet) -> None:
        queue = self._queue
        queue.append(packet)
        if self._readers:
            reader = self._readers.pop(0)
            reader.context.run(reader.wake, reader)
        elif len(queue) > self._size:
            queue.popleft()
            self.overflow += 1

    def _dispatch(self, packet: Packet) -> None:
        claimed = self._takers.get(type(packet.data))
        takers = claimed or self._takers[None]
        for callback in takers:
            if (result := callback(packet)) is not None:
                self._loop.adopt(result)
        if not claimed and (self.is_read or not takers):
            self._store(packet)

    def _hand_over_backlog(self) -> None:
        if not self.is_read:
            for _ in range(len(self._queue)):
                self._dispatch(self._queue.popleft())
