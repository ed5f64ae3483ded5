"""The codec and the stand-in, each against bytes written out from the protocol's tables."""

import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyshoal_sim_xplane import codec

h = bytes.fromhex
ONE, TWO, THREE, BLANK = "0000803f", "00000040", "00004040", "00c079c4"
LAT_43, LON_MINUS_78, METRES_500 = "0000000000804540", "00000000008053c0", "0000000000407f40"
DEG_90, DEG_10, DEG_MINUS_20 = "0000b442", "00002041", "0000a0c1"

POSITION = b"RPOS4" + h(
    LON_MINUS_78
    + LAT_43
    + METRES_500
    + TWO
    + DEG_10
    + DEG_90
    + DEG_MINUS_20
    + (ONE + TWO + THREE) * 2
)
RATES = h("10000000" + ONE + TWO + THREE + BLANK * 5)
VALUES = b"RREF," + h("07000000" + TWO + "01010000" + THREE)
BEACON = b"BECN\0" + h("0102 01000000 4e960100 01000000 68bf") + b"tower\0" + h("72bf")

PLACING = h("00000000" + LAT_43 + LON_MINUS_78 + METRES_500 + DEG_90 + DEG_10 + DEG_MINUS_20)
WANT_POSITIONS = b"RPOS\0" + b"60".ljust(10, b"\0")
BRAKE = b"sim/flightmodel/controls/parkbrake"
SUBSCRIBE = b"RREF\0" + h("3c000000 07000000") + BRAKE.ljust(400, b"\0")
WRITE = b"DREF\0" + h(TWO) + BRAKE.ljust(500, b"\0")
SELECT = b"DSEL\0" + h("10000000 11000000")
PAUSE = b"CMND\0" + b"sim/operation/pause_on".ljust(500, b"\0")
STICK_RIGHT = b"DATA\0" + h("0b000000" + BLANK + ONE + BLANK * 6)


def direct(port):
    address = b"127.0.0.1".ljust(16, b"\0") + str(port).encode().ljust(8, b"\0")
    return b"ISE4\0" + h("40000000") + address + h("01000000")


def test_requests_are_these_bytes():
    pose = codec.Pose(43, -78, 500, 0, *map(math.radians, (90, 10, -20)))
    for made, literal, size in [
        (codec.place(0, pose, hold=True), b"VEHX\0" + PLACING, 45),
        (codec.place(0, pose, hold=False), b"VEHS\0" + PLACING, 45),
        (codec.send_positions(60), WANT_POSITIONS, 15),
        (codec.subscribe(BRAKE.decode(), 7, 60), SUBSCRIBE, 413),
        (codec.write(BRAKE.decode(), 2), WRITE, 509),
        (codec.select_rows([16, 17]), SELECT, 13),
        (codec.direct_rows("127.0.0.1", 49005), direct(49005), 37),
        (codec.command("sim/operation/pause_on"), PAUSE, 505),
        (codec.input_rows({11: (codec.UNUSED, 1)}), STICK_RIGHT, 41),
    ]:
        assert (made, len(made)) == (literal, size)


def test_reports_are_read():
    angles = map(math.radians, (90, 10, -20))
    assert codec.decode(POSITION) == pytest.approx((43, -78, 500, 2, *angles, 1, -3, 2, 1, 2, 3))
    assert codec.decode(VALUES) == codec.decode(b"RREFO" + VALUES[5:]) == {7: 2, 257: 3}
    assert codec.decode(BEACON) == (1, 104014, 1, 49000, "tower")
    assert codec.major_version(104014) == 10


@pytest.mark.parametrize("label", [b"DATA@", b"DATA*", b"DATA<", b"DATA\0"])
def test_rates_follow_the_version(label):
    rows = codec.decode(label + RATES)
    assert rows == {16: (1, 2, 3, *[-999] * 5)}
    assert codec.body_rates(rows, 10) == codec.body_rates(rows, 11) == (2, 1, 3)
    assert codec.body_rates(rows, 12) == pytest.approx([math.radians(n) for n in (1, 2, 3)])
    assert codec.pose_of(rows, 12) is None


def test_x_plane_9_numbers_its_rows_differently():
    attitude = h("12000000" + DEG_10 + DEG_MINUS_20 + DEG_90 + BLANK * 5)
    rows = codec.decode(b"DATA<\x11" + RATES[1:] + attitude)
    assert codec.body_rates(rows, 9) == (2, 1, 3)
    assert codec.attitude(rows, 9) == pytest.approx([math.radians(n) for n in (90, 10, -20)])


def test_truncated_and_impossible_reports_are_dropped():
    for whole in (POSITION, b"DATA*" + RATES, VALUES[:13], BEACON[:21]):
        assert [codec.decode(whole[:size]) for size in range(len(whole))] == [None] * len(whole)
    assert codec.decode(POSITION[:-4] + h("0000c07f")) is None
    assert codec.decode(POSITION[:13] + h(METRES_500) + POSITION[21:]) is None


LABELS = st.sampled_from(b"DATA RREF RPOS BECN DREF DSEL USEL ISE4 CMND VEHX XATT".split())
BODIES = st.sampled_from([0, 3, 8, 10, 16, 32, 36, 40, 64, 408, 504]).flatmap(
    lambda size: st.binary(min_size=size + 1, max_size=size + 1)
)


@given(LABELS, BODIES)
def test_the_codec_survives_anything(label, body):
    message = codec.decode(label + body)
    if isinstance(message, codec.Pose):
        assert all(map(math.isfinite, message))
    assert message is None or label in (b"DATA", b"RREF", b"RPOS", b"BECN")


@pytest.fixture
def rig(udp):
    """A stand-in, and a function that gives it datagrams and returns its last report."""
    pytest.importorskip("jsbsim")
    from skyshoal_sim_xplane.standin import airframes
    from skyshoal_sim_xplane.standin.simulator import StandIn

    def rig(version=12, airframe="Cobra"):
        client = udp()
        standin = StandIn(getattr(airframes, airframe)(42, -77, 180, 0), udp(), version, 60)

        def exchange(*datagrams, frames=1, replies=1):
            for datagram in datagrams:
                standin.receive(datagram, client.getsockname())
            for _ in range(frames):
                standin.frame()
                reports = [client.recv(2048) for _ in range(replies)]
            return reports[0] if replies == 1 else reports

        return standin, exchange, direct(client.getsockname()[1])

    return rig


def test_the_standin_reports_where_it_is_put(rig):
    standin, exchange, _ = rig()
    report = exchange(b"VEHX\0" + PLACING, WANT_POSITIONS)
    assert (report[:5], len(report)) == (b"RPOS4", 69)
    assert struct.unpack("<3d", report[5:29]) == pytest.approx((-78, 43, 500), abs=1e-6)
    assert report[33:45] == h(DEG_10 + DEG_90 + DEG_MINUS_20)
    port = standin.socket.getsockname()[1].to_bytes(2, "little")
    assert (
        standin.beacon() == b"BECN\0" + h("0102 01000000 38da0100 01000000") + port + b"stand-in\0"
    )


@pytest.mark.parametrize(("version", "label"), [(10, b"RREFO"), (11, b"RREF,")])
def test_the_standin_keeps_datarefs(rig, version, label):
    _, exchange, _ = rig(version)
    assert exchange(SUBSCRIBE) == label + h("07000000" + ONE)
    assert exchange(WRITE[:-1]) == label + h("07000000" + ONE)
    assert exchange(WRITE) == label + h("07000000" + TWO)


@pytest.mark.parametrize(
    ("version", "label", "column", "unit"),
    [(10, b"DATA@", 1, 1), (11, b"DATA*", 1, 1), (12, b"DATA*", 0, math.degrees(1))],
)
def test_right_stick_rolls_the_standin_right(rig, version, label, column, unit):
    _, exchange, to_me = rig(version)
    level = b"VEHS\0" + PLACING[:-8] + bytes(8)
    requests = level, to_me, SELECT, WANT_POSITIONS, STICK_RIGHT
    data, position = exchange(*requests, frames=30, replies=2)
    assert (data[:9], data[41:45], len(data)) == (label + h("10000000"), h("11000000"), 77)
    assert data[21:41] == h(BLANK * 5)
    (roll,), (roll_rate,) = (
        struct.unpack("<f", position[41:45]),
        struct.unpack("<f", position[57:61]),
    )
    assert roll > 1 and roll_rate > 0.1
    assert data[49:53] == position[41:45]
    assert struct.unpack("<3f", data[9:21])[column] == pytest.approx(roll_rate * unit)


def test_rolling_north_is_minus_z_and_a_pause_stops_it(rig):
    _, exchange, _ = rig(airframe="Skyhawk")
    throttle = b"DATA\0" + h("19000000" + ONE + BLANK * 7)
    brake_off = WRITE[:5] + bytes(4) + WRITE[9:]
    exchange(throttle[:9] + h("000080bf") + throttle[13:], WANT_POSITIONS, frames=600)  # -1
    report = exchange(throttle, brake_off, WANT_POSITIONS, frames=180)
    east, up, south = struct.unpack("<3f", report[45:57])
    assert south < -3 and abs(east) < 1 and abs(up) < 0.2
    assert exchange(PAUSE, frames=5) == report


def test_the_standin_survives_anything(rig):
    standin, exchange, _ = rig()

    @given(LABELS, BODIES)
    def feed(label, body):
        standin.receive(label + body, standin.socket.getsockname())
        standin.data_to = None  # whatever those bytes named, nothing goes there
        standin.frame()

    feed()
    assert exchange(WANT_POSITIONS)[:5] == b"RPOS4"


def test_the_standin_flies_on_after_any_datagram(rig):
    standin, _, _ = rig()
    own = standin.socket.getsockname()

    # Without ISE4, which could name an address for it to send to.
    @given(LABELS.filter(lambda label: label != b"ISE4"), BODIES)
    def survives(label, body):
        standin.receive(label + body, own)
        standin.frame()
        assert all(map(math.isfinite, standin.datarefs.values()))

    survives()
