"""What every sensor must do."""

import asyncio
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from skyshoal import Node, Result, Scenario
from skyshoal.testing.base import Contract


async def _read(me: Node) -> list[dict[str, float]]:
    first = me.sensor("probe")
    await asyncio.sleep(2.01 - me.time)
    return [first._asdict(), me.sensor("probe")._asdict()]


class SensorContract(Contract):
    sensor: ClassVar[Mapping[str, Any]]
    """The sensor's table, with its `backend`."""
    vehicle: ClassVar[Mapping[str, Any]] = {"position": [0, 0, 10]}
    """A vehicle on which it gives readings."""

    def sense(self, count: int = 1) -> Result:
        vehicles = [{**self.vehicle, "count": count, "agent": _read, "sensors": ["probe"]}]
        return self.run(Scenario(sensors={"probe": {**self.sensor, "rate": 4}}, vehicles=vehicles))

    def test_it_reads_at_its_rate_from_time_zero(self) -> None:
        result = self.sense()
        first, last = result.results[1]
        assert (first["time"], last["time"]) == (0, 2)
        recorded = result.table("sensors/probe")
        assert recorded["time"].tolist() == [number / 4 for number in range(9)]
        for field, value in last.items():
            assert np.isfinite(recorded[field]).all()
            assert recorded[field][-1] == value

    def test_its_readings_repeat_and_ignore_other_vehicles(self) -> None:
        alone = self.sense()
        assert self.sense().digest == alone.digest
        assert self.sense(count=3).results[1] == alone.results[1]
