"""Runs where EMANE will: hands its parent sockets of that network, and then becomes EMANE.

A socket stays in the namespace where it was made, so these are the only way in or out.
Arguments: the parent's socket, a count of UDP sockets, whether to raise `lo`, and the command.
"""

import fcntl
import os
import socket
import struct
import sys

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def main(descriptor: str, count: str, isolated: str, *command: str) -> None:
    with socket.socket(fileno=int(descriptor)) as parent:
        if isolated == "True":
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        for kind in [socket.SOCK_STREAM] + [socket.SOCK_DGRAM] * int(count):
            with socket.socket(type=kind) as made:
                made.bind(("127.0.0.1", 0))
                socket.send_fds(parent, [b"."], [made.fileno()])
        configured = parent.recv(1)
    if configured:
        os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
