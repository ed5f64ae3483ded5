import socket
import subprocess
import sys

import numpy as np
import pytest

from skyshoal_sim_xplane.addresses import xplane_address
from skyshoal_sim_xplane.connection import Connection


@pytest.fixture
def spawn():
    """Starts a process that ends with the test, and reads its first `lines` lines."""
    processes = []

    def spawn(*command, lines=1):
        processes.append(
            subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        )
        return processes[-1], [processes[-1].stdout.readline().split()[-1] for _ in range(lines)]

    yield spawn
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def standins(spawn):
    """Starts `skyshoal xplane-standin`. Returns the process and its addresses."""

    def standins(*options, count=1, inside=()):
        command = [sys.executable, "-m", "skyshoal", "xplane-standin", "--port=0"]
        return spawn(*inside, *command, f"--count={count}", *options, lines=count)

    return standins


@pytest.fixture
def read_datarefs():
    def read_datarefs(address, *names, lockstep=True):
        connection = Connection(xplane_address(address), None, 30, lockstep)
        try:
            connection.watch(names, 60)
            connection.watch_pose(60, from_rows=False)
            connection.wait_until(lambda: connection.values and connection.pose, connection.silence)
            return [connection.values[name] for name in names], connection.pose
        finally:
            connection.close()

    return read_datarefs


@pytest.fixture
def udp():
    """Makes loopback sockets."""
    made = []

    def udp():
        made.append(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        made[-1].bind(("127.0.0.1", 0))
        made[-1].settimeout(30)
        return made[-1]

    yield udp
    for each in made:
        each.close()


@pytest.fixture
def formation_error():
    """Times, and the farthest that any vehicle truly is from its slot beside vehicle 1."""

    def formation_error(result, slots=((0, 0), (-10, 0), (-10, -10), (0, -10))):
        states = result.table("states")
        order = np.lexsort((states["vehicle"], states["time"]))
        time, east, north, up, heading = (
            states[name][order].reshape(-1, 4)
            for name in ("time", "east", "north", "up", "heading")
        )
        points = np.stack([east + 2 * np.sin(heading), north + 2 * np.cos(heading), up], axis=-1)
        points[..., :2] -= slots
        return time[:, 0], np.linalg.norm(points - points[:, :1], axis=-1).max(axis=1)

    return formation_error
