"""Shows a run in a terminal: a progress bar, agents' log lines, and a closing table."""

import sys
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from skyshoal.backend import SECOND, Block, Observer
from skyshoal.errors import RunFailed
from skyshoal.hooks import resolve
from skyshoal.record.result import Result
from skyshoal.registry import Registry
from skyshoal.session import Interrupted, run
from skyshoal.tables import print_table, printable

_MOST_LOG_LINES = 200
_MOST_VEHICLES = 12


def run_and_show(scenario: Any, *, quiet: bool = False, **options: Any) -> Result:
    """`skyshoal.run` as the command line does it, for plugins' commands too."""
    result = None
    try:
        result = run(scenario, observers=[] if quiet else [_Terminal], **options)
    except (RunFailed, Interrupted) as ending:
        result = ending.result
        raise
    finally:
        if result and not quiet:
            show(result, options.get("only"))
    return result


def show(result: Result, only: Sequence[int] | None = None) -> None:
    """`only` is as the run was given it."""
    summary = result.summary
    if result.sim_time or result.status == "ok":  # a run that never began has only zeros
        _show_totals(result, only)
    for warning in summary["warnings"]:
        print(f"warning: {printable(warning)}")
    for reason in summary.get("not_reproducible", ()):
        print(f"not reproducible: {printable(reason)}")
    repeatable = "" if summary["reproducible"] else " (not reproducible)"
    print(
        f"{result.status}: {result.sim_time:.1f} s simulated in {summary['wall_time']:.2f} s, "
        f"digest {result.digest}{repeatable}\nRun folder: {result.folder}"
    )


def _show_totals(result: Result, only: Sequence[int] | None) -> None:
    summary, vehicles = result.summary, result.vehicles
    print_table(
        ("Network", "Backend", "Sent", "Delivered", "Mean delay", "In flight", "Dropped"),
        [_network_row(name, network) for name, network in result.networks.items()],
    )
    for name, network in result.networks.items():
        if remarks := "; ".join(_both_ways(result, name, only) if only else _remarks(network)):
            print(printable(f"{name}: {remarks}"))
    rows = [_vehicle_row(str(vehicle), [entry]) for vehicle, entry in vehicles.items()]
    if len(rows) > _MOST_VEHICLES:
        rows = [_vehicle_row(f"mean of {len(rows):,}", list(vehicles.values()))]
    print_table(("Vehicle", "Distance", "Energy", "Result"), rows)
    for name, _, describe in Registry().summary_entries.values():
        if describe and name in summary:
            for line in resolve(describe)(summary[name]):
                print(printable(line))


def _network_row(name: str, network: dict[str, Any]) -> Iterable[str]:
    delivered, attempts, delay = network["delivered"], network["attempts"], network["delay"]["mean"]
    return (
        name,
        network["backend"],
        f"{network['sent']:,}",
        f"{delivered:,}" + (f" ({delivered / attempts:.1%})" if attempts else ""),
        "" if delay is None else f"{delay * 1000:,.2f} ms",
        f"{network['in_flight']:,}",
        ", ".join(f"{count:,} {reason}" for reason, count in network["dropped"].items()) or "0",
    )


def _remarks(network: dict[str, Any]) -> Iterable[str]:
    """What the share delivered hides: it mixes unicasts with each attempt at a broadcast."""
    unicasts, hops = network["unicasts"], network["hops"]
    heard = network["broadcasts"]["heard"]
    if unicasts["sent"] and (heard is not None or (hops["max"] or 1) > 1):
        over = f", in {hops['mean']:.1f} hops on average" if hops["mean"] else ""
        yield f"{unicasts['delivered']:,} of {unicasts['sent']:,} unicasts arrived{over}"
    if heard is not None:
        yield f"{heard:,.1f} vehicles heard each broadcast on average"


def _both_ways(result: Result, network: str, local: Sequence[int]) -> Iterable[str]:
    """A member of a real swarm also records what it heard from the others."""
    if delivered := result.networks[network]["delivered"]:
        packets = result.table("packets", ["network", "source", "outcome"])
        arrived = (packets["network"] == network) & (packets["outcome"] == "delivered")
        heard = int(np.isin(packets["source"][arrived], local, invert=True).sum())
        yield (
            f"Delivered counts both ways: {delivered - heard:,} arrivals of packets sent from "
            f"here, and {heard:,} packets heard from other vehicles"
        )


def _vehicle_row(name: str, entries: Sequence[dict[str, Any]]) -> Iterable[str]:
    distance = fmean(entry["distance"] or 0 for entry in entries)
    energies = [entry["energy"] for entry in entries if entry["energy"] is not None]
    result = entries[0].get("ended", entries[0]["result"]) if len(entries) == 1 else None
    text = "" if result is None else str(result)
    return (
        name,
        f"{distance:,.1f} m",
        f"{fmean(energies) / 1000:,.1f} kJ" if energies else "unknown",
        text[:70] + "…" * (len(text) > 70),
    )


class _Terminal(Observer):
    def start(self) -> None:
        self._lines = 0
        self._bar: Any = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(),
                "{task.completed:.1f} s",
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                transient=True,
                refresh_per_second=4,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._task = self._bar.add_task("", total=self.run.plan.duration)
            self._bar.start()

    def observe(self, time_ns: int, blocks: Sequence[Block]) -> None:
        if self._bar:
            self._bar.update(self._task, completed=time_ns / SECOND)
        for topic, _, columns in blocks:
            if topic == "logs" and self._lines <= _MOST_LOG_LINES:
                for when, vehicle, level, text in zip(*columns.values(), strict=True):
                    self._lines += level != "DEBUG"
                    if self._lines > _MOST_LOG_LINES:
                        print("Further log lines are in the recording alone.", file=sys.stderr)
                        break
                    if level != "DEBUG":
                        who = f"vehicle {vehicle}: " if vehicle else ""
                        print(f"{when / SECOND:9.3f} s  {who}{printable(text)}", file=sys.stderr)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
