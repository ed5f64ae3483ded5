"""Plays back a flight that was recorded from real PX4, so that CI needs none.

With `px4` on PATH, `python tests/sim_mavlink/px4_replay.py` records it again.
"""

import contextlib
import copy
import lzma
import tempfile
from collections import deque
from pathlib import Path

from copters import ARM, SET_MODE
from px4_field import Px4Field, Px4Sitl

import skyshoal
from skyshoal import Vec3
from skyshoal_sim_mavlink.authority import verb
from skyshoal_sim_mavlink.link import OUR_COMPONENT, mav

RECORDING = Path(__file__).with_name("px4-hop.tlog.xz")
TARGET = Vec3(12, 5, 6)
_STATE = (
    *("GLOBAL_POSITION_INT", "ATTITUDE", "HEARTBEAT", "SYS_STATUS", "EXTENDED_SYS_STATE"),
    "SCALED_PRESSURE",
)


async def hop(me):
    await me.takeoff(4)
    await me.goto(TARGET)
    there = me.position
    await me.land()
    return there.distance(TARGET), me.battery


def order(message):
    """What matters in a request to arm or change mode. `None` for any other message."""
    if verb(message) in (ARM, SET_MODE):
        return message.command, message.param1, message.param2, message.param3
    return None


class Replay:
    """Questions get the recorded answers. At each recorded order it waits for the same one."""

    position = velocity = Vec3()
    mode = None
    """If set, its heartbeats give this in place of the recorded one."""

    def __init__(self, records):
        self.answers, self.state, self._tape = {}, {}, deque()
        for at, message in records:
            kind = message.get_type()
            if message.get_srcComponent() == OUR_COMPONENT:
                if order(message):
                    self._tape.append((at, message))
            elif self._tape and kind in (*_STATE, "STATUSTEXT", "COMMAND_ACK"):
                self._tape.append((at, message))
            elif kind in _STATE:
                self.state[kind] = message
            else:
                self.answers[getattr(message, "param_id", kind)] = message
        self._codec, self._parser = mav.MAVLink(None, 1, 1), mav.MAVLink(None)
        self._now, self._played_to, self._out = 1.0, 0.0, []

    def read(self):
        frames, self._out = b"".join(self._out), []
        return frames

    def write(self, data):
        for message in self._parser.parse_buffer(data) or ():
            what = verb(message)
            if order(message) and self._tape and order(message) == order(self._tape[0][1]):
                self._played_to = self._tape.popleft()[0]
            elif what == "TIMESYNC":
                self._send(mav.MAVLink_timesync_message(round(self._now * 1e9), message.ts1))
            elif what == "PARAM_REQUEST_READ":
                self._send(self.answers[message.param_id])
            elif what == "MISSION_REQUEST_LIST":
                self._send(self.answers["MISSION_COUNT"])
            elif what == mav.MAV_CMD_REQUEST_MESSAGE:
                self._send(self.answers["AUTOPILOT_VERSION"])
            elif what == mav.MAV_CMD_SET_MESSAGE_INTERVAL:
                self._send(mav.MAVLink_command_ack_message(what, mav.MAV_RESULT_ACCEPTED))

    def advance(self, seconds):
        self._now += seconds
        self._played_to += seconds
        while self._tape and self._tape[0][0] <= self._played_to + 1e-3:
            if self._tape[0][1].get_srcComponent() == OUR_COMPONENT:
                break
            _, message = self._tape.popleft()
            if message.get_type() in _STATE:
                self.state[message.get_type()] = message
            else:
                self._send(message)
        for kind in _STATE:
            message = copy.copy(self.state[kind])
            message.time_boot_ms = round(self._now * 1000)
            if kind == "HEARTBEAT" and self.mode:
                message.custom_mode = self.mode
            self._send(message)

    def _send(self, message):
        self._out.append(message.pack(self._codec))
        self._codec.seq = (self._codec.seq + 1) % 256


def record():
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as cleanup:
        folder = Path(name)
        copter = Px4Sitl({"GF_MAX_HOR_DIST": 400}, folder, cleanup)
        with Px4Field(copter).connected() as field:
            skyshoal.run(field.scenario(hop), out=folder / "run", allow_arming=True)
        RECORDING.write_bytes(lzma.compress((folder / "run" / "vehicle-1.tlog").read_bytes()))


if __name__ == "__main__":
    record()
