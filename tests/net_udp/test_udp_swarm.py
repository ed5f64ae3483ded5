"""Vehicles in separate processes, as on companion computers."""

import asyncio
import collections
import itertools
import queue
import socket
import subprocess
import sys
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import skyshoal
from skyshoal import RunFailed, ScenarioError
from skyshoal.backend import free_port
from skyshoal.console import show
from skyshoal_net_udp.sockets import Sockets
from skyshoal_net_udp.wire import Answer, Codec, Data, Hello, Receipts

AGENT = """
import asyncio, attrs

@attrs.frozen
class Greeting:
    number: int

async def greet(me):
    for number in range(5):
        me.broadcast(Greeting(number))
    heard = [await me.receive() for _ in range(5 * (len(me.ids) - 1))]
    await asyncio.sleep(2)  # for the receipts
    return sorted([packet.source, packet.data.number] for packet in heard)
"""
MEMBER = "import skyshoal, sys; skyshoal.run('s.toml', only=[int(sys.argv[1])], out=sys.argv[1])"


def address():
    return f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"


@pytest.mark.parametrize("by_broadcast", [False, True])
def test_processes_exchange_typed_messages_and_agree_on_their_fates(tmp_path, by_broadcast, capsys):
    (tmp_path / "greet.py").write_text(AGENT)
    (tmp_path / "s.toml").write_text(
        '[[vehicles]]\ncount = 2\nagent = "greet.py:greet"\n'
        '[networks.air]\nbackend = "udp"\nwait = 100\ntimeout = 30\n'
        f'addresses = {{ 1 = "{address()}", 2 = "{address()}" }}\n'
        + by_broadcast
        * f'broadcast = "127.255.255.255:{free_port(socket.SOCK_DGRAM)}"\n'
    )
    members = [subprocess.Popen([sys.executable, "-c", MEMBER, n], cwd=tmp_path) for n in "12"]
    try:
        assert [member.wait(120) for member in members] == [0, 0]
    finally:
        for member in members:
            member.kill()
    results = [skyshoal.Result(tmp_path / n) for n in "12"]
    for me, result in enumerate(results, 1):
        assert result.results[me] == [[3 - me, number] for number in range(5)]
        air = result.networks["air"]
        assert (air["sent"], air["attempts"], air["delivered"]) == (5, 10, 10)
        assert (air["datagrams"]["received"], air["datagrams"]["foreign"]) == (5, 0)
        show(result, only=[me])
        assert "5 arrivals of packets sent from here, and 5 packets" in capsys.readouterr().out
    first, second = (sorted(result.table("packets")["packet"]) for result in results)
    assert first == second


class Peer:
    """Vehicle 2, played by the test from inside vehicle 1's agent."""

    def __init__(self, listener, run):
        self.listener, self.run, self.codec = listener, run, Codec("air")
        self.port, self.place = free_port(socket.SOCK_DGRAM), (0, 0, 0)
        self.counts = collections.defaultdict(itertools.count)
        self.session, self.stamps, self.inbox = 7, itertools.count(1), queue.Queue()

    def serve(self):
        """Answers each `Hello`, by a clock that started with the asker's. Ends on no bytes."""
        while raw := self.listener.recv(65_536):
            datagram = self.codec.decode(raw)
            if isinstance(datagram, Hello) and self.session:
                asked = datagram.session, datagram.stamp_ns
                answer = Answer(2, 1, self.session, datagram.stamp_ns, self.place, *asked)
                self.send_raw(self.codec.encode(answer))
            else:
                self.inbox.put(datagram)

    def send_raw(self, raw):
        self.listener.sendto(raw, ("127.0.0.1", self.port))

    def send(self, payload, east=0, clock_error=0, codec=None, to=1):
        unix_ns, self.place = time.time_ns() + int(clock_error * 1e9), (100 * east, 0, 0)
        header = 2, to, self.session, next(self.stamps), self.place
        data = Data(*header, next(self.counts[self.session]), unix_ns, "", payload)
        self.send_raw(raw := (codec or self.codec).encode(data))
        return raw

    def meet(self, agent, duration=60, **keys):
        here = f"127.0.0.1:{self.listener.getsockname()[1]}"
        addresses = {1: f"127.0.0.1:{self.port}", 2: here}
        air = {"backend": "udp", "addresses": addresses, "wait": 0, **keys}
        vehicles = [{"count": 2, "backend": "static", "agent": agent}]
        scenario = skyshoal.Scenario(duration=duration, networks={"air": air}, vehicles=vehicles)
        return self.run(scenario, only=[1])

    def hear(self, talk, **keys):
        """What vehicle 1 gets of `talk`, and the run."""

        async def listen(me):
            talk()
            self.send(b"end")
            heard = []
            while (packet := await me.receive()).data != b"end":
                heard.append(packet.data.decode())
            return heard

        result = self.meet(listen, **keys)
        return result.results[1], result


@pytest.fixture
def peer(run):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        peer = Peer(listener, run)
        server = threading.Thread(target=peer.serve)
        server.start()
        yield peer
        listener.sendto(b"", listener.getsockname())
        server.join()


def test_garbage_and_strangers_are_counted_and_ignored(peer):
    def talk():
        for raw in (b"", b"\xfd\x09 not ours", bytes(60_000)):
            peer.send_raw(raw)
        peer.send(b"another network", codec=Codec("sea"))
        peer.send(b"for someone else", to=9)
        peer.send(b"good")

    heard, result = peer.hear(talk)
    assert heard == ["good"]
    assert result.networks["air"]["datagrams"]["foreign"] == 5
    assert "not this swarm's" in result.summary["warnings"][0]


def test_a_duplicate_is_dropped_but_a_restarted_vehicle_is_heard(peer):
    async def listen(me):
        peer.send_raw(peer.send(b"first"))
        first = await me.receive()
        peer.session = 8
        peer.send(b"again")
        return [first.data.decode(), (await me.receive()).data.decode()]

    result = peer.meet(listen)
    assert result.results[1] == ["first", "again"]
    assert result.networks["air"]["datagrams"]["duplicate"] == 1
    assert len(set(result.table("packets")["packet"])) == 2


def test_a_recording_of_an_earlier_flight_is_refused(peer):
    recording = []
    assert peer.hear(lambda: recording.append(peer.send(b"land")))[0] == ["land"]
    peer.session = 8
    heard, result = peer.hear(lambda: peer.send_raw(recording[0]))
    assert heard == []
    assert result.networks["air"]["datagrams"]["replayed"] == 1
    assert "replayed" in result.summary["warnings"][0]


@pytest.mark.parametrize(
    "keys",
    [
        {"addresses": {1: "127.0.0.1:9", 2: "192.0.2.1:9"}},
        {"addresses": {1: "0.0.0.0:9", 2: "127.0.0.1:9"}},
        {"addresses": {1: "one.invalid:9", 2: "two.invalid:9"}},
        {"broadcast": "192.0.2.255:9"},
    ],
)
def test_beyond_loopback_no_socket_opens_without_a_key(peer, monkeypatch, keys):
    monkeypatch.setattr(socket, "gethostbyname", lambda name: "192.0.2.1")
    monkeypatch.setattr(Sockets, "open", lambda *_: pytest.fail("it went on to open sockets"))
    with pytest.raises(ScenarioError, match="key_file: is needed"):
        peer.meet("idle", **keys)


def test_range_follows_the_senders_own_position(peer):
    def talk():
        peer.send(b"far", east=500)

    async def listen(me):
        talk()
        await asyncio.sleep(0.3)

    assert peer.meet(listen, range=100).networks["air"]["dropped"] == {"out_of_range": 1}


@pytest.mark.parametrize("error", [-3600, 3600])
def test_a_wrong_clock_is_reported_and_invents_no_delay(peer, error):
    heard, result = peer.hear(lambda: peer.send(b"hi", clock_error=error))
    assert heard == ["hi"]
    packets = result.table("packets")
    first = packets["packet"].argmin()
    assert packets["sent_at"][first] == packets["time"][first]
    assert "Synchronise" in result.summary["warnings"][0]


def test_only_a_receipt_makes_a_packet_delivered(peer):
    async def talk(me):
        me.send(2, b"acknowledged")
        me.send(2, b"not acknowledged")
        await asyncio.sleep(0.05)
        first = peer.inbox.get(timeout=30)
        receipts = Receipts(2, 1, 7, 1, (0, 0, 0), first.session, [(first.count, 3_000_000)])
        peer.send_raw(peer.codec.encode(receipts))
        deadline = time.monotonic() + 2.5
        while time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        await asyncio.sleep(0.1)

    air = peer.meet(talk).networks["air"]
    assert (air["delivered"], air["dropped"]) == (1, {"unknown": 1})
    assert air["delay"]["max"] == pytest.approx(0.003)


def test_a_key_keeps_others_out_however_its_file_was_saved(peer, tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfsesame\r\n")
    peer.codec = Codec("air", b"sesame")
    heard, _ = peer.hear(
        lambda: peer.send(b"no key", codec=Codec("air")), key_file=tmp_path / "key"
    )
    assert heard == []


def test_an_absent_vehicle_is_named(peer):
    peer.session = None
    result = peer.meet("idle", wait=0.2, duration=0.1)
    assert "without vehicles [2]" in result.summary["warnings"][0]
    assert isinstance(peer.inbox.get(timeout=30), Hello)


def test_a_taken_port_is_named(peer):
    peer.port = peer.listener.getsockname()[1]
    addresses = {1: f"127.0.0.1:{peer.port}", 2: address()}
    with pytest.raises(RunFailed, match=f"vehicle 1 cannot listen on 127.0.0.1:{peer.port}"):
        peer.meet("idle", addresses=addresses)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"addresses": {1: "127.0.0.1:9"}}, "vehicle 2 has no address"),
        ({"addresses": {1: "127.0.0.1"}}, r"addresses\.1: must be HOST:PORT"),
        ({"addresses": {1: "localhost:9", 2: "LOCALHOST:9"}}, r"same as addresses\.1"),
        ({"addresses": {5: "127.0.0.1:9"}}, r"addresses\.5: is not a vehicle"),
        ({"key_file": "absent"}, "key_file: .* must be a file"),
    ],
)
def test_bad_settings_are_refused(peer, keys, complaint):
    with pytest.raises(ScenarioError, match=complaint):
        peer.meet("idle", **keys)


def test_a_large_burst_in_one_process_loses_nothing(simulate):
    async def burst(me):
        for _ in range(300 * (me.id == 1)):
            me.send(2, bytes(64_000))
        for _ in range(300 * (me.id == 2)):
            await me.receive()

    result = simulate(burst, count=2, duration=60, networks={"air": {"backend": "udp"}})
    assert result.networks["air"]["delivered"] == 300


@given(st.binary(), st.text(), st.integers(0, 2**32 - 1), st.integers(0), st.integers(1, 255))
def test_datagrams_survive_whole_and_fail_when_changed(payload, kind, count, where, flip):
    codec, data = Codec("air"), Data(1, 2, 3, 9, (-4, 5, 6), count, 7, kind, payload)
    raw = bytearray(codec.encode(data))
    assert codec.decode(bytes(raw)) == data
    raw[where % len(raw)] ^= flip
    assert codec.decode(bytes(raw)) is None
