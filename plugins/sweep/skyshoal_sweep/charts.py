"""A metric against the varied keys, as a figure for plotly: lines, or a grid when they are many."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

from skyshoal_sweep.labels import Scale, number
from skyshoal_sweep.means import Mean, Point
from skyshoal_sweep.tables import as_text

# Okabe and Ito's colours, with a dash and a marker each so that print tells them apart too.
_LOOKS = [
    ("#0072b2", "solid", "circle"),
    ("#d55e00", "dash", "square"),
    ("#009e73", "dot", "diamond"),
    ("#cc79a7", "dashdot", "triangle-up"),
    ("#e69f00", "longdash", "x"),
    ("#333333", "longdashdot", "triangle-down"),
]
_MOST_NUMBERED_CELLS = 120
_MOST_MERGED_LABELS = 6
_LONGEST_VALUE = 32

Line = dict[Any, Mean]
"""By place along the horizontal axis."""


class Charts:
    """`names` are the short names of the keys."""

    def __init__(self, names: Mapping[str, str], points: Sequence[Point]) -> None:
        self._names, self._points = names, points
        counts = {key: len({repr(point.values[key]) for point in points}) for key in names}
        varied = [key for key in names if counts[key] > 1] or list(names)
        # The most values go along the axis, which leaves the fewest lines.
        self._along = max(varied, key=lambda key: (self._is_numeric(key), counts[key]))
        self._across = [key for key in varied if key != self._along]
        self._numeric = self._is_numeric(self._along)

    def figure(self, metric: str, scale: Scale) -> dict[str, Any]:
        title = _plain(f"{metric} ({scale.unit})" if scale.unit else metric)
        lines = self._lines(metric)
        merged = _merge_equal(lines)
        many = len(merged) > len(_LOOKS)
        data, layout = self._grid(lines, scale) if many else self._curves(merged, scale)
        across = _plain(", ".join(self._names[key] for key in self._across))
        layout["xaxis"] |= {"title": {"text": _plain(self._along)}, "automargin": True}
        layout["yaxis"] |= {"title": {"text": across if many else title}, "automargin": True}
        if many:
            data[0]["colorbar"] = {"title": {"text": title, "side": "right"}, "thickness": 12}
        elif across:
            place = {"orientation": "h", "y": 1.02, "yanchor": "bottom"}
            layout |= {"showlegend": True, "legend": {"title": {"text": across}, **place}}
        return {"data": data, "layout": layout | {"margin": {"t": 10, "r": 10, "b": 45, "l": 60}}}

    def _is_numeric(self, key: str) -> bool:
        values = [point.values[key] for point in self._points]
        return all(type(value) in (int, float) and math.isfinite(value) for value in values)

    def _lines(self, metric: str) -> dict[str, Line]:
        lines: dict[str, Line] = {}
        for point in self._points:
            if metric in point.means:
                label = ", ".join(_label(point.values[key]) for key in self._across)
                x = point.values[self._along]
                lines.setdefault(label, {})[x if self._numeric else _label(x)] = point.means[metric]
        if self._numeric:
            return {label: dict(sorted(line.items())) for label, line in lines.items()}
        return lines

    def _curves(self, lines: Mapping[str, Line], scale: Scale) -> tuple[list[Any], dict[str, Any]]:
        traces, notes = [], []
        for row, (label, line) in enumerate(lines.items()):
            colour, dash, symbol = _LOOKS[row]
            margins = [mean.margin and mean.margin * scale.factor for mean in line.values()]
            traces.append(
                {
                    "name": label,
                    "mode": "lines+markers" if self._numeric else "markers",
                    "x": list(line),
                    "y": [_drawn(mean, scale) for mean in line.values()],
                    "error_y": {"array": margins, "thickness": 1, "width": 3},
                    "line": {"color": colour, "dash": dash},
                    "marker": {"symbol": symbol, "size": 8},
                    "offsetgroup": str(row),
                }
            )
            # A mean that no axis can hold is written at the top of its place.
            font = {"color": colour, "size": 18}
            look = {"yref": "paper", "y": 1, "yshift": -16 * row, "font": font}
            notes += [
                {"x": x, "text": number(mean.mean), "showarrow": False, **look}
                for x, mean in line.items()
                if not math.isfinite(mean.mean)
            ]
        axis: dict[str, Any] = {"type": "linear" if self._numeric else "category"}
        if len(places := {x for line in lines.values() for x in line}) <= 8 and self._numeric:
            axis["tickvals"] = sorted(places)
        # Grouping sets the lines' markers side by side, so that none hides another.
        apart = {"scattermode": "group", "scattergap": 0.85 if self._numeric else 0.5}
        layout = {"xaxis": axis | {"zeroline": False}, "yaxis": {"zeroline": False}}
        return traces, layout | apart | {"annotations": notes}

    def _grid(self, lines: Mapping[str, Line], scale: Scale) -> tuple[list[Any], dict[str, Any]]:
        places = list(dict.fromkeys(x for line in lines.values() for x in line))
        places = sorted(places) if self._numeric else places
        cells = [[line.get(x) for x in places] for line in lines.values()]
        trace = {
            "type": "heatmap",
            "colorscale": "Viridis",
            "x": list(map(str, places)),
            "y": list(lines),
            "z": [[mean and _drawn(mean, scale) for mean in row] for row in cells],
            "text": [[number(m.mean * scale.factor, 3) if m else "" for m in row] for row in cells],
            "texttemplate": "%{text}" if len(places) * len(lines) <= _MOST_NUMBERED_CELLS else "",
        }
        return [trace], {
            axis: {"type": "category", "showgrid": False} for axis in ("xaxis", "yaxis")
        }


def _merge_equal(lines: Mapping[str, Line]) -> dict[str, Line]:
    """Lines that would cover each other exactly become one, which bears all their labels."""
    labels: dict[str, list[str]] = {}
    for label, line in lines.items():
        labels.setdefault(repr(line), []).append(label)
    merged = {}
    for same in labels.values():
        more = len(same) - _MOST_MERGED_LABELS
        name = " | ".join(same[:_MOST_MERGED_LABELS]) + (f" and {more} more" if more > 0 else "")
        merged[name] = lines[same[0]]
    return merged


def _drawn(mean: Mean, scale: Scale) -> float | None:
    return mean.mean * scale.factor if math.isfinite(mean.mean) else None


def _label(value: Any) -> str:
    """Whole, since two values may differ anywhere, but broken into lines."""
    text = as_text(value) or "default"
    starts = range(0, len(text), _LONGEST_VALUE)
    return "<br>".join(_plain(text[start : start + _LONGEST_VALUE]) for start in starts)


def _plain(text: str) -> str:
    """Plotly reads labels as markup of its own."""
    return html.escape(text, quote=False)
