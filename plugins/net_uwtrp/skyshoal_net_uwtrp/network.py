"""The two backends: a `Sea` behind the kernel's interface."""

import math
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec

from skyshoal import BackendError
from skyshoal.backend import Extra, Network, Send, SettingError, nanoseconds
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_net_uwtrp.capability import Action, Entry, Ring, View
from skyshoal_net_uwtrp.channel import Budget
from skyshoal_net_uwtrp.frame_contents import Vitals
from skyshoal_net_uwtrp.frames import addresses
from skyshoal_net_uwtrp.sea import AlohaSea, RingSea, Sea, fragment_size
from skyshoal_net_uwtrp.settings import AcousticSettings, RingSettings

S = TypeVar("S", bound=AcousticSettings)
W = TypeVar("W", bound=Sea[Any])


def _budget(spec: NetworkSpec[S]) -> Budget:
    return Budget(spec.settings, spec.shared.range)


class Acoustic(Network[S], Generic[S, W]):
    applies_range = True
    sea_class: type[W]

    @classmethod
    def check(cls, spec: NetworkSpec[S], plan: Plan) -> None:
        fragment_size(_budget(spec), len(spec.members))

    def start(self) -> None:
        spec, context, budget = self.spec, self.context, _budget(self.spec)
        self.sea = self.sea_class(budget, spec.members, self.ledger, context.seed(spec.name))
        self.mtu = self.sea.mtu
        self.min_delay_ns = budget.turnaround_ns
        self._rows = list(spec.members)
        self.move()
        if dry := [vehicle for vehicle in spec.members if context.states.position[vehicle, 2] > 1]:
            warning = f"starts above the water, yet {spec.name!r} carries its sound as if under it"
            context.log(warning, dry[0], "WARNING")

    def send(self, packets: list[Send]) -> None:
        for packet in packets:
            self.sea.send(packet)

    def advance(self, until_ns: int) -> int | None:
        next_ns = self.sea.events.run(until_ns)
        if next_ns is None or not self.awaited():
            return None
        return next_ns + self.min_delay_ns

    def awaited(self) -> bool:
        """Whether anything in the water could reach an agent."""
        return bool(self.sea.tracker.open)

    def move(self) -> None:
        self.sea.channel.positions = self.context.states.position[self._rows].tolist()

    def configure(self, spec: NetworkSpec[S]) -> None:
        super().configure(spec)
        self.sea.retune(_budget(spec))

    def set_radio(self, vehicle: int, on: bool) -> None:
        self.sea.switch(vehicle, on, self.context.off_reason)

    def finish(self) -> dict[str, Any]:
        sea = self.sea
        traffic = {
            str(vehicle): {"data_bytes": data, "overhead_bytes": overhead}
            for vehicle, data, overhead in zip(
                sea.ids, sea.data_bytes, sea.overhead_bytes, strict=True
            )
        }
        return {"frames": sea.frames, "collisions": sea.channel.collisions, "traffic": traffic}


class Aloha(Acoustic[AcousticSettings, AlohaSea]):
    sea_class = AlohaSea
    host_latency_ns = nanoseconds(0.001)


class Uwtrp(Acoustic[RingSettings, RingSea]):
    sea_class = RingSea
    capabilities = (Ring.name,)

    @classmethod
    def check(cls, spec: NetworkSpec[RingSettings], plan: Plan) -> None:
        super().check(spec, plan)
        places = spec.settings.places
        if places and sorted(places) != sorted(spec.members):
            members = list(spec.members)
            raise SettingError("places", f"must name each vehicle of the network once: {members}")

    def start(self) -> None:
        super().start()
        self.sea.vitals = self._vitals
        self._watchers: set[int] = set()
        self._rotations = self._rotation_sum_ns = self._rotation_max_ns = 0
        self._last_turn_ns: dict[int, int] = {}
        for station in self.sea.stations:
            station.on_turn = partial(self._on_turn, station.address)

    def awaited(self) -> bool:
        return bool(self._watchers) or super().awaited()

    def set_radio(self, vehicle: int, on: bool) -> None:
        super().set_radio(vehicle, on)
        self._last_turn_ns.pop(self.sea.addresses[vehicle], None)
        self._post(self.sea.addresses[vehicle])

    def on_extra(self, extra: Extra) -> None:
        action, other = msgspec.msgpack.decode(extra.data, type=Action)
        sea = self.sea
        station = sea.stations[sea.addresses[extra.vehicle]]
        self._watchers.add(station.address)
        if action == "leave":
            station.leave()
        elif action == "join":
            station.join()
        elif action == "request":
            if self.spec.settings.order != "on_demand" or other not in sea.addresses:
                raise BackendError(
                    f"vehicle {extra.vehicle} requested vehicle {other}. That needs both on "
                    f'network {self.spec.name!r}, and order = "on_demand".'
                )
            if sea.addresses[other] not in station.demands:
                station.demands.append(sea.addresses[other])
        self._post(station.address)

    def finish(self) -> dict[str, Any]:
        stations = self.sea.stations
        mean = self._rotation_sum_ns / self._rotations / 1e9 if self._rotations else None
        ring = {
            "rotation": {"mean": mean, "max": self._rotation_max_ns / 1e9 or None},
            "regenerated": sum(station.regenerated for station in stations),
            "skipped": sum(station.skipped for station in stations),
        }
        return super().finish() | {"ring": ring}

    def _vitals(self, address: int) -> Vitals:
        vehicle = self.sea.ids[address]
        top_speed = getattr(self.context.plan.vehicle(vehicle).settings, "max_speed", 0.0)
        energy = self.context.states.energy.item(vehicle)
        if math.isnan(energy):  # unknown, for which the table has no code
            energy = 0.0
        # A frame has no way to say that it is unknown.
        return Vitals(
            self.sea.channel.positions[address], top_speed, 0 if math.isnan(energy) else energy
        )

    def _on_turn(self, address: int) -> None:
        now, station = self.sea.events.now, self.sea.stations[address]
        previous = self._last_turn_ns.pop(address, None)
        if station.state != "left":
            self._last_turn_ns[address] = now
            if previous is not None:
                self._rotations += 1
                self._rotation_sum_ns += now - previous
                self._rotation_max_ns = max(self._rotation_max_ns, now - previous)
        self._post(address)

    def _post(self, address: int) -> None:
        if address not in self._watchers:
            return
        ids, station = self.sea.ids, self.sea.stations[address]
        table, token = station.table, station.token
        members = token.members if token else 0

        def named(bitmap: int) -> tuple[int, ...]:
            return tuple(ids[member] for member in addresses(bitmap))

        entries = {
            ids[other]: Entry(
                row.position,
                named(row.links),
                bool(members >> other & 1),
                station.transport.waiting if other == address else bool(table.sending >> other & 1),
                row.top_speed_dm_s / 10,
                row.energy_wh,
            )
            for other, row in sorted(table.rows.items())
        }
        owner = ids[token.owner] if token else None
        on_demand = self.spec.settings.order == "on_demand"
        view = View(station.state, table.turns, owner, named(members), entries, on_demand)
        time_ns = self.sea.events.now + self.min_delay_ns
        self.context.post(ids[address], Ring.name, msgspec.msgpack.encode(view), time_ns)
