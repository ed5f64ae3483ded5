"""What the backends that start their own autopilots share: processes, physics and wrecks."""

from collections.abc import Sequence
from typing import Generic, Protocol

import numpy as np

from skyshoal import Vec3
from skyshoal.backend import SECOND, Child, Command, VehicleContext
from skyshoal.scenario import VehicleSpec
from skyshoal_sim_mavlink.autopilot import Task
from skyshoal_sim_mavlink.fleet import Fleet, S
from skyshoal_sim_mavlink.physics import GRAVITY, Array, Quadrotors
from skyshoal_sim_mavlink.vehicle import Vehicle

_STEP_HEIGHT = 0.3


class Stepper(Protocol):
    """Steps autopilots and our physics in turn."""

    @property
    def now(self) -> float: ...

    def advance(self, seconds: float) -> None: ...

    def drop(self, row: int) -> None:
        """Stops a vehicle's motors, and waits for it no more."""


class Simulated(Fleet[S, Vehicle], Generic[S]):
    vehicle_type = Vehicle

    def __init__(self, vehicles: Sequence[VehicleSpec[S]], context: VehicleContext) -> None:
        super().__init__(vehicles, context)
        self.children: list[Child] = []
        self.stepper: Stepper | None = None
        """With none, the autopilots run on the wall clock."""

    def quadrotors(self, winds: Sequence[Sequence[float]], dt: float) -> Quadrotors:
        east, north, up = np.array(winds).T
        self._physics = Quadrotors(self.states.heading, np.array([north, east, -up]), dt)
        self._homes = np.array([self.home(spec) for spec in self.vehicles])
        return self._physics

    def home(self, spec: VehicleSpec[S]) -> Vec3:
        """Where its autopilot starts, which is always on the ground."""
        return spec.position._replace(up=float(self._support(np.array(spec.position))))

    def prepare(self, vehicle: Vehicle) -> Task[None]:
        yield from super().prepare(vehicle)
        vehicle.firmware.on_uneven_ground = self.follows_ground

    def boot(self) -> None:
        super().boot()
        for link in self.links:
            link.garbage = 0  # what an autopilot says as it starts is not all MAVLink of ours
        for vehicle in self.members:
            vehicle.start()

    def now(self) -> float:
        return self.stepper.now if self.stepper else super().now()

    def idle(self) -> None:
        if self.stepper:
            self.stepper.advance(self.period_ns / SECOND)
        else:
            super().idle()
            self._check_children()

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        elapsed = (time_ns - self._stepped_ns) / SECOND
        if self.stepper:
            self.stepper.advance(elapsed)
            if self.follows_ground:
                self._follow_ground()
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
            self.children[row].stop(grace=0.2)
            if self.stepper:
                self.stepper.drop(row)

    def _check_children(self) -> None:
        for member, child in zip(self.members, self.children, strict=True):
            if not member.dead:
                child.check()

    def _support(self, points: Array) -> Array:
        world = self.context.world
        return world.support(points) if self.follows_ground else np.zeros(points.shape[:-1])

    def _follow_ground(self) -> None:
        """What rises far above a vehicle is a wall, and must not throw it into the air."""
        north, east, down = self._physics.position
        floor = self._homes[:, 2] - self._support(self._homes + np.transpose([east, north, -down]))
        np.copyto(self._physics.floor, floor, where=down - floor < _STEP_HEIGHT)

    def _fall(self, row: int, elapsed: float) -> None:
        """A dead autopilot reports nothing, so the wreck is brought down here."""
        position, velocity = self.states.position[row], self.states.velocity[row]
        ground = float(self._support(position))
        if position[2] > ground:
            velocity[2] -= GRAVITY * elapsed
            position += velocity * elapsed
            position[2] = max(position[2], ground)
        if position[2] <= ground:
            velocity[:] = 0
