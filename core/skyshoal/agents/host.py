"""The component that runs agents: it turns frames into their events, and their acts into frames."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from skyshoal.agents.commands import CommandBuffer, Commander
from skyshoal.agents.node import Node
from skyshoal.agents.services import Services
from skyshoal.agents.supervisor import Supervisor
from skyshoal.agents.typed import Kinds
from skyshoal.backend import Component, Role, RunInfo, Stage
from skyshoal.errors import CommandError, ScenarioError
from skyshoal.hooks import resolve
from skyshoal.messages import (
    NEVER,
    SECOND,
    Answer,
    Extra,
    Outcomes,
    Readings,
    Ready,
    Report,
    StateBatch,
    Stop,
    TimedEvent,
    round_up,
)
from skyshoal.scenario.agents import AgentLoader

_LONGEST_PHASE_NS = SECOND // 10


class AgentHost(Component):
    """Hosts `Node` agents. For another form of agent, override `launch`."""

    stage = Stage.AGENTS

    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        self.plan = run.plan
        self._loader = AgentLoader(run.plan, run.plan.registry, run.folder)
        modules = self._loader.modules
        self.supervisor = Supervisor(self.context, role.vehicles, self._release, modules)
        self.supervisor.skip_command = self._skip_command
        self.loop = self.supervisor.loop
        services = self.services = Services(self, self.loop, Kinds(modules))
        self.nodes: dict[int, Node] = {}
        self._networks, self._commands = services.networks, services.commands
        deliveries = services.deliveries
        self._run_agents = partial(
            self.loop.run, deliveries.slots, deliveries.times, services.handlers
        )
        self._network_failure: Exception | None = None
        self.on("ready", Ready, self._on_ready)
        self.on("states", StateBatch, self._on_states)
        self.on("record", int, self._on_record)
        self.on("caller", int, self._on_caller)
        self.on("readings", Readings, services.readings.update)
        self.on("outcomes", Outcomes, deliveries.add)
        self.on("answers", list[Answer], self._on_answers)
        self.on("posts", list[Extra], self._on_posts)
        self.on("event", TimedEvent, self._on_event)

    @classmethod
    def roles(cls, kind: str, run: RunInfo) -> list[Role]:
        """One for each machine that the scenario names for agents of this form."""
        by_host: dict[str | None, list[int]] = {}
        for vehicle in map(run.plan.vehicle, sorted(run.local)):
            if run.plan.forms[vehicle.group] == kind:
                by_host.setdefault(vehicle.agent_host, []).append(vehicle.id)
        return [
            Role(kind, cls.stage, f"agents/{ids[0]}", "", tuple(ids), host)
            for host, ids in by_host.items()
        ]

    def start(self) -> Ready:
        self._networks.start()
        self.supervisor.start()
        for spec in {spec.group: spec for spec in self.plan.vehicles}.values():
            # Agents hosted elsewhere are loaded too, for the message classes that they define.
            with contextlib.suppress(ScenarioError):
                self._loader.load(spec)
        for vehicle in map(self.services.deliveries.ids.__getitem__, self.role.vehicles):
            agent = self._loader.load(self.plan.vehicle(vehicle))
            node = self.nodes[vehicle] = Node(self.services, vehicle)
            self.supervisor.call_at(self._phase(vehicle), vehicle, self.launch, node, agent)
            for key in self.plan.vehicle(vehicle).keys:
                if task := resolve(self.plan.registry.group_keys[key].task):
                    self.supervisor.call_at(self._phase(vehicle), vehicle, self._assist, node, task)
        self._tell_due()
        return Ready(self.context.name, wall_clock=self._loader.any_on_wall_clock)

    def launch(self, node: Node, agent: Callable[[Any], Any]) -> None:
        """Starts one vehicle's agent, which is a function of its first argument alone."""
        self.supervisor.launch(node.id, agent, node)

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        networks = self._networks
        networks.window_end, networks.lookahead = until_ns, lookahead_ns
        try:
            self.supervisor.guarded(self._run_window)
        finally:
            self._send_off()
        if self._network_failure:
            raise self._network_failure
        self._tell_due()
        return networks.window_end

    def stop(self, stop: Stop) -> None:
        waiting, entries = self.supervisor.waiting(), self.supervisor.entries
        self.loop.now = max(self.loop.now, stop.time_ns)
        try:
            self._networks.tell(lambda driver: driver.stop(stop))
            if stop.status != "failed":
                self.supervisor.end_all()
        finally:
            for vehicle, node in self.nodes.items():
                if node._inbox.overflow:
                    entries[vehicle]["inbox_overflow"] = node._inbox.overflow
            self.publish("report", Report(vehicles=entries, waiting=waiting))

    def close(self) -> None:
        try:
            self.supervisor.close()
        finally:
            self._networks.close()

    # The window.

    def _run_window(self) -> None:
        self._network_failure = self._networks.run_window(self._run_agents)

    def _send_off(self) -> None:
        """Publishes what agents have sent, posted and commanded."""
        self._networks.flush()
        if posts := self.services.posts.outgoing:
            for component, (wake_ns, extras) in posts.items():
                self.publish(f"extras/{component}", extras, wake_ns)
            posts.clear()
        if filled := self._commands.filled:
            # Held until the simulator's step, so that only each vehicle's last one travels.
            upto = NEVER if self.supervisor.finished else self._networks.window_end
            for buffer in [buffer for buffer in filled if buffer.due_ns <= upto]:
                due_ns = buffer.due_ns
                self.publish(f"commands/{buffer.simulator}", buffer.take(), due_ns)
                filled.remove(buffer)

    def _tell_due(self) -> None:
        delivery = self.services.deliveries.times[0]
        self.due = min(self.loop.next_timer_ns(), delivery, self._networks.due())
        for buffer in self._commands.filled:
            if buffer.due_ns <= self.due:
                self.due = buffer.due_ns - 1
        self.busy = self._commands.awaited > 0
        self.finished = self.supervisor.finished

    # Agents' lives.

    def _phase(self, vehicle: int) -> int:
        """Real vehicles never share a clock tick, and radios that did would all collide."""
        return self.context.seed("phase", vehicle) % _LONGEST_PHASE_NS

    def _assist(self, node: Node, task: Callable[..., Any]) -> None:
        self.loop.adopt(task(node, self.plan))

    def _release(self, vehicle: int, why: str) -> None:
        if (node := self.nodes.get(vehicle)) is None:  # the start was interrupted
            return
        node._inbox.close()
        if why:
            node._commander.disable(why)
        node._commander.hold()
        if self.supervisor.finished:
            self._networks.end_window(self.loop.now + 1)

    def _skip_command(self, vehicle: int) -> bool:
        return self.services.commanders[vehicle].skip()

    # Frames.

    def _on_ready(self, ready: Ready) -> None:
        if ready.name.startswith("network/"):
            self._networks.connect(ready)
        buffer = CommandBuffer(ready)
        for row, (vehicle, can) in enumerate(ready.abilities):
            if vehicle in self.supervisor.entries:
                commander = Commander(self._commands, vehicle, can, buffer, row)
                self.services.commanders[vehicle] = commander

    def _on_states(self, batch: StateBatch) -> None:
        self._networks.tell(lambda driver: driver.on_states(batch))
        self.services.update(batch)

    def _on_record(self, now_ns: int) -> None:
        self._networks.tell(lambda driver: driver.on_record(now_ns))
        self._tell_due()  # no step follows, and the mail before this may have brought packets

    def _on_caller(self, now_ns: int) -> None:
        """A session's caller is about to use the nodes, or just has."""
        self.loop.now = max(self.loop.now, now_ns)
        self.supervisor.guarded(self.loop.drain)
        self._send_off()
        self._tell_due()

    def _on_answers(self, answers: list[Answer]) -> None:
        for answer in answers:
            phase = self._phase(answer.vehicle) if answer.verdict == "done" else 0
            self.supervisor.call_at(answer.time_ns + phase, answer.vehicle, self._answered, answer)

    def _answered(self, answer: Answer) -> None:
        commander = self.services.commanders[answer.vehicle]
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
            time_ns = round_up(post.time_ns, self.plan.clock.resolution_ns)
            self.supervisor.call_at(time_ns, post.vehicle, self.services.posts.hand_over, post)

    def _on_event(self, timed: TimedEvent) -> None:
        self._networks.tell(lambda driver: driver.on_event(timed))
        if timed.event["action"] == "kill":
            end, why = self.supervisor.end, timed.reason or "killed"
            for vehicle in timed.event["vehicles"]:
                self.supervisor.call_at(timed.time_ns, vehicle, end, vehicle, why)
