"""What both backends do: wait for autopilots, turn telemetry into states, pass commands on."""

import contextlib
import math
import time
from collections.abc import Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from skyshoal import BackendError
from skyshoal.backend import (
    SECOND,
    Abilities,
    Command,
    Extra,
    Phase,
    Simulator,
    VehicleContext,
    setting,
)
from skyshoal.scenario import VehicleSpec
from skyshoal_common.geo import to_local
from skyshoal_sim_mavlink.airframes import Foreign, airframe
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Task, long_command
from skyshoal_sim_mavlink.craft import Craft
from skyshoal_sim_mavlink.link import Link, Message, Tlog, mav
from skyshoal_sim_mavlink.raw import Mavlink, unpack

_STREAMS = {
    **{"HEARTBEAT": 5, "EXTENDED_SYS_STATE": 5, "SYS_STATUS": 5},
    **{"SCALED_PRESSURE": 5, "ATTITUDE": 10, "EKF_STATUS_REPORT": 1, "GPS_RAW_INT": 1},
}
"""Messages a second, besides the position."""
_PREARM_PATIENCE = 20.0
"""After this the run starts anyway, and the autopilot says what is wrong when told to arm."""


@attrs.frozen
class FleetSettings:
    position_rate: float = setting(20.0, "Position reports a second.", least=1, most=50)
    ready_timeout: float = setting(
        120.0, "Seconds to wait for the autopilot to know its position.", above=0
    )


S = TypeVar("S", bound=FleetSettings)


@attrs.define(eq=False)
class Member:
    spec: VehicleSpec[Any]
    autopilot: Autopilot
    craft: Craft = attrs.field(init=False)
    task: Task[None] | None = None
    command: Command | None = None
    was_armed: bool = False
    ours: bool = True
    """False once a pilot has it, or it has been sent home."""
    dead: bool = False
    subscribed: bool = False


class Fleet(Simulator[S]):
    simulated = True

    def __init__(self, vehicles: Sequence[VehicleSpec[S]], context: VehicleContext) -> None:
        super().__init__(vehicles, context)
        self.members: list[Member] = []
        self.links: dict[Link, list[Member]] = {}
        self.cleanup = contextlib.ExitStack()
        self._began = time.monotonic()
        self._epoch = time.time()
        self._stepped_ns = 0
        self._garbage: dict[Link, int] = {}

    def now(self) -> float:
        """Seconds on the autopilots' clock."""
        return time.monotonic() - self._began

    def idle(self) -> None:
        """Lets a little time pass while the kernel's clock is not running."""
        time.sleep(0.02)

    def enlist(self, spec: VehicleSpec[S], link: Link, system: int | None) -> None:
        tlog = Tlog(self.context.run.folder / f"vehicle-{spec.id}.tlog", self._epoch)
        self.cleanup.callback(tlog.close)
        self.members.append(Member(spec, Autopilot(link, tlog, system)))
        self.links.setdefault(link, []).append(self.members[-1])

    def boot(self) -> None:
        tasks = {member: self.prepare(member) for member in self.members}
        while tasks:
            self.idle()
            self.listen()
            for member, task in list(tasks.items()):
                try:
                    next(task)
                except StopIteration:
                    del tasks[member]
                except Refusal as refusal:
                    raise BackendError(f"vehicle {member.spec.id}: {refusal}") from None
            for member in self.members:
                member.autopilot.fresh.clear()
        self.write_states(0)

    def prepare(self, member: Member) -> Task[None]:
        autopilot, settings = member.autopilot, member.spec.settings
        latest, deadline = autopilot.latest, autopilot.now + settings.ready_timeout
        if not (yield from autopilot.wait(settings.ready_timeout, lambda: latest)):
            raise Refusal(f"no heartbeat from the autopilot in {settings.ready_timeout:g} s")
        # It answers nothing while it calibrates, and names its airframe only afterwards.
        starting = (mav.MAV_STATE_BOOT, mav.MAV_STATE_CALIBRATING)
        yield from autopilot.wait(
            deadline - autopilot.now, lambda: latest["HEARTBEAT"].system_status not in starting
        )
        for name, rate in {**_STREAMS, "GLOBAL_POSITION_INT": settings.position_rate}.items():
            number = getattr(mav, f"MAVLINK_MSG_ID_{name}")
            request = long_command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, number, 1e6 / rate)
            with contextlib.suppress(Refusal):  # what is really needed is awaited below
                yield from autopilot.command(f"send {name}", request)
        if not (yield from autopilot.wait(deadline - autopilot.now, lambda: _located(latest))):
            raise Refusal(
                f"the autopilot has no position after `ready_timeout`, "
                f"{settings.ready_timeout:g} s{autopilot.said(autopilot.now - 40)}"
            )
        craft = airframe(latest["HEARTBEAT"])(autopilot, self.context.plan.origin, self.simulated)
        member.craft = craft
        craft.parameters |= yield from autopilot.read(*craft.limits)
        if not isinstance(craft, Foreign):
            yield from autopilot.wait(_PREARM_PATIENCE, lambda: _would_arm(latest))

    def abilities(self, vehicle: VehicleSpec[S]) -> Abilities:
        return attrs.evolve(self.member(vehicle.id).craft.abilities(), capabilities=(Mavlink.name,))

    def member(self, vehicle: int) -> Member:
        return self.members[self.context.rows[vehicle]]

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        self.listen()
        self.write_states((time_ns - self._stepped_ns) / SECOND)
        self._stepped_ns = time_ns
        for member in self.members:
            if not member.dead:
                self.report(member)
                self.supervise(member)
                self.resume(member)
        for command in commands:
            if (member := self.member(command.vehicle)).ours:
                member.command, member.task = command, self.obey(member, command)
                self.resume(member)
        self._count_garbage()
        return False

    def obey(self, member: Member, command: Command) -> Task[None]:
        return member.craft.obey(command)

    def resume(self, member: Member) -> None:
        try:
            if member.task:
                next(member.task)
        except StopIteration:
            member.task = None
        except Refusal as refusal:
            member.task = None
            if member.ours:
                self.context.refuse(member.spec.id, str(refusal))
            else:
                self.context.log(str(refusal), member.spec.id, "WARNING")

    def listen(self) -> None:
        now = self.now()
        for link, members in self.links.items():
            if members[0].dead:
                continue
            for member in members:
                member.autopilot.tick(now)
            try:
                for message in link.receive():
                    self.overhear(link, message)
                    for member in members:
                        member.autopilot.hear(message)
            except OSError as error:
                self.lost(members[0], f"the link to its autopilot broke: {error}")

    def overhear(self, link: Link, message: Message) -> None:
        """Sees every message, whoever sent it."""

    def silence(self, member: Member) -> float:
        """Seconds without telemetry after which an autopilot counts as lost."""
        return 10.0

    def check_silence(self, member: Member) -> None:
        if member.autopilot.now - member.autopilot.heard_at > (limit := self.silence(member)):
            self.lost(member, f"its autopilot has been silent for {limit:g} s")

    def lost(self, member: Member, problem: str) -> None:
        raise BackendError(f"vehicle {member.spec.id}: {problem}")

    def supervise(self, member: Member) -> None:
        autopilot, craft, vehicle = member.autopilot, member.craft, member.spec.id
        self.check_silence(member)
        autopilot.tlog.check()
        if not member.ours:
            return
        if reason := craft.interference():
            member.ours, member.task = False, None
            self.context.take_over(vehicle, reason)
            self.context.log(reason, vehicle, "WARNING")
        elif member.was_armed and not autopilot.armed:
            action = member.command.action if member.command else ""
            member.command = member.task = None
            craft.release()
            if action in ("takeoff", "steer"):
                said = autopilot.said(autopilot.now - 3)
                self.context.refuse(vehicle, f"the autopilot disarmed by itself{said}")
        member.was_armed = autopilot.armed

    def report(self, member: Member) -> None:
        vehicle, fresh = member.spec.id, member.autopilot.fresh
        for message in fresh:
            if message.get_type() == "STATUSTEXT":
                level = "INFO" if message.severity <= mav.MAV_SEVERITY_WARNING else "DEBUG"
                self.context.log(f"autopilot: {message.text}", vehicle, level)
        if member.subscribed and fresh:
            frames = b"".join(message.get_msgbuf() for message in fresh)
            self.context.post(vehicle, Mavlink.name, frames)
        fresh.clear()

    def on_extra(self, extra: Extra) -> None:
        member = self.member(extra.vehicle)
        member.subscribed = True
        for message in unpack(extra.data):
            if member.ours and not member.dead:
                self.send_raw(member, message)

    def send_raw(self, member: Member, message: Message) -> None:
        if member.craft.note_raw(message):
            member.command = member.task = None
        member.autopilot.send(message)

    def write_states(self, elapsed: float) -> None:
        states = self.states
        rows = [row for row, member in enumerate(self.members) if not member.dead]
        if not rows:
            return
        table = np.array([_readings(self.members[row].craft) for row in rows])
        lat, lon, up = table.T[:3]
        east, north, _ = to_local(self.context.plan.origin, lat, lon, up)
        states.position[rows] = positions = np.column_stack((east, north, up))
        states.velocity[rows] = table[:, 3:6]
        columns = states.heading, states.roll, states.pitch, states.current, states.voltage
        for column, values in zip((*columns, states.pressure), table.T[6:], strict=True):
            column[rows] = values
        states.energy[:] += states.current * states.voltage * elapsed
        for row, position in zip(rows, positions.tolist(), strict=True):
            craft = self.members[row].craft
            craft.position, states.phase[row] = tuple(position), craft.phase

    def kill(self, vehicle: int) -> None:
        member, row = self.member(vehicle), self.context.rows[vehicle]
        member.dead, member.ours = True, False
        self.states.phase[row], self.states.current[row] = Phase.DEAD, 0

    def close(self) -> None:
        self.cleanup.close()

    def _count_garbage(self) -> None:
        for link, (member, *_) in self.links.items():
            if link.garbage > self._garbage.get(link, 0):
                if link not in self._garbage:
                    text = "its link carries bytes that are not MAVLink: see `garbage_bytes`"
                    self.context.log(text, member.spec.id, "WARNING")
                self._garbage[link] = link.garbage
                self.context.record(member.spec.id, "garbage_bytes", link.garbage)


def _located(latest: dict[str, Message]) -> bool:
    if not {"GLOBAL_POSITION_INT", "ATTITUDE", "SYS_STATUS"} <= latest.keys():
        return False
    position, estimator = latest["GLOBAL_POSITION_INT"], latest.get("EKF_STATUS_REPORT")
    if latest["HEARTBEAT"].autopilot == mav.MAV_AUTOPILOT_ARDUPILOTMEGA:
        mask = mav.EKF_POS_HORIZ_ABS | mav.EKF_CONST_POS_MODE
        if not estimator or estimator.flags & mask != mav.EKF_POS_HORIZ_ABS:
            return False
    return bool(position.lat or position.lon)


def _would_arm(latest: dict[str, Message]) -> bool:
    health = latest["SYS_STATUS"].onboard_control_sensors_health
    return bool(health & mav.MAV_SYS_STATUS_PREARM_CHECK)


def _readings(craft: Craft) -> tuple[float, ...]:
    latest = craft.autopilot.latest
    place, attitude, power = latest["GLOBAL_POSITION_INT"], latest["ATTITUDE"], latest["SYS_STATUS"]
    barometer = latest.get("SCALED_PRESSURE")
    return (
        *(place.lat / 1e7, place.lon / 1e7, craft.height),
        *(place.vy / 100, place.vx / 100, -place.vz / 100),
        *(attitude.yaw % math.tau, attitude.roll, attitude.pitch),
        # With no battery monitor these are -1 and 65535.
        *(max(power.current_battery, 0) / 100, power.voltage_battery % 65535 / 1000),
        barometer.press_abs * 100 if barometer else math.nan,
    )
