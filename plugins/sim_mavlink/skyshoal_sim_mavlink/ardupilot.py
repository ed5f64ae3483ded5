"""The `ardupilot` backend: real firmware, a SITL process a vehicle."""

import math
import socket
from collections.abc import Hashable, Sequence

from skyshoal import ScenarioError
from skyshoal.backend import Abilities, SettingError
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_mavlink import parameter_files, sitl
from skyshoal_sim_mavlink.autopilot import Task
from skyshoal_sim_mavlink.launch import launch
from skyshoal_sim_mavlink.link import STATION_SYSTEM, Link, LoopbackPort
from skyshoal_sim_mavlink.lockstep import MOST_STEPS, Lockstep
from skyshoal_sim_mavlink.simulated import Simulated
from skyshoal_sim_mavlink.sitl import ArduPilotSettings
from skyshoal_sim_mavlink.vehicle import Vehicle

_THREADED = ("LOG_BACKEND_TYPE", "SCR_ENABLE", "OA_TYPE")
"""Each starts a thread in SITL that runs on the wall clock."""
_EXPOSED = (
    "SITL shares this machine's network, and takes physics on a UDP port of every interface. "
    "On a network that you do not trust, firewall it."
)


class ArduPilot(Simulated[ArduPilotSettings]):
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
            return Abilities(lands_on_runway=kind == "plane")
        return Abilities(takes_off=False, planar=kind == "rover", floor=-math.inf, ceiling=0.3)

    @classmethod
    def batch(cls, settings: ArduPilotSettings) -> Hashable:
        return settings.loop_rate if settings.source == "lockstep" else None

    def start(self) -> None:
        settings = self.vehicles[0].settings
        self.wall_clock = settings.source != "lockstep"
        self.follows_ground = not (self.wall_clock or self.context.world.empty)
        physics_sockets = [self._launch(spec) for spec in self.vehicles]
        if not self.wall_clock:
            winds = [spec.settings.wind for spec in self.vehicles]
            physics = self.quadrotors(winds, 1 / min(settings.loop_rate, MOST_STEPS))
            self.stepper = Lockstep(self.children, physics_sockets, physics, settings.loop_rate)
        self.boot()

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
            spec, self.context.plan.origin, folder, self.cleanup, self.home(spec).up
        )
        self.children.append(child)
        if not isolated and spec.settings.source != "sitl" and not self.members:
            self.context.log(_EXPOSED, level="WARNING")
        # No station can reach it, so its failsafe and its sticks are ours.
        self.enlist(spec, Link(LoopbackPort(mavlink)), None).autopilot.source = STATION_SYSTEM
        return physics
