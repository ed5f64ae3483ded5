import math
import struct
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyshoal import Result, RunFailed, ScenarioError, Vec3
from skyshoal_sim_xplane.autopilot_format import Kind, pack_states, unpack_order
from skyshoal_sim_xplane.feed import State
from skyshoal_sim_xplane.formation_autopilots import reference_autopilot

FLYING = {"backend": "unicycle", "position": [0, 0, 20]}
GRID = ((0, 0), (10, 0), (0, 10), (10, 10))


def order(kind, frame, *values, vehicle=1):
    numbers = struct.pack("<HI6f", vehicle, frame, *values, *[0] * (6 - len(values)))
    return b"SKYC\1" + bytes([kind]) + numbers


def test_the_format_is_as_documented():
    state = State(1, Vec3(2, 0, 0), Vec3(0, 0, 1), 2, 0)
    datagram = pack_states(3, 258, 2, [(3, state), (4, state)])
    assert len(datagram) == 20 + 2 * 80
    assert datagram[:20] == b"SKYS" + bytes.fromhex("01 00 0300 02010000 0000000000000040")
    assert datagram[20:40] == bytes.fromhex("0300 0000 000000000000f03f 0000000000000040")
    assert datagram[64:72] == bytes.fromhex("0000803f 00000040")
    assert math.isnan(struct.unpack("<f", datagram[96:100])[0])
    literal = b"SKYC" + bytes.fromhex("01 04 0300 02010000 0000a041") + bytes(20)
    assert reference_autopilot.answer(datagram, 10) == literal
    assert unpack_order(literal, 3) == (Kind.TAKEOFF, 258, (20, 0, 0, 0, 0, 0))


@given(st.binary(max_size=40) | st.binary(min_size=31, max_size=31) | st.binary(min_size=95))
def test_both_ends_survive_anything(tail):
    answer = reference_autopilot.answer(b"SKYS\1" + tail[:95], 10)
    assert answer is None or len(answer) == 36
    try:
        assert all(map(math.isfinite, unpack_order(b"SKYC\1" + tail, 0).values))
    except ValueError as error:
        assert str(error)


@pytest.fixture
def board(udp):
    """An autopilot in a thread. `answer(frame, time)` gives the datagrams that it sends."""
    port, threads = udp(), []

    def board(answer):
        def serve():
            while (received := port.recvfrom(2048))[0]:
                for datagram in answer(*struct.unpack_from("<Id", received[0], 8)):
                    port.sendto(datagram, received[1])

        threads.append(threading.Thread(target=serve))
        threads[0].start()
        return {"addresses": {"1": "{}:{}".format(*port.getsockname())}}

    yield board
    port.sendto(b"", port.getsockname())
    threads[0].join()


@pytest.mark.wall_clock
def test_the_failsafe_holds_until_the_autopilot_is_back(simulate, board):
    def answer(frame, time):
        # Meanwhile come only a stale answer, another vehicle's, and nonsense.
        junk = [order(2, 0, 9), order(2, frame, 9, vehicle=2), order(2, frame, math.nan), b"?"]
        return junk if 1.5 < time < 4 else [order(2, frame, 1)]

    params = {**board(answer), "silence": 0.8}
    result = simulate("autopilot", **FLYING, speed_lag=0.1, params=params, duration=6)
    states, series = result.table("states"), result.table("series")
    assert series["value"][series["name"] == "failsafe"].tolist()[:2] == [1, 0]
    assert "failsafe hold" in str(result.summary["warnings"])
    assert "it is for vehicle 2" in str(result.summary["warnings"])
    assert states["v_north"].max() == pytest.approx(1, abs=0.01)
    assert states["v_north"][states["time"] < 4][-1] < 0.5
    assert not result.summary["reproducible"]


@pytest.mark.wall_clock
@pytest.mark.needs("X-Plane stand-in")
def test_raw_controls_reach_the_aircraft_and_the_failsafe_takes_them_back(simulate, board):
    def answer(frame, time):
        return [order(3, frame, 0, 0, 0, 0.75, 1)] * (time < 2)

    keys = {"backend": "xplane", "standin": True, "timeout": 60, "position": [0, 0, 20]}
    params = {**board(answer), "failsafe": "land", "silence": 1}
    states = simulate("autopilot", **keys, params=params, duration=4).table("states")
    assert states["v_up"].max() > 1
    assert states["phase"][-1] == 3


def test_a_command_that_cannot_be_obeyed_fails_the_run(simulate, board):
    params = board(lambda frame, _: [order(4, frame, 5)])
    with pytest.raises(RunFailed, match="a rover vehicle does not fly") as failure:
        simulate("autopilot", backend="rover", params=params, duration=20)
    assert failure.value.result.sim_time < 19


def test_an_autopilot_that_never_answers_or_dies_is_an_error(simulate, board, tmp_path):
    params = {**board(lambda *_: []), "patience": 0.3}
    with pytest.raises(RunFailed, match=r"has not answered in 0\.3 s\. Check that it runs"):
        simulate("autopilot", **FLYING, params=params)
    (tmp_path / "broken.py").write_text("raise SystemExit('no gyro')")
    with pytest.raises(RunFailed, match=r"(?s)the autopilot exited with 1.*no gyro"):
        simulate("autopilot", **FLYING, params={"program": tmp_path / "broken.py", "patience": 60})


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"addresses": {"1": "127.0.0.1"}}, "must be HOST:PORT"),
        ({"addresses": {}, "arguments": ["-v"]}, "not both"),
        ({"program": "absent.py"}, "no file"),
        ({"silence": 0}, "longer than a frame"),
    ],
)
def test_bad_parameters_are_refused(simulate, params, message):
    with pytest.raises(ScenarioError, match=message):
        simulate("autopilot", **FLYING, params=params)


@pytest.fixture
def machine(spawn):
    """Makes a network namespace. Returns its process id and the prefix that runs commands in it."""

    def machine():
        script = "ip link set lo up && echo ready && exec sleep 600"
        pid = spawn("unshare", "--net", "sh", "-c", script)[0].pid
        return pid, ["nsenter", f"--target={pid}", "--net"]

    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("this user may not make network namespaces")
    return machine


def cable(here, there, name, subnet):
    def ip(inside, *commands):
        subprocess.run(
            [*inside, "ip", "-batch", "-"], input="\n".join(commands).encode(), check=True
        )

    ip(here[1], f"link add {name} type veth peer name {name} netns {there[0]}")
    for number, (_, inside) in enumerate((here, there), 1):
        ip(inside, f"address add {subnet}.{number}/24 dev {name}", f"link set {name} up")


@pytest.mark.wall_clock
@pytest.mark.needs("X-Plane stand-in")
@pytest.mark.needs("unshare", "nsenter", "ip")
def test_four_autopilots_form_up_across_two_lans(
    machine, standins, spawn, formation_error, tmp_path
):
    link, simulators, autopilots = machine(), machine(), machine()
    cable(link, simulators, "sims", "10.77.1")
    cable(link, autopilots, "pilots", "10.77.2")
    standins(
        "--bind=10.77.1.2", "--lockstep", "--fps=30", "--beacon", count=4, inside=simulators[1]
    )
    # -I -S: without this environment's packages.
    program = [sys.executable, "-I", "-S", reference_autopilot.__file__, "--listen=10.77.2.2:0"]
    boards = [f'{id} = "{spawn(*autopilots[1], *program)[1][0]}"' for id in range(1, 5)]
    (tmp_path / "lans.toml").write_text(f"""
        duration = 20
        networks.link.topology = [[1, 2], [1, 3], [1, 4]]
        [[vehicles]]
        count = 4
        position = [0, 0, 20]
        spacing = 17
        heading = 1.5708
        backend = "xplane"
        discover = true
        lockstep = true
        timeout = 60
        bind = "10.77.1.1"
        helicopter = {{ speed_lag = 5, turn_lag = 10, climb_lag = 5 }}
        agent = "autopilot"
        params = {{ bind = "10.77.2.1", addresses = {{ {", ".join(boards)} }} }}
    """)
    command = [*link[1], sys.executable, "-m", "skyshoal", "run", "lans.toml", "--out=run"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    _, error = formation_error(Result(tmp_path / "run"), GRID)
    assert error[0] > 9 and error[-1] < 2
