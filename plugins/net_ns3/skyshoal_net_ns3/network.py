"""The backend: passes sends and moves to the bridge, and its outcomes to the ledger."""

import contextlib
import struct
from collections import Counter
from typing import Any

import attrs
import numpy as np

from skyshoal import BackendError, ScenarioError
from skyshoal.backend import SECOND, Fate, Send, SettingError, nanoseconds
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.hops import HopTable, RoutingCost
from skyshoal_common.radio_paths import RadioNetwork
from skyshoal_net_ns3 import build, model
from skyshoal_net_ns3.attributes import check_attributes
from skyshoal_net_ns3.settings import Ns3Settings
from skyshoal_net_ns3.wire import Attempts, Bridge, Verb

_MOST_PENDING_BYTES = 1_000_000


class Ns3(RadioNetwork[Ns3Settings]):
    applies_range = True
    routers = ("aodv", "olsr", "dsdv")
    _bridge: Bridge | None = None

    @classmethod
    def check(cls, spec: NetworkSpec[Ns3Settings], plan: Plan) -> None:
        super().check(spec, plan)
        settings = spec.settings
        model.arguments(settings, cls._routing_of(spec))
        if settings.routing_tables and cls._routing_of(spec) == "none":
            raise SettingError(
                "routing_tables",
                "there are none without routing by ns-3. Set `routing` to aodv, olsr or dsdv.",
            )
        if settings.ns3_dir and not spec.host:
            try:
                build.find(settings.ns3_dir)
            except BackendError as error:
                raise SettingError("ns3_dir", str(error)) from None
        if settings.attributes and not spec.host:
            try:
                program = build.bridge(settings.ns3_dir)
            except BackendError as error:
                raise SettingError("attributes", f"cannot be checked: {error}") from None
            check_attributes(program, settings.attributes)

    @classmethod
    def _routing_of(cls, spec: NetworkSpec[Ns3Settings]) -> str:
        """Under any other router, ns-3 carries single hops."""
        routing = spec.keys.get("routing")
        return routing if routing in cls.routers else "none"

    def start(self) -> None:
        settings = self.spec.settings
        self._routing = self._routing_of(self.spec)
        self._hop_table = HopTable(self.context, self.spec.name)
        self._hops = Counter[int]()
        """How many each packet under way has made."""
        self.host_latency_ns = nanoseconds(settings.host_latency)
        self._members = np.array(sorted(self.spec.members), np.intp)
        self._traffic = dict.fromkeys(self._members.tolist(), (0, 0))
        self._rng_run = self.context.seed("ns3", self.spec.name) >> 32
        self._next_delivery_ns: int | None = None
        self._asked_ns = 0
        self._states = b""
        if not self.spec.members:
            return
        program = build.bridge(settings.ns3_dir)
        if settings.attributes and self.spec.host:  # `check` could not ask that machine's ns-3
            try:
                check_attributes(program, settings.attributes)
            except SettingError as error:
                raise ScenarioError(f"networks.{self.spec.name}.{error.key}: {error}") from None
        arguments = {"rng_run": self._rng_run, **model.arguments(self.own_settings, self._routing)}
        if self.added:
            arguments["most_gain_db"] = self.added.most_gain_db
        excess_db = self.added.excess_db if self.added else None
        self._bridge = Bridge([program, *model.words(arguments)], self.context.folder(), excess_db)
        greeting = self._bridge.join(self._members.tolist())
        self.min_delay_ns, self._ns_per_byte, self.mtu, self._reasons = greeting
        self._map_reasons()
        self.configure(self.spec)
        self.move()

    def configure(self, spec: NetworkSpec[Ns3Settings]) -> None:
        self.spec = spec
        self._order(Verb.RANGE, struct.pack("d", spec.shared.range))

    def move(self) -> None:
        states = self.context.states.table[self._members, :6].tobytes()
        if states != self._states:
            self._states = states
            self._order(Verb.MOVE, states)

    def set_radio(self, vehicle: int, on: bool) -> None:
        reason = self._reasons[0] if on else self.context.off_reason
        if reason not in self._reasons:
            self._reasons.append(reason)
            self._map_reasons()
        self._order(Verb.SWITCH, vehicle=vehicle, argument=self._reasons.index(reason))

    def send(self, packets: list[Send]) -> None:
        assert self._bridge
        order, soonest_ns = self._bridge.order, self._next_delivery_ns
        for packet in packets:
            order(
                Verb.SEND, packet.time_ns, packet.data, packet.source, packet.destination, packet.id
            )
            airtime_ns = self.min_delay_ns + int(len(packet.data) * self._ns_per_byte)
            arrival_ns = packet.time_ns + airtime_ns
            if soonest_ns is None or arrival_ns < soonest_ns:
                soonest_ns = arrival_ns
        self._next_delivery_ns = soonest_ns

    def advance(self, until_ns: int) -> int | None:
        # ns-3 may lag while it can deliver nothing. Asking once a second all the same keeps the
        # recording fresh, and notices a bridge that has died.
        if self._bridge and (
            (self._next_delivery_ns is not None and self._next_delivery_ns <= until_ns)
            or until_ns - self._asked_ns >= SECOND
            or len(self._bridge.pending) > _MOST_PENDING_BYTES
        ):
            self._ask(self._bridge, Verb.ADVANCE, until_ns)
        return self._next_delivery_ns

    def finish(self) -> dict[str, Any]:
        cost = RoutingCost()
        if self._bridge:
            self._ask(self._bridge, Verb.FINISH, self.context.time_ns)
            cost = RoutingCost(*self._bridge.routing_cost())
        self._hop_table.write()
        traffic = {
            str(vehicle): {"data_bytes": data, "overhead_bytes": overhead}
            for vehicle, (data, overhead) in self._traffic.items()
        }
        entry: dict[str, Any] = {"rng_run": self._rng_run, "traffic": traffic}
        if self._routing != "none":
            entry["routing"] = {"router": self._routing, **attrs.asdict(cost)}
        return entry

    def close(self) -> None:
        if self._bridge:
            with contextlib.closing(self._bridge):
                if self.spec.settings.pcap or self.spec.settings.routing_tables:
                    self._bridge.complete_files()

    def _map_reasons(self) -> None:
        """Makes the table that translates the bridge's codes into the ledger's."""
        self._codes = bytes([0, *map(self.ledger.code, self._reasons[1:])]).ljust(256)

    def _order(self, verb: Verb, body: bytes = b"", vehicle: int = 0, argument: int = 0) -> None:
        if self._bridge:
            self._bridge.order(verb, self.context.time_ns, body, vehicle, argument)

    def _ask(self, bridge: Bridge, verb: Verb, until_ns: int) -> None:
        self._next_delivery_ns, attempts, parts, samples, hops = bridge.ask(verb, until_ns)
        self._asked_ns = until_ns
        for time_ns, packet, sender, receiver, reason in hops:
            self._hops[packet] += not reason
            self._hop_table.rows.append((time_ns, packet, sender, receiver, self._reasons[reason]))
        self._hop_table.write_if_due(until_ns)
        if attempts:
            self._settle(attempts)
        for packet, time_ns, rssi_dbm, receiver, reason, last in parts:
            if last:
                self.ledger.close(packet, time_ns)
            elif reason:
                self.ledger.drop(packet, receiver, time_ns, self._reasons[reason], rssi_dbm)
            else:
                self.ledger.deliver(packet, receiver, time_ns, rssi_dbm)
        for time_ns, vehicle, data, overhead in samples:
            self._traffic[vehicle] = data, overhead
            self.context.record(vehicle, f"{self.spec.name}/data_bytes", data, time_ns)
            self.context.record(vehicle, f"{self.spec.name}/overhead_bytes", overhead, time_ns)

    def _settle(self, attempts: Attempts) -> None:
        fates, opened, receivers, start = [], self.ledger.open, attempts.receivers, 0
        for packet, time_ns, count in attempts.fates:
            end = start + 2 * count
            fates.append(Fate(opened[packet], time_ns, receivers[start:end]))
            start = end
        reason = np.frombuffer(attempts.reasons.translate(self._codes), np.uint8)
        hops = b""
        if self._hops:
            hops = b"".join(
                bytes([min(self._hops.pop(fate.packet.id, 0) or 1, 255)])
                * (len(fate.receivers) // 2)
                for fate in fates
            )
        self.ledger.settle(
            fates, later_ns=attempts.later_ns, reason=reason, rssi_dbm=attempts.rssi_dbm, hops=hops
        )
