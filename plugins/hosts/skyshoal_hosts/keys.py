"""Where the bus meets other machines: addresses, CURVE keys and heartbeats."""

import contextlib
import ipaddress
import os
import socket
import threading
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import attrs
import tomli_w
import zmq
from zmq.utils import z85

from skyshoal import ScenarioError
from skyshoal_common.addresses import split_address

Side = Literal["run", "host"]

WAIT = 600.0
SILENCE = 3.0
"""Seconds without an answer to a heartbeat, after which the other machine counts as gone."""


@attrs.frozen
class Key:
    secret: bytes = attrs.field(repr=False)
    peer: bytes
    """The other side's public key."""


def write_keys(folder: Path) -> None:
    """Two pairs, so that a host's file is not enough to pose as the run and send others code."""
    (run_public, run_secret), (host_public, host_secret) = zmq.curve_keypair(), zmq.curve_keypair()
    files = {"run": (run_secret, host_public), "host": (host_secret, run_public)}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any((folder / f"{side}.key").exists() for side in files):
            raise ScenarioError(f"{folder} has keys already. Delete them, or name another folder.")
        for side, (secret, peer) in files.items():
            path = folder / f"{side}.key"
            path.touch(mode=0o600, exist_ok=False)
            table = {"side": side, "secret": secret.decode(), "peer": peer.decode()}
            path.write_text(tomli_w.dumps(table), encoding="utf-8")
    except OSError as error:
        raise ScenarioError(f"cannot write keys into {folder}: {error.strerror}") from None


def _read_key(path: Path, side: Side) -> Key:
    path = path / f"{side}.key" if path.is_dir() else path
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        found, key = table["side"], Key(table["secret"].encode(), table["peer"].encode())
        for part in (key.secret, key.peer):
            zmq.curve_public(part)
    except OSError as error:
        raise ScenarioError(f"--key: cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, AttributeError, zmq.ZMQError):
        raise ScenarioError(f"--key: {path} is not a key from `skyshoal keys`") from None
    if found != side:
        raise ScenarioError(f"--key: {path} is for the {found}. Give this command {side}.key.")
    return key


@attrs.frozen
class GuardedAddress:
    """A checked TCP address, and the key that guards it."""

    address: str
    key: Key | None
    wait: float
    """Seconds for the other side to turn up."""

    @classmethod
    def of(
        cls, address: str, key: str | os.PathLike[str] | None, wait: float, side: Side
    ) -> "GuardedAddress":
        try:
            text = str(address).strip().removeprefix("tcp://")
            text = f":{text}" if text.isdecimal() else text  # a port alone is on loopback
            host, port = split_address(text, default_host="127.0.0.1", ipv6=True, any_port=True)
        except ValueError as error:
            raise ScenarioError(f"the address {error}") from None
        if not wait > 0:
            raise ScenarioError(f"--wait: must be above 0, not {wait}")
        host = "0.0.0.0" if host == "*" else host
        try:
            # Resolved once, so that the address judged is the address used. IPv4 sorts first.
            ip = ipaddress.ip_address(min(socket.getaddrinfo(host, None))[4][0])
        except (OSError, UnicodeError) as error:
            raise ScenarioError(f"{address}: cannot find {host}: {error}") from None
        if key is None and not ip.is_loopback:
            raise ScenarioError(
                f"{address} is not a loopback address, so it needs a key. Make a pair with "
                f"`skyshoal keys DIR`, and add `--key DIR/{side}.key`."
            )
        where = f"{ip}:{port}" if ip.version == 4 else f"[{ip}]:{port}"
        return cls(where, None if key is None else _read_key(Path(key), side), wait)

    def prepare(self, end: "zmq.Socket[bytes]", side: Side) -> None:
        end.setsockopt(zmq.IPV6, "[" in self.address)
        # ZeroMQ's own thread answers heartbeats, so a long step is not taken for silence.
        end.setsockopt(zmq.HEARTBEAT_IVL, 500)
        end.setsockopt(zmq.HEARTBEAT_TIMEOUT, round(SILENCE * 1000))
        if self.key:
            end.setsockopt(zmq.CURVE_SECRETKEY, self.key.secret)
            if side == "run":
                end.setsockopt(zmq.CURVE_SERVER, 1)
            else:
                end.setsockopt(zmq.CURVE_PUBLICKEY, zmq.curve_public(self.key.secret))
                end.setsockopt(zmq.CURVE_SERVERKEY, self.key.peer)


@contextlib.contextmanager
def admitting_only(public_key: bytes, context: "zmq.Context[zmq.Socket[bytes]]") -> Iterator[None]:
    """Answers ZeroMQ's questions about callers (its RFC 27), since CURVE alone would admit any key
    that knows the run's. pyzmq's own authenticator does not run on Windows without tornado."""
    closing = threading.Event()

    def answer() -> None:
        while not closing.is_set():
            if questions.poll(50):
                version, number, _, _, _, *credentials = questions.recv_multipart()
                status = b"200" if credentials == [b"CURVE", z85.decode(public_key)] else b"400"
                questions.send_multipart([version, number, status, b"", b"", b""])

    with context.socket(zmq.REP) as questions:
        questions.bind("inproc://zeromq.zap.01")
        thread = threading.Thread(target=answer, daemon=True)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            thread.join()
