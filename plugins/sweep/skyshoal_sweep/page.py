"""The page of means: one file that works offline, with a chart and a table for each metric."""

import html
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from plotly.offline import get_plotlyjs

from skyshoal_sweep.tables import Mean, Row, as_text, columns

_MOST_CHARTS = 60
_MOST_FAILURES = 100


class Point(NamedTuple):
    """One combination of the varied keys."""

    values: dict[str, Any]
    means: dict[str, Mean]


def render(name: str, keys: list[str], points: list[Point], rows: list[Row], planned: int) -> str:
    metrics = columns(point.means for point in points)
    # What agents return is what the study is about, and what never varies says least.
    metrics.sort(key=lambda m: (_is_constant(m, points), not m.startswith("mean.result")))
    along = _along(keys, points)
    charts = {m: _traces(m, along, points) for m in metrics[:_MOST_CHARTS] if along}
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["text"] = as_text
    failures = [row for row in rows if row["status"] != "ok"]
    template = (Path(__file__).parent / "page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=name,
        keys=keys,
        points=points,
        metrics=metrics,
        charts={m: traces for m, traces in charts.items() if not _is_constant(m, points)},
        along=_plain(along or ""),
        numeric=bool(along and _is_numeric(along, points)),
        done=len(rows),
        planned=planned,
        failed=len(failures),
        failures=failures[:_MOST_FAILURES],
        plotly=get_plotlyjs(),
    )


def _is_constant(metric: str, points: Sequence[Point]) -> bool:
    found = [point.means[metric] for point in points if metric in point.means]
    return len({each.mean for each in found}) == 1 and not any(each.margin for each in found)


def _is_numeric(key: str, points: Sequence[Point]) -> bool:
    values = [point.values[key] for point in points]
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)


def _along(keys: Sequence[str], points: Sequence[Point]) -> str | None:
    """The key for the horizontal axis: the first with numbers, or else the first."""
    return min(keys, key=lambda key: not _is_numeric(key, points), default=None)


def _traces(metric: str, along: str, points: Sequence[Point]) -> list[dict[str, Any]]:
    numeric = _is_numeric(along, points)
    lines: dict[str, list[tuple[Any, Mean]]] = {}
    for values, means in sorted(points, key=lambda point: numeric and point.values[along]):
        if metric in means:
            label = ", ".join(f"{k} = {as_text(v)}" for k, v in values.items() if k != along)
            x = values[along] if numeric else _plain(as_text(values[along]))
            lines.setdefault(_plain(label), []).append((x, means[metric]))
    return [
        {
            "name": label,
            "mode": "lines+markers" if numeric else "markers",
            "x": [x for x, _ in line],
            "y": [each.mean for _, each in line],
            "error_y": {"array": [each.margin for _, each in line]},
        }
        for label, line in lines.items()
    ]


def _plain(text: str) -> str:
    """Plotly reads labels as markup of its own."""
    return html.escape(text, quote=False)
