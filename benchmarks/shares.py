"""Where a run's time goes, from timers around each component: the profile of each missed target."""

import tempfile
import time
from collections import Counter

from measure import scenario

import skyshoal
from skyshoal.agents.host import AgentHost
from skyshoal.agents.loop import VirtualLoop
from skyshoal.components.driver import NetworkDriver
from skyshoal.components.vehicles import VehicleRunner
from skyshoal.kernel.clock import Clock
from skyshoal.record.recorder import Recorder

WORKLOADS = [("flock", 10, 80), ("chain", 100, 80), ("flock", 5000, 10)]
WORKLOADS += [("array_flock", 100, 80), ("array_flock", 10_000, 10)]
COMPONENTS = (AgentHost, VehicleRunner, Recorder)
spent = Counter()


def timed(cls, name):
    method = getattr(cls, name)

    def wrapper(*arguments):
        started = time.perf_counter()
        result = method(*arguments)
        spent[cls] += time.perf_counter() - started
        return result

    setattr(cls, name, wrapper)


def shares(agent, count, duration):
    with tempfile.TemporaryDirectory() as folder:
        skyshoal.run(scenario(agent, count, 0.3), out=f"{folder}/warm-up")
        spent.clear()
        started = time.perf_counter()
        skyshoal.run(scenario(agent, count, duration), out=f"{folder}/run")
        whole = time.perf_counter() - started
    parts = {
        "Agents' code, with their sends, timers and deliveries": spent[VirtualLoop],
        "The rest of the agents' host": spent[AgentHost]
        - spent[VirtualLoop]
        - spent[NetworkDriver],
        "Vehicles": spent[VehicleRunner],
        "The network, and filing its deliveries": spent[NetworkDriver],
        "The recorder": spent[Recorder],
        "The clock, the bus and the search for encounters": spent[Clock]
        - sum(spent[each] for each in COMPONENTS),
        "Reading the scenario, and writing the summary": whole - spent[Clock],
    }
    return {name: part / whole for name, part in parts.items()}


for component in COMPONENTS:
    timed(component, "serve")
for phase in ("start", "advance", "stop"):
    timed(Clock, phase)
timed(VirtualLoop, "run")
timed(NetworkDriver, "carry")
columns = [shares(*workload) for workload in WORKLOADS]
titles = [f"{agent.capitalize().replace('_', ' ')}, {count:,}" for agent, count, _ in WORKLOADS]
print(f"\n| Share of the time | {' | '.join(titles)} |\n|---|" + "---|" * len(titles))
for name in columns[0]:
    print(f"| {name} | " + " | ".join(f"{column[name]:.0%}" for column in columns) + " |")
