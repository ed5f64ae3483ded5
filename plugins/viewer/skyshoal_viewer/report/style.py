"""The look that all figures share, and the ways of drawing a few vehicles or a thousand."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from skyshoal_viewer.report.study import Study

# Okabe and Ito's palette, which stays distinct to colour-blind readers, and three more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#333333", "#7a5195", "#8c6d31", "#999999"),
)
DASHES: Any = ("-", (0, (3.5, 1.5)))
"""For the first run and the second."""
MOST_NAMED = len(COLOURS)
_MOST_VECTOR_POINTS = 60_000
_MOST_EVENTS = 50
_LONGEST_LABEL = 28
_LEGEND_LETTERS = 58

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.labelsize": 8.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebee",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "savefig.dpi": 250,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "skyshoal",
    "text.parse_math": False,  # a user's dollar signs stay text
}

Curves = Mapping[int, NDArray[Any]]
"""By vehicle, a row of x and y for each point."""

Keys = Mapping[str, Artist]
"""A legend's entries."""


class Plate(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure


def new_axes(x_label: str, y_label: str, height: float = 2.7) -> tuple[Figure, Axes]:
    """As wide as a column of a two-column paper."""
    figure = Figure(figsize=(3.6, height), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def short(name: str) -> str:
    """A user's name, made fit to draw."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= _LONGEST_LABEL else f"{name[:12]}…{name[13 - _LONGEST_LABEL :]}"


def line_key(shade: str, run: int = 0) -> Line2D:
    return Line2D([], [], color=shade, linestyle=DASHES[run])


def add_legend(figure: Figure, keys: Keys, below: bool = False) -> None:
    """Outside the axes, where it hides no data."""
    if keys:
        widths = np.cumsum(sorted([len(label) + 7 for label in keys], reverse=True))
        columns = max(1, int((widths <= _LEGEND_LETTERS).sum()))
        place: Any = f"outside {'lower' if below else 'upper'} center"
        figure.legend(list(keys.values()), list(keys), loc=place, ncols=columns)


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def group_label(group: str) -> str:
    return f"group {group}" if group.isdecimal() else short(group)


def group_colours(studies: Sequence[Study]) -> dict[str, str]:
    """Empty if colours are needed to tell runs apart, or if the groups are too many."""
    groups = dict.fromkeys(studies[0].groups)
    if len(studies) > 1 or len(groups) > len(COLOURS):
        return {}
    return dict(zip(groups, COLOURS, strict=False))


def draw_curves(
    figure: Figure, axes: Axes, studies: Sequence[Study], runs: Iterable[Curves], below: Keys
) -> None:
    """A few vehicles get a colour each. A swarm gets one a group or a run, drawn as an image.

    `below` are further keys for the legend beneath the axes.
    """
    runs = list(runs)
    vehicles = {vehicle for curves in runs for vehicle in curves}
    if len(vehicles) <= MOST_NAMED:
        _draw_few(figure, axes, runs, sorted(vehicles))
        run_keys = [line_key("#333333", run) for run in range(len(runs))]
    else:
        _draw_swarm(figure, axes, studies, runs)
        run_keys = [line_key(colour(run)) for run in range(len(runs))]
    axes.autoscale_view()
    labels = [short(study.label) for study in studies] if len(runs) > 1 else []
    add_legend(figure, {**dict(zip(labels, run_keys, strict=False)), **below}, below=True)


def mark_events(axes: Axes, studies: Sequence[Study]) -> Keys:
    """Returns the keys for the legend."""
    times = [{at for at, _ in study.events} for study in studies]
    kinds = {"event": (set.intersection(*times), "#777777")}
    for run, study in enumerate(studies):
        kinds[f"event in {short(study.label)}"] = times[run] - kinds["event"][0], colour(run)
    keys = {}
    for label, (instants, shade) in kinds.items():
        for at in sorted(instants)[:_MOST_EVENTS]:
            keys[label] = axes.axvline(at, color=shade, linewidth=0.8, linestyle=":", zorder=1)
    return keys


def _draw_few(figure: Figure, axes: Axes, runs: Sequence[Curves], vehicles: Sequence[int]) -> None:
    shades = {vehicle: colour(vehicle - 1) for vehicle in vehicles}
    if max(vehicles, default=0) > MOST_NAMED:
        shades = dict(zip(vehicles, COLOURS, strict=False))
    for run, curves in enumerate(runs):
        for vehicle, points in curves.items():
            look: Any = {"marker": "o"} if len(points) < 12 else {}
            axes.plot(*points.T, color=shades[vehicle], linestyle=DASHES[run], **look)
    if list(vehicles) != [0]:
        word = "vehicle " if len(vehicles) <= 3 else ""
        add_legend(figure, {f"{word}{v}" if v else "run": line_key(shades[v]) for v in vehicles})


def _draw_swarm(
    figure: Figure, axes: Axes, studies: Sequence[Study], runs: Sequence[Curves]
) -> None:
    heavy = sum(len(points) for curves in runs for points in curves.values()) > _MOST_VECTOR_POINTS
    alpha = float(np.clip(10 / max(map(len, runs)) ** 0.5, 0.25, 0.8))
    by_group = group_colours(studies)
    keys = {}
    for run, curves in enumerate(runs):
        members = defaultdict(list)
        for vehicle, points in curves.items():
            members[studies[0].groups[vehicle - 1] if by_group and vehicle else ""].append(points)
        for group, own in members.items():
            shade = by_group.get(group, colour(run))
            lines = LineCollection(own, color=shade, alpha=alpha, linewidth=0.4, rasterized=heavy)
            axes.add_collection(lines)
            # A line that stays on one spot would not show.
            if dots := [points[0] for points in own if (points == points[0]).all()]:
                axes.plot(*np.transpose(dots), ".", color=shade)
            if group:
                name = group_label(group) if len(by_group) > 1 else "vehicles"
                keys[f"{name} ({len(own):,})"] = line_key(shade)
    add_legend(figure, keys)
