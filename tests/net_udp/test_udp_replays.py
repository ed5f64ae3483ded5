"""Two processes' filters, with somebody between them who records datagrams and sends them again."""

from hypothesis import given, settings
from hypothesis import strategies as st

from skyshoal.backend import SECOND
from skyshoal_net_udp.replays import ReplayFilter
from skyshoal_net_udp.wire import Answer, Data, Hello

MAX_AGE = 10 * SECOND
HERE = (0, 0, 0)


class Link:
    """Vehicle 2 sends to vehicle 1. Each payload is the true time of its send."""

    def __init__(self):
        self.now, self.asleep, self.recording, self.heard = 0, 0, [], []
        self.restart_sender()
        self.restart_receiver()

    def restart_sender(self):
        self.sender = ReplayFilter(MAX_AGE, lambda: self.now - self.asleep)

    def restart_receiver(self):
        self.receiver = ReplayFilter(MAX_AGE, lambda: self.now)

    def wait(self, seconds=0.001):
        self.now += round(seconds * SECOND)

    def header(self):
        return 2, 1, self.sender.session, self.sender.stamp(), HERE

    def lose(self):
        self.wait()
        self.recording.append(Data(*self.header(), 0, 0, "", b"%d" % self.now))
        return self.recording[-1]

    def send(self):
        self.hand_over(self.lose())
        self.greet()

    def greet(self):
        if self.receiver.to_greet():
            hello = Hello(1, 2, self.receiver.session, self.receiver.stamp(), HERE)
            self.recording.append(Answer(*self.header(), hello.session, hello.stamp_ns))
            self.hand_over(self.recording[-1])

    def hand_over(self, datagram):
        for arrival in self.receiver.admit(1, datagram):
            if isinstance(arrival.datagram, Data):
                self.heard.append(int(arrival.datagram.payload))


STEPS = st.sampled_from(["send", "lose", "greet", "restart_sender", "restart_receiver"])


@settings(max_examples=400)
@given(st.lists(STEPS | st.integers(0, 40) | st.sampled_from([0.5, 6.0, 60.0]), min_size=20))
def test_new_packets_arrive_and_none_arrives_twice(steps):
    link = Link()
    for step in steps:
        link.wait()
        if isinstance(step, float):
            link.wait(step)
        elif isinstance(step, str):
            getattr(link, step)()
            assert step != "send" or link.now in link.heard
        elif link.recording:
            link.hand_over(link.recording[step % len(link.recording)])
    assert len(set(link.heard)) == len(link.heard)


def test_a_whole_earlier_flight_is_refused_with_its_answers():
    link = Link()
    for _ in range(5):
        link.send()
    flight, link.heard = list(link.recording), []
    link.restart_sender()
    link.restart_receiver()
    for datagram in flight:
        link.hand_over(datagram)
    assert not link.receiver.answered
    link.wait()
    link.send()
    assert (link.heard, link.receiver.replays) == ([link.now], len(flight))


def test_a_packet_that_was_kept_back_is_refused_but_a_late_one_is_taken():
    link = Link()
    link.send()
    kept, late = link.lose(), link.lose()
    link.wait(9)
    link.hand_over(late)
    link.wait(2)
    link.hand_over(kept)
    link.greet()
    assert (link.heard[1:], link.receiver.replays) == ([int(late.payload)], 1)


def test_a_sender_whose_machine_slept_is_heard_again():
    link = Link()
    link.send()
    link.wait(3600)
    link.asleep = 3600 * SECOND
    link.send()
    assert len(link.heard) == 2
