"""One vehicle of a run: carries out its commands, and tells the kernel who has it."""

from collections import deque
from typing import Any

import attrs

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, VehicleContext
from skyshoal.scenario import VehicleSpec
from skyshoal_sim_mavlink.authority import Effect, Holder, effect, verb
from skyshoal_sim_mavlink.autopilot import PROBE_PERIOD, Autopilot, Refusal, Task
from skyshoal_sim_mavlink.firmware import Firmware
from skyshoal_sim_mavlink.link import Message, mav
from skyshoal_sim_mavlink.raw import Mavlink

STALE_AFTER = 1.5
"""Seconds, beyond the time between positions, after which nothing is sent on what we know."""
_TARGETS = (
    *("SET_POSITION_TARGET_LOCAL_NED", "SET_POSITION_TARGET_GLOBAL_INT", "SET_ATTITUDE_TARGET"),
    mav.MAV_CMD_DO_REPOSITION,
)


class Vehicle:
    """As it stands, a simulated one. `RealVehicle` adds consent, the fence and the way home."""

    simulated = True
    firmware: Firmware
    """Known once the autopilot has booted."""

    def __init__(self, spec: VehicleSpec[Any], autopilot: Autopilot, context: VehicleContext):
        self.spec, self.autopilot, self.context = spec, autopilot, context
        self.authority = autopilot.authority
        self.position_rate = float(spec.settings.position_rate)
        self.consent, self.link_timeout = True, 10.0
        self.task: Task[None] | None = None
        self.command: Command | None = None
        self.dead = self.subscribed = False
        self._raw: deque[Message] = deque()
        self._holder, self._was_armed = Holder.AGENT, False
        self._told_of_cut: set[str] = set()

    def abilities(self) -> Abilities:
        return attrs.evolve(self.firmware.abilities(), capabilities=(Mavlink.name,))

    def start(self) -> None:
        self.authority.may_disarm = self.simulated
        self.authority.start(self.consent, STALE_AFTER + 1 / self.position_rate)

    def step(self, command: Command | None) -> None:
        self._report()
        self.supervise()
        if command and self.authority.holder is Holder.AGENT:
            self.command, self.task = command, self.obey(command)
        self._send_raw()
        if not self._raw:  # so that all leaves in the order in which it was given
            self.resume()
        self.firmware.keep_alive()

    def give_raw(self, message: Message) -> None:
        if effect(message) is Effect.ASKS:
            self.autopilot.send(message)
        elif self.authority.holder is Holder.AGENT:
            if _moves(message):
                self.command = self.task = None
                self.firmware.landing = False
                self.firmware.note_raw(message)
            self._raw.append(message)

    def obey(self, command: Command) -> Task[None]:
        if command.action == "velocity":
            wanted = Vec3(*command.target)
            if self.firmware.limited(wanted).distance(wanted) > 0.01:
                self._warn_of_cut("a velocity")
            if abs(command.rate or 0) > self.firmware.fastest_yaw:
                self._warn_of_cut("a yaw rate")
        return self.firmware.obey(command)

    def _warn_of_cut(self, what: str) -> None:
        if what not in self._told_of_cut:
            self._told_of_cut.add(what)
            self.warn(f"{what} was cut to the vehicle's limits")

    def supervise(self) -> None:
        autopilot, authority = self.autopilot, self.authority
        # Ages can be a probe's period too high, which must not cut `link_timeout` short.
        patience = max(self.link_timeout + PROBE_PERIOD, authority.stale_after)
        if authority.age(autopilot.now) > patience:
            authority.hand_to(Holder.UNKNOWN, self._what_is_missing())
        if authority.holder is not self._holder:
            self._holder = authority.holder
            self.announce()
        if self._was_armed and not autopilot.armed and authority.holder is Holder.AGENT:
            self._disarmed()
        self._was_armed = autopilot.armed

    def announce(self) -> None:
        """Acts on a change of holder."""
        if not self.authority.ours:
            self.task = None
        if self.authority.holder is Holder.PILOT:
            reason = self.authority.reason
            if "It said" not in reason:
                reason += self.autopilot.said(self.autopilot.now - 2)
            self.context.take_over(self.spec.id, reason)
            self.warn(reason)

    def resume(self) -> None:
        try:
            if self.task:
                next(self.task)
        except StopIteration:
            self.task = None
        except Refusal as refusal:
            self.task = None
            self.refused(str(refusal))

    def refused(self, reason: str) -> None:
        firmware = self.firmware
        if self.authority.holder is Holder.AGENT:
            self.context.refuse(self.spec.id, reason)
            firmware.landing = False
            held = self.command and self.command.action == "hold"
            # Otherwise the command before this one would stand, with nobody watching it.
            if self.autopilot.armed and firmware.is_guided and not firmware.on_ground and not held:
                self.command, self.task = Command(self.spec.id, "hold"), firmware.hold()

    def warn(self, text: str) -> None:
        self.context.log(text, self.spec.id, "WARNING")

    def _disarmed(self) -> None:
        action = self.command.action if self.command else ""
        self.command = self.task = None
        self.firmware.landing = False
        if action in ("takeoff", "steer"):
            said = self.autopilot.said(self.autopilot.now - 3)
            self.context.refuse(self.spec.id, f"the autopilot disarmed by itself{said}")

    def _send_raw(self) -> None:
        """A change of mode waits its moment. On stale state all is dropped, as a link would."""
        agents = self.authority.holder is Holder.AGENT
        if not (agents and self.authority.allows(Effect.ACTS, self.autopilot.now)):
            self._raw.clear()
        while self._raw and self.autopilot.send(self._raw[0]):
            self._raw.popleft()

    def _report(self) -> None:
        arrived = self.autopilot.arrived
        for message in arrived:
            if message.get_type() == "STATUSTEXT":
                level = "INFO" if message.severity <= mav.MAV_SEVERITY_WARNING else "DEBUG"
                self.context.log(f"autopilot: {message.text}", self.spec.id, level)
        if self.subscribed and arrived:
            frames = b"".join(message.get_msgbuf() for message in arrived)
            self.context.post(self.spec.id, Mavlink.name, frames)
        arrived.clear()

    def _what_is_missing(self) -> str:
        autopilot, freshness = self.autopilot, self.autopilot.freshness
        lately = autopilot.now - self.authority.stale_after
        if autopilot.heard_at < lately + STALE_AFTER / 2:
            problem = "has been silent"
        elif freshness.date("GLOBAL_POSITION_INT") < lately:
            problem = "has sent no fresh position"
        elif freshness.date("HEARTBEAT") < lately:
            problem = "has sent no fresh heartbeat"
        else:
            problem = "has not heard us"
        return f"its autopilot {problem} for {self.link_timeout:g} s"


def _moves(message: Message) -> bool:
    """Whether a raw message replaces the standing command."""
    return effect(message) is Effect.SWITCHES or verb(message) in _TARGETS
