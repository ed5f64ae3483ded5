"""The server's guards, and that watching a run leaves it alone."""

import json
import shutil
import socket
import time
from collections import Counter

import numpy as np
import pytest

import skyshoal
from skyshoal.backend import nanoseconds
from skyshoal_viewer.history import History
from skyshoal_viewer.scene import Query, Scene


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_only_its_own_page_is_served(serve, chatter, tmp_path):
    live = serve("run", chatter, "--view", "--view-paused", "--out", tmp_path / "live")
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table]
    listening = [r[1] for r in rows if r[1].endswith(f":{live.port:04X}") and r[3] == "0A"]
    assert listening == [f"0100007F:{live.port:04X}"]

    assert live.request("about")[0] == 200
    assert live.request("about", headers={"Host": "localhost:9000"})[0] == 200  # an ssh tunnel
    stop = '{"do": "stop"}'
    for name, body in [("about", None), ("frame", None), ("", None), ("act", stop)]:
        assert live.request(name, body, path="/")[0] == 403
        assert live.request(name, body, path="/wrong/")[0] == 403
        assert live.request(name, body, {"Host": f"other.example:{live.port}"})[0] == 403
        assert live.request(name, body, {"Origin": "http://other.example"})[0] == 403
        assert live.request(name, body, {"Origin": "null"})[0] == 403
    assert live.request("../server.py")[0] == 404
    assert live.request("act")[0] == 404
    assert live.request("act", stop, {"Content-Type": "text/plain"})[0] == 400

    for query in ("time=nan", "time=-1", "vehicle=x", "trail=inf", "vehicle=70000"):
        assert live.request(f"frame?{query}")[0] == 400
    for body in ("{", "[]", '{"do": "fly"}', '{"do": "speed", "value": 0}', '{"do": "event"}'):
        assert live.request("act", body)[0] == 400
    status, text = live.act(do="event", event={"action": "radio_off", "vehicles": [9]})
    assert status == 400 and "no vehicle 9" in text
    wait_for(lambda: live.frame()["paused"])
    assert live.frame("vehicle=9")["time"] == 0


def test_stalled_browsers_pauses_and_speed_leave_the_digest_alone(serve, chatter, run, tmp_path):
    out = tmp_path / "live"
    live = serve("run", chatter, "--view", "--view-paused", "--set", "duration=20", "--out", out)
    address = ("127.0.0.1", live.port)
    with socket.create_connection(address) as deaf, socket.create_connection(address) as mute:
        deaf.sendall(f"GET {live.path}page.js HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        mute.sendall(b"GET /")
        live.act(do="speed", value=None)
        live.act(do="step", value=3.3333)
        wait_for(lambda: live.frame("vehicle=1")["time"] == 3.3333)
        live.act(do="resume")
        assert live.process.wait(90) == 0
    assert "Traceback" not in live.process.stderr.read()
    assert skyshoal.Result(out).digest == run(chatter, set={"duration": 20}).digest


def test_live_events_repeat_with_the_same_digest(serve, chatter, run, tmp_path):
    out = tmp_path / "live"
    live = serve("run", chatter, "--view", "--view-paused", "--set", "duration=4", "--out", out)
    live.act(do="speed", value=None)
    for number, event in enumerate(
        [
            {"action": "radio_off", "vehicles": [2]},
            {"action": "set", "network": "air", "values": {"loss": 0.5, "delay": 0.1}},
        ],
        1,
    ):
        live.act(do="step", value=1.25)
        wait_for(lambda number=number: live.frame()["time"] == 1.25 * number)
        assert live.act(do="event", event=event)[0] == 200
    live.act(do="resume")
    assert live.process.wait(90) == 0
    watched = skyshoal.Result(out)
    assert set(watched.networks["air"]["dropped"]) == {"radio_off", "loss"}
    assert run(out).digest == watched.digest


def test_bad_view_options_exit_2(cli, chatter):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for port in (taken.getsockname()[1], "http", 70000):
            done = cli("run", chatter, "--view", "--view-port", port)
            assert done.returncode == 2 and f"on port {port}" in done.stderr
    done = cli("run", chatter, "--view-paused")
    assert done.returncode == 2 and "need --view" in done.stderr


@pytest.mark.parametrize("time", [0, 2.345, 5.9])
def test_a_frame_agrees_with_the_packet_table(lossy, frame_of, time):
    packets = lossy.table("packets")
    frame = frame_of(lossy, time=time, window=1, vehicle=7, lost=True)
    (network,) = frame["networks"]
    past = packets["time"] <= time
    totals, sends = network["totals"], lossy.table("sends")
    assert Counter(totals["dropped"], delivered=totals["delivered"]) == Counter(
        packets["outcome"][past]
    )
    queued = ~np.isin(sends["packet"], packets["packet"]) & (sends["sent_at"] <= time)
    assert totals["in_flight"] == ((packets["sent_at"] <= time) & ~past).sum() + queued.sum()

    recent, heard = past & (packets["time"] > time - 1), packets["outcome"] == "delivered"
    pairs = np.transpose([packets["source"], packets["receiver"]])
    assert network["links"] == np.unique(np.sort(pairs[recent & heard]), axis=0).ravel().tolist()
    assert network["drops"] == np.unique(pairs[recent & ~heard], axis=0).ravel().tolist()

    own = past & ~heard & (pairs == 7).any(axis=1)
    listed = [packet["time_ns"] / 1e9 for packet in frame["detail"]["packets"]]
    assert listed == sorted(packets["time"][own], reverse=True)[:40]


def test_a_live_history_forgets_old_blocks_but_not_totals_or_resting_vehicles(square):
    history = History(most_bytes=10_000)
    for block in square.blocks():
        history.add(block)
    assert sum(len(shelf) for _, shelf in history.shelves("")) < 20
    frame = Scene(square.scenario, history).frame(nanoseconds(square.sim_time), Query(vehicle=1))
    assert frame["detail"]["forgotten"] > 20  # so an empty list of packets does not claim "none"
    assert sorted(frame["vehicles"]["vehicle"]) == [1, 2, 3, 4]
    assert frame["networks"][0]["totals"] == {
        "delivered": 150,
        "in_flight": 0,
        "dropped": {"radio_off": 50, "out_of_range": 200},
    }


def test_a_killed_run_opens_up_to_its_last_second(serve, chatter, cli, tmp_path):
    out = tmp_path / "live"
    live = serve("run", chatter, "--view", "--speed", 10, "--out", out, "-q")
    wait_for(lambda: live.frame()["time"] > 3)
    seen = live.frame()["time"]
    live.process.kill()
    live.process.wait()
    with (out / "run.mcap").open("ab") as recording:
        recording.write(b"\x06\xff\x00")  # as if cut off in the middle of a write

    replay = serve("view", out)
    about = json.loads(replay.request("about")[1])
    assert about["status"] == "crashed" and about["duration"] > seen - 1
    assert len(replay.frame(f"time={seen}")["networks"][0]["links"]) == 2 * 3
    assert replay.act(do="pause")[0] == 400
    for command in ("report", "export"):
        done = cli(command, out)
        assert done.returncode == 0 and "did not finish" in done.stderr
    assert "did not finish" in (out / "report.html").read_text()


@pytest.mark.parametrize("command", ["view", "report", "export"])
def test_wrong_folders_get_a_clear_message(cli, square, tmp_path, command):
    done = cli(command, tmp_path)
    assert done.returncode == 2 and "is not a run's folder" in done.stderr
    newer = shutil.copytree(square.folder, tmp_path / "newer")
    (newer / "summary.json").write_text(json.dumps(square.summary | {"format": 2}))
    done = cli(command, newer)
    assert done.returncode == 2 and "Upgrade Skyshoal" in done.stderr
