"""Whole-process times of the commands, and the lag of a paced run."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import row, skyshoal_run

COMMANDS = {"--help": 0.3, "run relay": 1, "check flock": None, "plugins": None, "doctor": None}

with tempfile.TemporaryDirectory() as folder:
    for words, limit in COMMANDS.items():
        times = []
        for _ in range(5):
            started = time.perf_counter()
            command = [Path(sys.executable).with_name("skyshoal"), *words.split()]
            subprocess.run(command, cwd=folder, capture_output=True, check=True)
            times.append(time.perf_counter() - started)
        took = statistics.median(times)
        target, met = (f"under {limit} s", took < limit) if limit else ("", None)
        row(f"`skyshoal {words}`, whole process, median of 5", target, f"{took:.2f} s", met)

seconds = float(sys.argv[1]) if sys.argv[1:] else 20
lag = skyshoal_run(agent="flock", count=100, duration=seconds, options={"speed": 1})["lag"]
row(
    f"Flock, 100, paced at 1x for {seconds:g} s: 99th-percentile lag, and lag at the end",
    "under 2 ms",
    f"{1000 * lag['p99']:.2f} ms, {1000 * lag['last']:.2f} ms",
    lag["p99"] < 0.002,
)
