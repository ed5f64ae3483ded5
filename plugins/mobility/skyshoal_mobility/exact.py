"""The vehicle backend `exact`: a point that is always just where its `mobility` says."""

import math
from collections.abc import Hashable, Sequence
from itertools import groupby

import attrs
import numpy as np

from skyshoal.backend import (
    SECOND,
    Abilities,
    Command,
    Phase,
    SettingError,
    Simulator,
    nanoseconds,
    setting,
)
from skyshoal.scenario import Plan, VehicleSpec
from skyshoal_mobility.groups import tracks_of


@attrs.frozen
class ExactSettings:
    step: float = setting(0.1, "Seconds between updates of the state.", least=0.001, most=1)


class Exact(Simulator[ExactSettings]):
    @classmethod
    def check(cls, group: Sequence[VehicleSpec[ExactSettings]], plan: Plan) -> None:
        if "mobility" not in group[0].keys:
            raise SettingError("mobility", 'is required. To stay in place, use backend "static".')

    @classmethod
    def batch(cls, settings: ExactSettings) -> Hashable:
        return settings.step

    def start(self) -> None:
        self.period_ns = nanoseconds(self.vehicles[0].settings.step)
        self.states.phase[:] = Phase.ACTIVE
        self.states.current[:] = self.states.voltage[:] = np.nan
        plan = self.context.plan
        if not any(network.shared.costs_energy for network in plan.networks.values()):
            self.states.energy[:] = np.nan  # otherwise it is the radios' alone
        self._groups = []
        for index, members in groupby(self.vehicles, lambda vehicle: vehicle.group):
            ids = np.array([vehicle.id for vehicle in members])
            group = [vehicle for vehicle in plan.vehicles if vehicle.group == index]
            rows = np.array([self.context.rows[vehicle] for vehicle in ids.tolist()])
            self._groups.append((tracks_of(plan, group), ids - group[0].id, rows))

    @classmethod
    def abilities(cls, vehicle: VehicleSpec[ExactSettings]) -> Abilities:
        return Abilities(takes_off=False, floor=-math.inf)

    def step(self, time_ns: int, commands: Sequence[Command]) -> bool:
        states = self.states
        for tracks, movers, rows in self._groups:
            position, velocity = tracks.at(time_ns / SECOND)
            if not self.context.world.empty:  # up = 0 means on the ground, as for any start
                level = position[:, 2] == 0
                position[level, 2] = self.context.world.support(position[level])
            alive = states.phase[rows] != Phase.DEAD
            states.position[rows[alive]] = position[movers[alive]]
            states.velocity[rows[alive]] = velocity[movers[alive]]
        east, north, _ = states.velocity.T
        np.copyto(states.heading, np.arctan2(east, north) % math.tau, where=east**2 + north**2 > 0)
        for command in commands:
            if command.action != "hold":
                self.context.refuse(command.vehicle, "its `mobility` moves it, and no command can")
        return False

    def kill(self, vehicle: int) -> None:
        row = self.context.rows[vehicle]
        self.states.phase[row], self.states.velocity[row] = Phase.DEAD, 0
