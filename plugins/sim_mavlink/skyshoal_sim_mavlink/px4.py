"""The `px4` backend: real firmware, a SITL process a vehicle, in lockstep with our physics."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from skyshoal import ScenarioError
from skyshoal.backend import Abilities
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_sim_mavlink import parameter_files, px4_sitl
from skyshoal_sim_mavlink.autopilot import Task
from skyshoal_sim_mavlink.link import STATION_SYSTEM, Link, mav
from skyshoal_sim_mavlink.px4_launch import Launched, launch
from skyshoal_sim_mavlink.px4_lockstep import Px4Lockstep
from skyshoal_sim_mavlink.px4_sensors import Sensors
from skyshoal_sim_mavlink.px4_sitl import Px4Settings
from skyshoal_sim_mavlink.simulated import Simulated
from skyshoal_sim_mavlink.vehicle import Vehicle


class Px4(Simulated[Px4Settings]):
    @classmethod
    def check(cls, group: Sequence[VehicleSpec[Px4Settings]], plan: Plan) -> None:
        px4_sitl.find_binary(group[0].settings)
        px4_sitl.parameters(group[0].settings)

    @classmethod
    def expected_abilities(cls, vehicle: VehicleSpec[Px4Settings]) -> Abilities:
        """Only where it can go. Its speeds are the firmware's to tell."""
        return Abilities()

    @classmethod
    def batch(cls, settings: Px4Settings) -> Hashable:
        return settings.loop_rate

    def start(self) -> None:
        specs, context = self.vehicles, self.context
        context.not_reproducible("PX4's threads race, so its flights differ by centimetres")
        self.follows_ground = not context.world.empty
        launched = [self._launch(spec) for spec in specs]
        winds = [spec.settings.wind for spec in specs]
        physics = self.quadrotors(winds, 1 / specs[0].settings.loop_rate)
        starts = np.array([self.home(spec) for spec in specs])
        seeds = [context.seed("sensors", spec.id) for spec in specs]
        sensors = Sensors(physics, context.plan.origin, starts, seeds)
        self.stepper = lockstep = Px4Lockstep(launched, physics, sensors)
        self.cleanup.callback(lockstep.close)
        lockstep.start()
        self.boot()

    def prepare(self, vehicle: Vehicle) -> Task[None]:
        yield from super().prepare(vehicle)
        yield from self.await_arming_checks(vehicle)
        # Its start-up goes on past a name that it does not know, and cuts fractions off integers.
        problems = []
        for name, value in vehicle.spec.settings.chosen.items():
            if not (found := (yield from vehicle.autopilot.read(name))):
                problems.append(f"this PX4 has no parameter {name}")
            elif not math.isclose(found[1], value, rel_tol=1e-6):
                problems.append(f"PX4 took {name} = {value:g} as {found[1]:g}")
        if problems:
            raise ScenarioError(f"vehicles.{vehicle.spec.group}.parameters: {'; '.join(problems)}")

    def _launch(self, spec: VehicleSpec[Px4Settings]) -> Launched:
        folder = self.context.folder() / f"sitl-{spec.id}"
        folder.mkdir()
        file, left_out = spec.settings.parameter_file, px4_sitl.from_file(spec.settings).left_out
        if file and left_out:
            self.context.log(parameter_files.warning(file, left_out), spec.id, "WARNING")
        launched = launch(spec.id, spec.settings, folder, self.cleanup)
        self.children.append(launched.child)
        # No station can reach it, and it gives its reasons only to one.
        autopilot = self.enlist(spec, Link(launched.mavlink), None).autopilot
        autopilot.source, autopilot.roles = STATION_SYSTEM, [mav.MAV_TYPE_GCS]
        return launched
