"""The ZeroMQ bus: carries grants from the clock to components, and routes what they publish.

A grant is always answered before the next is sent, so no queue can overflow. Both directions
still carry sequence numbers, because a silent loss here would pass for a loss on the air.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import zmq

from skyshoal.errors import BackendError
from skyshoal.kernel.endpoint import MAIL_ONLY, Endpoint, Frame, decode, encode, read_reply
from skyshoal.kernel.role import Role
from skyshoal.messages import NEVER


class Peer:
    """The clock's view of a component: its mail, and what it last said of itself."""

    def __init__(
        self, role: Role, send: Callable[[bytes], Any], receive: Callable[[], bytes]
    ) -> None:
        self.role, self.send, self.receive = role, send, receive
        self.mail: list[Frame] = []
        self.due = self.lookahead = NEVER
        self.busy = self.finished = self.failed = False
        self.sequence = 0


class ComponentFailed(Exception):
    def __init__(self, text: str, bad_input: bool = False) -> None:
        super().__init__(text)
        self.bad_input = bad_input


def _destroy(context: zmq.Context[zmq.Socket[bytes]], sockets: list[zmq.Socket[bytes]]) -> None:
    context.destroy()
    sockets.clear()


class Bus:
    def __init__(self) -> None:
        self.context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self.context.setsockopt(zmq.LINGER, 0)
        self._sockets: list[zmq.Socket[bytes]] = []
        # Left to the collector, the context would wait for ever on sockets that it has lost.
        self.close = weakref.finalize(self, _destroy, self.context, self._sockets)
        self.close.atexit = False
        self.peers: list[Peer] = []
        self.carried = 0
        """Bytes of replies, by which the clock bounds the recorder's mail."""
        self.taps: dict[str, Callable[[Any], None]] = {}
        """By topic: functions that see each of its messages as it is published."""
        self._readers: defaultdict[str, list[tuple[Peer, bool]]] = defaultdict(list)

    def attach(self, peer: Peer, topics: Mapping[str, bool]) -> None:
        self.peers.append(peer)
        for topic, at_once in topics.items():
            self._readers[topic].append((peer, at_once))

    def attach_local(self, role: Role, endpoint: Endpoint) -> None:
        """Serves a component in the clock's own thread, where a switch would cost more than most
        steps do."""
        near, far = self.context.socket(zmq.PAIR), self.context.socket(zmq.PAIR)
        self._sockets += near, far
        address = f"inproc://{len(self.peers)}"
        near.bind(address)
        far.connect(address)
        # The compiled methods, without pyzmq's wrapper for the kinds of socket that we never use.
        send, receive = zmq.backend.Socket.send, zmq.backend.Socket.recv

        def answer() -> Any:
            send(far, endpoint.serve(receive(far)))
            return receive(near)

        self.attach(Peer(role, send.__get__(near), answer), endpoint.topics)

    def publish(self, topic: str, message: object, wake_ns: int = NEVER) -> None:
        self._route([(topic, wake_ns, encode(message))])

    def serve(self, peer: Peer, until_ns: int, lookahead_ns: int = 0) -> int:
        """Grants time, waits for the answer, and returns how far the peer came."""
        self._grant(peer, until_ns, lookahead_ns)
        return self._collect(peer)

    def deliver_mail(self, peer: Peer) -> None:
        """Has the peer read its mail. If that asked for a step, the step is still due."""
        due = peer.due
        self.serve(peer, MAIL_ONLY)
        peer.due = min(peer.due, due)

    def serve_together(
        self, peers: list[Peer], until_ns: int = MAIL_ONLY, lookahead_ns: int = 0
    ) -> tuple[list[int], list[ComponentFailed]]:
        """Peers in other processes work side by side. Returns how far each came, and failures."""
        for peer in peers:
            self._grant(peer, until_ns, lookahead_ns)
        reached, failures = [], []
        for peer in peers:
            try:
                reached.append(self._collect(peer))
            except ComponentFailed as failure:
                failures.append(failure)
        return reached, failures

    def _grant(self, peer: Peer, until_ns: int, lookahead_ns: int) -> None:
        peer.sequence += 1
        peer.send(encode((peer.sequence, until_ns, lookahead_ns, peer.mail)))
        peer.mail = []

    def _collect(self, peer: Peer) -> int:
        try:
            reply = peer.receive()
        except BackendError as error:
            peer.failed = True
            raise ComponentFailed(str(error)) from None
        self.carried += len(reply)
        answer = read_reply(reply)
        sequence, reached, peer.due, peer.lookahead, peer.busy, peer.finished, frames = answer
        for _, wake_ns, _ in peer.mail:  # what came while it worked
            peer.due = min(peer.due, wake_ns)
        if sequence != peer.sequence:
            peer.failed = True
            raise ComponentFailed(f"the bus lost a message of {peer.role.name}")
        if frames:
            self._route(frames, peer.role.title)
        return reached

    def _route(self, frames: Sequence[Frame], sender: str = "") -> None:
        failure = None
        for frame in frames:
            topic, wake_ns, payload = frame
            for reader, at_once in self._readers[topic]:
                reader.mail.append(frame)
                if at_once:
                    reader.due = 0
                elif wake_ns < reader.due:
                    reader.due = wake_ns
            if topic in self.taps:
                self.taps[topic](payload)
            elif topic == "failure":
                failure = decode(payload)
        if failure:
            text = (sender and f"{sender}: ") + failure["text"]
            raise ComponentFailed(text, failure["bad_input"])
