"""Figures of motion, power and agents' series. Each draws one run, or two overlaid."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from skyshoal.backend import Phase
from skyshoal_viewer.report.compare import TrackError
from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.style import (
    MOST_NAMED,
    Curves,
    Plate,
    add_legend,
    colour,
    draw_curves,
    group_colours,
    group_label,
    mark_events,
    new_axes,
    short,
    whole_ticks,
)

_MOST_BARS = 40
_PHASES = {
    Phase.PARKED: ("disarmed", "#dde2e8"),
    Phase.ARMED: ("armed", "#e69f00"),
    Phase.ACTIVE: ("under way", "#0072b2"),
    Phase.LANDING: ("landing", "#56b4e9"),
    Phase.DEAD: ("dead", "#333333"),
}
# Title, axis label, factor, the least span of the axis, and caption.
_AGAINST_TIME = {
    "up": ("Height", "Height (m)", 1.0, 1.0, "Above the origin; under water it is negative."),
    "speed": ("Speed", "Speed (m/s)", 1.0, 0.5, "In three dimensions."),
    "current": ("Current", "Current (A)", 1.0, 0.5, "Drawn from the battery."),
    "pressure": ("Pressure", "Pressure (hPa)", 0.01, 0.1, "From a barometer or a depth sensor."),
}
_DEPTH = ("Depth", "Depth (m)", -1.0, 1.0, "Below the origin.")
_ENDS: dict[str, tuple[int, dict[str, Any]]] = {
    "start": (0, {"marker": "o", "markerfacecolor": "white", "markersize": 4.5, "linestyle": ""}),
    "end": (-1, {"marker": "s", "markersize": 3.5, "linestyle": ""}),
}
_TOTALS = {
    "energy": ("Energy", "Energy (kJ)", "Used over the whole run."),
    "distance": ("Distance", "Distance (m)", "Travelled, in three dimensions."),
    "turning": ("Total turning", "Turning (°)", "Changes of course over the ground, summed."),
}


def vehicle_plates(studies: Sequence[Study]) -> Iterator[Plate]:
    if all(study.tracks.ids for study in studies):
        yield _tracks(studies)
        yield from _against_time(studies)
        yield _timeline(studies)
        yield from _totals(studies)


def series_plates(studies: Sequence[Study]) -> Iterator[Plate]:
    names = dict.fromkeys(name for study in studies for name in study.series)
    for number, name in enumerate(names, 1):
        runs = [study.series[name].curves() if name in study.series else {} for study in studies]
        caption, label = "Recorded during the run.", short(name)
        if name == "lag" and all(set(curves) <= {0} for curves in runs):
            caption, label = "How far the run was behind the wall clock.", "Clock lag (s)"
        stem = re.sub(r"[^A-Za-z0-9]+", "-", name)[:40].strip("-")
        yield _in_time(studies, runs, f"series-{number}-{stem}", name, label, caption)


def error_plate(studies: Sequence[Study], errors: Mapping[int, TrackError]) -> Plate:
    curves = {vehicle: np.transpose([e.times, e.same_time]) for vehicle, e in errors.items()}
    caption = "Between a vehicle's positions in the two runs, at the same time."
    return _in_time(studies, [curves], "track-error", "Track error", "Track error (m)", caption)


def _in_time(
    studies: Sequence[Study],
    runs: Iterable[Curves],
    name: str,
    title: str,
    label: str,
    caption: str,
) -> Plate:
    figure, axes = new_axes("Time (s)", label)
    draw_curves(figure, axes, studies, runs, mark_events(axes, studies))
    axes.set_xlim(0, max(study.result.sim_time for study in studies) or 1)
    return Plate(name, title, caption, figure)


def _tracks(studies: Sequence[Study]) -> Plate:
    figure, axes = new_axes("East (m)", "North (m)")
    runs = [{v: study.tracks.path(v)[1][:, :2] for v in study.tracks.ids} for study in studies]
    few = max(vehicle for curves in runs for vehicle in curves) <= MOST_NAMED
    keys = {name: Line2D([], [], color="#333333", **look) for name, (_, look) in _ENDS.items()}
    draw_curves(figure, axes, studies, runs, keys if few else {})
    for vehicle, points in runs[0].items() if few else ():
        for row, look in _ENDS.values():
            axes.plot(*points[row], color=colour(vehicle - 1), **look)
    caption = "From above, a line a vehicle."
    axes.set_aspect("equal", "datalim")
    return Plate("tracks", "Tracks", caption, figure)


def _against_time(studies: Sequence[Study]) -> Iterator[Plate]:
    for quantity, look in _AGAINST_TIME.items():
        tables = [study.tracks.values[quantity] for study in studies]
        if not any(np.nan_to_num(table).any() for table in tables) and quantity != "speed":
            continue
        submerged = quantity == "up" and all(
            np.nanmax(table) < 0.5 and np.nanmin(table) < -0.5 for table in tables
        )
        title, label, factor, least_span, caption = _DEPTH if submerged else look
        runs = [
            {
                vehicle: np.transpose([study.tracks.times, factor * table[:, vehicle]])
                for vehicle in np.flatnonzero(np.isfinite(table[-1])).tolist()
            }
            for study, table in zip(studies, tables, strict=True)
        ]
        plate = _in_time(studies, runs, title.lower(), title, label, caption)
        axes = plate.figure.axes[0]
        low, high = axes.get_ylim()
        slack = max(0.0, least_span - (high - low)) / 2  # or rounding noise would fill the figure
        axes.set_ylim(low - slack, high + slack)
        axes.yaxis.set_inverted(submerged)
        yield plate


def _timeline(studies: Sequence[Study]) -> Plate:
    figure, axes = new_axes("Time (s)", "Vehicle")
    crowded = max(len(study.tracks.ids) for study in studies) > _MOST_BARS
    thickness = (1.0 if crowded else 0.7) / len(studies)
    boxes: dict[int, list[list[tuple[float, float]]]] = {phase: [] for phase in _PHASES}
    for run, study in enumerate(studies):
        for vehicle, changes in study.tracks.phases.items():
            top = vehicle + thickness * (run - len(studies) / 2)
            bottom = top + thickness * (1 if crowded else 0.92)
            ends = [*(at for at, _ in changes[1:]), study.result.sim_time]
            for (start, phase), end in zip(changes, ends, strict=True):
                boxes[phase].append([(start, top), (end, top), (end, bottom), (start, bottom)])
    keys = {}
    for phase, (name, shade) in _PHASES.items():
        if boxes[phase]:
            bars = PolyCollection(boxes[phase], facecolor=shade, linewidth=0, rasterized=crowded)
            bars.set_antialiased(not crowded)
            axes.add_collection(bars)
            keys[name] = Patch(color=shade)
    axes.margins(0, 0.02)
    axes.invert_yaxis()
    axes.grid(False)
    whole_ticks(axes.yaxis)
    add_legend(figure, keys)
    caption = "When each vehicle armed, got under way, landed and disarmed."
    if len(studies) > 1:
        places = zip(("upper", "lower"), studies, strict=True)
        runs = {f"{place} bar: {short(s.label)}": Patch(visible=False) for place, s in places}
        add_legend(figure, runs, below=True)
    return Plate("timeline", "Timeline", caption, figure)


def _totals(studies: Sequence[Study]) -> Iterator[Plate]:
    crowded = max(len(study.tracks.ids) for study in studies) > _MOST_BARS
    width, by_group = 0.7 / len(studies), group_colours(studies)
    for quantity, (title, label, caption) in _TOTALS.items():
        totals = np.concatenate([study.totals[quantity] for study in studies])
        if (unknown := np.isnan(totals)).all():
            continue
        figure, axes = new_axes("Vehicle", label)
        for run, study in enumerate(studies):
            ids, values = np.array(study.tracks.ids), study.totals[quantity]
            shades = [by_group.get(study.groups[vehicle - 1], colour(run)) for vehicle in ids]
            if crowded:
                axes.scatter(ids, values, 3, shades, linewidths=0, rasterized=True)
            else:
                places = ids + width * (run - (len(studies) - 1) / 2)
                axes.bar(places, np.nan_to_num(values), width, color=shades)
                for place in places[np.isnan(values)]:
                    axes.text(place, 0, " unknown", rotation=90, ha="center", va="bottom")
        axes.set_ylim(0, 1.08 * np.nanmax(totals) or 1)
        axes.grid(False, axis="x")
        whole_ticks(axes.xaxis)
        keys = {group_label(group): Patch(color=shade) for group, shade in by_group.items()}
        keys = keys or {short(s.label): Patch(color=colour(n)) for n, s in enumerate(studies)}
        add_legend(figure, keys if len(keys) > 1 else {})
        if unknown.any():
            caption += f" It is unknown for {unknown.sum():,} of the vehicles."
        yield Plate(quantity, title, caption, figure)
