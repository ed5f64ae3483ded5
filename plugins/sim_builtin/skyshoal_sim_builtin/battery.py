"""The batteries of a batch of vehicles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import VehicleContext
from skyshoal.scenario import VehicleSpec

_VOLTAGE_SWING = 0.2
"""From full to empty, as a part of the nominal voltage."""
_ONE = np.array(1.0)  # numpy converts a Python number afresh at each use


class Batteries:
    def __init__(
        self, vehicles: Sequence[VehicleSpec[Any]], context: VehicleContext, dt: float
    ) -> None:
        self._dt = np.array(dt)
        self._context, self._ids = context, np.array([vehicle.id for vehicle in vehicles])
        self._capacity = np.array([vehicle.settings.battery_wh * 3600 for vehicle in vehicles])
        nominal = np.array([vehicle.settings.voltage for vehicle in vehicles])
        self._empty_voltage = nominal * (1 - _VOLTAGE_SWING / 2)
        self._swing = nominal * _VOLTAGE_SWING
        self.charging: dict[int, tuple[float, float]] = {}
        """By row: the joules that a step on its charger gives, and the share to reach."""
        self._charged: NDArray[np.float64] | None = None
        """The joules that chargers have given back, once there are any."""
        self.draw(np.zeros(len(vehicles)))

    def plug_in(self, row: int, level: float) -> None:
        context = self._context
        if watts := context.world.charging_power(context.states.position[row].tolist()):
            self.charging[row] = watts * float(self._dt), level
            if self._charged is None:
                self._charged = np.zeros(len(self._ids))
        else:
            context.refuse(
                self._ids.item(row), "cannot recharge: it stopped too far from the charger"
            )

    def draw(self, power: NDArray[np.float64]) -> list[int]:
        """For one step. Returns the vehicles whose battery went flat, for the caller to kill."""
        states = self._context.states
        states.energy += power * self._dt
        if self._charged is None:
            left = _ONE - states.energy / self._capacity
        else:
            left = self._charge(self._charged)
        flat = []
        if left.item(left.argmin()) <= 0:
            flat = self._cut_off((left <= 0) & (states.battery != 0))
            left = np.maximum(left, 0)
        states.battery[...] = left
        np.add(self._empty_voltage, self._swing * left, states.voltage)
        np.divide(power, states.voltage, states.current)
        return flat

    def _charge(self, charged: NDArray[np.float64]) -> NDArray[np.float64]:
        """Returns the share that is left of each battery."""
        energy = self._context.states.energy
        for row, (joules, _) in self.charging.items():
            charged[row] = min(charged[row] + joules, energy[row])
        left: NDArray[np.float64] = _ONE - (energy - charged) / self._capacity
        self.charging = {row: plug for row, plug in self.charging.items() if left[row] < plug[1]}
        return left

    def _cut_off(self, flat: NDArray[np.bool_]) -> list[int]:
        context = self._context
        vehicles: list[int] = self._ids[flat].tolist()
        context.states.energy[flat] = self._capacity[flat]
        if self._charged is not None:
            context.states.energy[flat] += self._charged[flat]
        if vehicles:
            context.emit("radio_off", vehicles, "battery_empty")
        for vehicle in vehicles:
            context.log("the battery is empty", vehicle, "WARNING")
            context.disable(vehicle, "the battery is empty")
        return vehicles
