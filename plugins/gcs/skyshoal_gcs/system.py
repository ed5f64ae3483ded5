"""One vehicle as a MAVLink system: its streams, and its answers to a station."""

import math
import struct
import time
from collections.abc import Iterator
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from skyshoal.backend import Control, RunInfo
from skyshoal_common.telemetry import State, Telemetry, is_armed, system_id
from skyshoal_gcs.guidance import Guidance
from skyshoal_gcs.remote import Refusal, RemoteControl

_COMPONENT = mavlink.MAV_COMP_ID_AUTOPILOT1
_ARMING_TAKES = 10.0
"""The most simulated seconds before arming or disarming is reported as failed."""
_CAPABILITIES = (
    mavlink.MAV_PROTOCOL_CAPABILITY_MAVLINK2
    | mavlink.MAV_PROTOCOL_CAPABILITY_PARAM_FLOAT
    | mavlink.MAV_PROTOCOL_CAPABILITY_COMMAND_INT
    | mavlink.MAV_PROTOCOL_CAPABILITY_MISSION_INT
    | mavlink.MAV_PROTOCOL_CAPABILITY_SET_POSITION_TARGET_LOCAL_NED
    | mavlink.MAV_PROTOCOL_CAPABILITY_SET_POSITION_TARGET_GLOBAL_INT
)
_DIALECT_OF = 0x040602FF
"""ArduPilot 4.6.2. Stations choose their commands and parameter names by the version."""
_FTP_HEADER = struct.Struct("<HBBBBBxI")
_FTP_NAK, _FTP_FILE_NOT_FOUND = 129, 10
_TEXT_BYTES = 50
_GUIDED_ITEM = 2
"""ArduPilot takes a mission item with this `current` as a place to go to now."""


class System:
    def __init__(
        self, vehicle: int, run: RunInfo, control: Control, state: State, period: float
    ) -> None:
        self.id, self._control = system_id(vehicle), control
        self.remote = RemoteControl(vehicle, control, state)
        backend = run.plan.vehicle(vehicle).backend.name
        self._telemetry = Telemetry(run.plan.origin, self.remote.home, backend)
        self._guidance = Guidance(self.remote, self._telemetry)
        self._packer = mavlink.MAVLink(None, self.id, _COMPONENT)
        self._outbox: list[Any] = []
        self._defaults = {message.id: 1.0 for message in self._status()}
        self._motion_ids = {message.id for message in self._motion()}
        self._defaults |= dict.fromkeys(self._motion_ids, period)
        self._periods = dict(self._defaults)
        # Spread out, since a swarm's streams on one tick would overflow the station's socket.
        start = time.monotonic() + (self.id - 1) * 0.618 % 1
        self._due = dict.fromkeys(self._periods, start)
        self._shown: tuple[float, int | None] = (state["phase"], None)
        self._arming: tuple[Any, float] | None = None
        self._texts = 0

    def tick(self, now: float) -> None:
        self.remote.carry_on()
        due = {each for each, when in self._due.items() if when <= now}
        for each in due:
            period = self._periods[each]
            self._due[each] += period * (1 + (now - self._due[each]) // period)
        if self._shown != (shown := (self.remote.state["phase"], self._guidance.mode)):
            self._shown = shown
            due |= {mavlink.MAVLINK_MSG_ID_HEARTBEAT, mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE}
        self._stream(due)
        if self._arming:
            request, deadline = self._arming
            if is_armed(self.remote.state) == bool(request.param1):
                self._end_arming(mavlink.MAV_RESULT_ACCEPTED)
            elif self._control.time > deadline:
                self._end_arming(mavlink.MAV_RESULT_FAILED)

    def take_output(self) -> Iterator[bytes]:
        messages, self._outbox = self._outbox, []
        for message in messages:
            yield message.pack(self._packer)
            self._packer.seq = (self._packer.seq + 1) % 256

    def say(self, text: str, severity: int = mavlink.MAV_SEVERITY_WARNING) -> None:
        data = text.encode("ascii", "replace")[: 4 * _TEXT_BYTES - 1]
        # A long text goes in numbered chunks, of which only the last is not full.
        starts = range(0, len(data) + 1, _TEXT_BYTES)
        self._texts = self._texts % 65_535 + 1
        for chunk, start in enumerate(starts):
            part, text_id = data[start : start + _TEXT_BYTES], self._texts * (len(starts) > 1)
            self._outbox.append(mavlink.MAVLink_statustext_message(severity, part, text_id, chunk))

    def hear(self, message: Any) -> None:
        if getattr(message, "target_component", 0) not in (0, _COMPONENT):
            return
        try:
            self._answer(message)
        except Refusal as refusal:
            self.say(str(refusal))

    def _answer(self, message: Any) -> None:
        match message.get_type():
            case "COMMAND_LONG" | "COMMAND_INT":
                self._command(message)
            case "SET_MODE":
                self._guidance.set_mode(message.custom_mode)
            case "SET_POSITION_TARGET_LOCAL_NED" | "SET_POSITION_TARGET_GLOBAL_INT":
                self._guidance.setpoint(message)
            case "PARAM_REQUEST_LIST" | "PARAM_REQUEST_READ" | "PARAM_SET":
                self._parameters(message)
            case "MISSION_REQUEST_LIST":
                count = mavlink.MAVLink_mission_count_message
                self._outbox.append(count(*_sender(message), 0, message.mission_type))
            case "MISSION_COUNT" | "MISSION_CLEAR_ALL" | "MISSION_ITEM" | "MISSION_ITEM_INT":
                self._mission(message)
            case "FILE_TRANSFER_PROTOCOL":
                self._have_no_files(message)

    def _command(self, message: Any) -> None:
        try:
            if not (self._request(message) or self._guidance.command(message)):
                self._acknowledge(message, mavlink.MAV_RESULT_UNSUPPORTED)
            elif message.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
                # Stations take off as soon as this is accepted, so it waits for the vehicle.
                self._arming = message, self._control.time + _ARMING_TAKES
                self._acknowledge(message, mavlink.MAV_RESULT_IN_PROGRESS)
            else:
                self._acknowledge(message, mavlink.MAV_RESULT_ACCEPTED)
        except Refusal:
            self._acknowledge(message, mavlink.MAV_RESULT_DENIED)
            raise

    def _acknowledge(self, request: Any, result: int) -> None:
        ack = mavlink.MAVLink_command_ack_message(request.command, result, 0, 0, *_sender(request))
        self._outbox.append(ack)

    def _end_arming(self, result: int) -> None:
        assert self._arming
        self._acknowledge(self._arming[0], result)
        self._arming = None

    def _request(self, message: Any) -> bool:
        """Answers a command that asks for messages. False if it is not one that we can."""
        wanted, command = message.param1, message.command
        if command == mavlink.MAV_CMD_REQUEST_AUTOPILOT_CAPABILITIES or (
            command == mavlink.MAV_CMD_REQUEST_MESSAGE
            and wanted == mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION
        ):
            names = b"skyshoal", bytes(8), bytes(8)
            version = mavlink.MAVLink_autopilot_version_message
            self._outbox.append(version(_CAPABILITIES, _DIALECT_OF, 0, 0, 0, *names, 0, 0, self.id))
        elif command == mavlink.MAV_CMD_GET_HOME_POSITION:
            self._stream({mavlink.MAVLINK_MSG_ID_HOME_POSITION})
        elif command == mavlink.MAV_CMD_REQUEST_MESSAGE and wanted in self._periods:
            self._stream({int(wanted)})
        elif command == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL and wanted in self._periods:
            stream, microseconds = int(wanted), message.param2
            period = microseconds / 1e6 if 0 < microseconds < math.inf else self._defaults[stream]
            self._periods[stream] = max(period, 0.01)
            self._due[stream] = math.inf if microseconds < 0 else time.monotonic()
        else:
            return False
        return True

    def _status(self) -> list[Any]:
        return self._telemetry.status(self._control.time, self.remote.state, self._guidance.mode)

    def _motion(self) -> list[Any]:
        return self._telemetry.motion(self._control.time, self.remote.state)

    def _stream(self, wanted: set[int]) -> None:
        messages = self._status() if wanted - self._motion_ids else []
        messages += self._motion() if wanted & self._motion_ids else []
        self._outbox += [message for message in messages if message.id in wanted]

    def _parameters(self, message: Any) -> None:
        """Only the speed can be set. Setting another answers with its old value, a refusal."""
        name = getattr(message, "param_id", None)
        try:
            if message.get_type() == "PARAM_SET" and name == "WPNAV_SPEED":
                self.remote.set_speed(message.param_value / 100)
        finally:
            values = {"SYSID_THISMAV": self.id, "WPNAV_SPEED": self.remote.speed * 100}
            for index, (key, value) in enumerate(values.items()):
                if name in (None, key) or getattr(message, "param_index", -1) == index:
                    entry = key.encode(), value, mavlink.MAV_PARAM_TYPE_REAL32, len(values), index
                    self._outbox.append(mavlink.MAVLink_param_value_message(*entry))

    def _mission(self, message: Any) -> None:
        result = mavlink.MAV_MISSION_UNSUPPORTED
        try:
            if getattr(message, "current", 0) == _GUIDED_ITEM:
                self._guidance.go_to(message)
            elif getattr(message, "count", 0) or hasattr(message, "seq"):
                raise Refusal("no missions here: write an agent, or use GUIDED")
            result = mavlink.MAV_MISSION_ACCEPTED
        finally:
            ack = mavlink.MAVLink_mission_ack_message(
                *_sender(message), result, message.mission_type
            )
            self._outbox.append(ack)

    def _have_no_files(self, message: Any) -> None:
        """Stations try to fetch the parameters as a file first, and would wait long for it."""
        sequence, session, opcode, *_ = _FTP_HEADER.unpack_from(bytes(message.payload))
        header = _FTP_HEADER.pack((sequence + 1) % 65_536, session, _FTP_NAK, 1, opcode, 0, 0)
        payload = (header + bytes([_FTP_FILE_NOT_FOUND])).ljust(len(message.payload), b"\0")
        reply = mavlink.MAVLink_file_transfer_protocol_message(0, *_sender(message), payload)
        self._outbox.append(reply)


def _sender(message: Any) -> tuple[int, int]:
    return message.get_srcSystem(), message.get_srcComponent()
