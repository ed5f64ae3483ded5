"""What all our backends do: wait for autopilots, turn telemetry into states, pass commands on."""

import contextlib
import math
import time
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from skyshoal import BackendError, Vec3
from skyshoal.backend import SECOND, Abilities, Command, Extra, Phase, Simulator, VehicleContext
from skyshoal.scenario import VehicleSpec
from skyshoal_common.geo import to_local
from skyshoal_sim_mavlink import streams
from skyshoal_sim_mavlink.airframes import identify
from skyshoal_sim_mavlink.authority import Holder
from skyshoal_sim_mavlink.autopilot import Autopilot, Refusal, Task
from skyshoal_sim_mavlink.firmware import Firmware
from skyshoal_sim_mavlink.link import Link, Message, Tlog, mav
from skyshoal_sim_mavlink.raw import unpack
from skyshoal_sim_mavlink.settings import FleetSettings
from skyshoal_sim_mavlink.vehicle import Vehicle

_PREARM_PATIENCE = 20.0
"""After this the run starts anyway, and the autopilot says what is wrong when told to arm."""
_ASK_AGAIN = 15.0

S = TypeVar("S", bound=FleetSettings)
V = TypeVar("V", bound=Vehicle)


class Fleet(Simulator[S], Generic[S, V]):
    vehicle_type: type[V]

    def __init__(self, vehicles: Sequence[VehicleSpec[S]], context: VehicleContext) -> None:
        super().__init__(vehicles, context)
        self.members: list[V] = []
        self.links: dict[Link, list[V]] = {}
        self.cleanup = contextlib.ExitStack()
        self._began = time.monotonic()
        self._epoch = time.time()
        self._stepped_ns = 0
        self._garbage: dict[Link, int] = {}
        self._broken: dict[Link, str] = {}
        self._booted = False

    def now(self) -> float:
        """Seconds on the autopilots' clock."""
        return time.monotonic() - self._began

    def idle(self) -> None:
        """Lets a little time pass while the kernel's clock is not running."""
        time.sleep(0.02)

    def enlist(self, spec: VehicleSpec[S], link: Link, system: int | None) -> V:
        tlog = Tlog(self.context.run.folder / f"vehicle-{spec.id}.tlog", self._epoch)
        self.cleanup.callback(tlog.close)
        vehicle = self.vehicle_type(spec, Autopilot(link, tlog, system), self.context)
        self.members.append(vehicle)
        self.links.setdefault(link, []).append(vehicle)
        return vehicle

    def boot(self) -> None:
        self.run_all({vehicle: self.prepare(vehicle) for vehicle in self.members})
        self._booted = True
        self.write_states(0)

    def run_all(self, tasks: dict[V, Task[None]]) -> None:
        """Runs a task for each vehicle to its end, while the kernel's clock is not running."""
        while True:
            for vehicle, task in list(tasks.items()):
                if not self._booted and (problem := self._broken.get(vehicle.autopilot.link)):
                    raise self.lost(vehicle, problem)
                try:
                    next(task)
                except StopIteration:
                    del tasks[vehicle]
                except Refusal as refusal:
                    raise BackendError(f"vehicle {vehicle.spec.id}: {refusal}") from None
            for vehicle in self.members:
                vehicle.autopilot.arrived.clear()
            if not tasks:
                return
            self.idle()
            self.listen()

    def prepare(self, vehicle: V) -> Task[None]:
        autopilot, settings = vehicle.autopilot, vehicle.spec.settings
        latest, deadline = autopilot.latest, autopilot.now + settings.ready_timeout
        if not (yield from autopilot.wait(settings.ready_timeout, lambda: latest)):
            raise Refusal(f"no heartbeat from the autopilot in {settings.ready_timeout:g} s")
        # It answers nothing while it calibrates, and names its airframe only afterwards.
        starting = (mav.MAV_STATE_BOOT, mav.MAV_STATE_CALIBRATING)
        yield from autopilot.wait(
            deadline - autopilot.now, lambda: latest["HEARTBEAT"].system_status not in starting
        )
        while True:
            # Acknowledgements do not say which request they are for, so one may have been lost.
            yield from streams.request(autopilot, streams.rates(vehicle.position_rate))
            patience = min(_ASK_AGAIN, deadline - autopilot.now)
            if (yield from autopilot.wait(patience, lambda: _located(latest))):
                break
            if autopilot.now >= deadline:
                raise Refusal(
                    f"the autopilot has no position after `ready_timeout`, "
                    f"{settings.ready_timeout:g} s{autopilot.said(autopilot.now - 40)}"
                )
        kind = yield from identify(autopilot)
        firmware = kind(autopilot, self.context.plan.origin, vehicle.simulated)
        vehicle.firmware = autopilot.modes = firmware
        yield from firmware.read_limits()

    def await_arming_checks(self, vehicle: V) -> Task[None]:
        autopilot = vehicle.autopilot
        if vehicle.firmware.guided:
            yield from autopilot.wait(_PREARM_PATIENCE, lambda: vehicle.firmware.would_arm)

    def abilities(self, vehicle: VehicleSpec[S]) -> Abilities:
        return self.member(vehicle.id).abilities()

    def member(self, vehicle: int) -> V:
        return self.members[self.context.rows[vehicle]]

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        self.listen()
        self.write_states((time_ns - self._stepped_ns) / SECOND)
        self._stepped_ns = time_ns
        given = {command.vehicle: command for command in commands}
        for vehicle in self.members:
            if not vehicle.dead:
                vehicle.step(given.get(vehicle.spec.id))
                self.check_link(vehicle)
        self._count_garbage()
        return False

    def listen(self) -> None:
        now = self.now()
        for link, vehicles in self.links.items():
            if vehicles[0].dead:
                continue
            for vehicle in vehicles:
                vehicle.autopilot.tick(now)
            try:
                for message in link.receive():
                    self.overhear(link, message)
                    for vehicle in vehicles:
                        vehicle.autopilot.hear(message)
            except OSError as error:
                self._broken[link] = f"the link to its autopilot broke: {error}"
                for vehicle in vehicles:
                    vehicle.authority.hand_to(Holder.UNKNOWN, self._broken[link])

    def overhear(self, link: Link, message: Message) -> None:
        """Sees every message, whoever sent it."""

    def check_link(self, vehicle: V) -> None:
        vehicle.autopilot.tlog.check()
        if vehicle.authority.holder is Holder.UNKNOWN:
            raise self.lost(vehicle, vehicle.authority.reason)

    def lost(self, vehicle: V, problem: str) -> BackendError:
        return BackendError(f"vehicle {vehicle.spec.id}: {problem}")

    def on_extra(self, extra: Extra) -> None:
        vehicle = self.member(extra.vehicle)
        vehicle.subscribed = True
        if not vehicle.dead:
            for message in unpack(extra.data):
                vehicle.give_raw(message)

    def write_states(self, elapsed: float) -> None:
        states = self.states
        rows = [row for row, member in enumerate(self.members) if not member.dead]
        if not rows:
            return
        table = np.array([_readings(self.members[row].firmware) for row in rows])
        lat, lon, up = table.T[:3]
        east, north, _ = to_local(self.context.plan.origin, lat, lon, up)
        states.position[rows] = positions = np.column_stack((east, north, up))
        states.velocity[rows] = table[:, 3:6]
        columns = states.heading, states.roll, states.pitch, states.current, states.voltage
        for column, values in zip(
            (*columns, states.battery, states.pressure), table.T[6:], strict=True
        ):
            column[rows] = values
        states.energy[rows] += (states.current * states.voltage)[rows] * elapsed
        for row, position in zip(rows, positions.tolist(), strict=True):
            firmware = self.members[row].firmware
            firmware.position, states.phase[row] = Vec3(*position), firmware.phase

    def kill(self, vehicle: int) -> None:
        row = self.context.rows[vehicle]
        self.members[row].dead = True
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


def _readings(firmware: Firmware) -> tuple[float, ...]:
    latest = firmware.autopilot.latest
    place, attitude, power = latest["GLOBAL_POSITION_INT"], latest["ATTITUDE"], latest["SYS_STATUS"]
    barometer = latest.get("SCALED_PRESSURE")
    return (
        *(place.lat / 1e7, place.lon / 1e7, firmware.height),
        *firmware.velocity,
        *(attitude.yaw % math.tau, attitude.roll, attitude.pitch),
        # What it does not measure is -1 or 65535. PX4 gives -1 A, and ArduPilot 0 V.
        math.nan if power.current_battery in (-1, -100) else power.current_battery / 100,
        power.voltage_battery % 65535 / 1000 or math.nan,
        math.nan if power.battery_remaining < 0 else power.battery_remaining / 100,
        barometer.press_abs * 100 if barometer else math.nan,
    )
