"""The `mavlink` backend: autopilots that are already running, all taken for real ones."""

import contextlib
import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import attrs

from skyshoal import BackendError, ScenarioError, Vec3
from skyshoal.backend import Abilities, Command, SettingError, setting
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_mavlink.autopilot import Refusal, Task, is_autopilot
from skyshoal_sim_mavlink.fleet import Fleet, FleetSettings, Member
from skyshoal_sim_mavlink.link import Link, Message, UrlPort
from skyshoal_sim_mavlink.safety import NO_CONSENT, Fence, TwinDetector, only_asks

_URL = re.compile(r"(udp|udpin|udpout|tcp|tcpin):[\w.-]+:\d{1,5}|/dev/[^:,]+|COM\d+")
_ROLL_CALL = 1.5
"""Seconds in which every autopilot on a link sends a heartbeat."""
_FIRST_HEARTBEAT = 15.0


@attrs.frozen
class MavlinkSettings(FleetSettings):
    url: str | None = setting(
        None, "`/dev/ttyAMA0`, `tcp:HOST:PORT`, `udpin:ADDRESS:PORT` or `udpout:HOST:PORT`."
    )
    urls: tuple[str, ...] = setting((), "In place of `url`: one for each vehicle of the group.")
    baud: int = setting(115200, "For a serial port.", least=1200)
    system_ids: tuple[int, ...] = setting(
        (),
        "The MAVLink system id of each vehicle of the group. Default: that of the only "
        "autopilot on its link, or the vehicle's id where several share one.",
    )
    fence_radius: float = setting(300.0, "How far from the origin it may go.", above=0)
    ceiling: float = setting(100.0, "How high it may go above the place where it armed.", above=0)
    on_exit: Literal["return", "land"] = setting(
        "return", "What it does when the run ends, for any reason, or it meets the fence."
    )
    link_timeout: float = setting(5.0, "Seconds of silence that fail the run.", least=1)

    def __attrs_post_init__(self) -> None:
        if self.url and self.urls:
            raise SettingError("url", "give either `url` or `urls`, not both")
        for url in (self.url,) if self.url else self.urls:
            if not _URL.fullmatch(url) or (":" in url and int(url.rpartition(":")[2]) > 65535):
                raise SettingError(
                    "urls" if self.urls else "url",
                    f"{url!r} is none of /dev/NAME, tcp:HOST:PORT, tcpin:ADDRESS:PORT, "
                    "udpin:ADDRESS:PORT and udpout:HOST:PORT",
                )
        if not all(1 <= system <= 254 for system in self.system_ids):
            raise SettingError("system_ids", "must be from 1 to 254")


class Attached(Fleet[MavlinkSettings]):
    wall_clock = hardware = True
    reproducible = simulated = False
    _flying = _closing = False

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

    def start(self) -> None:
        if self.context.run.unattended:
            raise ScenarioError("it may drive real hardware, so it cannot be swept")
        self._consent = bool(self.context.run.options.get("allow_arming"))
        self._urls: dict[Link, str] = {}
        self._systems: dict[Link, set[int]] = defaultdict(set)
        self._twins: dict[tuple[Link, int, int], TwinDetector] = defaultdict(TwinDetector)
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
        self.boot()
        for member in self.members:
            self._check_twins(member)
            place, radius = member.craft.position, member.spec.settings.fence_radius
            if (distance := math.hypot(*place[:2])) > radius:
                fix = member.autopilot.latest["GLOBAL_POSITION_INT"]
                raise ScenarioError(
                    f"origin: vehicle {member.spec.id} is {distance:,.0f} m from it, outside its "
                    f"`fence_radius` of {radius:g} m. It stands at lat = {fix.lat / 1e7}, "
                    f"lon = {fix.lon / 1e7}, alt = {fix.alt / 1000:.0f}."
                )
        self._flying = True

    def prepare(self, member: Member) -> Task[None]:
        autopilot, settings = member.autopilot, member.spec.settings
        link, chosen = autopilot.link, autopilot.system
        patience = min(_FIRST_HEARTBEAT, settings.ready_timeout)
        if not (yield from autopilot.wait(patience, lambda: autopilot.latest)):
            raise Refusal(
                f"no heartbeat from {f'system {chosen}' if chosen else 'an autopilot'} on "
                f"{self._urls[link]} in {patience:g} s. Systems heard: "
                f"{sorted(self._systems[link]) or 'none'}; bytes that were not MAVLink: "
                f"{link.garbage}. Check `url`, `baud` and `system_ids`."
            )
        yield from autopilot.wait(_ROLL_CALL)
        if not chosen and len(self._systems[link]) > 1:
            raise Refusal(
                f"systems {sorted(self._systems[link])} share {self._urls[link]}. "
                "Say which is meant with `system_ids`."
            )
        for _ in super().prepare(member):
            if autopilot.armed:
                raise Refusal("it is armed already, so somebody else has it. Disarm it first.")
            self._check_twins(member)
            self.check_silence(member)
            yield

    def abilities(self, vehicle: VehicleSpec[MavlinkSettings]) -> Abilities:
        can = super().abilities(vehicle)
        return attrs.evolve(can, ceiling=min(can.ceiling, vehicle.settings.ceiling))

    def silence(self, member: Member) -> float:
        return float(member.spec.settings.link_timeout)

    def overhear(self, link: Link, message: Message) -> None:
        if is_autopilot(message):
            self._systems[link].add(message.get_srcSystem())
        sender = link, message.get_srcSystem(), message.get_srcComponent()
        self._twins[sender].see(message.get_seq())

    def obey(self, member: Member, command: Command) -> Task[None]:
        if not self._consent:
            if command.action not in ("hold", "land", "disarm"):
                raise Refusal(NO_CONSENT)
            return
        if command.action in ("steer", "takeoff") and (
            breach := _fence(member).breach(command.target)
        ):
            # Otherwise the command before this one would stand, with nobody watching it.
            self.context.refuse(member.spec.id, f"the target is {breach}")
            command = member.command = Command(command.vehicle, "hold")
        yield from super().obey(member, command)

    def send_raw(self, member: Member, message: Message) -> None:
        if self._consent or only_asks(message):
            super().send_raw(member, message)
        else:
            self.context.refuse(member.spec.id, f"cannot send {message.get_type()}: {NO_CONSENT}")

    def supervise(self, member: Member) -> None:
        super().supervise(member)
        self._check_twins(member)
        if not (self._consent and member.ours and member.autopilot.armed) or member.craft.landing:
            return
        row, fence = self.context.rows[member.spec.id], _fence(member)
        place, velocity = Vec3(*member.craft.position), Vec3(*self.states.velocity[row].tolist())
        # A target was checked when it was given. Anything else runs on until it is stopped.
        if member.command and member.command.action in ("steer", "takeoff", "hold"):
            breach = fence.breach(place, margin=2)
        else:
            breach = fence.breach_ahead(place, velocity, member.craft.abilities().acceleration)
        if breach:
            reason = f"it was going {breach}, and was told to {member.spec.settings.on_exit}"
            member.ours, member.task = False, self._retreat(member)
            self.context.disable(member.spec.id, reason)
            self.context.log(reason, member.spec.id, "WARNING")

    def lost(self, member: Member, problem: str) -> None:
        if not self._closing:
            super().lost(member, f"{problem} ({self._urls[member.autopilot.link]})")

    def close(self) -> None:
        self._closing = True
        try:
            if self._flying and self._consent:
                self._send_everyone_home()
        finally:
            super().close()

    def _send_everyone_home(self) -> None:
        self.listen()
        tasks = {m: self._farewell(m) for m in self.members if m.ours or m.task}
        while tasks:
            for member, task in list(tasks.items()):
                try:
                    next(task)
                except StopIteration:
                    del tasks[member]
                except Refusal as refusal:
                    del tasks[member]
                    _tell(member, f"TAKE MANUAL CONTROL: {refusal}")
            self.idle()
            self.listen()

    def _farewell(self, member: Member) -> Task[None]:
        autopilot, craft = member.autopilot, member.craft
        if member.command and not autopilot.armed:  # a request to arm may be on its way
            yield from autopilot.wait(1, lambda: autopilot.armed)
        if autopilot.armed and not craft.interference():
            yield from self._retreat(member)
            _tell(member, f"the run is over, so it was left in {craft.describe()}")

    def _retreat(self, member: Member) -> Task[None]:
        for _ in member.craft.retreat(home=member.spec.settings.on_exit == "return"):
            yield
            if member.craft.interference():
                return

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
        try:
            link = Link(UrlPort(url, spec.settings.baud))
        except OSError as error:
            raise BackendError(f"vehicle {spec.id}: cannot open {url}: {error}") from None
        self.cleanup.callback(link.port.close)
        self._urls[link] = url
        return link

    def _check_twins(self, member: Member) -> None:
        autopilot = member.autopilot
        if self._twins[autopilot.link, autopilot.system or 0, autopilot.component].found:
            raise BackendError(
                f"vehicle {member.spec.id}: duplicate system id: two autopilots on "
                f"{self._urls[autopilot.link]} both claim {autopilot.system}. Give each its own "
                "SYSID_THISMAV (MAV_SYSID from ArduPilot 4.7)."
            )


def _fence(member: Member) -> Fence:
    return Fence(member.spec.settings.fence_radius, member.spec.settings.ceiling)


def _tell(member: Member, text: str) -> None:
    """The recording has ended by now, and the terminal may have gone too."""
    with contextlib.suppress(OSError):
        print(f"vehicle {member.spec.id}: {text}", file=sys.stderr)
