"""A host's networks: an outbox for each, and those that it runs itself.

A hop over the bus costs more than a simple network's work on a few packets. So a run's only host
drives such networks directly, with the same `NetworkDriver` that would otherwise be on the bus.
"""

from collections.abc import Callable
from functools import partial

from skyshoal.agents.loop import VirtualLoop
from skyshoal.agents.outbox import Outbox
from skyshoal.agents.typed import Kinds
from skyshoal.backend import Component, NetworkContext, packet_id
from skyshoal.components.driver import NetworkDriver
from skyshoal.components.layers import make_driver
from skyshoal.components.networks import network_title
from skyshoal.errors import BackendError, ScenarioError
from skyshoal.messages import NEVER, Ready, Send
from skyshoal.packets import Outcomes, Packets


class HostedNetworks:
    def __init__(
        self,
        host: Component,
        loop: VirtualLoop,
        kinds: Kinds,
        deliver: Callable[[Outcomes], None],
        polled: bool,
    ) -> None:
        """`polled` says that agents ask for their packets, and are never woken by one."""
        self.outboxes: dict[str, Outbox] = {}
        self.window_end = self.lookahead = 0
        """Of the grant that is being served. `loop.limit` may be nearer, for an inline network."""
        self._host, self._loop, self._kinds = host, loop, kinds
        self._resolution = host.context.plan.clock.resolution_ns
        self._packet_ids = [
            packet_id(vehicle, 0) for vehicle in range(len(host.context.plan.vehicles) + 1)
        ]
        self._on_bus: list[Outbox] = []
        self._inline: list[NetworkDriver] = []
        for name in host.role.networks:
            context = NetworkContext(host.context.run, f"network/{name}", name)
            context.notes, context.events = host.context.notes, host.context.events
            self._inline.append(driver := make_driver(context, deliver, host.publish))
            host.on(f"background/{context.name}", list[Send], driver.on_background)
        # Nobody waits for these, unless radios drain batteries, so their packets can pile up.
        costly = any(spec.shared.costs_energy for spec in host.context.plan.networks.values())
        self._prompt = [] if polled and not costly else self._inline

    def start(self) -> None:
        for driver in self._inline:
            try:
                ready = driver.start()
            except Exception as error:
                raise self.blame(driver, error) from None
            self._add(ready, driver.queue.ready, partial(self._expect_carry, driver))
            self._host.publish("ready", ready)

    def connect(self, ready: Ready) -> None:
        """For a network that has started on the bus."""
        if ready.name.removeprefix("network/") not in self.outboxes:
            self._on_bus.append(self._add(ready, Packets(), self.expect_reply))

    def expect_reply(self) -> None:
        """Ends the window where the first effect of something sent now could reach an agent."""
        earliest = self._loop.now + self.lookahead
        self.end_window(earliest + -earliest % self._resolution)

    def end_window(self, time_ns: int) -> None:
        if time_ns < self.window_end:
            self.window_end = time_ns
        if time_ns < self._loop.limit:
            self._loop.limit = time_ns

    def run_window(self, run_agents: Callable[[], None]) -> Exception | None:
        """Alternates between agents and inline networks. Returns a network's failure, which must
        not pass for an agent's."""
        loop, inline = self._loop, self._prompt
        while True:
            limit = self.window_end
            for driver in inline:
                if driver.due < limit:
                    limit = driver.due
            loop.limit = limit
            run_agents()
            if (limit := loop.limit) >= self.window_end:
                return None
            loop.owner = 0
            for driver in inline:
                if driver.due <= limit:
                    try:
                        driver.carry(limit)
                    except Exception as error:
                        return self.blame(driver, error)

    def due(self) -> int:
        due = NEVER
        for driver in self._prompt:
            if driver.due < due:
                due = driver.due
        return due

    def flush(self) -> None:
        """At the end of a window."""
        for outbox in self._on_bus:
            if outbox.packets.rows:
                packets = outbox.packets.take()
                self._host.publish(f"sends/{outbox.component}", packets, packets.span()[0])

    def send_later(self, network: str, packets: Packets, span: tuple[int, int]) -> None:
        """For a whole batch, whose packets are sent within `span`, which may lie after now."""
        for driver in self._inline:
            if driver.context.ledger.network == network:
                driver.add(packets, span)
                if self._prompt:
                    self._loop.limit = min(self._loop.limit, driver.due)
                return
        self.outboxes[network].packets.extend(packets)
        self.expect_reply()

    def catch_up(self) -> None:
        """Has the networks that were left waiting decide all that can have arrived by now."""
        for driver in self._inline:
            if driver.due <= self._loop.now:
                self.tell(lambda driver: driver.carry(self._loop.now))

    def tell(self, hand_over: Callable[[NetworkDriver], None]) -> None:
        """Passes a frame on to each inline network."""
        failure = None
        for driver in self._inline:
            try:
                hand_over(driver)
            except Exception as error:
                failure = failure or self.blame(driver, error)
        if failure:
            raise failure

    def close(self) -> None:
        for driver in self._inline:
            driver.context.status = self._host.context.status
            driver.close()

    def blame(self, driver: NetworkDriver, error: Exception) -> Exception:
        driver.running = False
        failure = self._host.explain(error)
        title = network_title(driver.context.plan.networks[driver.context.ledger.network])
        return (ScenarioError if failure.bad_input else BackendError)(f"{title}: {failure.text}")

    def _add(self, ready: Ready, packets: Packets, on_first: Callable[[], None]) -> Outbox:
        outbox = Outbox(ready, packets, on_first, self._loop, self._kinds, self._packet_ids)
        self.outboxes[outbox.network] = outbox
        return outbox

    def _expect_carry(self, driver: NetworkDriver) -> None:
        loop = self._loop
        due = loop.now + driver.lookahead
        due += -due % self._resolution
        if due < driver.due:
            driver.due = due
            if due < loop.limit:
                loop.limit = due
