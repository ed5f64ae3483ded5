"""The component that runs agents: it turns frames into their events, and their acts into frames."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from skyshoal.agents.commands import CommandBuffer, Commander
from skyshoal.agents.deliveries import Deliveries
from skyshoal.agents.networks import HostedNetworks
from skyshoal.agents.node import Node
from skyshoal.agents.services import Services
from skyshoal.agents.supervisor import Supervisor
from skyshoal.agents.typed import Kinds
from skyshoal.backend import Component, Role, RunInfo, Stage
from skyshoal.errors import CommandError, ScenarioError
from skyshoal.messages import (
    NEVER,
    Answer,
    Extra,
    Readings,
    Ready,
    Report,
    StateBatch,
    Stop,
    TimedEvent,
    round_up,
)
from skyshoal.packets import Outcomes
from skyshoal.scenario.agents import AgentLoader


class AgentHost(Component):
    """Hosts `Node` agents. Another form of agent overrides the methods under that heading."""

    stage = Stage.AGENTS
    polls_for_packets = False
    """True if agents ask for their packets, and are never woken by one."""
    drives_groups = False
    """True if one agent drives a whole group, which must then stay in one process."""

    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        self.plan = run.plan
        self._loader = AgentLoader(run.plan, run.plan.registry, run.folder)
        modules = self._loader.modules
        self.supervisor = Supervisor(self.context, self.owners(), self._release, modules)
        self.supervisor.skip_command = self.skip_command
        loop = self.loop = self.supervisor.loop
        kinds, self._hosted = Kinds(modules), frozenset(role.vehicles)
        deliveries = self._deliveries = Deliveries(self.context, kinds, self._hosted)
        # The plain form is spared a call for each batch.
        deliver = deliveries.add if type(self).deliver is AgentHost.deliver else self.deliver
        self._networks = HostedNetworks(self, loop, kinds, deliver, self.polls_for_packets)
        services = self.services = Services(self, loop, self._networks, deliveries.ids[1:])
        self.handles: dict[int, Any] = {}
        """By owner: what its agent gets as its first argument."""
        self._commands = services.commands
        self._run_agents = partial(loop.run, deliveries.slots, deliveries.times, services.handlers)
        self._network_failure: Exception | None = None
        self.on("ready", Ready, self._on_ready)
        self.on("states", StateBatch, self.on_states)
        self.on("record", int, self._on_record)
        self.on("caller", int, self._on_caller)
        self.on("readings", Readings, services.readings.update)
        self.on("outcomes", Outcomes, deliver)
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
            Role(
                kind,
                cls.stage,
                f"agents/{ids[0]}",
                "",
                tuple(ids),
                host,
                divisible=not cls.drives_groups,
            )
            for host, ids in by_host.items()
        ]

    def start(self) -> Ready:
        self._networks.start()
        self.supervisor.start()
        for spec in {spec.group: spec for spec in self.plan.vehicles}.values():
            # Agents hosted elsewhere are loaded too, for the message classes that they define.
            with contextlib.suppress(ScenarioError):
                self._loader.load(spec)
        for owner in map(self._deliveries.ids.__getitem__, self.owners()):
            self.prepare(owner, self._loader.load(self.plan.vehicle(owner)))
        self._tell_due()
        return Ready(self.context.name, wall_clock=self._loader.any_on_wall_clock)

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
        waiting = self.supervisor.waiting()
        self.loop.now = max(self.loop.now, stop.time_ns)
        try:
            self._networks.tell(lambda driver: driver.stop(stop))
            if stop.status != "failed":
                self.supervisor.end_all()
        finally:
            self.publish("report", Report(vehicles=self.entries(), waiting=waiting))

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
        delivery = self._deliveries.times[0]
        self.due = min(self.loop.next_timer_ns(), delivery, self._networks.due())
        for buffer in self._commands.filled:
            if buffer.due_ns <= self.due:
                self.due = buffer.due_ns - 1
        self.busy = self._commands.awaited > 0
        self.finished = self.supervisor.finished

    def _release(self, owner: int, why: str) -> None:
        if owner in self.handles:  # or else the start was interrupted
            if why:
                self.services.commanders[owner].disable(why)
            self.release(owner)
        if self.supervisor.finished:
            self._networks.end_window(self.loop.now + 1)

    # The form of agent.

    def owners(self) -> Sequence[int]:
        """The vehicles under whose ids agents run."""
        return self.role.vehicles

    def owner_of(self, vehicle: int) -> int:
        return vehicle

    def prepare(self, owner: int, agent: Callable[[Any], Any]) -> None:
        """Makes an agent's handle, and arranges for it to start."""
        node = self.handles[owner] = Node(self.services, owner)
        phase_ns = self.services.phase_ns(owner)
        self.supervisor.call_at(phase_ns, owner, self.launch, node, agent)
        for task in self.plan.tasks(owner).values():
            self.supervisor.call_at(phase_ns, owner, self._assist, node, task)

    def launch(self, node: Node, agent: Callable[[Any], Any]) -> None:
        """Starts one vehicle's agent, which is a function of its first argument alone."""
        self.supervisor.launch(node.id, agent, node)

    def deliver(self, outcomes: Outcomes) -> None:
        self._deliveries.add(outcomes)

    def on_states(self, batch: StateBatch) -> None:
        self._networks.tell(lambda driver: driver.on_states(batch))
        self.services.update(batch)

    def disable(self, vehicle: int, why: str) -> None:
        """The vehicle can obey nothing more."""
        commander = self.services.commanders[vehicle]
        commander.disable(why)
        commander.finish(commander.ticket, CommandError(why))

    def end(self, vehicle: int, why: str) -> None:
        """The vehicle was killed, or a person has taken it."""
        self.supervisor.end(vehicle, why)

    def release(self, owner: int) -> None:
        """Its agent has ended."""
        self.handles[owner]._inbox.close()
        self.services.commanders[owner].hold()

    def skip_command(self, owner: int) -> bool:
        return self.services.commanders[owner].skip()

    def entries(self) -> dict[int, dict[str, Any]]:
        """For the summary, by vehicle."""
        entries = self.supervisor.entries
        for vehicle, node in self.handles.items():
            if node._inbox.overflow:
                entries[vehicle]["inbox_overflow"] = node._inbox.overflow
        return entries

    def _assist(self, node: Node, task: Callable[..., Any]) -> None:
        self.loop.adopt(task(node, self.plan))

    # Frames.

    def _on_ready(self, ready: Ready) -> None:
        if ready.name.startswith("network/"):
            self._networks.connect(ready)
        buffer = CommandBuffer(ready)
        for row, (vehicle, can) in enumerate(ready.abilities):
            if vehicle in self._hosted:
                commander = Commander(self._commands, vehicle, can, buffer, row)
                self.services.commanders[vehicle] = commander

    def _on_record(self, now_ns: int) -> None:
        self._networks.tell(lambda driver: driver.on_record(now_ns))
        self._tell_due()  # no step follows, and the mail before this may have brought packets

    def _on_caller(self, now_ns: int) -> None:
        """A session's caller is about to use the nodes, or just has."""
        self.loop.now = max(self.loop.now, now_ns)
        if self.loop.ready:
            self.supervisor.guarded(self.loop.drain)
        self._send_off()
        self._tell_due()

    def _on_answers(self, answers: list[Answer]) -> None:
        for answer in answers:
            when, owner = answer.time_ns, self.owner_of(answer.vehicle)
            if answer.verdict == "done" and not self.drives_groups:
                when += self.services.phase_ns(answer.vehicle)
            self.supervisor.call_at(when, owner, self._answered, answer)

    def _answered(self, answer: Answer) -> None:
        commander = self.services.commanders[answer.vehicle]
        if answer.verdict == "done":
            commander.finish(answer.ticket)
        elif answer.verdict == "taken":
            self.end(answer.vehicle, answer.reason)
        elif answer.verdict == "disabled":
            self.disable(answer.vehicle, answer.reason)
        elif answer.ticket:
            commander.finish(answer.ticket, CommandError(answer.reason))
        else:
            raise CommandError(f"vehicle {answer.vehicle}: " * self.drives_groups + answer.reason)

    def _on_posts(self, posts: list[Extra]) -> None:
        for post in posts:
            time_ns = round_up(post.time_ns, self.plan.clock.resolution_ns)
            self.supervisor.call_at(time_ns, post.vehicle, self.services.posts.hand_over, post)

    def _on_event(self, timed: TimedEvent) -> None:
        self._networks.tell(lambda driver: driver.on_event(timed))
        if timed.event["action"] == "kill":
            why = timed.reason or "killed"
            for vehicle in timed.event["vehicles"]:
                self.supervisor.call_at(
                    timed.time_ns, self.owner_of(vehicle), self.end, vehicle, why
                )
