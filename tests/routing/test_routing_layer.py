"""What holds for any router: the meaning of each key and figure, drops, and failures."""

import asyncio
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import skyshoal
from skyshoal import RunFailed, ScenarioError
from skyshoal.backend import free_port
from skyshoal.testing import assert_conserved

ROUTERS = """
import struct
from skyshoal_routing import BROADCAST, Router

class Eastward(Router):
    "Passes packets to the neighbour that is farthest east."
    def start(self):
        self.neighbours = {}
        self.every(0.2, lambda: self.send_control(struct.pack("d", self.position.east)))
    def on_control(self, data, sender):
        self.neighbours[sender] = struct.unpack("d", data)[0]
        for packet in list(self.held.values()):
            self.route(packet, None)
    def route(self, packet, sender):
        best = max(self.neighbours, key=self.neighbours.get, default=None)
        if best and self.neighbours[best] > self.position.east:
            self.forward(packet, best)
        else:
            self.hold(packet)

class Bounce(Router):
    def route(self, packet, sender):
        self.forward(packet, sender or 2)

class BounceOn(Bounce):
    revisits = True

class Hoard(Router):
    def route(self, packet, sender):
        self.hold(packet)

class Hopeful(Router):
    def route(self, packet, sender):
        self.forward(packet, packet.destination)

class Told(Hopeful):
    def on_failure(self, packet, neighbour, reason):
        self.drop(packet, f"{reason}_to_{'abcd'[neighbour - 1]}")

class Divides(Router):
    def route(self, packet, sender):
        self.forward(packet, self.id + 1 // (2 - self.id))

class Forgets(Router):
    def route(self, packet, sender):
        self.after(0.1, self.forward, packet, 2)

class LongHeader(Router):
    def route(self, packet, sender):
        self.forward(packet, 2, bytes(17))

class Echo(Hoard):
    def start(self):
        self.send_control(b"")
    def on_control(self, data, sender):
        for _ in range(50):
            self.send_control(data)

class Relays(Router):
    def route(self, packet, sender):
        self.hold(packet)
        if sender is None:
            self.forward(packet, 2)

class Pops(Router):
    def route(self, packet, sender):
        self.hold(packet)
        del self.held[packet.id]

class Spins(Router):
    def route(self, packet, sender):
        while sender: pass
        self.forward(packet, 2)

class Stubborn(Hoard):
    def start(self):
        while self.id == 2:
            try:
                while True: sum(range(9))
            except BaseException:
                pass

class AwaitsLater(Hoard):
    async def on_control_failure(self, data, neighbour, reason): ...

class Awaits(Router):
    async def route(self, packet, sender): ...
"""
AGENT = """
import asyncio, attrs

@attrs.frozen
class Note:
    number: int

async def talk(me, drain=2.0):
    heard = []
    me.on_packet(lambda p: heard.append([p.source, p.data.number, p.hops]))
    await asyncio.sleep(1)
    for number in range(5 * (me.id == 1)):
        me.send(len(me.ids), Note(number))
    await asyncio.sleep(drain)
    return sorted(heard)
"""
CHAIN = """
[networks.air]
range = 100
routing = "mine.py:Eastward"

[[vehicles]]
backend = "static"
positions = [[0, 0, 20], [80, 0, 20], [160, 0, 20], [240, 0, 20]]
agent = "talk.py:talk"
"""
ALL_FIVE = [[1, number, 3] for number in range(5)]


@pytest.fixture
def folder(project):
    return project({"mine.py": ROUTERS, "talk.py": AGENT, "s.toml": CHAIN})


@pytest.fixture
def chain(folder, run):
    def chain(routing="mine.py:Eastward", options=None, top=None, **network):
        changes = {f"networks.air.{k}": v for k, v in {"routing": routing, **network}.items()}
        result = run(folder / "s.toml", set=changes | (top or {}), **options or {})
        assert_conserved(result)
        return result

    return chain


NS3 = pytest.param("ns3", marks=pytest.mark.needs("ns-3"))


@pytest.mark.parametrize("backend", ["link", "wifi", NS3])
@pytest.mark.slow
def test_one_file_runs_on_every_backend_with_one_digest(chain, backend):
    keys = {"backend": backend, "delay": 0.0123, "jitter": 0.004}
    keys["top"] = {"clock.resolution": 0.001, "flows": [{"pairs": 3, "rate": 20}]}
    alone = chain(**keys)
    assert alone.results[4] == ALL_FIVE and alone.summary["reproducible"]
    assert chain(options={"workers": 3}, **keys).digest == alone.digest


def test_stepping_changes_no_digest(folder):
    changes = {"duration": 2.5, "networks.air.backend": "wifi", "networks.air.delay": 0.0057}
    changes["flows"] = [{"pairs": 6, "rate": 50, "arrivals": "poisson"}]
    with skyshoal.Session(folder / "s.toml", set=changes, record=False) as session:
        while not session.done:
            session.step(0.00137)
    assert (
        session.result.digest == skyshoal.run(folder / "s.toml", set=changes, record=False).digest
    )


@pytest.mark.slow
@pytest.mark.wall_clock
def test_the_same_file_runs_under_fly_with_a_process_a_vehicle(folder):
    addresses = {n: f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}" for n in "1234"}
    changes = [f'networks.air.addresses.{n}="{address}"' for n, address in addresses.items()]
    changes += ["networks.air.wait=100", "networks.air.timeout=30", "vehicles.0.params.drain=5"]
    fly = [
        sys.executable,
        "-m",
        "skyshoal",
        "fly",
        "s.toml",
        "-q",
        *(f"--set={c}" for c in changes),
    ]
    members = [subprocess.Popen([*fly, "--id", n, "--out", n], cwd=folder) for n in addresses]
    try:
        assert [member.wait(200) for member in members] == [0] * 4
    finally:
        for member in members:
            member.kill()
    source, relay, _, destination = (skyshoal.Result(folder / n) for n in addresses)
    assert destination.results[4] == ALL_FIVE
    assert 0 < destination.networks["air"]["delay"]["mean"] < 5
    assert relay.networks["air"]["routing"]["relayed_packets"] == 5
    assert source.networks["air"]["dropped"] == {"unknown": 5}


@pytest.mark.needs("gnuradio-config-info")
@pytest.mark.slow
@pytest.mark.wall_clock
def test_the_same_file_runs_on_usrp(chain):
    result = chain(backend="usrp", paced=False, patience=60)
    assert result.results[4] == ALL_FIVE


def test_a_stored_run_repeats_without_the_routers_file(chain, folder, run):
    first = chain()
    (folder / "mine.py").unlink()
    assert run(first.folder / "scenario.toml").digest == first.digest


def test_delay_and_loss_apply_once_from_end_to_end(chain):
    flows = [{"source": 1, "destination": 4, "rate": 1000, "stop": 2}]
    flow = chain("oracle", top={"flows": flows}, delay=0.05, loss=0.2).summary["flows"][0]
    assert flow["delivered"] / flow["sent"] == pytest.approx(0.8, abs=0.03)
    # Each of two relays waits for the next millisecond.
    assert 0.051 <= flow["delay"]["mean"] <= 0.052


def test_range_can_change_mid_run(chain):
    events = [{"at": 0.5, "action": "set", "network": "air", "values": {"range": 170}}]
    assert chain("oracle", top={"events": events}).networks["air"]["hops"]["max"] == 2


def test_relays_pay_for_what_they_send(chain):
    flows = [{"source": 1, "destination": 4, "rate": 10, "stop": 1, "size": 84}]
    top = {"flows": flows, "vehicles.0.agent": "idle", "duration": 2}
    vehicles = chain("oracle", top=top, send_energy=0.01).vehicles
    assert [entry["energy"] for entry in vehicles.values()] == pytest.approx([10, 10, 10, 0])


@pytest.mark.parametrize(
    ("router", "limits", "dropped"),
    [
        ("Bounce", {}, {"loop": 5}),
        ("BounceOn", {"max_hops": 9}, {"ttl_expired": 5}),
        ("Hoard", {"buffer": 2, "lifetime": 1}, {"buffer_full": 3, "expired": 2}),
        ("Hopeful", {}, {"out_of_range": 5}),
        ("Told", {}, {"out_of_range_to_d": 5}),
    ],
)
def test_every_loss_is_a_counted_drop(chain, router, limits, dropped):
    result = chain(f"mine.py:{router}", routers={router: limits})
    air = result.networks["air"]
    assert air["dropped"] == air["routing"]["dropped"] == dropped and not air["in_flight"]
    if router == "BounceOn":
        assert len(result.table("hops")["packet"]) == 5 * 9


def test_a_copy_that_outlives_its_lifetime_on_the_air_expires_when_it_is_held(chain):
    result = chain("mine.py:Relays", bitrate=5000, routers={"Relays": {"lifetime": 0.01}})
    assert result.networks["air"]["dropped"] == {"expired": 5}


@pytest.mark.wall_clock
@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize("router", ["Spins", "Stubborn"])
def test_a_router_in_an_endless_loop_fails_the_run_by_name(chain, router, in_thread):
    fly = partial(chain, f"mine.py:{router}", top={"clock.patience": 0.5})
    with ThreadPoolExecutor() as pool, pytest.raises(RunFailed) as failure:
        pool.submit(fly).result() if in_thread else fly()
    text = str(failure.value)
    assert f"router {router} of vehicle 2 is stuck" in text
    assert "mine.py" in text and "clock.patience" in text


def test_a_dead_vehicle_loses_what_it_holds(chain):
    events = [{"at": 2, "action": "kill", "vehicles": [1]}]
    assert chain("mine.py:Hoard", top={"events": events}).networks["air"]["dropped"] == {
        "killed": 5
    }


@pytest.mark.parametrize("options", [{}, {"workers": 2}])
def test_a_router_that_raises_fails_the_run_with_its_own_traceback(chain, options):
    with pytest.raises(RunFailed) as failure:
        chain("mine.py:Divides", options)
    text = str(failure.value)
    assert "router Divides of vehicle 2 raised at 1." in text and "ZeroDivisionError" in text
    assert text.count('File "') == 1 and "mine.py" in text and "1 // (2 - self.id)" in text


@pytest.mark.parametrize(
    ("router", "advice"),
    [
        ("Forgets", r"call `self.hold\(packet\)`"),
        ("LongHeader", "`header_bytes = 17`"),
        ("Echo", "repeat a message only the first time"),
        ("Awaits", "must be a plain `def`"),
        ("AwaitsLater", "`on_control_failure` must be a plain `def`"),
        ("Pops", "support item deletion"),
    ],
)
def test_a_routers_mistake_is_explained(chain, router, advice):
    with pytest.raises(RunFailed, match=advice):
        chain(f"mine.py:{router}")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"routing": "geografic"}, "air.routing: no router .* Did you mean 'geographic'"),
        ({"routing": "aodv"}, 'air.routing: .* needs backend = "ns3"'),
        ({"routing": "mien.py:Eastward"}, "air.routing: no file .* 'mine.py'"),
        ({"routing": "mine.py:Eastwards"}, "Did you mean 'Eastward'"),
        ({"routing": "talk.py:Note"}, "must be a subclass"),
        ({"routers": {"carry": {"copies": 0}}}, "air.routers.carry.copies: must be at least 1"),
        ({"routers": {"cary": {}}}, "air.routers.cary: .* Did you mean 'carry'"),
        ({"routers": {"Eastwrd": {"buffer": 1}}}, "routers.Eastwrd: the router is 'Eastward'"),
        ({"routing": "carry", "routers": {"Carry": {}}}, "routers.Carry: the router is 'carry'"),
        ({"routing": "geographic", "mtu": 40}, "air.routing: its headers take up to 62 bytes"),
    ],
)
def test_bad_keys_are_refused(chain, keys, message):
    with pytest.raises(ScenarioError, match=message):
        chain(**keys)


@pytest.mark.parametrize("tables", [{"Hoard": {"buffer": 1}}, {"Eastward": {}, "Eastward2": {}}])
def test_the_tables_of_a_users_other_routers_are_ignored(chain, tables):
    assert chain(routers=tables).results[4] == ALL_FIVE


@pytest.mark.needs("ns-3")
@pytest.mark.parametrize("routing", ["aodv", "olsr", "dsdv", "oracle"])
def test_ns3s_protocols_and_ours_give_the_same_figures(chain, routing):
    flows = [{"source": 1, "destination": 4, "rate": 2, "start": 50, "stop": 55, "size": 100}]
    top = {"flows": flows, "vehicles.0.agent": "idle", "duration": 56}
    result = chain("none", top=top, backend="ns3", **{"ns3.routing": routing})
    air, hops = result.networks["air"], result.table("hops")
    assert air["hops"] == result.summary["flows"][0]["hops"] == {"mean": 3, "max": 3}
    assert (air["routing"]["relayed_packets"], air["routing"]["relayed_bytes"]) == (20, 2000)
    assert (air["routing"]["control_bytes"] > 0) == (routing != "oracle")
    assert list(zip(hops["sender"], hops["receiver"], strict=True)) == [(1, 2), (2, 3), (3, 4)] * 10
    assert set(hops["packet"]) == set(result.table("sends")["packet"])


@pytest.mark.needs("ns-3")
@pytest.mark.parametrize(
    ("keys", "asks"), [({}, False), ({"arp": True}, True), ({"profile": "ub-anc"}, True)]
)
def test_ns3s_protocols_pay_for_arp_only_when_told_to(chain, keys, asks):
    close = {"vehicles.0.positions": [[0, 0, 20], [10, 0, 20]]}
    result = chain("aodv", top=close, backend="ns3", pcap=True, **keys)
    (capture,) = result.folder.glob("*/vehicle-1.pcap")
    assert (bytes.fromhex("aaaa030000000806") in capture.read_bytes()) == asks
    # Under ub-anc, as in ns-3 itself, only three packets can wait for an address.
    assert len(result.results[2]) == (3 if "profile" in keys else 5)


def test_the_summary_tells_how_many_heard_a_broadcast(simulate):
    async def shout(me):
        me.broadcast(b"")
        await asyncio.sleep(1)

    line = [(80 * step, 0, 0) for step in range(4)]
    air = simulate(shout, positions=line, networks={"air": {"range": 100}}).networks["air"]
    assert air["broadcasts"] == {"sent": 4, "heard": 1.5}
