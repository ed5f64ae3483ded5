"""What a vehicle that may be real has besides: consent, the fence, and the way home."""

import contextlib
import math
import sys
from typing import Any

import attrs
import msgspec

from skyshoal import Vec3
from skyshoal.backend import Abilities, Command, VehicleContext
from skyshoal.scenario import VehicleSpec
from skyshoal_sim_mavlink.authority import Effect, Holder, effect
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Task
from skyshoal_sim_mavlink.fence import Fence
from skyshoal_sim_mavlink.link import Message
from skyshoal_sim_mavlink.preflight import Preflight
from skyshoal_sim_mavlink.vehicle import Vehicle

NO_CONSENT = (
    "this autopilot may be real, so it is not armed or commanded without consent. "
    "Pass --allow-arming (in Python, allow_arming=True)."
)
_SLOWED = "its velocity was reduced, to keep it within `fence_radius`, `ceiling` and `floor`"
_OFF_PATH = 0.6
"""Metres by which a path's targets may lie beyond it, and so beyond the fence."""
_OVERSHOOT = 2.0
"""Metres by which a vehicle that has a target inside the fence may stray outside."""
_UNDER_FLOOR = 0.3
"""Metres below the floor from which an aircraft climbs before it goes sideways."""
_CLIMB_TO_FLOOR = Vec3(0, 0, 1)
_IDLE = 8.0
"""Seconds. A copter that stands armed disarms by itself after 10."""
_LONGEST_SILENCE = 60.0
"""Seconds for which heartbeats go on, after the run, to an armed vehicle that is not heard."""


class RealVehicle(Vehicle):
    simulated = False
    preflight: Preflight

    def __init__(self, spec: VehicleSpec[Any], autopilot: Autopilot, context: VehicleContext):
        super().__init__(spec, autopilot, context)
        self.consent = bool(context.run.options.get("allow_arming"))
        self.link_timeout = spec.settings.link_timeout
        self._warned: set[str] = set()
        self._disarmed_at, self._has_flown = 0.0, False

    def abilities(self) -> Abilities:
        can, settings = super().abilities(), self.spec.settings
        return attrs.evolve(
            can,
            ceiling=min(can.ceiling, settings.ceiling),
            fence_radius=settings.fence_radius,
            fence_floor=settings.floor if can.takes_off else -math.inf,
        )

    def start(self) -> None:
        settings, firmware = self.spec.settings, self.firmware
        floor = settings.floor if firmware.abilities().takes_off else -math.inf
        firmware.fence = Fence(settings.fence_radius, settings.ceiling, floor)
        firmware.setpoint_period = min(0.45, 0.9 / self.position_rate)
        super().start()

    def obey(self, command: Command) -> Task[None]:
        if not self.consent:
            if command.action not in ("hold", "land", "disarm"):
                raise Refusal(NO_CONSENT)
            return
        if not self.autopilot.armed and command.action not in ("hold", "land", "disarm"):
            self._check_before_arming()
        command = self._within_limits(command)
        if self._under_floor() and self._goes_sideways(command):
            climbing = super().obey(Command(self.spec.id, "velocity", _CLIMB_TO_FLOOR))
            while self._under_floor():
                next(climbing, None)
                yield
        yield from super().obey(command)

    def give_raw(self, message: Message) -> None:
        try:
            if not self.consent and effect(message) is not Effect.ASKS:
                raise Refusal(NO_CONSENT)
            if not self.autopilot.armed and effect(message) is Effect.SWITCHES:
                self._check_before_arming()
        except Refusal as refusal:
            self.context.refuse(self.spec.id, f"cannot send {message.get_type()}: {refusal}")
        else:
            super().give_raw(message)

    def supervise(self) -> None:
        authority = self.authority
        if self.firmware.sent_elsewhere():
            authority.hand_to(Holder.PILOT, "a ground station sent it to a target of its own")
        super().supervise()
        if authority.holder is Holder.AGENT and self.consent and self.autopilot.armed:
            self._guard()
        authority.may_disarm = self._should_disarm_soon() or authority.holder is not Holder.AGENT

    def refused(self, reason: str) -> None:
        if self.authority.holder is Holder.SKYSHOAL:
            self.warn(reason)
            self._tell(f"TAKE MANUAL CONTROL: {reason}")
        super().refused(reason)

    def finish(self) -> Task[None]:
        """After the run. Leaves it safe if it is still ours, and says how it was left."""
        authority, autopilot, firmware = self.authority, self.autopilot, self.firmware
        self.supervise()
        if authority.ours and authority.may_be_armed:
            self._send_home("the run is over")
            while self.task:
                yield
                self.supervise()
                self.resume()
                firmware.keep_alive()
        if authority.holder is Holder.UNKNOWN and authority.may_be_armed:
            self._tell(f"TAKE MANUAL CONTROL: {authority.reason}, so it was sent nothing more")
            return
        yield from autopilot.wait(self.link_timeout, lambda: authority.settled_in(autopilot.mode))
        mode = firmware.mode_name(autopilot.mode)
        if authority.crossed:
            self._tell(f"TAKE MANUAL CONTROL AGAIN: a request for {mode} arrived after yours")
        if not autopilot.armed:
            return
        self._tell(f"the run is over, so it was left in mode {mode}")
        lands = authority.holder is Holder.AUTOPILOT and (
            firmware.retreat_lands or firmware.landing
        )
        if self.preflight.watches_us and (lands or authority.holder is Holder.PILOT):
            self._tell(
                "waiting until it disarms, since leaving would set off its ground-station "
                "failsafe. Press Ctrl-C, twice if need be, to leave now."
            )
            while autopilot.armed and autopilot.now - autopilot.heard_at < _LONGEST_SILENCE:
                autopilot.arrived.clear()
                yield

    def _guard(self) -> None:
        if not self.authority.allows(Effect.ACTS, self.autopilot.now):
            self._warn_once("commands were held back for a time, as its telemetry was stale")
        if self.firmware.slowed_by_fence:
            self._warn_once(_SLOWED)
        for finding in self.preflight.lapses():
            self._warn_once(finding.sentence)
        if breach := self._breach():
            reason = f"it was going {breach}, and was told to {self.spec.settings.on_exit}"
            self._send_home(reason)
            self.context.disable(self.spec.id, reason)
            self.warn(reason)

    def _should_disarm_soon(self) -> bool:
        """A landing ends in disarming, and so does standing armed with nothing to do."""
        autopilot, firmware, command = self.autopilot, self.firmware, self.command
        if not autopilot.armed:
            self._disarmed_at, self._has_flown = autopilot.now, False
            return False
        self._has_flown |= firmware.abilities().takes_off and not firmware.on_ground
        # With no standing command, the agent has chosen the mode by raw MAVLink.
        if self._has_flown and not firmware.is_guided and (firmware.landing or not command):
            return True
        idle = firmware.on_ground and (not command or command.action == "arm")
        return idle and autopilot.now - self._disarmed_at > _IDLE

    def _send_home(self, reason: str) -> None:
        self.authority.hand_to(Holder.SKYSHOAL, reason)
        self.command, self.task = None, self._retreat()

    def _retreat(self) -> Task[None]:
        authority = self.authority
        # What to tell it depends on its state, so that must be known first.
        while not authority.allows(Effect.ACTS, self.autopilot.now):
            yield
        if self.autopilot.armed:
            yield from self.firmware.retreat(home=self.spec.settings.on_exit == "return")
        else:
            yield from self.firmware.disarm()  # a request to arm may be on its way
        authority.hand_to(Holder.AUTOPILOT, authority.reason)

    def _check_before_arming(self) -> None:
        for finding in self.preflight.lapses():
            raise Refusal(f"it was not armed: {finding.sentence}")

    def _within_limits(self, command: Command) -> Command:
        fence, can = self.firmware.fence, self.firmware.abilities()
        target, speed = Vec3(*command.target), command.rate
        # A fixed wing's cruise is no limit. It has a top speed of its own.
        limit = can.top_speed if can.turn_radius else can.cruise_speed
        if command.action == "steer":
            if breach := fence.breach(target, _OFF_PATH):
                raise Refusal(f"the target is {breach}")
            if not command.takeoff:
                if target.up < fence.floor - _OFF_PATH:
                    raise Refusal(f"the target is below the geofence, `floor` = {fence.floor:g} m")
                target = Vec3(target.east, target.north, max(target.up, fence.floor))
            target, asked = fence.clip(target), speed or 0.0
            speed = speed and min(speed, limit)
        elif command.action == "velocity" and not can.turn_radius:
            asked = math.hypot(target.east, target.north)
            share = limit / max(asked, limit)
            target = Vec3(target.east * share, target.north * share, target.up)
        else:
            return command
        if asked > 1.01 * limit:
            self._warn_once(f"its speed was held to the autopilot's limit, {limit:g} m/s")
        return msgspec.structs.replace(command, target=target, rate=speed)

    def _under_floor(self) -> bool:
        """As after a low takeoff, or a landing that the agent has broken off."""
        firmware = self.firmware
        hovers = self.autopilot.armed and not (
            firmware.on_ground or firmware.abilities().turn_radius
        )
        return hovers and firmware.position.up < firmware.fence.floor - _UNDER_FLOOR

    def _goes_sideways(self, command: Command) -> bool:
        if command.action == "velocity":
            return any(command.target[:2])
        steers = command.action == "steer" and not command.takeoff
        return steers and math.dist(command.target[:2], self.firmware.position[:2]) > _OFF_PATH

    def _breach(self) -> str:
        firmware, command = self.firmware, self.command
        fence, place = firmware.fence, firmware.position
        if firmware.landing or firmware.on_ground:
            return ""
        if command and command.action != "velocity":
            return fence.breach(place, _OVERSHOOT)
        if command and not firmware.abilities().turn_radius:
            return fence.breach(place, _OVERSHOOT) or fence.met(place, Vec3(*command.target))
        # Raw commands, and a fixed wing, cannot be slowed to stop inside.
        return fence.breach_ahead(place, firmware.velocity, firmware.braking, firmware.position_age)

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.warn(text)

    def _tell(self, text: str) -> None:
        """The recording may have ended by now, and the terminal may have gone too."""
        with contextlib.suppress(OSError):
            print(f"vehicle {self.spec.id}: {text}", file=sys.stderr)
