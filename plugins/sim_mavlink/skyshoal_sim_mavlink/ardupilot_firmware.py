"""What ArduPilot's vehicles share: their parameters, modes and targets."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import ClassVar

from skyshoal.backend import Command
from skyshoal.scenario import Origin
from skyshoal_common.geo import to_geodetic
from skyshoal_sim_mavlink.authority import ANY_MODE, verb
from skyshoal_sim_mavlink.autopilot import (
    RETRY_AFTER,
    TRIES,
    Autopilot,
    Silence,
    Task,
    long_command,
)
from skyshoal_sim_mavlink.firmware import Firmware
from skyshoal_sim_mavlink.link import Message, mav
from skyshoal_sim_mavlink.mode_switch import ModeSwitch

TARGET_REPORT = "POSITION_TARGET_GLOBAL_INT"
_METRES_A_UNIT = 0.0111
"""Of latitude or, at most, longitude, as MAVLink counts them."""
_MODE_OF_COMMAND: dict[int | str, str] = {
    mav.MAV_CMD_NAV_LAND: "LAND",
    mav.MAV_CMD_NAV_RETURN_TO_LAUNCH: "RTL",
    mav.MAV_CMD_NAV_LOITER_UNLIM: "LOITER",
    mav.MAV_CMD_MISSION_START: "AUTO",
    mav.MAV_CMD_DO_LAND_START: "AUTO",
    mav.MAV_CMD_DO_REPOSITION: "GUIDED",
}


class ArduPilotFirmware(Firmware):
    guided = "GUIDED"
    velocity_lasts = 3.0
    parameters: ClassVar[Mapping[str, Mapping[str, float]]] = {}
    """For each limit, its names in every version, and the size of each one's unit in SI."""
    speed_type = mav.SPEED_TYPE_GROUNDSPEED
    sets_vertical_speeds = False
    mode_channel = ""
    """The parameter that names the channel of the pilot's mode switch."""

    def __init__(self, autopilot: Autopilot, origin: Origin, simulated: bool) -> None:
        super().__init__(autopilot, origin, simulated)
        self.limits: dict[str, float] = {}
        self.first_fix = autopilot.latest["GLOBAL_POSITION_INT"]
        self.targets: deque[Message] = deque(maxlen=300)
        """The latest that we sent."""
        self._speeds_changed: set[int] = set()
        self._mode_switch = ModeSwitch(autopilot)

    def read_limits(self) -> Task[None]:
        for limit, units in self.parameters.items():
            name, value = yield from self.autopilot.require(*units)
            self.limits[limit] = value * units[name]

    def mode_asked(self, message: Message) -> int | None:
        what = verb(message)
        if what == "SET_MODE":
            return int(message.custom_mode)
        if what == mav.MAV_CMD_DO_SET_MODE:
            return int(message.param2)
        if what == mav.MAV_CMD_NAV_TAKEOFF or super().mode_asked(message) is None:
            return None
        return self.modes.get(_MODE_OF_COMMAND.get(what, ""), ANY_MODE)

    def note_mode_switch(self) -> Task[None]:
        if self.mode_channel:
            yield from self._mode_switch.note_position(self.mode_channel)

    def arm(self, mode: str = "") -> Task[None]:
        mode = mode or self.guided
        if not self.autopilot.authority.settled_in(self.modes[mode]):
            self._mode_switch.doubt()
            yield from self.enter(mode)
        yield from self._mode_switch.raise_if_moved()
        yield from super().arm(mode)

    def steer(self, command: Command) -> Task[None]:
        yield from self.send_target(command.target, command.rate, command.climb, command.descent)

    def send_target(
        self,
        target: Sequence[float],
        speed: float | None = None,
        climb: float | None = None,
        descent: float | None = None,
    ) -> Task[None]:
        """Sends a target until the autopilot reports it as its own.

        An acknowledgement does not say which target it is for, so a late one proves nothing.
        """
        autopilot, began, acks = self.autopilot, self.autopilot.now, self.autopilot.acks
        request, what = self._reposition(target), "go to ({:g}, {:g}, {:g})".format(*target)
        can = self.abilities()
        wanted = {self.speed_type: (speed, can.cruise_speed)}
        if self.sets_vertical_speeds:
            wanted[mav.SPEED_TYPE_CLIMB_SPEED] = climb, can.climb
            wanted[mav.SPEED_TYPE_DESCENT_SPEED] = descent, can.descent
        speeds = self._speed_requests(wanted)
        self.targets.append(request)
        answered = False
        for attempt in range(TRIES):
            yield from self.await_setpoint()
            acks.pop(request.command, None)
            acks.pop(mav.MAV_CMD_DO_CHANGE_SPEED, None)
            sent_at = autopilot.now
            # A new kind of target resets the speeds, so they follow every target.
            for message in (request, *speeds):
                autopilot.send(message)
            yield from autopilot.wait(RETRY_AFTER)
            # Speeds are not reported back, so they go twice in case the acknowledgement was stale.
            speeds_set = not speeds or (attempt and mav.MAV_CMD_DO_CHANGE_SPEED in acks)
            if self.heads_for(request, since=sent_at - RETRY_AFTER):
                answered = True
                if speeds_set:
                    self._speeds_changed = {kind for kind, (asked, _) in wanted.items() if asked}
                    return
            elif request.command in acks:
                answered = True
                if attempt:  # the first refusal may be that of the target before
                    yield from autopilot.raise_if_refused(what, request, began)
        # Sub reports no target, and a path planner reports its own. They have had five.
        if not answered:
            raise Silence(f"the autopilot did not answer {TRIES} requests to {what}")

    def heads_for(self, request: Message, since: float) -> bool:
        latest = self.autopilot.latest
        if self.autopilot.freshness.date(TARGET_REPORT) < since:
            return False
        report, position = latest[TARGET_REPORT], latest["GLOBAL_POSITION_INT"]
        up = report.alt - (position.alt - position.relative_alt) / 1000
        level = self.abilities().planar or abs(up - request.z) < 0.25
        return level and apart(report, request) < 0.2

    def _reposition(self, target: Sequence[float]) -> Message:
        lat, lon, _ = to_geodetic(self.origin, *target)
        frame, place = mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, (round(lat * 1e7), round(lon * 1e7))
        up = target[2] - self.home_up
        up = up if abs(up) > 0.02 else 0.02  # to ArduPilot, 0 means "not given"
        # Without the flag that changes mode, this cannot take the vehicle back from a pilot.
        return mav.MAVLink_command_int_message(
            0, 0, frame, mav.MAV_CMD_DO_REPOSITION, 0, 0, -1, 0, 0, math.nan, *place, up
        )

    def _speed_requests(self, speeds: Mapping[int, tuple[float | None, float]]) -> list[Message]:
        """From each kind of speed, as asked and as the vehicle's own."""
        self._speeds_changed |= {kind for kind, (asked, _) in speeds.items() if asked}
        return [
            long_command(mav.MAV_CMD_DO_CHANGE_SPEED, kind, asked or own, -1)
            for kind, (asked, own) in speeds.items()
            if kind in self._speeds_changed
        ]


def apart(report: Message, request: Message) -> float:
    """Metres, horizontally, between a reported target and one that we sent."""
    return math.hypot(report.lat_int - request.x, report.lon_int - request.y) * _METRES_A_UNIT
