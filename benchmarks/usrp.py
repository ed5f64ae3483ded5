"""The GNU Radio modem in simulated air: latency, and real time with four radios.

With `--plot FILE` it draws packet error against SNR instead, which does not depend on load.
"""

import asyncio
import os
import statistics
import struct
import sys
import tempfile
import time
from typing import Any

from measure import row

import skyshoal
from skyshoal import Node, Result, Scenario
from skyshoal_common.pathloss import reach
from skyshoal_net_usrp.install import check_gnuradio
from skyshoal_net_usrp.settings import UsrpSettings

SECONDS = 20
STAMP = struct.Struct("<d66x")


async def chatter(me: Node) -> list[float]:
    """Broadcasts 74 bytes at 10 Hz. Returns the wall seconds from each `send` to its callback."""
    latencies: list[float] = []
    me.on_packet(lambda packet: latencies.append(time.monotonic() - STAMP.unpack(packet.data)[0]))
    timer = me.every(0.1, lambda: me.broadcast(STAMP.pack(time.monotonic())))
    await asyncio.sleep(SECONDS)
    timer.cancel()
    await asyncio.sleep(0.3)
    return latencies


async def beacon(me: Node, size: int, count: int) -> int:
    heard: list[object] = []
    me.on_packet(heard.append)
    for number in range(count + 2):
        if me.id == 1 and number < count:
            me.broadcast(me.rng.randbytes(size))
        await asyncio.sleep(0.2)
    return len(heard)


def run(network: dict[str, Any], **vehicles: Any) -> Result:
    scenario = Scenario(
        networks={"sdr": {"backend": "usrp", **network}},
        vehicles=[{"backend": "static", **vehicles}],
    )
    with tempfile.TemporaryDirectory() as folder:
        return skyshoal.run(scenario, out=folder)


def measure(radios: int) -> tuple[float, float, float, str]:
    """Median latency in ms, the 99th percentile of lag, cores used, and the packets' count."""
    before = sum(os.times()[:4])
    result = run({}, agent=chatter, count=radios)
    cores = (sum(os.times()[:4]) - before) / result.sim_time
    median = 1000 * statistics.median(each for some in result.results.values() for each in some)
    net = result.networks["sdr"]
    delivered = f"{net['delivered']:,} of {net['attempts']:,} delivered"
    return median, result.summary["lag"]["p99"], cores, delivered


def benchmark() -> None:
    method = f"74-byte broadcasts at 10 Hz from each for {SECONDS} s, in simulated air"
    median, _, cores, delivered = measure(2)
    row(
        f"usrp: two radios, {method}; wall time from `send` to the callback",
        "median under 15 ms",
        f"{median:.1f} ms, of which 7.9 ms is on the air; {delivered}; {cores:.2f} cores",
        median < 15,
    )
    median, lag, cores, delivered = measure(4)
    row(
        f"usrp: four radios, {method}",
        "real time on 2 cores (99% of lag under 50 ms)",
        f"lag {1000 * lag:.1f} ms; {cores:.2f} cores; median latency {median:.1f} ms; {delivered}",
        lag < 0.05,
    )


def plot(file: str, count: int = 500) -> None:
    from matplotlib.figure import Figure

    settings, snrs = UsrpSettings(), [6, 7, 8, 9, 10, 11, 12, 13, 14, 16, 20]
    metres = [reach(-settings.noise_dbm - snr, settings.simulated_frequency) for snr in snrs]
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for size in (74, 1400):
        result = run(
            {"paced": False},
            agent=beacon,
            params={"size": size, "count": count},
            positions=[(float(east), 0, 10) for east in (0, *metres)],
        )
        errors = [1 - result.results[2 + index] / count for index in range(len(snrs))]
        print(size, "bytes:", {snr: round(each, 3) for snr, each in zip(snrs, errors, strict=True)})
        axes.plot(snrs, errors, marker="o", label=f"{size:,} bytes")
    axes.set(xlabel="SNR over 500 kS/s (dB)", ylabel="Packet error rate", xticks=snrs)
    axes.set_title(f"GMSK at 125 kbit/s, {count} packets a point")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(file, dpi=110)


if __name__ == "__main__":
    if not (finding := check_gnuradio()).ok:
        print(f"| usrp | | skipped: GNU Radio: {finding.detail} | |")
    elif sys.argv[1:2] == ["--plot"]:
        plot(sys.argv[2])
    else:
        benchmark()
