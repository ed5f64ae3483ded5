"""The gateway as a plain pymavlink client sees it."""

import math
import random
import socket
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymap3d import geodetic2enu
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from skyshoal import ScenarioError
from skyshoal.backend.states import COLUMNS
from skyshoal.scenario import Origin
from skyshoal_common.telemetry import Telemetry

ACCEPTED, DENIED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_DENIED
HOVERING = {"position": [0, 0, 10]}


class Client:
    def __init__(self, link):
        self.link, self.peer, self.waiting = link, None, []
        self.mav = mavlink.MAVLink(self, 255, 190)

    def write(self, data):
        self.link.sendto(data, self.peer)

    def expect(self, kind, where=lambda message: True):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            while self.waiting:
                message = self.waiting.pop(0)
                if message.get_type() == kind and where(message):
                    return message
            data, self.peer = self.link.recvfrom(65_536)
            self.waiting = self.mav.parse_buffer(data)
        pytest.fail(f"no such {kind}")

    def result(self, command):
        def is_final(ack):
            return ack.command == command and ack.result != mavlink.MAV_RESULT_IN_PROGRESS

        return self.expect("COMMAND_ACK", is_final).result

    def command(self, command, *params):
        self.mav.command_long_send(1, 1, command, 0, *params, *[0] * (7 - len(params)))
        return self.result(command)

    def setpoint(self, frame, mask, position=(0, 0, 0), velocity=(0, 0, 0)):
        send = self.mav.set_position_target_local_ned_send
        send(0, 1, 1, frame, mask, *position, *velocity, 0, 0, 0, 0, 0)

    def reach(self, north, east, down):
        target = north, east, down
        self.expect("LOCAL_POSITION_NED", lambda m: math.dist((m.x, m.y, m.z), target) < 0.3)


@pytest.fixture
def client(port):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(("127.0.0.1", port))
        link.settimeout(60)
        yield Client(link)


def test_every_vehicle_is_its_own_system_even_at_rest_and_paused(client, live):
    groups = {"position": [30, 40, 0]}, {"backend": "rover"}, {"backend": "auv"}
    with live(*groups) as control:
        client.expect("HEARTBEAT")
        control.pause()
        for system, kind in enumerate((2, 10, 12), 1):
            assert (
                client.expect("HEARTBEAT", lambda m, n=system: m.get_srcSystem() == n).type == kind
            )
        fix = client.expect("GLOBAL_POSITION_INT", lambda m: m.get_srcSystem() == 1)
    place = geodetic2enu(fix.lat / 1e7, fix.lon / 1e7, fix.alt / 1e3, 43.0008, -78.7890, 180)
    assert place == pytest.approx((30, 40, 0), abs=0.02)
    assert control.result.summary["reproducible"], "watching alone changes nothing"


@pytest.mark.parametrize(
    ("group", "command", "params", "words"),
    [
        ({}, 22, [0] * 6 + [5], "arm first"),
        ({"backend": "static"}, 400, [1], "stays in place"),
        (HOVERING, 400, [0], "land first"),
        (HOVERING, 192, [-1, 0, 0, 0, math.nan, math.nan, 100], "up must be"),
        (HOVERING, 192, [-1, 0, 0, 0, -43.0008, 101.211, 190], "not near"),
        (HOVERING, 192, [-1, 0, 0, 0, math.nan, math.nan, math.inf], "1,000 km"),
        (HOVERING, 178, [1, 900], "speed must be"),
        (HOVERING, 176, [1, 3], "no mode AUTO"),
    ],
)
def test_what_cannot_be_obeyed_is_denied_with_a_reason(client, live, group, command, params, words):
    with live(group) as control:
        client.expect("HEARTBEAT")
        assert client.command(command, *params) == DENIED
        assert words in client.expect("STATUSTEXT").text
    assert "ended" not in control.result.vehicles[1], "its agent keeps the vehicle"


def test_setpoints_in_each_frame_and_the_way_home(client, live):
    with live({"position": [100, 200, 10], "heading": math.pi / 2}, speed=30) as control:
        client.expect("HEARTBEAT")
        client.setpoint(mavlink.MAV_FRAME_BODY_OFFSET_NED, 0xDF8, (8, 0, 0))
        client.reach(0, 8, -10)
        client.setpoint(mavlink.MAV_FRAME_LOCAL_NED, 0xDF8, (5, -6, -7))
        client.reach(5, -6, -7)
        client.mav.mission_item_int_send(1, 1, 0, 3, 16, 2, 0, 0, 0, 0, 0, 0, 0, 15)
        assert client.expect("MISSION_ACK").type == mavlink.MAV_MISSION_ACCEPTED
        client.expect("LOCAL_POSITION_NED", lambda m: m.z < -14.7)
        assert client.command(mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH) == ACCEPTED
        client.expect("HEARTBEAT", lambda m: not m.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
    assert control.result.vehicles[1]["position"] == pytest.approx([100, 200, 0], abs=0.4)
    assert "ground station" in control.result.vehicles[1]["ended"]


def test_a_velocity_expires_when_the_station_falls_silent(client, live):
    with live(HOVERING, speed=3):
        client.expect("HEARTBEAT")
        client.setpoint(mavlink.MAV_FRAME_LOCAL_NED, 0xDC7, velocity=(2, 0, 0))
        client.expect("LOCAL_POSITION_NED", lambda m: m.x > 3 and abs(m.vx) < 0.1)


def test_a_rover_arms_and_drives(client, live):
    with live({"backend": "rover"}, speed=30):
        client.expect("HEARTBEAT")
        assert client.command(400, 1) == ACCEPTED
        client.setpoint(mavlink.MAV_FRAME_LOCAL_NED, 0xDF8, (20, 0, -50))
        client.reach(20, 0, 0)
        assert client.command(400, 0) == ACCEPTED


def test_what_a_station_asks_on_connecting_is_answered(client, live):
    with live():
        client.expect("HEARTBEAT")
        client.mav.command_long_send(1, 1, 512, 0, 148, 0, 0, 0, 0, 0, 0)
        assert client.expect("AUTOPILOT_VERSION").uid == 1
        assert client.result(512) == ACCEPTED
        assert client.command(512, 397) == mavlink.MAV_RESULT_UNSUPPORTED
        for kind in range(3):
            client.mav.mission_request_list_send(1, 1, kind)
            answer = client.expect("MISSION_COUNT")
            assert (answer.count, answer.mission_type) == (0, kind)
        client.mav.mission_count_send(1, 1, 4)
        assert client.expect("MISSION_ACK").type == mavlink.MAV_MISSION_UNSUPPORTED
        for name, kept in ((b"WPNAV_SPEED", 300), (b"SYSID_THISMAV", 1)):
            client.mav.param_set_send(1, 1, name, 300, 9)
            assert client.expect("PARAM_VALUE").param_value == kept


def test_garbage_and_wild_values_do_no_harm(client, live):
    rng = random.Random(1)
    wild = (0, 1, -1, 4, 33, 1e-30, 1e38, math.inf, -math.inf, math.nan)
    with live(HOVERING) as control:
        client.expect("HEARTBEAT")
        for _ in range(400):
            client.write(b"\xfd" + rng.randbytes(rng.randrange(80)))
            command = rng.choice((20, 21, 22, 176, 178, 192, 400, 410, 511, 512, 520, 9999))
            client.command(command, *rng.choices(wild, k=7))
            mask = rng.choice((0xDF8, 0xDC7, 0x5C7, 0xFFF))
            client.setpoint(rng.randrange(13), mask, rng.choices(wild, k=3), rng.choices(wild, k=3))
    assert control.result.status == "ok"


def test_a_station_may_call_in_and_see_chosen_vehicles(live, port, wait_until):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(("127.0.0.1", 0))
        link.settimeout(60)
        client, options = Client(link), {"gcs": f"udpin:127.0.0.1:{port}", "gcs_vehicles": "300"}
        with live({"count": 300}, **options) as control:
            wait_until(lambda: control.time > 0)
            client.peer = "127.0.0.1", port
            client.mav.heartbeat_send(6, 8, 0, 0, 0)
            assert {client.expect("ATTITUDE").get_srcSystem() for _ in range(5)} == {46}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"gcs": "14550"}, "must be udp:HOST:PORT"),
        ({"gcs": "udp:127.0.0.1:99999"}, "port from 1 to 65535"),
        ({}, "--gcs-vehicles 1-254"),
        ({"gcs_vehicles": "299-301"}, "'299-301' is not an id or a range"),
    ],
)
def test_bad_options_are_refused(simulate, port, options, complaint):
    with pytest.raises(ScenarioError, match=complaint):
        simulate("idle", {"gcs": f"udp:127.0.0.1:{port}", **options}, count=300)


@given(
    st.lists(st.floats(-1e6, 1e6), min_size=len(COLUMNS), max_size=len(COLUMNS)), st.integers(0, 4)
)
def test_any_state_packs_and_keeps_its_directions(values, phase):
    state = dict(zip(COLUMNS, values, strict=True)) | {"phase": phase}
    telemetry, mav = Telemetry(Origin(), (1, 2, 3)), mavlink.MAVLink(None)
    messages = telemetry.status(1e7, state) + telemetry.motion(1e7, state)
    heard = {m.get_type(): m for m in mav.parse_buffer(b"".join(m.pack(mav) for m in messages))}
    local = heard["LOCAL_POSITION_NED"]
    expected = state["north"] - 2, state["east"] - 1, 3 - state["up"], -state["v_up"]
    assert (local.x, local.y, local.z, local.vz) == pytest.approx(expected)
    assert bool(heard["HEARTBEAT"].base_mode & 128) == (phase in (1, 2, 3))
    assert heard["SYS_STATUS"].battery_remaining == round(100 * min(max(state["battery"], 0), 1))
