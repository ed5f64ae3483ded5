"""The conversation with one X-Plane: what it reports, and all that must be undone on leaving."""

import contextlib
import select
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from skyshoal import BackendError
from skyshoal_common.addresses import Address
from skyshoal_sim_xplane import codec
from skyshoal_sim_xplane.addresses import open_udp, route
from skyshoal_sim_xplane.codec import Pose

VERSION = "sim/version/xplane_internal_version"
PAUSED = "sim/time/paused"
FRAME_PERIOD = "sim/operation/misc/frame_rate_period"

_OTHER_AIRCRAFT = 19
_NEXT_FRAME = codec.command("skyshoal/standin/frame")
_REPEAT = 0.5
"""Seconds after which a request that had no effect is sent again."""


def nearest(positions: NDArray[np.float64], row: int) -> list[int]:
    """As many other rows as X-Plane draws. In order, so that each tends to keep its slot."""
    distance = np.linalg.norm(positions - positions[row], axis=1)
    distance[row] = -1
    return sorted(np.argsort(distance)[1 : 1 + _OTHER_AIRCRAFT].tolist())


class Connection:
    def __init__(
        self, address: Address, bind: str | None, timeout: float, lockstep: bool = False
    ) -> None:
        self.name = "X-Plane at {}:{}".format(*address)
        self.timeout, self.lockstep = timeout, lockstep
        host, self.peer = route(address, bind)
        # Not connected: X-Plane answers from another port than the one that it listens on.
        self._socket = open_udp(host, 0, "`bind`")
        self.values: dict[str, float] = {}
        self.pose: Pose | None = None
        self.poses = 0
        """How many have come."""
        self.strays = 0
        """Datagrams that were ignored."""
        self._datarefs: list[str] = []
        self._requests: list[bytes] = []
        self._on_close: dict[bytes, None] = {}
        self._from_rows = False

    @property
    def version(self) -> int:
        return codec.major_version(self.values.get(VERSION, 0))

    def watch(self, datarefs: Sequence[str], rate: int) -> None:
        for dataref in datarefs:
            number = len(self._datarefs)
            self._datarefs.append(dataref)
            self.request(*(codec.subscribe(dataref, number, each) for each in (rate, 0)))

    def watch_pose(self, rate: int, from_rows: bool) -> None:
        self._from_rows = from_rows
        if from_rows:
            here = self._socket.getsockname()
            self.request(*(codec.direct_rows(here[0], here[1], on) for on in (True, False)))
            self.request(*(codec.select_rows(codec.STATE_ROWS, on) for on in (True, False)))
        else:
            self.request(codec.send_positions(rate), codec.send_positions(0))

    def request(self, datagram: bytes, undo: bytes) -> None:
        """Something that stays in force. `renew` repeats it, since UDP may have lost it."""
        self._requests.append(datagram)
        self.on_close(undo)
        self.send(datagram)

    def renew(self) -> None:
        for datagram in self._requests:
            self.send(datagram)

    def on_close(self, datagram: bytes) -> None:
        self._on_close[datagram] = None

    def show(self, aircraft: int, pose: Pose) -> None:
        self.on_close(codec.write(f"sim/operation/override/override_planepath[{aircraft}]", 0))
        self.send(codec.place(aircraft, pose, hold=True))

    def send(self, datagram: bytes) -> None:
        # A full buffer or a lost route is a lost datagram, which shows as silence if it lasts.
        with contextlib.suppress(OSError):
            self._socket.sendto(datagram, self.peer)

    def ask_for_frame(self) -> None:
        if self.lockstep:
            self.send(_NEXT_FRAME)

    def poll(self, patience: float = 0.0) -> None:
        """Reads all that has come, after waiting up to `patience` for the first datagram."""
        if patience:
            select.select([self._socket], [], [], patience)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            for _ in range(2000):
                datagram, (host, _) = self._socket.recvfrom(65_536)
                self._take(codec.decode(datagram) if host == self.peer[0] else None)

    def await_pose(self, seen: int) -> None:
        """Blocks until there are more than `seen` poses."""
        deadline = time.monotonic() + self.timeout
        while self.poses <= seen:
            if time.monotonic() > deadline:
                raise self.silence()
            self.poll(0.05)

    def wait_until(self, ready: Callable[[], object], error: Callable[[], BackendError]) -> None:
        began = renewed = time.monotonic()
        while not ready():
            now = time.monotonic()
            if now > began + self.timeout:
                raise error()
            if self.lockstep:
                self.ask_for_frame()
                self.await_pose(self.poses)
                continue
            if now > renewed + _REPEAT:
                renewed = now
                self.renew()
            self.poll(0.05)

    def silence(self) -> BackendError:
        if self._from_rows and self.values:
            return BackendError(
                f"{self.name} sends no DATA. In Settings > Data Output, tick 'Network via UDP' for "
                f"rows {', '.join(map(str, codec.STATE_ROWS))}, or remove `output`."
            )
        return BackendError(
            f"{self.name} has been silent for {self.timeout:g} s. Check that a flight is loaded "
            "and no menu is open, that Settings > Network has 'Accept incoming connections' on, "
            f"that 'Port we receive on' under UDP Ports is {self.peer[1]}, and that no firewall "
            "blocks UDP."
        )

    def close(self) -> None:
        # Twice, since a lost release would leave the user without a joystick.
        for datagram in [*reversed(self._on_close)] * 2:
            self.send(datagram)
        self._socket.close()

    def _take(self, message: object) -> None:
        if isinstance(message, codec.Values):
            known = range(len(self._datarefs))
            self.values.update((self._datarefs[n], v) for n, v in message.items() if n in known)
            return
        if isinstance(message, codec.Rows) and self._from_rows and self.version:
            message = codec.pose_of(message, self.version)
        if isinstance(message, Pose):
            self.pose = message
            self.poses += 1
        else:
            self.strays += 1
