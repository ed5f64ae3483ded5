"""Figures of flows, and of what routing costs. Their numbers are the summary's."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, PercentFormatter

from skyshoal_viewer.report.network_figures import label_bars, labelled_networks
from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.style import Plate, add_legend, colour, new_axes, short, whole_ticks

_ROUTING_BYTES = {
    "relayed_bytes": "relayed",
    "header_bytes": "headers",
    "control_bytes": "control",
}


def flow_plates(studies: Sequence[Study]) -> Iterator[Plate]:
    if any(flow["sent"] for study in studies for flow in study.flows):
        yield _delivery(studies)
    if any(flow["delivered"] for study in studies for flow in study.flows):
        yield _mean_and_most(studies, "delay", "Delay (ms)", 1000)
        yield _mean_and_most(studies, "hops", "Hops", 1)
    yield from _routing_cost(studies)


def _delivery(studies: Sequence[Study]) -> Plate:
    figure, axes = new_axes("Flow", "Delivered")
    for run, study in enumerate(studies):
        shares = [f["delivered"] / f["sent"] if f["sent"] else math.nan for f in study.flows]
        _draw_bars(axes, shares, run, len(studies))
    axes.set_ylim(0, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure, _run_keys(studies))
    caption = "From end to end. A packet under way at the end counts as not delivered."
    return Plate("flow-delivery", "Delivery by flow", caption, figure)


def _mean_and_most(studies: Sequence[Study], key: str, label: str, scale: float) -> Plate:
    figure, axes = new_axes("Flow", label)
    keys: dict[str, Any] = _run_keys(studies) or {"mean": Patch(color=colour(0))}
    for run, study in enumerate(studies):
        means, most = (
            scale * np.array([flow[key][each] for flow in study.flows], float)
            for each in ("mean", "max")
        )
        places = _draw_bars(axes, means, run, len(studies))
        (keys["maximum"],) = axes.plot(places, most, "v", color="#333333")
    axes.set_ylim(bottom=0)
    add_legend(figure, keys)
    caption = "The mean and the maximum over delivered packets, from end to end."
    return Plate(f"flow-{key}", f"{key.capitalize()} by flow", caption, figure)


def _draw_bars(axes: Axes, values: Any, run: int, runs: int) -> Any:
    """Returns where they stand."""
    width = 0.7 / runs
    places = np.arange(len(values)) + width * (run - (runs - 1) / 2)
    axes.bar(places, values, width, color=colour(run), linewidth=0)
    axes.update_datalim([(-0.5, 0), (len(values) - 0.5, 0)])  # also a flow with no value
    axes.autoscale_view()
    axes.grid(False, axis="x")
    whole_ticks(axes.xaxis)
    return places


def _run_keys(studies: Sequence[Study]) -> dict[str, Patch]:
    keys = {short(study.label): Patch(color=colour(run)) for run, study in enumerate(studies)}
    return keys if len(studies) > 1 else {}


def _routing_cost(studies: Sequence[Study]) -> Iterator[Plate]:
    routed = {
        label: traffic for label, traffic in labelled_networks(studies).items() if traffic.routing
    }
    if not routed:
        return
    figure, axes = new_axes("Bytes", "")
    height = 0.7 / len(routed)
    for index, traffic in enumerate(routed.values()):
        sizes = [traffic.payload_bytes.sum(), *(traffic.routing[key] for key in _ROUTING_BYTES)]
        places = np.arange(len(sizes)) + height * (index - (len(routed) - 1) / 2)
        bars = axes.barh(places, sizes, height, color=colour(index))
        axes.bar_label(bars, fmt=EngFormatter(places=1, sep=""), padding=2, fontsize=7.5)
    label_bars(axes, ["offered", *_ROUTING_BYTES.values()])
    add_legend(figure, {label: Patch(color=colour(n)) for n, label in enumerate(routed)})
    caption = "The payload that sources offered, and what routing added, counted once a hop."
    yield Plate("routing-cost", "Cost of routing", caption, figure)
