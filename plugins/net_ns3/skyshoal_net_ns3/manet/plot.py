"""Plots packets, traffic and delay: python plot.py RUN_FOLDER"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import skyshoal


def plot(folder: Path) -> Path:
    result = skyshoal.Result(folder)
    packets = result.table("packets")
    arrived = packets["outcome"] == "delivered"
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    timeline, traffic, delays = figure.subplots(1, 3)

    for label, times in (("sent", packets["sent_at"]), ("received", packets["time"][arrived])):
        timeline.plot(np.sort(times), np.arange(1, len(times) + 1), label=label)
    timeline.set(xlabel="Time (s)", ylabel="Packets")
    timeline.legend()

    vehicles = result.networks["air"]["traffic"]
    for shift, kind in ((-0.2, "data"), (0.2, "overhead")):
        kilobytes = [totals[f"{kind}_bytes"] / 1000 for totals in vehicles.values()]
        traffic.bar([int(vehicle) + shift for vehicle in vehicles], kilobytes, 0.4, label=kind)
    traffic.set(xlabel="Vehicle", ylabel="Transmitted (kB)")
    traffic.margins(y=0.25)
    traffic.legend(ncols=2)

    # A lost packet has an infinite delay, so the curve ends at the share that was delivered.
    delay_ms = 1000 * np.sort((packets["time"] - packets["sent_at"])[arrived])
    delays.step(delay_ms, np.arange(1, len(delay_ms) + 1) / len(arrived), where="post")
    delays.set(xlabel="Delay (ms)", xscale="log", xlim=(1, max(1000, delay_ms.max(initial=0))))
    delays.set(ylabel="Share of packets sent", ylim=(0, 1))
    figure.savefig(folder / "manet.png")
    return folder / "manet.png"


if __name__ == "__main__":
    print(plot(Path(sys.argv[1])))
