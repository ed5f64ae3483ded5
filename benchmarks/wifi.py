"""`wifi` beside `ns3` on the same agents, as whole commands, and against real time."""

import json
import sys
import tempfile
from pathlib import Path

import tomli_w
from measure import HERE, row, skyshoal_run
from ns3 import cpu_seconds

import skyshoal
from skyshoal_net_ns3 import build

WORKLOADS = (
    # Vehicles, seconds, and how many times as fast as ns3 we must be.
    (100, 60, 5),
    (1000, 10, 15),
)


def whole_run(folder, backend, count, seconds):
    """CPU seconds of the command and all that it starts, and the packets delivered."""
    flock = {"agent": f"{HERE / 'workloads.py'}:flock", "spacing": 30, "position": [0, 0, 20]}
    scenario = {
        "duration": seconds,
        "networks": {"air": {"backend": backend, "range": 100}},
        "vehicles": [{"count": count, **flock}],
    }
    file, out = folder / "scenario.toml", folder / f"{backend}-{count}-{seconds}"
    file.write_text(tomli_w.dumps(scenario))
    cpu, _ = cpu_seconds([sys.executable, "-m", "skyshoal", "run", file, "--out", out])
    return cpu, json.loads((out / "summary.json").read_text())["networks"]["air"]["delivered"]


def beside_ns3(folder):
    try:
        build.bridge()
    except skyshoal.BackendError as error:
        row("`wifi` against `ns3`", "", f"skipped: {error}")
        return
    whole_run(folder, "wifi", 1000, 0.1)  # fills numba's cache, as the line above does the bridge's
    for count, seconds, least in WORKLOADS:
        ours, delivered = whole_run(folder, "wifi", count, seconds)
        theirs, expected = whole_run(folder, "ns3", count, seconds)
        row(
            f"`wifi` against `ns3`, flock of {count:,} for {seconds} s; the whole command's CPU",
            f"at least {least}x as fast",
            f"{theirs / ours:.1f}x ({ours:.1f} s against {theirs:.1f} s); "
            f"{delivered:,} deliveries against {expected:,}",
            theirs >= least * ours,
        )


def main():
    network = {"backend": "wifi", "delay": 0}
    cpu = skyshoal_run(agent="flock", count=1000, duration=10, network=network)["cpu"]
    row(
        "`wifi`, the flock of 1,000; CPU s a simulated second",
        "real time on one core",
        f"{cpu:.2f}",
        cpu <= 1,
    )
    with tempfile.TemporaryDirectory() as scratch:
        beside_ns3(Path(scratch))


if __name__ == "__main__":
    main()
