"""Routing at 1,000 vehicles against real time, and how `wifi` ranks routers beside `ns3`."""

import itertools
import sys
import tempfile
import time

from measure import row

import skyshoal
from skyshoal_net_ns3 import build

ROUTERS = ("oracle", "geographic", "flood", "carry")
TIE = 5.0
"""Points of delivery within which ns-3 is taken not to rank two routers."""
CASES = [
    # Vehicles, side of the square, m/s, pairs, packets a second, and radio keys.
    (20, 400, 5, 5, 2, {}),
    (20, 400, 15, 8, 30, {}),
    (30, 800, 0, 8, 4, {}),
    (30, 800, 10, 8, 16, {}),
    (30, 800, 25, 8, 40, {}),
    (40, 1400, 15, 8, 4, {}),
    (25, 700, 10, 6, 6, {"standard": "802.11b", "bitrate": 2e6}),
    (25, 700, 10, 6, 20, {"standard": "802.11b", "bitrate": 11e6}),
    (25, 700, 5, 8, 40, {"standard": "802.11a", "bitrate": 24e6}),
    (30, 600, 10, 6, 10, {"propagation": "log_distance", "exponent": 2.6, "range": 1e4}),
]


def scenario(count, side, speed, pairs, rate, network, duration, seed=0):
    box = [[0, 0, 30], [side, side, 30]]
    return skyshoal.Scenario(
        seed=seed,
        duration=duration,
        networks={"air": {"range": 250, **network}},
        vehicles=[{"count": count, "placement": {"box": box}, "mobility": {"speed": speed}}],
        flows=[{"pairs": pairs, "rate": rate, "size": 512, "start": 2, "stop": duration - 2}],
    )


def delivery(result):
    flow = result.summary["flows"][0]
    return 100 * flow["delivered"] / flow["sent"]


def at_scale():
    network, seconds = {"backend": "wifi", "routing": "geographic"}, 30
    skyshoal.run(scenario(1000, 3500, 10, 1, 1, network, 4), record=False)  # compiles
    began = time.process_time()
    with tempfile.TemporaryDirectory() as out:
        result = skyshoal.run(scenario(1000, 3500, 10, 50, 10, network, seconds), out=out)
    cpu = (time.process_time() - began) / seconds
    row(
        "`wifi`, 1,000 moving vehicles, `geographic`, 50 flows of 10 packets a second; "
        "CPU s a simulated second",
        "real time on one core",
        f"{cpu:.2f}; {delivery(result):.1f}% delivered",
        cpu <= 1,
    )


def rankings():
    try:
        build.bridge()
    except skyshoal.BackendError as error:
        row("Routers' ranks on `wifi` against `ns3`", "", f"skipped: {error}")
        return
    gaps, agreed = [], []
    for seed, (*shape, radio) in enumerate(CASES):
        shares = {}
        for backend, router in itertools.product(("wifi", "ns3"), ROUTERS):
            network = {"backend": backend, "routing": router, **radio}
            result = skyshoal.run(scenario(*shape, network, 12, seed), record=False)
            shares[backend, router] = delivery(result)
        both = [f"{r} {shares['wifi', r]:.1f}/{shares['ns3', r]:.1f}" for r in ROUTERS]
        print(*shape, radio, *both, file=sys.stderr, flush=True)
        gaps += [abs(shares["wifi", router] - shares["ns3", router]) for router in ROUTERS]
        agreed += [
            shares["wifi", better] > shares["wifi", worse]
            for better, worse in itertools.permutations(ROUTERS, 2)
            if shares["ns3", better] > shares["ns3", worse] + TIE
        ]
    row(
        f"Routers' ranks by delivery on `wifi` against `ns3`, {len(CASES)} scenarios",
        "the same order",
        f"{sum(agreed)} of the {len(agreed)} pairs that ns-3 puts over {TIE:g} points apart; "
        f"delivery differs by {sum(gaps) / len(gaps):.1f} points on average, "
        f"{max(gaps):.1f} at most",
        all(agreed),
    )


if __name__ == "__main__":
    at_scale()
    rankings()
