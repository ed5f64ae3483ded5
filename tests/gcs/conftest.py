import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import skyshoal
from skyshoal.backend import Control, free_port


@pytest.fixture
def port():
    return free_port(socket.SOCK_DGRAM)


@pytest.fixture
def wait_until():
    def wait_until(condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return found

    return wait_until


@pytest.fixture
def live(run, port):
    """Runs groups of vehicles in the background. The control has the `result` afterwards."""

    @contextmanager
    def live(*groups, speed=10, **options):
        scenario = skyshoal.Scenario(vehicles=[{"agent": "idle", **g} for g in groups or [{}]])
        control, options = Control(), {"gcs": f"udp:127.0.0.1:{port}", **options}
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run, scenario, control=control, speed=speed, **options)
            try:
                yield control
            finally:
                control.stop()
                control.result = running.result()

    return live
