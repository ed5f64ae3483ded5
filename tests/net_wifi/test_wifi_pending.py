from hypothesis import given
from hypothesis import strategies as st

from skyshoal.messages import Send
from skyshoal.packets import Packets
from skyshoal_net_wifi.pending import Pending
from skyshoal_net_wifi.state import NEVER

IDS = st.sampled_from([1, 2, 65_000])
PACKETS = st.tuples(st.integers(0, 30), IDS, IDS | st.just(0), st.sampled_from([0, 7, 2000]))


@given(st.lists(st.tuples(st.lists(PACKETS, max_size=90), st.integers(0, 30)), max_size=6))
def test_packets_leave_by_time_and_id(rounds):
    pending, waiting, number = Pending(), [], 0
    for batch, until_ns in rounds:
        packets = Packets()
        for time_ns, source, destination, size in batch:
            number += 1
            packet = source << 32 | number
            packets.add(Send(time_ns, source, packet, destination, bytes(size)))
            waiting.append([time_ns, packet, source, destination, size])
        pending.add(packets)
        due = sorted(row for row in waiting if row[0] <= until_ns)
        waiting = [row for row in waiting if row[0] > until_ns]
        assert pending.take(until_ns).tolist() == due
        assert pending.next_ns == min((row[0] for row in waiting), default=NEVER)
