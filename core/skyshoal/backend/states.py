"""Vehicles' states as one array."""

import numpy as np
from numpy.typing import NDArray

from skyshoal.messages import StateBatch

COLUMNS = (
    *("east", "north", "up", "v_east", "v_north", "v_up", "heading", "roll", "pitch"),
    *("phase", "current", "voltage", "energy", "pressure"),
)


class States:
    """A row a vehicle. The attributes are views of `table`, so write into them in place.

    `phase` holds `Phase` values, `energy` is joules used since the start, and `pressure` is
    pascals from a barometer of the vehicle's own, or NaN where it has none.
    """

    def __init__(self, rows: int | NDArray[np.float64]) -> None:
        if isinstance(rows, int):
            rows = np.zeros((rows, len(COLUMNS)))
            rows[:, -1] = np.nan
        self.table = rows
        self.position, self.velocity = rows[:, 0:3], rows[:, 3:6]
        self.heading, self.roll, self.pitch, self.phase = rows.T[6:10]
        self.current, self.voltage, self.energy, self.pressure = rows.T[10:]

    def __len__(self) -> int:
        return len(self.table)

    def update(self, batch: StateBatch) -> None:
        """Takes in a batch from the bus. For a table whose row numbers are vehicle ids."""
        ids = memoryview(batch.vehicles).cast("H")
        if ids[-1] - ids[0] + 1 == len(ids):
            start = ids[0] * self.table.strides[0]
            self.table.data.cast("B")[start : start + len(batch.table)] = batch.table
        else:
            self.table[np.array(ids)] = np.frombuffer(batch.table).reshape(-1, len(COLUMNS))
