"""The component around a vehicle backend: its steps, its sensors and its commands."""

import math
from collections.abc import Hashable
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np

from skyshoal.backend import (
    Component,
    Role,
    RunInfo,
    Simulator,
    Stage,
    VehicleContext,
)
from skyshoal.components.array_commands import ArrayCommands
from skyshoal.components.crashes import Crashes
from skyshoal.components.paths import PathFollower
from skyshoal.components.radio_energy import RadioDrain
from skyshoal.components.sensors import MountedSensor, sees_others
from skyshoal.errors import BackendError
from skyshoal.hooks import resolve
from skyshoal.messages import (
    NEVER,
    Answer,
    Command,
    Commands,
    Extra,
    RadioUse,
    Ready,
    StateBatch,
    TimedEvent,
    round_up,
)


class VehicleRunner(Component):
    stage = Stage.VEHICLES
    context: VehicleContext

    def __init__(self, role: Role, run: RunInfo) -> None:
        self._specs = [run.plan.vehicle(vehicle) for vehicle in role.vehicles]
        super().__init__(role, run)
        name, self._ids = role.name, np.array(role.vehicles, np.uint16).tobytes()
        self._table = self.context.states.table.data.cast("B")
        self._simulator: Simulator[Any] | None = None
        self._sensors: list[MountedSensor] = []
        self._crashes: Crashes | None = None
        self._commands: dict[int, Command] = {}
        self._targets = b""
        self._arrays: ArrayCommands | None = None
        self._extras: list[Extra] = []
        self._kills: list[int] = []
        self._out_of_action: set[int] = set()
        self._warned_of_stall: set[int] = set()
        self._operators: dict[int, str] = {}
        self._newly_taken: list[int] = []
        self._answers: list[Answer] = []
        self._stepped_ns = -1
        self._resting = False
        self.on(f"commands/{name}", Commands, self._on_commands)
        self.on(f"extras/{name}", list[Extra], self._extras.extend)
        self.on("event", TimedEvent, self._on_event)
        self._radios: RadioDrain | None = None
        networks = {name for spec in self._specs for name in spec.networks}
        if any(run.plan.networks[name].shared.costs_energy for name in networks):
            self._radios = RadioDrain(role.vehicles)
            self.on("radio_use", RadioUse, self._on_radio_use)

    @classmethod
    def roles(cls, kind: str, run: RunInfo) -> list[Role]:
        """One for each batch of vehicles that a simulator can share."""
        batches: dict[tuple[str, Hashable, str | None], list[int]] = {}
        load = cache(resolve)
        for vehicle in map(run.plan.vehicle, sorted(run.local)):
            batch = load(vehicle.backend.factory).batch(vehicle.settings)
            batches.setdefault((vehicle.backend.name, batch, vehicle.host), []).append(vehicle.id)
        return [
            Role(
                kind,
                cls.stage,
                f"vehicles/{name}-{ids[0]}",
                f"vehicle backend {name!r}",
                tuple(ids),
                host,
            )
            for (name, _, host), ids in batches.items()
        ]

    def make_context(self, run: RunInfo) -> VehicleContext:
        return VehicleContext(run, self.role.name, self._specs)

    def start(self) -> Ready:
        context, specs = self.context, self._specs
        simulator = self._simulator = resolve(specs[0].backend.factory)(specs, context)
        simulator.start()
        abilities = [simulator.abilities(spec) for spec in specs]
        if simulator.hardware:  # a real battery's monitor measures the radios with the rest
            self._radios = None
        elif not context.world.empty:
            self._crashes = Crashes(simulator, abilities)
            abilities = self._crashes.abilities
        self._follower = PathFollower(context.states, abilities)
        for name, sensor in context.plan.sensors.items():
            rows = {spec.id: row for row, spec in enumerate(specs) if name in spec.sensors}
            if rows and not sees_others(sensor):
                self._sensors.append(MountedSensor(sensor, context, context.states, rows))
                self._sensors[-1].sensor.start()
        self.step(0, 0)
        return Ready(
            context.name,
            simulator.wall_clock,
            simulator.hardware,
            simulator.reproducible,
            simulator.period_ns,
            simulator.retargets,
            abilities=list(zip(context.rows, abilities, strict=True)),
        )

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        assert self._simulator
        context, period = self.context, self._simulator.period_ns
        context.time_ns = until_ns
        wanted = not self._resting or bool(
            self._commands
            or self._targets
            or self._extras
            or self._kills
            or (self._arrays and self._arrays.waiting)
        )
        if wanted and until_ns % period == 0 and until_ns > self._stepped_ns:
            self._step_simulator(self._simulator, until_ns)
            wanted = not self._resting
        self.due = round_up(until_ns + 1, period) if wanted else NEVER
        for sensor in self._sensors:
            self.due = min(self.due, sensor.advance(until_ns, self))
        if self._answers:
            self.publish("answers", self._answers, until_ns)
            self._answers.clear()
        if context.extras:
            self.publish("posts", context.extras, until_ns)
            context.extras.clear()
        return until_ns

    def close(self) -> None:
        with ExitStack() as closing:
            if self._simulator:
                closing.callback(self._simulator.close)
            for each in self._sensors:
                closing.callback(each.sensor.close)

    def _step_simulator(self, simulator: Simulator[Any], now: int) -> None:
        context, follower = self.context, self._follower
        arrays = self._arrays if self._arrays and self._arrays.waiting else None
        if arrays:
            for command in arrays.take_singles([*self._out_of_action, *self._operators]):
                self._commands[command.vehicle] = command
        commands = self._take_commands(now) if self._commands else []
        if self._extras:
            for extra in sorted(self._extras, key=lambda extra: (extra.time_ns, extra.vehicle)):
                simulator.on_extra(extra)
            self._extras.clear()
        if self._radios:
            self._radios.pay(now, context.states)
        self._resting = simulator.step(now, commands) and not self._radios
        self._stepped_ns = now
        if not math.isfinite(np.add.reduce(context.states.position, None)):
            raise BackendError("a vehicle's position is no longer a number")
        if self._crashes:
            self._crashes.look(follower.awaited)
        if self._targets:
            self._retarget(simulator)
        if arrays:
            arrays.give_the_rest()
            self._resting = False
        for vehicle in self._kills:
            simulator.kill(vehicle)
            context.disable(vehicle, "it was killed")
            self._resting = False
        self._kills.clear()
        if context.stalls:
            self._judge_stalls({command.vehicle for command in commands})
        for vehicle, verdict, reason in context.verdicts:
            ticket = follower.forget(context.rows[vehicle])
            if verdict == "disabled":
                self._out_of_action.add(vehicle)
            if vehicle in self._operators:
                context.log(reason, vehicle, "WARNING")
            else:
                self._answers.append(Answer(now, vehicle, verdict, ticket, reason))
        context.verdicts.clear()
        if follower.awaited:
            done, turns = follower.look()
            for row in done:
                self._answers.append(Answer(now, self._specs[row].id, "done", follower.forget(row)))
            for turn in turns.values():
                turn.ticket = -1
                self._commands[turn.vehicle] = turn
            self._resting &= not follower.awaited
        self.publish("states", StateBatch(now, self._ids, self._table))

    def _judge_stalls(self, just_commanded: set[int]) -> None:
        context = self.context
        for vehicle, reason in context.stalls:
            awaited = self._follower.awaited.get(context.rows[vehicle])
            # A landing goes on wherever the vehicle drifts to.
            if awaited and awaited.action != "land" and vehicle not in just_commanded:
                context.refuse(vehicle, reason)
            elif vehicle not in self._warned_of_stall:
                self._warned_of_stall.add(vehicle)
                context.log(reason, vehicle, "WARNING")
        context.stalls.clear()

    def _take_commands(self, now: int) -> list[Command]:
        given, self._commands = self._commands, {}
        for vehicle in self._newly_taken:
            self._answers.append(Answer(now, vehicle, "taken", reason=self._operators[vehicle]))
        self._newly_taken.clear()
        if self._arrays:
            for command in given.values():
                self._arrays.notice(command)
        rows, translate = self.context.rows, self._follower.translate
        if self._crashes:
            for command in given.values():
                if command.action == "takeoff":
                    self._crashes.raise_takeoff(rows[command.vehicle], command)
        return [
            # Turns on a path are ours already; `goto` and the rest need translating.
            command if command.ticket < 0 else translate(rows[vehicle], command)
            for vehicle, command in sorted(given.items())
            if vehicle not in self._out_of_action
        ]

    def _retarget(self, simulator: Simulator[Any]) -> None:
        table, self._targets = np.frombuffer(self._targets).reshape(-1, 5), b""
        if lost := [*self._out_of_action, *self._operators]:
            table = table[~np.isin(table[:, 0], [self.context.rows[vehicle] for vehicle in lost])]
        simulator.retarget(table[:, 0].astype(np.intp), table[:, 1:4], table[:, 4])
        self._resting = False

    def _on_commands(self, batch: Commands) -> None:
        self._targets += batch.targets
        if batch.arrays:
            assert self._simulator
            self._arrays = self._arrays or ArrayCommands(self._simulator)
            self._arrays.add(batch.arrays)
        for command in batch.commands:
            if batch.operator and command.vehicle not in self._operators:
                self._operators[command.vehicle] = f"taken over by {batch.operator}"
                self._newly_taken.append(command.vehicle)
            if batch.operator or command.vehicle not in self._operators:
                self._commands[command.vehicle] = command

    def _on_radio_use(self, use: RadioUse) -> None:
        if self._radios:
            self._radios.add(use)

    def _on_event(self, timed: TimedEvent) -> None:
        if timed.event["action"] == "kill":
            self._kills += filter(self.context.rows.__contains__, timed.event["vehicles"])
