"""Medium access alone, on a front end that does as the test says."""

from types import SimpleNamespace

from skyshoal_net_usrp.worker.agenda import Agenda
from skyshoal_net_usrp.worker.framing import Frame, Kind
from skyshoal_net_usrp.worker.mac import Station

SETUP = SimpleNamespace(
    seed=0, listen=True, slot=0.001, bitrate=125e3, queue=10, ack=True, retries=2, ack_timeout=0.05
)


class Bench:
    def __init__(self, busy_until=0.0):
        self.agenda, self.sent, self.reports = Agenda(), [], []
        self.busy = lambda vehicle: self.agenda.now < busy_until
        self.station = Station(1, SETUP, self.agenda, self, lambda *row: self.reports.append(row))

    def transmit(self, vehicle, frame):
        self.sent.append(frame)
        return 0.01


def test_a_channel_that_stays_busy_costs_the_packet_but_not_the_next():
    bench = Bench(busy_until=3)
    bench.station.send(0, 7, b"first")
    bench.station.send(0, 8, b"second")
    bench.agenda.run(10)
    assert bench.reports == [("done", 1, 7, "channel_busy"), ("done", 1, 8, "sent")]
    assert [frame.body for frame in bench.sent] == [b"second"]


def test_only_the_destinations_answer_to_this_packet_ends_its_retries():
    bench = Bench()
    bench.station.send(2, 7, b"hello")
    bench.agenda.run(0.03)
    for source, destination, number in [(3, 1, 7), (2, 3, 7), (2, 1, 6)]:
        bench.station.hear(Frame(Kind.ACK, source, destination, number), None, 0)
    bench.agenda.run(10)
    assert [frame.kind for frame in bench.sent] == [Kind.ACK_WANTED, Kind.REPEAT, Kind.REPEAT]
    assert bench.reports == [("done", 1, 7, "no_ack")]


def test_a_radio_ignores_its_own_bursts_and_other_radios_unicasts():
    bench = Bench()
    bench.station.hear(Frame(Kind.DATA, 1, 0, 7), None, 0)
    bench.station.hear(Frame(Kind.ACK_WANTED, 2, 3, 7), None, 0)
    bench.agenda.run(1)
    assert bench.reports == bench.sent == []
