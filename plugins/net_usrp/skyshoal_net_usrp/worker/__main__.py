"""Serves the backend over an inherited socket: a line of JSON a message, each way.

In: the setup, then lists of orders. Out: reports. Each order and report is [name, time, ...].
"""

import json
import queue
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from .agenda import Agenda
from .air import Air
from .mac import Station
from .setup import Refusal, Setup


class Worker:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._lines = connection, connection.makefile("rb")
        self._agenda = Agenda()
        self._reports: list[Any] = []
        self._stations: Mapping[int, Station] = {}

    def serve(self) -> None:
        setup = Setup(**json.loads(self._lines.readline()))
        try:
            self._simulate(setup) if setup.frontend == "sim" else self._drive(setup)
        except Refusal as refusal:
            self._report("refusal", str(refusal))
            self._flush()

    def _simulate(self, setup: Setup) -> None:
        """Simulated time advances only to each order's time, just before that order is obeyed."""
        air = Air(setup, self._agenda, self._report)
        self._stations = air.stations
        for line in self._lines:
            for name, when, *arguments in json.loads(line):
                self._agenda.run(when)
                air.hear_at(*arguments) if name == "levels" else self._obey(name, *arguments)
            self._flush()

    def _drive(self, setup: Setup) -> None:
        """Time is the machine's monotonic clock, and orders are obeyed as they come."""
        from .devices import Devices  # GNU Radio can be built without UHD

        calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

        def read() -> None:
            for line in self._lines:
                for name, _, *arguments in json.loads(line):
                    calls.put(partial(self._obey, name, *arguments))
            calls.put(sys.exit)

        devices = Devices(setup, self._agenda, self._report, calls.put)
        self._stations = devices.stations
        try:
            devices.start()
            threading.Thread(target=read, daemon=True).start()
            while True:
                self._agenda.jump(time.monotonic())
                self._flush()
                with suppress(queue.Empty):
                    call = calls.get(timeout=max(0, (self._agenda.due or 0) - time.monotonic()))
                    self._agenda.now = time.monotonic()
                    call()
        finally:
            devices.stop()  # or a networked USRP would go on streaming

    def _obey(self, name: str, *arguments: Any) -> None:
        if name == "send":
            source, destination, number, body = arguments
            self._stations[source].send(destination, number, bytes.fromhex(body))
        elif name == "switch":
            self._stations[arguments[0]].switch(arguments[1])
        elif name == "count":
            self._report("counts", {v: station.counts for v, station in self._stations.items()})
        elif name == "answer":
            self._report("answer", self._agenda.due)

    def _report(self, name: str, *details: Any) -> None:
        self._reports.append([name, self._agenda.now, *details])

    def _flush(self) -> None:
        if self._reports:
            self._connection.sendall(json.dumps(self._reports).encode() + b"\n")
            self._reports.clear()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Worker(socket.socket(fileno=int(sys.argv[1]))).serve()
