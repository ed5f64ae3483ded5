"""Runs the benchmarks one at a time and prints a Markdown table: `run.py [NAME ...]`."""

import subprocess
import sys
from pathlib import Path

NAMES = [
    *("swarm", "arrays", "styles", "commands", "wifi", "routing", "world"),
    *("ns3", "ardupilot", "px4", "underwater", "usrp", "emane"),
    *("link_simulator", "viewer", "sweep", "planner", "learning", "shares"),
]

print("| Workload and method | Target | Measured | |\n|---|---|---|---|", flush=True)
scripts = [Path(__file__).with_name(f"{name}.py") for name in sys.argv[1:] or NAMES]
sys.exit(any([subprocess.call([sys.executable, script]) for script in scripts]))  # noqa: C419
