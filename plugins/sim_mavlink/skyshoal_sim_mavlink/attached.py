"""The `mavlink` backend: autopilots that are already running, all taken for real ones."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import attrs

from skyshoal import BackendError, ScenarioError
from skyshoal.backend import Abilities, Command, Extra, SettingError
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_mavlink import streams
from skyshoal_sim_mavlink.authority import Holder
from skyshoal_sim_mavlink.autopilot import Refusal, Task, is_autopilot
from skyshoal_sim_mavlink.fleet import Fleet
from skyshoal_sim_mavlink.link import OUR_COMPONENT, Link, Message, Port, UrlPort, mav
from skyshoal_sim_mavlink.preflight import ArduPilotPreflight, Finding, Preflight
from skyshoal_sim_mavlink.px4_preflight import Px4Preflight
from skyshoal_sim_mavlink.real_vehicle import RealVehicle
from skyshoal_sim_mavlink.settings import MavlinkSettings
from skyshoal_sim_mavlink.standby import Standby
from skyshoal_sim_mavlink.twins import TwinDetector, one_autopilot

_ROLL_CALL = 1.5
"""Seconds in which everything on a link sends a heartbeat."""
_FIRST_HEARTBEAT = 15.0
_PREFLIGHTS: dict[int, type[Preflight]] = {
    mav.MAV_AUTOPILOT_ARDUPILOTMEGA: ArduPilotPreflight,
    mav.MAV_AUTOPILOT_PX4: Px4Preflight,
}
_SURPLUS_RATE = 0.1
"""Messages a second to which streams that we did not ask for are slowed, on a full link."""


@attrs.define
class LinkFacts:
    url: str
    rate: float
    """Bytes a second that it can carry."""
    autopilots: set[int] = attrs.Factory(set)
    others: dict[int, float] = attrs.Factory(dict)
    """When each other system, such as a ground station, last sent a heartbeat."""
    twins: dict[tuple[int, int], TwinDetector] = attrs.Factory(lambda: defaultdict(TwinDetector))
    load: float = 0.0
    """Bytes a second that arrived, as last measured."""


class Attached(Fleet[MavlinkSettings, RealVehicle]):
    wall_clock = hardware = True
    reproducible = False
    vehicle_type = RealVehicle
    _flying = False
    _standby: Standby | None = None

    @classmethod
    def expected_abilities(cls, vehicle: VehicleSpec[MavlinkSettings]) -> Abilities:
        """Only its fence. It may turn out to be any kind of vehicle."""
        own = vehicle.settings
        return Abilities(
            takes_off=False, floor=-math.inf, ceiling=own.ceiling, fence_radius=own.fence_radius
        )

    @classmethod
    def check(cls, group: Sequence[VehicleSpec[MavlinkSettings]], plan: Plan) -> None:
        for key in ("urls", "system_ids"):
            if (given := len(getattr(group[0].settings, key))) not in (0, len(group)):
                raise SettingError(key, f"has {given} entries for {len(group)} vehicles")
        if not plan.origin_given:
            raise SettingError(
                "backend",
                "a real vehicle needs the scenario's own `origin`, near where it stands: "
                "origin = { lat = …, lon = …, alt = … }",
            )
        if any(event.action == "kill" for event in plan.events):
            raise SettingError("backend", "a run with a real vehicle cannot have a `kill` event")
        group[0].settings.key()

    def start(self) -> None:
        if self.context.run.unattended:
            raise ScenarioError("it may drive real hardware, so it cannot be swept")
        self.connect()
        refusals = []
        for vehicle in self.members:
            for finding in self.findings(vehicle):
                # Without consent nothing arms, so only a wrong origin stands in the way.
                if finding.verdict == "refused" and (vehicle.consent or finding.topic == "origin"):
                    refusals.append(f"vehicle {vehicle.spec.id}: {finding.sentence}")
                elif finding.verdict != "ok" and vehicle.consent:
                    vehicle.warn(finding.sentence)
        if refusals:
            raise ScenarioError("\n".join(refusals))
        consenting = [vehicle for vehicle in self.members if vehicle.consent]
        for vehicle in consenting:
            vehicle.preflight.choose_system_id()
        # Only now, as a failsafe that has missed us since the last run forbids arming.
        self.run_all({vehicle: self.await_arming_checks(vehicle) for vehicle in consenting})
        self.run_all({vehicle: vehicle.firmware.note_mode_switch() for vehicle in consenting})
        for vehicle in self.members:
            vehicle.start()
        self._flying = True

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        self._stop_standing_by()
        resting = super().step(time_ns, commands)
        # Step zero comes as this backend starts. Others may take minutes more, as `udp` waits for
        # the rest of the swarm. Later there is no such help: a run that hangs must fall silent.
        if time_ns == 0 and self.wall_clock:
            self._standby = Standby(self._keep_in_touch)
        return resting

    def on_extra(self, extra: Extra) -> None:
        self._stop_standing_by()
        super().on_extra(extra)

    def connect(self) -> None:
        """Opens the links and reads every vehicle. It sends nothing but questions."""
        self._facts: dict[Link, LinkFacts] = {}
        addresses = [self._address(spec) for spec in self.vehicles]
        sharing = Counter(url for url, _ in addresses)
        addresses = [
            (url, system or (spec.id if sharing[url] > 1 else None))
            for spec, (url, system) in zip(self.vehicles, addresses, strict=True)
        ]
        (url, system), count = Counter(addresses).most_common(1)[0]
        if count > 1:
            raise ScenarioError(f"system_ids: duplicate system id {system} on {url}")
        links: dict[str, Link] = {}
        for spec, (url, system) in zip(self.vehicles, addresses, strict=True):
            if url not in links:
                links[url] = self._open(spec, url)
            self.enlist(spec, links[url], system)
        for vehicle in self.members:
            vehicle.position_rate = self._affordable_rate(vehicle)
        self.boot()
        self.run_all({vehicle: self._measure(vehicle) for vehicle in self.members})
        for pair in combinations(self.members, 2):
            if one_autopilot(*(each.autopilot.latest[streams.POSITION] for each in pair)):
                first, second = (f"{each.spec.id} ({self._url(each)})" for each in pair)
                raise ScenarioError(
                    f"urls: vehicles {first} and {second} are one autopilot: they have one system "
                    "id, one place and one clock. Give each vehicle its own autopilot's URL."
                )

    def findings(self, vehicle: RealVehicle) -> Iterator[Finding]:
        yield from vehicle.preflight.findings()
        facts, rate = self._facts[vehicle.autopilot.link], vehicle.position_rate
        detail = f"{rate:g} positions a second, and {facts.load:,.0f} B/s on the link"
        if facts.rate < math.inf:
            detail += f", which carries {facts.rate:,.0f}"
        commands = sum(each.firmware.least_commands for each in self.links[vehicle.autopilot.link])
        if commands and facts.load + commands > facts.rate:
            detail += f", but PX4's setpoints need {commands:,} more"
            remedy = "Lower `position_rate`, or use a faster link or more of them."
            yield Finding("link rate", "refused", detail, remedy)
        elif facts.load > 0.9 * facts.rate:
            remedy = "Lower the rates that other programs ask for, or raise `link_rate`."
            yield Finding("link rate", "warning", detail, remedy)
        elif rate < vehicle.spec.settings.position_rate:
            remedy = "That is below `position_rate`, so that all its vehicles fit."
            yield Finding("link rate", "warning", detail, remedy)
        else:
            yield Finding("link rate", "ok", detail)

    def prepare(self, vehicle: RealVehicle) -> Task[None]:
        autopilot, settings = vehicle.autopilot, vehicle.spec.settings
        link, chosen, facts = autopilot.link, autopilot.system, self._facts[autopilot.link]
        patience = min(_FIRST_HEARTBEAT, settings.ready_timeout)
        if not (yield from autopilot.wait(patience, lambda: autopilot.latest)):
            if link.unsigned:
                raise Refusal(
                    f"nothing on {facts.url} is signed with `signing_key` and a present time. Give "
                    "the autopilot that key, let it find GPS, and check this computer's clock."
                )
            raise Refusal(
                f"no heartbeat from {f'system {chosen}' if chosen else 'an autopilot'} on "
                f"{facts.url} in {patience:g} s. Systems heard: "
                f"{sorted(facts.autopilots) or 'none'}; bytes that were not MAVLink: "
                f"{link.garbage}. Check `url`, `baud` and `system_ids`."
            )
        yield from autopilot.wait(_ROLL_CALL)
        if not chosen and len(facts.autopilots) > 1:
            raise Refusal(
                f"systems {sorted(facts.autopilots)} share {facts.url}. "
                "Say which is meant with `system_ids`."
            )
        for _ in self._read(vehicle):
            if autopilot.armed:
                raise Refusal("it is armed already, so somebody else has it. Disarm it first.")
            if autopilot.now - autopilot.heard_at > vehicle.link_timeout:
                raise Refusal(f"its autopilot has been silent for {vehicle.link_timeout:g} s")
            self._check_twins(vehicle)
            yield

    def overhear(self, link: Link, message: Message) -> None:
        facts, system = self._facts[link], message.get_srcSystem()
        ours = message.get_srcComponent() == OUR_COMPONENT  # a router may hand them back
        if is_autopilot(message):
            facts.autopilots.add(system)
        elif message.get_type() == "HEARTBEAT" and system not in facts.autopilots and not ours:
            facts.others[system] = self.now()
        # A link that delays some messages looks like two senders, so later their clocks must tell.
        if not self._flying:
            facts.twins[system, message.get_srcComponent()].see(message.get_seq())

    def check_link(self, vehicle: RealVehicle) -> None:
        if vehicle.autopilot.freshness.clock_went_back:
            problem = "its autopilot has restarted, or a second one has its system id"
            vehicle.authority.hand_to(Holder.UNKNOWN, problem)
        super().check_link(vehicle)

    def lost(self, vehicle: RealVehicle, problem: str) -> BackendError:
        return super().lost(vehicle, f"{problem} ({self._url(vehicle)})")

    def open_port(self, url: str, baud: int) -> Port:
        return UrlPort(url, baud)

    def close(self) -> None:
        try:
            self._stop_standing_by()
            if self._flying:
                self.listen()
                self.run_all({each: each.finish() for each in self.members if each.consent})
        finally:
            super().close()

    def _keep_in_touch(self) -> None:
        for vehicle in self.members:
            vehicle.autopilot.arrived.clear()
        self.listen()

    def _stop_standing_by(self) -> None:
        if self._standby:
            self._standby.stop()
            self._standby = None

    def _read(self, vehicle: RealVehicle) -> Task[None]:
        autopilot, settings = vehicle.autopilot, vehicle.spec.settings
        heartbeat = autopilot.latest["HEARTBEAT"]
        signs = heartbeat.get_header().incompat_flags & mav.MAVLINK_IFLAG_SIGNED
        if signs and not settings.signing_key:
            # On its first port, which is USB, ArduPilot signs but does not insist.
            freshness = autopilot.freshness
            if not (yield from autopilot.wait(5, lambda: freshness.echo_at is not None)):
                raise Refusal("it signs its messages and ignores ours. Give `signing_key`.")
        yield from super().prepare(vehicle)
        kind, others = _PREFLIGHTS.get(heartbeat.autopilot, Preflight), self._facts[autopilot.link]
        vehicle.preflight = kind(
            vehicle.firmware, settings, self.context.plan.origin, others.others
        )
        yield from vehicle.preflight.read()

    def _affordable_rate(self, vehicle: RealVehicle) -> float:
        link, settings = vehicle.autopilot.link, vehicle.spec.settings
        facts, count, signed = self._facts[link], len(self.links[link]), bool(settings.signing_key)
        if rate := streams.fit(settings.position_rate, self._share(link), signed):
            return rate
        most = streams.USABLE * facts.rate // streams.cost(1, signed)
        raise ScenarioError(
            f"vehicles.{vehicle.spec.group}.link_rate: {facts.url} carries {facts.rate:,.0f} B/s, "
            f"which is enough for {most:.0f} vehicles, not {count}. "
            "Use a faster link or more of them."
        )

    def _measure(self, vehicle: RealVehicle) -> Task[None]:
        """Finds the link's load. On a full link, slows the streams that the autopilot adds."""
        autopilot, link = vehicle.autopilot, vehicle.autopilot.link
        needed = streams.cost(vehicle.position_rate, bool(vehicle.spec.settings.signing_key))
        for again in (False, True):
            began, received, surplus = autopilot.now, link.received, Counter[str]()
            for _ in autopilot.wait(_ROLL_CALL):
                yield
                for message in filter(streams.is_surplus, autopilot.arrived):
                    surplus[message.get_type()] += len(message.get_msgbuf())
            seconds = autopilot.now - began
            self._facts[link].load = (link.received - received) / seconds
            if again or needed + surplus.total() / seconds <= self._share(link):
                return
            yield from streams.request(autopilot, dict.fromkeys(surplus, _SURPLUS_RATE))

    def _share(self, link: Link) -> float:
        """Bytes a second for each vehicle's telemetry."""
        return streams.USABLE * self._facts[link].rate / len(self.links[link])

    def _address(self, spec: VehicleSpec[MavlinkSettings]) -> tuple[str, int | None]:
        settings = spec.settings
        if not settings.url and not settings.urls:
            raise ScenarioError(
                f"vehicles.{spec.group}.url: is required, to say where the autopilot is. "
                "`skyshoal fly` also takes --url."
            )
        index = spec.id - next(v.id for v in self.context.plan.vehicles if v.group == spec.group)
        system = settings.system_ids[index] if settings.system_ids else None
        return settings.url or settings.urls[index], system

    def _open(self, spec: VehicleSpec[MavlinkSettings], url: str) -> Link:
        settings = spec.settings
        try:
            port = self.open_port(url, settings.baud)
        except OSError as error:
            raise BackendError(f"vehicle {spec.id}: cannot open {url}: {error}") from None
        self.cleanup.callback(port.close)
        link = Link(port, settings.key())
        # A serial byte has a start bit and a stop bit.
        rate = settings.link_rate or (math.inf if ":" in url else settings.baud / 10)
        self._facts[link] = LinkFacts(url, rate)
        return link

    def _url(self, vehicle: RealVehicle) -> str:
        return self._facts[vehicle.autopilot.link].url

    def _check_twins(self, vehicle: RealVehicle) -> None:
        autopilot = vehicle.autopilot
        if self._facts[autopilot.link].twins[autopilot.system or 0, autopilot.component].found:
            raise Refusal(
                f"duplicate system id: two autopilots on {self._url(vehicle)} both claim "
                f"{autopilot.system}. Give each its own SYSID_THISMAV (from 4.7, MAV_SYSID; "
                "on PX4, MAV_SYS_ID)."
            )
