"""The pipes to the bridge. bridge/wire.h is the other end, and has the same layouts."""

import os
import select
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import Child

_ORDER = struct.Struct("=BqQHHI")
_HEADER = struct.Struct("=q5I")
_FATE = struct.Struct("=QqI")
_PART = struct.Struct("=QqfHB?")
_SAMPLE = struct.Struct("=qHQQ")
_HOP = struct.Struct("=qQHHB")
_COST = struct.Struct("=4Q")
_PLACE = np.dtype([("vehicle", "=u2"), ("position", "=f8", 3)])
_NEVER, _QUESTION = 2**62, -1


class Verb(IntEnum):
    JOIN, MOVE, RANGE, SEND, SWITCH, ADVANCE, FINISH = range(7)


class Greeting(NamedTuple):
    shortest_ns: int
    ns_per_byte: float
    """A packet takes at least `shortest_ns`, and this for each byte of its payload."""
    mtu: int
    reasons: list[str]


class Attempts(NamedTuple):
    """Packets whose every attempt is known. The columns have an entry an attempt."""

    fates: Iterator[tuple[int, int, int]]
    """Packet, time, and how many attempts."""
    later_ns: NDArray[np.int64]
    rssi_dbm: NDArray[np.float32]
    receivers: bytes
    reasons: bytes


class Reply(NamedTuple):
    next_delivery_ns: int | None
    attempts: Attempts | None
    parts: Iterator[tuple[int, int, float, int, int, bool]]
    """Packet, time, RSSI, receiver, reason, and whether it only marks the end of the packet."""
    samples: Iterator[tuple[int, int, int, int]]
    """Time, vehicle, data bytes and overhead bytes."""
    hops: Iterator[tuple[int, int, int, int, int]]
    """Time, packet, sender, receiver and reason."""


class Bridge:
    """Orders wait in `pending` until one needs a reply."""

    def __init__(
        self,
        command: Sequence[object],
        folder: Path,
        excess_db: Callable[..., NDArray[np.float64]] | None = None,
    ) -> None:
        """`excess_db` is that of `Propagation`, for a bridge that was told to ask for it."""
        self._excess_db = excess_db
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._child = Child("the ns-3 bridge", command, folder / "bridge.log", cwd=folder, **pipes)
        assert self._child.process.stdin and self._child.process.stdout
        self._orders, self._replies = self._child.process.stdin, self._child.process.stdout
        os.set_blocking(self._orders.fileno(), False)  # a hung bridge lets the pipe fill
        self.pending, self._unread = bytearray(), bytearray()

    def order(
        self,
        verb: Verb,
        time_ns: int,
        body: bytes = b"",
        vehicle: int = 0,
        argument: int = 0,
        packet: int = 0,
    ) -> None:
        self.pending += _ORDER.pack(verb, time_ns, packet, vehicle, argument, len(body)) + body

    def join(self, vehicles: Sequence[int]) -> Greeting:
        self.order(Verb.JOIN, 0, np.array(vehicles, np.uint16).tobytes())
        self._flush()
        while not self._unread.endswith(b"\n"):
            self._receive()
        shortest, per_byte, mtu, *reasons = self._read(len(self._unread)).split()
        return Greeting(int(shortest), float(per_byte), int(mtu), [r.decode() for r in reasons])

    def ask(self, verb: Verb, time_ns: int) -> Reply:
        self.order(verb, time_ns)
        self._flush()
        read = self._read
        while (header := _HEADER.unpack(read(_HEADER.size)))[0] == _QUESTION:
            self._answer(np.frombuffer(read(header[1] * _PLACE.itemsize), _PLACE))
        next_ns, fates, count, parts, samples, hops = header
        attempts = None
        if fates:
            body = read(15 * count + _FATE.size * fates)
            attempts = Attempts(
                _FATE.iter_unpack(body[15 * count :]),
                np.frombuffer(body, np.int64, count),
                np.frombuffer(body, np.float32, count, 8 * count),
                body[12 * count : 14 * count],
                body[14 * count : 15 * count],
            )
        return Reply(
            None if next_ns >= _NEVER else next_ns,
            attempts,
            _PART.iter_unpack(read(_PART.size * parts)),
            _SAMPLE.iter_unpack(read(_SAMPLE.size * samples)),
            _HOP.iter_unpack(read(_HOP.size * hops)),
        )

    def routing_cost(self) -> tuple[int, ...]:
        """Follows the reply to FINISH: packets and bytes relayed, then those of control."""
        return _COST.unpack(self._read(_COST.size))

    def complete_files(self) -> None:
        """At the end of its input it writes out its captures and exits."""
        self._orders.close()
        self._child.wait_for_file(self._replies, select.POLLHUP, computing=True)
        if self._child.process.wait():
            self._fail()

    def close(self) -> None:
        self._child.stop()

    def _answer(self, places: NDArray[np.void]) -> None:
        """Gives the excess loss from the first place to each of the others."""
        assert self._excess_db
        vehicles, positions = places["vehicle"].astype(np.intp), places["position"].copy()
        first = np.zeros(len(places) - 1, np.intp)
        excess_db = self._excess_db(vehicles[first], vehicles[1:], positions[first], positions[1:])
        self.pending += excess_db.tobytes()
        self._flush()

    def _flush(self) -> None:
        while self.pending:
            try:
                del self.pending[: os.write(self._orders.fileno(), self.pending)]
            except BlockingIOError:
                self._child.wait_for_file(self._orders, select.POLLOUT, computing=True)
            except BrokenPipeError:
                self._fail()

    def _read(self, size: int) -> bytes:
        if not size:
            return b""
        while len(self._unread) < size:
            self._receive()
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _receive(self) -> None:
        self._child.wait_for_file(self._replies, computing=True)
        self._unread += os.read(self._replies.fileno(), 2**16) or self._fail()

    def _fail(self) -> NoReturn:
        self._child.check(grace=2)
        raise self._child.error("stopped answering")
