"""Autopilots to attach to: real SITL where it is installed, and a replay of it everywhere."""

import contextlib
import copy
import lzma
import os
import socket
import threading
import time
import tty
from pathlib import Path
from types import SimpleNamespace

import pytest

from skyshoal import Scenario, Vec3
from skyshoal.scenario import Origin
from skyshoal_sim_mavlink.autopilot import long_command
from skyshoal_sim_mavlink.launch import launch
from skyshoal_sim_mavlink.link import LoopbackPort, mav
from skyshoal_sim_mavlink.sitl import ArduPilotSettings

SPEEDUP = 4
ORIGIN = {"lat": Origin().lat, "lon": Origin().lon, "alt": Origin().alt}


def parse_tlog(data):
    """Times and messages, by the format alone."""
    codec, at, records = mav.MAVLink(None), 0, []
    while at < len(data):
        end = at + 8 + data[at + 9] + (12 if data[at + 8] == 0xFD else 8)
        seconds = int.from_bytes(data[at : at + 8]) / 1e6
        records.append((seconds, codec.decode(bytearray(data[at + 8 : end]))))
        at = end
    return records


@pytest.fixture(scope="session")
def recording():
    return parse_tlog(lzma.decompress(Path(__file__).with_name("hop.tlog.xz").read_bytes()))


def cue(message):
    """The step of the recorded hop that a message from the client stands for."""
    if message.get_type() == "SET_POSITION_TARGET_LOCAL_NED":
        return "move" if message.vy > 0 else None
    return {
        (400, 1, 0): "arm",
        (22, 0, 0): "takeoff",
        (192, -1, 0): "move",
        (176, 1, 9): "land",
    }.get(tuple(getattr(message, name, None) for name in ("command", "param1", "param2")))


class Replay:
    """Plays the recorded hop, and stands still at each command until the client gives it."""

    def __init__(self, recording, system=1):
        self.codec, self.parser = mav.MAVLink(None, system, 1), mav.MAVLink(None)
        self.refuses_to_arm = False
        self.ignores = 0
        self._tape, self._at = recording, 0
        self._given, self._latest, self._parameters, self._out = set(), {}, {}, []
        self._mode, self._next_ms = 0, 0
        self._play(float("inf"))
        self._out.clear()

    def read(self):
        if not self._out and time.monotonic() * 1000 > self._next_ms:
            self._next_ms = time.monotonic() * 1000 + 25
            self._play(0.025 * SPEEDUP * 2)
            self._out += map(copy.copy, self._latest.values())
        frames = b""
        for message in self._out:
            if message.get_type() == "HEARTBEAT":
                message.custom_mode = self._mode
            if message.get_type() == "STATUSTEXT":
                message = mav.MAVLink_statustext_message(message.severity, message.text.encode())
            frames += message.pack(self.codec)
            self.codec.seq = (self.codec.seq + 1) % 256
        self._out.clear()
        return frames

    def write(self, data):
        for message in self.parser.parse_buffer(data) or ():
            if getattr(message, "target_system", None) != self.codec.srcSystem:
                continue
            if message.get_type() == "PARAM_REQUEST_READ":
                self._out.append(self._parameters[message.param_id])
            elif cue(message) == "arm" and self.ignores:
                self.ignores -= 1
            elif cue(message) == "arm" and self.refuses_to_arm:
                self._acknowledge(message, mav.MAV_RESULT_FAILED)
                self._out.append(mav.MAVLink_statustext_message(2, b"Arm: Compass not healthy"))
            else:
                self._given.add(cue(message))
                if message.get_type().startswith("COMMAND_"):
                    self._acknowledge(message, mav.MAV_RESULT_ACCEPTED)
                    if message.command == mav.MAV_CMD_DO_SET_MODE:
                        self._mode = int(message.param2)

    def _acknowledge(self, message, result):
        sender = message.get_srcSystem(), message.get_srcComponent()
        self._out.append(mav.MAVLink_command_ack_message(message.command, result, 0, 0, *sender))

    def _play(self, seconds):
        until = self._tape[self._at][0] + seconds
        while self._at < len(self._tape) - 1 and self._tape[self._at][0] < until:
            message = self._tape[self._at][1]
            kind = message.get_type()
            if message.get_srcSystem() == 255:
                if cue(message) and cue(message) not in self._given:
                    return
            elif kind == "PARAM_VALUE":
                name, value = message.param_id, message.param_value
                self._parameters[name] = mav.MAVLink_param_value_message(
                    name.encode(), value, 9, 1, 0
                )
            elif kind == "STATUSTEXT":
                self._out.append(message)
            elif kind not in ("COMMAND_ACK", "TIMESYNC"):
                self._latest[kind] = message
            self._at += 1


class Bench(threading.Thread):
    """Puts autopilots behind a URL, and watches what passes as a second ground station would."""

    def __init__(self, sources, transport, cleanup):
        super().__init__(daemon=True)
        self.sources, self.noise, self.cut = sources, b"", False
        self.heard, self.latest, self.ready = [], {}, threading.Event()
        self._pilot, self._stopping = [], False
        self._client = getattr(self, f"_open_{transport}")(cleanup)

    def _open_udp(self, cleanup):
        bound = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        bound.bind(("127.0.0.1", 0))
        self.url = f"udpout:127.0.0.1:{bound.getsockname()[1]}"
        return LoopbackPort(bound)

    def _open_tcp(self, cleanup):
        server, self.accepted = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))), []
        server.setblocking(False)
        self.url = f"tcp:127.0.0.1:{server.getsockname()[1]}"

        def read():
            if not self.accepted:
                self.accepted.append(cleanup.enter_context(server.accept()[0]))
            return self.accepted[0].recv(4096, socket.MSG_DONTWAIT)

        return SimpleNamespace(read=read, write=lambda data: [c.send(data) for c in self.accepted])

    def _open_serial(self, cleanup):
        ours, theirs = os.openpty()
        for descriptor in (ours, theirs):
            cleanup.callback(os.close, descriptor)
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        self.url = os.ttyname(theirs)
        return SimpleNamespace(read=lambda: os.read(ours, 4096), write=lambda d: os.write(ours, d))

    def run(self):
        up, down = mav.MAVLink(None), mav.MAVLink(None)
        up.robust_parsing = down.robust_parsing = True
        while not self._stopping:
            time.sleep(0.004)
            with contextlib.suppress(OSError):
                while data := self._client.read():
                    self.heard += up.parse_buffer(data) or ()
                    for source in self.sources:
                        source.write(data)
            while self._pilot:
                self.sources[0].write(self._pilot.pop(0).pack(mav.MAVLink(None, 254, 190)))
            for source in self.sources:
                while data := source.read():
                    for message in down.parse_buffer(data) or ():
                        self._watch(message)
                    if not self.cut:
                        with contextlib.suppress(OSError):
                            self._client.write(self.noise + data)

    def _watch(self, message):
        self.latest[message.get_type()] = message
        if message.get_type() == "HEARTBEAT" and not self.ready.is_set():
            # ArduPilot keeps its texts to itself until it hears a ground station.
            self._pilot.append(mav.MAVLink_heartbeat_message(mav.MAV_TYPE_GCS, 8, 0, 0, 0, 3))
        if "is using GPS" in getattr(message, "text", "") and not self.ready.is_set():
            self._pilot.append(mav.MAVLink_param_set_message(0, 0, b"SIM_SPEEDUP", SPEEDUP, 9))
            self.ready.set()

    def stop(self):
        self._stopping = True
        self.join()

    @property
    def mode(self):
        return self.latest["HEARTBEAT"].custom_mode

    @property
    def armed(self):
        return bool(self.latest["HEARTBEAT"].base_mode & 128)

    def commands(self, number):
        return [each for each in self.heard if getattr(each, "command", None) == number]

    def as_pilot(self, *command):
        message = long_command(*command)
        message.target_system = 1
        self._pilot.append(message)

    def scenario(self, agent, origin=ORIGIN, **keys):
        # The patience is for loaded machines.
        group = {"agent": agent, "backend": "mavlink", "url": self.url, "link_timeout": 30}
        return Scenario(origin=origin, duration=200, vehicles=[group | keys])


@pytest.fixture
def benches(recording, tmp_path_factory):
    with contextlib.ExitStack() as cleanup:

        def make(kind="replay", transport="udp", systems=(1,), position=(0, 0, 0), **settings):
            if kind == "replay":
                sources = [Replay(recording, system) for system in systems]
            else:
                sources = []
                for system in systems:
                    spec = SimpleNamespace(id=system, position=Vec3(*position), heading=0.0)
                    spec.settings = ArduPilotSettings(physics="sitl", **settings)
                    launched = launch(spec, Origin(), tmp_path_factory.mktemp("sitl"), cleanup)
                    sources.append(LoopbackPort(launched.mavlink))
            bench = Bench(sources, transport, cleanup)
            bench.start()
            cleanup.callback(bench.stop)
            assert kind == "replay" or bench.ready.wait(120)
            return bench

        yield make


@pytest.fixture(
    params=[
        "replay",
        pytest.param("sitl", marks=[pytest.mark.needs("arducopter"), pytest.mark.unpackaged]),
    ]
)
def kind(request):
    return request.param


@pytest.fixture
def bench(benches, kind):
    return benches(kind)


@pytest.fixture
def read_tlog():
    """With pymavlink's own reader."""
    from pymavlink import mavutil

    def read(path):
        log = mavutil.mavlink_connection(str(path))
        messages = list(iter(log.recv_msg, None))
        log.close()
        return messages

    return read
