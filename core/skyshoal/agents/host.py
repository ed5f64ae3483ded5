"""The component that runs agents: it turns frames into their events, and their acts into frames."""

import contextlib
from collections.abc import Sequence
from typing import Any

from skyshoal.agents.capability import Capability
from skyshoal.agents.commands import CommandBuffer, Commander
from skyshoal.agents.deliveries import Deliveries
from skyshoal.agents.inbox import discard
from skyshoal.agents.node import Node
from skyshoal.agents.outbox import Outbox
from skyshoal.agents.readings import LatestReadings
from skyshoal.agents.supervisor import Supervisor
from skyshoal.agents.typed import Kinds
from skyshoal.backend import Context, RunInfo, States
from skyshoal.errors import CommandError, ScenarioError
from skyshoal.kernel.component import Component
from skyshoal.messages import (
    NEVER,
    SECOND,
    Abilities,
    Answer,
    Extra,
    Outcomes,
    Readings,
    Ready,
    Report,
    Routes,
    StateBatch,
    Stop,
    TimedEvent,
    round_up,
)
from skyshoal.registry import Registry
from skyshoal.scenario.agents import AgentLoader
from skyshoal.vec import Vec3

_LONGEST_PHASE_NS = SECOND // 10


class AgentHost(Component):
    def __init__(
        self, run: RunInfo, name: str, vehicles: Sequence[int], registry: Registry
    ) -> None:
        super().__init__(Context(run, name))
        self._loader = AgentLoader(run.plan, registry)
        self.plan, self.kinds = run.plan, Kinds(self._loader.modules)
        self.readings = LatestReadings()
        self.supervisor = Supervisor(self.context, vehicles, self._release, self._loader.modules)
        self.loop = self.supervisor.loop
        self.hosted = frozenset(vehicles)
        self.deliveries = Deliveries(self.context, self.kinds, self.hosted)
        self.ids = tuple(self.deliveries.ids[1:])
        self.packet_ids = [vehicle << 32 for vehicle in self.deliveries.ids]
        self.states = States(len(self.ids) + 1)
        self.positions: list[Vec3 | None] = [None] * len(self.states)
        """Those that have been asked for since they changed."""
        self.table = self.states.table.data
        self.phases: Any = memoryview(self.states.phase)
        self.handlers = [discard] * len(self.states)
        self.outboxes: dict[str, Outbox] = {}
        self.awaited = 0
        self._resolution = self.plan.clock.resolution_ns
        self._controls: dict[int, tuple[Abilities, CommandBuffer, int]] = {}
        self._nodes: dict[int, Node] = {}
        self._posted: dict[tuple[int, str], Capability | bytes] = {}
        self._filled_buffers: list[CommandBuffer] = []
        self._extras: dict[str, tuple[int, list[Extra]]] = {}
        self._lookahead = 0
        self.on("ready", Ready, self._on_ready)
        self.on("states", StateBatch, self._on_states)
        self.on("routes", Routes, lambda routes: self.outboxes[routes.network].follow(routes))
        self.on("record", int, self._on_record)
        self.on("readings", Readings, self.readings.update)
        self.on("outcomes", Outcomes, self.deliveries.add)
        self.on("answers", list[Answer], self._on_answers)
        self.on("posts", list[Extra], self._on_posts)
        self.on("event", TimedEvent, self._on_event)

    def start(self) -> Ready:
        self.supervisor.start()
        for spec in {spec.group: spec for spec in self.plan.vehicles}.values():
            # Agents hosted elsewhere are loaded too, for the message classes that they define.
            with contextlib.suppress(ScenarioError):
                self._loader.load(spec)
        for vehicle in filter(self.hosted.__contains__, self.ids):
            agent = self._loader.load(self.plan.vehicle(vehicle))
            node = Node(self, vehicle, Commander(self, vehicle, *self._controls[vehicle]))
            self._nodes[vehicle] = node
            self.supervisor.call_at(
                self._phase(vehicle), vehicle, self.supervisor.launch, vehicle, agent, node
            )
        self._tell_due()
        return Ready(self.context.name, wall_clock=self._loader.any_on_wall_clock)

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        self.loop.limit, self._lookahead = until_ns, lookahead_ns
        try:
            self.supervisor.guarded(self.loop.run, self.deliveries, self.handlers)
        finally:
            self._flush()
        self._tell_due()
        return self.loop.limit

    def stop(self, stop: Stop) -> None:
        waiting, entries = self.supervisor.waiting(), self.supervisor.entries
        self.loop.now = max(self.loop.now, stop.time_ns)
        self._on_record()
        try:
            if stop.status != "failed":
                self.supervisor.end_all()
        finally:
            for vehicle, node in self._nodes.items():
                if node._inbox.overflow:
                    entries[vehicle]["inbox_overflow"] = node._inbox.overflow
            self.publish("report", Report(vehicles=entries, waiting=waiting))

    def close(self) -> None:
        self.supervisor.close()

    # What nodes call.

    def schedule_buffer(self, buffer: CommandBuffer) -> None:
        self._filled_buffers.append(buffer)
        buffer.due_ns = round_up(self.loop.now + 1, buffer.period_ns)

    def provider(self, vehicle: int, capability: str) -> tuple[str, int]:
        """The component that provides a capability, and when it would hear of a post."""
        abilities, buffer, _ = self._controls[vehicle]
        if capability in abilities.capabilities:
            return buffer.simulator, round_up(self.loop.now + 1, buffer.period_ns)
        spec = self.plan.vehicle(vehicle)
        for network in spec.networks:
            if capability in self.outboxes[network].capabilities:
                return self.outboxes[network].component, self.loop.now
        backends = [spec.backend, *(self.plan.networks[name].backend for name in spec.networks)]
        raise CommandError(
            f"the capability {capability!r} is not offered by this vehicle's backends: "
            + ", ".join(backend.name for backend in backends)
        )

    def post(self, vehicle: int, capability: str, data: bytes) -> None:
        component, wake_ns = self.provider(vehicle, capability)
        _, extras = self._extras.setdefault(component, (wake_ns, []))
        extras.append(Extra(self.loop.now, vehicle, capability, bytes(data)))
        if wake_ns == self.loop.now:
            self.expect_reply()

    def connect(self, vehicle: int, capability: Capability) -> None:
        latest = self._posted.get((vehicle, capability.name))
        self._posted[vehicle, capability.name] = capability
        if isinstance(latest, bytes):
            capability.on_post(latest)

    # The window.

    def expect_reply(self) -> None:
        """Ends the window where the first effect of something sent now could reach an agent."""
        earliest = self.loop.now + self._lookahead
        earliest += -earliest % self._resolution
        if earliest < self.loop.limit:
            self.loop.limit = earliest

    def _flush(self) -> None:
        for outbox in self.outboxes.values():
            outbox.flush()
        if self._extras:
            for component, (wake_ns, extras) in self._extras.items():
                self.publish(f"extras/{component}", extras, wake_ns)
            self._extras.clear()
        if self._filled_buffers:
            # Held until the simulator's step, so that only each vehicle's last one travels.
            upto = NEVER if self.supervisor.finished else self.loop.limit
            for buffer in [buffer for buffer in self._filled_buffers if buffer.due_ns <= upto]:
                due_ns = buffer.due_ns
                self.publish(f"commands/{buffer.simulator}", buffer.take(), due_ns)
                self._filled_buffers.remove(buffer)

    def _tell_due(self) -> None:
        timer, delivery = self.loop.next_timer_ns(), self.deliveries.times[0]
        self.due = timer if timer < delivery else delivery
        for buffer in self._filled_buffers:
            if buffer.due_ns <= self.due:
                self.due = buffer.due_ns - 1
        self.busy = self.awaited > 0
        self.finished = self.supervisor.finished

    # Agents' lives.

    def _phase(self, vehicle: int) -> int:
        """Real vehicles never share a clock tick, and radios that did would all collide."""
        return self.context.seed("phase", vehicle) % _LONGEST_PHASE_NS

    def _release(self, vehicle: int, why: str) -> None:
        node = self._nodes[vehicle]
        node._inbox.close()
        if why:
            node._commander.disable(why)
        node._commander.hold()

    # Frames.

    def _on_ready(self, ready: Ready) -> None:
        kind, _, network = ready.name.partition("/")
        if kind == "network":
            self.outboxes[network] = Outbox(self, network, ready)
        buffer = CommandBuffer(ready)
        for row, (vehicle, can) in enumerate(ready.abilities):
            self._controls[vehicle] = can, buffer, row

    def _on_states(self, batch: StateBatch) -> None:
        self.states.update(batch)
        self.positions[:] = [None] * len(self.positions)

    def _on_record(self, _: int = 0) -> None:
        for outbox in self.outboxes.values():
            outbox.record()
        self._tell_due()  # no step follows, and the mail before this may have brought packets

    def _on_answers(self, answers: list[Answer]) -> None:
        for answer in answers:
            phase = self._phase(answer.vehicle) if answer.verdict == "done" else 0
            self.supervisor.call_at(answer.time_ns + phase, answer.vehicle, self._answered, answer)

    def _answered(self, answer: Answer) -> None:
        commander = self._nodes[answer.vehicle]._commander
        if answer.verdict == "done":
            commander.finish(answer.ticket)
        elif answer.verdict == "taken":
            self.supervisor.end(answer.vehicle, answer.reason)
        elif answer.verdict == "disabled":
            commander.disable(answer.reason)
            commander.finish(commander.ticket, CommandError(answer.reason))
        elif answer.ticket:
            commander.finish(answer.ticket, CommandError(answer.reason))
        else:
            raise CommandError(answer.reason)

    def _on_posts(self, posts: list[Extra]) -> None:
        for post in posts:
            self.supervisor.call_at(
                round_up(post.time_ns, self._resolution), post.vehicle, self._hand_post, post
            )

    def _hand_post(self, post: Extra) -> None:
        reader = self._posted.get((post.vehicle, post.name))
        if isinstance(reader, Capability):
            reader.on_post(post.data)
        else:
            self._posted[post.vehicle, post.name] = post.data

    def _on_event(self, timed: TimedEvent) -> None:
        if timed.event["action"] == "kill":
            for vehicle in timed.event["vehicles"]:
                self.supervisor.call_at(
                    timed.time_ns, vehicle, self.supervisor.end, vehicle, "killed"
                )
