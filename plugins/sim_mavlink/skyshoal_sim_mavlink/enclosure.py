"""Becomes a program, inside a network of its own. Run as `enclosure.py FD PHYSICS PROGRAM...`.

SITL takes physics from any sender on any interface, and has no option against it. So it gets a
network that holds only loopback, and we get, through the Unix socket FD, two UDP sockets in there.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys

MAVLINK_PORT, PHYSICS_PORT = "{mavlink}", "{physics}"
ENCLOSED, EXPOSED = b"enclosed", b"exposed"

_CLONE_NEWUSER, _CLONE_NEWNET = 0x1000_0000, 0x4000_0000
_PR_SET_TIMERSLACK, _SLACK_NS = 29, 100_000_000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def _enclose() -> bool:
    """False where the system does not let users make namespaces, as in most containers."""
    if sys.platform != "linux":
        return False
    # A system may grant the namespaces and then deny their use. There is no way back from that,
    # so a child tries first.
    if not (child := os.fork()):
        os._exit(0 if _unshare() else 1)
    return not os.waitpid(child, 0)[1] and _unshare()


def _unshare() -> bool:
    if ctypes.CDLL(None).unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        return False
    with socket.socket() as handle:
        try:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        except OSError:
            return False
    return True


def _run_only_when_stepped() -> None:
    """Stops a thread of SITL waking each millisecond, and each frame preempting its sender."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(_SLACK_NS))
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def main(descriptor: str, physics: str, program: str, *words: str) -> None:
    # X-Plane runs outside, so SITL must be able to reach it.
    verdict = ENCLOSED if physics != "xplane" and _enclose() else EXPOSED
    if physics == "lockstep":
        _run_only_when_stepped()
    sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(2)]
    for name, each in zip((MAVLINK_PORT, PHYSICS_PORT), sockets, strict=True):
        each.bind(("127.0.0.1", 0))
        words = tuple(word.replace(name, str(each.getsockname()[1])) for word in words)
    with socket.socket(fileno=int(descriptor)) as parent:
        socket.send_fds(parent, [verdict], [each.fileno() for each in sockets])
    os.execv(program, [program, *words])


if __name__ == "__main__":
    main(*sys.argv[1:])
