"""The look that all figures share, and the ways of drawing a few vehicles or a thousand."""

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


def add_legend(figure: Figure, keys: Mapping[str, Artist], below: bool = False) -> None:
    """Outside the axes, where it hides no data."""
    if keys:
        widths = np.cumsum(sorted([len(label) + 7 for label in keys], reverse=True))
        columns = max(1, int((widths <= _LEGEND_LETTERS).sum()))
        place: Any = f"outside {'lower' if below else 'upper'} center"
        figure.legend(list(keys.values()), list(keys), loc=place, ncols=columns)


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def draw_curves(
    figure: Figure, axes: Axes, studies: Sequence[Study], runs: Iterable[Curves]
) -> None:
    """A few vehicles get a colour each. A swarm gets a colour a run, drawn as an image."""
    runs = list(runs)
    vehicles = {vehicle for curves in runs for vehicle in curves}
    named = max(vehicles, default=0) <= MOST_NAMED
    shades = {vehicle: colour(vehicle - 1) for vehicle in vehicles}
    if not named and len(vehicles) <= MOST_NAMED:
        named, shades = True, dict(zip(sorted(vehicles), COLOURS, strict=False))
    heavy = sum(len(points) for curves in runs for points in curves.values()) > _MOST_VECTOR_POINTS
    for run, curves in enumerate(runs):
        if named:
            for vehicle, points in curves.items():
                look: Any = {"marker": "o"} if len(points) < 12 else {}
                axes.plot(*points.T, color=shades[vehicle], linestyle=DASHES[run], **look)
        else:
            alpha = float(np.clip(10 / len(vehicles) ** 0.5, 0.25, 0.8))
            lines = LineCollection(list(curves.values()), color=colour(run), alpha=alpha)
            lines.set(linewidth=0.4, rasterized=heavy)
            axes.add_collection(lines)
            if dots := [points[0] for points in curves.values() if len(points) == 1]:
                axes.plot(*np.transpose(dots), ".", color=colour(run))
    axes.autoscale_view()
    if named and vehicles != {0}:
        names = {str(vehicle or "run"): line_key(shades[vehicle]) for vehicle in sorted(vehicles)}
        add_legend(figure, names)
    if len(runs) > 1:
        keys = {
            short(study.label): line_key("#333333", run) if named else line_key(colour(run))
            for run, study in enumerate(studies)
        }
        add_legend(figure, keys, below=True)


def mark_events(axes: Axes, study: Study) -> None:
    for at in sorted({at for at, _ in study.events})[:50]:
        axes.axvline(at, color="#777777", linewidth=0.6, linestyle=":", zorder=1)
