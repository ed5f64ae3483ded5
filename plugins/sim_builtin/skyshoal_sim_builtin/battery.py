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
        self.draw(np.zeros(len(vehicles)))

    def draw(self, power: NDArray[np.float64]) -> list[int]:
        """For one step. Returns the vehicles whose battery went flat, for the caller to kill."""
        states = self._context.states
        states.energy += power * self._dt
        left = _ONE - states.energy / self._capacity
        flat = []
        if left.item(left.argmin()) <= 0:
            flat = self._cut_off((left <= 0) & (states.battery != 0))
            left = np.maximum(left, 0)
        states.battery[...] = left
        np.add(self._empty_voltage, self._swing * left, states.voltage)
        np.divide(power, states.voltage, states.current)
        return flat

    def _cut_off(self, flat: NDArray[np.bool_]) -> list[int]:
        context = self._context
        vehicles: list[int] = self._ids[flat].tolist()
        context.states.energy[flat] = self._capacity[flat]
        if vehicles:
            context.emit("radio_off", vehicles, "battery_empty")
        for vehicle in vehicles:
            context.log("the battery is empty", vehicle, "WARNING")
            context.disable(vehicle, "the battery is empty")
        return vehicles
