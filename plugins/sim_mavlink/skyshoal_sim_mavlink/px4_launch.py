"""Starts one PX4, with nothing open to other machines."""

import contextlib
import os
import select
import socket
import sys
import time
import tty
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from skyshoal.backend import Child
from skyshoal_common.launcher import Launcher, port_of
from skyshoal_common.telemetry import system_id
from skyshoal_sim_mavlink.px4_sitl import Px4Settings, find_binary, parameters, scripts_of

_QUADROTOR_ON_OUTSIDE_PHYSICS = 10016
_FIRST_INSTANCE = 1000
"""Above the numbers that people give to instances of their own."""
_STARTED = "started"
_NOT_STARTED = ("uxrce_dds_client", "load_mon", "tone_alarm", "payload_deliverer", "replay")
_LINK = """\
mavlink start -d {port} -b 921600 -r 80000 -Z -m custom
mavlink stream -d {port} -s HEARTBEAT -r 5"""
_TIME_TO_READ = 0.2


class TerminalPort:
    """A pseudo-terminal, which PX4 takes for a serial port. Its UDP would bind every interface."""

    def __init__(self) -> None:
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.path = os.ttyname(self._theirs)
        self._unread = select.poll()
        self._unread.register(self._theirs, select.POLLIN)

    def read(self) -> bytes:
        try:
            return os.read(self._ours, 4096)
        except BlockingIOError:
            return b""

    def write(self, data: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._ours, data)

    def await_reader(self) -> None:
        """On a busy machine, PX4's clock could run far ahead of the thread that reads this."""
        deadline = time.monotonic() + _TIME_TO_READ
        while self._unread.poll(0) and time.monotonic() < deadline:
            time.sleep(0.0002)

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)


class Launched(NamedTuple):
    child: Child
    mavlink: TerminalPort
    physics: socket.socket
    """Listening. PX4 connects to it."""
    started: Path
    """Exists once its start-up script has started every module."""


def launch(vehicle: int, settings: Px4Settings, folder: Path, cleanup: ExitStack) -> Launched:
    binary, mavlink = find_binary(settings), TerminalPort()
    cleanup.callback(mavlink.close)
    leftovers = [folder / name for name in ("etc", "test_data", "dataman", _STARTED)]
    cleanup.callback(_remove, leftovers)
    name = f"the autopilot of vehicle {vehicle}"
    launcher = Launcher(name, folder / "output.txt", cleanup, tcp=1, batch=True)
    # Blocked on its physics, it would sit out the grace that follows a polite signal.
    cleanup.callback(launcher.child.process.kill)
    _pin(launcher.child, vehicle)
    (physics,) = launcher.sockets
    physics.listen()
    # Its lock and command socket have fixed paths, so its number must be unique on the machine.
    instance = _FIRST_INSTANCE + launcher.child.process.pid
    leftovers += Path(f"/tmp/px4_lock-{instance}"), Path(f"/tmp/px4-sock-{instance}")
    values = parameters(settings) | {"MAV_SYS_ID": system_id(vehicle)}
    # Its start-up script looks for these two on PATH before it takes its own.
    _write_script(
        folder / "px4-rc.mavlinksim",
        *(f"alias {module}=true" for module in _NOT_STARTED),
        *(f"param set {name} {value:.10g}" for name, value in values.items()),
        f"simulator_mavlink start -t 127.0.0.1 {port_of(physics)}",
    )
    _write_script(folder / "px4-rc.mavlink", _LINK.format(port=mavlink.path), f": > {_STARTED}")
    environment = {
        "PATH": f".:{os.environ.get('PATH', os.defpath)}",
        "PX4_SYS_AUTOSTART": _QUADROTOR_ON_OUTSIDE_PHYSICS,
        # Its scripts do not quote their folder, so they are given a name for it with no spaces.
        "PWD": "/proc/self/cwd",
    }
    words = (f"{key}={value}" for key, value in environment.items())
    launcher.run(["/usr/bin/env", "-i", *words, binary, "-d", "-i", instance, scripts_of(binary)])
    return Launched(launcher.child, mavlink, physics, folder / _STARTED)


def _pin(child: Child, vehicle: int) -> None:
    """A step passes through a dozen of its threads, which on one core costs half as much."""
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        # Our process id spreads the vehicles of several runs.
        os.sched_setaffinity(child.process.pid, [cores[(os.getpid() + vehicle) % len(cores)]])


def _write_script(path: Path, *lines: str) -> None:
    path.write_text("".join(f"{line}\n" for line in lines))


def _remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
