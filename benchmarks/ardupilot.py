"""What an ArduCopter costs in lockstep, beside stock SITL with its own physics."""

import asyncio
import os
import shutil
import tempfile
import time
from pathlib import Path

from measure import row

import skyshoal
from skyshoal import Node, Vec3

SWARM = 32
PEERS = 3


def cpu_seconds() -> float:
    """Of this process and its running children, all threads."""
    tasks = Path("/proc/self/task")
    children = [pid for path in tasks.glob("*/children") for pid in path.read_text().split()]
    threads = (path for pid in children for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def measure(count: int, seconds: float, **settings: object) -> tuple[float, float, float]:
    """In flight: the speed, and the cores that a vehicle needs in SITL and in Skyshoal."""
    marks = []

    def mark(me: Node) -> None:
        if me.id == 1:
            marks.append((me.time, time.monotonic(), cpu_seconds(), time.process_time()))

    async def agent(me: Node) -> None:
        await me.takeoff(1)
        me.steer(me.position + Vec3(100, 0, 5))
        mark(me)
        await asyncio.sleep(seconds)
        mark(me)
        assert me.velocity.norm() > 2

    group = {"agent": agent, "count": count, "backend": "ardupilot", **settings}
    with tempfile.TemporaryDirectory() as folder:
        skyshoal.run(skyshoal.Scenario(vehicles=[group]), out=folder)
    simulated, wall, sitl, ours = (after - before for before, after in zip(*marks, strict=True))
    return simulated / wall, sitl / simulated / count, ours / simulated / count


def main() -> None:
    if not shutil.which("arducopter"):
        print("| ArduCopter in lockstep | | skipped: arducopter is not on PATH | |")
        return
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    _, stock, _ = measure(PEERS, 3, physics="sitl")
    speed, *cores = measure(SWARM, 3)
    row(
        f"{SWARM} ArduCopters flying in lockstep at the default 400 Hz, on 2 cores",
        "at least 1x real time",
        f"{speed:.2f}x; {1 / sum(cores):.0f} vehicles a core",
        speed >= 1,
    )
    for rate in (100, 50):
        speed, *cores = measure(SWARM // 2, 8, loop_rate=rate)
        row(
            f"{SWARM // 2} with `loop_rate = {rate}`, by CPU time of SITL and Skyshoal, beside "
            f"that of {PEERS} stock SITL processes alone, flying on their own physics",
            "at least 2x as many vehicles a core",
            f"{1 / sum(cores):.0f} against {1 / stock:.0f}: {stock / sum(cores):.1f}x; "
            f"the run goes at {speed:.1f}x real time; {cores[0] / sum(cores):.0%} is SITL's own",
            stock / sum(cores) >= 2,
        )


if __name__ == "__main__":
    main()
