"""What a PX4 costs in lockstep, beside stock PX4 on its own physics."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ardupilot import cpu_seconds, measure
from measure import row

from skyshoal.backend import Child

SWARM = 32
PEERS = 3
QUADROTOR_ON_OWN_PHYSICS = "10040"
STOCK_RATE = 250


def stock_cores(binary: Path, seconds: float) -> float:
    """The cores that stock PX4 needs to fly in real time, with all its links and its log."""
    path = f"{binary.parent}:{os.environ['PATH']}"
    environment = {"PATH": path, "PX4_SYS_AUTOSTART": QUADROTOR_ON_OWN_PHYSICS}
    # It listens on every interface, so each gets a network of its own.
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    with ExitStack() as cleanup:
        children = {}
        for instance in range(200, 200 + PEERS):
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            command = [*isolated, binary, "-d", "-i", instance, binary.parents[1] / "etc"]
            children[instance] = Child("PX4", command, folder / "out", cwd=folder, env=environment)
            cleanup.callback(children[instance].stop)

        def await_words(words: str) -> None:
            for child in children.values():
                child.wait_until(lambda log=child.log: words in log.read_text(), 120, words)

        def tell(instance: int, module: str, *words: str) -> str:
            command = [binary.with_name(f"px4-{module}"), "--instance", str(instance), *words]
            return subprocess.check_output(command, text=True)

        def simulated_seconds() -> float:
            """Of all together. On a busy machine their clocks fall behind the wall's."""
            counters = "".join(tell(instance, "perf") for instance in children)
            steps = re.findall(r"simulator_sih: cycle interval: (\d+) events", counters)
            return sum(map(int, steps)) / STOCK_RATE

        await_words("Ready for takeoff")
        for instance in children:
            tell(instance, "commander", "takeoff")
        await_words("Takeoff detected")
        began, before = simulated_seconds(), cpu_seconds()
        time.sleep(seconds)
        return (cpu_seconds() - before) / (simulated_seconds() - began)


def main() -> None:
    if not (binary := shutil.which("px4")):
        print("| PX4 in lockstep | | skipped: px4 is not on PATH | |")
        return
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    stock = stock_cores(Path(binary).resolve(), 3)
    speed, *cores = measure(SWARM, 3, backend="px4")
    row(
        f"{SWARM} PX4s flying in lockstep at the default 250 Hz, on 2 cores",
        "at least 1x real time",
        f"{speed:.2f}x; {1 / sum(cores):.0f} vehicles a core",
        speed >= 1,
    )
    for rate in (100, 50):
        speed, *cores = measure(SWARM // 2, 5, backend="px4", loop_rate=rate)
        row(
            f"{SWARM // 2} PX4s with `loop_rate = {rate}`, by CPU time of PX4 and Skyshoal, beside "
            f"that of {PEERS} stock PX4 processes alone, flying on their own physics",
            "at least 2x as many vehicles a core",
            f"{1 / sum(cores):.0f} against {1 / stock:.0f}: {stock / sum(cores):.1f}x; "
            f"the run goes at {speed:.1f}x real time; {cores[0] / sum(cores):.0%} is PX4's own",
            stock / sum(cores) >= 2,
        )


if __name__ == "__main__":
    main()
