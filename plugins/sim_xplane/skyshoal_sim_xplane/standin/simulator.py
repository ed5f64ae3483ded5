"""One stand-in: what it does with each datagram, and what it sends each frame."""

import contextlib
import ipaddress
import math
import socket
import struct
from collections.abc import Callable

import pymap3d

from skyshoal_sim_xplane.standin.airframes import FOOT, Airframe

Address = tuple[str, int]

_VERSIONS = {10: 105101, 11: 115501, 12: 121400}
_FIFTH_BYTES = {10: (b"@", b"O"), 11: (b"*", b","), 12: (b"*", b",")}
"""By version: the byte that follows the letters DATA, and RREF."""
_BLANK = -999.0
_CRASHED = "sim/flightmodel2/misc/has_crashed"
_MPH = 1.150779
_LEVERS = {
    "pitch": ("sim/joystick/yoke_pitch_ratio", "joystick"),
    "roll": ("sim/joystick/yoke_roll_ratio", "joystick"),
    "yaw": ("sim/joystick/yoke_heading_ratio", "joystick"),
    "throttle": ("sim/flightmodel/engine/ENGN_thro_use[0]", "throttles"),
    "collective": ("sim/cockpit2/engine/actuators/prop_ratio_all", ""),
    "brake": ("sim/flightmodel/controls/parkbrake", ""),
    "flaps": ("sim/cockpit2/controls/flap_ratio", ""),
}
"""The dataref of each, and the override without which the simulator writes over it."""
_INPUT_COLUMNS = {
    **{(row, i): (name, 1, 0) for row in (8, 11) for i, name in enumerate(list(_LEVERS)[:3])},
    (25, 0): ("throttle", 1, 0),
    (39, 0): ("collective", 1 / 20, 0.5),
    (39, 1): ("yaw", -1 / 15, 0),
}
"""The lever that a column of DATA moves, with a scale and an offset."""


class StandIn:
    def __init__(self, airframe: Airframe, port: socket.socket, version: int, fps: float) -> None:
        self.airframe, self.socket, self.version, self.fps = airframe, port, version, fps
        self.data_to: Address | None = None
        self.rows: set[int] = set()
        self.lockstep = self.ignores_controls = False
        self.datarefs: dict[str, float] = {
            "sim/version/xplane_internal_version": _VERSIONS[version],
            "sim/operation/misc/frame_rate_period": 1 / fps,
            "sim/flightmodel/controls/parkbrake": 1,
        }
        self._frames, self._time = 0, 0.0
        self._corner = airframe.place_now()[:3]
        self._injected: dict[str, float] = {}
        self._position_rates: dict[Address, int] = {}
        self._wanted: dict[Address, dict[int, tuple[int, str]]] = {}
        self._handlers: dict[bytes, Callable[[bytes, Address], None]] = {
            b"DATA": self._take_rows,
            b"DSEL": lambda body, _: self.rows.update(_integers(body)),
            b"USEL": lambda body, _: self.rows.difference_update(_integers(body)),
            b"ISE4": self._direct_data,
            b"RREF": self._subscribe,
            b"DREF": self._write,
            b"CMND": self._command,
            b"RPOS": self._want_position,
            b"VEHX": lambda body, _: self._place(body, hold=True),
            b"VEHS": lambda body, _: self._place(body, hold=False),
        }

    def receive(self, datagram: bytes, sender: Address) -> None:
        """Like X-Plane, it says nothing about a datagram that it cannot read."""
        if handler := self._handlers.get(datagram[:4]):
            with contextlib.suppress(struct.error, ValueError):
                handler(datagram[5:], sender)

    def frame(self) -> None:
        refs, airframe = self.datarefs, self.airframe
        self._frames += 1
        for dataref, override in _LEVERS.values():
            if override and not refs.get(f"sim/operation/override/override_{override}"):
                refs[dataref] = float(override == "throttles" and airframe.model == "ah1s")
        if not refs.get("sim/time/paused"):
            # X-Plane's own time slows down below 20 frames a second.
            seconds = 1 / self.fps if self.lockstep else min(1 / self.fps, 1 / 20)
            self._time += seconds
            if not (refs.get("sim/operation/override/override_planepath[0]") or refs.get(_CRASHED)):
                levers = {name: refs.get(dataref, 0.0) for name, (dataref, _) in _LEVERS.items()}
                airframe.control(_within_stops(levers | self._injected))
                airframe.advance(seconds)
                refs[_CRASHED] = airframe.crash()
        refs["skyshoal/standin/lockstep_fps"] = self.fps * self.lockstep
        refs["sim/time/total_flight_time_sec"] = self._time
        refs["sim/flightmodel/position/indicated_airspeed"] = airframe.fdm["velocities/vc-kts"]
        self._report()

    def beacon(self) -> bytes:
        port = self.socket.getsockname()[1]
        numbers = (1).to_bytes(4, "little"), _VERSIONS[self.version].to_bytes(4, "little")
        role = (1).to_bytes(4, "little")
        return b"".join([b"BECN\0\1\2", *numbers, role, port.to_bytes(2, "little"), b"stand-in\0"])

    def _report(self) -> None:
        airframe, (after_data, after_rref) = self.airframe, _FIFTH_BYTES[self.version]
        for client, wanted in self._wanted.items():
            if values := [
                struct.pack("<i", number) + _floats(self.datarefs.get(name, 0.0))
                for number, (rate, name) in wanted.items()
                if self._due(rate)
            ]:
                self._send(b"RREF" + after_rref + b"".join(values), client)
        if self.data_to and (
            rows := [(n, row) for n in sorted(self.rows) if (row := self._row(n))]
        ):
            padded = [struct.pack("<i", n) + _floats(*(row + [_BLANK] * 8)[:8]) for n, row in rows]
            self._send(b"DATA" + after_data + b"".join(padded), self.data_to)
        for client, rate in self._position_rates.items():
            if self._due(rate):
                lat, lon, altitude, height = airframe.place_now()
                pitch, roll, heading = airframe.pitch_roll_heading()
                motion = airframe.east_up_south() + airframe.roll_pitch_yaw_rates()
                place = struct.pack("<ddd", lon, lat, altitude)
                self._send(
                    b"RPOS4" + place + _floats(height, pitch, heading, roll, *motion), client
                )

    def _due(self, rate: int) -> bool:
        return self._frames * rate // self.fps != (self._frames - 1) * rate // self.fps

    def _send(self, datagram: bytes, client: Address) -> None:
        with contextlib.suppress(OSError):
            self.socket.sendto(datagram, client)

    def _row(self, number: int) -> list[float]:
        airframe = self.airframe
        read = airframe.read
        match number:
            case 0:
                return [self.fps]
            case 1:
                return [self._time] * 3 + [0]
            case 3:
                knots = read("velocities/vc-kts", "velocities/ve-kts", "velocities/vtrue-kts")
                knots += read("velocities/vg-fps", scale=FOOT * 3600 / 1852)
                return [*knots, _BLANK, *(knots[i] * _MPH for i in (0, 2, 3))]
            case 4:
                loads = read("accelerations/Nz", "accelerations/Nx", "accelerations/Ny")
                return [*read("velocities/mach"), _BLANK, _BLANK, _BLANK, *loads]
            case 8 | 11:
                return [self.datarefs[_LEVERS[name][0]] for name in ("pitch", "roll", "yaw")]
            case 13:
                return [0, 0, 0, *read("fcs/flap-cmd-norm")]
            case 16:
                p, q, r = airframe.roll_pitch_yaw_rates()
                return list(map(math.degrees, (p, q, r))) if self.version >= 12 else [q, p, r]
            case 17:
                angles = airframe.pitch_roll_heading()
                return [*angles, angles[2]]
            case 20:
                lat, lon, altitude, height = airframe.place_now()
                return [lat, lon, altitude / FOOT, height / FOOT]
            case 21:
                east, north, up = pymap3d.geodetic2enu(*airframe.place_now()[:3], *self._corner)
                return [east, up, -north, *airframe.east_up_south()]
            case 25:
                return [self.datarefs[_LEVERS["throttle"][0]]]
            case 37 | 38:
                return read(airframe.rpm_property)
            case 39:
                return [20 * self.datarefs.get(_LEVERS["collective"][0], 0) - 10]
            case 136:  # the joystick's axes, where ArduPilot reads centred sticks and no throttle
                return [0.5, 0.55, 0.2, 0.8, 0.5, 0.5, 0, 0]
        return []

    def _take_rows(self, body: bytes, _: Address) -> None:
        for row, *columns in struct.iter_unpack("<iffffffff", body):
            for column, value in enumerate(columns):
                if (row, column) in _INPUT_COLUMNS and not self.ignores_controls:
                    lever, scale, offset = _INPUT_COLUMNS[row, column]
                    if value == _BLANK:
                        self._injected.pop(lever, None)
                    elif math.isfinite(value):
                        self._injected[lever] = value * scale + offset

    def _direct_data(self, body: bytes, _: Address) -> None:
        index, host, port, enable = struct.unpack("<i16s8si", body)
        if index == 64 and 0 < int(_text(port)) < 65536:
            address = str(ipaddress.IPv4Address(_text(host))), int(_text(port))
            self.data_to = address if enable else None

    def _subscribe(self, body: bytes, sender: Address) -> None:
        if len(body) == 408:
            rate, number = _integers(body[:8])
            self._wanted.setdefault(sender, {})[number] = rate, _text(body[8:])

    def _write(self, body: bytes, _: Address) -> None:
        if len(body) == 504 and not self.ignores_controls:
            (value,), name = struct.unpack("<f", body[:4]), _text(body[4:])
            if math.isfinite(value) and not name.startswith(("sim/time/", "sim/version/")):
                self.datarefs[name] = value

    def _command(self, body: bytes, _: Address) -> None:
        command = _text(body)
        if command in ("sim/operation/pause_on", "sim/operation/pause_off"):
            self.datarefs["sim/time/paused"] = command.endswith("on")
        elif command == "skyshoal/standin/frame" and self.lockstep:
            self.frame()

    def _want_position(self, body: bytes, sender: Address) -> None:
        self._position_rates[sender] = min(int(_text(body)), 1000)

    def _place(self, body: bytes, hold: bool) -> None:
        aircraft, *pose = struct.unpack("<idddfff", body)
        if not (0 <= aircraft < 20 and math.isfinite(sum(pose)) and abs(pose[0]) <= 90):
            return
        if hold:
            self.datarefs[f"sim/operation/override/override_planepath[{aircraft}]"] = 1
        if aircraft:
            for name, value in zip(("lat", "lon", "el", "psi", "the", "phi"), pose, strict=True):
                self.datarefs[f"sim/multiplayer/position/plane{aircraft}_{name}"] = value
        else:
            self.airframe.place(*pose)
            self.datarefs[_CRASHED] = 0
            self._corner = self.airframe.place_now()[:3]


def _within_stops(levers: dict[str, float]) -> dict[str, float]:
    """ArduPilot writes a throttle of -1 while it boots, which would stop JSBSim's engine."""
    return {
        name: min(max(value, -1 if name in ("pitch", "roll", "yaw") else 0), 1)
        for name, value in levers.items()
    }


def _integers(body: bytes) -> list[int]:
    return [number for (number,) in struct.iter_unpack("<i", body)]


def _floats(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}f", *(max(min(value, 3e38), -3e38) for value in values))


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("ascii")
