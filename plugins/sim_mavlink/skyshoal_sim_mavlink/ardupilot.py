"""The `ardupilot` backend: real firmware, a SITL process a vehicle."""

import math
import socket
from collections.abc import Hashable, Sequence

import numpy as np

from skyshoal import ScenarioError
from skyshoal.backend import SECOND, Abilities, Child, Command, SettingError
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_mavlink import parameter_files, sitl
from skyshoal_sim_mavlink.autopilot import Task
from skyshoal_sim_mavlink.fleet import Fleet
from skyshoal_sim_mavlink.launch import launch
from skyshoal_sim_mavlink.link import STATION_SYSTEM, Link, LoopbackPort
from skyshoal_sim_mavlink.lockstep import MOST_STEPS, Lockstep
from skyshoal_sim_mavlink.physics import GRAVITY, Quadrotors
from skyshoal_sim_mavlink.sitl import ArduPilotSettings
from skyshoal_sim_mavlink.vehicle import Vehicle

_THREADED = ("LOG_BACKEND_TYPE", "SCR_ENABLE", "OA_TYPE")
"""Each starts a thread in SITL that runs on the wall clock."""
_EXPOSED = (
    "SITL shares this machine's network, and takes physics on a UDP port of every interface. "
    "On a network that you do not trust, firewall it."
)


class ArduPilot(Fleet[ArduPilotSettings, Vehicle]):
    vehicle_type = Vehicle
    _lockstep: Lockstep | None = None

    @classmethod
    def check(cls, group: Sequence[VehicleSpec[ArduPilotSettings]], plan: Plan) -> None:
        settings = group[0].settings
        sitl.find_binary(settings)
        sitl.parameters(settings)
        on_xplane = [v for v in plan.vehicles if getattr(v.settings, "physics", "") == "xplane"]
        if settings.physics == "xplane" and len(on_xplane) > 1:
            raise SettingError("physics", "SITL's X-Plane ports are fixed, so only one can use it")

    @classmethod
    def expected_abilities(cls, vehicle: VehicleSpec[ArduPilotSettings]) -> Abilities:
        """Only where it can go. Its speeds are the firmware's to tell."""
        kind = vehicle.settings.vehicle
        if kind in ("copter", "plane"):
            return Abilities()
        return Abilities(takes_off=False, planar=kind == "rover", floor=-math.inf, ceiling=0.3)

    @classmethod
    def batch(cls, settings: ArduPilotSettings) -> Hashable:
        return settings.loop_rate if settings.source == "lockstep" else None

    def start(self) -> None:
        settings = self.vehicles[0].settings
        self.wall_clock = settings.source != "lockstep"
        self._children: list[Child] = []
        physics_sockets = [self._launch(spec) for spec in self.vehicles]
        if not self.wall_clock:
            east, north, up = np.array([spec.settings.wind for spec in self.vehicles]).T
            dt = 1 / min(settings.loop_rate, MOST_STEPS)
            physics = Quadrotors(self.states.heading, np.array([north, east, -up]), dt)
            self._lockstep = Lockstep(self._children, physics_sockets, physics, settings.loop_rate)
        self.boot()
        for link in self.links:
            link.garbage = 0  # the port is its console until MAVLink starts
        for vehicle in self.members:
            vehicle.start()

    def now(self) -> float:
        return self._lockstep.now if self._lockstep else super().now()

    def idle(self) -> None:
        if self._lockstep:
            self._lockstep.advance(self.period_ns / SECOND)
        else:
            super().idle()
            self._check_children()

    def prepare(self, vehicle: Vehicle) -> Task[None]:
        settings, autopilot = vehicle.spec.settings, vehicle.autopilot
        yield from super().prepare(vehicle)
        yield from self.await_arming_checks(vehicle)
        # SITL passes over a name that it does not know without a word.
        unknown = []
        for name in map(str.upper, settings.parameters):
            if not (yield from autopilot.read(name)):
                unknown.append(name)
        if unknown:
            raise ScenarioError(
                f"vehicles.{vehicle.spec.group}.parameters: this ardu{settings.vehicle} has no "
                f"parameter {', '.join(unknown)}"
            )
        if settings.source == "sitl":
            yield from autopilot.write("SIM_SPEEDUP", 1)

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        elapsed = (time_ns - self._stepped_ns) / SECOND
        if self._lockstep:
            self._lockstep.advance(elapsed)
        else:
            self._check_children()
        for row, member in enumerate(self.members):
            if member.dead:
                self._fall(row, elapsed)
        return super().step(time_ns, commands)

    def kill(self, vehicle: int) -> None:
        row = self.context.rows[vehicle]
        if not self.members[row].dead:
            super().kill(vehicle)
            self._children[row].stop(grace=0.2)
            if self._lockstep:
                self._lockstep.drop(row)

    def _launch(self, spec: VehicleSpec[ArduPilotSettings]) -> socket.socket:
        """Returns the socket to which it will send its motor outputs."""
        folder = self.context.folder() / f"sitl-{spec.id}"
        folder.mkdir()
        values = sitl.parameters(spec.settings)
        file, left_out = spec.settings.parameter_file, sitl.from_file(spec.settings).left_out
        if file and left_out:
            self.context.log(parameter_files.warning(file, left_out), spec.id, "WARNING")
        self.reproducible &= not any(values.get(name) for name in _THREADED)
        child, mavlink, physics, isolated = launch(
            spec, self.context.plan.origin, folder, self.cleanup
        )
        self._children.append(child)
        if not isolated and spec.settings.source != "sitl" and not self.members:
            self.context.log(_EXPOSED, level="WARNING")
        # No station can reach it, so its failsafe and its sticks are ours.
        self.enlist(spec, Link(LoopbackPort(mavlink)), None).autopilot.source = STATION_SYSTEM
        return physics

    def _check_children(self) -> None:
        for member, child in zip(self.members, self._children, strict=True):
            if not member.dead:
                child.check()

    def _fall(self, row: int, elapsed: float) -> None:
        """A dead autopilot reports nothing, so the wreck is brought down here."""
        position, velocity = self.states.position[row], self.states.velocity[row]
        if position[2] > 0:
            velocity[2] -= GRAVITY * elapsed
            position += velocity * elapsed
            position[2] = max(position[2], 0)
        if position[2] <= 0:
            velocity[:] = 0
