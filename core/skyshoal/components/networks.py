"""The component that puts a network on the bus."""

from skyshoal.backend import Component, NetworkContext, Role, RunInfo, Stage
from skyshoal.components.layers import make_driver
from skyshoal.messages import (
    NEVER,
    Extra,
    Failure,
    Ready,
    Send,
    StateBatch,
    Stop,
    TimedEvent,
    round_up,
)
from skyshoal.packets import Outcomes, Packets
from skyshoal.scenario import NetworkSpec


def network_title(spec: NetworkSpec[object]) -> str:
    return f"network {spec.name!r} (backend {spec.backend.name!r})"


class NetworkRunner(Component):
    stage = Stage.NETWORKS
    context: NetworkContext

    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        self._resolution = run.plan.clock.resolution_ns
        self._driver = make_driver(self.context, self._deliver, self.publish)
        self._extras: list[Extra] = []
        self.on(f"sends/{role.name}", Packets, self._driver.queue.add)
        self.on(f"background/{role.name}", list[Send], self._driver.on_background)
        self.on(f"extras/{role.name}", list[Extra], self._extras.extend)
        self.on("record", int, self._on_record)
        self.on("states", StateBatch, self._on_states)
        self.on("event", TimedEvent, self._on_event)

    @classmethod
    def roles(cls, kind: str, run: RunInfo) -> list[Role]:
        return [
            Role(kind, cls.stage, f"network/{name}", network_title(spec), host=spec.host)
            for name, spec in run.plan.networks.items()
        ]

    def make_context(self, run: RunInfo) -> NetworkContext:
        return NetworkContext(run, self.role.name, self.role.name.removeprefix("network/"))

    def start(self) -> Ready:
        return self._driver.start()

    def step(self, until_ns: int, lookahead_ns: int) -> int:
        self._hand_over_extras()
        self._driver.carry(until_ns)
        return until_ns

    def stop(self, stop: Stop) -> None:
        if self._driver.running and stop.status != "failed":
            self._hand_over_extras()
        self._driver.stop(stop)

    def close(self) -> None:
        self._driver.close()

    def explain(self, error: Exception) -> Failure:
        self._driver.running = False
        return super().explain(error)

    def flush(self) -> None:
        driver, posts = self._driver, self.context.extras
        self.due, self.lookahead = driver.due, driver.lookahead
        may_post = driver.due != NEVER and driver.running and driver.network.capabilities
        in_flight = self.context.ledger.open or self.context.ledger.in_flight
        self.busy = bool(in_flight or may_post or driver.queue.first_ns != NEVER)
        if posts:
            first_ns = min(post.time_ns for post in posts)
            self.publish("posts", posts, round_up(first_ns, self._resolution))
            posts.clear()
        super().flush()

    def _deliver(self, outcomes: Outcomes) -> None:
        first_ns = outcomes.packets.span()[0] + outcomes.delay_ns
        self.publish("outcomes", outcomes, round_up(first_ns, self._resolution))

    def _hand_over_extras(self) -> None:
        if self._extras:
            for extra in sorted(self._extras, key=lambda extra: (extra.time_ns, extra.vehicle)):
                self._driver.on_extra(extra)
            self._extras.clear()

    def _on_record(self, now_ns: int) -> None:
        self._hand_over_extras()
        self._driver.on_record(now_ns)

    def _on_states(self, batch: StateBatch) -> None:
        self._hand_over_extras()
        self._driver.on_states(batch)

    def _on_event(self, timed: TimedEvent) -> None:
        self._hand_over_extras()
        self._driver.on_event(timed)
