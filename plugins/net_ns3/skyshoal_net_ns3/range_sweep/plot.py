"""Plots reception against distance and signal strength: python plot.py RUN_FOLDER"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import skyshoal


def plot(folder: Path) -> Path:
    result = skyshoal.Result(folder)
    packets = result.table("packets")
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    by_distance, by_signal = figure.subplots(1, 2, sharey=True)
    for network, heard in result.results[2].items():
        ours = np.flatnonzero(packets["network"] == network)
        # A row a stop. A packet too weak for the radio to notice has no signal strength.
        rssi_dbm = packets["rssi_dbm"][ours[packets["sent_at"][ours].argsort()]]
        rssi_dbm = rssi_dbm.reshape(len(heard), -1)
        percent = 100 * np.array(heard) / rssi_dbm.shape[1]
        distance = np.hypot(5 * np.arange(1, len(heard) + 1), 5)
        by_distance.plot(distance, percent, marker=".", label=network)
        by_signal.plot(rssi_dbm.mean(axis=1), percent, marker=".")
    by_distance.set(xlabel="Distance (m)", ylabel="Packets received (%)")
    by_distance.legend(title="Network")
    by_signal.set(xlabel="Signal strength (dBm)", xlim=(-98, -82))
    figure.savefig(folder / "reception.png")
    return folder / "reception.png"


if __name__ == "__main__":
    print(plot(Path(sys.argv[1])))
