"""The `xplane` backend: one simulator for each vehicle."""

import re
import sys
from collections.abc import Hashable, Sequence
from contextlib import ExitStack

import attrs
import numpy as np

from skyshoal import BackendError
from skyshoal.backend import (
    Abilities,
    Child,
    Command,
    Extra,
    Phase,
    SettingError,
    Simulator,
    VehicleContext,
    nanoseconds,
)
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_common.addresses import Address
from skyshoal_common.geo import to_local
from skyshoal_sim_xplane.addresses import xplane_address
from skyshoal_sim_xplane.aircraft import Aircraft
from skyshoal_sim_xplane.aliases import refuse_aliases
from skyshoal_sim_xplane.connection import Connection, nearest
from skyshoal_sim_xplane.controls import DIALS, LEVERS, Controls, Instruments, RawControls
from skyshoal_sim_xplane.discovery import discover
from skyshoal_sim_xplane.loops import AIRBORNE, Flight
from skyshoal_sim_xplane.settings import XPlaneSettings

Spec = VehicleSpec[XPlaneSettings]

_FARTHEST_START = 100_000.0
_DATA_ARRIVAL_RADIUS = 1.0


class XPlane(Simulator[XPlaneSettings]):
    def __init__(self, vehicles: Sequence[Spec], context: VehicleContext) -> None:
        super().__init__(vehicles, context)
        own = vehicles[0].settings
        self.period_ns = nanoseconds(1 / own.rate)
        self.wall_clock, self.reproducible = not own.clocked, own.clocked and own.standin
        self._fleet: list[Aircraft] = []
        self._cleanup = ExitStack()
        self._launched = False

    @classmethod
    def check(cls, group: Sequence[Spec], plan: Plan) -> None:
        own = group[0].settings
        if not (own.standin or own.discover) and len(_listed(own)) != len(group):
            raise SettingError(
                "addresses",
                f"each of these {len(group)} vehicles needs its own X-Plane, and "
                f"{len(own.addresses)} are listed. List them, or set discover = true or "
                "standin = true.",
            )
        others = {
            each.group: each.settings
            for each in plan.vehicles
            if isinstance(each.settings, XPlaneSettings)
        }.values()
        listed = [address for other in others for address in _listed(other)]
        for address in _listed(own):
            if listed.count(address) > 1:
                raise SettingError("addresses", "{}:{} would fly two vehicles".format(*address))
        if any(cls.batch(other) != cls.batch(own) for other in others):
            raise SettingError("rate", "and `lockstep` must be the same for all X-Plane vehicles")
        for vehicle in group:
            if vehicle.position.up < 0:
                raise SettingError("position", "an aircraft cannot start below the ground, up = 0")
            if vehicle.position.up > 0 and own.place and own.aircraft == "fixed_wing":
                raise SettingError(
                    "position",
                    "X-Plane places an aircraft at rest, so a fixed wing starts at up = 0. To take "
                    "over one that is flying, set place = false.",
                )

    @classmethod
    def batch(cls, settings: XPlaneSettings) -> Hashable:
        return settings.rate, settings.clocked

    def start(self) -> None:
        for spec, address in zip(self.vehicles, self._addresses(), strict=True):
            own = spec.settings
            connection = Connection(address, own.bind, own.timeout, own.clocked)
            self._cleanup.callback(connection.close)
            self._fleet.append(Aircraft(spec, connection, self.context))
        for aircraft in self._fleet:
            aircraft.connect()
        refuse_aliases([a for a in self._fleet if not a.spec.settings.standin], self.context)
        for aircraft in self._fleet:
            aircraft.take_controls()
        self._datum, origin = self._fleet[0].ground, self.context.plan.origin
        if abs(self._datum - origin.alt) > 10:
            self.context.log(
                f"`up` counts from X-Plane's ground, {self._datum:.0f} m above the sea. Set "
                f"origin.alt to that, not {origin.alt:g}, for exported altitudes to be right.",
                level="WARNING",
            )
        self._read()
        for aircraft, position in zip(self._fleet, self.states.position, strict=True):
            # The tangent plane folds the far side of the Earth back onto the near one.
            pose = aircraft.pose
            if np.hypot(*position[:2]) > _FARTHEST_START or abs(pose.lat - origin.lat) > 1:
                raise BackendError(
                    f"the aircraft in {aircraft.connection.name} is far from the scenario. Set "
                    f"origin = {{ lat = {pose.lat:.5f}, lon = {pose.lon:.5f}, "
                    f"alt = {aircraft.ground:.0f} }}"
                )
        self.states.current[:] = self.states.voltage[:] = self.states.energy[:] = np.nan
        self.states.phase[:] = [Phase.ACTIVE * (a.pose.height > AIRBORNE) for a in self._fleet]
        for aircraft in self._aloft():
            row = self.context.rows[aircraft.spec.id]
            self.states.position[row, 2] = aircraft.spec.position.up
            self.states.phase[row] = Phase.ACTIVE

    def abilities(self, vehicle: Spec) -> Abilities:
        aircraft = self._fleet[self.context.rows[vehicle.id]]
        can = aircraft.loops.abilities()
        coarse = vehicle.settings.output == "data"
        return attrs.evolve(
            can,
            ground=aircraft.ground - self._datum,
            floor=min(aircraft.ground - self._datum, 0) + can.floor,
            arrival_radius=max(can.arrival_radius, _DATA_ARRIVAL_RADIUS * coarse),
            arrival_height=can.arrival_height or can.arrival_radius,
            capabilities=(RawControls.name, Instruments.name),
        )

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        fleet = self._fleet
        if time_ns == 0:
            return False
        if self._launched:
            self._gather()
            self._read()
            for aircraft in fleet:
                aircraft.check()
        else:
            self._launch()
        for command in commands:
            fleet[self.context.rows[command.vehicle]].obey(command)
        for row, aircraft in enumerate(fleet):
            aircraft.fly()
            self.states.phase[row] = aircraft.phase
            self.context.post(aircraft.spec.id, Instruments.name, DIALS.pack(*aircraft.dials))
            if aircraft.spec.settings.show_others:
                self._show_others(row)
        return False

    def on_extra(self, extra: Extra) -> None:
        aircraft = self._fleet[self.context.rows[extra.vehicle]]
        if extra.name == RawControls.name and not aircraft.dead:
            aircraft.raw = Controls(*LEVERS.unpack(extra.data))

    def kill(self, vehicle: int) -> None:
        row = self.context.rows[vehicle]
        self._fleet[row].kill()
        self.states.phase[row] = self._fleet[row].phase

    def close(self) -> None:
        self._cleanup.close()

    def _addresses(self) -> list[Address]:
        found: dict[int, Address] = {}
        if sought := [vehicle for vehicle in self.vehicles if vehicle.settings.discover]:
            own = sought[0].settings
            heard = discover(len(sought), own.bind, own.timeout)
            found.update(zip([vehicle.id for vehicle in sought], heard, strict=True))
        for kind in ("helicopter", "fixed_wing"):
            if ids := [
                each.id
                for each in self.vehicles
                if each.settings.standin and each.settings.aircraft == kind
            ]:
                found.update(zip(ids, self._start_standins(kind, len(ids)), strict=True))
        for vehicle in self.vehicles:
            if vehicle.id not in found:
                first = next(v.id for v in self.context.plan.vehicles if v.group == vehicle.group)
                found[vehicle.id] = _listed(vehicle.settings)[vehicle.id - first]
        return [found[vehicle.id] for vehicle in self.vehicles]

    def _start_standins(self, kind: str, count: int) -> list[Address]:
        own, origin = self.vehicles[0].settings, self.context.plan.origin
        pace = ["--lockstep", f"--fps={own.rate}"] if own.clocked else [f"--fps={2 * own.rate}"]
        command = [sys.executable, "-m", "skyshoal", "xplane-standin", "--port=0", *pace]
        command += [f"--aircraft={kind}", f"--count={count}"]
        command += [f"--{key}={value}" for key, value in attrs.asdict(origin).items()]
        child = Child("the X-Plane stand-in", command, self.context.folder() / f"{kind}.log")
        self._cleanup.callback(child.stop)

        def listening() -> list[str]:
            printed = child.log.read_text(encoding="utf-8", errors="replace")
            return re.findall(r"listening on (\S+)\n", printed)

        child.wait_until(lambda: len(listening()) == count, 60 + 2 * count, "start")
        return [xplane_address(address) for address in listening()]

    def _launch(self) -> None:
        """Aircraft are put in the air only once time runs: until then nothing would fly them."""
        self._launched = True
        for aircraft in self._aloft():
            aircraft.place(self._datum + aircraft.spec.position.up, aloft=True)
        for aircraft in self._aloft():
            aircraft.await_placing(aloft=True)
        self._read()
        for aircraft in self._fleet:
            aircraft.loops.resume(aircraft.flight)

    def _aloft(self) -> list[Aircraft]:
        return [a for a in self._fleet if a.spec.settings.place and a.spec.position.up > AIRBORNE]

    def _gather(self) -> None:
        connections = [aircraft.connection for aircraft in self._fleet]
        for connection in connections:
            connection.ask_for_frame()
        for connection in connections:
            if connection.lockstep:
                connection.await_pose(connection.poses)
            else:
                connection.poll()

    def _read(self) -> None:
        states, origin = self.states, self.context.plan.origin
        poses = np.array([aircraft.pose for aircraft in self._fleet])
        east, north, _ = to_local(origin, poses[:, 0], poses[:, 1], origin.alt)
        states.position[:] = np.transpose([east, north, poses[:, 2] - self._datum])
        states.heading[:] = poses[:, 4] % (2 * np.pi)
        states.pitch[:], states.roll[:] = poses[:, 5], poses[:, 6]
        states.velocity[:] = poses[:, 7:10]
        for aircraft, (east, north, up) in zip(self._fleet, states.position.tolist(), strict=True):
            pose = aircraft.pose
            velocity = complex(pose.v_north, pose.v_east)
            aircraft.flight = Flight(complex(north, east), up, velocity, aircraft.airspeed, pose)

    def _show_others(self, row: int) -> None:
        for slot, other in enumerate(nearest(self.states.position, row), 1):
            self._fleet[row].connection.show(slot, self._fleet[other].pose)


def _listed(settings: XPlaneSettings) -> list[Address]:
    if settings.standin or settings.discover:
        return []
    return [xplane_address(address) for address in settings.addresses or ["127.0.0.1"]]
