"""`skyshoal plan`, whole process, on the reference maps and on a large field."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import row

MAPS = Path(__file__).parents[1] / "tests/planner/maps"


def plan(area, *options):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command = [sys.executable, "-m", "skyshoal", "plan", area, "--out", folder, *options]
        subprocess.run(command, check=True, capture_output=True)
        return json.loads(Path(folder, "plan.json").read_text()), time.perf_counter() - started


for name, most, seconds in [("a", 161.523 * 1.01, 5), ("b", 163.035 * 1.01, 5), ("c", 199.45, 15)]:
    made, took = plan(MAPS / f"{name}.txt")
    row(
        f"`plan`, map {name.upper()}, whole process",
        f"{most:.2f} kJ in {seconds} s",
        f"{made['cost']:.2f} kJ in {took:.1f} s",
        made["cost"] <= most and took < seconds,
    )

rng = random.Random(1)
with tempfile.NamedTemporaryFile("w") as field:
    print(
        *("".join(rng.choices(".#", (96, 4), k=52)) for _ in range(40)),
        sep="\n",
        file=field,
        flush=True,
    )
    made, took = plan(field.name, "--drones", "8")
spread = made["largest_cost"] * 8 / made["cost"] - 1
row(
    f"`plan`, {made['cells']:,} cells with scattered obstacles, 8 drones",
    "under 60 s",
    f"{took:.0f} s; the largest tour is {spread:.1%} over the mean",
    took < 60,
)
