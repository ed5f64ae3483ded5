"""The bundled learnt policy under `skyshoal fly`, with a process for each aircraft."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from skyshoal import Result
from skyshoal.backend import free_port

pytestmark = pytest.mark.wall_clock


def test_each_aircraft_flies_to_its_goal(benches, kind, cli, tmp_path, monkeypatch):
    # Benches run faster than life, which would leave the policy a quarter of its control rate.
    monkeypatch.setitem(benches.__globals__, "SPEEDUP", 1)
    # Stand-ins all start at the origin, so only ArduCopter flies two that must pass each other.
    starts = [[0, 0, 0], [0, 10, 0]] if kind == "sitl" else [[0, 0, 0]]
    goals = [[0.5, 10, 3], [0, 0, 3]][: len(starts)]
    urls = [benches(kind, position=start).url for start in starts]
    ids = range(1, len(starts) + 1)
    changes = [
        "origin={lat=43.0008,lon=-78.789,alt=180}",
        f"vehicles.0.positions={starts}",
        f"vehicles.0.params.briefing={goals}",
        "vehicles.0.params.height=3",
        "vehicles.0.link_timeout=30",
        *(f"networks.air.addresses.{n}=127.0.0.1:{free_port(socket.SOCK_DGRAM)}" for n in ids),
    ]
    options = [word for change in changes for word in ("--set", change)]

    def fly(n):
        own = ["--id", n, "--url", urls[n - 1], "--out", f"v{n}", "--allow-arming"]
        return cli("fly", "navigate", *own, *options)

    with ThreadPoolExecutor() as pool:
        for n, done in zip(ids, pool.map(fly, ids), strict=True):
            assert done.returncode == 0, done.stderr
            result = Result(tmp_path / f"v{n}")
            end = result.summary["vehicles"][str(n)]["position"]
            assert end == pytest.approx([*goals[n - 1][:2], 0], abs=1)
            assert len(result.table("sends")["source"]) > 50
