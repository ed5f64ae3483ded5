"""`Results`: a sweep's tables, worked out from its runs' summaries."""

import contextlib
import csv
import json
import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from skyshoal import ScenarioError
from skyshoal.errors import suggest
from skyshoal_common.groups import vehicle_groups
from skyshoal_sweep import metrics, page, tables
from skyshoal_sweep.means import Mean, Point, compare_with_first_values, difference_rows, mean_rows
from skyshoal_sweep.store import Store, is_sweep
from skyshoal_sweep.tables import Row

_HEAD = ["seed", "status", "digest", "reproducible", "wall_time", "error", "folder"]


class Combination(NamedTuple):
    values: dict[str, Any]
    groups: Sequence[str]
    """The group of each vehicle."""
    runs: dict[int, str]
    """By seed, the name of the run's folder."""


@attrs.frozen
class Results:
    folder: Path
    rows: list[Row] = attrs.field(repr=False)
    """As in `results.csv`, and ready for `pandas.DataFrame`."""
    means: list[Row] = attrs.field(repr=False)
    """As in `means.csv`."""
    differences: list[Row] = attrs.field(repr=False)
    """As in `differences.csv`."""
    ran: int
    """How many runs this call did. The others were finished already."""
    _points: list[Point] = attrs.field(repr=False)

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]

    def difference(self, metric: str, of: Mapping[str, Any], against: Mapping[str, Any]) -> Mean:
        """Between any two combinations, each given by its values, paired over shared seeds."""
        known = tables.columns(point.means for point in self._points)
        if metric not in known:
            raise ScenarioError(f"no metric {metric!r}. {suggest(metric, known)}")
        if found := self._point(of).minus(self._point(against), metric):
            return found
        raise ScenarioError(f"no seed has {metric} in both {dict(of)} and {dict(against)}")

    def _point(self, values: Mapping[str, Any]) -> Point:
        found = [point for point in self._points if values.items() <= point.values.items()]
        if len(found) != 1:
            raise ScenarioError(
                f"{dict(values)} fits {len(found)} combinations. "
                f"Give the values of one, such as {self._points[0].values}."
            )
        return found[0]


def tabulate(store: Store, combinations: Iterable[Combination], ran: int = 0) -> Results:
    heads, measured, returned = [], [], []
    good: list[tuple[dict[str, Any], dict[int, Row]]] = []
    for values, groups, runs in combinations:
        good.append((values, {}))
        for seed, run in runs.items():
            if summary := store.summary(run):
                heads.append(values | _head(seed, run, summary))
                measured.append(metrics.metrics(summary, groups))
                returned.append(metrics.results(summary))
                if summary["status"] == "ok":
                    good[-1][1][seed] = measured[-1]
    metrics.fill_absent(measured)
    # The head again, so that no metric can replace a varied key of the same name.
    rows = [a | b | c | a for a, b, c in zip(heads, measured, returned, strict=True)]
    points = [Point(values, runs) for values, runs in good]
    compare_with_first_values(points)
    means, differences = list(mean_rows(points)), list(difference_rows(points))
    return Results(store.folder, rows, means, differences, ran, points)


def publish(results: Results, store: Store, name: str, planned: int) -> None:
    """Writes the tables and the page."""
    points = results._points
    keys = list(points[0].values) if points else []
    others = tables.columns([dict.fromkeys([*keys, *_HEAD]), *results.rows])
    header = sorted(others, key=lambda column: column.startswith("result."))
    store.replace("results.csv", tables.as_csv(results.rows, header))
    header = [*keys, "metric", "mean", "low", "high", "n"]
    store.replace("means.csv", tables.as_csv(results.means, header))
    header = [*keys, "metric", "against", "difference", "low", "high", "n"]
    store.replace("differences.csv", tables.as_csv(results.differences, header))
    store.replace("report.html", page.render(name, keys, points, results.rows, planned))


def load(folder: str | os.PathLike[str]) -> Results:
    """Opens a sweep's folder, of this version or an earlier one. Runs and changes nothing."""
    store = Store(Path(folder).resolve())
    listing = store.folder / "results.csv"
    if not (is_sweep(store.folder) and listing.is_file()):
        raise ScenarioError(
            f"{folder} is not a sweep's folder: it needs sweep.json and results.csv"
        )
    combinations: dict[str, Combination] = {}
    try:
        with listing.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                keys = list(row)[: list(row).index("seed")]
                values, run = {key: _value(row[key]) for key in keys}, Path(row["folder"]).name
                if not store.summary(run):
                    raise ScenarioError(f"{folder} has lost runs/{run}. Give its command again.")
                known = combinations.get(repr(values)) or Combination(values, [], {})
                known.runs[int(row["seed"])] = run
                groups = known.groups or _groups(store.folder / "runs" / run)
                combinations[repr(values)] = known._replace(groups=groups)
    except ScenarioError:
        raise
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise ScenarioError(
            f"{listing} is not as the sweep wrote it ({error}). Give the sweep's command again."
        ) from None
    return tabulate(store, combinations.values())


def _value(cell: str) -> Any:
    with contextlib.suppress(ValueError):
        return float(cell) if cell in ("inf", "-inf") else json.loads(cell)
    return tables.from_cell(cell) or None


def _groups(run: Path) -> list[str]:
    try:
        return vehicle_groups(tomllib.loads((run / "scenario.toml").read_text(encoding="utf-8")))
    except FileNotFoundError:  # its process crashed first
        return []


def _head(seed: int, run: str, summary: Mapping[str, Any]) -> Row:
    lines = summary.get("error", "").splitlines()
    return {
        "seed": seed,
        **{key: summary.get(key) for key in ("status", "digest", "reproducible", "wall_time")},
        # Where and what. The traceback between them is in the run's summary.
        "error": " ".join(lines[:1] + lines[1:][-1:]),
        "folder": f"runs/{run}",
    }
