"""Vehicles' states as one array."""

import numpy as np
from numpy.typing import NDArray

from skyshoal.messages import StateBatch

COLUMNS = (
    *("east", "north", "up", "v_east", "v_north", "v_up", "heading", "roll", "pitch"),
    *("phase", "current", "voltage", "energy", "pressure", "battery"),
)


class States:
    """A row a vehicle. The attributes are views of `table`, so write into them in place.

    `phase` holds `Phase` values, `energy` is joules used since the start, and `pressure` is
    pascals from a barometer of the vehicle's own, or NaN where it has none. `battery` is the share
    left, from 1 to 0, or NaN. Without a model or a meter of power, write NaN into `current`,
    `voltage` and `energy`.
    """

    def __init__(self, rows: int | NDArray[np.float64]) -> None:
        if isinstance(rows, int):
            rows = np.zeros((rows, len(COLUMNS)))
            rows[:, -2:] = np.nan
        self.table = rows
        self.position, self.velocity = rows[:, 0:3], rows[:, 3:6]
        self.heading, self.roll, self.pitch, self.phase = rows.T[6:10]
        self.current, self.voltage, self.energy, self.pressure, self.battery = rows.T[10:]
        self._unbroken: dict[bytes, memoryview] = {}
        """Where the batches go whose vehicles follow each other, which is one plain copy."""

    def __len__(self) -> int:
        return len(self.table)

    def update(self, batch: StateBatch) -> None:
        """Takes in a batch from the bus. For a table whose row numbers are vehicle ids."""
        if (place := self._unbroken.get(batch.vehicles)) is not None:
            place[:] = batch.table
            return
        ids = np.frombuffer(batch.vehicles, np.uint16)
        self.table[ids] = np.frombuffer(batch.table).reshape(-1, len(COLUMNS))
        if ids[-1] - ids[0] + 1 == len(ids):
            self._unbroken[batch.vehicles] = self.table[ids[0] : ids[-1] + 1].data.cast("B")
