"""Autopilots to attach to: real SITL where it is installed, and a stand-in everywhere."""

import contextlib
import lzma
import os
import socket
import threading
import time
import tty
from pathlib import Path
from types import SimpleNamespace

import px4_replay
import pytest
from copters import Sitl, StandIn
from field import Field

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


@pytest.fixture
def px4_recording():
    return parse_tlog(lzma.decompress(px4_replay.RECORDING.read_bytes()))


class OnTheWallClock(StandIn):
    """The stand-in, running by itself and faster than life."""

    def __init__(self, system):
        super().__init__({"FENCE_ENABLE": 1}, system)
        self._stepped_at = time.monotonic()

    def read(self):
        if time.monotonic() - self._stepped_at > 0.1 / SPEEDUP:
            self._stepped_at = time.monotonic()
            self.advance(0.1)
        return super().read()


class Bench(threading.Thread):
    """Puts autopilots behind a URL, and watches what passes as a second ground station would."""

    def __init__(self, sources, transport, cleanup):
        super().__init__(daemon=True)
        self.sources, self.noise = sources, b""
        self.heard, self.latest, self.ready = [], {}, threading.Event()
        self._pilot, self._stopping = [], False
        self._cleanup, self._clients = cleanup, [getattr(self, f"_open_{transport}")(cleanup)]

    def second_url(self):
        """Another way to the same autopilots, as a router gives."""
        first = self.url
        self._clients.append(self._open_udp(self._cleanup))
        second, self.url = self.url, first
        return second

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
            for client in self._clients:
                with contextlib.suppress(OSError):
                    while data := client.read():
                        self.heard += up.parse_buffer(data) or ()
                        for source in self.sources:
                            source.write(data)
            while self._pilot:
                self.sources[0].write(self._pilot.pop(0).pack(mav.MAVLink(None, 254, 190)))
            for source in self.sources:
                while data := source.read():
                    for message in down.parse_buffer(data) or ():
                        self._watch(message)
                    for client in self._clients:
                        with contextlib.suppress(OSError):
                            client.write(self.noise + data)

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
def benches(tmp_path_factory):
    with contextlib.ExitStack() as cleanup:

        def make(kind="stand-in", transport="udp", systems=(1,), position=(0, 0, 0), **settings):
            if kind == "stand-in":
                sources = [OnTheWallClock(system) for system in systems]
            else:
                sources = []
                for system in systems:
                    spec = SimpleNamespace(id=system, position=Vec3(*position), heading=0.0)
                    spec.settings = ArduPilotSettings(
                        physics="sitl", **({"parameters": {"FENCE_ENABLE": 1}} | settings)
                    )
                    launched = launch(spec, Origin(), tmp_path_factory.mktemp("sitl"), cleanup)
                    sources.append(LoopbackPort(launched.mavlink))
            bench = Bench(sources, transport, cleanup)
            bench.start()
            cleanup.callback(bench.stop)
            assert kind == "stand-in" or bench.ready.wait(120)
            return bench

        yield make


@pytest.fixture(
    params=[
        "stand-in",
        pytest.param("sitl", marks=[pytest.mark.needs("arducopter"), pytest.mark.unpackaged]),
    ]
)
def kind(request):
    return request.param


@pytest.fixture
def bench(benches, kind):
    return benches(kind)


@pytest.fixture
def fields(kind, tmp_path_factory):
    """Makes a `Field` for a copter with these parameters."""
    with contextlib.ExitStack() as cleanup:

        def make(**parameters):
            folder = tmp_path_factory.mktemp("sitl")
            copter = Sitl(parameters, folder, cleanup) if kind == "sitl" else StandIn(parameters)
            return cleanup.enter_context(Field(copter).connected())

        yield make


@pytest.fixture
def fly(run):
    """Runs an agent on a field, with consent."""
    return lambda field, agent, **keys: run(field.scenario(agent, **keys), allow_arming=True)


@pytest.fixture
def field(fields):
    return fields()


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
