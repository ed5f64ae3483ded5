"""`skyshoal acoustic-load`: both MACs under the same Poisson traffic, at rising load."""

import cmath
import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Annotated, Any, NamedTuple

import typer

from skyshoal import ScenarioError
from skyshoal.backend import SECOND, Send, SettingError, nanoseconds
from skyshoal_net_uwtrp.channel import Budget
from skyshoal_net_uwtrp.sea import AlohaSea, RingSea, Sea
from skyshoal_net_uwtrp.settings import MODEMS, AcousticSettings, RingSettings

LOADS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.5)
_MACS: dict[str, tuple[type[Sea[Any]], Any]] = {
    "uwtrp": (RingSea, RingSettings),
    "aloha": (AlohaSea, AcousticSettings),
}


class Sample(NamedTuple):
    """Load and throughput are payload bits, as parts of the bit rate."""

    mac: str
    load: float
    throughput: float
    delivered: float
    delay: float
    fairness: float


class _Tally:
    """Packet ids are the time of sending, then the source in the low byte."""

    def __init__(self) -> None:
        self.by_source: Counter[int] = Counter()
        self.delay_ns = 0

    def deliver(self, packet: int, receiver: int, time_ns: int, rssi_dbm: float) -> None:
        self.by_source[packet & 0xFF] += 1
        self.delay_ns += time_ns - (packet >> 8)

    def drop(
        self, packet: int, receiver: int, time_ns: int, reason: str, rssi_dbm: float
    ) -> None: ...

    def close(self, packet: int, time_ns: int, reason: str) -> None: ...


def jain(shares: Sequence[float]) -> float:
    return sum(shares) ** 2 / (len(shares) * sum(s * s for s in shares)) if any(shares) else 0.0


def measure(
    mac: str, load: float, count: int, radius: float, size: int, packets: int, modem: str, seed: int
) -> Sample:
    """Vehicles on a circle send to others chosen at random."""
    sea_class, settings_class = _MACS[mac]
    budget, tally, ids = Budget(settings_class(modem=modem)), _Tally(), range(1, count + 1)
    sea = sea_class(budget, ids, tally, seed)
    if size > sea.mtu:
        raise ScenarioError(f"--size: {size:,} bytes is over the MTU of {mac}, {sea.mtu:,} bytes")
    places = [cmath.rect(radius, cmath.tau * vehicle / count) for vehicle in ids]
    sea.channel.positions = [(place.real, place.imag, -50) for place in places]
    random, rate = Random(seed), load * budget.modem.bitrate / (8 * size)
    now = start = count * (2 * budget.longest_delay_ns + budget.airtime_ns(budget.modem.frame))
    for _ in range(packets):
        now += 1 + nanoseconds(random.expovariate(rate))
        source, destination = random.sample(ids, 2)
        sea.send(Send(now, source, now << 8 | source, destination, bytes(size)))
    delivered = tally.by_source.total()
    throughput = delivered * 8 * size / budget.modem.bitrate / ((now - start) / SECOND)
    delay = tally.delay_ns / SECOND / delivered if delivered else float("nan")
    fairness = jain([tally.by_source[vehicle] for vehicle in ids])
    return Sample(mac, load, throughput, delivered / packets, delay, fairness)


def acoustic_load(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For load.png and load.csv.")],
    count: Annotated[int, typer.Option(min=2, max=255, help="Vehicles.")] = 8,
    radius: Annotated[float, typer.Option(min=0, max=1e5, help="Of their circle.")] = 200,
    size: Annotated[int, typer.Option(min=1, help="Bytes in a payload.")] = 32,
    packets: Annotated[int, typer.Option(min=1, help="Offered at each load.")] = 3000,
    modem: Annotated[str, typer.Option(help=", ".join(MODEMS))] = "generic",
    seed: int = 0,
) -> None:
    """Plot throughput, delay and fairness against offered load, for uwtrp and aloha."""
    if modem not in MODEMS:
        raise ScenarioError(f"--modem: no modem {modem!r}. Choices: {', '.join(MODEMS)}.")
    if radius != radius:
        raise ScenarioError("--radius: must be a number of metres")
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise ScenarioError(f"--out: {out} is not empty. Name a new folder.")
        samples = [
            measure(mac, load, count, radius, size, packets, modem, seed)
            for mac in _MACS
            for load in LOADS
        ]
    except OSError as error:
        raise ScenarioError(f"--out: cannot use {out}: {error.strerror}") from None
    except SettingError as error:
        raise ScenarioError(f"--modem {modem}: its frame of {error}") from None
    with (out / "load.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Sample._fields, *samples])
    title = f"{count} vehicles on a circle of radius {radius:g} m, {size} B payloads, {modem} modem"
    _plot(samples, title, out / "load.png")
    print("".join(f"{name:>12}" for name in Sample._fields))
    for mac, *figures in samples:
        print(f"{mac:>12}" + "".join(f"{figure:12.3f}" for figure in figures))
    print(f"Wrote {out / 'load.png'} and {out / 'load.csv'}")


def _plot(samples: Sequence[Sample], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    figure.suptitle(title)
    panels = {
        "throughput": "Throughput (part of the bit rate)",
        "delay": "Mean delay of delivered packets (s)",
        "fairness": "Jain's fairness",
    }
    for axes, (field, label) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for mac, marker in zip(_MACS, "os", strict=True):
            values = [getattr(sample, field) for sample in samples if sample.mac == mac]
            axes.plot(LOADS, values, marker=marker, markersize=4, label=mac)
        axes.set(xlabel="Offered load (part of the bit rate)", ylabel=label)
        axes.grid(alpha=0.3)
    throughput, delay, fairness = figure.axes
    throughput.legend()
    if any(sample.delivered for sample in samples):
        delay.set_yscale("log")
    fairness.set_ylim(0, 1.05)
    figure.savefig(path, dpi=100)
