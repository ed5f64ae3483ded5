"""The batteries of a batch of vehicles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skyshoal.backend import States
from skyshoal.scenario import VehicleSpec

_VOLTAGE_SWING = 0.2
"""From full to empty, as a part of the nominal voltage."""


class Batteries:
    def __init__(self, vehicles: Sequence[VehicleSpec[Any]], states: States) -> None:
        self._states = states
        self._capacity = np.array([vehicle.settings.battery_wh * 3600 for vehicle in vehicles])
        nominal = np.array([vehicle.settings.voltage for vehicle in vehicles])
        self._full_voltage = nominal * (1 + _VOLTAGE_SWING / 2)
        self._swing = nominal * _VOLTAGE_SWING
        self._flat_at = np.ones(len(vehicles))
        """The share used at which each is yet to be reported."""
        self.draw(np.zeros(len(vehicles)), 0)

    def draw(self, power: NDArray[np.float64], seconds: float) -> list[int]:
        """Returns the rows of the batteries that have just gone flat."""
        states = self._states
        states.energy += power * seconds
        used = states.energy / self._capacity
        flat: list[int] = (used >= self._flat_at).nonzero()[0].tolist()
        for row in flat:
            states.energy[row], used[row], self._flat_at[row] = self._capacity[row], 1, np.inf
        np.subtract(self._full_voltage, self._swing * used, states.voltage)
        np.divide(power, states.voltage, states.current)
        return flat
