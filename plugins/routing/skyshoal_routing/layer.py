"""The layer: agents' packets go in at the top, and single hops come out at the bottom."""

import inspect
import re
import sys
from collections import deque
from threading import get_ident
from typing import Any

import attrs

from skyshoal import BackendError, ScenarioError
from skyshoal.backend import BROADCAST, NEVER, SECOND, Layer, Outcomes, Send, packet_id
from skyshoal.hosting import Blocked, Watchdog
from skyshoal.scenario import NetworkSpec, UserCode
from skyshoal_common.hops import RoutingCost
from skyshoal_routing.agenda import Agenda
from skyshoal_routing.choice import choose, has_router
from skyshoal_routing.frames import HEADER_BYTES, MOST_ROUTERS_BYTES
from skyshoal_routing.journeys import Journeys
from skyshoal_routing.reception import Reception
from skyshoal_routing.router import RoutedPacket
from skyshoal_routing.routers.oracle import Oracle, ShortestPaths
from skyshoal_routing.station import Shared, Station

_FRAME_NUMBERS = 2**30
"""Frames are numbered from here, apart from the agents' broadcasts that travel among them."""
_MOST_FRAMES_A_TICK = 1_000_000
_CALLBACKS = "start", "route", "on_arrival", "on_failure", "on_control", "on_control_failure"
_OUR_FRAME = re.compile(r' *File "[^\n]*skyshoal_routing[/\\]\w+\.py", [^\n]*\n(?:    [^\n]*\n)*')


class RoutingLayer(Layer):
    _watchdog: Watchdog | None = None

    @classmethod
    def wanted(cls, spec: NetworkSpec[Any]) -> bool:
        return has_router(spec)

    def start(self) -> None:
        spec, context = self.spec, self.context
        choice = self._choice = choose(spec, context.plan)
        self._resolution = context.plan.clock.resolution_ns
        agenda = self._agenda = Agenda(self._resolution)
        self._journeys = Journeys(spec, context, agenda, choice.settings.lifetime)
        self._cost = RoutingCost()
        shared = Shared(
            context,
            agenda,
            self._journeys,
            self._cost,
            choice.settings,
            frozenset(spec.members),
            self.mtu,
            contended=bool(self.below.network.host_latency_ns or self.wall_clock),
            transmit=self._transmit,
        )
        self._take_room_for_headers(choice.kind.header_bytes)
        local = [vehicle for vehicle in spec.members if vehicle in context.run.local]
        self._stations = {vehicle: Station(vehicle, shared) for vehicle in local}
        self._frames = dict.fromkeys(local, 0)
        self._frames_this_tick = 0
        self._reception = Reception(shared, self._stations, self.below.context.ledger)
        self._sends: deque[Send] = deque()
        self._paths = ShortestPaths(self.below.network) if issubclass(choice.kind, Oracle) else None
        if choice.code:
            choice.code.modules.monitor.vehicle = lambda: agenda.vehicle
            choice.code.modules.monitor.on_report = context.not_reproducible
        self.configure(spec)
        for station in self._stations.values():
            agenda.add(0, self._start_router, station)
        self._turns = 0
        if not choice.kind.__module__.startswith("skyshoal_routing."):
            patience = context.plan.clock.patience
            self._watchdog = Watchdog(patience, lambda: (self._turns, agenda.vehicle))
            self._watchdog.start()

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.close()

    def configure(self, spec: NetworkSpec[Any]) -> None:
        self.spec, self.min_delay_ns = spec, self.below.lookahead
        self._reception.set_delay(spec.shared.delay)
        self.move()

    def move(self) -> None:
        if self._paths:
            self._paths.forget()

    def set_radio(self, vehicle: int, on: bool) -> None:
        self._agenda.now = self.context.time_ns
        if vehicle in self._stations:
            self._stations[vehicle].switch("" if on else self.context.off_reason)
        if self._paths:
            self._paths.switch(vehicle, on)

    def send(self, packets: list[Send]) -> None:
        self._sends += packets

    def receive(self, outcomes: Outcomes) -> None:
        self._agenda.now = max(self._agenda.now, self.below.context.time_ns)
        self._reception.add(outcomes)

    def advance(self, until_ns: int) -> int | None:
        agenda, below, sends = self._agenda, self.below, self._sends
        self._reception.close_finished()
        while True:
            sent_ns = sends[0].time_ns if sends else NEVER
            due = min(below.due, agenda.due, sent_ns)
            if due > until_ns:
                break
            if due == below.due:
                below.carry(due)
                self._reception.close_finished()
            else:
                self._run_routers(None if due == agenda.due else sends.popleft())
        self._journeys.hops.write_if_due(until_ns)
        if self.wall_clock:
            return due
        if self.ledger.open or self.capabilities or self.spec.shared.costs_energy:
            return due
        return None  # no agent can notice what routers say among themselves until it sends

    def finish(self) -> dict[str, Any]:
        self._journeys.hops.write()
        dropped = dict(sorted(self._journeys.dropped.items()))
        entry = {"router": self._choice.name, **attrs.asdict(self._cost), "dropped": dropped}
        return {"routing": entry}

    def _take_room_for_headers(self, routers_bytes: int) -> None:
        key, needed = f"networks.{self.spec.name}.routing", HEADER_BYTES + routers_bytes
        if not 0 <= routers_bytes <= MOST_ROUTERS_BYTES:
            raise ScenarioError(f"{key}: `header_bytes` must be from 0 to {MOST_ROUTERS_BYTES}")
        if needed >= self.mtu:
            raise ScenarioError(
                f"{key}: its headers take up to {needed} bytes, and this network's packets hold "
                f"{self.mtu}. Choose another router, or raise the MTU."
            )
        self.mtu -= needed

    def _start_router(self, station: Station) -> None:
        self._agenda.vehicle = station.id
        router = station.router = self._choice.kind(station)
        if isinstance(router, Oracle) and self._paths:
            router.paths = self._paths
        for name in _CALLBACKS:
            if inspect.iscoroutinefunction(getattr(router, name)):
                raise TypeError(f"`{name}` must be a plain `def`. To wait, use `self.after`.")
        router.start()

    def _run_routers(self, sent: Send | None) -> None:
        """Hands an agent's packet to its router, or else does all that is due."""
        self._frames_this_tick = 0
        if sent and sent.destination == BROADCAST:
            self.below.send(sent)
            return
        outer_trace = sys.gettrace()
        try:
            with self._choice.running():
                self._take_turn(sent)
        except Blocked as error:
            sys.settrace(outer_trace)  # the watchdog may have set its own
            self.close()
            raise self._failure("is stuck", error) from None
        except (Exception, SystemExit) as error:
            raise self._failure("raised", error) from None

    def _take_turn(self, sent: Send | None) -> None:
        self._turns += 1
        if watchdog := self._watchdog:
            watchdog.thread = get_ident()
        try:
            if sent:
                self._agenda.now, journey = sent.time_ns, self._journeys.begin(sent)
                ends = sent.source, sent.destination
                packet = RoutedPacket(sent.id, *ends, sent.data, 0, b"", journey)
                self._stations[sent.source].take(packet, None)
            else:
                self._agenda.run()
        finally:
            if watchdog:
                watchdog.thread = None

    def _failure(self, what: str, error: BaseException) -> BackendError:
        trace = _OUR_FRAME.sub("", UserCode.traceback(error))
        if isinstance(error, Blocked):
            trace = trace.rpartition("\n")[0] + (
                f"\nIt has not returned in {self.context.plan.clock.patience:g} s. To wait, use "
                "`self.after`. For long computations, raise `clock.patience`."
            )
        return BackendError(
            f"the router {self._choice.name} of vehicle {self._agenda.vehicle} {what} at "
            f"{self._agenda.now / SECOND:.3f} s:\n{trace}"
        )

    def _transmit(
        self, sender: int, receiver: int, data: bytes, kind: str, packet: RoutedPacket | None
    ) -> None:
        self._frames_this_tick += 1
        if self._frames_this_tick > _MOST_FRAMES_A_TICK:
            raise RuntimeError(
                f"routers sent over {_MOST_FRAMES_A_TICK:,} frames in one instant. Each broadcast "
                "that they hear must not bring another: repeat a message only the first time."
            )
        number = self._frames[sender] = (self._frames[sender] + 1) % _FRAME_NUMBERS
        frame = packet_id(sender, _FRAME_NUMBERS + number)
        if packet:
            packet._journey.copies += 1
            self._reception.on_air[frame] = packet
        # Just after now, so that it follows all else of this instant however the run is split.
        self.below.send(Send(self._agenda.now + 1, sender, frame, receiver, data, kind))
