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
    def __init__(self, vehicles: Sequence[VehicleSpec[Any]], context: VehicleContext) -> None:
        self._context, self._ids = context, [vehicle.id for vehicle in vehicles]
        self._capacity = np.array([vehicle.settings.battery_wh * 3600 for vehicle in vehicles])
        nominal = np.array([vehicle.settings.voltage for vehicle in vehicles])
        self._empty_voltage = nominal * (1 - _VOLTAGE_SWING / 2)
        self._swing = nominal * _VOLTAGE_SWING
        self._flat_at = self._capacity.copy()
        """Infinite once it has been reported."""
        self.draw(np.zeros(len(vehicles)), 0)

    def draw(self, power: NDArray[np.float64], seconds: float) -> list[int]:
        """Returns the vehicles whose battery has just gone flat, for the caller to kill."""
        states = self._context.states
        states.energy += power * seconds
        rows = (states.energy >= self._flat_at).nonzero()[0].tolist()
        flat = self._cut_off(rows) if rows else []
        np.subtract(_ONE, states.energy / self._capacity, states.battery)
        np.add(self._empty_voltage, self._swing * states.battery, states.voltage)
        np.divide(power, states.voltage, states.current)
        return flat

    def _cut_off(self, rows: list[int]) -> list[int]:
        context, vehicles = self._context, [self._ids[row] for row in rows]
        context.states.energy[rows], self._flat_at[rows] = self._capacity[rows], np.inf
        context.emit("radio_off", vehicles, "battery_empty")
        for vehicle in vehicles:
            context.log("the battery is empty", vehicle, "WARNING")
            context.disable(vehicle, "the battery is empty")
        return vehicles
