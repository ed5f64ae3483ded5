"""25 radios that broadcast at 10 Hz: what Skyshoal adds to the latency of EMANE alone."""

import asyncio
import shutil
import statistics
import struct
import tempfile
import time
from pathlib import Path

from measure import row

import skyshoal
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic
from skyshoal_net_emane import wire
from skyshoal_net_emane.emulator import Emulator
from skyshoal_net_emane.settings import EmaneSettings

RADIOS, PERIOD, SECONDS = 25, 0.1, 10
PLACES = [(index % 5 * 10, index // 5 * 10, 10) for index in range(RADIOS)]
BUSY_MS = 10
"""If EMANE alone takes longer, the difference of two runs is only noise."""
STAMPED = struct.Struct("q66x")


def bare(model, folder):
    """Latencies in ns from a plain loop's send to the moment that EMANE's datagram arrives."""
    emulator, latencies = Emulator(), []
    try:
        emulator.start(EmaneSettings(model=model), range(1, RADIOS + 1), folder)
        places = [(n, *to_geodetic(Origin(), *place)) for n, place in enumerate(PLACES, 1)]
        for _ in range(10):
            time.sleep(0.1)
            emulator.announce(wire.location_event(places))
        start = time.monotonic()
        for number in range(round(SECONDS / PERIOD) * RADIOS):
            source, data = number % RADIOS + 1, STAMPED.pack(time.time_ns()) + bytes(4)
            emulator.transmit(source, wire.pack_packet(source, wire.EVERYONE, data))
            time.sleep(max(0, start + (number + 1) * PERIOD / RADIOS - time.monotonic()))
            for _, raw, arrival_ns in emulator.receive():
                latencies.append(arrival_ns - STAMPED.unpack_from(wire.unpack_packet(raw)[2])[0])
    finally:
        emulator.close()
    return latencies


def through_skyshoal(model, folder):
    """Latencies in ns, by the wall clock, from an agent's `broadcast` to another's callback."""
    latencies = []

    async def chatter(me):
        me.on_packet(lambda p: latencies.append(time.time_ns() - STAMPED.unpack(p.data)[0]))
        # The same even spacing as in `bare`, so that both contend alike.
        await asyncio.sleep(0.2 + me.id * PERIOD / RADIOS - me.time)
        for _ in range(round(SECONDS / PERIOD)):
            me.broadcast(STAMPED.pack(time.time_ns()))
            await asyncio.sleep(PERIOD)

    scenario = skyshoal.Scenario(
        networks={"air": {"backend": "emane", "model": model}},
        vehicles=[{"agent": chatter, "positions": PLACES}],
    )
    return latencies, skyshoal.run(scenario, out=folder / "run")


def compare(model):
    with tempfile.TemporaryDirectory() as folder:
        alone = statistics.median(bare(model, Path(folder))) / 1e6
        latencies, result = through_skyshoal(model, Path(folder))
    ours, air, lag = (
        statistics.median(latencies) / 1e6,
        result.networks["air"],
        result.summary["lag"],
    )
    workload = f"EMANE {model}, {RADIOS} multirotors broadcasting 74 B at 10 Hz for {SECONDS} s"
    row(
        f"{workload}: median wall latency from agent to agent, less that of EMANE alone",
        "under 2 ms",
        f"{ours - alone:.2f} ms ({ours:.2f} against {alone:.2f})"
        + ("; void, the machine was busy" if alone > BUSY_MS else ""),
        ours - alone < 2 and alone <= BUSY_MS,
    )
    row(
        "The same run: lag behind the wall clock",
        "real time (p99 under 50 ms, no warning)",
        f"p99 {lag['p99'] * 1000:.1f} ms; {air['delivered'] / air['attempts']:.1%} delivered",
        lag["p99"] < 0.05 and not result.summary["warnings"],
    )


if __name__ == "__main__":
    if shutil.which("emane"):
        compare("rfpipe")
        compare("ieee80211abg")
    else:
        row("EMANE", "", "skipped: `emane` is not on PATH")
