"""The running `emane`: its process, and our sockets to it."""

import itertools
import selectors
import socket
import struct
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from skyshoal import BackendError
from skyshoal.backend import SECOND
from skyshoal_common.launcher import Launcher, port_of
from skyshoal_net_emane import wire
from skyshoal_net_emane.configuration import (
    EMANE_HOST,
    EVENT_GROUP,
    OUR_HOST,
    PLATFORM,
    write_configuration,
)
from skyshoal_net_emane.install import NO_NAMESPACE, locate
from skyshoal_net_emane.settings import EmaneSettings

T = TypeVar("T")

Asking: TypeAlias = Generator[None, None, T]
"""A request that yields until EMANE answers, so that the run's loop is not blocked."""

START_TIMEOUT = 60.0
_ANSWER_TIMEOUT = 5.0
_BUFFER_BYTES = 4_000_000
_SO_TIMESTAMPNS = 35
_TIMESPEC = struct.Struct("ll")


class Emulator:
    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._stream = bytearray()
        self._responses: dict[int, Any] = {}
        self._sequence = itertools.count(1)
        self.longest_silence = 0.0
        """The most seconds for which a request is known to have gone unanswered."""
        self.layers: dict[int, tuple[int, int]] = {}
        """By vehicle: the ids of its MAC and its physical layer."""

    def start(
        self,
        settings: EmaneSettings,
        vehicles: Sequence[int],
        folder: Path,
        fed_losses: bool = False,
    ) -> None:
        program, share = locate(settings.program)
        launcher = Launcher(
            "emane",
            folder / "emane.log",
            self._cleanup,
            tcp=1,
            udp=len(vehicles) + 1,
            isolate=settings.isolate,
        )
        if settings.isolate and not launcher.isolated:
            raise BackendError(f"emane cannot have a network of its own. {NO_NAMESPACE}")
        self.child = launcher.child
        self._control, self._events, *radios = launcher.sockets
        self._radios = dict(zip(vehicles, radios, strict=True))
        ports = {vehicle: port_of(radio) for vehicle, radio in self._radios.items()}
        control, events = port_of(self._control), port_of(self._events)
        write_configuration(folder, share, settings, control, events, ports, fed_losses)
        launcher.run([program, PLATFORM])
        self._connect()
        self.layers = wire.read_layers(self.wait(self.ask(wire.manifest_query())))

    def transmit(self, vehicle: int, raw: bytes) -> None:
        radio = self._radios[vehicle]
        radio.sendto(raw, (EMANE_HOST, port_of(radio)))

    def announce(self, event: bytes) -> None:
        self._events.sendto(event, (EVENT_GROUP, port_of(self._events)))

    def receive(self) -> Iterator[tuple[int, bytes, int]]:
        """What the radios have received: the vehicle, the bytes, and the Unix time in ns."""
        for key, _ in self._selector.select(0):
            radio = self._radios[key.data]
            while True:
                try:
                    raw, [(_, _, stamp)], _, _ = radio.recvmsg(65_536, 64, socket.MSG_DONTWAIT)
                except BlockingIOError:
                    break
                seconds, nanoseconds = _TIMESPEC.unpack(stamp)
                yield key.data, raw, seconds * SECOND + nanoseconds

    def tables(self, layer: int, *names: str) -> Asking[dict[str, list[dict[str, Any]]]]:
        return wire.read_tables((yield from self.ask(wire.tables_query(layer, names))))

    def ask(self, request: dict[str, Any]) -> Asking[Any]:
        sequence = next(self._sequence)
        asked, timeout = time.monotonic(), _ANSWER_TIMEOUT if self.layers else START_TIMEOUT
        try:
            self._control.sendall(wire.pack_request(sequence, request))
            while True:
                waited = time.monotonic() - asked  # before reading, in case we were stalled
                self._read_responses()
                if sequence in self._responses:
                    break
                self.longest_silence = max(self.longest_silence, waited)
                if waited > timeout:
                    raise self.child.error(
                        "has stopped answering. If the machine is overloaded, use fewer radios "
                        "or packets, or the `ns3` backend, which need not keep up"
                    )
                yield
        except ConnectionError:
            self.child.check(grace=2)
            raise self.child.error("closed its control port") from None
        response = self._responses.pop(sequence)
        if response.HasField("error"):
            raise BackendError(f"emane refused a request: {response.error.text}")
        return response

    def wait(self, asking: Asking[T]) -> T:
        try:
            while True:
                next(asking)
                time.sleep(0.0005)
        except StopIteration as end:
            answer: T = end.value
            return answer

    def close(self) -> None:
        self._cleanup.close()

    def _connect(self) -> None:
        self._selector = self._cleanup.enter_context(selectors.DefaultSelector())
        for vehicle, radio in self._radios.items():
            radio.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            radio.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, True)
            self._selector.register(radio, selectors.EVENT_READ, vehicle)
        ip = socket.IPPROTO_IP
        self._events.setsockopt(ip, socket.IP_MULTICAST_IF, socket.inet_aton(OUR_HOST))
        self._events.setsockopt(ip, socket.IP_MULTICAST_TTL, 0)
        self._control.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        address = EMANE_HOST, port_of(self._control)
        self.child.wait_until(
            lambda: self._control.connect_ex(address) == 0, START_TIMEOUT, "open its control port"
        )

    def _read_responses(self) -> None:
        try:
            while data := self._control.recv(2**18, socket.MSG_DONTWAIT):
                self._stream += data
            raise ConnectionError
        except BlockingIOError:
            while (response := wire.take_response(self._stream)) is not None:
                self._responses[response.reference] = response
