"""Sweeps: the gain from a second core, and the cost of a run beyond the run itself."""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from measure import row

import skyshoal
from skyshoal_sweep import sweep

LONG_RUNS, SHORT_RUNS = 60, 100
SHORT = "duration=0.1"


def command_seconds(out: Path, *arguments: str) -> float:
    command = [sys.executable, "-m", "skyshoal", "sweep", "leader-follower", "-q", f"--out={out}"]
    start = time.perf_counter()
    subprocess.run([*command, *arguments], check=True)
    return time.perf_counter() - start


def speed_up(outs: Iterator[Path]) -> None:
    grid = "--vary=networks.air.loss=0,0.1,0.3", f"--seeds={LONG_RUNS // 3}"
    one, two = (command_seconds(next(outs), *grid, f"--jobs={jobs}") for jobs in (1, 2))
    row(
        f"Sweep of {LONG_RUNS} `leader-follower` runs, the whole command: `--jobs 2` against 1",
        "at least 1.8x",
        f"{one / two:.2f}x ({two:.1f} s against {one:.1f} s)",
        one / two >= 1.8,
    )


def overhead(outs: Iterator[Path]) -> None:
    skyshoal.run("leader-follower", out=next(outs), set=[SHORT])
    start = time.perf_counter()
    for seed in range(SHORT_RUNS):
        skyshoal.run("leader-follower", out=next(outs), set=[SHORT], seed=seed)
    loop = time.perf_counter() - start

    def report(how: str, seconds: float) -> None:
        extra, bare = ((each / SHORT_RUNS) * 1000 for each in (seconds - loop, loop))
        row(
            f"Overhead a run, {SHORT_RUNS} tiny runs {how}, less a plain loop of `skyshoal.run`",
            "under 50 ms",
            f"{extra:.1f} ms (the run itself takes {bare:.1f} ms)",
            extra < 50,
        )

    arguments = f"--set={SHORT}", f"--seeds={SHORT_RUNS}", "--jobs=1"
    report("on one core, with start-up and the page", command_seconds(next(outs), *arguments))
    if not find_spec("distributed"):
        print("Dask is not installed, so the cluster is not measured.", file=sys.stderr)
        return
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as dask:
        start = time.perf_counter()
        options = {"seeds": SHORT_RUNS, "set": [SHORT], "cluster": dask, "quiet": True}
        assert not sweep("leader-follower", out=next(outs), **options).failed
        report("on one Dask worker", time.perf_counter() - start)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        folders = (Path(folder, str(number)) for number in itertools.count())
        speed_up(folders)
        overhead(folders)
