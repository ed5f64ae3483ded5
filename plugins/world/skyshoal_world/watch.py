"""The component of every run that counts collisions, near misses, crashes and targets found."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from skyshoal import ScenarioError
from skyshoal.backend import (
    SECOND,
    Component,
    Listing,
    Readings,
    Ready,
    Role,
    RunInfo,
    StateBatch,
    Stop,
    TimedEvent,
)
from skyshoal.messages import Report
from skyshoal_world.boxes import TooCrowded
from skyshoal_world.encounters import NEAR_MISS, RADIUS, Encounters
from skyshoal_world.tracks import Gatherer

if TYPE_CHECKING:
    from skyshoal_world.bounds import Bounds

_MOST_WAITING_BYTES = 2_000_000
_MOST_WAITING_SECONDS = 0.5
"""On the wall clock, for whoever watches the run."""


class Watch(Component):
    """Unless collisions kill, it is never stepped: it reads its mail when the run is recorded."""

    def __init__(self, role: Role, run: RunInfo) -> None:
        super().__init__(role, run)
        self._settings = settings = run.plan.tables.get("world")
        self._kills = bool(settings and settings.on_collision == "kill")
        self._gatherer, self._looked_at = Gatherer(), time.monotonic()
        self._summary: dict[str, Any] = {"collisions": 0, "near_misses": 0, "crashes": 0}
        self._encounters: Encounters | None = None
        self._bounds: Bounds | None = None
        self._destroyed: set[int] = set()
        self._sightings: set[tuple[int, int]] = set()
        self._targets = len(run.world.target_tracks()(0))
        self.on("ready", Ready, self._on_ready)
        self.on("states", StateBatch, self._gatherer.add, at_once=self._kills)
        self.on("event", TimedEvent, self._on_event, at_once=not run.world.empty)
        self.on("record", int, self._on_record)
        if self._targets:
            self.on("readings", Readings, self._on_readings)

    @classmethod
    def wanted(cls, run: RunInfo) -> bool:
        return not run.plan.replicas  # they pass through each other, so their caller counts

    def start(self) -> None:
        self._ids, plan = self._gatherer.ids, self.context.plan
        if len(self._ids) > 1:
            radii = [plan.vehicle(each).keys.get("radius", RADIUS) for each in self._ids.tolist()]
            near_miss = self._settings.near_miss if self._settings else NEAR_MISS
            self._encounters = Encounters(np.array(radii), near_miss)
        if self._settings:
            from skyshoal_world.bounds import Bounds  # runs with no world load none of it

            self._bounds = Bounds(self.context, self._ids)

    def advance(self, time_ns: int) -> None:
        if self._kills:
            self._look()
        elif self._gatherer.waiting_bytes > _MOST_WAITING_BYTES:
            self._on_record(time_ns)

    def stop(self, stop: Stop) -> None:
        self._kills = False
        self._look(final=True)
        if self._bounds and self._settings and self._settings.no_fly:
            self._summary["no_fly_entries"] = self._bounds.entries
        if self._targets:
            found = {target for _, target in self._sightings}
            self._summary |= {"targets": self._targets, "targets_found": len(found)}
        self.summarise("world", self._summary)

    def _look(self, final: bool = False) -> None:
        tracks, encounters = self._gatherer.take(final), self._encounters
        if tracks and self._bounds:
            self._bounds.follow(tracks)
        if not encounters:
            return
        try:
            if tracks:
                encounters.follow(tracks)
        except TooCrowded:
            self._encounters = None
        ended = encounters.take_ended(final)
        touched = encounters.touch(ended)
        if len(ended):
            pairs = self._ids[np.array(encounters.vehicles(ended))]
            east, north, up = ended["place"].T
            self.context.write(
                "encounters",
                time_ns=ended["time_ns"],
                kind=np.where(touched, "collision", "near_miss"),
                vehicle=pairs.min(axis=0),
                other=pairs.max(axis=0),
                east=east,
                north=north,
                up=up,
                distance=ended["distance"],
            )
            self._summary["collisions"] += int(touched.sum())
            self._summary["near_misses"] += int((~touched).sum())
        if self._kills:
            going = encounters.open[encounters.open["counts"]]
            self._destroy(
                encounters, np.concatenate([ended[touched], going[encounters.touch(going)]])
            )
        if not self._encounters:
            self._summary |= {"collisions": None, "near_misses": None}
            text = "too many vehicles are in one place to count collisions. Spread them out."
            self.context.log(text, level="WARNING")

    def _destroy(self, encounters: Encounters, collisions: Any) -> None:
        vehicles = set(self._ids[np.concatenate(encounters.vehicles(collisions))].tolist())
        if vehicles := vehicles - self._destroyed:
            self._destroyed |= vehicles
            self.context.emit("kill", sorted(vehicles), "collided")

    def _on_ready(self, ready: Ready) -> None:
        if ready.abilities:
            self._gatherer.expect(ready.abilities[0][0], ready.period_ns)
        if ready.hardware and ready.abilities and self._kills:
            raise ScenarioError('world.on_collision: "kill" cannot go with real vehicles')

    def _on_record(self, _: int) -> None:
        now = time.monotonic()
        is_late = now > self._looked_at + _MOST_WAITING_SECONDS
        if not self._kills and (is_late or self._gatherer.waiting_bytes > _MOST_WAITING_BYTES):
            self._looked_at = now
            self._look()

    def _on_event(self, timed: TimedEvent) -> None:
        if timed.event["action"] != "kill":
            return
        self._destroyed.update(timed.event["vehicles"])
        if timed.reason in ("crashed", "collided"):  # also where the agent has already returned
            ends = {vehicle: {"ended": timed.reason} for vehicle in timed.event["vehicles"]}
            self.publish("report", Report(vehicles=ends))
        for vehicle in timed.event["vehicles"] if timed.reason == "crashed" else ():
            east, north, up = self._gatherer.latest(vehicle)
            self._summary["crashes"] += 1
            self.context.write(
                "encounters",
                time_ns=timed.time_ns,
                kind="crash",
                vehicle=vehicle,
                other=0,
                east=east,
                north=north,
                up=up,
                distance=0,
            )
            text = (
                f"crashed at ({east:.1f}, {north:.1f}, {up:.1f}), {timed.time_ns / SECOND:g} s in"
            )
            self.context.notes.logs.append((timed.time_ns, vehicle, "WARNING", text))

    def _on_readings(self, readings: Readings) -> None:
        """Any sensor finds targets whose `detections` have a `kind` and an `id`."""
        if "detections" not in readings.lists:
            return
        listing = Listing.unpack(readings.lists["detections"])
        if len(listing.rows) and {"kind", "id"} <= listing.columns.keys():
            ids = listing.columns["id"].astype(np.int64)
            real = (listing.columns["kind"] == "target") & (ids > 0)
            vehicles = np.frombuffer(readings.vehicles, np.uint16)[listing.rows[real]]
            seen = set(zip(vehicles.tolist(), ids[real].tolist(), strict=True))
            if new := sorted(seen - self._sightings):
                self._sightings.update(new)
                vehicle, target = np.transpose(new)
                self.context.write(
                    "detections",
                    time_ns=readings.time_ns,
                    vehicle=vehicle,
                    kind="target",
                    id=target,
                )


def describe(summary: dict[str, Any]) -> list[str]:
    if summary["collisions"] is None:
        return []
    parts = [f"Collisions: {summary['collisions']:,}", f"near misses: {summary['near_misses']:,}"]
    if summary["crashes"]:
        parts.append(f"crashes: {summary['crashes']:,}")
    if "no_fly_entries" in summary:
        parts.append(f"entries into no-fly zones: {summary['no_fly_entries']:,}")
    if "targets" in summary:
        parts.append(f"targets found: {summary['targets_found']:,} of {summary['targets']:,}")
    return [", ".join(parts)]
