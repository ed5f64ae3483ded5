"""Figures of packets. A colour stands for one network of one run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter, StrMethodFormatter

from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.style import (
    Plate,
    add_legend,
    colour,
    line_key,
    mark_events,
    new_axes,
    short,
    whole_ticks,
)
from skyshoal_viewer.report.traffic import Traffic

Networks = Mapping[str, Traffic]

_MOST_BARS = 40
_WORST_LINKS = 12
_Z_95 = 1.96


class LossyLink(NamedTuple):
    drops: int
    attempts: int
    network: str
    source: int
    receiver: int
    """0 for broadcasts that were lost whole, such as those with nobody in reach."""
    reasons: dict[str, int]

    @property
    def name(self) -> str:
        return f"{self.source} → {self.receiver}" if self.receiver else f"{self.source} → all"


def labelled_networks(studies: Sequence[Study]) -> dict[str, Traffic]:
    """Those that carried anything, each under the shortest label that tells it apart."""
    networks: dict[str, Traffic] = {}
    for study in studies:
        for name, traffic in study.networks.items():
            parts = [study.label] * (len(studies) > 1)
            parts += [name] * (len(study.networks) > 1 or not parts)
            label = ": ".join(map(short, parts))
            if traffic.attempts or traffic.reported_bytes:
                networks[label + f" ({len(networks) + 1})" * (label in networks)] = traffic
    return networks


def worst_links(networks: Networks) -> list[LossyLink]:
    links = []
    for label, traffic in networks.items():
        if traffic.link_drops:
            drops: Any = sum(traffic.link_drops.values())
            drops = drops.tocoo()
            for index in np.argsort(-drops.data, kind="stable")[:_WORST_LINKS]:
                pair = int(drops.row[index]), int(drops.col[index])
                reasons = {why: int(n[pair]) for why, n in traffic.link_drops.items() if n[pair]}
                # Receiver 0 never gets anything, so as a link of its own it would lose 100%.
                tried = (
                    traffic.link_attempts[pair] if pair[1] else traffic.broadcast_attempts[pair[0]]
                )
                links.append(LossyLink(sum(reasons.values()), int(tried), label, *pair, reasons))
    return sorted(links, key=lambda link: -link.drops)[:_WORST_LINKS]


def network_plates(studies: Sequence[Study]) -> Iterator[Plate]:
    if networks := labelled_networks(studies):
        yield _packets_in_time(studies, networks)
        yield from _delivery(networks, "by_distance", "distance", "Distance (m)")
        yield from _delivery(networks, "by_rssi", "RSSI", "RSSI (dBm)")
        yield _delay(networks)
        yield _bytes(networks)
    if reasons := sorted({reason for traffic in networks.values() for reason in traffic.dropped}):
        yield _drops_by_reason(networks, reasons)
        yield _drops_by_link(networks, reasons)


def _keys(networks: Networks) -> dict[str, Artist]:
    return {label: line_key(colour(index)) for index, label in enumerate(networks)}


def _packets_in_time(studies: Sequence[Study], networks: Networks) -> Plate:
    figure, axes = new_axes("Time (s)", "Packets so far")
    dashes: dict[str, Any] = {"sent": (0, (3.5, 1.5)), "delivered": "-", "dropped": (0, (1, 1))}
    alone = dict(zip(dashes, ("#333333", colour(0), colour(1)), strict=True))
    ends = {t: study.result.sim_time for study in studies for t in study.networks.values()}
    for index, traffic in enumerate(networks.values()):
        for kind in ("delivered", "dropped", "sent"):
            counts = np.cumsum([0, *traffic.by_period[kind]])
            times = np.minimum(np.arange(len(counts)) * traffic.period, ends[traffic])
            shade = alone[kind] if len(networks) == 1 else colour(index)
            axes.plot(times, counts, color=shade, linestyle=dashes[kind])
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.margins(x=0)
    shades = alone if len(networks) == 1 else dict.fromkeys(dashes, "#333333")
    add_legend(figure, {k: Line2D([], [], color=shades[k], ls=dashes[k]) for k in dashes})
    keys = _keys(networks) if len(networks) > 1 else {}
    add_legend(figure, {**keys, **mark_events(axes, studies)}, below=True)
    caption = "A broadcast is sent once, and delivered or dropped once for each receiver."
    return Plate("packets", "Packets", caption, figure)


def _delivery(networks: Networks, field: str, quantity: str, label: str) -> Iterator[Plate]:
    curves = [getattr(traffic, field).curve() for traffic in networks.values()]
    if not any(len(values) for values, _, _ in curves):
        return
    figure, axes = new_axes(label, "Delivered")
    for index, (values, delivered, attempts) in enumerate(curves):
        # Wilson's interval, which still holds at 0% and 100%.
        widened = attempts + _Z_95**2
        middle = (delivered + _Z_95**2 / 2) / widened
        half = _Z_95 * np.sqrt(delivered * (1 - delivered / attempts) + _Z_95**2 / 4) / widened
        shade = colour(index)
        axes.vlines(values, middle - half, middle + half, color=shade, alpha=0.35, linewidth=0.7)
        axes.plot(values, delivered / attempts, "o-", color=shade)
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    keys = zip(_keys(networks).items(), curves, strict=True)
    add_legend(figure, dict(key for key, (values, _, _) in keys if len(values)))
    caption = "Share of attempts, with a 95% interval. " + (
        "A broadcast counts only the receivers that its network considered."
        if quantity == "distance"
        else "Only attempts whose signal strength is known."
    )
    yield Plate(f"delivery-{quantity.lower()}", f"Delivery against {quantity}", caption, figure)


def _delay(networks: Networks) -> Plate:
    curves = [traffic.delay_cdf() for traffic in networks.values()]
    delays = np.concatenate([each for each, _ in curves])
    longest = delays.max(initial=0)
    unit, scale = ("s", 1) if longest >= 1 else ("ms", 1000)
    figure, axes = new_axes(f"Delay ({unit})", "Delivered within this delay")
    low, high = 0.0, 1.25 * longest * scale or 1
    # Packets with no delay at all stand at the left edge of a logarithmic axis.
    shortest = delays[delays > 0].min(initial=longest)
    if longest > 30 * shortest:
        low, high = shortest * scale / 2, longest * scale * 2
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    for index, (values, shares) in enumerate(curves):
        steps = [low, *np.maximum(values * scale, low), high], [0, *shares, shares.max(initial=0)]
        axes.plot(*steps, drawstyle="steps-post", color=colour(index))
    axes.set(xlim=(low, high), ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, _keys(networks))
    caption = "A lost packet has infinite delay, so a curve ends at its delivery ratio."
    return Plate("delay-cdf", "Delay", caption, figure)


def _bytes(networks: Networks) -> Plate:
    figure, axes = new_axes("Vehicle", "Bytes sent")
    width, keys = 0.7 / len(networks), {}
    for index, (label, traffic) in enumerate(networks.items()):
        data, overhead = traffic.payload_bytes.copy(), np.zeros(len(traffic.payload_bytes))
        for vehicle, entry in traffic.reported_bytes.items():
            data[int(vehicle)], overhead[int(vehicle)] = (
                entry["data_bytes"],
                entry["overhead_bytes"],
            )
        ids = np.arange(len(data)) + width * (index - (len(networks) - 1) / 2)
        parts = [("data", data, 0 * data, 1.0), ("overhead", overhead, data, 0.4)]
        for kind, values, beneath, alpha in parts[: 1 + bool(traffic.reported_bytes)]:
            look: dict[str, Any] = {"color": colour(index), "alpha": alpha, "linewidth": 0}
            if len(ids) > _MOST_BARS:
                axes.plot(ids[1:], values[1:], ".", markersize=2, rasterized=True, **look)
            else:
                axes.bar(ids[1:], values[1:], width, beneath[1:], **look)
            keys[f"{label}: {kind}" if len(networks) > 1 else kind] = Patch(**look)
    axes.set_ylim(0, 1.08 * axes.dataLim.y1 or 1)
    axes.grid(False, axis="x")
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    whole_ticks(axes.xaxis)
    add_legend(figure, keys)
    caption = "As the network counted them on the air."
    if uncounted := sorted({t.backend for t in networks.values() if not t.reported_bytes}):
        caption = f"Payload alone for {', '.join(uncounted)}, where no overhead was counted."
    if any(traffic.routing and not traffic.reported_bytes for traffic in networks.values()):
        caption += " A routed packet counts once, at its source, even if it never left."
    return Plate("data-overhead", "Data and overhead", caption, figure)


def _drops_by_reason(networks: Networks, reasons: Sequence[str]) -> Plate:
    figure, axes = new_axes("Dropped attempts", "")
    height = 0.7 / len(networks)
    for index, traffic in enumerate(networks.values()):
        places = np.arange(len(reasons)) + height * (index - (len(networks) - 1) / 2)
        counts = [traffic.dropped[reason] for reason in reasons]
        bars = axes.barh(places, counts, height, color=colour(index))
        axes.bar_label(bars, [f"{count:,}" for count in counts], padding=2, fontsize=7.5)
    add_legend(figure, {label: Patch(color=colour(n)) for n, label in enumerate(networks)})
    label_bars(axes, [short(reason) for reason in reasons])
    return Plate("drops-by-reason", "Drops by reason", "Over the whole run.", figure)


def _drops_by_link(networks: Networks, reasons: Sequence[str]) -> Plate:
    figure, axes = new_axes("Dropped attempts", "")
    links, keys = worst_links(networks), {}
    left = np.zeros(len(links))
    for index, reason in enumerate(reasons):
        counts = [link.reasons.get(reason, 0) for link in links]
        bars = axes.barh(range(len(links)), counts, 0.7, left, color=colour(index))
        left += counts
        if any(counts):
            keys[short(reason)] = bars[0]
    shares = [f"{link.drops / link.attempts:.0%}" for link in links]
    axes.bar_label(bars, shares, padding=2, fontsize=7.5)
    add_legend(figure, keys)
    names = [link.name for link in links]
    if len(networks) > 1:
        names = [f"{link.network}, {name}" for link, name in zip(links, names, strict=True)]
    label_bars(axes, names)
    caption = "The links that lost most, with the share of their attempts."
    if not all(link.receiver for link in links):
        caption += " “All” is broadcasts that nobody got, among the attempts of all its broadcasts."
    return Plate("drops-by-link", "Drops by link", caption, figure)


def label_bars(axes: Any, names: Sequence[str]) -> None:
    spare = max(0, 4 - len(names)) / 2  # a lone bar should not fill the figure
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(0, 1.22 * axes.dataLim.x1 or 1), ylim=(len(names) - 0.5 + spare, -0.5 - spare))
    axes.grid(False, axis="y")
    whole_ticks(axes.xaxis)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
