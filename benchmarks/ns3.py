"""Skyshoal on ns-3 against a stock ns-3 program with the same nodes, traffic and random streams.

Ours is the whole `skyshoal run` command: start-up, agents, the recording and the bridge.
"""

import asyncio
import math
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tomli_w
from measure import row

import skyshoal
from skyshoal_net_ns3 import build

PAYLOAD = 74
WORKLOADS = (
    # Name, nodes, the side of their square, seconds, and the most that our time may be of stock's.
    ("dense", 50, 30.0, 30, 1.3),
    ("sparse", 200, 40 * math.sqrt(200), 20, 1.0),
)


async def beacon(me: skyshoal.Node) -> None:
    me.on_packet(lambda packet: None)
    me.every(0.1, lambda: me.broadcast(bytes(PAYLOAD)))
    await asyncio.Event().wait()


def cpu_seconds(command: list[object], stdin: str = "") -> tuple[float, str]:
    """User and system time of a command and all that it starts, and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, stdout=subprocess.PIPE, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def compile_stock(folder: Path) -> Path:
    command = build.find().command(Path(__file__).with_name("ns3_stock.cc"))
    subprocess.run([*command, "-o", folder / "stock"], check=True)
    return folder / "stock"


def compare(
    stock: Path, folder: Path, nodes: int, side: float, seconds: float
) -> tuple[float, float, list[int], list[int]]:
    """Our CPU seconds and stock's, then the packets that each node received in each."""
    rng = random.Random(nodes)
    places = [[rng.uniform(0, side), rng.uniform(0, side), 10.0] for _ in range(nodes)]
    scenario = {
        "duration": seconds,
        "networks": {"air": {"backend": "ns3", "profile": "ub-anc", "host_latency": 0}},
        "vehicles": [{"backend": "static", "agent": f"{__file__}:beacon", "positions": places}],
    }
    file, out = folder / f"{nodes}.toml", folder / f"run-{nodes}"
    file.write_text(tomli_w.dumps(scenario))
    ours, _ = cpu_seconds([sys.executable, "-m", "skyshoal", "run", file, "--out", out])

    result = skyshoal.Result(out)
    sends, packets = result.table("sends"), result.table("packets")
    lines = [
        f"{x} {y} {z} {round(sends['sent_at'][sends['source'] == vehicle].min() * 1e9)}\n"
        for vehicle, (x, y, z) in enumerate(places, 1)
    ]
    command = [stock, result.networks["air"]["rng_run"], seconds, PAYLOAD]
    theirs, counts = cpu_seconds(command, "".join(lines))
    receivers = packets["receiver"][packets["outcome"] == "delivered"]
    received = np.bincount(receivers, minlength=nodes + 1)[1:].tolist()
    return ours, theirs, received, [int(count) for count in counts.split()]


def main() -> None:
    try:
        build.bridge()
    except skyshoal.BackendError as error:
        print(f"| ns-3 against a stock program | | skipped: {error} | |")
        return
    with tempfile.TemporaryDirectory() as scratch:
        stock = compile_stock(Path(scratch))
        for name, nodes, side, seconds, most in WORKLOADS:
            ours, theirs, received, expected = compare(stock, Path(scratch), nodes, side, seconds)
            same = received == expected
            deliveries = (
                f"the same {sum(received):,} deliveries, node by node"
                if same
                else f"{sum(received):,} deliveries against {sum(expected):,}"
            )
            row(
                f"ns-3, {nodes} {name} nodes in a {side:.0f} m square broadcasting {PAYLOAD} bytes "
                f"at 10 Hz for {seconds} s; CPU of all our processes, with start-up, against "
                "stock ns-3",
                f"at most {most:g}x its time, same deliveries",
                f"{ours / theirs:.2f}x ({ours:.1f} s against {theirs:.1f} s), {deliveries}",
                same and ours <= most * theirs,
            )


if __name__ == "__main__":
    main()
