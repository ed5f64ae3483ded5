"""What must hold before a real vehicle is armed, and what to change where it does not."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from skyshoal.scenario import Origin
from skyshoal_sim_mavlink.authority import PROMPT
from skyshoal_sim_mavlink.autopilot import Refusal, Task, long_command
from skyshoal_sim_mavlink.firmware import Firmware
from skyshoal_sim_mavlink.link import STATION_SYSTEM, mav
from skyshoal_sim_mavlink.settings import MavlinkSettings

_STATION_GONE = 5.0
"""Seconds without a heartbeat after which a ground station counts as absent."""
_FENCE_CEILING, _FENCE_CIRCLE = 1, 2
_CONTINUE_IF_LANDING = 8


class Finding(NamedTuple):
    topic: str
    verdict: Literal["ok", "warning", "refused"]
    detail: str
    remedy: str = ""

    @property
    def sentence(self) -> str:
        return f"{self.detail}. {self.remedy}".strip()


class Preflight:
    """The checks that need nothing but common MAVLink. A subclass adds its firmware's."""

    fence_remedy = "Switch it on"
    watches_us = False
    """Whether a failsafe acts when our heartbeats stop."""

    def __init__(
        self,
        firmware: Firmware,
        settings: MavlinkSettings,
        origin: Origin,
        others: Mapping[int, float],
    ) -> None:
        """`others` has when each system id on the link that is no autopilot was last heard."""
        self.firmware, self.autopilot = firmware, firmware.autopilot
        self.settings, self.origin, self.others = settings, origin, others

    def read(self) -> Task[None]:
        request = long_command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
        latest = self.autopilot.latest
        with contextlib.suppress(Refusal):
            yield from self.autopilot.ask("", lambda: "AUTOPILOT_VERSION" in latest, request)

    def choose_system_id(self) -> None:
        """Called once the checks have passed, and only with consent to arm."""

    def findings(self) -> Iterator[Finding]:
        yield from (self._firmware(), self._position(), self._altitude(), self._fence())
        yield self._round_trip()

    def lapses(self) -> list[Finding]:
        """The checks that can begin to fail during a run, and do now."""
        return [each for each in (self._fence(),) if each.verdict == "refused"]

    def _firmware(self) -> Finding:
        name = self.firmware.name
        if report := self.autopilot.latest.get("AUTOPILOT_VERSION"):
            name += ", version {}.{}.{}".format(*report.flight_sw_version.to_bytes(4))
        if not self.firmware.guided:
            return Finding("firmware", "warning", f"{name}, takes only raw MAVLink")
        can = self.firmware.abilities()
        limits = {"cruise": can.cruise_speed, "climb": can.climb, "descent": can.descent}
        speeds = ", ".join(f"{key} {each:g}" for key, each in limits.items() if each < math.inf)
        return Finding("firmware", "ok", f"{name}; {speeds} m/s")

    def _position(self) -> Finding:
        distance, radius = math.hypot(*self.firmware.position[:2]), self.settings.fence_radius
        detail = f"it is {distance:,.0f} m from the origin"
        if distance <= radius:
            return Finding("origin", "ok", detail)
        detail += f", outside its `fence_radius` of {radius:g} m"
        return Finding("origin", "refused", detail, f"It stands at {self._place()}.")

    def _altitude(self) -> Finding:
        fix, tolerance = self.autopilot.latest["GLOBAL_POSITION_INT"], self.settings.alt_tolerance
        detail = f"it stands {fix.alt / 1000:.0f} m above sea level"
        if not self.firmware.abilities().takes_off:
            return Finding("altitude", "ok", detail)
        if abs(fix.alt / 1000 - self.origin.alt) > tolerance:
            detail += f", but `origin.alt` is {self.origin.alt:g}, so heights would be wrong"
            remedy = f"Write origin = {{ {self._place()} }}, or on a slope raise `alt_tolerance`."
            return Finding("altitude", "refused", detail, remedy)
        if abs(height := fix.relative_alt / 1000) > tolerance:
            detail = f"it stands {height:.0f} m above its home, from which heights count"
            return Finding("altitude", "refused", detail, "Set its home here, or restart it.")
        return Finding("altitude", "ok", detail)

    def _fence(self) -> Finding:
        if self._fence_is_on():
            return Finding("fence", "ok", "the autopilot's own fence is on")
        if not self.settings.autopilot_fence:
            return Finding("fence", "ok", "the autopilot's own fence is off, as the scenario says")
        detail = "the autopilot's own fence is off, and Skyshoal's ends with its process"
        remedy = f"{self.fence_remedy}, or say `autopilot_fence = false` to fly without it."
        return Finding("fence", "refused", detail, remedy)

    def _fence_is_on(self) -> bool:
        enabled = self.autopilot.latest["SYS_STATUS"].onboard_control_sensors_enabled
        return bool(enabled & mav.MAV_SYS_STATUS_GEOFENCE)

    def _round_trip(self) -> Finding:
        if (seconds := self.autopilot.freshness.round_trip) is None:
            detail = "it does not answer TIMESYNC, so late telemetry would pass for fresh"
            return Finding("round trip", "warning", detail)
        detail = f"the link's round trip is {seconds:.2f} s"
        if seconds < PROMPT:
            return Finding("round trip", "ok", detail)
        remedy = f"Commands need less than {PROMPT:g} s: use a faster or less busy link."
        return Finding("round trip", "refused", detail, remedy)

    def _place(self) -> str:
        fix = self.autopilot.latest["GLOBAL_POSITION_INT"]
        return f"lat = {fix.lat / 1e7}, lon = {fix.lon / 1e7}, alt = {fix.alt / 1000:.0f}"


class ArduPilotPreflight(Preflight):
    """ArduPilot's ground-station failsafe watches one system id, whoever sends as it."""

    fence_remedy = "Set FENCE_ENABLE to 1, with a FENCE_TYPE and a FENCE_ACTION"
    _COMMON = (("FENCE_TYPE",), ("FENCE_ACTION",), ("FENCE_RADIUS",), ("BATT_FS_LOW_ACT",))
    _BY_FIRMWARE: Mapping[str, tuple[tuple[str, ...], ...]] = {
        "ArduCopter": (
            *(("FS_THR_ENABLE",), ("FS_OPTIONS",), ("RTL_ALT", "RTL_ALT_M")),
            *(("FENCE_ALT_MAX",), ("FENCE_AUTOENABLE",)),
        ),
        "ArduPlane": (("THR_FAILSAFE",), ("FS_LONG_ACTN",), ("FENCE_AUTOENABLE",)),
        "ArduRover": (("FS_THR_ENABLE",), ("FS_ACTION",)),
    }

    def read(self) -> Task[None]:
        autopilot = self.autopilot
        yield from super().read()
        self._failsafe, self._enabled = yield from autopilot.require(
            "FS_GCS_ENABLE", "FS_GCS_ENABL"
        )
        self._id_name, first = yield from autopilot.require("SYSID_MYGCS", "MAV_GCS_SYSID")
        wanted = [*self._COMMON, *self._BY_FIRMWARE.get(self.firmware.name, ())]
        if self._id_name == "MAV_GCS_SYSID":  # from 4.7 it can watch a range
            wanted.append(("MAV_GCS_SYSID_HI",))
        self._values: dict[str, float] = {}
        for names in wanted:
            if found := (yield from autopilot.read(*names)):
                self._values[found[0]] = found[1]
        last = max(first, self._values.get("MAV_GCS_SYSID_HI", 0))
        self._watched = range(int(first), int(last) + 1)
        autopilot.station_system = self._watched[0]

    def choose_system_id(self) -> None:
        if self._enabled and self.settings.gcs_failsafe == "skyshoal":
            self.autopilot.source, self.watches_us = self._watched[0], True

    def findings(self) -> Iterator[Finding]:
        yield from super().findings()
        yield self._station_failsafe()
        yield from self._advice()

    def lapses(self) -> list[Finding]:
        finding = self._station_failsafe()
        return super().lapses() + [finding] * (finding.verdict == "refused")

    def _fence_is_on(self) -> bool:
        at_takeoff = self._values.get("FENCE_AUTOENABLE") and self._values.get("FENCE_ACTION")
        return super()._fence_is_on() or bool(at_takeoff)

    def _station_failsafe(self) -> Finding:
        topic, name, own = "GCS failsafe", self._id_name, self.settings.gcs_failsafe == "skyshoal"
        if not self._enabled:
            detail = (
                f"{self._failsafe} is 0, so nothing brings it home if Skyshoal or its link dies"
            )
            return Finding(topic, "warning", detail, f"Set it to 1, and {name} to 254.")
        recently = self.autopilot.now - _STATION_GONE
        stations = [each for each in self._watched if self.others.get(each, -math.inf) > recently]
        watches = f"{self._failsafe} watches system {(stations or self._watched)[0]}"
        if own and stations:
            detail = f"{watches}, which a ground station has, so it would not notice Skyshoal's end"
            remedy = (
                f"Set {name} to an id that no station has, or say "
                '`gcs_failsafe = "station"` to have it watch the station alone.'
            )
            return Finding(topic, "refused", detail, remedy)
        if not own and not stations:
            remedy = 'Connect the station, or say `gcs_failsafe = "skyshoal"`.'
            return Finding(topic, "refused", f"{watches}, but no such station is heard", remedy)
        if own and STATION_SYSTEM in self._watched:
            detail = f"{watches}, as which Skyshoal speaks, but so do ground stations"
            remedy = f"If you may connect one, set {name} to 254."
            return Finding(topic, "warning", detail, remedy)
        return Finding(topic, "ok", f"{watches}, which is {'Skyshoal' if own else 'the station'}")

    def _advice(self) -> Iterator[Finding]:
        values, settings = self._values, self.settings
        kinds = int(values.get("FENCE_TYPE", 0)) if self._fence_is_on() else 0
        if kinds & _FENCE_CIRCLE and (radius := values.get("FENCE_RADIUS")):
            if radius < settings.fence_radius:
                detail = f"FENCE_RADIUS, {radius:g} m from its home, is inside `fence_radius`"
                yield Finding("fence", "warning", detail, "It will refuse targets between the two.")
        elif kinds == _FENCE_CEILING:
            detail = "the autopilot's fence limits only its height"
            yield Finding("fence", "warning", detail, "Add a circle or a polygon to FENCE_TYPE.")
        name = "RTL_ALT_M" if "RTL_ALT_M" in values else "RTL_ALT"
        height = values.get(name, 0) / (100 if name == "RTL_ALT" else 1)
        if kinds & _FENCE_CEILING:
            height = min(height, values.get("FENCE_ALT_MAX", height))
        if height > settings.ceiling:
            detail = f"a return climbs to {height:g} m, above `ceiling` = {settings.ceiling:g} m"
            yield Finding("return", "warning", detail, f"Lower {name}.")
        options = int(values.get("FS_OPTIONS", _CONTINUE_IF_LANDING))
        if self._enabled and not options & _CONTINUE_IF_LANDING:
            detail = "losing the link during a landing would end the landing"
            remedy = f"Set FS_OPTIONS to {options | _CONTINUE_IF_LANDING}."
            yield Finding("GCS failsafe", "warning", detail, remedy)
        for topic, names in {
            "GCS failsafe": ("FS_LONG_ACTN", "FS_ACTION"),
            "RC failsafe": ("FS_THR_ENABLE", "THR_FAILSAFE"),
            "battery failsafe": ("BATT_FS_LOW_ACT",),
        }.items():
            for name in values.keys() & names:
                if values[name]:
                    yield Finding(topic, "ok", f"{name} is {values[name]:g}")
                else:
                    detail = f"{name} is 0, so the {topic} does nothing"
                    yield Finding(topic, "warning", detail, "Choose an action for it.")
