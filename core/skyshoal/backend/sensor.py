"""The interface of a sensor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from skyshoal.backend.context import Context
from skyshoal.backend.life_cycle import LifeCycle
from skyshoal.backend.listing import Listing
from skyshoal.backend.states import States
from skyshoal.settings import setting


@attrs.frozen
class SensorSettings:
    """The base of every sensor's settings."""

    rate: float = setting(10.0, "Readings a second.", least=1e-6, most=1000)


S = TypeVar("S", bound=SensorSettings)


class Sensor(LifeCycle, ABC, Generic[S]):
    """Reads a batch of vehicles' latest states, `rate` times a second.

    Its `check` gets a `SensorSpec`.
    """

    fields: tuple[str, ...]
    """The names of a reading's values. Agents also get `time`."""
    sees_others = False
    """True if it reads `everyone`. It then serves all its vehicles at once, on any backends."""
    everyone: States
    """From `start` on, the latest states by vehicle id. Row 0 has the position NaN, as does any
    vehicle that this run does not host."""

    def __init__(
        self, name: str, settings: S, vehicles: NDArray[np.uint16], context: Context
    ) -> None:
        self.settings, self.vehicles, self.context = settings, vehicles, context
        self._dice = context.dice("sensor", name, of=vehicles)
        self._own_ids = context.own_ids(vehicles)

    @abstractmethod
    def read(self, states: States) -> Sequence[NDArray[np.float64] | Listing]:
        """For each of `fields`, an array with an entry for each of `vehicles`, or a `Listing`."""

    def noise(self, deviation: float, channel: int = 0) -> NDArray[np.float64]:
        """Seeded Gaussian noise for this reading, independent between vehicles and channels."""
        if not deviation:
            return np.zeros(len(self.vehicles))
        return deviation * self._dice.normal(self.context.time_ns + channel, self._own_ids)
