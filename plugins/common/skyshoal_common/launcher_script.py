"""The child's side of `launcher.py`: enter a new network namespace, then become the program.

Arguments: the descriptor of a socket to the parent, the numbers of TCP and UDP sockets to make,
and the options `isolate` and `batch`. With none, the exit status says whether isolation works.
It imports only the standard library, so that Python can start it quickly, without `site`.
"""

import ctypes
import os
import socket
import struct
import sys

ISOLATED, NOT_ISOLATED = b"1", b"0"

_CLONE_NEWUSER, _CLONE_NEWNET = 0x1000_0000, 0x4000_0000
_PR_SET_TIMERSLACK, _SLACK_NS = 29, 100_000_000
_PR_CAPBSET_DROP, _CAP_SYS_NICE = 24, 23
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def _isolate() -> bool:
    """False where the system does not let users make namespaces, as in most containers."""
    if sys.platform != "linux":
        return False
    # A system may grant the namespaces and then deny their use. A process cannot leave them
    # again, so a forked copy tries first.
    if not (child := os.fork()):
        os._exit(0 if _enter_namespaces() else 1)
    return not os.waitpid(child, 0)[1] and _enter_namespaces()


def _enter_namespaces() -> bool:
    """Needs no privilege, because the new user namespace owns the new network."""
    libc = ctypes.CDLL(None)
    if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        return False
    loopback_up = ctypes.create_string_buffer(struct.pack("16sH22x", b"lo", _IFF_UP))
    with socket.socket() as handle:
        return not libc.ioctl(handle.fileno(), _SIOCSIFFLAGS, loopback_up)


def _schedule_as_batch() -> None:
    """Stops the program's timers waking it often, and its wake-ups preempting the parent."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(_SLACK_NS))
        import resource

        # Both rights to real-time priority are given up, as PX4 takes it wherever it may.
        resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
        ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, ctypes.c_ulong(_CAP_SYS_NICE))
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def main(descriptor: str, tcp: str, udp: str, *options: str) -> None:
    state = ISOLATED if "isolate" in options and _isolate() else NOT_ISOLATED
    if "batch" in options:
        _schedule_as_batch()
    with socket.socket(fileno=int(descriptor)) as parent:
        for kind in [socket.SOCK_STREAM] * int(tcp) + [socket.SOCK_DGRAM] * int(udp):
            with socket.socket(type=kind) as made:
                made.bind(("127.0.0.1", 0))
                socket.send_fds(parent, [state], [made.fileno()])
        with parent.makefile("rb") as stream:
            command = stream.read().split(b"\0")
    if command[0]:
        os.execv(command[0], command)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(0 if _isolate() else 1)
    main(*sys.argv[1:])
