"""Checks that an array agent reads no other vehicle's row, by running each row alone."""

import os
import tempfile
from itertools import zip_longest
from typing import Annotated, Any, NamedTuple

import numpy as np
import typer

import skyshoal
from skyshoal import Result, RunFailed, Scenario, ScenarioError
from skyshoal.tables import printable

_METRES = 1e-3
"""numpy may round a long array's sums differently from a short one's."""


class RowCheck(NamedTuple):
    same: bool
    detail: str


def check_rows(scenario: str | os.PathLike[str] | Scenario, **options: Any) -> RowCheck:
    """Runs a scenario as it is, and with each vehicle in a swarm of its own, as under `fly`.

    The options are those of `skyshoal.run`.
    """
    with tempfile.TemporaryDirectory(prefix="skyshoal-") as folder:
        with skyshoal.Session(scenario, out=f"{folder}/whole", unattended=True, **options) as run:
            if "swarm" not in run.plan.forms.values():
                raise ScenarioError(f"{run.plan.label}: no agent's first parameter is a `Swarm`")
            run.step(np.inf)
        if reasons := run.result.summary.get("not_reproducible"):
            raise ScenarioError(f"{run.plan.label}: two runs cannot be compared: {reasons[0]}")
        try:
            alone = skyshoal.run(scenario, out=f"{folder}/alone", rows_alone=True, **options)
        except RunFailed as failure:
            return RowCheck(False, f"alone, {failure}")
        if difference := _first_difference(run.result, alone):
            return RowCheck(False, difference)
    return RowCheck(True, "each vehicle flies, sends and returns the same when it runs alone")


def _first_difference(whole: Result, alone: Result) -> str:
    differences = [_in_tracks(whole, alone), _in_sends(whole, alone)]
    if found := [each for each in differences if each]:
        return min(found)[1]
    if whole.sim_time != alone.sim_time:
        return f"the run takes {whole.sim_time:g} s, and {alone.sim_time:g} s with each row alone"
    for vehicle, result in whole.results.items():
        if not _alike(result, other := alone.results[vehicle]):
            return f"vehicle {vehicle} returns {result!r:.80}, and {other!r:.80} alone"
    return ""


def _in_tracks(whole: Result, alone: Result) -> tuple[float, str] | None:
    one, other = (_sorted(r.table("states"), "time", "vehicle") for r in (whole, alone))
    shared = slice(min(len(one["time"]), len(other["time"])))
    offsets = [one[axis][shared] - other[axis][shared] for axis in ("east", "north", "up")]
    if not (apart := np.linalg.norm(offsets, axis=0) > _METRES).any():
        return None
    time, vehicle = (one[key][apart.argmax()] for key in ("time", "vehicle"))
    return time, f"from {time:g} s, vehicle {vehicle} flies elsewhere when it runs alone"


def _in_sends(whole: Result, alone: Result) -> tuple[float, str] | None:
    keys = "sent_at", "source", "destination", "size"
    one, other = (
        zip(*(table[key].tolist() for key in keys), strict=True)
        for table in (_sorted(r.table("sends"), "sent_at", "packet") for r in (whole, alone))
    )
    for first, second in zip_longest(one, other):
        if first != second:
            time, vehicle, *_ = min(filter(None, (first, second)))
            return time, f"at {time:g} s, vehicle {vehicle} sends otherwise when it runs alone"
    return None


def _sorted(table: dict[str, Any], first: str, second: str) -> dict[str, Any]:
    order = np.lexsort((table[second], table[first]))
    return {key: values[order] for key, values in table.items()}


def _alike(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return bool(np.isclose(one, other, equal_nan=True))
    return bool(one == other)


def command(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or an example's name.")],
    set_: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="As for `run`.")
    ] = None,
) -> None:
    """Check that an array agent would do the same on separate vehicles. Exits 1 if not."""
    same, detail = check_rows(scenario, set=set_ or ())
    print(printable(f"{'ok' if same else 'differs'}: {detail}."))
    if not same:
        print("A row must use only its own vehicle's row of each array, and what that has heard.")
        raise typer.Exit(1)
