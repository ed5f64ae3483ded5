"""Takes sensors' readings: beside a simulator, or in a component that sees every vehicle."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from skyshoal.backend import Component, Context, Listing, Role, RunInfo, Sensor, States
from skyshoal.hooks import resolve
from skyshoal.messages import Readings, StateBatch, nanoseconds, round_up
from skyshoal.scenario import SensorSpec


def sees_others(spec: SensorSpec) -> bool:
    return bool(resolve(spec.backend.factory).sees_others)


class MountedSensor:
    """One sensor, on the vehicles that have it among some states."""

    def __init__(
        self, spec: SensorSpec, context: Context, states: States, rows: dict[int, int]
    ) -> None:
        """`rows` has the row in `states` of each vehicle that carries it."""
        ids = np.array(list(rows), np.uint16)
        self.sensor: Sensor[Any] = resolve(spec.backend.factory)(
            spec.name, spec.settings, ids, context
        )
        self._name, self._states = spec.name, states
        self._rows = None if len(rows) == len(states) else np.array(list(rows.values()))
        self._period_ns = nanoseconds(1 / spec.settings.rate)
        self._read_ns = -1

    def advance(self, time_ns: int, component: Component) -> int:
        """Publishes a reading if one is due now. Returns when the next is."""
        if time_ns % self._period_ns == 0 and time_ns > self._read_ns:
            self._read_ns = time_ns
            component.publish("readings", self._read(time_ns))
        return round_up(time_ns + 1, self._period_ns)

    def _read(self, time_ns: int) -> Readings:
        sensor, states = self.sensor, self._states
        values = sensor.read(states if self._rows is None else States(states.table[self._rows]))
        columns, lists = [], {}
        for field, value in zip(sensor.fields, values, strict=True):
            if isinstance(value, Listing):
                lists[field] = value.pack()
                columns.append(np.bincount(value.rows, minlength=len(sensor.vehicles)) * 1.0)
            else:
                columns.append(value)
        table = np.array(columns, float).T.tobytes()
        return Readings(time_ns, self._name, sensor.fields, sensor.vehicles.tobytes(), table, lists)


class SensorRunner(Component):
    """For the sensors that see other vehicles. They read once every simulator has moved."""

    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        self._everyone = States(len(run.plan.vehicles) + 1)
        self._everyone.position[:] = np.nan
        self._sensors: list[MountedSensor] = []
        self.on("states", StateBatch, self._everyone.update)

    @classmethod
    def wanted(cls, run: RunInfo) -> bool:
        return any(map(sees_others, run.plan.sensors.values()))

    def start(self) -> None:
        context = self.context
        local = list(map(context.plan.vehicle, sorted(context.run.local)))
        for spec in filter(sees_others, context.plan.sensors.values()):
            if rows := {each.id: each.id for each in local if spec.name in each.sensors}:
                mounted = MountedSensor(spec, context, self._everyone, rows)
                self._sensors.append(mounted)
                mounted.sensor.everyone = self._everyone
                mounted.sensor.start()
        self.step(0, 0)

    def advance(self, time_ns: int) -> int | None:
        return min((each.advance(time_ns, self) for each in self._sensors), default=None)

    def close(self) -> None:
        with ExitStack() as closing:
            for each in self._sensors:
                closing.callback(each.sensor.close)
