"""Figures of encounters, targets and detections, from the tables that a world records."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from skyshoal import Result
from skyshoal_viewer.recording import Columns
from skyshoal_viewer.report.study import Study
from skyshoal_viewer.report.style import (
    DASHES,
    Plate,
    add_legend,
    colour,
    line_key,
    mark_events,
    new_axes,
    short,
    whole_ticks,
)
from skyshoal_viewer.surroundings import Surroundings

_MOST_VECTOR_MARKS = 2_000
_TIME_BINS = 500
# Label, colour and marker.
_ENCOUNTERS = {
    "near_miss": ("near misses", "#e69f00", "^"),
    "collision": ("collisions", "#d55e00", "X"),
    "crash": ("crashes", "#333333", "v"),
}
_OUTLINES = {"buildings": ("building", "#c3c8d0"), "zones": ("no-fly zone", "#f6d3e0")}

Counts = Mapping[str, NDArray[Any]]
"""By label, the times of the things to count."""


def encounter_plates(studies: Sequence[Study]) -> Iterator[Plate]:
    tables = [_table(study.result, "encounters") for study in studies]
    if not any(tables):
        return
    runs = [
        {label: table["time"][table["kind"] == kind] for kind, (label, *_) in _ENCOUNTERS.items()}
        for table in (each or {"time": np.zeros(0), "kind": np.zeros(0, str)} for each in tables)
    ]
    shades = {label: shade for label, shade, _ in _ENCOUNTERS.values()}
    figure, _ = _so_far(studies, runs, shades, "Encounters so far")
    caption = "Each is counted at its closest approach."
    for study in studies:
        if study.result.summary.get("world", {}).get("collisions", 0) is None:
            caption += f" Counting stopped in {study.label}, so there were more."
    yield Plate("encounters", "Encounters", caption, figure)
    yield from _closest_approaches(studies, tables)
    for run, (study, table) in enumerate(zip(studies, tables, strict=True)):
        if table:
            marks = [(table["kind"] == kind, *look) for kind, look in _ENCOUNTERS.items()]
            figure = _map(study.result, table, marks)
            yield _of_run(studies, run, Plate("encounter-map", "Places", "From above.", figure))


def detection_plates(studies: Sequence[Study]) -> Iterator[Plate]:
    targets = [_last_targets(study.result) for study in studies]
    found = [_first_sights(study.result) for study in studies]
    if any(targets):
        runs = [{"found": np.array(list(times.values()))} for times in found]
        figure, axes = _so_far(studies, runs, {"found": colour(2)}, "Targets found")
        totals = [len(table.get("target", ())) for table in targets]
        axes.set_ylim(top=1.03 * max(totals))
        shares = [f"{len(times):,} of {n:,}" for times, n in zip(found, totals, strict=True)]
        caption = f"From when a camera first saw each: {' against '.join(shares)}."
        yield Plate("targets-found", "Targets found", caption, figure)
    yield from _detections(studies)
    for run, (study, table) in enumerate(zip(studies, targets, strict=True)):
        if table:
            seen = np.isin(table["target"], list(found[run]))
            marks = [(seen, "found", colour(2), "D"), (~seen, "not found", colour(1), "o")]
            figure = _map(study.result, table, marks)
            caption = "Where each was at the end."
            yield _of_run(studies, run, Plate("target-map", "Targets", caption, figure))


def _table(result: Result, name: str) -> Columns:
    """Empty if it has no rows."""
    table = result.table(name) if name in result.tables else {}
    return table if any(map(len, table.values())) else {}


def _last_targets(result: Result) -> Columns:
    last: Columns = {}
    for part in result.table_parts("targets") if "targets" in result.tables else ():
        if len(part["time"]):
            last = {name: part[name][part["time"] == part["time"][-1]] for name in part}
    return last


def _first_sights(result: Result) -> dict[int, float]:
    """By target, when any vehicle first saw it."""
    first: dict[int, float] = {}
    if table := _table(result, "detections"):
        for time, target in sorted(zip(table["time"].tolist(), table["id"].tolist(), strict=True)):
            first.setdefault(target, time)
    return first


def _detections(studies: Sequence[Study]) -> Iterator[Plate]:
    """Every item of every camera's readings. They can be millions, so they are binned as read."""
    shades = {"targets": colour(2), "vehicles": colour(0), "false alarms": colour(1)}
    curves = []
    for result in (study.result for study in studies):
        edges = np.linspace(0, result.sim_time, _TIME_BINS + 1)
        counts = {label: np.zeros(len(edges)) for label in shades}
        names = [name for name in result.tables if name.endswith(".detections")]
        for part in (part for name in names for part in result.table_parts(name)):
            if {"kind", "id"} <= part.keys():
                target, false = part["kind"] == "target", part["id"] < 0
                kinds = target & ~false, part["kind"] == "vehicle", false
                bins = edges.searchsorted(part["time"]).clip(max=_TIME_BINS)
                for label, own in zip(shades, kinds, strict=True):
                    counts[label] += np.bincount(bins[own], minlength=len(edges))
        curves.append({label: (edges, each.cumsum()) for label, each in counts.items()})
    if any(total[-1] for run in curves for _, total in run.values()):
        figure, _ = _draw_totals(studies, curves, shades, "Detections so far")
        caption = "Over all cameras. A thing counts again in each reading that holds it."
        yield Plate("detections", "Detections", caption, figure)


def _so_far(
    studies: Sequence[Study], runs: Sequence[Counts], shades: Mapping[str, str], y_label: str
) -> tuple[Figure, Axes]:
    curves = [
        {
            label: (
                np.array([0, *np.sort(times), study.result.sim_time]),
                np.append(np.arange(len(times) + 1), len(times)),
            )
            for label, times in counts.items()
        }
        for study, counts in zip(studies, runs, strict=True)
    ]
    return _draw_totals(studies, curves, shades, y_label)


def _draw_totals(
    studies: Sequence[Study],
    runs: Sequence[Mapping[str, tuple[NDArray[Any], NDArray[Any]]]],
    shades: Mapping[str, str],
    y_label: str,
) -> tuple[Figure, Axes]:
    """Each run has times and running totals by label. A label that stays at 0 is left out."""
    figure, axes = new_axes("Time (s)", y_label)
    shown = [label for label in shades if any(run[label][1][-1] for run in runs)]
    for run, curves in enumerate(runs):
        for label in shown:
            look = {"color": shades[label], "linestyle": DASHES[run], "label": label}
            axes.step(*curves[label], where="post", **look)
    axes.set_xlim(0, max(study.result.sim_time for study in studies) or 1)
    axes.set_ylim(bottom=0)
    whole_ticks(axes.yaxis)
    add_legend(figure, {label: line_key(shades[label]) for label in shown})
    keys = {short(study.label): line_key("#333333", run) for run, study in enumerate(studies)}
    add_legend(figure, {**(keys if len(runs) > 1 else {}), **mark_events(axes, studies)}, True)
    return figure, axes


def _closest_approaches(studies: Sequence[Study], tables: Sequence[Columns]) -> Iterator[Plate]:
    gaps: list[Any] = [
        table["distance"][table["kind"] != "crash"] if table else [] for table in tables
    ]
    if longest := [max(each) for each in gaps if len(each)]:
        figure, axes = new_axes("Closest approach (m)", "Encounters")
        edges = np.linspace(0, max(*longest, 1), 21).tolist()
        axes.hist(gaps, edges, color=[colour(run) for run in range(len(gaps))])
        whole_ticks(axes.yaxis)
        if len(studies) > 1:
            keys = {short(study.label): Patch(color=colour(n)) for n, study in enumerate(studies)}
            add_legend(figure, keys)
        caption = "Between the two vehicles' centres, in collisions and near misses."
        yield Plate("closest-approach", "Closest approach", caption, figure)


def _map(result: Result, table: Columns, marks: Sequence[tuple[Any, str, str, str]]) -> Figure:
    """A mark is the table's rows that it stands for, a label, a colour and a marker."""
    figure, axes = new_axes("East (m)", "North (m)", height=3.2)
    keys: dict[str, Any] = {}
    for own, label, shade, marker in marks:
        if count := int(own.sum()):
            look: Any = {"color": shade, "rasterized": count > _MOST_VECTOR_MARKS}
            (line,) = axes.plot(table["east"][own], table["north"][own], marker, **look)
            keys[f"{label} ({count:,})"] = line
    add_legend(figure, keys)
    # The marks set the view, since a town can reach far beyond them.
    middle = axes.dataLim.get_points().mean(axis=0)
    axes.update_datalim([middle - 10, middle + 10])
    axes.autoscale_view()
    axes.set_aspect("equal", "datalim")
    blocks = list(result.blocks(*(f"tables/{name}" for name in _OUTLINES)))
    place, keys = Surroundings(result.scenario, blocks).described(), {}
    for name, (label, shade) in _OUTLINES.items():
        if outlines := [prism["rings"][0] for prism in place[name]]:
            heavy = len(outlines) > _MOST_VECTOR_MARKS
            shapes = PolyCollection(outlines, color=shade, alpha=0.7, lw=0, rasterized=heavy)
            axes.add_collection(shapes, autolim=False)
            keys[label] = Patch(color=shade)
    add_legend(figure, keys, below=True)
    return figure


def _of_run(studies: Sequence[Study], run: int, plate: Plate) -> Plate:
    """Two runs get a map each, because their worlds may differ."""
    if len(studies) == 1:
        return plate
    title = f"{plate.title} in {studies[run].label}"
    return plate._replace(name=f"{plate.name}-{run + 1}", title=title)
