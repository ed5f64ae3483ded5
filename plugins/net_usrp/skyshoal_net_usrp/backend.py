"""The network backend: hands packets to the worker, and takes its reports."""

import math
import time
from collections import deque
from typing import Any

import attrs

from skyshoal import ScenarioError
from skyshoal.backend import (
    BROADCAST,
    SECOND,
    Network,
    NetworkContext,
    Send,
    SettingError,
    nanoseconds,
    packet_count,
)
from skyshoal.scenario import NetworkSpec, Plan
from skyshoal_common.propagation import Propagation, check_propagation
from skyshoal_net_usrp.install import find_python
from skyshoal_net_usrp.outcomes import Outcomes
from skyshoal_net_usrp.process import WorkerProcess
from skyshoal_net_usrp.settings import UsrpSettings
from skyshoal_net_usrp.worker.setup import Setup

_POLL_NS = SECOND // 1000
_CHECK_EVERY_NS = SECOND // 4
_LAG_TO_REPORT = 0.25


class Usrp(Network[UsrpSettings]):
    can_be_real = True
    reproducible = False
    """GNU Radio's sums round differently from one processor, and one run, to the next."""

    def __init__(self, spec: NetworkSpec[UsrpSettings], context: NetworkContext) -> None:
        super().__init__(spec, context)
        self._local = [vehicle for vehicle in spec.members if vehicle in context.run.local]
        self._simulated = spec.settings.frontend == "sim"
        self.mtu, self.wall_clock = spec.settings.mtu, spec.settings.paced
        self.hardware = not self._simulated
        self._outcomes = Outcomes(context, spec.members, self._simulated)
        self._worker: WorkerProcess | None = None
        self._orders: list[list[Any]] = []
        self._levels: dict[int, list[float]] = {}
        self._due_ns: int | None = None
        self._asked_ns = 0
        self._unanswered: deque[float] = deque()
        self._lag = self._worst_lag = 0.0
        self._counts: dict[str, Any] = {}
        self.configure(spec)

    @classmethod
    def check(cls, spec: NetworkSpec[UsrpSettings], plan: Plan) -> None:
        settings = spec.settings
        check_propagation(spec, plan, settings.simulated_frequency, settings.exponent)
        for vehicle in settings.radios:
            if vehicle not in spec.members:
                raise SettingError(f"radios.{vehicle}", "is not a vehicle of this network")
        if settings.flowgraph and not settings.flowgraph.is_file():
            raise SettingError("flowgraph", f"there is no file {settings.flowgraph}")
        for vehicle in spec.members if settings.frontend == "uhd" else ():
            if settings.radio(vehicle).frequency is None:
                raise SettingError(
                    "frequency",
                    "real radios have no default. Give one, in Hz, that you may transmit on.",
                )
            if not settings.radio(vehicle).args.strip():
                raise SettingError(
                    f"radios.{vehicle}.args",
                    'must name this vehicle\'s USRP, as in "addr=192.168.10.2". '
                    "`uhd_find_devices` lists them.",
                )

    def start(self) -> None:
        if not self._local:
            return
        self._refuse_the_impossible()
        if self._simulated and self.wall_clock:
            self._propagation.warm_up()
        python = find_python(self.spec.settings.python)
        self._worker = WorkerProcess(python, self._setup(), self.context.folder())
        self._take([report for report in self._worker.start() if report[0] != "answer"])

    def configure(self, spec: NetworkSpec[UsrpSettings]) -> None:
        self.spec, settings = spec, spec.settings
        self._propagation = Propagation(
            settings, self.context.world, settings.simulated_frequency, settings.exponent
        )
        self._places = b""

    def send(self, packets: list[Send]) -> None:
        for packet in packets:
            if packet.destination == BROADCAST or packet.destination in self.spec.members:
                addresses = packet.source, packet.destination, packet_count(packet.id)
                self._order("send", packet.time_ns, *addresses, self._outcomes.add(packet).hex())
            else:
                self.ledger.close(packet.id, packet.time_ns)

    def set_radio(self, vehicle: int, on: bool) -> None:
        self._outcomes.set_radio(vehicle, on)
        if vehicle in self._local:
            self._order("switch", self.context.time_ns, vehicle, on)
            self.advance(self.context.time_ns)

    def advance(self, until_ns: int) -> int | None:
        if self._worker is None:
            return None
        if self._simulated:
            return self._simulate(self._worker, until_ns)
        return self._poll(self._worker, until_ns)

    def finish(self) -> dict[str, Any]:
        if self._worker is None:
            return {}
        now = self.context.time_ns / SECOND
        self._order("count", self.context.time_ns)
        while self._unanswered:
            self._poll(self._worker, self.context.time_ns)
            time.sleep(0.001)
        self._unanswered.append(time.monotonic())
        self._take(self._worker.ask(self._orders, now))
        self._outcomes.finish()
        return {
            "frontend": self.spec.settings.frontend,
            "radios": self._counts,
            "worker_lag": round(self._worst_lag, 4),
            **self._outcomes.counts,
        }

    def close(self) -> None:
        if self._worker:
            self._worker.stop()

    def _refuse_the_impossible(self) -> None:
        key, settings = f"networks.{self.spec.name}", self.spec.settings
        if self._simulated:
            if len(self._local) < len(self.spec.members):
                raise ScenarioError(
                    f"{key}.frontend: simulated air cannot reach vehicles on other machines. "
                    'Use "uhd", or the udp backend.'
                )
            return
        if self.context.run.unattended:
            raise ScenarioError(f'{key}: real radios cannot be swept. Use frontend = "sim".')
        owners: dict[str, int] = {}
        for vehicle in self._local:
            owner = owners.setdefault(settings.radio(vehicle).args, vehicle)
            if owner != vehicle:
                raise ScenarioError(
                    f"{key}.radios.{vehicle}.args: names the same USRP as vehicle {owner}'s. "
                    "Tell them apart by `addr` or `serial`."
                )

    def _setup(self) -> Setup:
        settings = self.spec.settings
        derived = {
            "network": self.spec.name,
            "seed": self.context.seed("usrp", self.spec.name),
            "flowgraph": str(settings.flowgraph.absolute()) if settings.flowgraph else "",
            "frequency": settings.simulated_frequency,
            "slot": settings.slot_time,
            "radios": [{"id": v, **attrs.asdict(settings.radio(v))} for v in self._local],
        }
        return Setup._make(
            derived[name] if name in derived else getattr(settings, name) for name in Setup._fields
        )

    def _order(self, name: str, time_ns: int, *arguments: object) -> None:
        self._orders.append([name, time_ns / SECOND, *arguments])

    def _simulate(self, worker: WorkerProcess, until_ns: int) -> int | None:
        """Waits for the worker, so that its slowness is the run's lag and never a lost packet."""
        check_ns = self._asked_ns + _CHECK_EVERY_NS if self.wall_clock else None
        wanted = [due for due in (self._due_ns, check_ns) if due is not None]
        if not self._orders and all(due > until_ns for due in wanted):
            return min(wanted, default=None)
        started = time.monotonic()
        orders, self._orders = [*self._changed_levels(), *self._orders], []
        self._take(worker.ask(orders, until_ns / SECOND))
        if self.wall_clock:
            caught_up = max(0, self._lag - (until_ns - self._asked_ns) / SECOND)
            self._note_lag(caught_up + time.monotonic() - started)
        self._asked_ns = until_ns
        if self._due_ns is not None:
            self._due_ns = max(self._due_ns, until_ns + 1)
        return self._simulate(worker, until_ns)

    def _changed_levels(self) -> list[list[Any]]:
        """Orders that bring the worker's received powers up to date with the positions."""
        settings, positions = self.spec.settings, self.context.states.position
        if (places := positions[self._local].tobytes()) == self._places:
            return []
        self._places, loss = places, self._propagation.matrix_db(self._local, positions)
        levels = {
            vehicle: (settings.radio(vehicle).power_dbm - row).tolist()
            for vehicle, row in zip(self._local, loss, strict=True)
        }
        known, self._levels = self._levels, levels
        return [["levels", 0, v, row] for v, row in levels.items() if row != known.get(v)]

    def _poll(self, worker: WorkerProcess, until_ns: int) -> int:
        """Never waits: real radios go on by themselves. A regular question times the worker."""
        now = time.monotonic()
        if until_ns >= self._asked_ns + _CHECK_EVERY_NS:
            self._asked_ns = until_ns
            self._order("answer", until_ns)
            self._unanswered.append(now)
        if self._orders:
            worker.tell(self._orders)
            self._orders = []
        self._take(worker.reports())
        if self._unanswered and now - self._unanswered[0] > self.spec.settings.patience:
            raise worker.stalled(self.spec.settings.patience)
        self._outcomes.expire()
        return until_ns + _POLL_NS

    def _take(self, reports: list[Any]) -> None:
        for name, when, *details in reports:
            # Real radios report by the machine's monotonic clock, which the run's is set by.
            time_ns = nanoseconds(when) - (0 if self._simulated else self.context.epoch_ns or 0)
            if name == "answer" and self._simulated:
                self._due_ns = None if details[0] is None else math.ceil(details[0] * SECOND)
            elif name == "answer":
                self._note_lag(when - self._unanswered.popleft())
            elif name == "counts":
                self._counts = details[0]
            elif name == "warning":
                self._warn(details[0])
            else:
                self._outcomes.take(name, max(0, time_ns), details)

    def _note_lag(self, lag: float) -> None:
        if lag > _LAG_TO_REPORT >= self._worst_lag:
            remedy = "No packet is lost by that, but the run is late" if self._simulated else ""
            self._warn(
                f"the GNU Radio worker fell {lag:.2f} s behind. {remedy or 'Packets may be lost'}. "
                "Free a core, send less, or put fewer vehicles on this network."
            )
        self._lag, self._worst_lag = lag, max(lag, self._worst_lag)

    def _warn(self, text: str) -> None:
        self.context.log(f"network {self.spec.name}: {text}", level="WARNING")
