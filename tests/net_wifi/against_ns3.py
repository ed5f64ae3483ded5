"""Seeded scenarios that run on both `wifi` and `ns3`.

    python tests/net_wifi/against_ns3.py record     runs them on ns-3, into ns3_results.csv
    python tests/net_wifi/against_ns3.py compare    runs them on wifi, into docs/img/wifi-ns3.png

Seeds below 1,000 are for working on the model: add `--first 0 --file OTHER.csv`. The stored ones
must stay unseen while it is changed, or they prove nothing.
"""

import argparse
import asyncio
import csv
import math
import random
import tempfile
from pathlib import Path

import numpy as np

import skyshoal

RESULTS = Path(__file__).with_name("ns3_results.csv")
PLOT = Path(__file__).parents[2] / "docs/img/wifi-ns3.png"

_LAYOUTS = ("dense", "hidden by range", "hidden by loss")
_LOADS = ((0.03, 0.2), (0.2, 0.6), (0.6, 1.2), (1.2, 3.0))
"""The airtime offered within one vehicle's reach, as a share of all the time there is."""
_RADIOS = (
    *(("802.11b", rate) for rate in (1, 2, 11)),
    *(("802.11g", rate) for rate in (5.5, 6, 12, 24, 54)),
    *(("802.11a", rate) for rate in (6, 9, 18, 36)),
    *(("802.11n", rate) for rate in (6.5, 26, 65)),
)
_PACKETS = 4000


async def talker(me, rate, size, seconds, partners, side):
    if side:
        me.steer((me.rng.uniform(0, side), me.rng.uniform(0, side), 20), 15)
    while (wait := me.rng.expovariate(rate)) < seconds - me.time:
        await asyncio.sleep(wait)
        if partners:
            me.send(me.rng.choice(partners[me.id - 1]), bytes(size))
        else:
            me.broadcast(bytes(size))
    await asyncio.sleep(seconds + 0.6 - me.time)  # by when every queue has emptied


def draw(seed):
    """Each 24 seeds in a row cover every kind of traffic, layout and load. The rest is random."""
    rng = random.Random(seed)
    unicast, layout = seed % 2 == 1, _LAYOUTS[seed // 2 % 3]
    load = rng.uniform(*_LOADS[seed // 6 % 4])
    count, size, moving = rng.randint(8, 30), rng.choice((24, 200, 500, 1400)), rng.random() < 0.35
    standard, megabits = rng.choice(_RADIOS)
    network = {"standard": standard, "bitrate": megabits * 1e6}
    network["fading"] = rng.choice(("none", "none", "none", "none", "rayleigh", "nakagami"))
    if layout == "dense":
        side, reach = rng.uniform(20, 120), math.inf
    elif layout == "hidden by range":
        reach = network["range"] = rng.uniform(60, 150)
    elif standard == "802.11b":
        network["profile"], reach = "ub-anc", 60
    else:
        network["propagation"], reach = "log_distance", 50 if standard == "802.11a" else 85
    if layout != "dense":
        side = reach * math.sqrt(count) * rng.uniform(0.4, 0.6)
    places = np.array([(rng.uniform(0, side), rng.uniform(0, side), 20) for _ in range(count)])
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    airtime = 8 * (size + 64) / (megabits * 1e6) + (
        400e-6 if megabits in (1, 2, 5.5, 11) else 150e-6
    )
    rate = load / airtime / (distances < reach).sum(axis=1).mean()
    seconds = min(20, max(3 if moving else 1, _PACKETS / (rate * count)))
    nearest = (distances.argsort(axis=1)[:, 1:3] + 1).tolist()
    params = {"rate": float(rate), "size": size, "seconds": float(seconds), "side": side * moving}
    vehicles = {
        "backend": "multirotor" if moving else "static",
        "agent": f"{__file__}:talker",
        "positions": places.tolist(),
        "params": {**params, "partners": nearest if unicast else []},
    }
    traits = {
        "seed": seed,
        "traffic": "unicast" if unicast else "broadcast",
        "layout": layout,
        "load": round(load, 2),
        "radio": f"{standard} {megabits}",
        "vehicles": count,
        "bytes": size,
        "fading": network["fading"],
        "moving": int(moving),
    }
    return traits, network, vehicles


def measure(seed, backend, folder):
    """The share delivered, and the median delay in ms."""
    traits, network, vehicles = draw(seed)
    networks = {"air": {"backend": backend, **network}}
    scenario = skyshoal.Scenario(seed=seed, networks=networks, vehicles=[vehicles])
    result = skyshoal.run(scenario, out=Path(folder, f"{backend}-{seed}"))
    packets, possible = result.table("packets"), result.networks["air"]["sent"]
    delivered = packets["outcome"] == "delivered"
    if traits["traffic"] == "broadcast":
        # Counting those who hear only interference would shrink every difference.
        rssi = packets["rssi_dbm"]
        audible = rssi >= (-96 if "profile" in network else -82)
        aired = np.unique(packets["packet"][np.isfinite(rssi)])
        possible *= audible.sum() / len(aired)
    delays = (packets["time"] - packets["sent_at"])[delivered]
    return float(delivered.sum() / possible), float(np.median(delays) * 1e3)


def stored(file=RESULTS):
    with open(file, newline="") as lines:
        return list(csv.DictReader(lines))


def record(file, seeds, folder):
    with open(file, "w", newline="", buffering=1) as lines:
        table = csv.writer(lines, lineterminator="\n")
        table.writerow([*draw(0)[0], "delivery", "delay_ms"])
        for seed in seeds:
            delivery, delay_ms = measure(seed, "ns3", folder)
            table.writerow([*draw(seed)[0].values(), f"{delivery:.4f}", f"{delay_ms:.4g}"])


def compare(file, folder):
    rows = stored(file)
    theirs = np.array([(float(row["delivery"]), float(row["delay_ms"])) for row in rows])
    ours = np.array([measure(int(row["seed"]), "wifi", folder) for row in rows])
    points, percent = 100 * (ours - theirs)[:, 0], 100 * (ours / theirs - 1)[:, 1]
    for row, delivery, delay in zip(rows, points, percent, strict=True):
        print(*row.values(), f"{delivery:+.1f} points", f"{delay:+.0f}%", sep="\t")
    for name, errors, limit in (("points", abs(points), 5), ("%", abs(percent), 25)):
        print(
            f"{(errors <= limit).sum()} of {len(rows)} within {limit} {name}:",
            f"median {np.median(errors):.1f}, worst {errors.max():.1f}",
        )
    if file == RESULTS:
        plot(rows, theirs, ours)


def plot(rows, theirs, ours):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4.3), layout="constrained")
    delivery, delay = figure.subplots(1, 2)
    shares, delays = np.array([0, 1]), np.array([0.3, 1000])
    delivery.fill_between(
        shares, shares - 0.05, shares + 0.05, color="0.9", label="Within 5 points"
    )
    delay.fill_between(delays, delays * 0.75, delays * 1.25, color="0.9", label="Within 25%")
    for traffic, marker in (("broadcast", "o"), ("unicast", "^")):
        for with_n, colour in ((False, "tab:blue"), (True, "tab:orange")):
            chosen = [
                row["traffic"] == traffic and ("802.11n" in row["radio"]) == with_n for row in rows
            ]
            label = f"{traffic.capitalize()}, 802.11{'n' if with_n else 'a/b/g'}"
            for column, axes in enumerate((delivery, delay)):
                points = theirs[chosen, column], ours[chosen, column]
                axes.plot(*points, marker, color=colour, fillstyle="none", label=label)
    delivery.set(title="Share delivered", xlabel="ns3", ylabel="wifi")
    delay.set(title="Median delay, ms", xlabel="ns3", ylabel="wifi", xscale="log", yscale="log")
    delivery.legend(frameon=False)
    delay.legend(frameon=False)
    figure.savefig(PLOT, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=("record", "compare"))
    parser.add_argument("--file", type=Path, default=RESULTS)
    parser.add_argument("--first", type=int, default=1008)
    parser.add_argument("--count", type=int, default=48)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.action == "record":
            record(given.file, range(given.first, given.first + given.count), scratch)
        else:
            compare(given.file, scratch)
