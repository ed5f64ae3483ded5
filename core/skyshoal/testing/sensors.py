"""What every sensor must do."""

import asyncio
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from skyshoal import Node, Result, Scenario
from skyshoal.hooks import resolve
from skyshoal.registry import Registry
from skyshoal.testing.base import Contract


async def _read(me: Node) -> list[dict[str, Any]]:
    first = me.sensor("probe")
    await asyncio.sleep(2.01 - me.time)
    return [first._asdict(), me.sensor("probe")._asdict()]


class SensorContract(Contract):
    sensor: ClassVar[Mapping[str, Any]]
    """The sensor's table, with its `backend`."""
    vehicle: ClassVar[Mapping[str, Any]] = {"position": [0, 0, 10]}
    """A vehicle on which it gives readings."""
    tables: ClassVar[Mapping[str, Any]] = {}
    """Further tables of the scenario, such as a `world` for it to see."""

    def sense(self, count: int = 1) -> Result:
        vehicles = [{**self.vehicle, "count": count, "agent": _read, "sensors": ["probe"]}]
        sensors = {"probe": {**self.sensor, "rate": 4}}
        return self.run(Scenario(sensors=sensors, vehicles=vehicles, **self.tables))

    def test_it_reads_at_its_rate_from_time_zero(self) -> None:
        result = self.sense()
        first, last = result.results[1]
        assert (first["time"], last["time"]) == (0, 2)
        recorded = result.table("sensors/probe")
        assert recorded["time"].tolist() == [number / 4 for number in range(9)]
        for field, value in last.items():
            assert np.isfinite(recorded[field]).all()
            if isinstance(value, list):
                assert recorded[field][-1] == len(value)
                assert len(result.table(f"probe.{field}")["time"]) == recorded[field].sum()
            else:
                assert recorded[field][-1] == value

    def test_its_readings_repeat_and_ignore_other_vehicles(self) -> None:
        alone = self.sense()
        assert self.sense().digest == alone.digest
        several = self.sense(count=3)
        if resolve(Registry(self.plugins).sensors[self.sensor["backend"]].factory).sees_others:
            assert self.sense(count=3).digest == several.digest
        else:
            assert several.results[1] == alone.results[1]
