"""The component that runs agents: it turns frames into their events, and their acts into frames."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from heapq import heappush
from typing import Any

from skyshoal.agents.capability import Capability
from skyshoal.agents.deliveries import Deliveries
from skyshoal.agents.diagnosis import explain, where
from skyshoal.agents.helm import Helm, Orders
from skyshoal.agents.inbox import discard
from skyshoal.agents.loop import AgentFailed, Timer, VirtualLoop
from skyshoal.agents.node import Node
from skyshoal.agents.outbox import Outbox
from skyshoal.agents.senses import Senses
from skyshoal.agents.typed import Kinds, to_json_value
from skyshoal.agents.watchdog import Watchdog
from skyshoal.backend import Context, RunInfo, States
from skyshoal.errors import BackendError, CommandError, ScenarioError
from skyshoal.kernel.component import Component
from skyshoal.messages import (
    NEVER,
    SECOND,
    Abilities,
    Answer,
    Extra,
    Happening,
    Outcomes,
    Readings,
    Ready,
    Report,
    Routes,
    StateBatch,
    Stop,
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
        self.plan, self.kinds = run.plan, Kinds()
        self.senses = Senses()
        self.loop = VirtualLoop()  # type: ignore[abstract]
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
        self._loader = AgentLoader(self.plan.folder, registry)
        self._resolution = self.plan.clock.resolution_ns
        self._controls: dict[int, tuple[Abilities, Orders, int]] = {}
        self._nodes: dict[int, Node] = {}
        self._mains: dict[int, asyncio.Task[None]] = {}
        self._entries: dict[int, dict[str, Any]] = {vehicle: {} for vehicle in vehicles}
        self._posted: dict[tuple[int, str], Capability | bytes] = {}
        self._ordering: list[Orders] = []
        self._extras: dict[str, tuple[int, list[Extra]]] = {}
        self._lookahead = 0
        self._running = False
        self._outer_loop = asyncio._get_running_loop()  # a notebook has one
        self._outer_task: asyncio.Task[Any] | None = None
        self._watchdog: Watchdog | None = None
        self.on("ready", Ready, self._on_ready)
        self.on("states", StateBatch, self._on_states)
        self.on("routes", Routes, lambda routes: self.outboxes[routes.network].follow(routes))
        self.on("record", int, self._on_record)
        self.on("readings", Readings, self.senses.update)
        self.on("outcomes", Outcomes, self.deliveries.add)
        self.on("answers", list[Answer], self._on_answers)
        self.on("posts", list[Extra], self._on_posts)
        self.on("event", Happening, self._on_event)

    def start(self) -> Ready:
        # From Python 3.14 a thread has one current task, whatever its loop.
        if self._outer_loop and (task := asyncio.current_task()):
            asyncio.tasks._leave_task(self._outer_loop, task)
            self._outer_task = task
        for spec in {spec.group: spec for spec in self.plan.vehicles}.values():
            # Agents hosted elsewhere are loaded too, for the message classes that they define.
            with contextlib.suppress(ScenarioError):
                self._loader.load(spec)
        for vehicle in filter(self.hosted.__contains__, self.ids):
            agent = self._loader.load(self.plan.vehicle(vehicle))
            node = Node(self, vehicle, Helm(self, vehicle, *self._controls[vehicle]))
            self._nodes[vehicle] = node
            self._at(self._phase(vehicle), vehicle, self._launch, node, agent)
        self._watchdog = Watchdog(
            self.plan.clock.patience,
            lambda: (self.loop.now, self.loop.owner) if self._running else None,
        )
        self._tell_due()
        return Ready(self.context.name, wall_clock=self._loader.any_on_wall_clock)

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        self.loop.limit, self._lookahead = until_ns, lookahead_ns
        try:
            self._guarded(self.loop.run, self.deliveries, self.handlers)
        finally:
            self._flush()
        self._tell_due()
        return self.loop.limit

    def stop(self, stop: Stop) -> None:
        unfinished = [vehicle for vehicle in sorted(self._mains) if vehicle not in self.loop.ended]
        waiting = [f"vehicle {v} waits at {where(self._mains[v])}" for v in unfinished[:10]]
        self.loop.now = max(self.loop.now, stop.time_ns)
        self._on_record()
        try:
            if stop.status != "failed":
                for vehicle in self._nodes:
                    self._guarded(self._end, vehicle)
        finally:
            for vehicle, node in self._nodes.items():
                if node._inbox.overflow:
                    self._entries[vehicle]["inbox_overflow"] = node._inbox.overflow
            self.publish("report", Report(vehicles=self._entries, waiting=waiting))

    def close(self) -> None:
        self.loop.closed = True
        if self._outer_task:
            asyncio.tasks._enter_task(self._outer_task.get_loop(), self._outer_task)
        for tasks in self.loop.tasks.values():
            for task in list(tasks):
                with contextlib.suppress(Exception):
                    task.get_coro().close()
        if self._watchdog:
            self._watchdog.close()

    # What nodes call.

    def orders_begin(self, orders: Orders) -> None:
        self._ordering.append(orders)
        orders.due_ns = round_up(self.loop.now + 1, orders.period_ns)

    def provider(self, vehicle: int, capability: str) -> tuple[str, int]:
        """The component that provides a capability, and when it would hear of a post."""
        abilities, orders, _ = self._controls[vehicle]
        if capability in abilities.capabilities:
            return orders.simulator, round_up(self.loop.now + 1, orders.period_ns)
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

    def _guarded(self, work: Callable[..., None], *args: Any) -> None:
        asyncio._set_running_loop(self.loop)
        self._running = True
        try:
            work(*args)
        except AgentFailed as failure:
            raise self._failure(failure.vehicle, failure.error) from None
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            raise self._failure(self.loop.owner, error) from None
        finally:
            self._running = False
            asyncio._set_running_loop(self._outer_loop)

    def _failure(self, vehicle: int, error: BaseException) -> BackendError:
        main, patience = self._mains.get(vehicle), self.plan.clock.patience
        return BackendError(explain(vehicle, self.loop.time(), error, main, patience))

    def _flush(self) -> None:
        for outbox in self.outboxes.values():
            outbox.flush()
        if self._extras:
            for component, (wake_ns, extras) in self._extras.items():
                self.publish(f"extras/{component}", extras, wake_ns)
            self._extras.clear()
        if self._ordering:
            # Held until the simulator's step, so that only each vehicle's last one travels.
            upto = NEVER if len(self.loop.ended) == len(self.hosted) else self.loop.limit
            for orders in [orders for orders in self._ordering if orders.due_ns <= upto]:
                due_ns = orders.due_ns
                self.publish(f"commands/{orders.simulator}", orders.take(), due_ns)
                self._ordering.remove(orders)

    def _tell_due(self) -> None:
        timer, delivery = self.loop.next_timer_ns(), self.deliveries.times[0]
        self.due = timer if timer < delivery else delivery
        for orders in self._ordering:
            if orders.due_ns <= self.due:
                self.due = orders.due_ns - 1
        self.busy = self.awaited > 0
        self.finished = len(self.loop.ended) == len(self.hosted)

    # Agents' lives.

    def _phase(self, vehicle: int) -> int:
        """Real vehicles never share a clock tick, and radios that did would all collide."""
        return self.context.seed("phase", vehicle) % _LONGEST_PHASE_NS

    def _at(self, time_ns: int, vehicle: int, callback: Callable[..., Any], *args: Any) -> None:
        if vehicle in self.hosted:
            # Ahead of the agent's own timers at that instant, whenever the frame came in.
            order = next(self.loop.order) - NEVER
            timer = Timer(callback, args, vehicle)
            heappush(self.loop.timers, (max(time_ns, self.loop.now), order, timer))

    def _launch(self, node: Node, agent: Callable[[Node], Any]) -> None:
        task = self._mains[node.id] = self.loop.create_task(agent(node))
        task.add_done_callback(self._returned)

    def _returned(self, task: asyncio.Task[Any]) -> None:
        vehicle = self.loop.owner
        if vehicle not in self.loop.ended or not task.cancelled():
            result = task.result()
            try:
                self._entries[vehicle]["result"] = to_json_value(result)
            except TypeError as error:
                raise TypeError(f"its result cannot go into summary.json: {error}") from None
        self._end(vehicle)

    def _end(self, vehicle: int, why: str = "") -> None:
        loop, node = self.loop, self._nodes[vehicle]
        if vehicle in loop.ended:
            return
        loop.owner = vehicle
        loop.ended.add(vehicle)
        node._inbox.close()
        if why:
            self._entries[vehicle]["ended"] = why
            node._helm.disable(why)
            self.context.notes.logs.append((loop.now, vehicle, "INFO", f"agent stopped: {why}"))
        node._helm.hold()
        for task in list(loop.tasks[vehicle]):
            task.cancel()
        loop.drain()
        loop.raise_unnoticed(vehicle)
        if len(loop.ended) == len(self.hosted):
            self.loop.limit = min(self.loop.limit, loop.now + 1)

    # Frames.

    def _on_ready(self, ready: Ready) -> None:
        kind, _, network = ready.name.partition("/")
        if kind == "network":
            self.outboxes[network] = Outbox(self, network, ready)
        orders = Orders(ready)
        for row, (vehicle, can) in enumerate(ready.abilities):
            self._controls[vehicle] = can, orders, row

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
            self._at(answer.time_ns + phase, answer.vehicle, self._answered, answer)

    def _answered(self, answer: Answer) -> None:
        helm = self._nodes[answer.vehicle]._helm
        if answer.verdict == "done":
            helm.finish(answer.ticket)
        elif answer.verdict == "taken":
            self._end(answer.vehicle, answer.reason)
        elif answer.verdict == "disabled":
            helm.disable(answer.reason)
            helm.finish(helm.ticket, CommandError(answer.reason))
        elif answer.ticket:
            helm.finish(answer.ticket, CommandError(answer.reason))
        else:
            raise CommandError(answer.reason)

    def _on_posts(self, posts: list[Extra]) -> None:
        for post in posts:
            self._at(round_up(post.time_ns, self._resolution), post.vehicle, self._hand_post, post)

    def _hand_post(self, post: Extra) -> None:
        reader = self._posted.get((post.vehicle, post.name))
        if isinstance(reader, Capability):
            reader.on_post(post.data)
        else:
            self._posted[post.vehicle, post.name] = post.data

    def _on_event(self, happening: Happening) -> None:
        if happening.event["action"] == "kill":
            for vehicle in happening.event["vehicles"]:
                self._at(happening.time_ns, vehicle, self._end, vehicle, "killed")
