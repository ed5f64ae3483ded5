"""What must hold before a real PX4 is armed."""

from collections.abc import Iterator

from skyshoal_sim_mavlink.autopilot import Task
from skyshoal_sim_mavlink.link import mav
from skyshoal_sim_mavlink.preflight import Finding, Preflight

_PARAMETERS = (
    *("GF_ACTION", "GF_MAX_HOR_DIST", "GF_MAX_VER_DIST", "RTL_RETURN_ALT", "COM_LOW_BAT_ACT"),
    *("COM_OF_LOSS_T", "COM_OBL_RC_ACT", "NAV_RCL_ACT", "NAV_DLL_ACT", "COM_RC_OVERRIDE"),
)
_OFFBOARD_LOSS = (
    *("enters POSITION", "enters ALTITUDE", "enters STABILIZED", "returns", "lands", "holds"),
    *("terminates the flight", "disarms"),
)
"""By COM_OBL_RC_ACT."""
_DRIFTS, _NEEDS_STICKS, _FALLS = (1, 2), (0, 1, 2), (6, 7)
_FALLS_WITHOUT_STICKS = (5, 6)
"""Values of NAV_RCL_ACT, which acts in place of a mode that needs sticks when there are none."""
_LONGEST_LOSS = 5.0
_FENCE_WARNS = 1
_STICKS_END_OFFBOARD = 2


class Px4Preflight(Preflight):
    """Its OFFBOARD failsafe always watches us, so its ground-station one is left to stations."""

    fence_remedy = "Set GF_MAX_HOR_DIST or upload a fence, with a GF_ACTION of 2, 3 or 5"

    def read(self) -> Task[None]:
        autopilot = self.autopilot
        yield from super().read()
        self._values: dict[str, float] = {}
        if not self.firmware.guided:
            return
        for name in _PARAMETERS:
            _, self._values[name] = yield from autopilot.require(name)
        self._fence_items = yield from self._count_fence_items()

    def choose_system_id(self) -> None:
        # It gives its reasons only to a station. Posing as one would hide the loss of a real one.
        if self._values.get("NAV_DLL_ACT") == 0:
            self.autopilot.roles.append(mav.MAV_TYPE_GCS)

    def findings(self) -> Iterator[Finding]:
        yield from super().findings()
        if self._values:
            yield self._offboard_failsafe()
            yield from self._advice()

    def _count_fence_items(self) -> Task[int]:
        autopilot, kind = self.autopilot, mav.MAV_MISSION_TYPE_FENCE
        latest = autopilot.latest
        yield from autopilot.ask(
            "list its fence",
            lambda: "MISSION_COUNT" in latest and latest["MISSION_COUNT"].mission_type == kind,
            mav.MAVLink_mission_request_list_message(0, 0, kind),
        )
        autopilot.send(mav.MAVLink_mission_ack_message(0, 0, mav.MAV_MISSION_ACCEPTED, kind))
        return int(latest["MISSION_COUNT"].count)

    def _fence_is_on(self) -> bool:
        values = self._values
        if values.get("GF_ACTION", 0) <= _FENCE_WARNS:
            return False
        return self._bounds_its_range or values["GF_MAX_VER_DIST"] > 0

    @property
    def _bounds_its_range(self) -> bool:
        return self._values["GF_MAX_HOR_DIST"] > 0 or self._fence_items > 0

    def _offboard_failsafe(self) -> Finding:
        topic, values = "OFFBOARD failsafe", self._values
        action, seconds = int(values["COM_OBL_RC_ACT"]), values["COM_OF_LOSS_T"]
        does = dict(enumerate(_OFFBOARD_LOSS)).get(action, f"takes action {action}")
        detail = f"after {seconds:g} s without Skyshoal it {does}"
        remedy = "Set COM_OBL_RC_ACT to 3, 4 or 5: return, land or hold."
        if action in _NEEDS_STICKS and values["NAV_RCL_ACT"] in _FALLS_WITHOUT_STICKS:
            detail += ", or with no transmitter stops its motors, by NAV_RCL_ACT"
            return Finding(topic, "refused", detail, remedy)
        if action in _FALLS:
            return Finding(topic, "refused", f"{detail}, and so falls", remedy)
        if action in _DRIFTS:
            return Finding(topic, "warning", f"{detail}, and so drifts", remedy)
        if not 0.5 <= seconds <= _LONGEST_LOSS:
            remedy = f"Set COM_OF_LOSS_T between 1 and {_LONGEST_LOSS:g}."
            return Finding(topic, "warning" if seconds > 0.5 else "refused", detail, remedy)
        return Finding(topic, "ok", detail)

    def _advice(self) -> Iterator[Finding]:
        values, settings = self._values, self.settings
        if self._fence_is_on() and not self._bounds_its_range:
            detail = "the autopilot's fence limits only its height"
            yield Finding("fence", "warning", detail, "Set GF_MAX_HOR_DIST, or upload a fence.")
        if (
            self._fence_is_on()
            and 0 < (radius := values["GF_MAX_HOR_DIST"]) < settings.fence_radius
        ):
            detail = f"GF_MAX_HOR_DIST, {radius:g} m from its home, is inside `fence_radius`"
            yield Finding(
                "fence", "warning", detail, "Its failsafe will take over between the two."
            )
        if (height := values["RTL_RETURN_ALT"]) > settings.ceiling:
            detail = f"a return climbs to {height:g} m, above `ceiling` = {settings.ceiling:g} m"
            yield Finding("return", "warning", detail, "Lower RTL_RETURN_ALT.")
        if values["NAV_DLL_ACT"]:
            detail = "NAV_DLL_ACT watches the ground station, without which it will not arm"
            yield Finding("GCS failsafe", "ok", detail)
        if not (override := int(values["COM_RC_OVERRIDE"])) & _STICKS_END_OFFBOARD:
            detail = "moving the sticks does not end OFFBOARD, so the pilot must change mode"
            remedy = f"Set COM_RC_OVERRIDE to {override | _STICKS_END_OFFBOARD}."
            yield Finding("pilot", "warning", detail, remedy)
        if not values["COM_LOW_BAT_ACT"]:
            detail = "COM_LOW_BAT_ACT is 0, so the battery failsafe only warns"
            yield Finding("battery failsafe", "warning", detail, "Choose an action for it.")
