"""Where an agent's packets go: to its callbacks, to a waiting reader, or into a bounded queue."""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from skyshoal.agents.loop import VirtualLoop
from skyshoal.agents.reader import MORE, Reader
from skyshoal.asyncio_private import enter_task, leave_task

Handler = Callable[["Packet"], Any]

discard: Handler = deque[object](maxlen=0).append


class Packet(msgspec.Struct, frozen=True, gc=False):
    """What an agent receives. Times are seconds on the scenario's clock."""

    source: int
    data: Any
    """Bytes, or the typed message that was sent."""
    network: str
    sent_at: float
    arrived_at: float
    rssi_dbm: float | None = None
    """The signal's strength, where the network gives one."""
    hops: int = 1
    """Above 1 if routers relayed it."""


class Inbox:
    """Keeps `handlers[vehicle]` pointing at the least that a packet needs done."""

    def __init__(self, vehicle: int, size: int, loop: VirtualLoop, handlers: list[Handler]) -> None:
        self._vehicle, self._size, self._loop, self._handlers = vehicle, size, loop, handlers
        self.overflow = 0
        self.is_read = False
        self._queue: deque[Packet] = deque()
        self._readers: list[Reader] = []
        self._resumed: Awaitable[None] | None = None
        """What to await for the next packet, while `_store` is running a reader."""
        self._callbacks: tuple[tuple[Handler, type | None, Handler], ...] = ()
        """Each as it was given, its kind of message, and what to call."""
        self._route()

    def listen(self, callback: Handler, kind: type | None) -> None:
        self._callbacks += ((callback, kind, self._loop.isolated(callback, self._vehicle)),)
        self._route()
        if self._queue and not self.is_read:
            context = self._loop.context_of(self._vehicle)
            self._loop.call_soon(self._hand_over_backlog, context=context)

    def unlisten(self, callback: Handler, kind: type | None) -> None:
        self._callbacks = tuple(each for each in self._callbacks if each[:2] != (callback, kind))
        self._route()

    def close(self) -> None:
        self._queue.clear()
        self._handlers[self._vehicle] = discard

    def __aiter__(self) -> "Inbox":
        return self

    async def __anext__(self) -> Packet:
        queue = self._queue
        if not self.is_read:
            self.is_read = True
            self._route()
        while not queue:
            await (self._resumed or Reader(self._loop, self._readers))
        return queue.popleft()

    def _route(self) -> None:
        if self._vehicle in self._loop.ended:
            return
        self._takers: dict[type | None, list[Handler]] = {None: []}
        for _, kind, callback in self._callbacks:
            self._takers.setdefault(kind, []).append(callback)
        if not self._callbacks:
            self._handlers[self._vehicle] = self._store
        elif len(self._callbacks) == 1 and self._callbacks[0][1] is None and not self.is_read:
            self._handlers[self._vehicle] = self._callbacks[0][2]
        else:
            self._handlers[self._vehicle] = self._dispatch

    def _store(self, packet: Packet) -> None:
        self._queue.append(packet)
        if readers := self._readers:
            reader, self._resumed = readers[0], MORE
            enter_task(self._loop, reader.task)
            try:
                awaited = reader.run(reader.send, None)
            except BaseException as ending:
                reader.end(ending)
            else:
                if awaited is not MORE:
                    reader.hand_back(awaited)
                elif reader is not readers[-1]:  # readers take turns
                    readers.append(readers.pop(0))
            finally:
                self._resumed = None
                leave_task(self._loop, reader.task)
        elif len(self._queue) > self._size:
            self._queue.popleft()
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
