"""The page of means: one file that works offline, with a chart and a table for each metric."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from plotly.offline import get_plotlyjs

from skyshoal_sweep import labels
from skyshoal_sweep.charts import Charts
from skyshoal_sweep.means import Point
from skyshoal_sweep.tables import Row, as_text, columns

_MOST_SECTIONS = 60
_MOST_ROWS = 200
_MOST_FAILURES = 100


class _Section(NamedTuple):
    metric: str
    scale: labels.Scale
    points: list[Point]
    marks: dict[float, str]
    """The word that stands beside a mean of this value."""
    figure: dict[str, Any] | None


def render(name: str, keys: list[str], points: list[Point], rows: list[Row], planned: int) -> str:
    names = labels.short_keys(keys)
    charts = Charts(names, points) if keys else None
    sections: list[_Section] = []
    constants = []
    metrics = sorted(columns(point.means for point in points), key=_interest)
    for metric in metrics:
        own = [point for point in points if metric in point.means]
        means = [point.means[metric] for point in own]
        scale = labels.scale(metric, (each.mean for each in means))
        fixed = len({_rounded(each.mean) for each in means}) == 1 and not any(
            m.margin for m in means
        )
        if fixed and len(own) == len(points):
            constants.append((metric, means[0].mean * scale.factor, scale.unit))
        elif len(sections) < _MOST_SECTIONS:
            marks = _marks([each.mean for each in means], scale.best)
            figure = charts.figure(metric, scale) if charts else None
            sections.append(_Section(metric, scale, own, marks, figure))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"text": as_text, "number": labels.number, "rounded": _rounded}
    failures = [row for row in rows if row["status"] != "ok"]
    template = (Path(__file__).parent / "page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=name,
        names=names,
        first=points[0].values if points else {},
        compared=[key for key in keys if any(key in point.differences for point in points)],
        sections=sections,
        constants=constants,
        left_out=len(metrics) - len(sections) - len(constants),
        most_rows=_MOST_ROWS,
        mixed=_over_several_groups(metrics),
        done=len(rows),
        planned=planned,
        failed=len(failures),
        failures=failures[:_MOST_FAILURES],
        plotly=get_plotlyjs() if charts and sections else "",
    )


def _rounded(mean: float) -> float:
    """Means that differ by rounding alone are equal: neither is the best."""
    return float(f"{mean:.12g}")


def _interest(metric: str) -> int:
    """What agents return is what the study is about, and one vehicle's bytes say least."""
    if metric.startswith(("not_finite.", "finite_mean.")):
        return 1
    if re.search(r"\.result(\.|$)", metric):
        return 0
    return 3 if ".traffic." in metric else 2


def _over_several_groups(metrics: Sequence[str]) -> set[str]:
    """The means over all vehicles, if those are of more than one group."""
    groups = [m[1] for each in metrics if (m := re.fullmatch(r"mean\.([^.]+)\.distance", each))]
    if len(set(groups) - {"result"}) < 2:
        return set()
    return {metric for metric in metrics if re.match(r"mean\.(distance|energy|result)\b", metric)}


def _marks(means: Sequence[float], best: labels.Best) -> dict[float, str]:
    if len(values := {_rounded(mean) for mean in means if not math.isnan(mean)}) < 2:
        return {}
    ends = {"lowest": min(values), "highest": max(values)}
    return {ends[best]: "best"} if best else {value: word for word, value in ends.items()}
