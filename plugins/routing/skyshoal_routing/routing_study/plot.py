"""Plots a sweep of this scenario against load and speed: `python plot.py SWEEP [PICTURE]`."""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

ROUTER, RATE, SPEED = "networks.air.routing", "flows.0.rate", "vehicles.0.mobility.speed"
AXES = {RATE: "packets a second in each flow", SPEED: "speed (m/s)"}
PANELS = [
    # Metric, title, factor and scale.
    ("flows.0.delivery", "delivered (%)", 100, "linear"),
    ("flows.0.delay.mean", "mean delay (ms)", 1000, "log"),
    ("flows.0.hops.mean", "mean hops", 1, "linear"),
    ("air.routing.control_bytes", "control overhead (kB)", 0.001, "linear"),
    ("air.routing.relayed_bytes", "relayed (kB)", 0.001, "log"),
]


def plot(sweep: Path, picture: Path) -> None:
    """Each row of panels holds the other key at its middle value."""
    with (sweep / "means.csv").open(encoding="utf-8-sig", newline="") as file:
        means = [row for row in csv.DictReader(file) if row["mean"]]
    if missing := [key for key in (ROUTER, *AXES) if key not in means[0]]:
        sys.exit(f"The sweep must vary {missing[0]}. scenario.toml has the command.")
    routers = list(dict.fromkeys(row[ROUTER] for row in means))
    figure = Figure(figsize=(15, 6), layout="constrained")
    grid = figure.subplots(len(AXES), len(PANELS))
    for panels, varied, other in zip(grid, AXES, reversed(AXES), strict=True):
        values = sorted({row[other] for row in means}, key=float)
        held = values[len(values) // 2]
        for axes, (metric, title, factor, scale) in zip(panels, PANELS, strict=True):
            for router in routers:
                points = sorted(
                    (float(row[varied]), factor * float(row["mean"]))
                    for row in means
                    if (row["metric"], row[ROUTER], row[other]) == (metric, router, held)
                )
                axes.plot([x for x, _ in points], [y for _, y in points], "o-", label=router)
            axes.set(title=title, xlabel=AXES[varied], yscale=scale)
            axes.grid(alpha=0.3)
        panels[0].set_ylabel(f"at {held} m/s" if other == SPEED else f"at {held} packets a second")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=8)
    figure.savefig(picture, dpi=90)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    plot(folder, Path(sys.argv[2]) if len(sys.argv) > 2 else folder / "study.png")
