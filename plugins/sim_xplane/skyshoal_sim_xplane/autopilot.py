"""The agent that is an outside program or board: states go out by UDP, and controls come back."""

import asyncio
import cmath
import contextlib
import math
import socket
import sys
import tempfile
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, Literal

from skyshoal import BackendError, CommandError, Node, ScenarioError, Superseded
from skyshoal.backend import Child, free_port
from skyshoal_common.addresses import Address, split_address
from skyshoal_sim_xplane.addresses import open_udp, route
from skyshoal_sim_xplane.autopilot_format import (
    MOST_VEHICLES,
    Kind,
    Order,
    pack_states,
    unpack_order,
)
from skyshoal_sim_xplane.controls import Controls, RawControls
from skyshoal_sim_xplane.feed import FeedSettings, StateFeed

_REFERENCE = Path(__file__).parent / "formation_autopilots" / "reference_autopilot.py"


async def autopilot(
    me: Node,
    addresses: dict[int, str] | None = None,
    bind: str | None = None,
    program: Path | None = None,
    arguments: tuple[str, ...] = (),
    failsafe: Literal["hold", "land"] = "hold",
    silence: float = 0.5,
    patience: float = 15.0,
    feed: FeedSettings | None = None,
) -> None:
    """`addresses` has each vehicle's autopilot as HOST:PORT, by id, and `bind` is this machine's
    address on their LAN. Without them it starts `program`, by default the reference autopilot,
    with `--listen HOST:PORT` and `arguments`. After `silence` seconds without controls the
    `failsafe` flies, until they return. No answer in the first `patience` seconds is an error."""
    feed = feed or FeedSettings(own=True)
    if len(me.ids) > MOST_VEHICLES:
        raise ValueError(f"a datagram has room for {MOST_VEHICLES} vehicles' states")
    if addresses is not None and me.id not in addresses:
        raise ValueError(f"`addresses` needs an entry for vehicle {me.id}")
    with contextlib.ExitStack() as cleanup:
        child = None
        if addresses is None:
            address = "127.0.0.1", free_port(socket.SOCK_DGRAM)
            child = _start(program or _REFERENCE, address, arguments, cleanup)
        else:
            address = split_address(addresses[me.id])
        host, peer = route(address, bind)
        udp = cleanup.enter_context(open_udp(host, 0, "`bind`"))
        udp.connect(peer)  # so that nobody else can fly the vehicle
        link = _Link(me, udp, failsafe, silence, patience, child)
        me.every(0.25 / feed.rate, link.poll)
        async for own, neighbours in me.use(StateFeed).frames(feed):
            link.send(pack_states(me.id, link.frame, me.time, [(me.id, own), *neighbours.items()]))


def _check(**params: Any) -> None:
    frame = 1 / (params.get("feed") or FeedSettings()).rate
    for key in ("silence", "patience"):
        if not params.get(key, math.inf) > frame:
            raise ScenarioError(f"`{key}` must be longer than a frame of the feed, {frame:.3g} s")
    program, addresses = params.get("program"), params.get("addresses")
    if addresses is not None and (program or params.get("arguments")):
        raise ScenarioError("give `addresses` of running autopilots or a `program`, not both")
    if program and not program.is_file():
        raise ScenarioError(f"`program`: no file {program}")
    for address in (addresses or {}).values():
        try:
            split_address(address)
        except ValueError as error:
            raise ScenarioError(f"`addresses`: each {error}") from None


vars(autopilot).update(wall_clock=True, check=_check)


def _start(
    program: Path, address: Address, arguments: tuple[str, ...], cleanup: contextlib.ExitStack
) -> Child:
    command = [*[sys.executable] * (program.suffix == ".py"), program]
    log = Path(cleanup.enter_context(tempfile.TemporaryDirectory())) / "autopilot.log"
    child = Child(
        "the autopilot", [*command, "--listen", "{}:{}".format(*address), *arguments], log
    )
    cleanup.callback(child.stop)
    return child


class _Link:
    def __init__(
        self,
        me: Node,
        udp: socket.socket,
        failsafe: str,
        silence: float,
        patience: float,
        child: Child | None,
    ) -> None:
        self._me, self._udp, self._child = me, udp, child
        self._failsafe, self._silence, self._patience = failsafe, silence, patience
        self._name = "the autopilot at {}:{}".format(*udp.getpeername())
        self._sent_at: dict[int, float] = {}
        """Recent frames. An answer to an older one is too stale to fly by."""
        self.frame = 0
        self._answered = -1
        self._heard_at: float | None = None
        self._failed = False
        self._complaint = ""
        self._manoeuvre: tuple[Kind, tuple[float, ...]] | None = None

    def send(self, datagram: bytes) -> None:
        now = self._me.time
        self._sent_at = {n: at for n, at in self._sent_at.items() if now - at <= self._silence}
        self._sent_at[self.frame] = now
        self.frame += 1
        with contextlib.suppress(OSError):  # nobody there yet, which shows as silence
            self._udp.send(datagram)

    def poll(self) -> None:
        me = self._me
        with contextlib.suppress(OSError):  # no datagram, or an earlier send's ICMP error
            for _ in range(100):
                self._take(self._udp.recv(2048))
        if self._heard_at is None:
            if self._child:
                self._child.check()
            if me.time > self._patience:
                raise BackendError(
                    f"{self._name} has not answered in {self._patience:g} s. "
                    + (self._complaint or "Check that it runs, `addresses`, `bind` and firewalls.")
                )
        elif me.time - self._heard_at > self._silence and not self._failed:
            self._failed = True
            me.log.warning(f"{self._name} is silent: failsafe {self._failsafe}")
            me.record("failsafe", 1)
            self._fail_safe()

    def _take(self, datagram: bytes) -> None:
        me = self._me
        try:
            order = unpack_order(datagram, me.id)
            if order.frame not in self._sent_at or order.frame < self._answered:
                return
            self._obey(order)
        except ValueError as error:
            if not self._complaint:
                me.log.warning(f"ignoring a datagram from {self._name}: {error}")
            self._complaint = f"Its last datagram was ignored: {error}."
            return
        self._answered, self._heard_at = order.frame, me.time
        if self._failed:
            self._failed = False
            me.log.info(f"{self._name} is back")
            me.record("failsafe", 0)

    def _obey(self, order: Order) -> None:
        me, (kind, _, values) = self._me, order
        if kind in (Kind.TAKEOFF, Kind.LAND):
            if kind == Kind.TAKEOFF and values[0] <= 0:
                raise ValueError("the takeoff height must be above 0")
            if self._manoeuvre != (kind, values):  # it is repeated every frame
                self._begin(me.land() if kind == Kind.LAND else me.takeoff(values[0]))
                self._manoeuvre = kind, values
            return
        if kind == Kind.CONTROLS:
            me.use(RawControls).set(Controls(*values))
        elif kind == Kind.VELOCITY:
            me.set_velocity(values[:3], values[3])
        else:
            level = complex(*values[:2]) * cmath.rect(1, me.heading)
            me.set_velocity((level.imag, level.real, values[2]), values[3])
        self._manoeuvre = None

    def _fail_safe(self) -> None:
        self._manoeuvre = None
        if self._failsafe == "hold":
            with contextlib.suppress(CommandError):  # on the ground, where landing disarms it
                self._me.steer(self._me.position)
                return
        self._begin(self._me.land())

    def _begin(self, manoeuvre: Coroutine[Any, Any, None]) -> None:
        async def fly() -> None:
            with contextlib.suppress(Superseded):
                await manoeuvre

        asyncio.get_running_loop().create_task(fly())
