"""What the kernel's benchmarks share: a fresh process for each measurement, and Markdown rows."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent


def row(workload, target, measured, met=None):
    verdict = "" if met is None else "met" if met else "**missed**"
    print(f"| {workload} | {target} | {measured} | {verdict} |", flush=True)


def in_process(script, **arguments):
    command = [sys.executable, HERE / script, json.dumps(arguments)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def skyshoal_run(**arguments):
    return in_process("measure.py", **arguments)


def scenario(agent, count, duration, network=None, networks=1, groups=1, vehicle=None, **params):
    from skyshoal import Scenario

    link = {"range": 100, "delay": 0.005, **(network or {})}
    side = int((count - 1) ** 0.5) + 1
    places = [[index % side * 30, index // side * 30, 20] for index in range(count)]
    share = count // groups
    file = "array_workloads.py" if agent.startswith("array") else "workloads.py"
    vehicles = [
        {
            "agent": f"{HERE / file}:{agent}",
            "positions": places[first : first + share],
            "params": params,
            **(vehicle or {}),
        }
        for first in range(0, count, share)
    ]
    links = {f"air{number}": link for number in range(networks)}
    return Scenario(seed=1, duration=duration, networks=links, vehicles=vehicles)


def _measure(options=None, **workload):
    """Everything that `skyshoal.run` does is timed, recording too. Imports are not."""
    import skyshoal

    with tempfile.TemporaryDirectory() as folder:
        skyshoal.run(scenario(**{**workload, "duration": 0.3}), out=f"{folder}/warm-up")
        cpu, wall = time.process_time(), time.perf_counter()
        result = skyshoal.run(scenario(**workload), out=f"{folder}/run", **options or {})
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
        size = (result.folder / "run.mcap").stat().st_size
    seconds = result.sim_time
    return {
        "cpu": cpu / seconds,
        "wall": wall / seconds,
        "deliveries": sum(net["delivered"] for net in result.networks.values()) / seconds,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "recorded": size / seconds,
        "lag": result.summary.get("lag"),
    }


if __name__ == "__main__":
    print(json.dumps(_measure(**json.loads(sys.argv[1]))))
