"""Medium access, alike on both front ends: listen before talk, acknowledgement and retry."""

import random
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, Protocol

from .agenda import Agenda
from .framing import BROADCAST, SHORTEST_FRAME_BITS, Frame, Kind
from .setup import Setup

QUIET_SLOTS = 2
"""Slots of quiet before a send. An acknowledgement waits only one, so it goes first."""
_FIRST_WINDOW, _WIDEST_WINDOW = 16, 256
_LONGEST_WAIT_BITS = 250_000
"""The longest wait for a quiet channel, in bit times: twenty of the longest usual bursts."""

Report = Callable[..., None]


class Frontend(Protocol):
    def busy(self, vehicle: int) -> bool:
        """Whether this radio has heard anything in the last `QUIET_SLOTS`."""

    def transmit(self, vehicle: int, frame: Frame) -> float:
        """Starts a burst. Returns the time until it is over."""


class Station:
    """One radio's queue. Each packet ends in one "done" report, with why it failed if it did."""

    def __init__(
        self, vehicle: int, setup: Setup, agenda: Agenda, frontend: Frontend, report: Report
    ) -> None:
        self.vehicle, self._setup, self._agenda = vehicle, setup, agenda
        self._frontend, self._report = frontend, report
        self._random = random.Random(f"{setup.seed} backoff {vehicle}")
        self._queue: deque[Frame] = deque()
        self._window = _FIRST_WINDOW
        self._tries = self._turn = 0
        self._give_up_at = self._talking_until = 0.0
        self._last_heard: dict[int, int] = {}
        self._silenced = False
        self.counts = Counter(dict.fromkeys(("bursts", "backoffs", "retries", "acks"), 0))

    def send(self, destination: int, number: int, body: bytes) -> None:
        kind = Kind.ACK_WANTED if self._setup.ack and destination != BROADCAST else Kind.DATA
        frame = Frame(kind, self.vehicle, destination, number, body)
        if len(self._queue) > self._setup.queue:
            self._done(frame, "queue_full")
            return
        self._queue.append(frame)
        if len(self._queue) == 1:
            self._begin()

    def switch(self, on: bool) -> None:
        """A radio that is off loses its queue, and acknowledges nothing."""
        self._silenced = not on
        if not on:
            self._turn += 1
            while self._queue:
                self._done(self._queue.popleft(), "radio_off")

    def hear(self, frame: Frame, rssi_dbm: "float | None", airtime: float) -> None:
        # A real radio hears itself.
        if frame.source == self.vehicle or frame.destination not in (self.vehicle, BROADCAST):
            return
        if frame.kind == Kind.ACK:
            head = self._queue[0] if self._queue else None
            if head and (head.destination, head.number) == (frame.source, frame.number):
                self._finish("acknowledged")
            return
        if frame.kind != Kind.DATA:
            self._acknowledge(frame)
        if frame.kind != Kind.REPEAT or self._last_heard.get(frame.source) != frame.number:
            self._last_heard[frame.source] = frame.number
            self._report("heard", self.vehicle, *frame[1:4], frame.body.hex(), rssi_dbm, airtime)

    def _begin(self) -> None:
        self._tries, self._window = 0, _FIRST_WINDOW
        self._contend()

    def _contend(self) -> None:
        self._give_up_at = self._agenda.now + max(2.0, _LONGEST_WAIT_BITS / self._setup.bitrate)
        self._back_off()

    def _back_off(self) -> None:
        slots = QUIET_SLOTS + self._random.uniform(0, self._window)
        self._then(self._setup.listen * slots * self._setup.slot, self._sense)

    def _sense(self) -> None:
        if not (self._setup.listen and self._frontend.busy(self.vehicle)):
            # The turn from listening to talking takes a slot, in which another may start unheard.
            self._then(self._setup.slot, self._talk)
        elif self._agenda.now > self._give_up_at:
            self._finish("channel_busy")
        else:
            self.counts["backoffs"] += 1
            self._window = min(2 * self._window, _WIDEST_WINDOW)
            self._back_off()

    def _talk(self) -> None:
        if self._agenda.now < self._talking_until:
            self._then(self._talking_until - self._agenda.now + self._setup.slot, self._back_off)
            return
        frame = self._queue[0]
        airtime = self._transmit(frame._replace(kind=Kind.REPEAT) if self._tries else frame)
        if frame.kind == Kind.DATA:
            self._then(airtime, lambda: self._finish("sent"))
        else:
            answer = SHORTEST_FRAME_BITS / self._setup.bitrate + self._setup.slot
            self._then(airtime + answer + self._setup.ack_timeout, lambda: self._retry(airtime))

    def _retry(self, airtime: float) -> None:
        if self._tries == self._setup.retries:
            self._finish("no_ack")
            return
        self._tries += 1
        self.counts["retries"] += 1
        # Senders hidden from each other part only if they wait for longer than a burst lasts.
        bursts = self._random.uniform(0, 2 ** min(self._tries + 1, 5))
        self._then(bursts * airtime, self._contend)

    def _acknowledge(self, frame: Frame) -> None:
        def answer() -> None:
            if not self._silenced and self._agenda.now >= self._talking_until:
                self.counts["acks"] += 1
                self._transmit(Frame(Kind.ACK, self.vehicle, frame.source, frame.number))

        self._agenda.after(self._setup.slot, answer)

    def _transmit(self, frame: Frame) -> float:
        self.counts["bursts"] += 1
        airtime = self._frontend.transmit(self.vehicle, frame)
        self._talking_until = self._agenda.now + airtime
        return airtime

    def _finish(self, how: str) -> None:
        self._turn += 1
        self._done(self._queue.popleft(), how)
        if self._queue:
            self._begin()

    def _done(self, frame: Frame, how: str) -> None:
        self._report("done", frame.source, frame.number, how)

    def _then(self, delay: float, step: Callable[[], Any]) -> None:
        """The next step for the packet at the head, unless that packet is gone by then."""
        turn = self._turn
        self._agenda.after(delay, lambda: step() if turn == self._turn else None)
